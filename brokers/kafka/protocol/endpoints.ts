import { splitList } from "../../../common/text.ts";
import type { Addresses } from "../../api/model/connection.ts";

const EXAMPLE = "Write it like kafka.example.com:9093.";

/**
 * Parses a bootstrap list as clients do, with or without a listener's name such as `SASL_SSL://` before each address.
 */
export function bootstrapAddresses(endpoints: readonly string[]): Addresses["endpoints"] {
  // No entry is quoted back, because it may be a password.
  if (/[@;=]/.test(endpoints.join()))
    throw new Error("spec.endpoints holds a login. Put it in the Secret of spec.adminSecretRef.");
  const addresses = endpoints.flatMap(splitList).map((entry) => {
    const text = `kafka://${entry.replace(/^\w+:\/\//, "").replace(/\/+$/, "")}`;
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || Number(url.port) === 0 || url.pathname || url.search || url.hash) {
      throw new Error(`spec.endpoints has an entry that is not a host and a port. ${EXAMPLE}`);
    }
    return { text: url.host, host: url.hostname, port: Number(url.port) };
  });
  if (addresses.length === 0) throw new Error(`spec.endpoints is blank. ${EXAMPLE}`);
  return addresses;
}
