import { performance } from "node:perf_hooks";

const PERIOD_MS = 10_000;
const BUSY = 0.7;

/** The quickest recent answer: the path's own delay, without the time that requests spend waiting for a busy end. */
export class Quickest {
  #before = Number.POSITIVE_INFINITY;
  #current = Number.POSITIVE_INFINITY;
  #sinceMs = performance.now();
  #loop = performance.eventLoopUtilization();

  /** Infinite before the first answer. */
  get ms(): number {
    return Math.min(this.#before, this.#current);
  }

  note(askedAtMs: number): void {
    const nowMs = performance.now();
    if (nowMs - this.#sinceMs > PERIOD_MS) this.#beginPeriod(nowMs);
    this.#current = Math.min(this.#current, nowMs - askedAtMs);
  }

  #beginPeriod(nowMs: number): void {
    // A busy process is late to see every answer, which says nothing about the path.
    const wasBusy = performance.eventLoopUtilization(this.#loop).utilization > BUSY;
    this.#before = wasBusy ? this.ms : this.#current;
    this.#current = Number.POSITIVE_INFINITY;
    this.#sinceMs = nowMs;
    this.#loop = performance.eventLoopUtilization();
  }
}
