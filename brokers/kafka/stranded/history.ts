import pLimit, { type LimitFunction } from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { getOrCreate } from "../../../common/collections.ts";
import type { TopicRef } from "../../api/copying.ts";
import { BrokerError } from "../../api/errors.ts";
import { type Offsets, partitionId } from "../../api/offsets.ts";
import type { Batch } from "../../records/batch.ts";
import { decode } from "../../records/decode.ts";
import { keyAndValueIn } from "../../records/records.ts";
import type { KafkaClient } from "../client/client.ts";
import { type Fetched, Fetcher } from "../client/fetcher.ts";
import { listBounds, orThrow } from "../client/offsets.ts";
import { explainOutOfRange } from "../client/out-of-range.ts";
import { writtenByAny } from "../protocol/producer-ids.ts";
import { abortedBatches } from "../source/aborted.ts";
import { hashOfKey, inPartition, type KeySet } from "./key-set.ts";

const FETCH_BYTES = 1024 * 1024;
const PARTITIONS_AT_ONCE = 8;

interface ReadProgress {
  index: number;
  next: number;
  /** Set once a record is known to have left the partition unread. */
  hasGaps: boolean;
  oneAtATime: LimitFunction;
}

/** One range's deliveries to a partition, from the offset `from` on. */
export interface Deliveries {
  producerId: bigint;
  from: number;
  /** The offsets of those that follow an application's record of the same key. */
  overtaken: number[];
}

/** Reads what applications have written to a topic on the serving side, and marks those of its keys that `keys` holds. */
export class History {
  readonly #client: KafkaClient;
  readonly #topic: TopicRef;
  readonly #since: Offsets;
  readonly #keys: KeySet;
  readonly #isOwnWrite: (producerId: bigint) => boolean;
  readonly #committed: Fetcher;
  readonly #uncommitted: Fetcher;
  readonly #readings = new Map<number, ReadProgress>();
  readonly #deliveries = new Map<number, Deliveries[]>();

  constructor(client: KafkaClient, topic: TopicRef, since: Offsets, keys: KeySet) {
    this.#client = client;
    this.#topic = topic;
    this.#since = since;
    this.#keys = keys;
    this.#isOwnWrite = writtenByAny(topic.echoes ?? []);
    this.#committed = new Fetcher(client, { committed: true, channel: "fetch" });
    this.#uncommitted = new Fetcher(client, { committed: false, channel: "fetch" });
  }

  /** Call before the partition is first read. */
  watch(index: number, deliveries: Deliveries): void {
    getOrCreate(this.#deliveries, index, () => []).push(deliveries);
  }

  /** Of one partition, or of any. */
  hasGaps(index?: number): boolean {
    if (index !== undefined) return this.#reading(index).hasGaps;
    return [...this.#readings.values()].some(({ hasGaps }) => hasGaps);
  }

  /** Reads every partition up to its present end, and gives their number. */
  async readAll(): Promise<number> {
    const topic = await this.#client.topic(this.#topic);
    const { bounds } = orThrow(await listBounds(this.#client, [topic]));
    const grown = [...topic.leaders.keys()].filter(
      (index) => this.#reading(index).next !== bounds[partitionId(topic.name, index)]?.end,
    );
    await allOf(pLimit(PARTITIONS_AT_ONCE), grown, (index) => this.read(index));
    return topic.leaders.length;
  }

  /** Reads one partition up to its present end. */
  read(index: number): Promise<void> {
    const reading = this.#reading(index);
    return reading.oneAtATime(async () => {
      let end: number | undefined;
      while (end === undefined || reading.next < end) {
        const fetched = await this.#fetch(reading);
        if (!fetched) continue;
        end ??= fetched.highWatermark;
        await this.#takeIn(reading, fetched);
      }
    });
  }

  #reading(index: number): ReadProgress {
    return getOrCreate(this.#readings, index, () => ({
      index,
      next: this.#since[partitionId(this.#topic.name, index)] ?? 0,
      hasGaps: false,
      oneAtATime: pLimit(1),
    }));
  }

  /** Undefined if the reading had to move up to the log's start. A transaction that is still open may yet commit, so it counts. */
  async #fetch(reading: ReadProgress): Promise<Fetched | undefined> {
    const { index, next: from } = reading;
    const id = partitionId(this.#topic.name, index);
    try {
      for (const fetcher of [this.#committed, this.#uncommitted]) {
        const fetched = await fetcher.fetch({ topic: this.#topic, index, from, bytes: FETCH_BYTES });
        if (fetched.batches.length > 0 || from >= fetched.highWatermark) return fetched;
      }
    } catch (error) {
      const outOfRange = await explainOutOfRange(this.#client, { topic: this.#topic, index, from }, error);
      if (outOfRange.cause === "truncated") throw error;
      reading.next = outOfRange.oldest;
      reading.hasGaps = true;
      return undefined;
    }
    throw new BrokerError("unavailable", `${id} cannot be read to its end yet.`);
  }

  async #takeIn(reading: ReadProgress, { batches, aborted }: Fetched): Promise<void> {
    const isAborted = abortedBatches(aborted);
    for (const batch of batches) {
      const flaw = batch.flaw();
      const where = `offset ${reading.next} of ${partitionId(this.#topic.name, reading.index)}`;
      if (flaw) throw new BrokerError("refused", `The batch at ${where} ${flaw}.`);
      // Only compaction leaves offsets unused.
      if (batch.offset > reading.next || batch.count < batch.next - batch.offset) reading.hasGaps = true;
      const hasRecords = !isAborted(batch) && !batch.is("control");
      if (hasRecords && this.#isOwnWrite(batch.producerId)) await this.#findOvertaken(reading, batch);
      else if (hasRecords) await this.#noteKeys(reading, batch);
      reading.next = batch.next;
    }
  }

  async #noteKeys(reading: ReadProgress, batch: Batch): Promise<void> {
    // A batch that is too large to decode may hold any key.
    const records = await decode(batch).catch(() => undefined);
    if (!records) reading.hasGaps = true;
    for (const { offset, body } of records ?? []) {
      const { key } = keyAndValueIn(body);
      if (!key || offset < reading.next) continue;
      const hash = hashOfKey(key);
      if (this.#keys.wasWritten(hash) === undefined) continue;
      this.#keys.noteWritten(hash);
      const here = inPartition(hash, reading.index);
      const isStrandedHere = this.#keys.wasWritten(here) !== undefined;
      if (isStrandedHere) this.#keys.noteWritten(here);
      else this.#keys.noteMoved(hash);
    }
  }

  async #findOvertaken({ index }: ReadProgress, batch: Batch): Promise<void> {
    const deliveries = this.#deliveries.get(index)?.find(({ producerId }) => producerId === batch.producerId);
    if (!deliveries || batch.next <= deliveries.from) return;
    for (const { offset, body } of await decode(batch)) {
      const { key } = keyAndValueIn(body);
      if (key && offset >= deliveries.from && this.#keys.wasWritten(inPartition(hashOfKey(key), index)))
        deliveries.overtaken.push(offset);
    }
  }
}
