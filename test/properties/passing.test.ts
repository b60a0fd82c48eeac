import fc from "fast-check";
import { expect, test } from "vitest";
import { mergingPays, shouldMerge } from "../../brokers/kafka/sink/merge.ts";
import { Batch, type Numbering, UNNUMBERED } from "../../brokers/records/batch.ts";
import { free } from "../../brokers/records/memory.ts";
import { MAX_VARINT_BYTES, VarintReader, writeVarint } from "../../brokers/records/varints.ts";

const KIB = 1024;

test("a varint of any length reads back as it was written", () => {
  const nearEdge = fc
    .tuple(fc.bigInt(0n, 63n), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n))
    .map(([bits, step, sign]) => BigInt.asIntN(64, sign * 2n ** bits + step));
  const readsBack = (value: bigint): void => {
    const bytes = Buffer.alloc(MAX_VARINT_BYTES);
    const [end, reader] = [writeVarint(bytes, 0, value), new VarintReader(bytes)];
    expect([BigInt(reader.read()), reader.at]).toEqual([value, end]);
  };
  fc.assert(fc.property(nearEdge, readsBack), { numRuns: 2000 });
});

test("a batch of any size keeps a true checksum when it is renumbered, and a damaged one stays damaged", () => {
  const size = fc.oneof(fc.nat(600), fc.nat(300 * KIB));
  const numbering = fc.record({
    producerId: fc.bigInt(-1n, 2n ** 63n - 1n),
    epoch: fc.nat(32_767),
    sequence: fc.nat(),
  });
  const holds = (bytes: number, first: Numbering, second: Numbering): void => {
    const header = { codec: 3, count: 1, baseTimestamp: 1n, maxTimestamp: 2n };
    const batch = Batch.of(Buffer.alloc(1 + bytes, "order"), header);
    batch.ready(first);
    expect([batch.flaw(), batch.numbering]).toEqual([undefined, first]);
    batch.payload[bytes] ^= 1;
    batch.ready(second);
    expect(batch.flaw()).toBe("fails its checksum");
  };
  fc.assert(fc.property(size, numbering, numbering, holds));
  const numbered = { producerId: 7n, epoch: 1, sequence: 2 };
  holds(17 * KIB * KIB, numbered, UNNUMBERED);
});

test("freeing a buffer empties its views, and a view cannot free what it shares", () => {
  const whole = Buffer.alloc(64 * KIB);
  const half = whole.subarray(32 * KIB);
  free(half);
  expect(whole.length).toBe(64 * KIB);
  free(whole);
  expect([whole.length, half.length]).toEqual([0, 0]);
});

test.for([
  { what: "full batches on a long path", bytes: 16 * KIB, waiting: 200, roundTripMs: 100, merges: true },
  { what: "full batches that one core sends faster", bytes: 16 * KIB, waiting: 200, roundTripMs: 10, merges: false },
  { what: "a backlog of tiny batches", bytes: KIB, waiting: 200, roundTripMs: 0, merges: true },
  { what: "tiny batches that are keeping up", bytes: KIB, waiting: 5, roundTripMs: 100, merges: false },
])("merging $what: $merges", ({ bytes, waiting, roundTripMs, merges }) => {
  expect(mergingPays(bytes, waiting, { msPerBatch: roundTripMs / 5, partitions: 12 })).toBe(merges);
});

test.for([
  { what: "an uncompressed backlog", codec: 0, waiting: 16, merges: true },
  { what: "uncompressed batches that are keeping up", codec: 0, waiting: 5, merges: false },
  { what: "a compressed backlog", codec: 3, waiting: 16, merges: false },
])("on a short path, merging $what: $merges", ({ codec, waiting, merges }) => {
  const { bytes } = Batch.of(Buffer.alloc(16 * KIB), { codec, count: 1, baseTimestamp: 0n, maxTimestamp: 0n });
  const batch = { bytes, offsets: [{ from: 0, to: 1 }] };
  expect(shouldMerge(batch, waiting, { msPerBatch: 0.1, partitions: 12 })).toBe(merges);
});
