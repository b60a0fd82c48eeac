import pLimit, { type LimitFunction } from "p-limit";
import { z } from "zod";
import { getOrCreate, range, sum } from "../../../common/collections.ts";
import { Signal } from "../../../common/signal.ts";
import { retryDelayMs } from "../../api/model/backoff.ts";
import type { Chunk } from "../../api/model/chunk.ts";
import { asBrokerError, BrokerError } from "../../api/model/errors.ts";
import { offsetSchema, type PartitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { PositionSyncer, PositionSyncStart } from "../../api/pipe/position-sync.ts";
import type { Sink, SinkOptions, Writing } from "../../api/pipe/sink.ts";
import type { Source } from "../../api/pipe/source.ts";
import { RoundTrips, Spread } from "../../net/round-trips.ts";
import type { TopicDocument } from "../format/documents.ts";
import { earlierOf } from "../format/incarnations.ts";
import type { SegmentLimits } from "../location.ts";
import type { Partition } from "../partition.ts";
import { TOPIC_MAX_AGE_MS, type Topics } from "../topics.ts";
import type { Append } from "./append.ts";
import { PositionArchiver } from "./position-archiver.ts";
import { Upkeep } from "./upkeep.ts";
import { Uploader } from "./uploader.ts";

/** The most bytes being uploaded at once. An upload is a second copy of its chunks, outside the pipeline's budget. */
const UPLOADING_BYTES = 32 * 1024 * 1024;
/**
 * Limits on the number of gathered chunks. The memory budget counts only bytes, and slow traffic makes many tiny
 * chunks.
 */
const CHUNKS = { inAll: 16_384, least: 16, most: 4096 };
/** Upkeep runs at intervals of a quarter of the retention, within these limits. */
const UPKEEP_EVERY_MS = { least: 1000, most: 300_000 };

/** `stored` is the source offset below which the manifest was last seen to contain every record. */
const writerStateSchema = z.object({ stored: offsetSchema });

export interface Archive {
  topics: Topics;
  limits: SegmentLimits;
  checkConditionalWrites(): Promise<void>;
  /** The time by the store's clock. */
  nowMs(): number;
}

/** Writes records to a bucket, with one `Uploader` for each partition, and applies those partitions' retention. */
export class S3Sink implements Sink {
  readonly packsBacklog = true;
  readonly gathering: NonNullable<Sink["gathering"]>;
  readonly #archive: Archive;
  readonly #refs: readonly TopicRef[];
  readonly #options: SinkOptions;
  readonly #uploaders = new Map<PartitionId, Uploader>();
  readonly #uploads: LimitFunction;
  readonly #upkeeps = pLimit(2);
  readonly #endedUpkeeps = new Map<string, Upkeep>();
  readonly #closing = new Signal();
  /** The current failures by topic, and then by the task that failed. */
  readonly #failing = new Map<string, Map<string, BrokerError>>();
  readonly #roundTrips = new RoundTrips();
  readonly #spread = new Spread();
  #stored = 0;
  #closed = false;

  constructor(archive: Archive, refs: readonly TopicRef[], options: SinkOptions) {
    this.#archive = archive;
    this.#refs = refs;
    this.#options = options;
    this.#uploads = pLimit(Math.min(options.maxInFlight, Math.ceil(UPLOADING_BYTES / archive.limits.bytes)));
    this.gathering = { seconds: archive.limits.ageMs / 1000, flush: (id) => this.#uploaders.get(id)?.flush() };
  }

  /** The manifest says where the writer resumes. The driver state only reveals that an older manifest was put back. */
  open(id: PartitionId, { writer, part, origin, driverState }: Writing): { driverState(): unknown } {
    const state = writerStateSchema.safeParse(driverState).data ?? { stored: 0 };
    const io = {
      limits: this.#archive.limits,
      upload: (append: Append) => this.#uploads(() => this.#upload(id, append, state)),
      onTrouble: (error: BrokerError | undefined) => this.#noteTrouble(id, "upload", error),
    };
    const name = part === undefined ? writer : `${writer}/${part}`;
    if (!this.#uploaders.has(id)) void this.#keepUp(id);
    this.#uploaders.get(id)?.close();
    this.#uploaders.set(id, new Uploader(io, { name, origin: { topic: origin.topic, id: origin.id } }));
    return { driverState: () => ({ ...state }) };
  }

  write(id: PartitionId, chunk: Chunk): Promise<number> {
    return getOrCreate(this.#uploaders, id, () => {
      throw new Error(`${id} has not been opened.`);
    }).write(chunk);
  }

  positionSyncer(_: Source, { partitions }: PositionSyncStart): PositionSyncer {
    return new PositionArchiver({
      own: Object.keys(partitions),
      everyMs: this.#archive.limits.ageMs,
      nowMs: () => this.#archive.nowMs(),
      find: async (id) => (await this.#find(id)).partition,
      onTrouble: (id, error) => this.#noteTrouble(id, "positions", error),
    });
  }

  retryNow(): void {
    for (const uploader of this.#uploaders.values()) uploader.retryNow();
  }

  stored(): number {
    return this.#stored;
  }

  capacity(bytesPerSecond: number | undefined): number | undefined {
    const streams = Math.min(this.#spread.streams, this.#uploads.concurrency);
    return this.#roundTrips.capacity(
      streams,
      (bytes) => Math.max(1, this.#archive.limits.bytes / bytes),
      bytesPerSecond,
    );
  }

  chunksAhead(): number {
    return Math.max(CHUNKS.least, Math.min(CHUNKS.most, Math.floor(CHUNKS.inAll / this.#uploaders.size)));
  }

  close(): void {
    this.#closed = true;
    this.#closing.ring();
    for (const uploader of this.#uploaders.values()) uploader.close();
  }

  async #upload(id: PartitionId, append: Append, state: { stored: number }): Promise<void> {
    const { topic, partition } = await this.#find(id);
    const startedMs = performance.now();
    const stored = await append.to(partition, topic.records, state.stored);
    if (stored === undefined) {
      const message = `${id} in the bucket was truncated after it had taken the records below offset ${state.stored}.`;
      throw new BrokerError("topicReplaced", message, undefined, topic.name);
    }
    state.stored = stored;
    const records = sum(append.chunks.map((chunk) => chunk.records));
    this.#stored += records;
    this.#spread.note(id, records);
    this.#roundTrips.note(startedMs, sum(append.chunks.map((chunk) => chunk.bytes)) / records);
  }

  async #keepUp(id: PartitionId): Promise<void> {
    const upkeep = new Upkeep();
    const round = async (): Promise<number> => {
      const { topic, partition } = await this.#find(id);
      await upkeep.run(partition, topic.retentionMs);
      if (splitPartitionId(id).index === 0) await this.#expireEarlier(topic);
      const { least, most } = UPKEEP_EVERY_MS;
      return Math.max(least, Math.min(most, (topic.retentionMs ?? Number.POSITIVE_INFINITY) / 4));
    };
    for (let failures = 0; !this.#closed; ) {
      let waitMs: number;
      try {
        waitMs = await this.#upkeeps(round);
        failures = 0;
        this.#noteTrouble(id, "upkeep", undefined);
      } catch (thrown) {
        const error = asBrokerError(thrown);
        this.#noteTrouble(id, "upkeep", error);
        waitMs = retryDelayMs(error, ++failures);
      }
      if (!this.#closed) await this.#closing.wait(waitMs);
    }
  }

  /** No link copies into an earlier incarnation, so the pod that has the topic's first partition applies its retention. */
  async #expireEarlier(topic: TopicDocument): Promise<void> {
    for (const ended of earlierOf(topic).filter(({ retentionMs }) => retentionMs !== undefined)) {
      for (const index of range(0, ended.partitions)) {
        const partition = this.#archive.topics.partition(ended, index);
        await getOrCreate(this.#endedUpkeeps, partition.folder, () => new Upkeep()).run(partition, ended.retentionMs);
      }
    }
  }

  async #find(id: PartitionId): Promise<{ topic: TopicDocument; partition: Partition }> {
    if (this.#closed) throw new Error("The sink is closed.");
    const { topics, checkConditionalWrites } = this.#archive;
    const { topic: name, index } = splitPartitionId(id);
    await checkConditionalWrites();
    const topic = await topics.incarnation(
      this.#refs.find((ref) => ref.name === name) ?? { name },
      TOPIC_MAX_AGE_MS,
      index + 1,
    );
    return { topic, partition: topics.partition(topic, index) };
  }

  #noteTrouble(id: PartitionId, task: string, error: BrokerError | undefined): void {
    const { topic } = splitPartitionId(id);
    const failing = getOrCreate(this.#failing, topic, () => new Map<string, BrokerError>());
    if (error) failing.set(`${task} ${id}`, error);
    else if (!failing.delete(`${task} ${id}`)) return;
    if (!this.#closed) this.#options.onTrouble(topic, error ?? [...failing.values()][0]);
  }
}
