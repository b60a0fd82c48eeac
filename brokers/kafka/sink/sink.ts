import { getOrCreate } from "../../../common/collections.ts";
import type {
  Chunk,
  OnRefusal,
  PositionSyncer,
  PositionSyncStart,
  Sink,
  SinkOptions,
  Source,
  TopicRef,
  Writing,
} from "../../api/copying.ts";
import type { BrokerError } from "../../api/errors.ts";
import { type PartitionId, splitPartitionId } from "../../api/offsets.ts";
import type { PurgeTranslator } from "../../api/purging.ts";
import type { Repairer } from "../../api/repairing.ts";
import type { KafkaClient } from "../client/client.ts";
import { Fetcher } from "../client/fetcher.ts";
import { Producer } from "../client/producer.ts";
import { KafkaPurgeTranslator } from "../positions/purged.ts";
import { surveyLanes } from "../positions/survey.ts";
import { KafkaPositionSyncer } from "../positions/sync.ts";
import { WindowModel } from "./capacity.ts";
import { PartitionWriter, type PartitionWriterIo } from "./partition-writer.ts";
import { KafkaRepairer } from "./repairer.ts";
import { TargetLog } from "./target-log.ts";
import { WriterState } from "./writer-state.ts";

/** A leader remembers this many of a producer's batches, and so recognises no more when they are sent again. */
export const MAX_LANES = 5;
/** Segments of the offset maps, over all of a link's partitions. */
const SEGMENTS = { inMemory: 200_000, journalled: 2000 };
/** Stretches that others wrote, likewise. */
const FOREIGN_SPANS = 10_000;
/** One being written, one waiting and one being read. */
const NEAR_CHUNKS = 3;

export class KafkaSink implements Sink {
  readonly #topics: readonly TopicRef[];
  readonly #options: SinkOptions;
  readonly #io: PartitionWriterIo;
  readonly #fetcher: Fetcher;
  readonly #model: WindowModel;
  readonly #lanes = new Map<PartitionId, PartitionWriter>();
  readonly #failing = new Map<string, Set<PartitionWriter>>();
  #stored = 0;

  constructor(client: KafkaClient, topics: readonly TopicRef[], options: SinkOptions) {
    this.#topics = topics;
    this.#options = options;
    this.#fetcher = new Fetcher(client, { committed: false, channel: "fetch" });
    this.#io = {
      client,
      producer: new Producer(client, "produce", options.maxInFlight),
      lanes: Math.min(MAX_LANES, options.lanes),
      busy: new Set(),
      onStored: (records) => {
        this.#stored += records;
      },
      onTrouble: (lane, error) => this.#noteTrouble(lane, error),
    };
    this.#model = new WindowModel(this.#io.producer, this.#io.lanes, options.maxInFlight);
  }

  open(partition: PartitionId, writing: Writing): { driverState(): unknown; repairer: Repairer } {
    const { topic, index } = splitPartitionId(partition);
    const logOf = (name: string): TargetLog =>
      new TargetLog(this.#io.client, this.#fetcher, this.#topics.find((it) => it.name === name) ?? { name }, index);
    const into = logOf(topic);
    const original = writing.origin.topic === topic ? into : logOf(writing.origin.topic);
    const share = (total: number, least: number, most: number): number =>
      Math.max(least, Math.min(most, Math.floor(total / this.#options.partitions)));
    const place = new WriterState(writing, share(SEGMENTS.inMemory, 64, 20_000), share(FOREIGN_SPANS, 1, 50));
    const lane = new PartitionWriter(
      this.#io,
      place,
      { into, original },
      writing.origin.compacted && into === original,
    );
    this.#lanes.set(partition, lane);
    return {
      driverState: () => place.driverState(share(SEGMENTS.journalled, 4, 64)),
      repairer: new KafkaRepairer(this.#io, lane),
    };
  }

  write(
    partition: PartitionId,
    chunk: Chunk,
    onRefusal: OnRefusal,
    onKeyless?: (offset: number) => void,
  ): Promise<number> {
    const lane = getOrCreate(this.#lanes, partition, () => {
      throw new Error(`${partition} has not been opened.`);
    });
    this.#model.note(partition, chunk);
    return lane.write(chunk, onRefusal, onKeyless);
  }

  retryNow(): void {
    for (const lane of this.#lanes.values()) lane.retryNow();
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

  isNear(): boolean {
    return this.#io.client.isNear();
  }

  positionSyncer(source: Source, start: PositionSyncStart): PositionSyncer {
    return new KafkaPositionSyncer({ client: this.#io.client, source, lanes: this.#lanes }, start);
  }

  purgeTranslator(source: Source): PurgeTranslator {
    return new KafkaPurgeTranslator(this.#io.client, source, this.#lanes);
  }

  async survey(): Promise<void> {
    await surveyLanes(this.#io.client, this.#lanes);
  }

  close(): void {
    for (const lane of this.#lanes.values()) lane.close();
  }

  #noteTrouble(lane: PartitionWriter, error: BrokerError | undefined): void {
    const { name } = lane.logs.into.topic;
    const failing = getOrCreate(this.#failing, name, () => new Set());
    if (error) failing.add(lane);
    else failing.delete(lane);
    if (error || failing.size === 0) this.#options.onTrouble(name, error);
  }
}
