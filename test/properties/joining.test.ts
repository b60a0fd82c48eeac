import fc from "fast-check";
import { expect, test } from "vitest";
import { Batch } from "../../brokers/records/batch.ts";
import { recordsOf } from "../../brokers/records/batches.ts";
import { joinBatches } from "../../brokers/records/join.ts";
import { CODEC } from "../../brokers/records/records.ts";
import { varintBytes, writeVarint } from "../../brokers/records/varints.ts";
import { FORMS, form, log, payloadOf, read, withPayload, write } from "./batches.ts";
import { check } from "./check.ts";

/** Each record in a batch of its own, as from a producer that does not linger. */
const singly = (records, name) =>
  Promise.all(
    records.map(async (it) => ({ bytes: await write([it], name), offsets: [{ from: it.offset, to: it.offset + 1 }] })),
  );

/** Vitest compares buffers a byte at a time. */
const shown = (records) => JSON.stringify(records, (_, it) => (it?.type === "Buffer" ? it.data.join() : it));

const textRecords = (count, text) =>
  Array.from({ length: count }, (_, offset) => ({
    offset,
    time: offset * 1000,
    key: null,
    value: Buffer.from(text(offset)),
    headers: {},
  }));

async function expectJoined(records, name) {
  const batches = await singly(records, name);
  const { batch, taken } = await joinBatches(batches, FORMS[name].codec);
  expect(taken).toBe(records.length);
  expect(shown(await read([batch]))).toBe(shown(await read(batches)));
  const latest = Math.max(...batches.map(({ bytes }) => Number(new Batch(bytes).maxTimestamp)));
  expect(Number(new Batch(batch.bytes).maxTimestamp)).toBe(latest);
  return batch;
}

test("batches of one record are joined with their keys, values, headers, timestamps and source offsets", () =>
  check(60, fc.tuple(log, fc.oneof(form, fc.constant("lz4"))), async ([batches, name]) => {
    if (batches.flat().length > 1) await expectJoined(batches.flat(), name);
  }));

test("LZ4 records keep their producer's blocks, whatever the length of their first literals", async () => {
  const unique = (length) => Array.from({ length }, (_, index) => (index * 7919 + 46_656).toString(36)).join("");
  const records = textRecords(560, (offset) => `${unique(200).slice(0, offset)}${"again ".repeat(40)}`);
  const { bytes } = await expectJoined(records, "lz4");
  let blocks = 0;
  for (let at = 7, frame = payloadOf(bytes); frame.readUInt32LE(at) !== 0; blocks++)
    at += 4 + (frame.readUInt32LE(at) % 2 ** 31);
  expect(blocks).toBe(records.length);
});

test("LZ4 records that pack very well are joined only into a batch that can be decoded again", async () => {
  const [{ bytes }] = await singly(
    textRecords(1, () => " ".repeat(60_000)),
    "lz4",
  );
  const batches = Array.from({ length: 600 }, (_, from) => ({ bytes, offsets: [{ from, to: from + 1 }] }));
  const { batch, taken } = await joinBatches(batches, CODEC.lz4);
  expect((await recordsOf(batch)).length).toBe(taken);
});

test("an LZ4 record whose value repeats the bytes of its own head is joined intact", async () => {
  const records = textRecords(3, () => "x".repeat(200));
  for (const record of records) {
    const head = payloadOf(await write([record])).subarray(0, 10);
    head.copy(record.value, 100);
  }
  await expectJoined(records, "lz4");
});

test("a damaged LZ4 batch is joined only if it still unpacks, and then to the same record", async () => {
  const batches = await singly(
    textRecords(2, (offset) => `order ${offset} has a lamp, a lamp, a chair, a chair and another lamp`),
    "lz4",
  );
  const [first, second] = batches;
  const payload = payloadOf(second.bytes);
  await check(300, fc.tuple(fc.nat(payload.length - 1), fc.nat(255)), async ([at, byte]) => {
    const damaged = { ...second, bytes: withPayload(second.bytes, Buffer.from(payload).fill(byte, at, at + 1)) };
    const { batch } = await joinBatches([first, damaged], CODEC.lz4);
    const bodies = async (...all) => (await Promise.all(all.map(recordsOf))).flat();
    if (batch) expect(await bodies(batch)).toEqual(await bodies(first, damaged));
  });
});

test("a varint's size is known before it is written", () => {
  const nearEdge = fc
    .tuple(fc.nat(48), fc.integer({ min: -2, max: 2 }), fc.constantFrom(1, -1))
    .map(([bits, step, sign]) => sign * 2 ** bits + step);
  fc.assert(
    fc.property(nearEdge, (value) => varintBytes(value) === writeVarint(Buffer.alloc(10), 0, value)),
    { numRuns: 2000 },
  );
});
