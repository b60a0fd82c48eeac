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
import type { Store } from "./store/store.ts";
import { type Version, Watched } from "./store/watched.ts";

const CACHED_PAGES = 6;

export interface ManifestVersion extends Version<Manifest> {
  value: Manifest;
}

/** A partition as it was at one moment. */
export interface Opened {
  partition: Partition;
  format: Format;
  manifest: Manifest;
}

/** One partition's manifest and the pages below it. */
export class Partition {
  readonly store: Store;
  readonly folder: string;
  readonly #manifest: Watched<Manifest>;
  /** The last few that were read. Every walk goes forward, so it needs one for each level. */
  readonly #pages = new Map<string, Ref[]>();

  constructor(store: Store, topic: Pick<TopicDocument, "name" | "id">, index: number) {
    this.store = store;
    this.folder = partitionFolder(topic, index);
    const key = manifestKey(this.folder);
    this.#manifest = new Watched(store, key, (bytes) => decodeDocument(bytes, manifestSchema, store.urlOf(key)));
  }

  /** Leaves an existing manifest as it is. */
  async create(): Promise<void> {
    const none = { value: undefined, etag: undefined };
    if (!(await this.#manifest.swap(none, encodeDocument(EMPTY_MANIFEST)))) await this.manifest(0);
  }

  /** A manifest is made before its topic names it, so one that is missing has been lost, and is not empty. */
  async manifest(maxAgeMs: number): Promise<ManifestVersion> {
    let { value, etag } = await this.#manifest.read(maxAgeMs);
    if (!value && maxAgeMs === Number.POSITIVE_INFINITY) ({ value, etag } = await this.#manifest.read(0));
    if (!value) throw lostObject(this.store.urlOf(this.#manifest.key), "missing");
    return { value, etag };
  }

  /** False if another write came first. */
  swap(before: ManifestVersion, after: Manifest): Promise<boolean> {
    return this.#manifest.swap(before, encodeDocument(after));
  }

  /**
   * The segments, in order, that pass `test` and lie under pages that pass it. A page that is damaged or missing stands
   * in for its segments.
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

  /** Whether the manifest leads to the object, which ends at `next`, or might through a page that cannot be read. */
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
