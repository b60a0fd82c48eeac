import type { Known } from "../../../common/known.ts";
import type { Chunk } from "../model/chunk.ts";
import type { Offsets, PartitionId } from "../model/offsets.ts";
import type { Bounds, TopicRef } from "../model/topics.ts";

/** The reading end of a `Pipe`. Every source is a `ChunkReader`, and has the other capabilities that its broker has. */
export interface Source
  extends ChunkReader,
    Partial<LiveSource>,
    Partial<LogSource>,
    Partial<QueueSource>,
    Partial<ArchiveSource> {}

export interface ChunkReader {
  /** The current bounds of every partition of these topics. Never answered from a cache. */
  bounds(...topics: string[]): Promise<Record<PartitionId, Bounds>>;
  /** Reads at most `limit.bytes`, but at least one record. At the partition's end it waits a moment, and returns none. */
  read(partition: PartitionId, from: number, limit: ReadLimit): Promise<Chunk>;
  /** A record's age, measured without comparing two clocks where possible. Undefined if there is no such record. */
  ageSeconds(partition: PartitionId, offset: number): Promise<number | undefined>;
  /** The most records per second that the round trips allow. Undefined before the first read. */
  capacity(): number | undefined;
  /** Replaces the source's topics, and keeps what it knows of those that stay. Absent if it takes a new source. */
  setTopics?(topics: readonly TopicRef[]): void;
}

export interface ReadLimit {
  to: number;
  bytes: number;
  /** The `logVersion` of the chunk that ended where this read begins. */
  logVersion?: number | undefined;
  /** Also reads the link's own writes, which came from the other side and are normally skipped. */
  withOwnWrites?: boolean;
  /** Set if round trips to the sink are short. A source that is also near may then save memory by reading less. */
  near?: boolean | undefined;
  /** Lets the source wait at the partition's end for longer than a moment, until this is aborted. */
  until?: AbortSignal | undefined;
}

/** A source that applications use: it has consumers, and it can be fenced and drained. */
export interface LiveSource {
  /**
   * What the consumers have finished with. The answer is "soon" while the first measurement is being taken, or while a
   * `final` one could still change. One of `expectedGroups` is left out only if it is known to have no position.
   */
  consumed(final?: boolean, expectedGroups?: readonly string[]): Promise<Known<Consumed> | "soon">;
  /**
   * The final ends of a source that was fenced before `sinceMs` (by `performance.now()`), or undefined while a record
   * may still appear. No record may have appeared for at least `quietMs`.
   */
  finalEnds(sinceMs: number, quietMs?: number): Promise<Offsets | undefined>;
}

export function isLive(source: Source): source is Source & LiveSource {
  return source.consumed !== undefined && source.finalEnds !== undefined;
}

/** A source with consumer groups and transactions. */
export interface LogSource {
  /**
   * Like `bounds` for all of the source's topics, at a cost that follows what has changed. A partition that was just
   * added to its topic may be missing, unless `withNewPartitions` is set.
   */
  allBounds(withNewPartitions: boolean): Promise<Record<PartitionId, Bounds>>;
  /** The positions that can still be read when `consumed` fails. `expectedGroups` means the same as there. */
  availablePositions(expectedGroups: readonly string[]): Promise<GroupReading>;
  /** How far each partition can be read: to its end, or to its oldest open transaction. */
  stableEnds(): Promise<Offsets>;
}

/** A source whose broker acknowledges a record before the record is in a partition. */
export interface QueueSource {
  backlog(): Promise<Known<DispatchBacklog>>;
  /** Whether all that it had acknowledged by then is in its partitions, as far as its last readings can tell. */
  hasDispatched(sinceMs: number): boolean;
}

/** A source that knows when each record reached the origin, so that a restore can stop at a point in time. */
export interface ArchiveSource {
  /** The first offset whose record reached the origin after `timeMs`, or else the partition's end. */
  offsetAfter(partition: PartitionId, timeMs: number): Promise<number>;
  /** False if no replicator watched the origin at that time, so that `offsetAfter` relies on producers' timestamps. */
  sawArrivalsAt(partition: PartitionId, timeMs: number): Promise<boolean>;
  /** Each group's position in every partition of the topic, as of `timeMs` or else as last archived. */
  archivedPositions(topic: string, timeMs: number | undefined): Promise<GroupReading["groups"]>;
}

/** A group's position in one partition. */
export interface Committed {
  offset: number;
  metadata: string | null;
}

/** A lower bound on what the source's consumers have finished with. */
export interface Consumed {
  offsets: Offsets;
  /**
   * Each group's own position, if the broker has groups. `offsets` is then the lowest of them. The map and each of its
   * values are the same objects as in the last reading if they have not changed.
   */
  groups?: Map<string, Record<PartitionId, Committed>>;
  /**
   * Each carried child's progress, by its name. `offsets` is then the lowest of a topic's own position and its
   * children's, and `ownOffsets` has the former.
   */
  children?: Map<string, ChildProgress>;
  ownOffsets?: Offsets;
  /** `offsets` also passes records that expired unconsumed. Comparing it with these bounds reveals them. */
  bounds: Record<PartitionId, Bounds>;
  /** How many damaged records a queue has skipped in each partition. `offsets` passes them although nobody got them. */
  unreadable?: Record<PartitionId, number>;
  /** Changes whenever a partition's count in `unreadable` begins again, which may hide what was skipped just before. */
  countedSince?: Record<PartitionId, number>;
  /** Everything that was consumed before this time, by `performance.now()`, is included. */
  asOfMs: number;
}

/** How far a child's consumers have got. */
export interface ChildProgress {
  /** By the parent's partition index, the offset below which they have finished with every record of the parent. */
  inParent: number[];
  /** Whether the child has an unconsumed record that the parent no longer has, or never had. */
  outlivesParent: boolean;
}

/** As many of the groups' positions as could be read. */
export interface GroupReading {
  groups: Map<string, Record<PartitionId, Committed>>;
  /** The topics that were read in full: a position in one of them that `groups` lacks does not exist. */
  completeFor: string[];
}

/** The records that the broker has acknowledged and that are in no partition yet, summed over `nodes` nodes. */
export interface DispatchBacklog {
  records: number;
  nodes: number;
}
