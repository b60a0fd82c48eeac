import { expect, test } from "vitest";
import { range, sum } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { MIB, readChunks } from "../support/copying.ts";
import { isSegment } from "./gateway.ts";
import { EPOCH_MS, newArchive, numbered, numbersIn, P0, run, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

const ALL = { to: Number.POSITIVE_INFINITY, bytes: MIB };
const atSecond = (second: number): number => EPOCH_MS + second * 1000;

test("a reader follows new segments, and stops where it is told to", async () => {
  const archive = await newArchive();
  const source = archive.source();
  expect(await source.read(P0, 0, ALL)).toMatchObject({ from: 0, next: 0, records: 0 });
  await writerOn(archive.connect()).store(numbered(0, 10));
  expect(numbersIn(await readChunks(source, P0, 7))).toEqual(range(0, 7));
  expect(numbersIn([await source.read(P0, 7, ALL)])).toEqual([7, 8, 9]);
  expect([await source.ageSeconds(P0, 9), await source.ageSeconds(P0, 10)]).toEqual([expect.any(Number), undefined]);
  await expect(source.read(P0, 11, ALL)).rejects.toMatchObject({ code: "topicReplaced", topic: TOPIC });
});

test.each([1, 10_000, 150_000])("chunks of %i bytes download each byte of a segment once", async (bytes) => {
  const archive = await newArchive();
  await writerOn(archive.connect()).store(numbered(0, 200, { width: 2000 }));
  const gateway = await archive.gateway();
  const chunks = await readChunks(gateway.broker.source([{ name: TOPIC }]), P0, 200, bytes);
  expect(numbersIn(chunks)).toEqual(range(0, 200));
  expect(chunks.filter((chunk) => chunk.bytes > bytes && chunk.records > 1)).toEqual([]);
  const [key = ""] = await archive.keys(".seg");
  const downloaded = sum(gateway.seen.filter(isSegment).map(({ replyBytes = 0 }) => replyBytes));
  expect(downloaded).toBe((await archive.client.get(key)).length);
});

const flipped = (bytes: Buffer, at: number): Buffer => Buffer.from(bytes.map((byte, i) => (i === at ? ~byte : byte)));

test.each<[string, (bytes: Buffer) => Buffer | undefined]>([
  ["has a wrong byte in its head", (bytes) => flipped(bytes, 22)],
  ["has a wrong byte in a record", (bytes) => flipped(bytes, bytes.length - 1)],
  ["is cut short", (bytes) => bytes.subarray(0, -1)],
  ["is empty", () => Buffer.alloc(0)],
  ["is missing", () => undefined],
])("a segment that %s is corrupt until it is put back", async (_, damage) => {
  const archive = await newArchive();
  await writerOn(archive.connect()).store(...run(3, 5));
  const [, key = ""] = await archive.keys(".seg");
  const sound = await archive.client.get(key);
  const damaged = damage(sound);
  await (damaged ? archive.client.put(key, damaged) : archive.client.delete(key));

  const source = archive.source();
  expect(await source.read(P0, 7, ALL)).toMatchObject({ corrupt: true, from: 7, next: 10, records: 0 });
  expect(numbersIn([await source.read(P0, 10, ALL)])).toEqual(range(10, 15));
  await expect(source.offsetAfter?.(P0, atSecond(7))).rejects.toThrow("choose a time before 2025-01-01T00:00:05");
  expect(await source.offsetAfter?.(P0, atSecond(4))).toBe(5);
  await archive.client.put(key, sound);
  expect(numbersIn([await source.read(P0, 7, ALL)])).toEqual([7, 8, 9]);
});

test("the blocks before a damaged one are still read", async () => {
  const archive = await newArchive();
  await writerOn(archive.connect()).store(numbered(0, 3, { width: 60_000 }));
  const [key = ""] = await archive.keys(".seg");
  await archive.client.put(key, flipped(await archive.client.get(key), 100_000));
  const source = archive.source();
  expect(numbersIn([await source.read(P0, 0, ALL)])).toEqual([0]);
  expect(await source.read(P0, 1, ALL)).toMatchObject({ corrupt: true, from: 1, next: 3 });
});

test("a point in time is found through pages, and a lost page costs only its own segments", async () => {
  const archive = await newArchive();
  await writerOn(archive.connect()).store(...run(34, 2));
  const source = archive.source();
  const found = await Promise.all([-1, 0, 20.5, 21, 64, 67].map((it) => source.offsetAfter?.(P0, atSecond(it))));
  expect(found).toEqual([0, 1, 21, 22, 65, 68]);

  const page = (await archive.keys(".json")).find((key) => key.includes("/log/")) ?? "";
  await archive.client.delete(page);
  expect(await archive.source().read(P0, 3, ALL)).toMatchObject({ corrupt: true, from: 3, next: 64 });
  const gateway = await archive.gateway();
  writerOn(gateway.broker);
  await waitFor("a sweep", () => gateway.seen.some(({ method, url }) => method === "PUT" && url.includes("manifest")));
  expect(await archive.keys(".seg")).toHaveLength(34);
});

test("an idle reader makes only conditional reads, and shares them with the lag's measurement", async () => {
  const archive = await newArchive({}, { segmentAge: "10s" });
  const gateway = await archive.gateway();
  const source = gateway.broker.source([{ name: TOPIC }]);
  await source.bounds(TOPIC);
  gateway.seen.length = 0;
  await source.bounds(TOPIC);
  await Promise.all(range(0, 20).map(() => source.read(P0, 0, ALL)));
  expect(new Set(gateway.seen.map(({ method, status }) => `${method} ${status}`))).toEqual(new Set(["GET 304"]));
  expect(gateway.seen.length).toBeLessThan(20);
});
