import type { Chunk } from "../model/chunk.ts";
import type { BrokerError } from "../model/errors.ts";
import type { PartitionId, Span } from "../model/offsets.ts";
import type { TopicRef } from "../model/topics.ts";
import type { PositionSyncer, PositionSyncStart } from "./position-sync.ts";
import type { PurgeTranslator } from "./purging.ts";
import type { Repairer } from "./repairing.ts";
import type { Source } from "./source.ts";

/** The writing end of a `Pipe`. A sink does its own batching and retries, and decides how many requests are in flight. */
export interface Sink extends ChunkWriter, Partial<StandbySink>, Partial<LogSink> {
  /** Retries at once every write that is waiting after a failure. */
  retryNow(): void;
  /** How many records have been acknowledged so far. This rises smoothly, while the checkpoint moves by whole chunks. */
  stored(): number;
  /** The most records per second that the round trips and `bytesPerSecond` allow, for traffic like the recent traffic. */
  capacity(bytesPerSecond: number | undefined): number | undefined;
  /** Set if a backlog costs far less CPU time for each record than a trickle does. */
  readonly packsBacklog?: boolean;
  /** The current limit on a request's size. Absent if the sink does not adapt the size. */
  chunkBytes?(): number | undefined;
  /** The reason why the broker is slowing down writes that succeed, while it does. */
  throttled?(): BrokerError | undefined;
  /** Replaces the sink's topics, and closes the partitions in `closed`. The others write on. Absent if it cannot. */
  setTopics?(topics: readonly TopicRef[], closed: readonly PartitionId[]): void;
  close(): void;
}

/** The part of a sink that the copy of one partition uses. */
export interface ChunkWriter {
  /** Call before a writer's first write to the partition. */
  open(partition: PartitionId, writing: Writing): OpenedPartition;
  /**
   * Resolves when every record is durable or skipped, with the number of records that a predecessor had already
   * copied. Rejects only once the sink is closed. `onKeyless` is called for each record that is left out because it has
   * no key and its topic has since become compacted.
   */
  write(
    partition: PartitionId,
    chunk: Chunk,
    onRefusal: OnRefusal,
    onKeyless?: (offset: number) => void,
  ): Promise<number>;
  /** How many of the partition's chunks the sink must have been given to keep every lane busy. */
  chunksAhead(partition: PartitionId): number;
  /** Whether the round trips are so short that small chunks are as fast as large ones. */
  isNear?(): boolean;
  /** Present if the sink gathers chunks for up to `seconds` before storing them. `flush` stores them without waiting. */
  gathering?: { seconds: number; flush(partition: PartitionId): void };
}

export interface OpenedPartition {
  /** The state to store with the checkpoint, and to pass back as `Writing.driverState`. */
  driverState(): unknown;
  /** Present if the broker has compacted topics that can be repaired. */
  repairer?: Repairer;
}

/** A sink on a cluster whose consumers can take over from the source's consumers. */
export interface StandbySink {
  /** Call before the first write. */
  positionSyncer(source: Source, start: PositionSyncStart): PositionSyncer;
}

/** A sink that maps source offsets to target offsets. */
export interface LogSink {
  /** Scans the target for other writers' records. Called now and then if there is no position syncer to do so. */
  survey(): Promise<void>;
  purgeTranslator(source: Source): PurgeTranslator;
}

export interface SinkOptions {
  /** The number of partitions in the whole link, over which its pods share some memory and journal budgets. */
  partitions: number;
  lanes: number;
  maxInFlight: number;
  compression: "none" | "zstd";
  /** The cluster's `writerExpiryMs`, if it is known to be lower than usual. */
  writerExpiryMs?(): number | undefined;
  /** Called with each failure that the sink will retry, and with no error when `topic` works again. */
  onTrouble(topic: string, error: BrokerError | undefined): void;
}

export const REFUSAL_REASONS = ["rejectedRecord", "recordTooLarge", "corruptSegment"] as const;

/** A record that cannot be copied, however often it is tried. */
export interface Refusal {
  offset: number;
  reason: (typeof REFUSAL_REASONS)[number];
}

/** Decides what to do about a refused record. The records queued behind it wait for the answer. */
export type OnRefusal = (refusal: Refusal) => Promise<"retry" | "skip">;

/** One writer's work on one partition. A sink that can recognise its own records uses this to write each only once. */
export interface Writing {
  /** The writer seed, from which the sink derives the writer id that it puts on the records. */
  writer: string;
  /** How the ids of this writer and of its predecessors are derived from their seeds. Absent for the first layout. */
  idLayout?: 2 | undefined;
  /** Tells apart one writer's jobs, such as the stranded ranges that it delivers. A source skips all of them alike. */
  part?: string;
  /** Set if the writer is given only some of the records, and another process might choose different ones. */
  selective?: boolean;
  /** The source topic. `id` names its incarnation. */
  origin: { topic: string; id: string; compacted: boolean };
  /** The source offset at which the writer begins. */
  from: number;
  /** The target partition's end before this writer first wrote to it. */
  after: number;
  /** What `OpenedPartition.driverState` returned for the last checkpoint. */
  driverState: unknown;
  /** The last driver state of the flow before this one. `reversed` is set if that flow copied in the other direction. */
  earlier?: { driverState: unknown; reversed: boolean } | undefined;
  /** The writers that may already have stored some of these records in this partition, oldest first. */
  predecessors?: EarlierWriting[] | undefined;
}

/** A writer that has been stopped for good. `range` is what it had left to do, if it recovered a stranded range. */
export type EarlierWriting = Pick<Writing, "writer" | "part" | "after" | "driverState"> & { range?: Span | undefined };
