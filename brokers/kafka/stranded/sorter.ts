import { required } from "../../../common/required.ts";
import { type Chunk, contentOf } from "../../api/model/chunk.ts";
import { splitPartitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { Writing } from "../../api/pipe/sink.ts";
import type { RangeSorter, RangeToSort, SortedChunk, SortRequest, Written } from "../../api/pipe/sorting.ts";
import { recordsOf } from "../../records/batches.ts";
import { filterChunk, type KeyedRecord } from "../../records/chunks.ts";
import type { KafkaClient } from "../client/client.ts";
import { Fetcher } from "../client/fetcher.ts";
import { TargetLog } from "../client/target-log.ts";
import { AlreadyWritten, type Destination, stateOf } from "./already-written.ts";
import { type Deliveries, History } from "./history.ts";
import { hashOfKey, inPartition, type KeySet } from "./key-set.ts";
import { readWindow, WINDOW_RECORDS } from "./key-window.ts";

/** What the sorters of one window share. */
interface Shared {
  topic: TopicRef;
  logOf(topic: TopicRef, index: number): TargetLog;
  /** Undefined if the window has no key to look for. `partitions` is how many partitions the topic has now. */
  compared: { keys: KeySet; history: History; partitions: number } | undefined;
}

/**
 * Prepares to decide, for each stranded record, between delivering and diverting it. Reads a window of the stranded
 * keys, then looks for those keys in what the serving side has written. `client` is the serving side's.
 */
export async function sortStranded(
  client: KafkaClient,
  { topic, since, source, ranges }: SortRequest,
  windowRecords = WINDOW_RECORDS,
): Promise<RangeSorter[]> {
  const { keys, ends } = await readWindow(source, ranges, windowRecords);
  const fetcher = new Fetcher(client, { committed: false, channel: "fetch" });
  const compared = keys && { keys, history: new History(client, topic, since, keys), partitions: 0 };
  const shared: Shared = { topic, compared, logOf: (ref, index) => new TargetLog(client, fetcher, ref, index) };
  const sorters = ranges.map(
    (range) => new KafkaRangeSorter(shared, range, required(ends.get(range), "a range's end")),
  );
  if (compared) compared.partitions = await compared.history.readAll();
  return sorters;
}

/** Sorts one stranded range. A record is delivered only if its key is known not to have been written again. */
class KafkaRangeSorter implements RangeSorter {
  readonly to: number;
  readonly #shared: Shared;
  readonly #inOrder: RangeToSort["inOrder"];
  readonly #index: number;
  readonly #deliveries: Deliveries;
  #mayBeStored = true;

  constructor(shared: Shared, { partition, inOrder, delivering }: RangeToSort, to: number) {
    const { producerId, targetNext } = stateOf(delivering);
    this.to = to;
    this.#shared = shared;
    this.#inOrder = inOrder;
    this.#index = splitPartitionId(partition).index;
    this.#deliveries = { producerId, from: targetNext, overtaken: [] };
    shared.compared?.history.watch(this.#index, this.#deliveries);
  }

  async split(chunk: Chunk, written: Written): Promise<SortedChunk> {
    const stored = await this.#storedDestinations(chunk, written);
    // The history is read as late as possible, so that a newer record has the least time in which to overtake a
    // delivery.
    const history = this.#shared.compared?.history;
    await (this.#keysMayHaveMoved() ? history?.readAll() : history?.read(this.#index));
    const hasGaps = history?.hasGaps(this.#keysMayHaveMoved() ? undefined : this.#index) ?? false;
    const delivered = new Set<number>();
    let unsuperseded = false;
    const deliver = await filterChunk(chunk, (record) => {
      const destination = stored.destinations.get(record.offset) ?? this.#judge(record, hasGaps);
      if (destination === "deliver") delivered.add(record.offset);
      else if (this.#inOrder && !this.#isSuperseded(record)) unsuperseded = true;
      return destination === "deliver";
    });
    const divert = await filterChunk(chunk, ({ offset }) => !delivered.has(offset));
    this.#mayBeStored = !stored.isExhausted;
    return { deliver, divert, unsuperseded };
  }

  async overtaken(delivering: Writing): Promise<number[]> {
    await this.#shared.compared?.history.read(this.#index);
    const { targetNext } = stateOf(delivering);
    const { overtaken } = this.#deliveries;
    // Records past the writer's state were delivered before a crash, and are reported with the chunk that they belong
    // to.
    return overtaken.splice(0, overtaken.findLastIndex((offset) => offset < targetNext) + 1);
  }

  #judge({ key }: KeyedRecord, hasGaps: boolean): Destination {
    if (!this.#inOrder) return "divert";
    if (!key) return "deliver";
    if (hasGaps) return "divert";
    const keys = this.#shared.compared?.keys;
    const hash = hashOfKey(key);
    // A key that the window lacks was never looked for, so the serving side may have written it.
    if (!keys?.has(hash)) return "divert";
    return keys.wasWritten(hash) ? "divert" : "deliver";
  }

  /** Whether the record's key has been written again in the record's own partition, and in no other. */
  #isSuperseded({ key }: KeyedRecord): boolean {
    const keys = this.#shared.compared?.keys;
    if (!key || !keys) return false;
    const hash = hashOfKey(key);
    return keys.wasWritten(inPartition(hash, this.#index)) && !keys.wasWrittenElsewhere(hash);
  }

  /** Adding partitions can move a key to another partition, so every partition's history then matters. */
  #keysMayHaveMoved(): boolean {
    const { compared } = this.#shared;
    if (!this.#inOrder || !compared) return false;
    return compared.partitions > this.#inOrder.partitions;
  }

  async #storedDestinations(
    chunk: Chunk,
    written: Written,
  ): Promise<{ destinations: Map<number, Destination>; isExhausted: boolean }> {
    const destinations = new Map<number, Destination>();
    if (!this.#mayBeStored) return { destinations, isExhausted: true };
    const { topic, logOf } = this.#shared;
    const diversion = written.diverting && logOf(written.diverting.topic, this.#index);
    const stored = new AlreadyWritten(written, logOf(topic, this.#index), diversion);
    for (const batch of contentOf(chunk, "kafkaBatches").batches) {
      if (await stored.isExhausted()) break;
      for (const record of await recordsOf(batch)) {
        const destination = await stored.destinationOf(record);
        if (destination) destinations.set(record.offset, destination);
      }
    }
    return { destinations, isExhausted: await stored.isExhausted() };
  }
}
