import { crc32c } from "@node-rs/crc32";
import type { Format } from "../api/model/chunk.ts";
import {
  decodeDocument,
  encodeDocument,
  lostObject,
  type Manifest,
  manifestSchema,
  pageSchema,
  type Ref,
  type TopicDocument,
} from "./format/documents.ts";
import { manifestKey, partitionFolder, refKey } from "./format/keys.ts";
import { EMPTY_MANIFEST } from "./format/manifest.ts";
import { CachedObject, type Version } from "./store/cached-object.ts";
import type { Store } from "./store/store.ts";

const CACHED_PAGES = 6;

export interface ManifestVersion extends Version<Manifest> {
  value: Manifest;
}

/** A partition, with its manifest as it was at one moment. */
export interface Opened {
  partition: Partition;
  format: Format;
  manifest: Manifest;
}

/** One partition's manifest and the pages below it. */
export class Partition {
  readonly store: Store;
  readonly folder: string;
  readonly #manifest: CachedObject<Manifest>;
  /** The pages that were read last. Every walk goes forward, so it needs only one page for each level. */
  readonly #pages = new Map<string, Ref[]>();

  constructor(store: Store, topic: Pick<TopicDocument, "name" | "id">, index: number) {
    this.store = store;
    this.folder = partitionFolder(topic, index);
    const key = manifestKey(this.folder);
    this.#manifest = new CachedObject(store, key, (bytes) => decodeDocument(bytes, manifestSchema, store.urlOf(key)));
  }

  /** Creates an empty manifest, unless one exists. */
  async create(): Promise<void> {
    const none = { value: undefined, etag: undefined };
    if (!(await this.#manifest.swap(none, encodeDocument(EMPTY_MANIFEST)))) await this.manifest(0);
  }

  /**
   * A manifest is written before its topic counts the partition. A missing manifest is therefore damage, and throws.
   */
  async manifest(maxAgeMs: number): Promise<ManifestVersion> {
    let { value, etag } = await this.#manifest.read(maxAgeMs);
    if (!value && maxAgeMs === Number.POSITIVE_INFINITY) ({ value, etag } = await this.#manifest.read(0));
    if (!value) throw lostObject(this.store.urlOf(this.#manifest.key), "missing");
    return { value, etag };
  }

  /** Replaces the manifest. Returns false if another writer changed it first. */
  swap(before: ManifestVersion, after: Manifest): Promise<boolean> {
    return this.#manifest.swap(before, encodeDocument(after));
  }

  /**
   * Yields, in order, the segments that pass `test` and lie under pages that pass it. A damaged or missing page is
   * yielded in place of its segments.
   */
  async *segments(refs: readonly Ref[], test: (ref: Ref) => boolean): AsyncGenerator<Ref> {
    for (const ref of refs.filter(test)) {
      const below = ref.level > 0 ? await this.#page(ref) : undefined;
      if (below) yield* this.segments(below, test);
      else yield ref;
    }
  }

  async first({ refs, oldest }: Manifest, test: (ref: Ref) => boolean): Promise<Ref | undefined> {
    for await (const ref of this.segments(refs, (it) => it.next > oldest && test(it))) return ref;
    return undefined;
  }

  /**
   * Whether the manifest refers to the object that has this key and ends at `next`. True if an unreadable page hides
   * that.
   */
  async mayName(manifest: Manifest, key: string, next: number): Promise<boolean> {
    for (let refs: Ref[] | undefined = manifest.refs; refs; ) {
      const ref: Ref | undefined = refs.find((it) => it.from < next && next <= it.next);
      if (ref && refKey(this.folder, ref) === key) return true;
      if (!ref || ref.level === 0) return false;
      refs = await this.#page(ref);
    }
    return true;
  }

  async #page(ref: Ref): Promise<Ref[] | undefined> {
    const key = refKey(this.folder, ref);
    let refs = this.#pages.get(key);
    if (!refs) {
      const found = await this.store.get(key);
      if (!found || crc32c(found.bytes) !== ref.crc) return undefined;
      refs = decodeDocument(found.bytes, pageSchema, this.store.urlOf(key)).refs;
    }
    this.#pages.delete(key);
    this.#pages.set(key, refs);
    for (const stale of [...this.#pages.keys()].slice(0, -CACHED_PAGES)) this.#pages.delete(stale);
    return refs;
  }
}
