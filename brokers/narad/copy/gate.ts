import { Signal } from "../../../common/signal.ts";
import { healsItself, retryAfterMs, retryDelayMs, STALL_RETRY_MS } from "../../api/model/backoff.ts";
import type { BrokerError } from "../../api/model/errors.ts";
import { OwnerDown } from "../topics.ts";

const FAILURES_TO_SHUT = 3;

/**
 * A circuit breaker for all of a sink's lanes, which spares a struggling target. Repeated failures shut the gate. While
 * it is shut, one request at a time passes as a probe, and a success opens it again.
 */
export class Gate {
  readonly #bell = new Signal();
  #failures = 0;
  #shut: { error: BrokerError; probes: number; nextProbeMs: number } | undefined;
  /**
   * No request passes before this time, which comes from Retry-After. The success of an earlier request does not lift
   * it.
   */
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

  /** Notes a failure, and waits out the lane's own back-off. `failures` counts that lane's failures in a row. */
  async failed(error: BrokerError, failures: number): Promise<void> {
    this.#notBeforeMs = Math.max(this.#notBeforeMs, performance.now() + retryAfterMs(error));
    const concernsAll = ["authFailed", "throttled", "tlsFailed"].includes(error.code) || error.retryAfterMs;
    // The lanes of other partitions go on while one partition's owner is down.
    const isStruggling = healsItself(error) && !(error instanceof OwnerDown);
    if (concernsAll || (isStruggling && ++this.#failures >= FAILURES_TO_SHUT)) {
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
