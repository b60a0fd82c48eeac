import type { Logger } from "pino";
import type { PartitionId } from "../../brokers/api/model/offsets.ts";
import { Signal } from "../../common/signal.ts";
import { isPaused, type LinkRecord } from "../../pod-contract/link-record.ts";
import { Budget, BytePacer } from "./budget.ts";
import type { ReplicatorMetrics } from "./metrics.ts";
import { Troubles } from "./troubles.ts";

/** What the tasks of one pipeline share: the latest orders, the budget, and the means to wait and to stop. */
export class Run {
  record: LinkRecord;
  /** Rung when the orders or a login change, and on stopping. */
  readonly bell = new Signal();
  readonly budget: Budget;
  readonly pace = new BytePacer();
  readonly troubles: Troubles;
  readonly log: Logger;
  readonly metrics: ReplicatorMetrics;
  #stopped = false;

  constructor(record: LinkRecord, partitions: number, log: Logger, metrics: ReplicatorMetrics) {
    this.record = record;
    this.budget = new Budget(partitions);
    this.troubles = new Troubles(log);
    this.log = log;
    this.metrics = metrics;
  }

  stopped(): boolean {
    return this.#stopped;
  }

  stop(): void {
    this.#stopped = true;
    this.bell.ring();
  }

  async wait(ms: number): Promise<void> {
    if (!this.#stopped) await this.bell.wait(ms);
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
