const LEAST_BYTES = 64 * 1024;
/** The requests on a connection that breaks all fail together, and count as one. */
const SAME_BREAK_MS = 100;
/** A lowered limit doubles again after this long. */
const REGROW_AFTER_MS = 300_000;

/**
 * An adaptive limit on the size of a request or reply, for brokers and paths that refuse a large one only by hanging
 * up. One broken connection may be a restart, so it takes two to halve the limit.
 */
export class SizeLimit {
  readonly #most: number;
  #bytes: number;
  #break: { atMs: number; bytes: number } | undefined;
  #changedAtMs = 0;

  constructor(most: number) {
    this.#most = most;
    this.#bytes = most;
  }

  get bytes(): number {
    if (this.#bytes < this.#most && performance.now() - this.#changedAtMs > REGROW_AFTER_MS) this.#set(this.#bytes * 2);
    return this.#bytes;
  }

  succeeded(bytes: number): void {
    if (bytes >= (this.#break?.bytes ?? 0)) this.#break = undefined;
  }

  failed(bytes: number): void {
    if (bytes <= LEAST_BYTES) return;
    const atMs = performance.now();
    const before = this.#break;
    if (before && atMs - before.atMs < SAME_BREAK_MS) return;
    const isSecondBreak = before && atMs - before.atMs < REGROW_AFTER_MS;
    if (isSecondBreak) this.#set(Math.min(this.#bytes, Math.max(bytes, before.bytes)) / 2);
    this.#break = { atMs, bytes };
  }

  #set(bytes: number): void {
    this.#bytes = Math.min(this.#most, Math.max(LEAST_BYTES, Math.floor(bytes)));
    this.#changedAtMs = performance.now();
  }
}
