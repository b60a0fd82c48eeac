import { z } from "zod";
import type { Known } from "../../common/known.ts";
import { withStoredKeys } from "../../common/stored-keys.ts";
import type { Arrival } from "./archive.ts";
import type { Bounds } from "./broker.ts";
import type { BrokerError } from "./errors.ts";
import { type Offsets, offsetSchema, type PartitionId, type Span, spanSchema } from "./offsets.ts";
import type { PurgeTranslator } from "./purging.ts";
import type { Repairer } from "./repairing.ts";
import type { RangeSorter, SortRequest } from "./sorting.ts";

export interface TopicRef {
  name: string;
  /** If given, any other topic of this name fails with `topicReplaced`. */
  id?: string | undefined;
  /** Writers whose records came from the other side. A source passes over them, where it can tell. */
  echoes?: string[] | undefined;
}

export interface QueueRecord {
  offset: number;
  key: Buffer | undefined;
  payload: Buffer;
  /** Whether the payload is JSON text. */
  json: boolean;
  /** When the broker that first held it took it in. */
  timestampMs: number;
}

/** A record batch that a Kafka broker would take as it is, and the source offsets of its records. */
export interface KafkaBatch {
  bytes: Buffer;
  offsets: Span[];
}

/** The offsets `from` to `next` of one partition. Only drivers look inside `content`. An empty chunk still advances. */
export interface Chunk {
  from: number;
  next: number;
  bytes: number;
  records: number;
  /** Offsets that aged out or were unreadable. */
  dropped: number;
  /** Set if the dropped offsets are no loss, because the application purged them once it had processed them. */
  processed?: boolean | undefined;
  /** Set if compaction has removed some of these offsets, which may have held tombstones. */
  gaps?: true | undefined;
  /** Set, with no content, if these offsets are stored and damaged. They are read again until they are sound or skipped. */
  corrupt?: true | undefined;
  /** Given back with the next read, it shows whether the log was cut short and written again. */
  logVersion?: number | undefined;
  content: { format: "queueRecords"; records: QueueRecord[] } | { format: "kafkaBatches"; batches: KafkaBatch[] };
  /** When a record reached the source, on `performance.now()`'s clock. Absent where its timestamp says so. */
  arrivalOf?(offset: number): Arrival;
  /** Gives its memory back without waiting for the collector. `content` cannot be used afterwards. */
  free?(): void;
}

type Content = Chunk["content"];
export type Format = Content["format"];

/** No link joins topics of two formats, so a mismatch is a fault. */
export function contentOf<F extends Format>({ content }: Chunk, format: F): Extract<Content, { format: F }> {
  if (content.format !== format) throw new Error(`This broker cannot store ${content.format}.`);
  return content as Extract<Content, { format: F }>;
}

export interface Committed {
  offset: number;
  metadata: string | null;
}

/** A lower bound on what the source's consumers have finished with. */
export interface Consumed {
  offsets: Offsets;
  /** On a log, each group's own position. `offsets` is the lowest of them. */
  groups?: Map<string, Record<PartitionId, Committed>>;
  /** Offsets that left the source without being consumed pass for consumed; these two reveal them. */
  bounds: Record<PartitionId, Bounds>;
  unreadable: Record<PartitionId, number>;
  /** On `performance.now()`'s clock. Whatever was consumed before then is included. */
  asOfMs: number;
}

/** As many of the groups' positions as could be read. */
export interface GroupReading {
  groups: Map<string, Record<PartitionId, Committed>>;
  /** The topics in which a position that is not in `groups` does not exist. */
  completeFor: string[];
}

/** Records that the broker has acknowledged and that are in no partition yet, over `nodes` nodes. */
export interface Backlog {
  records: number;
  nodes: number;
}

export interface ReadLimit {
  to: number;
  bytes: number;
  /** Of the chunk that ended at `from`. */
  logVersion?: number | undefined;
  /** Reads what came from the other side too. */
  withOwnWrites?: boolean;
  /** The sink is near, so a source that is near too may save memory by reading less. */
  near?: boolean | undefined;
}

