import pLimit from "p-limit";
import { allOf } from "../../common/all-of.ts";
import { getOrCreate, range, unique } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { coveredBy, isPattern } from "../../common/patterns.ts";
import { BrokerError, hasCode } from "../api/model/errors.ts";
import type { Bounds, EarlierIncarnation, Topic, TopicRef, TopicSpec } from "../api/model/topics.ts";
import { decodeTopic, encodeTopic, type Ref, type TopicDocument } from "./format/documents.ts";
import { earlierOf, incarnationOf, inStep } from "./format/incarnations.ts";
import { isStorable, partitionFolder, TOPICS, topicKey, topicNameOf } from "./format/keys.ts";
import { Partition } from "./partition.ts";
import { CachedObject } from "./store/cached-object.ts";
import type { Store } from "./store/store.ts";

/** Stores charge for every request, so a topic, which callers ask for each second, is cached for this long. */
export const TOPIC_MAX_AGE_MS = 5000;
/** An incarnation that has ended changes only by retention, once the last uploads to it are done. */
const ENDED_MAX_AGE_MS = 60_000;
const LISTING_MAX_AGE_MS = 15_000;
const REQUESTS_AT_ONCE = 16;
export const MAX_SWAPS = 8;

/** Reads and changes the bucket's topics, and gives access to their partitions. */
export class Topics {
  readonly #store: Store;
  readonly #documents = new Map<string, CachedObject<TopicDocument>>();
  readonly #partitions = new Map<string, Partition>();
  readonly #requests = pLimit(REQUESTS_AT_ONCE);
  #listed: { atMs: number; names: string[] } | undefined;
  #expiredAtMs = Number.NEGATIVE_INFINITY;

  constructor(store: Store) {
    this.#store = store;
  }

  async read(patterns: readonly string[]): Promise<Map<string, Known<Topic>>> {
    const exact = patterns.filter((pattern) => !isPattern(pattern));
    const listed = exact.length < patterns.length ? await this.#names() : [];
    const names = unique([...exact, ...listed.filter((name) => coveredBy(patterns, name))]);
    const topics = await pLimit(REQUESTS_AT_ONCE).map(names, (name) =>
      isStorable(name) ? this.#known(name) : undefined,
    );
    return new Map(names.flatMap((name, index) => (topics[index] ? [[name, topics[index]] as const] : [])));
  }

  /** Makes `read` go to the store for everything that it has cached so far. */
  expireCache(): void {
    this.#expiredAtMs = performance.now();
  }

