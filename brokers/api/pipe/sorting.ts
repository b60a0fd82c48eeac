import type { Chunk } from "../model/chunk.ts";
import type { Offsets, PartitionId, Span } from "../model/offsets.ts";
import type { TopicRef } from "../model/topics.ts";
import type { Writing } from "./sink.ts";
import type { Source } from "./source.ts";

/** What is left of one stranded range. */
export interface RangeToSort extends Span {
  partition: PartitionId;
  /** The writer that delivers the range's records to their own topic, in its state at `from`. */
  delivering: Writing;
  /** Absent if every record is to be diverted. `partitions` is the topic's count before the two sides diverged. */
  inOrder: { partitions: number } | undefined;
}

/** Stranded ranges of one topic, to be compared with what the serving side has written since the sides diverged. */
export interface SortRequest {
  /** The topic on the serving side, with the link's own writers. */
  topic: TopicRef;
  /** Where the two sides diverged, in the serving side's offsets. */
  since: Offsets;
  /** Reads the stranded records. */
  source: Source;
  /** A partition's ranges are in order. */
  ranges: RangeToSort[];
}

/** How far a range has been written to its own topic, and to the topic of diverted records once that exists. */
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
  /** The offset up to which the sorter can decide. Its memory is bounded, so the rest takes another request. */
  to: number;
  /**
   * Call for one chunk at a time, and write `deliver` before `divert`. A record that is already stored, as after a
   * crash, is sorted the same way again, so that the sink recognises it.
   */
  split(chunk: Chunk, written: Written): Promise<SortedChunk>;
  /** Call after a delivery. Returns, once each, the offsets of delivered records that a newer record has overtaken. */
  overtaken(delivering: Writing): Promise<number[]>;
}
