import pLimit from "p-limit";
import { FOREVER_MS } from "../../common/duration.ts";
import { sameJson } from "../../common/json.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  entryWithin,
  headOf,
  type Journal,
  type JournalName,
  type JournalScope,
  journalTopic,
  RECORD_COST_BYTES,
} from "../api/journal.ts";
import { BrokerError } from "../api/model/errors.ts";
import { partitionId } from "../api/model/offsets.ts";
import type { TopicSpec } from "../api/model/topics.ts";
import { LARGE_STORED_BYTES, MAX_STORED_BYTES } from "../api/packing.ts";
import { type Batch, splitBatches, UNNUMBERED } from "../records/batch.ts";
import { decode } from "../records/decode.ts";
import { bodyOf, CODEC, encodeRecords, keyAndValueIn, valueIn } from "../records/records.ts";
import { deleteTopic } from "./admin/delete-topic.ts";
import { JournalReplicas } from "./admin/journal-replicas.ts";
import type { KafkaClient } from "./client/client.ts";
import { findCuts } from "./client/epoch-ends.ts";
import type { Fetcher } from "./client/fetcher.ts";
import { boundsIn, listBounds, orThrow } from "./client/offsets.ts";
import type { Producer } from "./client/producer.ts";
import { isKafkaError, isOutOfReach, WRONG_CODEC } from "./protocol/errors.ts";

const FETCH_BYTES = 2 * 1024 * 1024;
/** Many links' journals share a reply, and each is held in memory until its turn comes. */
const OWN_FETCH_BYTES = 256 * 1024;
/** More than any batch that `put` writes unpacks to. */
const MAX_BATCH_BYTES = 5 * 1024 * 1024;
/** Longer than any key of an entry. */
const MAX_KEY_BYTES = 512;
const COMPRESS_FROM_BYTES = 4096;

/**
 * Short segments are compacted soon, which keeps a new reader's start quick. The compaction lag gives `maintain` time
 * to rewrite an overwritten entry before compaction removes it.
 */
const SETTINGS = { "cleanup.policy": "compact", "segment.ms": "300000", "min.compaction.lag.ms": "300000" };

/** What a cluster's journals share. Reads that go through one fetcher in the same tick are one request. */
export interface JournalIo {
  client: KafkaClient;
  fetcher: Fetcher;
  producer: Producer;
  ensure(spec: TopicSpec): Promise<void>;
}

/** The records that go into one batch, and the outcome of writing it. */
interface Gathered {
  bodies: Buffer[];
  bytes: number;
  written: Promise<void>;
}

/**
 * A journal kept in one compacted partition. Entries are appended as records and read back incrementally. For each
 * key the entry with the highest version counts, and among equal versions the first.
 */
export class KafkaJournal implements Journal {
  readonly #client: KafkaClient;
  readonly #ensure: (spec: TopicSpec) => Promise<void>;
  readonly #name: JournalName;
  readonly #scope: JournalScope | undefined;
  readonly #topic: { name: string };
  readonly #replicas: JournalReplicas;
  readonly #fetcher: Fetcher;
  readonly #producer: Producer;
  readonly #oneAtATime = pLimit(1);
  /**
   * The keys whose last record is not the entry that counts. Compaction keeps only a key's last record, so `maintain`
   * must write these entries again.
   */
  readonly #overwritten = new Set<string>();
  /** With a scope, each key's highest record that is read and not yet opened. Most are outdone before they are. */
  readonly #unopened = new Map<string, { version: number; stored: Buffer }>();
  /** With a scope, the version of each key's last record, or undefined if that record is no entry. */
  readonly #last = new Map<string, number | undefined>();
  #unopenedBytes = 0;
  #gathered: Gathered | undefined;
  #topicId: string | undefined;
  #takesGzip = true;
  #isEnlarged = false;
  #next = 0;
  /** The leader epoch of the last batch that was read. */
  #readEpoch = -1;
  /** The latest leader epoch in which the log is known to have all that was read. */
  #intactIn = -1;
  #entries = new Map<string, Entry>();
  /** The copy of `#entries` that `read` returns, until one of them changes. */
  #shown: Entries | undefined;

