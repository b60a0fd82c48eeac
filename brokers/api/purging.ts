import type { PartitionId, Span } from "./offsets.ts";

/** What the operator needs to know of a log's topic to tell a purge from expiry, and to follow it. */
export interface PurgeFacts {
  /** The size above which a partition loses its oldest records. Absent if there is none. */
  capBytes?: number | undefined;
  /** By partition, its size soon after the topic's cap or a log's start last moved. Absent where the broker does not tell. */
  sizes?: (number | undefined)[] | undefined;
  /** The timestamp of the topic's oldest record, or "soon". Absent if it has none, or the broker does not tell. */
  oldestRecordMs?: number | "soon" | undefined;
  /** Why this login cannot delete the topic's records, and the cure. */
  refusal?: string | undefined;
}

/** Finds, on a target, the copies of records that have left the start of the source's log. It deletes nothing. */
export interface PurgeTranslator {
  /**
   * The target offset below which the partition holds nothing that the source has at or past `logStart`, none of
   * `keep`, and nothing that another writer put there. Undefined if no copy lies below that.
   */
  translate(partition: PartitionId, logStart: number, keep: readonly Span[]): Promise<number | undefined>;
  /** The latest timestamp found on the target up to its last copy below `offset`. Undefined if there is no such copy. */
  newestBelow(partition: PartitionId, offset: number): Promise<number | undefined>;
}
