import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PositionArchiver } from "../../brokers/s3/copy/position-archiver.ts";
import { decodeDocument, positionsSchema } from "../../brokers/s3/format/documents.ts";
import { positionsKey } from "../../brokers/s3/format/keys.ts";
import { appended, EMPTY_MANIFEST } from "../../brokers/s3/format/manifest.ts";
import { Partition } from "../../brokers/s3/partition.ts";
import { archivedOffset, expirePositions, positionsAt, storePositions } from "../../brokers/s3/positions.ts";
import type { Store } from "../../brokers/s3/store/store.ts";
import { range } from "../../common/collections.ts";
import { inRepository } from "../sandbox/repository.ts";

function emptyPartition() {
  const objects = new Map<string, Buffer>();
  const store = {
    urlOf: (key: string) => key,
    put: async (key: string, bytes: Buffer) => void objects.set(key, bytes),
    get: async (key: string) => ({ bytes: objects.get(key) }),
    delete: async (key: string) => void objects.delete(key),
    async *list(_: string, { after = "" }) {
      yield [...objects.keys()].sort().flatMap((key) => (key > after ? { key } : []));
    },
  };
  return new Partition(store as unknown as Store, { name: "orders", id: "0123456789abcdef" }, 0);
}

/** Each segment is its records' offsets on the origin. The first `unmarked` are as an earlier release stored them. */
function translator(segments: number[][], unmarked = 0) {
  let manifest = EMPTY_MANIFEST;
  for (const [index, offsets] of segments.entries()) {
    const next = Math.max(...offsets) + 1;
    const span = { from: manifest.end, next: manifest.end + offsets.length };
    const rest = { level: 0, id: "", bytes: 1, crc: 0, headBytes: 1, firstTimestampMs: 0, maxTimestampMs: 0 };
    const ref = { ...span, ...rest, storedAtMs: 0, originNext: index < unmarked ? undefined : next };
    manifest = appended(manifest, ref, { name: "link", origin: { topic: "orders", id: "1" }, next }).manifest;
  }
  return (position: number) => archivedOffset(emptyPartition(), manifest, position);
}

const GAPPED = [[10, 11, 14], [15, 20, 21], [30], [31, 32, 33]];

test.each(range(0, 5))("no position passes an unread record, with %i segments of an earlier release", async (old) => {
  for (const position of range(0, 40)) {
    const read = GAPPED.flat().filter((offset) => offset < position).length;
    const offset = await translator(GAPPED, old)(position);
    expect(offset).toBeLessThanOrEqual(read);
    expect(offset).toBeGreaterThanOrEqual(0);
  }
});

test("a position is exact unless a gap follows it in its segment, and then goes back no further than the segment", async () => {
  const translated = await Promise.all([0, 14, 15, 16, 21, 22, 32, 34, 99].map(translator(GAPPED)));
  expect(translated).toEqual([0, 2, 3, 3, 5, 6, 8, 10, 10]);
  expect(await translator(GAPPED, 4)(32)).toBe(8);
});

test("positions are found by time, and expiry keeps those that were in force", async () => {
  const partition = emptyPartition();
  for (const atMs of [100, 200, 300])
    await storePositions(partition, atMs, new Map([["billing", { offset: atMs, metadata: null }]]));
  const offsets = () =>
    Promise.all(
      [99, 199, 200, 299, undefined].map(async (ms) => (await positionsAt(partition, ms)).get("billing")?.offset),
    );
  expect(await offsets()).toEqual([undefined, 100, 200, 200, 300]);
  await expirePositions(partition, 250);
  expect(await offsets()).toEqual([undefined, undefined, 200, 200, 300]);
});

test("the positions that a topic's deletion takes from its origin stay in the archive", async () => {
  const partition = emptyPartition();
  const manifest = { ...EMPTY_MANIFEST, end: 9 };
  partition.manifest = async () => ({ value: manifest, etag: "1" });
  let nowMs = 0;
  const io = { own: ["orders/0"], everyMs: 0, nowMs: () => ++nowMs, find: async () => partition, onTrouble() {} };
  const archiver = new PositionArchiver(io);
  for (const names of [["billing", "shipping"], ["billing"], []]) {
    const groups = new Map(names.map((name) => [name, { "orders/0": { offset: 9, metadata: null } }]));
    await archiver.position({ groups, offsets: {}, bounds: {}, asOfMs: 0 }).apply({}, false);
  }
  expect([...(await positionsAt(partition)).keys()]).toEqual(["billing", "shipping"]);
});

test("stored positions open whole, under a key that never changes", () => {
  const bytes = readFileSync(inRepository("test/formats/samples/bucket/positions.json"));
  expect({ format: 1, ...decodeDocument(bytes, positionsSchema, "sample") }).toEqual(JSON.parse(bytes.toString()));
  expect(positionsKey("0/", Date.UTC(2025, 0, 1))).toBe("0/positions/998264310399999.json");
});
