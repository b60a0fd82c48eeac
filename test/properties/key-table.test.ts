import fc from "fast-check";
import { expect, test } from "vitest";
import { type Difference, KeyTable, POSITIONS } from "../../replicator/repair/key-table.ts";
import { check } from "./check.ts";

const SLOTS = 16;
const key = fc.option(fc.nat(80), { freq: 20 });
const log = fc.array(fc.tuple(key, fc.constantFrom(null, "", "x", "y")), { maxLength: 200, size: "max" });
type Log = [key: number | null, value: string | null][];

function recordsOf(entries: Log) {
  return entries.map(([key, value], offset) => ({
    offset,
    // The empty key is a key like any other.
    key: key === null ? null : Buffer.from(key === 0 ? "" : `k${key}`),
    value: value === null ? null : Buffer.from(value),
  }));
}

function lastOf(entries: Log, key: number) {
  const offset = entries.findLastIndex((it) => it[0] === key);
  const value = entries[offset]?.[1] ?? null;
  return { value, offset: value === null ? undefined : offset };
}

test("tables far smaller than the keys find, between them, each key that differs and has not been rewritten", () =>
  check(60, fc.tuple(log, log, fc.array(key, { maxLength: 20 })), ([source, target, rewritten]) => {
    const found: Difference[] = [];
    for (let from = 0; from < POSITIONS; ) {
      const table = new KeyTable({ from, to: POSITIONS }, SLOTS);
      for (const record of recordsOf(source)) table.noteSource(record);
      for (const record of recordsOf(rewritten.map((key) => [key, "z"]))) table.noteRewritten(record);
      for (const record of recordsOf(target)) table.noteTarget(record);
      found.push(...table.differences());
      from = table.to;
    }
    const keys = new Set([...source, ...target].flatMap(([key]) => key ?? []));
    const expected = [...keys]
      .filter((key) => !rewritten.includes(key) && lastOf(source, key).value !== lastOf(target, key).value)
      .map((key) => ({ source: lastOf(source, key).offset, target: lastOf(target, key).offset }));
    const sorted = (differences: Difference[]) => differences.map((it) => JSON.stringify(it)).sort();
    expect(sorted(found)).toEqual(sorted(expected));
  }));
