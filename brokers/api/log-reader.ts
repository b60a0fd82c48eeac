import type { Known } from "../../common/known.ts";
import type { Offsets } from "./model/offsets.ts";
import type { TopicRef } from "./model/topics.ts";

/**
 * Who stored a record, as the log itself shows. A `copy` or a `repair` is the link's. A `redelivery` is a diverted
 * record that a person had delivered, which the link then copies as it does the application's records.
 */
export type Writer = "application" | "copy" | "repair" | "redelivery";

/** The names of a link's writers, from which the driver derives the ids that their records carry. */
export interface LinkWriters {
  copies: readonly string[];
  redeliveries: readonly string[];
}

/** A record as a consumer of committed records gets it. */
export interface LogRecord {
  offset: number;
  timestampMs: number;
  /** Whether the broker replaced the timestamp that the link sent with the record. */
  isRestamped: boolean;
  writer: Writer;
  /** The key, the value and the headers, in an encoding that is the same on both sides. */
  content: Buffer;
  key: Buffer | null;
  value: Buffer | null;
}

export interface LogPiece {
  records: LogRecord[];
  /** Where the next read begins. It is where this one began if there is nothing more to read now. */
  next: number;
  bytes: number;
  /** Whether compaction has removed any of the offsets that were passed. */
  hasGaps: boolean;
}

export interface LogBounds {
  oldest: number;
  /** The end of what can be read, which is the start of the oldest open transaction if there is one. */
  stable: number;
  end: number;
}

/**
 * Reads one cluster's records and positions for a verification, and can change nothing. It shares no state and no
 * selection of records with a `Source`, so that a fault in copying is not repeated in the check.
 */
export interface LogReader {
  /** By topic and then by partition index. */
  bounds(topics: readonly TopicRef[]): Promise<Map<string, Known<LogBounds[]>>>;
  /** Reads a bounded number of bytes from `from` on, and does not wait for more. */
  read(topic: TopicRef, index: number, from: number): Promise<LogPiece>;
  /** The offset of the first record whose timestamp is this or later. Undefined if there is none. */
  offsetSince(topic: TopicRef, index: number, timestampMs: number): Promise<number | undefined>;
  /** By group, the positions that the matching groups have in these topics. */
  positions(groups: readonly string[], topics: ReadonlySet<string>): Promise<Map<string, Offsets>>;
  close(): void;
}
