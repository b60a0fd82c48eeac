import { performance } from "node:perf_hooks";

const PERIOD_MS = 10_000;
/** The event loop's utilization above which this process counts as busy. */
const BUSY = 0.7;

/**
 * Tracks the quickest answer of the last 10 to 20 seconds. That is the path's own delay, without the time that
 * requests spend waiting for a busy broker or client.
 */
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
    // A busy process sees every answer late, which says nothing about the path, so the older figure is kept.
    const wasBusy = performance.eventLoopUtilization(this.#loop).utilization > BUSY;
    this.#before = wasBusy ? this.ms : this.#current;
    this.#current = Number.POSITIVE_INFINITY;
    this.#sinceMs = nowMs;
    this.#loop = performance.eventLoopUtilization();
  }
}
