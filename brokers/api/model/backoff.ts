import type { BrokerError } from "./errors.ts";

export const STALL_RETRY_MS = 30_000;
const FIRST_RETRY_MS = 250;
const MISSING_JOURNAL_RETRY_MS = 1000;
const MAX_RETRY_AFTER_MS = 60_000;

/** Whether waiting is likely to cure the error. Any other error needs a person, or an action by the operator. */
export function healsItself(error: BrokerError): boolean {
  return error.code === "unavailable" || error.code === "throttled" || error.code === "tlsFailed";
}

/** How long to wait after `failures` failures in a row, the last being `error`. */
export function retryDelayMs(error: BrokerError, failures: number, ceilingMs = 2000): number {
  if (!healsItself(error)) return STALL_RETRY_MS;
  const backoff = Math.min(ceilingMs, FIRST_RETRY_MS * 2 ** (failures - 1)) * (1 - Math.random() / 5);
  return Math.max(backoff, retryAfterMs(error));
}

/** As `retryDelayMs`, for a pod's journal. The operator creates it while the pods start, so they may ask too soon. */
export function journalRetryDelayMs(error: BrokerError, failures: number): number {
  return error.code === "topicMissing" ? MISSING_JOURNAL_RETRY_MS : retryDelayMs(error, failures);
}

/** How long the broker asked its clients to wait, up to a limit. */
export function retryAfterMs(error: BrokerError): number {
  return Math.min(error.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);
}
