import { Signal } from "../../../common/signal.ts";
import { healsItself, retryAfterMs, retryDelayMs, STALL_RETRY_MS } from "../../api/backoff.ts";
import type { BrokerError } from "../../api/errors.ts";

const FAILURES_TO_SHUT = 3;

/** Spares a struggling target: once shut, the gate lets one probe through at a time, for all lanes together. */
export class Gate {
  readonly #bell = new Signal();
  #failures = 0;
  #shut: { error: BrokerError; probes: number; nextProbeMs: number } | undefined;
  /** From Retry-After. A request that was already under way may succeed, and does not lift it. */
  #notBeforeMs = 0;
  #closed = false;

  async pass(): Promise<void> {
    while (!this.#closed && this.#waitMs() > 0) await this.#bell.wait(this.#waitMs());
    if (this.#closed) throw new Error("The sink is closed.");
    if (this.#shut) this.#scheduleProbe(this.#shut.error, this.#shut.probes + 1);
  }

  succeeded(): void {
    this.#failures = 0;
    if (!this.#shut) return;
    this.#shut = undefined;
    this.#bell.ring();
  }

  /** Waits out the lane's own back-off. `failures` is how many it has had in a row. */
  async failed(error: BrokerError, failures: number): Promise<void> {
    this.#notBeforeMs = Math.max(this.#notBeforeMs, performance.now() + retryAfterMs(error));
    const concernsAll = ["authFailed", "throttled", "tlsFailed"].includes(error.code) || error.retryAfterMs;
    if (concernsAll || (healsItself(error) && ++this.#failures >= FAILURES_TO_SHUT)) {
      this.#scheduleProbe(error, this.#shut?.probes ?? 1);
    }
    if (!this.#closed) await this.#bell.wait(retryDelayMs(error, failures));
  }

  open(): void {
    this.#notBeforeMs = 0;
    this.#shut = undefined;
    this.#bell.ring();
  }

  close(): void {
    this.#closed = true;
    this.open();
  }

  #waitMs(): number {
    return Math.max(this.#notBeforeMs, this.#shut?.nextProbeMs ?? 0) - performance.now();
  }

  #scheduleProbe(error: BrokerError, probes: number): void {
    this.#shut = { error, probes, nextProbeMs: performance.now() + retryDelayMs(error, probes, STALL_RETRY_MS) };
  }
}
