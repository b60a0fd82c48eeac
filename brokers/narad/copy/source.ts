import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { getOrCreate, isDefined, mapValues, range, sum } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { messageOf } from "../../../common/text.ts";
import type { Chunk, QueueRecord } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type Offsets, type PartitionId, partitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { Bounds, TopicRef } from "../../api/model/topics.ts";
import type {
  ChunkReader,
  Consumed,
  DispatchBacklog,
  LiveSource,
  QueueSource,
  ReadLimit,
} from "../../api/pipe/source.ts";
import { RoundTrips, Spread } from "../../net/round-trips.ts";
import type { NaradClient } from "../client.ts";
import { GAUGE_REFRESH_MS, type NodeGauges, scrape } from "../gauges.ts";
import { Families } from "../positions/families.ts";
import { stampOf } from "../positions/fingerprints.ts";
import { ackFrontier, type BoundsReading, METRICS_CURE, type Scrape } from "../positions/frontier.ts";
import { ageSecondsOf, probeBounds, REPLAY_WINDOW, replay } from "../replay.ts";
import { OwnerDown, readTopic } from "../topics.ts";
import { NodeWatch } from "./node-watch.ts";

const MAX_CHUNK_RECORDS = 1000;
const MAX_READS = 2 * REPLAY_WINDOW;
const POLL_MS = { busy: 100, idle: 500 };
const SAMPLE_MAX_AGE_MS = 1000;
/** A move's write pause waits for the first scrape after the gauges have been refreshed. */
const SCRAPE_MAX_AGE_MS = 100;
/**
 * How long a fenced source must be quiet. A node retries a failing owner for 3 s before it uses a sibling partition.
 */
const QUIET_MS = 5000;
/** After this long without metrics, a drain relies on quiet alone, unless the last scrape showed a backlog. */
const METRICS_GONE_MS = 30_000;
/** A busy node's backlog may never be seen empty, so while it moves, positions wait only this long. */
const NEVER_IDLE_MS = 60_000;

/** One node's dispatch backlog when it was last scraped, and when it was last found empty or smaller. */
interface NodeBacklog {
  records: number;
  atMs: number;
  emptyAtMs: number;
  fellAtMs: number;
}

interface WatchedTopic {
  ref: TopicRef;
  samples: BoundsReading[];
  grewAtMs: number;
  /** How often a partition has changed its owner or lost records. Each time, its offsets may have been used again. */
  upsets: number;
  poll: Promise<unknown> | undefined;
}

function watching(ref: TopicRef): [string, WatchedTopic] {
  return [ref.name, { ref, samples: [], grewAtMs: 0, upsets: 0, poll: undefined }];
}

/** Reads records from Narad by replay, which leaves the topic's consumers undisturbed. */
export class NaradSource implements ChunkReader, LiveSource, QueueSource {
  readonly #client: NaradClient;
  readonly #topics: Map<string, WatchedTopic>;
  /** Children are watched only for their consumers. One with a delay goes on growing long after the fence. */
  readonly #children: Map<string, WatchedTopic>;
  readonly #families: Families;
  readonly #nodes = new NodeWatch();
  /** By partition, its topic's count of upsets when it was last seen to continue from what had been read. */
  readonly #continued = new Map<PartitionId, number>();
  /** The partitions that have lost records which had been read. */
  readonly #rewound = new Set<PartitionId>();
  /** The highest ack frontiers seen. A node that restarts or is given a partition reports none until it is consumed. */
  readonly #acked: Offsets = {};
  readonly #reads = pLimit(MAX_READS);
  readonly #roundTrips = new RoundTrips();
  readonly #spread = new Spread();
  readonly #largestRecord = new Map<PartitionId, number>();
  /** The dispatch backlogs by node index, for the nodes that have reported one. */
  readonly #backlogs = new Map<number, NodeBacklog>();
  #scrape: { atMs: number; result: Promise<Known<Scrape>> } | undefined;

  constructor(client: NaradClient, topics: readonly TopicRef[]) {
    this.#client = client;
    this.#topics = new Map(topics.map(watching));
    this.#children = new Map(topics.flatMap(({ children = [] }) => children.map(({ name }) => watching({ name }))));
    this.#families = new Families(client, topics);
  }

