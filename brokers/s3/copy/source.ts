import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { getOrCreate, range, unique } from "../../../common/collections.ts";
import type { Chunk } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { Bounds, TopicRef } from "../../api/model/topics.ts";
import type { ArchiveSource, ChunkReader, Committed, GroupReading, ReadLimit } from "../../api/pipe/source.ts";
import { blend, RoundTrips, Spread } from "../../net/round-trips.ts";
import type { Ref } from "../format/documents.ts";
import { refKey } from "../format/keys.ts";
import { emptyChunk } from "../format/records.ts";
import type { SegmentLimits } from "../location.ts";
import type { Opened } from "../partition.ts";
import { type Positions, positionsAt } from "../positions.ts";
import { TOPIC_MAX_AGE_MS, type Topics } from "../topics.ts";
import { firstArrivalAfter, wasWatchedAt } from "./point-in-time.ts";
import { SegmentReader } from "./segment-reader.ts";

/** Longer than the pipeline waits between two calls of `bounds`, so the manifests that those fetch serve reads too. */
const MAX_POLL_MS = 3000;
const TAIL_WAIT_MS = 250;
const READS_AT_ONCE = 32;

/** Reads an archive, and writes nothing. */
export class S3Source implements ChunkReader, ArchiveSource {
  readonly #topics: Topics;
  readonly #refs: Map<string, TopicRef>;
  readonly #pollMs: number;
  readonly #readers = new Map<PartitionId, SegmentReader>();
  readonly #reads = pLimit(READS_AT_ONCE);
  readonly #roundTrips = new RoundTrips();
  readonly #spread = new Spread();
  #recordsPerRead: number | undefined;

  constructor(topics: Topics, refs: readonly TopicRef[], { ageMs }: SegmentLimits) {
    this.#topics = topics;
    this.#refs = new Map(refs.map(({ name, archivedAs = name, id }) => [name, { name: archivedAs, id }]));
    this.#pollMs = Math.min(ageMs, MAX_POLL_MS);
  }

  async bounds(...names: string[]): Promise<Record<PartitionId, Bounds>> {
    const found = await pLimit(8).map(names, async (name) => {
      const topic = await this.#topics.incarnation(this.#ref(name), TOPIC_MAX_AGE_MS);
      return (await this.#topics.bounds(topic, 0)).map((bounds, index) => [partitionId(name, index), bounds] as const);
    });
    return Object.fromEntries(found.flat());
  }

  async read(id: PartitionId, from: number, limit: ReadLimit): Promise<Chunk> {
    const chunk = await this.#reads(async () => {
      const known = await this.#read(id, from, limit, this.#pollMs);
      // Retention may have deleted the segment since the manifest was cached, so try again with a fresh manifest.
      return known.corrupt ? this.#read(id, from, limit, 0) : known;
    });
    if (chunk.next === from) await sleep(Math.min(TAIL_WAIT_MS, this.#pollMs));
    return chunk;
  }

  /** The time since the record was uploaded. The time before that counts as the lag of the link that uploads. */
  async ageSeconds(id: PartitionId, offset: number): Promise<number | undefined> {
    const { partition, manifest } = await this.#open(id, this.#pollMs);
    const ref = offset >= manifest.oldest && (await partition.first(manifest, ({ next }) => next > offset));
    return ref ? Math.max(0, partition.store.nowMs() - ref.storedAtMs) / 1000 : undefined;
  }

  async offsetAfter(id: PartitionId, timeMs: number): Promise<number> {
    return firstArrivalAfter(await this.#open(id, 0), timeMs);
  }

  async sawArrivalsAt(id: PartitionId, timeMs: number): Promise<boolean> {
    return wasWatchedAt(await this.#open(id, this.#pollMs), timeMs);
  }

  async archivedPositions(name: string, timeMs: number | undefined): Promise<GroupReading["groups"]> {
    const topic = await this.#topics.incarnation(this.#ref(name), 0);
    const indexes = range(0, topic.partitions);
    const readAt = (atMs?: number): Promise<Positions[]> =>
      pLimit(8).map(indexes, (index) => positionsAt(this.#topics.partition(topic, index), atMs));
    const newest = await readAt();
    const then = timeMs === undefined ? newest : await readAt(timeMs);
    const groups = unique([...then, ...newest].flatMap((positions) => [...positions.keys()]));
    // A group without a position might begin at the end, so it gets the start wherever it had none at that time.
    const commitsOf = (group: string): Record<PartitionId, Committed> =>
      Object.fromEntries(
        then.map((positions, index) => [
          partitionId(name, index),
          positions.get(group) ?? { offset: 0, metadata: null },
        ]),
      );
    return new Map(groups.map((group) => [group, commitsOf(group)]));
  }

  capacity(): number | undefined {
    return this.#roundTrips.capacity(Math.min(this.#spread.streams, READS_AT_ONCE), () => this.#recordsPerRead ?? 1);
  }

  async #read(id: PartitionId, from: number, limit: ReadLimit, maxAgeMs: number): Promise<Chunk> {
    const { to, bytes, logVersion } = limit;
    const { partition, format, manifest } = await this.#open(id, maxAgeMs);
    const continuesRead = logVersion !== undefined && from > manifest.oldest;
    const previous = continuesRead ? await partition.first(manifest, ({ next }) => next >= from) : undefined;
    const wasRewritten = previous?.level === 0 && logVersionOf(previous) !== logVersion;
    if (from > manifest.end || wasRewritten) {
      if (maxAgeMs > 0) return this.#read(id, from, limit, 0);
      const message = `${id} in the bucket was truncated after all below offset ${from} had been copied.`;
      throw new BrokerError("topicReplaced", message, undefined, splitPartitionId(id).topic);
    }
    const trimmedTo = Math.min(manifest.oldest, to);
    if (from < trimmedTo) return { ...emptyChunk(format, from, trimmedTo), dropped: trimmedTo - from };
    const ref = from < to && (await partition.first(manifest, ({ next }) => next > from));
    if (!ref) return emptyChunk(format, from, from);

    const last = this.#readers.get(id);
    const reader = last?.key === refKey(partition.folder, ref) ? last : new SegmentReader(partition, ref, format);
    this.#readers.set(id, reader);
    const startedMs = performance.now();
    const chunk = await reader.read({ from, to }, bytes);
    if (!chunk) return { ...emptyChunk(format, from, Math.min(ref.next, to)), corrupt: true };
    this.#roundTrips.note(startedMs, chunk.bytes / chunk.records);
    this.#spread.note(id, chunk.records);
    this.#recordsPerRead = blend(this.#recordsPerRead, chunk.records);
    return { ...chunk, logVersion: logVersionOf(ref) };
  }

  async #open(id: PartitionId, maxAgeMs: number): Promise<Opened> {
    const { topic: name, index } = splitPartitionId(id);
    const topic = await this.#topics.incarnation(this.#ref(name), maxAgeMs && TOPIC_MAX_AGE_MS, index + 1);
    const partition = this.#topics.partition(topic, index);
    return { partition, format: topic.records, manifest: (await partition.manifest(maxAgeMs)).value };
  }

  #ref(topic: string): TopicRef {
    return getOrCreate(this.#refs, topic, () => {
      throw new Error(`${topic} is not one of this source's topics.`);
    });
  }
}

/** Distinguishes a segment from another that got the same offsets after an older manifest was put back. */
function logVersionOf({ id }: Ref): number {
  return Number.parseInt(id.slice(0, 12), 16);
}
