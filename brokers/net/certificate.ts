import { once } from "node:events";
import { connect } from "node:tls";
import type { Address, Connection } from "../api/model/connection.ts";
import { isTlsFailure } from "../api/model/errors.ts";
import { withoutBrackets } from "./allowlist.ts";
import { checkDestination, guardedLookup } from "./dial-guard.ts";

const TIMEOUT_MS = 5000;

/**
 * Whether a client that reached `address` under the host name `name` would accept the certificate. Undefined if the
 * address does not answer. Each name needs its own handshake, because a listener may choose its certificate by name.
 */
export async function answersAs(
  { tls, login, allowlist }: Pick<Connection, "tls" | "login" | "allowlist">,
  { host, port }: Address,
  name: string,
): Promise<boolean | undefined> {
  checkDestination(allowlist, { host, port });
  const identity = login.certificate && { cert: login.certificate, key: login.password };
  const socket = connect({
    host: withoutBrackets(host),
    port,
    servername: name,
    ca: tls.ca,
    lookup: guardedLookup(),
    ...identity,
  });
  try {
    await once(socket.unref(), "secureConnect", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return true;
  } catch (error) {
    return isTlsFailure(error) ? false : undefined;
  } finally {
    socket.on("error", () => undefined).destroy();
  }
}
