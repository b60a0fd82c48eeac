import { messageOf, printable } from "../../common/text.ts";
import { BrokerError, isTlsFailure } from "../api/model/errors.ts";
import type { Answer } from "./exchange.ts";

/** The error for a request that got no answer. */
export function transportError(host: string, error: unknown): BrokerError {
  if (error instanceof BrokerError) return error;
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  if (isTlsFailure(error)) {
    return new BrokerError("tlsFailed", `TLS to ${host} failed (${code}). Check spec.tls and the certificate's names.`);
  }
  return new BrokerError("unavailable", `${host} cannot be reached: ${printable(messageOf(error), 200) || code}.`);
}

/**
 * The Retry-After header in milliseconds. A date is measured from the reply's own date, so no two clocks are compared.
 */
export function parseRetryAfter({ "retry-after": header, date }: Answer["headers"]): number | undefined {
  if (!header) return undefined;
  const text = String(header);
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.parse(String(date));
  return Number.isNaN(ms) ? undefined : ms;
}
