/** A cache of readings that change rarely. Each is kept for `keepMs`, and a failure is not kept. */
export class ExpiringCache<T> {
  readonly #keepMs: number;
  readonly #readings = new Map<string, { value: Promise<T>; untilMs: number }>();

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  get size(): number {
    return this.#readings.size;
  }

  /** The same `keepMs` need not be given each time, but a reading is then kept until those before it have expired. */
  get(key: string, read: () => Promise<T>, keepMs = this.#keepMs): Promise<T> {
    const nowMs = performance.now();
    // The map is in order of expiry, because a key is only ever added at the end.
    for (const [old, { untilMs }] of this.#readings) {
      if (untilMs > nowMs) break;
      this.#readings.delete(old);
    }
    const known = this.#readings.get(key);
    if (known) return known.value;
    const reading = { value: read(), untilMs: nowMs + keepMs };
    this.#readings.set(key, reading);
    reading.value.catch(() => this.#readings.get(key) === reading && this.forget(key));
    return reading.value;
  }

  forget(key: string): void {
    this.#readings.delete(key);
  }
}
