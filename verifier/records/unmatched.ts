import { getOrCreate } from "../../common/collections.ts";
import type { Seen } from "../logs/seen.ts";

const RESTAMPED = "restamped";

/** Records of one side that are being looked for elsewhere, whoever wrote them there. */
export class Unmatched {
  /** By hash, and then by timestamp. */
  readonly #records = new Map<string, Map<number | typeof RESTAMPED, Seen[]>>();

  constructor(records: readonly Seen[]) {
    for (const record of records) {
      const byTime = getOrCreate(this.#records, record.hash, () => new Map());
      getOrCreate(byTime, record.isRestamped ? RESTAMPED : record.timestampMs, (): Seen[] => []).push(record);
    }
  }

  get isEmpty(): boolean {
    return this.#records.size === 0;
  }

  all(): Seen[] {
    return [...this.#records.values()].flatMap((byTime) => [...byTime.values()].flat());
  }

  /** A timestamp that no record which is like one of these can be older than. */
  earliestMs(): number {
    return this.all().reduce(
      (least, it) => Math.min(least, it.isRestamped ? -1 : it.timestampMs),
      Number.MAX_SAFE_INTEGER,
    );
  }

  /** The records that are the same as `found`. A timestamp that a broker has replaced does not count. */
  like(found: Seen): readonly Seen[] {
    return this.#entryFor(found)?.[1] ?? [];
  }

  /** Removes and returns one record that is the same as `found`. */
  take(found: Seen): Seen | undefined {
    const [byTime, entry] = [this.#records.get(found.hash), this.#entryFor(found)];
    if (!byTime || !entry) return undefined;
    const [time, alike] = entry;
    if (alike.length === 1) byTime.delete(time);
    if (byTime.size === 0) this.#records.delete(found.hash);
    return alike.shift();
  }

  #entryFor({ hash, timestampMs, isRestamped }: Seen): [number | typeof RESTAMPED, Seen[]] | undefined {
    const byTime = this.#records.get(hash);
    if (!byTime) return undefined;
    for (const time of [timestampMs, RESTAMPED] as const) {
      const alike = byTime.get(time);
      if (alike) return [time, alike];
    }
    return isRestamped ? byTime.entries().next().value : undefined;
  }
}
