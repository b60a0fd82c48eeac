import { Counter, Gauge, Registry } from "prom-client";
import { type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Snapshot } from "../../pod-contract/progress.ts";

/**
 * The metrics that only the pod knows. Lag and state are exported by the operator, which outlives the source's region.
 */
export class ReplicatorMetrics {
  readonly registry = new Registry();
  readonly #records = new Counter({
    name: "understudy_replicator_records_total",
    help: "Records that the checkpoint has passed: copied, dropped (aged out or unreadable) or skipped.",
    labelNames: ["topic", "outcome"],
    registers: [this.registry],
  });
  readonly #bytes = new Counter({
    name: "understudy_replicator_bytes_total",
    help: "Bytes of keys and payloads that the checkpoint has passed.",
    labelNames: ["topic"],
    registers: [this.registry],
  });
  readonly #repairs = new Counter({
    name: "understudy_replicator_repairs_total",
    help: "Values and tombstones written to the target so that a compacted topic agrees with its source.",
    labelNames: ["topic"],
    registers: [this.registry],
  });
  readonly #blocked = new Gauge({
    name: "understudy_replicator_blocked_partitions",
    help: "Partitions that wait on a refused record.",
    registers: [this.registry],
  });
  readonly #trouble = new Gauge({
    name: "understudy_replicator_trouble",
    help: "1 for the worst failure that the pod is retrying.",
    labelNames: ["side", "code"],
    registers: [this.registry],
  });

  count(partition: PartitionId, records: Record<"copied" | "dropped" | "skipped", number>, bytes: number): void {
    const { topic } = splitPartitionId(partition);
    for (const [outcome, count] of Object.entries(records)) this.#records.inc({ topic, outcome }, count);
    this.#bytes.inc({ topic }, bytes);
  }

  countRepairs(partition: PartitionId, count: number): void {
    this.#repairs.inc({ topic: splitPartitionId(partition).topic }, count);
  }

  /** Drops the series of a topic that has left the flow, or a link whose topics come and go would gather them for ever. */
  forget(topic: string): void {
    for (const outcome of ["copied", "dropped", "skipped"]) this.#records.remove({ topic, outcome });
    this.#bytes.remove({ topic });
    this.#repairs.remove({ topic });
  }

  show({ partitions, trouble }: Pick<Snapshot, "partitions" | "trouble">): void {
    this.#blocked.set(Object.values(partitions).filter(({ blocked }) => blocked).length);
    this.#trouble.reset();
    if (trouble) this.#trouble.set({ side: trouble.side, code: trouble.code }, 1);
  }
}
