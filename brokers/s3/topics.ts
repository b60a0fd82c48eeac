import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../common/all-of.ts";
import { getOrCreate, range, unique } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { coveredBy, isPattern } from "../../common/patterns.ts";
import type { Bounds, Topic, TopicSpec } from "../broker.ts";
import type { TopicRef } from "../copying.ts";
import { BrokerError, hasCode } from "../errors.ts";
import { decodeDocument, encodeDocument, type TopicDocument, topicSchema } from "./format/documents.ts";
import { partitionFolder, TOPICS, topicKey, topicNameOf } from "./format/keys.ts";
import { Partition } from "./partition.ts";
import type { Store } from "./store/store.ts";
import { Watched } from "./store/watched.ts";

/** Every request is paid for, so what is asked for each second is answered from memory for this long. */
export const TOPIC_MAX_AGE_MS = 5000;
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
      const after = inStep(before.value, spec);
      if (sameJson(before.value, after)) return;
      const added = range(before.value?.partitions ?? 0, after.partitions);
      await allOf(this.#requests, added, (index) => this.partition(after, index).create());
      const swapped = await watched.swap(before, encodeDocument(after));
      this.#listed = undefined;
      if (swapped) return;
    }
    throw contended(this.#store.urlOf(watched.key));
  }

  /** The topic, if it is still the one that `ref` means and has this many partitions. */
  async pinned({ name, id }: TopicRef, maxAgeMs: number, partitions = 0): Promise<TopicDocument> {
    const { value } = await this.#watched(name).read(maxAgeMs);
    const replaced = value && id !== undefined && value.id !== id;
    if (value && !replaced && value.partitions >= partitions) return value;
    if (maxAgeMs > 0) return this.pinned({ name, id }, 0, partitions);
    if (replaced) throw new BrokerError("topicReplaced", `Topic ${name} in the bucket was deleted and created again.`);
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

  /** One damaged topic does not hide the others. */
  async #known(name: string): Promise<Known<Topic> | undefined> {
    try {
      const { value } = await this.#watched(name).read(TOPIC_MAX_AGE_MS);
      if (!value) return undefined;
      const { records: format, retentionMs, ...rest } = value;
      return { value: { ...rest, format, retentionMs, bounds: await this.bounds(value, TOPIC_MAX_AGE_MS) } };
    } catch (error) {
      if (!(["refused", "newerFormat", "forbidden"] as const).some((code) => hasCode(error, code))) throw error;
      return { unknown: (error as BrokerError).message };
    }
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
      // A copy of another topic's object must not steer a link to that topic.
      const schema = topicSchema.extend({ name: z.literal(name) });
      return new Watched(this.#store, key, (bytes) => decodeDocument(bytes, schema, this.#store.urlOf(key)));
    });
  }
}

function inStep(before: TopicDocument | undefined, spec: TopicSpec): TopicDocument {
  const { name, settings } = spec;
  const records = spec.format ?? before?.records;
  if (!records) throw new BrokerError("refused", `${name} cannot be archived without knowing the form of its records.`);
  if (before && before.records !== records) {
    const message = `${name} in the bucket holds ${before.records}, and cannot take ${records}. Use another prefix.`;
    throw new BrokerError("refused", message);
  }
  return {
    name,
    id: before?.id ?? randomBytes(8).toString("hex"),
    records,
    partitions: Math.max(spec.partitions, before?.partitions ?? 0),
    retentionMs: spec.retentionMs ?? before?.retentionMs,
    compacted: spec.compacted ?? false,
    settings,
    fixedSettings: before?.fixedSettings ?? spec.fixedSettings,
  };
}

export function contended(url: string): BrokerError {
  return new BrokerError("unavailable", `${url} keeps being changed by another writer. Look for a second link to it.`);
}
