import { messageOf } from "../../../common/text.ts";

export const BROKER_ERROR_CODES = [
  "authFailed",
  "forbidden",
  "topicMissing",
  "topicReplaced",
  "wouldLoop",
  "redirectRefused",
  "destinationRefused",
  "tlsFailed",
  "nodeInsecure",
  "throttled",
  "unavailable",
  "refused",
  "newerFormat",
] as const;
export type BrokerErrorCode = (typeof BROKER_ERROR_CODES)[number];

/**
 * The failure of any call to a broker. Callers branch on `code`. Users see the message, so it has no secret or payload.
 */
export class BrokerError extends Error {
  readonly code: BrokerErrorCode;
  readonly retryAfterMs: number | undefined;
  /** The topic concerned. Set only if the cure is to give up that topic's copy and to copy it afresh. */
  readonly topic: string | undefined;

  constructor(code: BrokerErrorCode, message: string, retryAfterMs?: number, topic?: string) {
    super(message);
    this.code = code;
    this.retryAfterMs = retryAfterMs;
    this.topic = topic;
  }
}

export function asBrokerError(error: unknown): BrokerError {
  if (error instanceof BrokerError) return error;
  return new BrokerError("unavailable", messageOf(error));
}

export function hasCode(error: unknown, code: BrokerErrorCode): boolean {
  return error instanceof BrokerError && error.code === code;
}

/** Whether Node gave up on a connection because of TLS. */
export function isTlsFailure(error: unknown): boolean {
  return (
    error instanceof Error &&
    "code" in error &&
    /CERT|SSL|TLS|SELF_SIGNED|UNABLE_TO_(GET|VERIFY)/.test(String(error.code))
  );
}
