import type { LogRecord } from "../../brokers/api/log-reader.ts";
import type { Table } from "../logs/scan.ts";
import { hashOf, type Seen, see } from "../logs/seen.ts";
import { type Both, both, other, type Role } from "../logs/sides.ts";
import { isIn, type Slice } from "../logs/slices.ts";
import type { Comparison } from "./comparison.ts";
import { RecordTable } from "./record-table.ts";

/** A key's last record on one side. `value` is the hash of its value, and null for a tombstone. */
export interface Last {
  record: Seen;
  value: string | null;
}

export function lastOf(role: Role, record: LogRecord): Last {
  return { record: see(role, record), value: record.value && hashOf(record.value) };
}

/**
 * Finds the keys of a compacted partition whose last values may differ. A key is forgotten whenever the sides agree on
 * it, so memory follows the differences and not the number of keys. Records are matched too, as far as there is room,
 * since that shows how far the link has got and where groups would resume.
 */
export class KeyTable implements Table {
  readonly read = both(() => 0);
  keyless = 0;
  readonly #comparison: Comparison;
  readonly #slice: Slice;
  readonly #records: RecordTable;
  readonly #keys = new Map<string, Partial<Both<Last>>>();

  constructor(comparison: Comparison, slice: Slice) {
    this.#comparison = comparison;
    this.#slice = slice;
    this.#records = new RecordTable(comparison.alignment, { remainder: 0, of: 1 });
  }

  get size(): number {
    return this.#keys.size;
  }

  unmatchedOn(role: Role): number {
    return this.#records.unmatchedOn(role);
  }

  add(role: Role, record: LogRecord): void {
    const { room } = this.#comparison.subject;
    // A repair repeats an old record at the log's end, which says nothing of how far the copying has got.
    if (record.writer !== "repair") this.#records.add(role, record);
    if (this.#records.size > room) this.#records.shrinkTo(room / 2);
    const key = record.key && hashOf(record.key);
    if (!isIn(this.#slice, key ?? "0")) return;
    this.read[role]++;
    if (key === null) this.keyless++;
    else if (!this.#agrees(key, role, record))
      this.#keys.set(key, { ...this.#keys.get(key), [role]: lastOf(role, record) });
  }

  offer(role: Role, record: LogRecord): boolean {
    const isMatched = record.writer !== "repair" && this.#records.offer(role, record);
    return (record.key !== null && this.#agrees(hashOf(record.key), role, record)) || isMatched;
  }

  awaitsCopyFrom(role: Role): boolean {
    return this.#records.awaitsCopyFrom(role);
  }

  /** The hashes of the keys. */
  suspects(): string[] {
    return [...this.#keys.keys()];
  }

  /** Forgets the key if this record gives it the value that it has on the other side. */
  #agrees(key: string, role: Role, { value }: LogRecord): boolean {
    const theirs = this.#keys.get(key)?.[other(role)];
    return theirs !== undefined && theirs.value === (value && hashOf(value)) && this.#keys.delete(key);
  }
}
