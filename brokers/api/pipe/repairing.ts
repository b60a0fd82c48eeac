import type { Chunk } from "../model/chunk.ts";

/**
 * Appends to one compacted partition the records that give its keys the source's values. Repairs have their own writer
 * id, and count as the flow's own writes: they are not copied back, are not unreplicated writes, and are left out of
 * the offset map. No copy may be in flight while a repair is written. A write that fails is not retried, and may have
 * been stored.
 */
export interface Repairer {
  /** Appends these records of the source again. */
  restore(chunk: Chunk): Promise<void>;
  /** Appends a tombstone for each key. */
  erase(keys: readonly Buffer[]): Promise<void>;
  /** How many repairs have been read back from the partition in this flow, whichever process wrote them. */
  found(): number;
  /** Rises whenever another process may have copied to the partition, which can put an old value after a newer one. */
  intrusions(): number;
  /** The target offset from which every copy is known to have its original at or past `source`. Infinity if none is. */
  firstCopyFrom(source: number): number;
}