/** What replicator pods need of a broker. */
export interface Pipe {
  /** `groups` are the patterns of the groups whose positions count. */
  source(topics: readonly TopicRef[], groups?: readonly string[]): Source;
  sink(topics: readonly TopicRef[], options: SinkOptions): Sink;
  /** On a log, gives a sorter for each of the request's ranges. */
  sortStranded?(request: SortRequest): Promise<RangeSorter[]>;
}

export interface Source {
  /** Read afresh, for every partition of these topics. */
  bounds(...topics: string[]): Promise<Record<PartitionId, Bounds>>;
  /** At most `limit.bytes`, or one record. Waits a moment at the tail, then returns an empty chunk. */
  read(partition: PartitionId, from: number, limit: ReadLimit): Promise<Chunk>;
  /** By one clock. Undefined if there is no such record. */
  ageSeconds(partition: PartitionId, offset: number): Promise<number | undefined>;
  /** An archive's first offset whose record reached its origin later, or the partition's end. */
  offsetAfter?(partition: PartitionId, timeMs: number): Promise<number>;
  /** False if the archive was not watching the origin then, so that `offsetAfter` has only producers' timestamps to go by. */
  sawArrivalsAt?(partition: PartitionId, timeMs: number): Promise<boolean>;
  /** "soon" while the first measurement is being taken, or a `final` one could still change. */
  consumed(final?: boolean, expectedGroups?: readonly string[]): Promise<Known<Consumed> | "soon">;
  /** On a log, for when `consumed` fails. Both leave out an expected group only if it is known to have no position. */
  availablePositions?(expectedGroups: readonly string[]): Promise<GroupReading>;
  backlog(): Promise<Known<Backlog>>;
  /** How far each partition can be read: to its end, or to its oldest open transaction. Absent without transactions. */
  stableEnds?(): Promise<Offsets>;
  /**
   * For a source that was fenced before `sinceMs` (on `performance.now()`'s clock): its final ends, or undefined
   * while a record may still appear. `quietMs` is the least time for which none must have.
   */
  finalEnds(sinceMs: number, quietMs?: number): Promise<Offsets | undefined>;
  /** The bound that round trips put on records per second. Undefined before the first read. */
  capacity(): number | undefined;
}

export interface SinkOptions {
  /** Of the whole link, whose pods share some budgets. */
  partitions: number;
  lanes: number;
  maxInFlight: number;
  compression: "none" | "zstd";
  /** Called with each failure that the sink will retry, and without one when `topic` works again. */
  onTrouble(topic: string, error: BrokerError | undefined): void;
}

export const REFUSAL_REASONS = ["rejectedRecord", "recordTooLarge", "corruptSegment"] as const;

export interface Refusal {
  offset: number;
  reason: (typeof REFUSAL_REASONS)[number];
}

/** The refused record's lane waits for the answer. */
export type OnRefusal = (refusal: Refusal) => Promise<"retry" | "skip">;

/** One writer's work on one partition. A sink that can recognise its own records uses it to write each only once. */
export interface Writing {
  /** Marks the records. A source passes over all of a writer's parts, such as each stranded range that it delivers. */
  writer: string;
  part?: string;
  /** Set if it is given only some of the records, and another process might choose others. */
  selective?: boolean;
  /** The topic that is read. `id` is its incarnation. */
  origin: { topic: string; id: string; compacted: boolean };
  /** The source offset to begin at, and the partition's end before this writer first wrote. */
  from: number;
  after: number;
  /** The sink's own, from the checkpoint. */
  driverState: unknown;
  /** The flow before this one. `reversed` if it copied the other way. */
  earlier?: (Pick<Writing, "writer" | "after" | "driverState"> & { reversed: boolean }) | undefined;
}

