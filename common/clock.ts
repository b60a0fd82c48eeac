/** Time and timers. Code that takes a clock as an argument can be run on a fake one. */
export interface Clock {
  /** For ages and deadlines. It never jumps, and means nothing outside this process. */
  monotonicMs(): number;
  /** Since the epoch, for times that are stored or shown. */
  wallMs(): number;
  /** Calls `run` after `ms`, unless the returned function is called first. With 0 it only lets waiting I/O go first. */
  after(ms: number, run: () => void): () => void;
}

export const systemClock: Clock = {
  monotonicMs: () => performance.now(),
  wallMs: () => Date.now(),
  after(ms, run) {
    if (ms > 0) {
      const timer = setTimeout(run, ms);
      return () => clearTimeout(timer);
    }
    const immediate = setImmediate(run);
    return () => clearImmediate(immediate);
  },
};

/** Sleeps, and returns early without throwing when `stop` is aborted. */
export function sleepOn(clock: Clock, ms: number, stop?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (stop?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      stop?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    stop?.addEventListener("abort", wake);
  });
}

/** Whether `work` ends within `ms`. It goes on either way. Throws if it fails in that time. */
export function endsWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(false));
    work.then(() => resolve(true), reject).finally(cancel);
  });
}
