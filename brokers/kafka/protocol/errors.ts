import { protocolErrorsCodesById } from "@platformatic/kafka";
import { printable } from "../../../common/text.ts";
import { BrokerError, type BrokerErrorCode, hasCode } from "../../api/errors.ts";

const REFUSALS = /^(INVALID_|UNSUPPORTED_|POLICY_VIOLATION|SECURITY_DISABLED|UNACCEPTABLE_)|_TOO_LARGE$/;

export const WRONG_CODEC = ["UNSUPPORTED_COMPRESSION_TYPE", "UNSUPPORTED_FOR_MESSAGE_FORMAT"];

/** An error code in a broker's reply. */
export class KafkaError extends BrokerError {
  /** As Kafka's protocol guide names it. */
  readonly id: string;

  constructor(id: string, message: string) {
    super(codeOf(id), message);
    this.id = id;
  }
}

function codeOf(id: string): BrokerErrorCode {
  if (id.endsWith("AUTHORIZATION_FAILED")) return "forbidden";
  if (id === "THROTTLING_QUOTA_EXCEEDED") return "throttled";
  return REFUSALS.test(id) && id !== "INVALID_PRODUCER_EPOCH" ? "refused" : "unavailable";
}

export function errorId(code: number): string {
  return protocolErrorsCodesById[code] ?? `error ${code}`;
}

/** `what` completes "when asked to". `detail` is the broker's own text, for calls that carry no secret or payload. */
export function kafkaError(code: number, what: string, detail?: string | null): KafkaError {
  const quoted = detail ? ` ${printable(detail, 200)}` : "";
  return new KafkaError(errorId(code), `Kafka answered ${errorId(code)} when asked to ${what}.${quoted}`);
}

/** Throws for the first of these results that has an error code which is not among `tolerated`. */
export function check(
  results: readonly { errorCode: number; errorMessage?: string | null }[],
  what: string,
  ...tolerated: string[]
): void {
  const failed = results.find(({ errorCode }) => errorCode !== 0 && !tolerated.includes(errorId(errorCode)));
  if (failed) throw kafkaError(failed.errorCode, what, failed.errorMessage);
}

/** Whether the fault may lie with one broker alone, so that another is worth asking. */
export function isOutOfReach(error: unknown): boolean {
  return hasCode(error, "unavailable") || hasCode(error, "tlsFailed");
}

export function isKafkaError(error: unknown, ...ids: string[]): error is KafkaError {
  return error instanceof KafkaError && ids.includes(error.id);
}
