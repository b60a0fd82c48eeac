import { type Clock, systemClock } from "../../../common/clock.ts";
import { HOUR_MS } from "../../../common/duration.ts";

/** From the end of one trial to the start of the next. */
export const REST_MS = { passed: 24 * HOUR_MS, failed: 60_000, unfinished: 10_000 };

/** Tests now and then whether one broker keeps writer ids. Trials run in the background, so no observation waits or fails. */
export class WriterIdTrials {
  readonly #trial: () => Promise<string | undefined>;
  readonly #warn: ((cause: string) => void) | undefined;
  #fault: string | undefined;
  #obstacle: string | undefined;
  #dueAtMs = Number.NEGATIVE_INFINITY;
  readonly #clock: Clock;

  constructor(trial: () => Promise<string | undefined>, warn?: (cause: string) => void, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#trial = trial;
    this.#warn = warn;
  }

  /** Why the last trial did not finish, if it did not. */
  get obstacle(): string | undefined {
    return this.#obstacle;
  }

  /** What the last finished trial found wrong. A trial writes to the broker, so the next begins only with `mayWrite`. */
  fault(mayWrite: boolean): string | undefined {
    if (mayWrite && this.#clock.monotonicMs() >= this.#dueAtMs) void this.#run();
    return this.#fault;
  }

  async #run(): Promise<void> {
    this.#dueAtMs = Number.POSITIVE_INFINITY;
    try {
      this.#fault = await this.#trial();
      this.#obstacle = undefined;
      this.#dueAtMs = this.#clock.monotonicMs() + (this.#fault ? REST_MS.failed : REST_MS.passed);
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      if (this.#obstacle === undefined) this.#warn?.(cause);
      this.#obstacle = cause;
      this.#dueAtMs = this.#clock.monotonicMs() + REST_MS.unfinished;
    }
  }
}
