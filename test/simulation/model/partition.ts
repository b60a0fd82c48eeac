import type { PartitionId } from "../../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../../brokers/api/model/topics.ts";

export interface Stored {
  /** Given by the producer. Every copy has the same. */
  id: number;
  /** Retention counts from here. */
  atMs: number;
  /** On a copy, who wrote it, and for which stranded range. */
  writer?: string | undefined;
  part?: string | undefined;
}

/** The records behind one of a topic's `bounds`. */
export class Partition {
  readonly id: PartitionId;
  readonly bounds: Bounds;
  /** By offset, expired ones too. */
  readonly records: Stored[];
  /** A queue's ack frontier, or the position of a log's one group. */
  position = 0;
  readonly #lastOffsets = new Map<number, number>();

  constructor(id: PartitionId, bounds: Bounds, records: readonly Stored[] = []) {
    this.id = id;
    this.bounds = bounds;
    this.records = [...records];
    for (const [offset, record] of records.entries()) this.#lastOffsets.set(record.id, offset);
  }

  /** Where a consumer would read next. */
  get head(): number {
    return Math.max(this.position, this.bounds.oldest);
  }

  append(record: Stored): void {
    this.#lastOffsets.set(record.id, this.records.length);
    this.bounds.end = this.records.push(record);
  }

  /** -1 if it was never here. */
  lastOffsetOf(id: number): number {
    return this.#lastOffsets.get(id) ?? -1;
  }

  /** Returns the records that go. As on a real broker, one goes only after all before it. */
  expire(beforeMs: number): Stored[] {
    const { bounds } = this;
    const from = bounds.oldest;
    while ((this.records[bounds.oldest]?.atMs ?? beforeMs) < beforeMs) bounds.oldest++;
    return this.records.slice(from, bounds.oldest);
  }
}
