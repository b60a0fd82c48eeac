import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { compressed } from "../../brokers/narad/copy/batch.ts";
import { range } from "../../common/collections.ts";
import { chunkOf, neverRefused } from "../support/copying.ts";
import { setUp } from "./harness.ts";

const KIB = 1024;
const padded = (count: number, bytes: number) => range(0, count).map((n) => `${n}`.padEnd(bytes, "x"));

test.concurrent.for([
  { release: "2.0", records: 20, requests: 20 },
  { release: "3.1", records: 201, requests: 3 },
  { release: "3.2", records: 2001, requests: 3 },
] as const)("sends $records records to $release in $requests requests", async (given, context) => {
  const { sink, watchWrites, stored } = await setUp(context, given.release);
  const writes = watchWrites();
  await sink().write("t/0", chunkOf(range(0, given.records)), neverRefused);
  expect(writes).toHaveLength(given.requests);
  expect(await stored(given.records)).toEqual(range(0, given.records));
});

test.concurrent("fills a request up to 960 KiB", async (context) => {
  const { sink, watchWrites } = await setUp(context);
  const writes = watchWrites();
  await sink().write("t/0", chunkOf(padded(200, 10 * KIB)), neverRefused);
  const largest = Math.max(...writes.map(({ bytes }) => bytes));
  expect(largest).toBeLessThanOrEqual(960 * KIB);
  expect(largest).toBeGreaterThan(940 * KIB);
});

test.concurrent("shrinks to 64 KiB when the path hangs up on more, and grows back", async (context) => {
  const { sink: open, watchWrites, stored } = await setUp(context);
  watchWrites(({ bytes }) => (bytes > 64 * KIB ? "hangUp" : undefined));
  const sink = open();
  const values = padded(90, 10 * KIB);
  await sink.write("t/0", chunkOf(values), neverRefused);
  expect(sink.chunkBytes()).toBe(64 * KIB);
  expect(await stored(90)).toEqual(values);

  watchWrites();
  for (const n of range(0, 80)) await sink.write("t/0", chunkOf([n]), neverRefused);
  expect(sink.chunkBytes()).toBe(960 * KIB);
});

test.concurrent("bisects on 413 down to the one record that is too large", async (context) => {
  const { sink, watchWrites, stored } = await setUp(context);
  watchWrites(({ bytes }) => (bytes > 5 * KIB ? { status: 413 } : undefined));
  const values = padded(20, KIB).with(13, "x".repeat(6 * KIB));
  const refusals: unknown[] = [];
  await sink().write("t/0", chunkOf(values), async (refusal) => {
    refusals.push(refusal);
    return "skip";
  });
  expect(refusals).toEqual([{ offset: 13, reason: "recordTooLarge" }]);
  expect(await stored(19)).toEqual(values.toSpliced(13, 1));
});

test.concurrent.for([
  { release: "3.2", compression: "zstd", encoding: "zstd" },
  { release: "3.2", compression: "none", encoding: undefined },
  { release: "3.1", compression: "zstd", encoding: undefined },
] as const)("with compression $compression, $release gets the encoding $encoding", async (given, context) => {
  const { sink, watchWrites, stored } = await setUp(context, given.release);
  const writes = watchWrites();
  await sink({ compression: given.compression }).write("t/0", chunkOf(padded(50, KIB)), neverRefused);
  expect(writes.map(({ headers }) => headers["content-encoding"])).toEqual([given.encoding]);
  expect(await stored(50)).toEqual(padded(50, KIB));
});

test("compresses only what shrinks by a tenth", async () => {
  const withZeros = (percent: number) =>
    Buffer.concat([randomBytes((100 - percent) * KIB), Buffer.alloc(percent * KIB)]);
  expect(await compressed(withZeros(8))).toBeUndefined();
  expect(await compressed(withZeros(12))).toBeDefined();
});

test.concurrent("a long key that a producer could send fits in the copy's request too", async (context) => {
  const { narad, sink, stored } = await setUp(context, "2.0");
  const key = "k".repeat(8000);
  expect(await narad.client.produce("t", 1, { key, partition: 0 })).toBe(202);
  await sink().write(
    "t/0",
    chunkOf([2], () => key),
    neverRefused,
  );
  expect(await stored(2)).toEqual([1, 2]);
});

test.concurrent("reads further ahead for batches, but no further than the audit can follow", async (context) => {
  const { sink: open, watchWrites } = await setUp(context);
  const sink = open({ lanes: 8 });
  await sink.write("t/0", chunkOf([0]), neverRefused);
  expect(sink.chunksAhead("t/0")).toBe(24);
  watchWrites(() => "hang");
  sink.write("t/0", chunkOf(range(0, 9000)), neverRefused).catch(() => undefined);
  expect(sink.chunksAhead("t/0")).toBe(9);
});
