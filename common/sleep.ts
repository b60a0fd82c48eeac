import { setTimeout as sleep } from "node:timers/promises";

/** Sleeps, and returns early without throwing when `stop` is aborted. */
export function sleepUnlessStopped(ms: number, stop: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal: stop }).catch(() => undefined);
}