  constructor({ client, fetcher, producer, ensure }: JournalIo, name: JournalName, scope?: JournalScope) {
    this.#client = client;
    this.#ensure = ensure;
    this.#name = name;
    this.#scope = scope;
    this.#topic = { name: scope?.topic ?? journalTopic(name) };
    this.#replicas = new JournalReplicas(client, this.#topic.name);
    this.#fetcher = fetcher;
    this.#producer = producer;
  }

  create(): Promise<void> {
    return this.#ensure({
      ...this.#topic,
      partitions: 1,
      retentionMs: FOREVER_MS,
      settings: this.#isLarge() ? { ...SETTINGS, "max.message.bytes": String(MAX_BATCH_BYTES) } : SETTINGS,
      fixedSettings: {},
    });
  }

  /** A small link's journal keeps the broker's limit on a batch, which bounds what a flood makes a reader hold. */
  #isLarge(): boolean {
    return this.#scope?.isLarge?.() ?? true;
  }

  async put(entry: Entry): Promise<void> {
    await this.#append(bodyOf(Buffer.from(entry.key), encodeEntry(entry, LARGE_STORED_BYTES)));
  }

  async forget(keys: readonly string[]): Promise<void> {
    await Promise.all(keys.map((key) => this.#append(bodyOf(Buffer.from(key), null))));
    for (const key of keys) this.#entries.delete(key);
    for (const key of keys) this.#overwritten.delete(key);
    this.#shown = undefined;
  }

  async destroy(): Promise<void> {
    const { name } = this.#topic;
    const topic = (await this.#client.layout([name])).topics.get(name);
    if (topic && topic.leaders.length > 0) await deleteTopic(this.#client, name, topic.id);
  }

  /** Records that are appended in the same tick share a batch, since a request takes only one batch of a partition. */
  #append(body: Buffer): Promise<void> {
    if (!this.#gathered || this.#gathered.bytes + body.length > MAX_STORED_BYTES) {
      const bodies: Buffer[] = [];
      const written = new Promise(setImmediate).then(() => {
        if (this.#gathered?.bodies === bodies) this.#gathered = undefined;
        return this.#write(bodies);
      });
      this.#gathered = { bodies, bytes: 0, written };
    }
    this.#gathered.bodies.push(body);
    this.#gathered.bytes += body.length;
    return this.#gathered.written;
  }

  async #write(bodies: Buffer[]): Promise<void> {
    const isLarge = bodies.some(({ length }) => length >= COMPRESS_FROM_BYTES);
    const codec = isLarge && this.#takesGzip ? CODEC.gzip : CODEC.none;
    const timestamp = BigInt(Date.now());
    const batch = await encodeRecords(
      bodies.map((body) => ({ timestamp, body })),
      codec,
    );
    const leader = await this.#client.leader(this.#topic, 0);
    try {
      await this.#producer.send(leader, partitionId(this.#topic.name, 0), batch.ready(UNNUMBERED), bodies.length);
    } catch (error) {
      if (codec === CODEC.none || !isKafkaError(error, ...WRONG_CODEC)) throw error;
      this.#takesGzip = false;
      await this.#write(bodies);
    }
  }

  read(): Promise<Entries> {
    return this.#oneAtATime(async () => {
      const { id, epochs } = await this.#client.topic(this.#topic);
      if (id !== this.#topicId || (await this.#wasCut(epochs[0] ?? -1))) this.#startAt(0, id);
      await this.#catchUp().catch(async (error: unknown) => {
        if (!isKafkaError(error, "OFFSET_OUT_OF_RANGE", "UNKNOWN_TOPIC_OR_PARTITION")) throw error;
        await this.#startOver();
        await this.#catchUp();
      });
      await this.#openAll();
      this.#shown ??= new Map(this.#entries);
      return this.#shown;
    });
  }

  /**
   * Rewrites the overwritten entries, and adds replicas if it can. A key stays in `#overwritten` until its rewrite
   * has been read back, in case yet another stale record lands after it.
   */
  async maintain(): Promise<void> {
    if (this.#overwritten.size > 0) await this.read();
    for (const key of [...this.#overwritten]) {
      const entry = this.#entries.get(key);
      if (entry) await this.put(entry);
    }
    if (!this.#isEnlarged && this.#isLarge()) {
      // A refusal is final. Any other failure is tried again.
      await this.create().catch((error: unknown) => {
        if (isOutOfReach(error)) throw error;
      });
      this.#isEnlarged = true;
    }
    await this.#replicas.raise();
  }

  /** Records outside the scope are passed over here, so that another link's orders neither wake a pod nor reach it twice. */
  async untilChanged(stop: AbortSignal): Promise<void> {
    const waiting = { topic: this.#topic, index: 0, bytes: FETCH_BYTES, wait: true, until: stop };
    for (let isSame = true; isSame && !stop.aborted; ) {
      const from = this.#next;
      const { batches } = await this.#fetcher.fetch({ ...waiting, from });
      isSame = await this.#oneAtATime(() => this.#passOver(from, batches));
    }
  }

  /** Takes in batches that simply continue what was read. False if they do not, or have an entry for the scope. */
  async #passOver(from: number, batches: Batch[]): Promise<boolean> {
    if (!this.#scope || batches.length === 0 || from !== this.#next) return false;
    for (const batch of batches) {
      if (batch.flaw() || batch.is("control") || batch.leaderEpoch !== this.#readEpoch) return false;
      await this.#take(batch);
      this.#next = batch.next;
    }
    return this.#unopened.size === 0;
  }

  weakness(): string | undefined {
    return this.#replicas.weakness;
  }

  async #startOver(): Promise<void> {
    const topic = await this.#client.topic(this.#topic);
    const { bounds } = orThrow(await listBounds(this.#client, [topic]));
    this.#startAt(boundsIn(bounds, partitionId(topic.name, 0)).oldest, topic.id);
  }

  /** A compacted log usually still starts at 0, so a first read tries that without asking. */
  #startAt(offset: number, topicId: string): void {
    this.#next = offset;
    [this.#readEpoch, this.#intactIn] = [-1, -1];
    this.#entries = new Map();
    this.#overwritten.clear();
    this.#unopened.clear();
    this.#last.clear();
    this.#shown = undefined;
    this.#topicId = topicId;
  }

  /**
   * Whether the leader of this epoch lacks entries that were read from an earlier one. Other entries take their offsets,
   * so reading on would miss those, and would keep the lost ones as if the cluster still had them.
   */
  async #wasCut(epoch: number): Promise<boolean> {
    if (this.#readEpoch < 0 || epoch <= Math.max(this.#readEpoch, this.#intactIn)) return false;
    const topic = await this.#client.topic(this.#topic);
    const id = partitionId(topic.name, 0);
    const cuts = await findCuts(this.#client, [topic], { [id]: { version: this.#readEpoch, offset: this.#next } });
    if (id in cuts) return true;
    this.#intactIn = epoch;
    return false;
  }

  async #catchUp(): Promise<void> {
    for (let end: number | undefined; end === undefined || this.#next < end; ) {
      const from = this.#next;
      const { batches, highWatermark } = await this.#fetch(from);
      // The layout that `read` went by can be older than the leader.
      if (await this.#wasCut(batches[0]?.leaderEpoch ?? -1)) {
        await this.#startOver();
        return this.#catchUp();
      }
      end ??= highWatermark;
      // A new leader's end may be behind for a moment, and an entry that it hides may already have been acted on.
      if (batches.length === 0 && from !== end)
        throw new BrokerError("unavailable", `${this.#topic.name} cannot be read to its end yet.`);
      for (const batch of batches) {
        if (batch.flaw()) throw new BrokerError("unavailable", `A batch of ${this.#topic.name} ${batch.flaw()}.`);
        const cost = batch.is("control") ? 0 : await this.#take(batch);
        [this.#next, this.#readEpoch] = [batch.next, batch.leaderEpoch];
        if (this.#unopenedBytes > MAX_STORED_BYTES) await this.#openAll();
        await this.#scope?.pace?.(RECORD_COST_BYTES + cost);
      }
    }
  }

  async #fetch(from: number): Promise<{ batches: Batch[]; highWatermark: number }> {
    const bytes = this.#scope?.topic ? OWN_FETCH_BYTES : FETCH_BYTES;
    const { records, highWatermark } = await this.#fetcher.fetch({ topic: this.#topic, index: 0, from, bytes });
    // The records are a view of a reply to many journals, which one that is made to wait must not keep in memory.
    return { batches: splitBatches(Buffer.from(records)), highWatermark };
  }

  /**
   * Takes in a batch's records, and returns what that cost in bytes. A replicator may write anything to a progress
   * journal, so a batch there that cannot be decoded is passed over.
   */
  async #take(batch: Batch): Promise<number> {
    const records = await (this.#name === "progress"
      ? decode(batch, MAX_BATCH_BYTES).catch(() => undefined)
      : decode(batch));
    if (!records) return MAX_BATCH_BYTES;
    let cost = batch.payload.length;
    for (const { body } of records) {
      if (this.#scope) this.#setAside(this.#scope, body);
      else this.#merge(valueIn(body));
      cost += body.length + RECORD_COST_BYTES;
    }
    return cost;
  }

  #merge(value: Buffer | null): void {
    const entry = value && decodeEntry(value, this.#name);
    if (!entry) return;
    if (this.#keep(entry) || sameJson(entry, this.#entries.get(entry.key))) this.#overwritten.delete(entry.key);
    else this.#overwritten.add(entry.key);
  }

  /** Whether the entry is the one that counts from now on. */
  #keep(entry: Entry): boolean {
    if (entry.version <= (this.#entries.get(entry.key)?.version ?? Number.NEGATIVE_INFINITY)) return false;
    this.#entries.set(entry.key, entry);
    this.#shown = undefined;
    return true;
  }

  #setAside(scope: JournalScope, body: Buffer): void {
    const { key: recordKey, value } = keyAndValueIn(body);
    const key = recordKey?.toString("utf8", 0, MAX_KEY_BYTES);
    if (key === undefined || !scope.keeps(key)) return;
    const head = value && value.length <= LARGE_STORED_BYTES ? headOf(value) : undefined;
    this.#last.set(key, head?.version);
    this.#unopenedBytes += RECORD_COST_BYTES;
    const [known, waiting] = [this.#entries.get(key), this.#unopened.get(key)];
    if (!value || head?.key !== key || [known, waiting].some((it) => it && it.version >= head.version)) return;
    this.#unopened.set(key, { version: head.version, stored: Buffer.from(value) });
    this.#unopenedBytes += value.length - (waiting?.stored.length ?? 0);
  }

  async #openAll(): Promise<void> {
    if (!this.#scope) return;
    for (const [key, { stored }] of this.#unopened) {
      const entry = await entryWithin(this.#scope, stored, this.#name);
      if (entry) this.#keep(entry);
      this.#unopened.delete(key);
    }
    for (const [key, version] of this.#last) {
      const counts = this.#entries.get(key);
      if (counts && counts.version !== version) this.#overwritten.add(key);
      else this.#overwritten.delete(key);
    }
    this.#last.clear();
    this.#unopenedBytes = 0;
  }
}
