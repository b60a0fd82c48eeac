import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { PendingBatches } from "../../brokers/kafka/sink/pending-batches.ts";
import { selectCommitted } from "../../brokers/kafka/source/committed.ts";
import { Batch } from "../../brokers/records/batch.ts";
import { batchOf } from "../../brokers/records/batches.ts";
import { decode, MAX_RECORDS } from "../../brokers/records/decode.ts";
import { APPEND_TIME, FORMS, withPayload, write } from "./batches.ts";

const MIB = 2 ** 20;
const hex = (text) => Buffer.from(text, "hex");
const times = (count, part) => Buffer.alloc(count * part.length, part);
const one = (offset, size) => [{ offset, time: 0, key: null, value: Buffer.alloc(size), headers: {} }];
const small = await write(one(0, 1));
const holding = (codec, payload) => new Batch(withPayload(small, payload, codec));
const zeros = (name) => FORMS[name].pack(Buffer.alloc(MIB));

/** By the process's high-water mark. Unpacking any of these bombs would raise it by more than is allowed. */
async function refusedInBoundedMemory(batch, why) {
  const before = process.resourceUsage().maxRSS;
  await expect(decode(batch)).rejects.toMatchObject({ code: "refused", message: expect.stringContaining(why) });
  expect((process.resourceUsage().maxRSS - before) / 1024).toBeLessThan(128);
}

test.for([
  ["gzip", 1, () => times(1024, zeros("gzip"))],
  ["snappy", 2, () => Buffer.concat([hex("81808080010000"), times(4 * MIB, hex("fe0100"))])],
  ["Xerial's snappy", 2, () => Buffer.concat([zeros("xerial"), times(255, zeros("xerial").subarray(16))])],
  ["lz4 in many frames", 3, () => times(1024, zeros("lz4"))],
  [
    "lz4 in one match",
    3,
    () => Buffer.concat([hex("04224d18607073060020001f000100"), times(2 * MIB, hex("ff")), hex("000000000000")]),
  ],
  ["zstd in many frames", 4, () => times(1024, zeros("zstd"))],
  [
    "zstd of no stated size",
    4,
    () => Buffer.concat([hex("28b52ffd0058"), times(8192, hex("02001000")), hex("03001000")]),
  ],
])("a bomb in %s is refused", ([, codec, payload]) =>
  refusedInBoundedMemory(holding(codec, payload()), "unpacks to more than 32 MiB"),
);

test.for([
  ["snappy that claims 4 GiB", 2, hex("ffffffff0f0000")],
  ["zstd that claims 2 GiB", 4, hex("28b52ffda0ffffff7f0b000000")],
  [
    "zstd with a window of 1 GiB",
    4,
    Buffer.concat([hex("28b52ffd00a0"), times(1000, hex("0a000000")), hex("0b000000")]),
  ],
  ["millions of records under a count of one", 1, FORMS.gzip.pack(times(4 * MIB, hex("06000000")))],
  ["a number that never ends", 0, times(MIB, hex("ff"))],
  ["an unknown codec", 7, hex("00")],
])("%s is refused", ([, codec, payload]) => refusedInBoundedMemory(holding(codec, payload), "cannot be decoded"));

test("too many records are refused before any is read", () => {
  const batch = holding(0, hex("00"));
  batch.bytes.writeInt32BE(MAX_RECORDS + 1, 57);
  return refusedInBoundedMemory(batch, "more than 250000 records");
});

test("a large batch that does not compress is encoded as zstd in bounded memory", async () => {
  const [body, before] = [randomBytes(8 * MIB), process.resourceUsage().maxRSS];
  const { bytes } = await batchOf([{ offset: 0, timestamp: 0n, body }], 4);
  expect((process.resourceUsage().maxRSS - before) / 1024).toBeLessThan(128);
  expect((await decode(new Batch(bytes)))[0].body.equals(body)).toBe(true);
});

test("a fetch of batches that unpack to a great deal is taken a part at a time", async () => {
  const bytes = await write(one(0, 12 * MIB), "zstd", APPEND_TIME);
  const batches = Array.from({ length: 100 }, (_, offset) => {
    const copy = Buffer.from(bytes);
    copy.writeBigInt64BE(BigInt(offset));
    return new Batch(copy);
  });
  const fetched = { batches, aborted: [], highWatermark: 100, askedAtMs: 0 };
  expect((await selectCommitted("t/0", fetched, { from: 0, to: 100 }, () => false)).next).toBe(3);
});

test.for([
  ["that unpack to a great deal", () => write(one(0, 5 * MIB), "zstd")],
  ["that cannot be decoded", () => holding(4, times(1024, zeros("zstd"))).bytes],
])("small batches %s are sent as they are, not merged", async ([, make]) => {
  const [pending, bytes] = [new PendingBatches(), await make()];
  for (let from = 0; from < 100; from++) pending.batches.push({ bytes, offsets: [{ from, to: from + 1 }] });
  expect((await pending.shape(0, { msPerBatch: 1000, partitions: 1, maxBytes: 8 * MIB })).bytes).toBe(bytes);
});
