import fc from "fast-check";
import { expect, test } from "vitest";
import { BrokerError } from "../../brokers/api/model/errors.ts";
import { PendingBatches } from "../../brokers/kafka/sink/pending-batches.ts";
import { selectCommitted } from "../../brokers/kafka/source/committed.ts";
import { Batch, splitBatches } from "../../brokers/records/batch.ts";
import { batchOf, codecOf } from "../../brokers/records/batches.ts";
import { decode } from "../../brokers/records/decode.ts";
import { APPEND_TIME, FORMS, form, log, payloadOf, read, withPayload, write } from "./batches.ts";
import { check } from "./check.ts";

const spanOf = (batches) => ({ from: batches[0][0].offset, to: batches.at(-1).at(-1).offset + 1 });
const writeAll = (batches, name, flags = 0) => Promise.all(batches.map((it) => write(it, name, flags)));
const select = (bytes, span, highWatermark = span.to) =>
  selectCommitted("t/0", { batches: splitBatches(bytes), aborted: [], highWatermark, askedAtMs: 0 }, span, () => false);

/** Vitest compares buffers a byte at a time. */
const shown = (records) =>
  records.map(({ offset, time, key, value, headers }) =>
    [offset, time, key?.toString("hex") ?? "null", value?.toString("hex") ?? "null", JSON.stringify(headers)].join(),
  );

function refused(error) {
  expect(error).toBeInstanceOf(BrokerError);
  expect(error.code).toBe("refused");
  expect(error.message).toMatch(/^The batch at offset \d+ [\w ./:]+$/);
}

test("any part of a log is copied as kafkajs wrote it, in its codec", () =>
  check(50, fc.tuple(log, form, fc.nat(6), fc.nat(6), fc.boolean()), async ([batches, name, skip, cut, appended]) => {
    const whole = spanOf(batches);
    const from = Math.min(whole.from + skip, whole.to - 1);
    const to = Math.max(from + 1, whole.to - cut);
    const bytes = Buffer.concat(await writeAll(batches, name, appended ? APPEND_TIME : 0));
    const selection = await select(bytes, { from, to }, whole.to);
    const stamped = (all) => all.map((it) => ({ ...it, time: Math.max(...all.map(({ time }) => time)) }));
    const wanted = (appended ? batches.map(stamped) : batches)
      .flat()
      .filter((it) => it.offset >= from && it.offset < to);
    expect(shown(await read(selection.batches))).toEqual(shown(wanted));
    expect(selection.next).toBe(to);
    for (const batch of selection.batches) expect(codecOf(batch)).toBe(FORMS[name].codec);
  }));

test("merging, halving, trimming and changing the codec keep every record", () => {
  const path = fc.record({
    msPerBatch: fc.constantFrom(0, 1000),
    partitions: fc.constant(1),
    maxBytes: fc.constantFrom(100, 2000, 1e6),
  });
  return check(50, fc.tuple(log, form, path, fc.boolean(), fc.nat(3)), async ([batches, name, path, refuse, trim]) => {
    const span = spanOf(batches);
    const outbox = new PendingBatches();
    outbox.batches.push(...(await select(Buffer.concat(await writeAll(batches, name)), span)).batches);
    if (refuse) outbox.refuseCodec(outbox.batches[0]);
    await outbox.trimBelow(span.from + trim);
    for (let index = 0; index < outbox.batches.length; index++) {
      const sent = new Batch((await outbox.shape(index, path)).bytes);
      expect(sent.count === 1 || sent.bytes.length <= path.maxBytes).toBe(true);
      sent.ready({ producerId: 7n, epoch: 1, sequence: index });
      expect(sent.bytes.equals(withPayload(sent.bytes, payloadOf(sent.bytes)))).toBe(true);
    }
    const wanted = [batches[0].filter(({ offset }) => offset >= span.from + trim), ...batches.slice(1)].flat();
    expect(shown(await read(outbox.batches))).toEqual(shown(wanted));
  });
});

test("every 64-bit timestamp survives encoding", () => {
  const times = fc.array(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), { minLength: 1 });
  return check(50, fc.tuple(times, fc.nat(4)), async ([times, codec]) => {
    const records = times.map((timestamp, offset) => ({ offset, timestamp, body: Buffer.from([1, 1, 0]) }));
    expect(await decode(new Batch((await batchOf(records, codec)).bytes))).toEqual(records);
  });
});

test("a fetch that is cut anywhere gives the batches before the cut", () =>
  check(25, fc.tuple(log, form, fc.nat()), async ([batches, name, at]) => {
    const written = await writeAll(batches, name);
    const bytes = Buffer.concat(written);
    const cut = at % bytes.length;
    const whole = batches.filter((_, index) => Buffer.concat(written.slice(0, index + 1)).length <= cut);
    const selection = await select(bytes.subarray(0, cut), spanOf(batches));
    expect(shown(await read(selection.batches))).toEqual(shown(whole.flat()));
  }));

test("a flipped bit never gives a wrong record, or passes one over", () =>
  check(75, fc.tuple(log, form, fc.oneof(fc.nat(60), fc.nat()), fc.nat(7)), async ([batches, name, at, bit]) => {
    const bytes = Buffer.concat(await writeAll(batches, name));
    // The offset has the next test.
    bytes[8 + (at % (splitBatches(bytes)[0].bytes.length - 8))] ^= 1 << bit;
    const selection = await select(bytes, spanOf(batches)).catch(refused);
    if (!selection) return;
    const passed = batches.flat().filter(({ offset }) => offset < selection.next);
    expect(shown(await read(selection.batches))).toEqual(shown(passed));
  }));

test("a batch whose offset is outside the log is refused", () => {
  const outside = fc.oneof(
    fc.bigInt({ min: -(2n ** 63n), max: -1n }),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n }),
  );
  return check(15, fc.tuple(log, fc.option(outside)), async ([batches, offset]) => {
    const [bytes, span] = [await write(batches[0]), spanOf(batches)];
    bytes.writeBigInt64BE(offset ?? BigInt(span.to + 1));
    await expect(select(bytes, span)).rejects.toThrow("has impossible offsets");
  });
});

test("damage under a true checksum is refused, or gives the stated number of records in order", () => {
  const edits = fc.array(fc.tuple(fc.oneof(fc.nat(20), fc.nat()), fc.nat(255)), { maxLength: 3 });
  return check(
    250,
    fc.tuple(log, form, edits, fc.option(fc.nat(), { freq: 2 })),
    async ([[records], name, edits, cut]) => {
      const bytes = await write(records, name);
      const payload = payloadOf(bytes);
      for (const [at, value] of edits) payload[at % payload.length] = value;
      const damaged = withPayload(bytes, payload.subarray(0, cut === null ? undefined : cut % payload.length));
      const decoded = await decode(new Batch(damaged)).catch(refused);
      if (!decoded) return;
      expect(decoded.length).toBe(records.length);
      for (const [index, { offset }] of decoded.entries()) {
        expect(offset).toBeGreaterThan(decoded[index - 1]?.offset ?? records[0].offset - 1);
        expect(offset).toBeLessThanOrEqual(records.at(-1).offset);
      }
    },
  );
});