  async bounds(...topics: string[]): Promise<Record<PartitionId, Bounds>> {
    const rows = await pLimit(8).map(topics, async (topic) => {
      const { bounds } = await this.#sample(this.#watched(topic));
      return bounds.map(
        ({ oldest, end, hiddenEnd }, index) => [partitionId(topic, index), { oldest, end, hiddenEnd }] as const,
      );
    });
    return Object.fromEntries(rows.flat());
  }

  async read(partition: PartitionId, from: number, limit: ReadLimit): Promise<Chunk> {
    const { topic, index } = splitPartitionId(partition);
    const watched = this.#watched(topic);
    const bounds = await this.#boundsPast(watched, index, from).catch((error: unknown) => {
      if (error instanceof OwnerDown) return this.#probedBounds(watched, index, from);
      throw error;
    });
    const { oldest, end, hiddenEnd = end } = bounds;
    if (end < from && from <= hiddenEnd) return chunkOf(from, from, []);
    await this.#requireContinuity(partition, from, end, limit.logVersion);
    if (from < oldest) return chunkOf(from, Math.min(oldest, limit.to), []);

    const to = Math.min(end, limit.to, from + MAX_CHUNK_RECORDS);
    const records: QueueRecord[] = [];
    let bytes = 0;
    for (let next = from; next < to; ) {
      // Record sizes are unknown until read, so assume that all are as large as the largest of the last wave.
      const fitting = Math.floor((limit.bytes - bytes) / (this.#largestRecord.get(partition) ?? limit.bytes));
      if (fitting < 1 && records.length > 0) return chunkOf(from, next, records);
      const offsets = range(next, Math.min(to, next + Math.max(1, Math.min(fitting, REPLAY_WINDOW))));
      const wave = await this.#replayAll(topic, index, offsets);
      this.#spread.note(partition, wave.length);
      this.#largestRecord.set(partition, Math.max(1, ...wave.map(sizeOf)));
      for (const record of wave) {
        bytes += sizeOf(record);
        if (bytes > limit.bytes && records.length > 0) return chunkOf(from, record.offset, records);
        records.push(record);
      }
      next += offsets.length;
    }
    return chunkOf(from, Math.max(from, to), records);
  }

  async ageSeconds(partition: PartitionId, offset: number): Promise<number | undefined> {
    const { topic, index } = splitPartitionId(partition);
    const record = await replay(this.#client, topic, index, offset);
    const age = record && ageSecondsOf(record);
    return Number.isFinite(age) ? age : undefined;
  }

  async consumed(): Promise<Known<Consumed> | "soon"> {
    const scraped = await this.#scrapeNodes();
    if (!scraped.value) return scraped;
    await this.#families.mark();
    const watched = [...this.#topics.values(), ...this.#children.values()];
    await this.#sampleAll(watched);
    const frontier = ackFrontier(new Map(watched.map(({ ref, samples }) => [ref.name, samples])), scraped.value);
    if (frontier === "soon" || !frontier.value) return frontier;
    const offsets = mapValues(frontier.value.offsets, (offset, id) => Math.max(offset, this.#acked[id] ?? 0));
    Object.assign(this.#acked, offsets);
    return { value: await this.#families.including({ ...frontier.value, offsets }) };
  }

  async backlog(): Promise<Known<DispatchBacklog>> {
    const scraped = await this.#scrapeNodes();
    if (!scraped.value) return scraped;
    const backlogs = scraped.value.nodes.map((node) => node.dispatchBacklog).filter(isDefined);
    if (backlogs.length === 0) return { unknown: "Narad shows its dispatch backlog only since 3.1." };
    return { value: { records: sum(backlogs), nodes: backlogs.length } };
  }

  hasDispatched(sinceMs: number): boolean {
    const nowMs = performance.now();
    const hasWaited = nowMs - Math.max(sinceMs, this.#nodes.disturbedUntilMs) >= QUIET_MS;
    const isMoving = ({ records, fellAtMs }: NodeBacklog): boolean =>
      records === 0 || fellAtMs > sinceMs + NEVER_IDLE_MS;
    const isOnlyBusy = nowMs - sinceMs > NEVER_IDLE_MS && [...this.#backlogs.values()].every(isMoving);
    return (hasWaited && this.#hasBeenEmpty(sinceMs)) || isOnlyBusy;
  }

  async finalEnds(sinceMs: number, quietMs = 0): Promise<Offsets | undefined> {
    await this.#scrapeNodes();
    if (!this.#hasBeenEmpty(sinceMs) || this.#rewound.size > 0) return undefined;

    const begunMs = performance.now();
    await this.#sampleAll(this.#topics.values());
    const ends: Offsets = {};
    for (const [name, { samples, grewAtMs }] of this.#topics) {
      const quietSinceMs = Math.max(sinceMs, grewAtMs, this.#nodes.disturbedUntilMs);
      if (begunMs - quietSinceMs < Math.max(quietMs, QUIET_MS)) return undefined;
      for (const [index, { end }] of samples.at(-1)?.bounds.entries() ?? []) ends[partitionId(name, index)] = end;
    }
    return ends;
  }

  capacity(): number | undefined {
    return this.#roundTrips.capacity(Math.min(MAX_READS, REPLAY_WINDOW * this.#spread.streams));
  }

  /** A node's backlog is first in, first out. Once it has been empty, it has no record from before. */
  #hasBeenEmpty(sinceMs: number): boolean {
    return [...this.#backlogs.values()].every(
      ({ records, atMs, emptyAtMs }) =>
        emptyAtMs >= sinceMs + GAUGE_REFRESH_MS || (records === 0 && performance.now() - atMs > METRICS_GONE_MS),
    );
  }

  #watched(topic: string): WatchedTopic {
    return getOrCreate(this.#topics, topic, () => {
      throw new Error(`${topic} is not one of this source's topics.`);
    });
  }

  async #replayAll(topic: string, index: number, offsets: number[]): Promise<QueueRecord[]> {
    const messages = await Promise.all(
      offsets.map((offset) =>
        this.#reads(async () => {
          const startedMs = performance.now();
          const message = await replay(this.#client, topic, index, offset);
          if (message) this.#roundTrips.note(startedMs, sizeOf(message));
          return message;
        }),
      ),
    );
    return messages.filter(isDefined);
  }

  /** A partition's recent bounds. If they end at `offset`, this waits for one more poll of the whole topic. */
  async #boundsPast(topic: WatchedTopic, index: number, offset: number): Promise<Bounds> {
    const latest = topic.samples.at(-1);
    const usable = latest && performance.now() - latest.endedMs < SAMPLE_MAX_AGE_MS;
    if (!usable || (latest.bounds[index]?.end ?? 0) <= offset) {
      const pauseMs = performance.now() - topic.grewAtMs < QUIET_MS ? POLL_MS.busy : POLL_MS.idle;
      topic.poll ??= sleep(usable ? pauseMs : 0)
        .then(() => this.#sample(topic))
        .finally(() => {
          topic.poll = undefined;
        });
      await topic.poll;
    }
    return topic.samples.at(-1)?.bounds[index] ?? { oldest: 0, end: -1 };
  }

  /** A partition's bounds from `offset` on, so that it is copied while the owner of another partition is down. */
  async #probedBounds(topic: WatchedTopic, index: number, offset: number): Promise<Bounds> {
    // The topic's id cannot be read now, so only the last record's stamp would show that it has been replaced.
    topic.upsets++;
    const { end } = await probeBounds(this.#client, topic.ref.name, index, offset).catch(() => {
      throw new OwnerDown(topic.ref.name);
    });
    if (end === offset) await sleep(POLL_MS.idle);
    return { oldest: offset, end };
  }

  /**
   * Throws unless the partition still has what was read up to `from`. One that has lost records gives their offsets to
   * new ones, which would be skipped. `stamp` is that of the last record that was read.
   */
  async #requireContinuity(
    partition: PartitionId,
    from: number,
    end: number,
    stamp: number | undefined,
  ): Promise<void> {
    const { topic, index } = splitPartitionId(partition);
    const { upsets } = this.#watched(topic);
    const refuse = (what: string): never => {
      if (stamp !== undefined) this.#rewound.add(partition);
      throw new BrokerError(
        "topicReplaced",
        `${partition} ${what} offset ${from}, which was already copied.`,
        undefined,
        topic,
      );
    };
    if (end < from) refuse("now ends before");
    if (stamp === undefined || (this.#continued.get(partition) === upsets && !this.#rewound.has(partition))) return;
    const last = await replay(this.#client, topic, index, from - 1);
    if (last && stampOf(last) !== stamp) refuse("now has other records before");
    this.#continued.set(partition, upsets);
    this.#rewound.delete(partition);
  }

  async #sample(topic: WatchedTopic): Promise<BoundsReading> {
    const begunMs = performance.now();
    const { bounds } = await readTopic(this.#client, topic.ref).catch((error: unknown) => {
      // Records for a partition whose owner is down wait on the other nodes.
      this.#nodes.disturbed(performance.now());
      throw error;
    });
    const sample = { begunMs, endedMs: performance.now(), bounds };
    const latest = topic.samples.at(-1);
    // Replies can arrive out of order. Lower ends count only from a read that began after the latest read had ended.
    const grew = !latest || bounds.some(({ end }, index) => end > (latest.bounds[index]?.end ?? 0));
    const shrank = latest && bounds.some(({ end }, index) => end < (latest.bounds[index]?.end ?? 0));
    if (shrank && begunMs < latest.endedMs) return sample;
    if (shrank || latest?.bounds.some(({ owner }, index) => owner !== bounds[index]?.owner)) topic.upsets++;
    if (grew) topic.grewAtMs = sample.endedMs;
    // Keep one sample that is old enough for any scrape still in use, and all newer ones.
    const needed = topic.samples.findLastIndex(({ endedMs }) => endedMs < begunMs - 2 * GAUGE_REFRESH_MS);
    topic.samples = [...topic.samples.slice(Math.max(0, needed)), sample];
    return sample;
  }

  async #sampleAll(topics: Iterable<WatchedTopic>): Promise<void> {
    await pLimit(8).map(topics, (topic) => this.#sample(topic));
  }

  async #scrapeEach(): Promise<NodeGauges[]> {
    const scrapes = this.#client.urls.metrics.map((url) => scrape(this.#client, url));
    const answers = (await Promise.allSettled(scrapes)).map(({ status }) => status === "fulfilled");
    this.#nodes.note(answers, performance.now());
    return Promise.all(scrapes);
  }

  #scrapeNodes(): Promise<Known<Scrape>> {
    const begunMs = performance.now();
    if (!this.#scrape || begunMs - this.#scrape.atMs > SCRAPE_MAX_AGE_MS) {
      const result = this.#scrapeEach().then(
        (nodes) => {
          for (const [node, { dispatchBacklog: records }] of nodes.entries()) {
            if (records === undefined) continue;
            const before = this.#backlogs.get(node) ?? { records, emptyAtMs: 0, fellAtMs: 0 };
            this.#backlogs.set(node, {
              records,
              atMs: begunMs,
              emptyAtMs: records === 0 ? begunMs : before.emptyAtMs,
              fellAtMs: records < before.records ? begunMs : before.fellAtMs,
            });
          }
          return { value: { begunMs, nodes } };
        },
        (error: unknown) => ({ unknown: `Narad's metrics cannot be read: ${messageOf(error)} ${METRICS_CURE}` }),
      );
      this.#scrape = { atMs: begunMs, result };
    }
    return this.#scrape.result;
  }
}

function sizeOf(record: QueueRecord): number {
  return record.payload.length + (record.key?.length ?? 0);
}

function chunkOf(from: number, next: number, records: QueueRecord[]): Chunk {
  const dropped = next - from - records.length;
  const content = { format: "queueRecords", records } as const;
  const last = records.at(-1);
  const logVersion = last?.offset === next - 1 ? stampOf(last) : undefined;
  return { from, next, bytes: sum(records.map(sizeOf)), records: records.length, dropped, content, logVersion };
}
