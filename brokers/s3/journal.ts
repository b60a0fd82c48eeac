import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { getOrCreate } from "../../common/collections.ts";
import { sharingNext } from "../../common/sharing-next.ts";
import { IDENTITY_KEY } from "../api/identity.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  entryWithin,
  type Journal,
  type JournalName,
  type JournalScope,
  keptIfSame,
  RECORD_COST_BYTES,
} from "../api/journal.ts";
import { BrokerError } from "../api/model/errors.ts";
import { MAX_STORED_BYTES } from "../api/packing.ts";
import { decodeDocument, encodeDocument, journalSchema } from "./format/documents.ts";
import { entriesFolder, entriesPrefix, entryKey, journalKey } from "./format/keys.ts";
import type { Listed } from "./store/api.ts";
import { CachedObject } from "./store/cached-object.ts";
import type { Store } from "./store/store.ts";
import { contended, MAX_SWAPS } from "./topics.ts";

/**
 * How long the marker and the listing are cached. A listing costs as much as a dozen reads. The control journal seldom
 * changes, so its marker says when to list, and the timer covers only a writer that died before it changed the marker.
 * The progress journal changes with every heartbeat, so it is listed by the timer.
 */
const MAX_AGE_MS = {
  control: { marker: 900, listing: 30_000 },
  progress: { marker: 30_000, listing: 1900 },
};
const REQUESTS_AT_ONCE = 16;
/** The most objects that a reader with a scope lists, for one link and for all. Pods write at most 64 for a link. */
const MAX_OBJECTS = { ofLink: 256, ofAll: 10_000 };

/** A journal in a bucket. Each key has one object, which only a higher version replaces. */
export class S3Journal implements Journal {
  readonly #store: Store;
  readonly #name: JournalName;
  readonly #scope: JournalScope | undefined;
  /** What a reader with a scope has made of each listed object. */
  #screened = new Map<string, { etag: string; entry: Entry | undefined }>();
  readonly #marker: CachedObject<unknown>;
  readonly #objects = new Map<string, CachedObject<Entry>>();
  readonly read = sharingNext(() => this.#read());
  #listed: { atMs: number; marker: string | undefined; puts: number } | undefined;
  #entries: Entries = new Map();
  #puts = 0;

  constructor(store: Store, name: JournalName, scope?: JournalScope) {
    const key = journalKey(name);
    this.#store = store;
    this.#name = name;
    this.#scope = scope;
    this.#marker = new CachedObject(store, key, (bytes) => decodeDocument(bytes, journalSchema, store.urlOf(key)));
  }

  async create(): Promise<void> {
    const before = await this.#marker.read(0);
    if (!before.value) await this.#marker.swap(before, newMarker());
  }

  async put(entry: Entry): Promise<void> {
    const bytes = encodeEntry(entry);
    await this.#markerTag();
    const object = this.#object(entryKey(this.#name, entry.key));
    for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
      const before = await object.read(Number.POSITIVE_INFINITY);
      const outbid = before.value !== undefined && before.value.version >= entry.version;
      // Two installs may both find a bucket new. The first identity stays, since its install would take another for
      // data loss.
      const identity = entry.key === IDENTITY_KEY ? before.value?.value : undefined;
      const written = identity === undefined ? bytes : encodeEntry({ ...entry, value: identity });
      if (!outbid && !(await object.swap(before, written))) continue;
      if (this.#name === "control") {
        this.#puts++;
        await this.#store.put(this.#marker.key, newMarker());
      } else if (!outbid) {
        const { value, etag = "" } = await object.read(Number.POSITIVE_INFINITY);
        this.#screened.set(object.key, { etag, entry: value });
        this.#show([value], this.#entries);
      }
      return;
    }
    throw contended(this.#store.urlOf(object.key));
  }

  async #read(): Promise<Entries> {
    const [atMs, puts, last] = [performance.now(), this.#puts, this.#listed];
    const marker = await this.#markerTag();
    const unchanged = last && last.marker === marker && last.puts === puts;
    if (unchanged && atMs - last.atMs < MAX_AGE_MS[this.#name].listing) return this.#entries;
    this.#show(await (this.#scope ? this.#readWithin(this.#scope) : this.#readAll()), new Map());
    this.#listed = { atMs, marker, puts };
    return this.#entries;
  }

  async #readAll(): Promise<(Entry | undefined)[]> {
    const listed = (await this.#store.listAll(entriesFolder(this.#name))).filter(
      ({ bytes }) => bytes <= MAX_STORED_BYTES,
    );
    const requests = pLimit(REQUESTS_AT_ONCE);
    const versions = await requests
      .map(listed, ({ key, etag }) => this.#object(key).readIfNot(etag))
      .finally(() => requests.clearQueue());
    return versions.map(({ value }) => value);
  }

  /** Reads one object at a time, so that a flooded folder takes no more than one of the store's connections. */
  async #readWithin(scope: JournalScope): Promise<(Entry | undefined)[]> {
    const screened = new Map<string, { etag: string; entry: Entry | undefined }>();
    for (const { key, etag, bytes } of await this.#listWithin(scope)) {
      const known = this.#screened.get(key);
      const entry =
        known?.etag === etag ? known.entry : bytes <= MAX_STORED_BYTES ? await this.#load(scope, key) : undefined;
      screened.set(key, { etag, entry });
    }
    this.#screened = screened;
    return [...screened.values()].map(({ entry }) => entry);
  }

  async #listWithin({ prefix, pace }: JournalScope): Promise<Listed[]> {
    const [folder, most] = [entriesPrefix(this.#name, prefix), prefix ? MAX_OBJECTS.ofLink : MAX_OBJECTS.ofAll];
    const listed: Listed[] = [];
    for await (const page of this.#store.list(folder)) {
      listed.push(...page);
      if (this.#name === "progress" && listed.length > most)
        throw new BrokerError(
          "refused",
          `${this.#store.urlOf(folder)} has over ${most} objects. Delete those that no pod wrote.`,
        );
      await pace?.(page.length * RECORD_COST_BYTES);
    }
    return listed;
  }

  async #load(scope: JournalScope, key: string): Promise<Entry | undefined> {
    const stored = (await this.#store.get(key))?.bytes;
    const entry = stored && (await entryWithin(scope, stored, this.#name));
    await scope.pace?.(stored?.length ?? 0);
    return entry && entryKey(this.#name, entry.key) === key ? entry : undefined;
  }

  /** Publishes the entries. The map stays the same object while nothing changes, so that callers' caches stay valid. */
  #show(entries: (Entry | undefined)[], others: Entries): void {
    const all = new Map(others);
    for (const entry of entries) if (entry) all.set(entry.key, entry);
    this.#entries = keptIfSame(this.#entries, all);
  }

  async #markerTag(): Promise<string | undefined> {
    let marker = await this.#marker.read(MAX_AGE_MS[this.#name].marker);
    if (!marker.value) marker = await this.#marker.read(MAX_AGE_MS.control.marker);
    if (marker.value) return marker.etag;
    throw new BrokerError("topicMissing", `${this.#store.urlOf(this.#marker.key)} does not exist yet.`);
  }

  #object(key: string): CachedObject<Entry> {
    const decode = (bytes: Buffer): Entry | undefined => {
      const entry = decodeEntry(bytes, this.#name);
      return entry && entryKey(this.#name, entry.key) === key ? entry : undefined;
    };
    return getOrCreate(this.#objects, key, () => new CachedObject(this.#store, key, decode));
  }
}

function newMarker(): Buffer {
  return encodeDocument({ change: randomUUID() });
}
