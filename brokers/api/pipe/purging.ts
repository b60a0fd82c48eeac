import type { PartitionId, Span } from "../model/offsets.ts";

/** Finds, on a target, the copies of the records that were purged from the source. It deletes nothing. */
export interface PurgeTranslator {
  /**
   * The target offset below which the partition contains nothing that the source has at or past `logStart`, none of
   * `keep`, and no unreplicated write. Undefined if no copy lies below that offset.
   */
  translate(partition: PartitionId, logStart: number, keep: readonly Span[]): Promise<number | undefined>;
  /** The latest timestamp found on the target up to its last copy below `offset`. Undefined if there is no such copy. */
  newestBelow(partition: PartitionId, offset: number): Promise<number | undefined>;
}
