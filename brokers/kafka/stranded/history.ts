import pLimit, { type LimitFunction } from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type Offsets, partitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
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

/** How far one partition has been read. */
interface ReadProgress {
  index: number;
  next: number;
  /** Set once a record is known to have been deleted, compacted or undecodable, so that its key was never seen. */
  hasGaps: boolean;
  oneAtATime: LimitFunction;
}

/** The records of one stranded range that were delivered to a partition, from the offset `from` on. */
export interface Deliveries {
  producerId: bigint;
  from: number;
  /** The offsets of the delivered records that follow an application's record with the same key. */
  overtaken: number[];
}

/**
 * Reads what applications have written to a topic on the serving side since the two sides parted, and notes in `keys`
 * which stranded keys they have written again. A stranded record with such a key must not be delivered, since it
 * would follow a newer record.
 *
 * An application can still write a key between that check and the delivery. So the history also reads the delivered
 * records themselves, and lists as overtaken each one that follows an application's record with the same key.
 */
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
    this.#isOwnWrite = writtenByAny(topic.ownWriters ?? []);
    this.#committed = new Fetcher(client, { committed: true, channel: "fetch" });
    this.#uncommitted = new Fetcher(client, { committed: false, channel: "fetch" });
  }

  /**
   * From now on, each read of the partition appends to `deliveries.overtaken` the overtaken records that it finds. Call
   * before the partition is first read, since no offset is read twice.
   */
  watch(index: number, deliveries: Deliveries): void {
    getOrCreate(this.#deliveries, index, () => []).push(deliveries);
  }

  /** Whether some keys may have been missed in this partition or, without `index`, in any partition. */
  hasGaps(index?: number): boolean {
    if (index !== undefined) return this.#reading(index).hasGaps;
    return [...this.#readings.values()].some(({ hasGaps }) => hasGaps);
  }

  /** Reads every partition up to its present end, and resolves with the number of partitions. */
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
      // A partition that was added after the sides parted is read from its beginning.
      next: this.#since[partitionId(this.#topic.name, index)] ?? 0,
      hasGaps: false,
      oneAtATime: pLimit(1),
    }));
  }

  /**
   * Fetches the next batches, or gives undefined after moving up to the log's start. Where a committed read stops at
   * an open transaction, the transaction's records are read too, since it may yet commit.
   */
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
    // A batch that cannot be decoded may contain any key.
    const records = await decode(batch).catch(() => undefined);
    if (!records) reading.hasGaps = true;
    for (const { offset, body } of records ?? []) {
      const { key } = keyAndValueIn(body);
      if (!key || offset < reading.next) continue;
      const hash = hashOfKey(key);
      if (!this.#keys.has(hash)) continue;
      this.#keys.noteWritten(hash);
      const here = inPartition(hash, reading.index);
      const isStrandedHere = this.#keys.has(here);
      if (isStrandedHere) this.#keys.noteWritten(here);
      else this.#keys.noteWrittenElsewhere(hash);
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
