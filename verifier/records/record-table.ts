import type { LogRecord } from "../../brokers/api/log-reader.ts";
import type { Table } from "../logs/scan.ts";
import { identityOf, isCopy, type Seen, see } from "../logs/seen.ts";
import { both, other, type Role } from "../logs/sides.ts";
import { isIn, type Slice } from "../logs/slices.ts";
import type { Alignment } from "./alignment.ts";
import { Contents } from "./tally.ts";

/**
 * Matches each original with one copy on the other side, in any order, and remembers only what has no match yet.
 * Records that are alike match in the order in which they were read.
 */
export class RecordTable implements Table {
  /** The records that were matched, of which both sides have the same. */
  readonly matched = new Contents();
  readonly #alignment: Alignment;
  readonly #slice: Slice;
  /** By the side of the original, and the identity. The records of one list are all on one side. */
  readonly #waiting = new Map<string, Seen[]>();
  readonly #counts = both(() => 0);

  constructor(alignment: Alignment, slice: Slice) {
    this.#alignment = alignment;
    this.#slice = slice;
  }

  get size(): number {
    return this.#counts.source + this.#counts.target;
  }

  unmatchedOn(role: Role): number {
    return this.#counts[role];
  }

  add(role: Role, record: LogRecord): void {
    const seen = see(role, record);
    if (!isIn(this.#slice, seen.hash)) return;
    const key = keyOf(seen);
    if (this.#match(key, seen)) return;
    const alike = this.#waiting.get(key);
    if (alike) alike.push(seen);
    else this.#waiting.set(key, [seen]);
    this.#counts[role]++;
  }

  offer(role: Role, record: LogRecord): boolean {
    const seen = see(role, record);
    return this.#match(keyOf(seen), seen);
  }

  awaitsCopyFrom(role: Role): boolean {
    const alignment = this.#alignment;
    const isAwaited = (it: Seen): boolean =>
      it.role === role && alignment.mayBeOnItsWay(it) && !alignment.hasExpired(it);
    for (const alike of this.#waiting.values()) if (alike.some(isAwaited)) return true;
    return false;
  }

  unmatched(): Seen[] {
    return [...this.#waiting.values()].flat();
  }

  /** Forgets the records that have waited longest, until at most `size` are left. */
  shrinkTo(size: number): void {
    for (const [key, alike] of this.#waiting) {
      if (this.size <= size) return;
      this.#waiting.delete(key);
      for (const { role } of alike) this.#counts[role]--;
    }
  }

  #match(key: string, seen: Seen): boolean {
    const alike = this.#waiting.get(key);
    const counterpart = alike?.[0]?.role === other(seen.role) ? alike.shift() : undefined;
    if (!counterpart) return false;
    if (alike?.length === 0) this.#waiting.delete(key);
    this.#counts[counterpart.role]--;
    this.matched.add(seen.hash);
    this.#alignment.noteMatch(seen, counterpart);
    return true;
  }
}

function keyOf(seen: Seen): string {
  return (isCopy(seen) ? other(seen.role) : seen.role) + identityOf(seen);
}
