import { setTimeout as sleep } from "node:timers/promises";

/** Returns early on `stop`, and does not throw. */
export function sleepUnlessStopped(ms: number, stop: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal: stop }).catch(() => undefined);
}
