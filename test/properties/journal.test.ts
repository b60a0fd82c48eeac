import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { decodeEntry, encodeEntry, entryValue } from "../../brokers/api/journal.ts";
import { check } from "./check.ts";

// JSON has no negative zero.
const value = fc.jsonValue({ stringUnit: "binary" }).map((it) => JSON.parse(JSON.stringify(it)));
const entry = fc.record({ key: fc.string({ unit: "binary" }), version: fc.maxSafeNat(), value });
const stored = (json) => Buffer.from(JSON.stringify(json));

test("an entry is stored as the documented JSON, and reads back", () =>
  check(100, entry, (entry) => {
    expect(JSON.parse(encodeEntry(entry).toString())).toEqual({ format: 1, ...entry });
    expect(decodeEntry(stored({ later: 1, ...entry, format: 1 }))).toEqual(entry);
  }));

test("a truncated entry is no entry", () =>
  check(100, fc.tuple(entry, fc.nat()), ([entry, cut]) => {
    const bytes = encodeEntry(entry);
    expect(decodeEntry(bytes.subarray(0, cut % bytes.length))).toBeUndefined();
  }));

test("other bytes and other JSON are no entry", () => {
  const version = fc.oneof(fc.string(), fc.constantFrom(null, 1.5, 2 ** 53, undefined));
  const misnumbered = fc.tuple(entry, version).map(([it, version]) => stored({ ...it, format: 1, version }));
  const bytes = fc.oneof(
    fc.uint8Array().map((it) => Buffer.from(it)),
    value.map(stored),
    misnumbered,
  );
  return check(150, bytes, (it) => expect(decodeEntry(it)).toBeUndefined());
});

test("an entry that is not UTF-8 is no entry, rather than one with another key or value", () =>
  check(50, fc.tuple(entry, fc.nat(), fc.integer({ min: 0xf8, max: 0xff })), ([entry, at, byte]) => {
    const bytes = encodeEntry(entry);
    bytes[at % bytes.length] = byte;
    expect(decodeEntry(bytes)).toBeUndefined();
  }));

test("a newer format stops the reader, whatever else it holds, and is not quoted", () =>
  check(50, fc.tuple(fc.integer({ min: 2 }), value), ([format, key]) => {
    const message = `A journal entry has format ${format} and this release reads format 1. Upgrade Understudy.`;
    expect(() => decodeEntry(stored({ format, key }))).toThrow(
      expect.objectContaining({ code: "newerFormat", message }),
    );
  }));

test("a value that is nested too deep to compare or write again is no entry", () => {
  const nested = (depth) =>
    Buffer.from(`{"format":1,"key":"k","version":1,"value":${"[".repeat(depth)}${"]".repeat(depth)}}`);
  expect(decodeEntry(nested(32))).toBeDefined();
  expect(decodeEntry(nested(100_000)) === undefined).toBe(true);
});

test("a value is given only to a schema that it fits, in whatever order they ask", () => {
  const schemas = { string: z.string(), number: z.number(), boolean: z.boolean() };
  return check(50, fc.tuple(entry, fc.array(fc.constantFrom(...Object.keys(schemas)))), ([entry, types]) => {
    for (const type of types)
      expect(entryValue(entry, schemas[type])).toBe(typeof entry.value === type ? entry.value : undefined);
  });
});
