const MIB = 1024 * 1024;
const RESERVED_BYTES = 32 * MIB;
const POOL_BYTES = 32 * MIB;
/** Lent only to a topic that has no loan, so that topics which are stuck with the whole pool starve no other. */
const LAST_RESORT_BYTES = 64 * MIB;

/**
 * Bounds the records held in memory. Every partition has a share of its own, so a blocked one cannot starve the
 * rest. Further chunks, and the part of a batch or record that is larger than the share, are lent from a pool.
 */
export class Budget {
  chunkBytes = 0;
  readonly #loans = new Map<string, number>();
  #waiting: { topic: string; bytes: number; grant(): void }[] = [];
  #lent = 0;

  constructor(partitions: number) {
    this.resize(partitions);
  }

  /** Shares the memory out anew. A read that is under way keeps the share that it began with. */
  resize(partitions: number): void {
    this.chunkBytes = Math.min(MIB, Math.floor(RESERVED_BYTES / Math.max(1, partitions)));
  }

  /** Borrows without waiting, and never ahead of a caller of `borrow` that is waiting. */
  tryBorrow(topic: string, bytes: number): boolean {
    return bytes <= 0 || (this.#waiting.length === 0 && this.#lend(topic, bytes));
  }

  borrow(topic: string, bytes: number): Promise<void> {
    return new Promise((grant) => {
      if (bytes <= 0) return grant();
      this.#waiting.push({ topic, bytes, grant });
      this.#serve();
    });
  }

  giveBack(topic: string, bytes: number): void {
    if (bytes <= 0) return;
    this.#lent -= bytes;
    this.#loans.set(topic, (this.#loans.get(topic) ?? 0) - bytes);
    this.#serve();
  }

  #serve(): void {
    this.#waiting = this.#waiting.filter(({ topic, bytes, grant }) => {
      const lent = this.#lend(topic, bytes);
      if (lent) grant();
      return !lent;
    });
  }

  /** A loan may overdraw the pool, or one that is larger than what is left would wait for ever. */
  #lend(topic: string, bytes: number): boolean {
    const loan = this.#loans.get(topic) ?? 0;
    if (this.#lent >= POOL_BYTES + (loan === 0 ? LAST_RESORT_BYTES : 0)) return false;
    this.#lent += bytes;
    this.#loans.set(topic, loan + bytes);
    return true;
  }
}

/** Spaces chunks out so that a pod keeps to its share of `maxBytesPerSecond`. */
export class BytePacer {
  #freeAtMs = 0;
  #bytesPerSecond: number | undefined;

  /** When a chunk of this size may be sent. A change of rate cancels the reservations made before. */
  reserve(bytes: number, bytesPerSecond: number | undefined, nowMs: number): number {
    const startMs = bytesPerSecond === this.#bytesPerSecond ? Math.max(nowMs, this.#freeAtMs) : nowMs;
    this.#bytesPerSecond = bytesPerSecond;
    this.#freeAtMs = bytesPerSecond === undefined ? nowMs : startMs + (bytes / bytesPerSecond) * 1000;
    return startMs;
  }
}
