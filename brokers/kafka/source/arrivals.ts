import type { Arrival } from "../../api/model/chunk.ts";

const MAX_SIGHTINGS = 64;

/**
 * When a partition's records arrived, as far as watching the log's end shows. A record's own timestamp is chosen by
 * its producer, so it could make a link that is keeping up look days behind, or one that is behind look current.
 */
export class Arrivals {
  /**
   * Sorted by `end`. No record at or past `end` existed at `atMs`, and every record below it existed at `shownAtMs`.
   */
  #sightings: { end: number; atMs: number; shownAtMs: number }[] = [];
  #firstAtMs: number | undefined;
  #grewAtMs = 0;

  /** When the end was last found to have moved. */
  get grewAtMs(): number {
    return this.#grewAtMs;
  }

  /** Notes a sighting of the log's end. `atMs` is when the request that showed it began. */
  note(end: number, atMs: number): void {
    const last = this.#sightings.at(-1);
    this.#firstAtMs ??= performance.now();
    if (last && end <= last.end) {
      if (end === last.end) last.atMs = Math.max(last.atMs, atMs);
      return;
    }
    this.#grewAtMs = performance.now();
    if (this.#sightings.push({ end, atMs, shownAtMs: this.#grewAtMs }) <= MAX_SIGHTINGS) return;
    // Drops the sighting whose loss adds least to an age, in proportion to that age.
    const costs = this.#sightings.map((it, index) => {
      const [before, after] = [this.#sightings[index - 1], this.#sightings[index + 1]];
      return before && after ? (after.atMs - before.atMs) / (atMs - it.atMs + 1) : Number.POSITIVE_INFINITY;
    });
    this.#sightings.splice(costs.indexOf(Math.min(...costs)), 1);
  }

  /** An upper bound on the record's age. Undefined if the record was there before the first sighting. */
  ageMs(offset: number): number | undefined {
    const absent = this.#sightings.findLast(({ end }) => end <= offset);
    return absent && performance.now() - absent.atMs;
  }

  /** Between which two sightings a record that has been read arrived. */
  of(offset: number): Arrival {
    return {
      afterMs: this.#sightings.findLast(({ end }) => end <= offset)?.atMs,
      byMs: this.#sightings.find(({ end }) => end > offset)?.shownAtMs ?? performance.now(),
    };
  }

  watchedForMs(): number {
    return performance.now() - (this.#firstAtMs ?? performance.now());
  }
}
