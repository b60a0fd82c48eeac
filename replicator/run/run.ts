import type { Logger } from "pino";
import type { PartitionId } from "../../brokers/api/model/offsets.ts";
import { Signal } from "../../common/signal.ts";
import { isPaused, type LinkRecord } from "../../pod-contract/link-record.ts";
import { Budget, BytePacer } from "./budget.ts";
import type { ReplicatorMetrics } from "./metrics.ts";
import { Troubles } from "./troubles.ts";

/** A pause ends by the wall clock, which can be set while a timer runs. */
const LONGEST_WAIT_MS = 30_000;

/** What the tasks of one pipeline share: the latest orders, the budget, and the means to wait and to stop. */
export class Run {
  /** Rung when the orders or a login change, and on stopping. */
  readonly bell: Signal;
  readonly budget: Budget;
  readonly pace: BytePacer;
  readonly troubles: Troubles;
  readonly log: Logger;
  readonly metrics: ReplicatorMetrics;
  readonly #whole: Run | undefined;
  #record: LinkRecord;
  #stopped = false;

  constructor(record: LinkRecord, partitions: number, log: Logger, metrics: ReplicatorMetrics, whole?: Run) {
    this.#record = record;
    this.#whole = whole;
    this.bell = whole?.bell ?? new Signal();
    this.budget = whole?.budget ?? new Budget(partitions);
    this.pace = whole?.pace ?? new BytePacer();
    this.troubles = whole?.troubles ?? new Troubles(log);
    this.log = log;
    this.metrics = metrics;
  }

  get record(): LinkRecord {
    return this.#whole?.record ?? this.#record;
  }

  set record(record: LinkRecord) {
    this.#record = record;
  }

  /** A run that shares everything with this one and stops with it, but can also be stopped alone. */
  part(): Run {
    return new Run(this.record, 0, this.log, this.metrics, this);
  }

  stopped(): boolean {
    return this.#stopped || this.#whole?.stopped() === true;
  }

  stop(): void {
    this.#stopped = true;
    this.bell.ring();
  }

  async wait(ms: number): Promise<void> {
    if (!this.stopped()) await this.bell.wait(ms);
  }

  /** Waits until a pause ends by itself, or the orders change. */
  waitOutPause(): Promise<void> {
    const { until } = this.record.settings.paused ?? {};
    return this.wait(Math.min(LONGEST_WAIT_MS, until ? Date.parse(until) - Date.now() : LONGEST_WAIT_MS));
  }

  paused(): boolean {
    return isPaused(this.record.settings.paused, Date.now());
  }

  skips(partition: PartitionId, offset: number): boolean {
    return this.record.settings.skip.some((it) => it.partition === partition && it.offset === offset);
  }

  /** This pod's share of `maxBytesPerSecond`. */
  bytesPerSecond(): number | undefined {
    const { maxBytesPerSecond, replicas } = this.record.settings;
    return maxBytesPerSecond && maxBytesPerSecond / replicas;
  }
}
