import pLimit from "p-limit";
import { allOf } from "../../common/all-of.ts";
import { getOrCreate, range, unique } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { coveredBy, isPattern } from "../../common/patterns.ts";
import { BrokerError, hasCode } from "../api/errors.ts";
import type { Bounds, EarlierIncarnation, Topic, TopicRef, TopicSpec } from "../api/model/topics.ts";
import { decodeTopic, encodeTopic, type Ref, type TopicDocument } from "./format/documents.ts";
import { earlierOf, incarnationOf, inStep } from "./format/incarnations.ts";
import { partitionFolder, TOPICS, topicKey, topicNameOf } from "./format/keys.ts";
import { Partition } from "./partition.ts";
import type { Store } from "./store/store.ts";
import { Watched } from "./store/watched.ts";

/** Every request is paid for, so what is asked for each second is answered from memory for this long. */
export const TOPIC_MAX_AGE_MS = 5000;
/** An incarnation that has ended changes only by retention, once the last uploads to it are done. */
const ENDED_MAX_AGE_MS = 60_000;
const LISTING_MAX_AGE_MS = 15_000;
const REQUESTS_AT_ONCE = 16;
export const MAX_SWAPS = 8;

/** The bucket's topics, and the way to their partitions. */
export class Topics {
  readonly #store: Store;
  readonly #documents = new Map<string, Watched<TopicDocument>>();
  readonly #partitions = new Map<string, Partition>();
  readonly #requests = pLimit(REQUESTS_AT_ONCE);
  #listed: { atMs: number; names: string[] } | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  async read(patterns: readonly string[]): Promise<Map<string, Known<Topic>>> {
    const exact = patterns.filter((pattern) => !isPattern(pattern));
    const listed = exact.length < patterns.length ? await this.#names() : [];
    const names = unique([...exact, ...listed.filter((name) => coveredBy(patterns, name))]);
    const topics = await pLimit(REQUESTS_AT_ONCE).map(names, (name) => this.#known(name));
    return new Map(names.flatMap((name, index) => (topics[index] ? [[name, topics[index]] as const] : [])));
  }

  async ensure(spec: TopicSpec): Promise<void> {
    const watched = this.#watched(spec.name);
    for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
      const before = await watched.read(0);
      const after = inStep(before.value, spec, this.#store.nowMs());
      if (sameJson(before.value, after)) return;
      const added = range(before.value?.id === after.id ? before.value.partitions : 0, after.partitions);
      await allOf(this.#requests, added, (index) => this.partition(after, index).create());
      const swapped = await watched.swap(before, encodeTopic(after));
      this.#listed = undefined;
      if (swapped) return;
    }
    throw contended(this.#store.urlOf(watched.key));
  }

  /** The incarnation that `ref` means, even one that has ended, if it has this many partitions. */
  async pinned({ name, id }: TopicRef, maxAgeMs: number, partitions = 0): Promise<TopicDocument> {
    const { value: current } = await this.#watched(name).read(maxAgeMs);
    const value = current && incarnationOf(current, id ?? current.id);
    if (value && value.partitions >= partitions) return value;
    if (maxAgeMs > 0) return this.pinned({ name, id }, 0, partitions);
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
      // Hundreds of partitions must not each wait out a dead store.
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

  async #known(name: string): Promise<Known<Topic> | undefined> {
    try {
      const { value } = await this.#watched(name).read(TOPIC_MAX_AGE_MS);
      return value && (await this.#describe(value, TOPIC_MAX_AGE_MS));
    } catch (error) {
      return unknownIfDamaged(error);
    }
  }

  async #describe(document: TopicDocument, maxAgeMs: number): Promise<Known<Topic>> {
    const { records: format, retentionMs, earlier: _, ...rest } = document;
    const bounds = await this.bounds(document, maxAgeMs);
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
    if (this.#listed && atMs - this.#listed.atMs < LISTING_MAX_AGE_MS) return this.#listed.names;
    const names = (await this.#store.listAll(TOPICS)).flatMap(({ key }) => topicNameOf(key) ?? []);
    this.#listed = { atMs, names };
    return names;
  }

  #watched(name: string): Watched<TopicDocument> {
    return getOrCreate(this.#documents, name, () => {
      const key = topicKey(name);
      return new Watched(this.#store, key, (bytes) => decodeTopic(bytes, name, this.#store.urlOf(key)));
    });
  }
}

/** One damaged topic does not hide the others. */
function unknownIfDamaged(error: unknown): Known<Topic> {
  if (!(["refused", "newerFormat", "forbidden"] as const).some((code) => hasCode(error, code))) throw error;
  return { unknown: (error as BrokerError).message };
}

/** Kafka ages a record that has no timestamp from when it stored it. */
function ageingFromMs({ firstTimestampMs, storedAtMs }: Ref): number {
  return firstTimestampMs > 0 ? firstTimestampMs : storedAtMs;
}

export function contended(url: string): BrokerError {
  return new BrokerError("unavailable", `${url} keeps being changed by another writer. Look for a second link to it.`);
}
