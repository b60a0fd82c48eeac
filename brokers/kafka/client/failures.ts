import { messageOf, printable } from "../../../common/text.ts";
import { BrokerError, isTlsFailure } from "../../api/errors.ts";

const HANG_UP = /^Connection closed|ECONNRESET|EPIPE|socket disconnected/;

/** The library wraps an error several times over. */
export function causesOf(error: unknown): Error[] {
  if (!(error instanceof Error)) return [];
  const inner = error instanceof AggregateError ? error.errors : [error.cause];
  return [error, ...inner.flatMap(causesOf)];
}

export function loginRefused(name: string, username: string): BrokerError {
  return new BrokerError("authFailed", `${name} does not accept the login of ${username}.`);
}

/** Why a connection to the broker `name` failed, for the user. The most telling of `errors` comes last. */
export function explain(
  errors: unknown[],
  { name, username, loggedIn }: { name: string; username: string; loggedIn: boolean },
): BrokerError {
  const causes = errors.flatMap(causesOf);
  const known = causes.find((cause) => cause instanceof BrokerError);
  if (known) return known;
  const said = (id: string): boolean => causes.some((cause) => "apiId" in cause && cause.apiId === id);
  if (said("ILLEGAL_SASL_STATE"))
    return new BrokerError("nodeInsecure", `${name} asks for no password. Name a listener that uses SASL.`);
  if (said("SASL_AUTHENTICATION_FAILED")) return loginRefused(name, username);
  if (said("UNSUPPORTED_SASL_MECHANISM"))
    return new BrokerError("authFailed", `${name} offers no way for ${username} to log in with such a Secret.`);

  const tls = causes.find((cause) => isTlsFailure(cause) || /requires TLS/.test(cause.message));
  const reason = printable(messageOf(tls ?? causes.at(-1) ?? errors[0]), 200).replace(/\.$/, "");
  if (tls)
    return new BrokerError("tlsFailed", `TLS to ${name} failed: ${reason}. Check spec.tls and the certificates.`);
  // A load balancer with no broker behind it hangs up just as the wrong kind of listener does.
  if (!loggedIn && HANG_UP.test(reason)) {
    const cure = "If it is running, check spec.tls, and whether its listener wants SASL or a client certificate.";
    return new BrokerError("unavailable", `${name} hung up before ${username} had logged in. ${cure}`);
  }
  return new BrokerError("unavailable", `${name} cannot be reached: ${reason}.`);
}
