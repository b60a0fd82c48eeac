import { crc32 } from "node:zlib";
import pLimit, { type LimitFunction } from "p-limit";
import { getOrCreate, groupBy, range } from "../../../common/collections.ts";
import type { Chunk, QueueRecord } from "../../api/model/chunk.ts";
import { contentOf } from "../../api/model/chunk.ts";
import { asBrokerError, BrokerError } from "../../api/model/errors.ts";
import { type PartitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { PositionSyncer, PositionSyncStart } from "../../api/pipe/position-sync.ts";
import type { OnRefusal, Sink, SinkOptions, StandbySink } from "../../api/pipe/sink.ts";
import type { Source } from "../../api/pipe/source.ts";
import { Spread } from "../../net/round-trips.ts";
import type { NaradClient } from "../client.ts";
import { fingerprint, SentRecords } from "../positions/fingerprints.ts";
import { NaradPositionSyncer } from "../positions/position-sync.ts";
import { Gate } from "./gate.ts";
import { Producer, type SendResult, type Waiting } from "./producer.ts";

/** One chunk is being sent, one is ready to follow, and one allows for uneven keys and partly sent chunks. */
const CHUNKS_PER_LANE = 3;
/** How far a partition's slowest lane may trail. With one more chunk, this stays within the audit's search radius. */
const MAX_OFFSETS_APART = 8000;

/** The write of one chunk, shared by all of the chunk's queued records. */
interface Write {
  unsettled: number;
  onRefusal: OnRefusal;
  done(): void;
  fail(error: unknown): void;
}

interface Queued {
  record: QueueRecord;
  /** The record's fingerprint, taken on queueing so that it delays no request. Absent if the target is not audited. */
  print: string | undefined;
  write: Write;
}

function settle(lane: Queued[], count: number): void {
  for (const { write } of lane.splice(0, count)) if (--write.unsettled === 0) write.done();
}

/**
 * Writes records to Narad. Each partition has `lanes` ordered queues, each with one request in flight. All records of a
 * key take the same lane, and so keep their order.
 */
export class NaradSink implements Sink, StandbySink {
  readonly #client: NaradClient;
  readonly #topics: readonly TopicRef[];
  readonly #options: SinkOptions;
  readonly #producer: Producer;
  readonly #inFlight: LimitFunction;
  readonly #gate = new Gate();
  readonly #spread = new Spread();
  readonly #lanes = new Map<string, Queued[]>();
  /** The source offset at which each partition's last chunk ended. */
  readonly #ends = new Map<PartitionId, number>();
  /** By topic, the sends that are being retried. */
  readonly #failing = new Map<string, Set<Waiting>>();
  #sent: SentRecords | undefined;
  #syncer: NaradPositionSyncer | undefined;
  #stored = 0;

  constructor(client: NaradClient, topics: readonly TopicRef[], options: SinkOptions) {
    this.#client = client;
    this.#topics = topics;
    this.#options = options;
    this.#producer = new Producer(client, topics, options.compression);
    this.#inFlight = pLimit(options.maxInFlight);
  }

  /**
   * Narad's records cannot carry a writer id, so there is no state, and a restart repeats what follows the checkpoint.
   */
  open(): { driverState(): undefined } {
    return { driverState: () => undefined };
  }

  write(partition: PartitionId, chunk: Chunk, onRefusal: OnRefusal): Promise<number> {
    return new Promise((resolve, fail) => {
      const { topic } = splitPartitionId(partition);
      const { records } = contentOf(chunk, "queueRecords");
      const write = { unsettled: records.length, onRefusal, done: () => resolve(0), fail };
      if (records.length === 0) write.done();
      this.#ends.set(partition, chunk.next);
      if (chunk.dropped > 0) this.#syncer?.noteDropped(partition, chunk.next);
      // Narad chose the partition by the key's FNV hash. The same hash here would put all of a partition's keys in one
      // lane.
      const laneOf = ({ key, offset }: QueueRecord): number => (key ? crc32(key) : offset) % this.#options.lanes;
      for (const [index, own] of groupBy(records, laneOf)) {
        const name = `${partition}#${index}`;
        const lane = getOrCreate(this.#lanes, name, () => []);
        const idle = lane.length === 0;
        for (const record of own) lane.push({ record, print: this.#sent && fingerprint(topic, record), write });
        this.#spread.note(name, own.length);
        if (idle) void this.#drain(partition, lane);
      }
    });
  }

  chunksAhead(partition: PartitionId): number {
    const { lanes } = this.#options;
    const heads = range(0, lanes).flatMap(
      (index) => this.#lanes.get(`${partition}#${index}`)?.[0]?.record.offset ?? [],
    );
    const offsetsApart = (this.#ends.get(partition) ?? 0) - Math.min(...heads);
    return this.#producer.batchLimit > 1 && offsetsApart <= MAX_OFFSETS_APART ? lanes * CHUNKS_PER_LANE : lanes + 1;
  }

  retryNow(): void {
    this.#gate.open();
  }

  stored(): number {
    return this.#stored;
  }

  capacity(bytesPerSecond: number | undefined): number | undefined {
    const { roundTrips, batchLimit, chunkSize } = this.#producer;
    const streams = Math.min(this.#options.maxInFlight, this.#spread.streams);
    const fitting = (recordBytes: number): number => Math.max(1, Math.floor(chunkSize.bytes / recordBytes));
    return roundTrips.capacity(streams, (recordBytes) => Math.min(batchLimit, fitting(recordBytes)), bytesPerSecond);
  }

  chunkBytes(): number | undefined {
    return this.#producer.batchLimit > 1 ? this.#producer.chunkSize.bytes : undefined;
  }

  positionSyncer(source: Source, start: PositionSyncStart): PositionSyncer {
    this.#sent = new SentRecords();
    // A loss is reported under a name of its own, since a write that succeeds ends the trouble under the topic's.
    const onLoss = (topic: string, error: BrokerError | undefined): void =>
      this.#options.onTrouble(`${topic} (its log)`, error);
    const sentBelow = (partition: PartitionId): number => this.#ends.get(partition) ?? 0;
    this.#syncer = new NaradPositionSyncer(
      { client: this.#client, topics: this.#topics, source, sent: this.#sent, sentBelow, onLoss },
      start,
    );
    return this.#syncer;
  }

  close(): void {
    this.#gate.close();
  }

  /**
   * Sends a lane's records until the lane is empty. A record leaves the lane only once it is stored or skipped, so a
   * lane never has two of these loops.
   */
  async #drain(partition: PartitionId, lane: Queued[]): Promise<void> {
    try {
      let most = 1000;
      const waiting: Waiting = {
        first: (count) => lane.slice(0, Math.min(most, count)).map(({ record }) => record),
        onSend: (count) => {
          for (const { print, record } of lane.slice(0, count))
            if (print !== undefined) this.#sent?.add(print, partition, record.offset);
        },
      };
      for (let head = lane[0]; head; head = lane[0]) {
        const outcome = await this.#send(partition, waiting);
        if ("retryWithAtMost" in outcome) most = outcome.retryWithAtMost;
        else if ("stored" in outcome) {
          settle(lane, outcome.stored);
          this.#stored += outcome.stored;
          most = Math.min(1000, most * 2);
        } else if ((await head.write.onRefusal({ offset: head.record.offset, reason: outcome.refused })) === "skip") {
          settle(lane, 1);
        }
      }
    } catch (error) {
      for (const { write } of lane.splice(0)) write.fail(error);
    }
  }

  /**
   * Sends one request, with retries. The records are taken from the lane only once a slot is free, so that the request
   * carries everything that was queued meanwhile.
   */
  async #send(partition: PartitionId, waiting: Waiting): Promise<SendResult> {
    const { topic } = splitPartitionId(partition);
    const failing = getOrCreate(this.#failing, topic, () => new Set());
    for (let failures = 1; ; failures++) {
      // The gate is passed after a slot is obtained, so that a shut gate also blocks the sends that were already
      // queued.
      const { outcome, backOff } = await this.#inFlight(async () => {
        await this.#gate.pass();
        try {
          return { outcome: await this.#producer.send(partition, waiting) };
        } catch (thrown) {
          const error = asBrokerError(thrown);
          failing.add(waiting);
          const message = `${partition} cannot be written. ${error.message}`;
          this.#options.onTrouble(topic, new BrokerError(error.code, message, error.retryAfterMs, error.topic));
          return { backOff: this.#gate.failed(error, failures) };
        }
      });
      if (outcome) {
        this.#gate.succeeded();
        failing.delete(waiting);
        if (failing.size === 0) this.#options.onTrouble(topic, undefined);
        return outcome;
      }
      await backOff;
    }
  }
}
