import { setTimeout as sleep } from "node:timers/promises";
import { getOrCreate, mapValues, sum } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { memoize } from "../../../common/memoize.ts";
import { sharingNext } from "../../../common/sharing-next.ts";
import { isRepartitionTopic } from "../../../common/streams-topics.ts";
import type { Chunk, KafkaBatch } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { LogMark } from "../../api/model/log-versions.ts";
import { type Offsets, type PartitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { Bounds, TopicRef } from "../../api/model/topics.ts";
import type { ChunkReader, Consumed, GroupReading, LiveSource, LogSource, ReadLimit } from "../../api/pipe/source.ts";
import { Spread } from "../../net/round-trips.ts";
import { countOf } from "../../records/batches.ts";
import { free } from "../../records/memory.ts";
import type { KafkaClient } from "../client/client.ts";
import { findCuts } from "../client/epoch-ends.ts";
import { type Fetched, Fetcher } from "../client/fetcher.ts";
import { checkedTopic, type TopicLayout } from "../client/layout.ts";
import { listBounds, listOffsets, orThrow, writtenEnds } from "../client/offsets.ts";
import { explainOutOfRange } from "../client/out-of-range.ts";
import { type BoundsReading, BoundsWatch } from "../client/watch/bounds-watch.ts";
import { isKafkaError } from "../protocol/errors.ts";
import { writtenByAny } from "../protocol/producer-ids.ts";
import { Arrivals } from "./arrivals.ts";
import { selectCommitted } from "./committed.ts";
import { GroupPositions } from "./group-positions.ts";

/** How long a write that was accepted just before the fence may take to reach every replica, and so become visible. */
const QUIET_MS = 200;
/**
 * Where both sides are near, a fetch of this size is as fast as a larger one and takes less memory. It covers several
 * batches, since a fetch's last batch is incomplete and is fetched again.
 */
const NEAR_FETCH = { bytes: 256 * 1024, batches: 8 };
const REMEMBERED_TIMESTAMPS = 4;
/** Enough for most batches, so that one request answers the look-ups of many partitions. */
const TIMESTAMP_FETCH_BYTES = 16 * 1024;
/** After a longer wait for records, the topic's id is checked again before they are passed on. */
const TRUSTED_WAIT_MS = 2000;

/** Reads a link's topics from a Kafka cluster: their committed records, their bounds and their groups' positions. */
export class KafkaSource implements ChunkReader, LiveSource, LogSource {
  readonly #client: KafkaClient;
  readonly #fetcher: Fetcher;
  /** Looks up timestamps. A committed read gives nothing at or past an open transaction, which is where lag builds up. */
  readonly #uncommitted: Fetcher;
  readonly #topics = new Map<string, { ref: TopicRef; isOwnWrite: (producerId: bigint) => boolean }>();
  readonly #groups: readonly string[];
  readonly #watch: BoundsWatch;
  readonly #readWatch = sharingNext(() => this.#readWatchAlone());
  #positions: GroupPositions;
  #lastConsumed: Consumed | undefined;
  readonly #arrivals = new Map<PartitionId, Arrivals>();
  /** By partition, about the size of the largest recent batch. */
  readonly #batchBytes = new Map<PartitionId, number>();
  /** The last few timestamps that were looked up, by partition and offset. */
  readonly #timestamps = new Map<PartitionId, Map<number, number>>();
  readonly #spread = new Spread();
  #recordsPerFetch = 0;

  constructor(client: KafkaClient, fetcher: Fetcher, topics: readonly TopicRef[], groups: readonly string[]) {
    this.#client = client;
    this.#fetcher = fetcher;
    this.#uncommitted = new Fetcher(client, { committed: false, channel: "fetch" });
    this.#groups = groups;
    this.#watch = new BoundsWatch(client, () => this.#layouts([...this.#topics.keys()]));
    this.#positions = new GroupPositions(client, groups);
    this.setTopics(topics);
  }

  setTopics(topics: readonly TopicRef[]): void {
    this.#topics.clear();
    for (const ref of topics) this.#topics.set(ref.name, { ref, isOwnWrite: writtenByAny(ref.ownWriters ?? []) });
    for (const known of [this.#arrivals, this.#batchBytes, this.#timestamps])
      for (const id of known.keys()) if (!this.#topics.has(splitPartitionId(id).topic)) known.delete(id);
    this.#positions = new GroupPositions(this.#client, this.#groups);
    this.#watch.reset();
  }

  async allBounds(withNewPartitions: boolean): Promise<Record<PartitionId, Bounds>> {
    return (await this.#readAll(withNewPartitions)).bounds;
  }

  async bounds(...topics: string[]): Promise<Record<PartitionId, Bounds>> {
    return this.#boundsOf(await this.#layouts(topics));
  }

  async read(partition: PartitionId, from: number, limit: ReadLimit): Promise<Chunk> {
    const { to, logVersion, withOwnWrites, until } = limit;
    const bytes = limit.near && this.#client.isNear() ? Math.min(limit.bytes, this.#nearBytes(partition)) : limit.bytes;
    const { topic, index } = splitPartitionId(partition);
    const { ref, isOwnWrite } = this.#watched(topic);
    const isLeftOut = (producerId: bigint): boolean => !withOwnWrites && isOwnWrite(producerId);
    const begunMs = performance.now();
    let fetched: Fetched;
    try {
      fetched = await this.#fetcher.fetch({ topic: ref, index, from, bytes, wait: true, until });
      if (fetched.batches.length > 0 && performance.now() - begunMs > TRUSTED_WAIT_MS) await this.#client.topic(ref);
    } catch (error) {
      const outOfRange = await explainOutOfRange(this.#client, { topic: ref, index, from }, error);
      if (outOfRange.cause === "truncated") throw truncated(partition, outOfRange.end, from);
      const next = Math.min(outOfRange.oldest, to);
      return { ...chunkOf(from, next, []), dropped: next - from, processed: isRepartitionTopic(topic) };
    }
    this.#arrivalsOf(partition).note(fetched.highWatermark, fetched.askedAtMs);
    const [first] = fetched.batches;
    if (first && logVersion !== undefined && first.leaderEpoch !== logVersion)
      await this.#checkEpoch(partition, logVersion, from, first.leaderEpoch);
    // A broker that has records and gives none must not be asked in a tight loop.
    if (!first) await sleep(Math.max(0, begunMs + 100 - performance.now()));

    const { batches, next, leaderEpoch, gaps } = await selectCommitted(partition, fetched, { from, to }, isLeftOut);
    const chunk = chunkOf(from, next, batches);
    this.#spread.note(partition, chunk.records);
    if (chunk.records > 0) this.#recordsPerFetch = (bytes * chunk.records) / chunk.bytes;
    if (first)
      this.#batchBytes.set(partition, Math.max(first.bytes.length, (this.#batchBytes.get(partition) ?? 0) * 0.9));
    const arrivalOf: Chunk["arrivalOf"] = (offset) => this.#arrivalsOf(partition).of(offset);
    const { records } = fetched;
    const versions = { logVersion: leaderEpoch ?? logVersion, versionStarts: epochStarts(fetched, logVersion, chunk) };
    return { ...chunk, ...versions, gaps, arrivalOf, free: () => free(records) };
  }

  /** The age of a record that arrived before this process began to watch can only be taken from its timestamp. */
  async ageSeconds(partition: PartitionId, offset: number): Promise<number | undefined> {
    const arrivals = this.#arrivalsOf(partition);
    const watchedMs = arrivals.ageMs(offset);
    if (watchedMs !== undefined) return watchedMs / 1000;
    const known = getOrCreate(this.#timestamps, partition, () => new Map<number, number>());
    let timestampMs = known.get(offset);
    if (timestampMs === undefined) {
      // A record without a usable timestamp is at least as old as the moment at which it was first asked about.
      timestampMs = (await this.#timestampAt(partition, offset)) ?? Date.now();
      if (known.size >= REMEMBERED_TIMESTAMPS) known.clear();
      known.set(offset, timestampMs);
    }
    return Math.max(Date.now() - timestampMs, arrivals.watchedForMs()) / 1000;
  }

  availablePositions(expectedGroups: readonly string[]): Promise<GroupReading> {
    const refs = [...this.#topics.values()].map(({ ref }) => ref);
    return this.#positions.readAvailable(refs, expectedGroups);
  }

  async consumed(final = false, expectedGroups: readonly string[] = []): Promise<Known<Consumed> | "soon"> {
    const asOfMs = performance.now();
    const { topics, bounds } = await this.#readAll(final);
    try {
      const groups = await this.#positions.read(topics, bounds, final, expectedGroups);
      const last = this.#lastConsumed;
      const offsets = last?.groups === groups && last.bounds === bounds ? last.offsets : lowestOf(groups, bounds);
      this.#lastConsumed = { offsets, groups, bounds, asOfMs };
      return { value: this.#lastConsumed };
    } catch (error) {
      if (isKafkaError(error, "UNSTABLE_OFFSET_COMMIT")) return "soon";
      throw error;
    }
  }

  async stableEnds(): Promise<Offsets> {
    const topics = await this.#layouts([...this.#topics.keys()]);
    return orThrow(await listOffsets(this.#client, topics, "stable")).offsets;
  }

  /**
   * An end is final only on two more conditions. It equals the last stable offset, since a transaction that was open
   * at the fence can still commit. And the leader has no records beyond it, since a stalled follower keeps the high
   * watermark below records that were acknowledged to a producer with `acks=1`.
   */
  async finalEnds(sinceMs: number, quietMs = 0): Promise<Offsets | undefined> {
    const begunMs = performance.now();
    if (begunMs - sinceMs < Math.max(quietMs, QUIET_MS)) return undefined;
    const topics = await this.#layouts([...this.#topics.keys()]);
    const [{ offsets: stable }, written] = await Promise.all([
      listOffsets(this.#client, topics, "stable").then(orThrow),
      writtenEnds(this.#client, topics),
    ]);
    const ends = mapValues(await this.#boundsOf(topics), ({ end }) => end);
    const isFinal = ([id, end]: [PartitionId, number]): boolean => {
      const hasOpenTransaction = stable[id] !== end;
      // A broker that does not tell its leader's end is judged by the quiet time alone.
      const leaderHasMore = (written[id] ?? end) > end;
      const quietForMs = begunMs - Math.max(sinceMs, this.#arrivalsOf(id).grewAtMs);
      return !hasOpenTransaction && !leaderHasMore && quietForMs >= Math.max(quietMs, QUIET_MS);
    };
    return Object.entries(ends).every(isFinal) ? ends : undefined;
  }

  capacity(): number | undefined {
    return this.#fetcher.roundTrips.capacity(this.#spread.streams, () => this.#recordsPerFetch);
  }

  /** The earlier of the two timestamps in the header of the record's batch. Undefined if there is no usable one. */
  async #timestampAt(partition: PartitionId, offset: number): Promise<number | undefined> {
    const { topic, index } = splitPartitionId(partition);
    const { ref } = this.#watched(topic);
    const ask = { topic: ref, index, from: offset, bytes: TIMESTAMP_FETCH_BYTES };
    const [batch] = (await this.#uncommitted.fetch(ask)).batches;
    if (!batch || batch.flaw()) return undefined;
    const timestampMs = Math.min(Number(batch.baseTimestamp), Number(batch.maxTimestamp));
    return timestampMs > 0 ? timestampMs : undefined;
  }

  #nearBytes(partition: PartitionId): number {
    return Math.max(NEAR_FETCH.bytes, NEAR_FETCH.batches * (this.#batchBytes.get(partition) ?? 0));
  }

  #watched(topic: string): { ref: TopicRef; isOwnWrite: (producerId: bigint) => boolean } {
    const watched = this.#topics.get(topic);
    if (!watched) throw new Error(`${topic} is not one of this source's topics.`);
    return watched;
  }

  #arrivalsOf(partition: PartitionId): Arrivals {
    return getOrCreate(this.#arrivals, partition, () => new Arrivals());
  }

  async #layouts(names: string[]): Promise<TopicLayout[]> {
    const layout = await this.#client.layout(names);
    return names.map((name) => checkedTopic(layout, this.#watched(name).ref));
  }

  async #boundsOf(topics: TopicLayout[]): Promise<Record<PartitionId, Bounds>> {
    const begunMs = performance.now();
    const { bounds } = orThrow(await listBounds(this.#client, topics));
    this.#noteEnds(bounds, begunMs);
    return bounds;
  }

  async #readAll(withNewPartitions: boolean): Promise<BoundsReading> {
    if (withNewPartitions) await this.#watch.checkLayouts();
    return this.#readWatch();
  }

  async #readWatchAlone(): Promise<BoundsReading> {
    const begunMs = performance.now();
    const reading = await this.#watch.read();
    this.#noteEnds(reading.bounds, begunMs);
    return reading;
  }

  #noteEnds(bounds: Record<PartitionId, Bounds>, atMs: number): void {
    for (const [id, { end }] of entriesOf(bounds)) this.#arrivalsOf(id).note(end, atMs);
  }

  /** After a change of leader, throws unless the new leader's log still contains all that was read from the old one. */
  async #checkEpoch(partition: PartitionId, leaderEpoch: number, from: number, nextEpoch: number): Promise<void> {
    if (leaderEpoch < 0) return;
    const topic = await this.#client.topic(this.#watched(splitPartitionId(partition).topic).ref);
    const cuts = await findCuts(this.#client, [topic], { [partition]: { version: leaderEpoch, offset: from } });
    // Leader epochs never fall along a log, so one that goes on in an earlier epoch is not the log that was read.
    const cut = cuts[partition] ?? (nextEpoch >= 0 && nextEpoch < leaderEpoch && from > 0 ? 0 : undefined);
    if (cut !== undefined) throw truncated(partition, cut, from);
  }
}

const entriesOf = memoize((bounds: Record<PartitionId, Bounds>) => Object.entries(bounds));

/** By partition, the lowest position of any group, within the log's bounds. The log's start if no group has one. */
function lowestOf(groups: GroupReading["groups"], bounds: Record<PartitionId, Bounds>): Offsets {
  const lowest = new Map<PartitionId, number>();
  for (const commits of groups.values())
    for (const [id, { offset }] of Object.entries(commits)) lowest.set(id, Math.min(offset, lowest.get(id) ?? offset));
  return mapValues(bounds, ({ oldest, end }, id) => Math.max(oldest, Math.min(end, lowest.get(id) ?? oldest)));
}

/** Where each leader epoch begins within a chunk, after the epoch that the last read ended in. */
function epochStarts({ batches }: Fetched, lastEpoch: number | undefined, { from, next }: Chunk): LogMark[] {
  return batches
    .filter((batch, index) => {
      const { leaderEpoch } = batch;
      const before = batches[index - 1]?.leaderEpoch ?? lastEpoch ?? leaderEpoch;
      return leaderEpoch > before && batch.offset >= from && batch.offset < next;
    })
    .map(({ leaderEpoch, offset }) => ({ version: leaderEpoch, offset }));
}

function truncated(partition: PartitionId, end: number, from: number): BrokerError {
  const message = `${partition} was truncated to offset ${end} after all below ${from} had been copied.`;
  return new BrokerError("topicReplaced", message, undefined, splitPartitionId(partition).topic);
}

function chunkOf(from: number, next: number, batches: KafkaBatch[]): Chunk {
  const [bytes, records] = [sum(batches.map((batch) => batch.bytes.length)), sum(batches.map(countOf))];
  return { from, next, bytes, records, dropped: 0, content: { format: "kafkaBatches", batches } };
}
