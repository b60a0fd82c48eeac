/** Traffic counts half as much after this time. */
const HALF_LIFE_MS = 30_000;

/** Adds a value to an exponential moving average. */
export function blend(average: number | undefined, value: number): number {
  return (average ?? value) * 0.95 + value * 0.05;
}

/** Moving averages of how long requests take and how large records are. */
export class RoundTrips {
  #seconds: number | undefined;
  #recordBytes: number | undefined;

  note(startedMs: number, recordBytes: number): void {
    this.#seconds = blend(this.#seconds, (performance.now() - startedMs) / 1000);
    this.#recordBytes = blend(this.#recordBytes, recordBytes);
  }

  /** Records per second with `streams` requests always in flight, and within `bytesPerSecond`. */
  capacity(
    streams: number,
    recordsPerRequest: (recordBytes: number) => number = () => 1,
    bytesPerSecond = Number.POSITIVE_INFINITY,
  ): number | undefined {
    if (!this.#seconds || !this.#recordBytes || streams === 0) return undefined;
    const unthrottled = (streams * recordsPerRequest(this.#recordBytes)) / this.#seconds;
    return Math.min(unthrottled, bytesPerSecond / this.#recordBytes);
  }
}

/**
 * Measures how evenly recent records fell on partitions or lanes. The busiest one limits throughput, however idle the
 * rest are.
 */
export class Spread {
  readonly #records = new Map<string, number>();
  #halvedAtMs = performance.now();

  note(stream: string, records: number): void {
    if (records === 0) return;
    const halvings = Math.floor((performance.now() - this.#halvedAtMs) / HALF_LIFE_MS);
    if (halvings > 0) {
      for (const [name, count] of this.#records) this.#records.set(name, count / 2 ** halvings);
      this.#halvedAtMs += halvings * HALF_LIFE_MS;
    }
    this.#records.set(stream, (this.#records.get(stream) ?? 0) + records);
  }

  /** How many streams, each as busy as the busiest, would carry it all. Zero before the first record. */
  get streams(): number {
    let [total, most] = [0, 0];
    for (const count of this.#records.values()) [total, most] = [total + count, Math.max(most, count)];
    return most > 0 ? total / most : 0;
  }
}
