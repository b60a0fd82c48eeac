import type { Chunk } from "./model/chunk.ts";
import type { TopicRef } from "./model/topics.ts";
import type { Offsets, PartitionId, Span } from "./offsets.ts";
import type { Writing } from "./pipe/sink.ts";
import type { Source } from "./pipe/source.ts";

/** What is left of one stranded range. */
export interface RangeToSort extends Span {
  partition: PartitionId;
  /** As of `from`, the writer that delivers its records to their own topic. */
  delivering: Writing;
  /** Absent if every record is to be diverted. `partitions` is how many the topic had before the two sides parted. */
  inOrder: { partitions: number } | undefined;
}

/** Stranded ranges of one topic, to be compared with what the serving side has written since the two sides parted. */
export interface SortRequest {
  /** On the serving side. Its `echoes` are the link's own writers. */
  topic: TopicRef;
  /** Where the two sides parted, in the serving side's offsets. */
  since: Offsets;
  /** Reads the stranded records. */
  source: Source;
  /** A partition's ranges are in order. */
  ranges: RangeToSort[];
}

/** How far a range has been written, to its own topic and, once that exists, to the one that takes diverted records. */
export interface Written {
  delivering: Writing;
  diverting: { topic: TopicRef; writing: Writing } | undefined;
}

export interface SortedChunk {
  deliver: Chunk;
  divert: Chunk;
  /**
   * True if the keys were compared, and a record in `divert` is not known to be followed in its own partition by its
   * key's newest value. A consumer that reads the stranded range again could then end on the stranded value.
   */
  unsuperseded?: boolean;
}

/** Tells which of a range's records can be delivered without following a newer record of the same key. */
export interface RangeSorter {
  /** How far it can tell. Memory is bounded, so the rest of the range takes another request. */
  to: number;
  /**
   * Call for one chunk at a time, and write `deliver` before `divert`. A record that is already stored, as after a
   * crash, is given the same way again, so that the sink finds it there.
   */
  split(chunk: Chunk, written: Written): Promise<SortedChunk>;
  /** Looks again after a delivery. Gives, once each, the offsets of delivered records that a newer one got ahead of. */
  overtaken(delivering: Writing): Promise<number[]>;
}