  async ensure(spec: TopicSpec): Promise<void> {
    const document = this.#document(spec.name);
    for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
      const before = await document.read(0);
      const after = inStep(before.value, spec, this.#store.nowMs());
      if (sameJson(before.value, after)) return;
      const added = range(before.value?.id === after.id ? before.value.partitions : 0, after.partitions);
      await allOf(this.#requests, added, (index) => this.partition(after, index).create());
      const swapped = await document.swap(before, encodeTopic(after));
      this.#listed = undefined;
      if (swapped) return;
    }
    throw contended(this.#store.urlOf(document.key));
  }

  /** The incarnation that the reference names, even if it has ended. Throws unless it has at least `partitions`. */
  async incarnation({ name, id }: TopicRef, maxAgeMs: number, partitions = 0): Promise<TopicDocument> {
    const { value: current } = await this.#document(name).read(maxAgeMs);
    const value = current && incarnationOf(current, id ?? current.id);
    if (value && value.partitions >= partitions) return value;
    if (maxAgeMs > 0) return this.incarnation({ name, id }, 0, partitions);
    if (current && !value)
      throw new BrokerError("topicReplaced", `Topic ${name} in the bucket was deleted and created again.`);
    const what = value ? `partition ${partitions - 1} of ${name}` : `topic ${name}`;
    throw new BrokerError("topicMissing", `The bucket has no ${what}.`);
  }

  partition(topic: TopicDocument, index: number): Partition {
    return getOrCreate(this.#partitions, partitionFolder(topic, index), () => new Partition(this.#store, topic, index));
  }

  async bounds(topic: TopicDocument, maxAgeMs: number): Promise<Bounds[]> {
    let failure: unknown;
    return allOf(this.#requests, range(0, topic.partitions), async (index) => {
      // After one failure the rest fail at once, so that hundreds of partitions do not each wait for a dead store.
      if (failure) throw failure;
      try {
        const { oldest, end } = (await this.partition(topic, index).manifest(maxAgeMs)).value;
        return { oldest, end };
      } catch (error) {
        failure = error;
        throw error;
      }
    });
  }

  /** Shortens `maxAgeMs` so that nothing from before the last `expireCache` is young enough. */
  #sinceExpiry(maxAgeMs: number): number {
    return Math.min(maxAgeMs, performance.now() - this.#expiredAtMs);
  }

  async #known(name: string): Promise<Known<Topic> | undefined> {
    try {
      const { value } = await this.#document(name).read(this.#sinceExpiry(TOPIC_MAX_AGE_MS));
      return value && (await this.#describe(value, TOPIC_MAX_AGE_MS));
    } catch (error) {
      return unknownIfDamaged(error);
    }
  }

  async #describe(document: TopicDocument, maxAgeMs: number): Promise<Known<Topic>> {
    const { records: format, retentionMs, earlier: _, ...rest } = document;
    const bounds = await this.bounds(document, this.#sinceExpiry(maxAgeMs));
    const heads = await allOf(this.#requests, range(0, document.partitions), async (index) => {
      const partition = this.partition(document, index);
      const { value: manifest } = await partition.manifest(Number.POSITIVE_INFINITY);
      return { origin: manifest.origin, oldest: await partition.first(manifest, () => true) };
    });
    // The first release recorded a topic's origin in its manifests only.
    const origin = document.origin ?? heads.flatMap((head) => (head.origin ? { id: head.origin.id } : []))[0];
    const ages = heads.flatMap(({ oldest }) => (oldest ? this.#store.nowMs() - ageingFromMs(oldest) : []));
    const archived = {
      oldestRecordAgeMs: ages.length > 0 ? Math.max(...ages) : undefined,
      earlier: await Promise.all(earlierOf(document).map((ended) => this.#describeEnded(ended))),
    };
    return { value: { ...rest, format, retentionMs, origin, bounds, archived } };
  }

  async #describeEnded({ endedAtMs, ...document }: TopicDocument & { endedAtMs: number }): Promise<EarlierIncarnation> {
    const hasSettled = this.#store.nowMs() - endedAtMs > ENDED_MAX_AGE_MS;
    const topic = await this.#describe(document, hasSettled ? ENDED_MAX_AGE_MS : TOPIC_MAX_AGE_MS).catch(
      unknownIfDamaged,
    );
    return { id: document.id, endedAtMs, topic };
  }

  async #names(): Promise<string[]> {
    const atMs = performance.now();
    const listed = this.#listed;
    if (listed && listed.atMs > Math.max(this.#expiredAtMs, atMs - LISTING_MAX_AGE_MS)) return listed.names;
    const names = (await this.#store.listAll(TOPICS)).flatMap(({ key }) => topicNameOf(key) ?? []);
    this.#listed = { atMs, names };
    return names;
  }

  #document(name: string): CachedObject<TopicDocument> {
    return getOrCreate(this.#documents, name, () => {
      const key = topicKey(name);
      return new CachedObject(this.#store, key, (bytes) => decodeTopic(bytes, name, this.#store.urlOf(key)));
    });
  }
}

/** Reports a damaged or forbidden topic as unknown, so that it does not hide the other topics. */
function unknownIfDamaged(error: unknown): Known<Topic> {
  if (!(["refused", "newerFormat", "forbidden"] as const).some((code) => hasCode(error, code))) throw error;
  return { unknown: (error as BrokerError).message };
}

/** The time from which a segment's first record ages. Kafka ages a record with no timestamp from when it was stored. */
function ageingFromMs({ firstTimestampMs, storedAtMs }: Ref): number {
  return firstTimestampMs > 0 ? firstTimestampMs : storedAtMs;
}

export function contended(url: string): BrokerError {
  return new BrokerError("unavailable", `${url} keeps being changed by another writer. Look for a second link to it.`);
}
