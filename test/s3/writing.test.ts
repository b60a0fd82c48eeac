import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { MIB } from "../support/copying.ts";
import { isManifestWrite, isSegment } from "./gateway.ts";
import { newArchive, numbered, numbersIn, P0, run, specOf, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

test("chunks are gathered until a segment is large enough, or is flushed", async () => {
  const archive = await newArchive({}, { segmentAge: "10m", segmentBytes: 2000 });
  const { write, sink } = writerOn(archive.connect());
  const writes = range(0, 3).map((n) => write(numbered(n * 10, n * 10 + 10, { width: 100 })));
  await writes[1];
  expect(await archive.numbers()).toEqual(range(0, 20));
  expect(sink.stored()).toBe(20);
  sink.gathering?.flush(P0);
  await writes[2];
  expect(await archive.numbers()).toEqual(range(0, 30));
  expect(await archive.keys(".seg")).toHaveLength(2);
});

test("a small segment goes by its age, and a chunk without records makes none", async () => {
  const archive = await newArchive();
  const { write } = writerOn(archive.connect());
  await write({ ...numbered(0, 0), next: 5, dropped: 5 });
  await Promise.all([write(numbered(5, 7)), write(numbered(7, 9))]);
  expect(await archive.numbers()).toEqual([5, 6, 7, 8]);
  expect(await archive.keys(".seg")).toHaveLength(1);
});

test("a writer that dies between segment and manifest leaves an orphan, which its successor collects", async () => {
  const archive = await newArchive();
  const gateway = await archive.gateway();
  const dying = writerOn(gateway.broker);
  await dying.store(numbered(0, 5));
  gateway.rule = (seen) => (isManifestWrite(seen) ? "dropRequest" : undefined);
  const lost = dying.write(numbered(5, 10));
  await waitFor("two tries", () => dying.troubles.length >= 2);
  dying.sink.close();
  await expect(lost).rejects.toThrow("closed");
  expect(await archive.keys(".seg")).toHaveLength(2);
  expect(await archive.numbers()).toEqual(range(0, 5));

  await writerOn(archive.connect()).store(numbered(3, 12));
  writerOn(archive.connect());
  await waitFor("the orphan to go", async () => (await archive.keys(".seg")).length === 2);
  expect(await archive.numbers()).toEqual(range(0, 12));
});

test("a segment whose writer is only slow is not taken for an orphan", async () => {
  const archive = await newArchive();
  await writerOn(archive.connect()).store(numbered(0, 5));
  const [slow, sweeping] = [await archive.gateway(), await archive.gateway()];
  const swept = () => waitFor("a sweep", () => sweeping.seen.some((seen) => isManifestWrite(seen) && seen.status));
  slow.rule = async (seen) => void (isManifestWrite(seen) && (await swept()));
  const written = writerOn(slow.broker).write(numbered(5, 10));
  await waitFor("the upload", () => slow.seen.some((seen) => isSegment(seen) && seen.status));
  writerOn(sweeping.broker);
  await written;
  expect(await archive.numbers()).toEqual(range(0, 10));
  expect(await archive.keys(".seg")).toHaveLength(2);
});

test("a manifest write whose answer is lost is not made twice", async () => {
  const archive = await newArchive();
  const gateway = await archive.gateway();
  gateway.rule = (seen) => (isManifestWrite(seen) ? "dropReply" : undefined);
  const writer = writerOn(gateway.broker);
  await writer.store(numbered(0, 5));
  expect(await archive.numbers()).toEqual(range(0, 5));
  expect(writer.troubles.map((error) => error?.code)).toEqual(["unavailable", undefined]);
});

test("a zombie and its successor, cutting their chunks differently, store each record once", async () => {
  const archive = await newArchive();
  await Promise.all([run(30, 4), run(24, 5), run(40, 3)].map((chunks) => writerOn(archive.connect()).store(...chunks)));
  expect(await archive.numbers()).toEqual(range(0, 120));
});

test("two links into one partition each keep their order", async () => {
  const archive = await newArchive();
  await Promise.all([0, 1000].map((plus) => writerOn(archive.connect(), `link-${plus}`).store(...run(20, 3, plus))));
  const numbers = await archive.numbers();
  expect(numbers.filter((n) => n < 1000)).toEqual(range(0, 60));
  expect(numbers.filter((n) => n >= 1000)).toEqual(range(1000, 1060));
});

test("the connection of a write that is meant to be refused is not used again", async () => {
  const gateway = await (await newArchive()).gateway();
  await writerOn(gateway.broker).store(numbered(0, 5));
  const connections = (status: number) =>
    gateway.seen.filter((seen) => seen.status === status).map((seen) => seen.headers.connection);
  expect(connections(412).slice(0, 2)).toEqual(["close", "close"]);
  expect(connections(200)).toContain("keep-alive");
});

test("throttling is reported with its delay, and retried", async () => {
  const archive = await newArchive();
  const gateway = await archive.gateway();
  const refusals = [
    { status: 503, code: "SlowDown", headers: { "retry-after": "1" } },
    { status: 429, code: "TooManyRequests" },
  ];
  gateway.rule = (seen) => (isSegment(seen) ? refusals.shift() : undefined);
  const writer = writerOn(gateway.broker);
  await writer.store(numbered(0, 5));
  expect(writer.troubles).toMatchObject([{ code: "throttled", retryAfterMs: 1000 }, { code: "throttled" }, undefined]);
  expect(await archive.numbers()).toEqual(range(0, 5));
});

test("nothing is written to a topic of another incarnation", async () => {
  const archive = await newArchive();
  const { write, troubles } = writerOn(archive.connect(), "link/1", "0123456789abcdef");
  write(numbered(0, 5)).catch(() => undefined);
  await waitFor("the upload and the upkeep to fail", () => troubles.length >= 2);
  expect(troubles.map((error) => error?.code)).toEqual(["topicReplaced", "topicReplaced"]);
  expect(await archive.keys(".seg")).toEqual([]);
});

test("an idle sink trims the manifest before it deletes, pages too, and a reader is told what it missed", async () => {
  const archive = await newArchive();
  const source = archive.source();
  await writerOn(archive.connect()).store(...run(34, 2));
  expect(numbersIn([await source.read(P0, 0, { to: 68, bytes: MIB })])).toEqual([0, 1]);
  await archive.connect().ensureTopic(specOf({ retentionMs: 1 }));
  const gateway = await archive.gateway();
  writerOn(gateway.broker);
  await waitFor("an empty log", async () => !(await archive.keys()).some((key) => key.includes("/log/")));
  const changes = gateway.seen.filter((seen) => isManifestWrite(seen) || seen.method === "DELETE");
  expect(changes.map(({ method }) => method)).toEqual(["PUT", ...range(0, 35).map(() => "DELETE")]);
  expect(await source.bounds(TOPIC)).toEqual({ [P0]: { oldest: 68, end: 68 } });
  expect(await source.read(P0, 2, { to: 100, bytes: MIB })).toMatchObject({ next: 68, dropped: 66, records: 0 });
});
