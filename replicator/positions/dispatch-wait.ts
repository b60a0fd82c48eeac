import type { PartitionId, Span } from "../../brokers/api/model/offsets.ts";

type Spans = Record<PartitionId, Span[]>;

const EVERYTHING: Span = { from: 0, to: Number.MAX_SAFE_INTEGER };

/**
 * A queue acknowledges a record before it is in a partition. Until then no copy of it comes back, so the standby's must
 * stay unconsumed. That concerns the stranded records that were just delivered, and at first all that the standby has,
 * since an earlier flow or process may just have sent it.
 */
export class DispatchWait {
  #last: Spans;
  #waiting: { partition: PartitionId; spans: Span[]; sinceMs: number }[] = [];

  constructor(partitions: readonly PartitionId[]) {
    this.#last = Object.fromEntries(partitions.map((id) => [id, [EVERYTHING]]));
  }

  /** `spans`, which only the standby has, with those that have left it and may not have been dispatched yet. */
  including(spans: Spans, nowMs: number, hasDispatched: (sinceMs: number) => boolean): Spans {
    for (const [partition, before] of Object.entries(this.#last)) {
      const left = before.filter(({ from, to }) => !spans[partition]?.some((it) => it.from <= from && to <= it.to));
      if (left.length > 0) this.#waiting.push({ partition, spans: left, sinceMs: nowMs });
    }
    this.#last = spans;
    this.#waiting = this.#waiting.filter(({ sinceMs }) => !hasDispatched(sinceMs));
    const all = { ...spans };
    for (const { partition, spans: left } of this.#waiting) all[partition] = [...(all[partition] ?? []), ...left];
    return all;
  }
}
