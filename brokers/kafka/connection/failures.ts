import { messageOf, printable } from "../../../common/text.ts";
import { BrokerError, isTlsFailure } from "../../api/model/errors.ts";

/** The reasons for which a connection ends that Node does not report with an error of its own. */
const DESCRIPTIONS = {
  timedOut: "it timed out",
  closedByBroker: "it closed the connection",
  closedHere: "the connection was closed",
  notKafka: "its reply is not in Kafka's protocol",
  wantsTls: "the broker requires TLS",
};

/** Node's codes for a peer that has hung up, during a TLS handshake or after it. */
const HANG_UP_CODES: unknown[] = ["ECONNRESET", "EPIPE"];

export class ConnectionEnded extends Error {
  readonly reason: keyof typeof DESCRIPTIONS;

  constructor(reason: keyof typeof DESCRIPTIONS) {
    super(DESCRIPTIONS[reason]);
    this.reason = reason;
  }
}

export function endedBecause(error: unknown, reason: ConnectionEnded["reason"]): boolean {
  return error instanceof ConnectionEnded && error.reason === reason;
}

/** A broker has refused a step of a SASL login. Its own text is dropped, because that may quote a token. */
export class LoginRefused extends Error {
  /** The error's name in Kafka's protocol guide. */
  readonly id: string;

  constructor(id: string) {
    super(`it answered a login with ${id}`);
    this.id = id;
  }
}

interface Attempt {
  /** The broker's host and port. */
  name: string;
  username: string;
  /** Whether the broker had accepted the login before the failure. */
  loggedIn: boolean;
}

/** Turns the failure of a connection into an error for the user, with its likely cause and cure. */
export function explain(error: unknown, { name, username, loggedIn }: Attempt): BrokerError {
  if (error instanceof BrokerError) return error;
  switch (error instanceof LoginRefused && error.id) {
    case "ILLEGAL_SASL_STATE":
      return new BrokerError("nodeInsecure", `${name} asks for no password. Name a listener that uses SASL.`);
    case "SASL_AUTHENTICATION_FAILED":
      return new BrokerError("authFailed", `${name} does not accept the login of ${username}.`);
    case "UNSUPPORTED_SASL_MECHANISM":
      return new BrokerError("authFailed", `${name} offers no way for ${username} to log in with such a Secret.`);
  }

  // When every address of a host fails, Node reports an error for each.
  const cause: unknown = error instanceof AggregateError ? error.errors.at(-1) : error;
  const detail = printable(messageOf(cause), 200).replace(/\.$/, "");
  if (isTlsFailure(cause) || endedBecause(cause, "wantsTls"))
    return new BrokerError("tlsFailed", `TLS to ${name} failed: ${detail}. Check spec.tls and the certificates.`);
  // A load balancer with no broker behind it hangs up just as the wrong kind of listener does.
  if (!loggedIn && isHangUp(cause)) {
    const cure = "If it is running, check spec.tls, and whether its listener wants SASL or a client certificate.";
    return new BrokerError("unavailable", `${name} hung up before ${username} had logged in. ${cure}`);
  }
  return new BrokerError("unavailable", `${name} cannot be reached: ${detail}.`);
}

function isHangUp(error: unknown): boolean {
  if (endedBecause(error, "closedByBroker")) return true;
  return error instanceof Error && "code" in error && HANG_UP_CODES.includes(error.code);
}
