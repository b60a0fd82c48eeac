import { sharingNext } from "../../../common/sharing-next.ts";
import type { Store } from "./store.ts";

/** An object as it was at one moment. Both fields are undefined if the object did not exist. */
export interface Version<T> {
  value: T | undefined;
  etag: string | undefined;
}

/**
 * A cached copy of one object that changes. It is refreshed by conditional reads, and changed by conditional writes.
 */
export class CachedObject<T> {
  readonly key: string;
  readonly #store: Store;
  readonly #decode: (bytes: Buffer) => T | undefined;
  readonly #refresh = sharingNext(() => this.#fetch());
  #known: Version<T> = { value: undefined, etag: undefined };
  #knownAtMs = Number.NEGATIVE_INFINITY;

  constructor(store: Store, key: string, decode: (bytes: Buffer) => T | undefined) {
    this.#store = store;
    this.key = key;
    this.#decode = decode;
  }

  /** With a `maxAgeMs` of Infinity, this returns whatever was last seen, unless a swap has failed since. */
  async read(maxAgeMs: number): Promise<Version<T>> {
    return performance.now() - this.#knownAtMs < maxAgeMs ? this.#known : this.#refresh();
  }

  /** Reads the object unless the cached copy has this ETag, which the caller got from a listing. */
  async readIfNot(etag: string): Promise<Version<T>> {
    return etag === this.#known.etag ? this.#known : this.#refresh();
  }

  /** Writes the object. Returns false if the object is no longer `before`. */
  async swap(before: Version<T>, bytes: Buffer): Promise<boolean> {
    let etag: string | undefined;
    try {
      etag = await this.#store.swap(this.key, bytes, before.etag);
    } finally {
      this.#knownAtMs = Number.NEGATIVE_INFINITY;
    }
    if (etag === undefined) return false;
    [this.#known, this.#knownAtMs] = [{ value: this.#decode(bytes), etag }, performance.now()];
    return true;
  }

  async #fetch(): Promise<Version<T>> {
    const [before, askedAtMs] = [this.#known, performance.now()];
    const found = await this.#store.getIfChanged(this.key, before.etag);
    const version = found === "unchanged" ? before : { value: found && this.#decode(found.bytes), etag: found?.etag };
    // A swap that finished during this read may have cached a newer version.
    if (this.#known === before) [this.#known, this.#knownAtMs] = [version, askedAtMs];
    return version;
  }
}
