import { getOrCreate } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import type { Chunk } from "../../api/model/chunk.ts";
import { USUAL_WRITER_EXPIRY_MS } from "../../api/model/cluster-info.ts";
import type { BrokerError } from "../../api/model/errors.ts";
import { type PartitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { PositionSyncer, PositionSyncStart } from "../../api/pipe/position-sync.ts";
import type { PurgeTranslator } from "../../api/pipe/purging.ts";
import type { Repairer } from "../../api/pipe/repairing.ts";
import type { LogSink, OnRefusal, Sink, SinkOptions, StandbySink, Writing } from "../../api/pipe/sink.ts";
import type { Source } from "../../api/pipe/source.ts";
import type { KafkaClient } from "../client/client.ts";
import { Fetcher } from "../client/fetcher.ts";
import { Producer } from "../client/producer.ts";
import { TargetLog } from "../client/target-log.ts";
import { KafkaPositionSyncer } from "../positions/position-syncer.ts";
import { KafkaPurgeTranslator } from "../positions/purge-translator.ts";
import { MAX_LANES } from "../protocol/limits.ts";
import { CapacityModel } from "./capacity.ts";
import { PartitionWriter, type PartitionWriterIo } from "./partition-writer.ts";
import { KafkaRepairer } from "./repairer.ts";
import { TargetSurvey } from "./survey.ts";
import { segmentsIn, WriterState } from "./writer-state.ts";

/** How many segments the offset maps may have, over all of a link's partitions. */
const SEGMENTS = { inMemory: 200_000, journalled: 2000 };
/** How many spans of unreplicated writes are remembered, over all of a link's partitions. */
const UNREPLICATED_SPANS = 10_000;
/** The chunks that a partition needs on a short path: one being written, one waiting and one being read. */
const NEAR_CHUNKS = 3;

/**
 * Writes a link's records to a Kafka cluster, with a `PartitionWriter` for each partition. The writers share one
 * `Producer`, and their offset maps serve the position syncer and the purge translator.
 */
export class KafkaSink implements Sink, StandbySink, LogSink {
  readonly packsBacklog = true;
  readonly #options: SinkOptions;
  readonly #io: PartitionWriterIo;
  readonly #fetcher: Fetcher;
  readonly #model: CapacityModel;
  readonly #writers = new Map<PartitionId, PartitionWriter>();
  readonly #failing = new Map<string, Set<PartitionWriter>>();
  readonly #survey: TargetSurvey;
  #topics: readonly TopicRef[];
  #stored = 0;

  constructor(client: KafkaClient, topics: readonly TopicRef[], options: SinkOptions) {
    this.#topics = topics;
    this.#options = options;
    this.#survey = new TargetSurvey(client, this.#writers);
    this.#fetcher = new Fetcher(client, { committed: false, channel: "fetch" });
    this.#io = {
      client,
      producer: new Producer(client, "produce", options.maxInFlight),
      lanes: Math.min(MAX_LANES, options.lanes),
      busy: new Set(),
      producerExpiryMs: () => options.writerExpiryMs?.() ?? USUAL_WRITER_EXPIRY_MS,
      onStored: (records) => {
        this.#stored += records;
      },
      onTrouble: (writer, error) => this.#noteTrouble(writer, error),
    };
    this.#model = new CapacityModel(this.#io.producer, this.#io.lanes, options.maxInFlight);
  }

  open(partition: PartitionId, writing: Writing): { driverState(): unknown; repairer: Repairer } {
    const { topic, index } = splitPartitionId(partition);
    const logOf = (name: string): TargetLog =>
      new TargetLog(this.#io.client, this.#fetcher, this.#topics.find((it) => it.name === name) ?? { name }, index);
    const into = logOf(topic);
    const original = writing.origin.topic === topic ? into : logOf(writing.origin.topic);
    const share = (total: number, least: number, most: number): number =>
      Math.max(least, Math.min(most, Math.floor(total / this.#options.partitions)));
    const state = new WriterState(writing, share(SEGMENTS.inMemory, 64, 20_000), share(UNREPLICATED_SPANS, 1, 50));
    const writer = new PartitionWriter(
      this.#io,
      state,
      { into, original },
      writing.origin.compacted && into === original,
    );
    this.#writers.set(partition, writer);
    this.#survey.reset();
    return {
      driverState: () => state.driverState(share(SEGMENTS.journalled, 4, 64)),
      repairer: new KafkaRepairer(this.#io, writer),
    };
  }

  write(
    partition: PartitionId,
    chunk: Chunk,
    onRefusal: OnRefusal,
    onKeyless?: (offset: number) => void,
  ): Promise<number> {
    const writer = required(this.#writers.get(partition), "the writer of a partition that is written to");
    this.#model.note(partition, chunk);
    return writer.write(chunk, onRefusal, onKeyless);
  }

  setTopics(topics: readonly TopicRef[], closed: readonly PartitionId[]): void {
    this.#topics = topics;
    for (const writer of closed.flatMap((partition) => this.#writers.get(partition) ?? [])) {
      this.#writers.delete(writer.logs.into.id);
      writer.close();
      this.#noteTrouble(writer, undefined);
    }
    this.#survey.reset();
  }

  retryNow(): void {
    for (const writer of this.#writers.values()) writer.retryNow();
  }

  stored(): number {
    return this.#stored;
  }

  capacity(bytesPerSecond: number | undefined): number | undefined {
    return this.#model.capacity(bytesPerSecond);
  }

  chunksAhead(): number {
    return Math.min(this.#options.lanes + 1, this.isNear() ? NEAR_CHUNKS : Number.POSITIVE_INFINITY);
  }

  chunkBytes(): number {
    return this.#io.producer.requestBytes.bytes;
  }

  throttled(): BrokerError | undefined {
    return this.#io.producer.throttle.error;
  }

  isNear(): boolean {
    return this.#io.client.isNear();
  }

  positionSyncer(source: Source, start: PositionSyncStart): PositionSyncer {
    const { client } = this.#io;
    const survey = (): ReturnType<TargetSurvey["run"]> => this.#survey.run();
    return new KafkaPositionSyncer({ client, source, partitions: this.#writers, survey, segmentsIn }, start);
  }

  purgeTranslator(source: Source): PurgeTranslator {
    return new KafkaPurgeTranslator(this.#io.client, source, this.#writers);
  }

  async survey(): Promise<void> {
    await this.#survey.run();
  }

  close(): void {
    for (const writer of this.#writers.values()) writer.close();
  }

  /** A topic is reported as working again only once none of its partitions is failing. */
  #noteTrouble(writer: PartitionWriter, error: BrokerError | undefined): void {
    const { name } = writer.logs.into.topic;
    const failing = getOrCreate(this.#failing, name, () => new Set());
    if (error) failing.add(writer);
    else failing.delete(writer);
    if (error || failing.size === 0) this.#options.onTrouble(name, error);
  }
}