/** Owns lanes, batching and retries. */
export interface Sink {
  /** Call before a writer's first write to the partition. The result gives the memo to store with its checkpoint. */
  open(partition: PartitionId, writing: Writing): { driverState(): unknown; repairer?: Repairer };
  /**
   * Resolves when every record is durable or skipped, with the number that the earlier flow had already copied.
   * Rejects only once the sink is closed. `onKeyless` hears of each record that is left out because it has no key and
   * its topic has since become compacted.
   */
  write(
    partition: PartitionId,
    chunk: Chunk,
    onRefusal: OnRefusal,
    onKeyless?: (offset: number) => void,
  ): Promise<number>;
  /** Tries again at once whatever is waiting after a failure. */
  retryNow(): void;
  /** The records acknowledged so far. Unlike the checkpoint, it does not move a chunk at a time. */
  stored(): number;
  /** The bound that round trips and `bytesPerSecond` put on records per second, for traffic like the recent. */
  capacity(bytesPerSecond: number | undefined): number | undefined;
  /** How many of the partition's chunks it must hold to keep every lane busy. */
  chunksAhead(partition: PartitionId): number;
  /** The current limit on a request's size, where it adapts. */
  chunkBytes(): number | undefined;
  /** Whether its round trips are so short that small chunks are as fast as large ones. */
  isNear?(): boolean;
  /** Where it gathers chunks before it stores them: for how long at most, and how to say that no more will come for now. */
  gathering?: { seconds: number; flush(partition: PartitionId): void };
  /** Call before the first write. Absent for an archive, which has no consumers. */
  positionSyncer?(source: Source, start: PositionSyncStart): PositionSyncer;
  /** Called now and then where there is no follower, to look at what else has happened to the target. */
  survey?(): Promise<void>;
  /** Absent where purges are not followed. */
  purgeTranslator?(source: Source): PurgeTranslator;
  close(): void;
}

/** What a follower knows of one target partition. Stored with the checkpoint. */
export const standbyStateSchema = withStoredKeys(
  z.object({
    /** Below this, every record is known to be a copy, is listed in `foreign`, or is kept. */
    checked: offsetSchema,
    /** Records that someone else wrote. They exist nowhere else, so they are never marked as consumed. */
    unreplicated: z.array(spanSchema),
    /** Records that may have left the source unconsumed, or left it before their copies were checked. Those are kept. */
    expired: offsetSchema,
    /** Whether following is held up by such copies now. */
    keeping: z.boolean().optional(),
    driverState: z.unknown().optional(),
  }),
  { unreplicated: "foreign", driverState: "memo" },
);
export type StandbyState = z.infer<typeof standbyStateSchema>;

export interface PositionSyncStart {
  /** The partitions that this process copies, with the source offset that it resumes from. */
  partitions: Record<PartitionId, { next: number; standby: StandbyState }>;
  /** The source offsets below which the flow copies nothing, and the target's ends before it wrote. */
  start: Offsets;
  cut: Offsets;
  driverState: unknown;
  /** The patterns of the groups to follow. */
  groups?: readonly string[];
  /** Whether a plan keeps the application off the target now. */
  isStandbyFenced?(): boolean;
}

export interface Position {
  /** Moves the standby's consumers there, leaving `keep` unconsumed. False if it stopped early with more to do. */
  apply(keep: Record<PartitionId, Span[]>, final: boolean): Promise<boolean>;
}

/** Keeps the standby's consumer position in step with the source's. */
export interface PositionSyncer {
  /** Looks at what has arrived on the target. `copied` is the checkpoint. True if there is more to look at. */
  survey(copied: Offsets): Promise<boolean>;
  /** What to do on the standby about what the source's consumers have done, or about not knowing it. */
  position(consumed: Consumed | undefined): Position;
  /** On a log, the groups whose positions it keeps. */
  groups?(): string[];
  /** On a log, for a round in which no position is due: gives every group a position that skips nothing. */
  keepSafe?(keep: Record<PartitionId, Span[]>, reading?: GroupReading): Promise<void>;
  /** Takes note of where a stranded range of this partition went. `memo` is that of its delivery. */
  recovered(partition: PartitionId, driverState: unknown): void;
  /** The target records that the last `survey` left to look at, and the last `apply` left to mark. */
  behind(): number;
  /** Forgets the foreign records below `offsets`, which the caller now spares through `keep`. */
  release(offsets: Offsets): void;
  state(partition: PartitionId): StandbyState | undefined;
  driverState(): unknown;
}
