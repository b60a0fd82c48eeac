import { sharingNext } from "../../../common/sharing-next.ts";
import type { Store } from "./store.ts";

/** An object as it was at one moment. Both are undefined if there was none. */
export interface Version<T> {
  value: T | undefined;
  etag: string | undefined;
}

/** One object that changes: read by conditional requests, no more often than callers need, and changed by swapping. */
export class Watched<T> {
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

  /** `maxAgeMs` may be Infinity, for whatever was last seen, unless a swap has failed since. */
  async read(maxAgeMs: number): Promise<Version<T>> {
    return performance.now() - this.#knownAtMs < maxAgeMs ? this.#known : this.#refresh();
  }

  /** For one who has the object's tag from a listing. */
  async readIfNot(etag: string): Promise<Version<T>> {
    return etag === this.#known.etag ? this.#known : this.#refresh();
  }

  /** False if the object is no longer `before`. */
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
    // A swap that ended meanwhile may know better.
    if (this.#known === before) [this.#known, this.#knownAtMs] = [version, askedAtMs];
    return version;
  }
}
