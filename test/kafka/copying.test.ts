import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { range, sum } from "../../common/collections.ts";
import type { NewRecord } from "../sandbox/kafka/client.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { type KafkaLink, kafkaLink, named, recordsOf, withoutOffsets } from "./harness.ts";

waitTogether(6);

const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"] as const;
const COMPACTING = { "cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0.01 };

function varied(count: number, partition = 0): NewRecord[] {
  return range(0, count).map((n) => ({
    partition,
    key: n % 5 === 0 ? null : Buffer.from([0xff, n % 256]),
    value: n % 7 === 3 ? null : `{"n":${n},"note":"${"the same words ".repeat(n % 9)}"}`,
    headers: n % 2 === 0 ? {} : { trace: `t${n}`, empty: "", none: null },
    timestamp: Date.now() - 3_600_000 - (n % 11) * 1000,
  }));
}

/** As Kafka's own client reads them, which checks every checksum. */
async function expectSameRecords({ a, b, topic }: KafkaLink, partition = 0, skipping = 0): Promise<void> {
  const [originals, copies] = await Promise.all([a, b].map(({ java }) => java.read(topic, partition)));
  expect(copies?.length).toBeGreaterThan(0);
  expect(withoutOffsets(copies ?? [])).toEqual(withoutOffsets(originals ?? []).slice(skipping));
}

test.concurrent("batches pass through in every codec, with their partition and all that a record holds", async (context) => {
  const link = await kafkaLink(context, { partitions: CODECS.length });
  const { a, b, topic } = link;
  for (const [partition, codec] of CODECS.entries()) {
    for (const count of [300, 1]) await a.java.produce(topic, varied(count, partition), codec);
  }
  await link.start();
  await link.untilCaughtUp();
  for (const [partition, codec] of CODECS.entries()) {
    await expectSameRecords(link, partition);
    const shapes = [a, b].map((side) => side.batches(topic, partition).map((it) => [it.codec, it.records, it.bytes]));
    expect(shapes[1]).toEqual(shapes[0]);
    expect(shapes[1]?.[0]?.[0]).toBe(codec);
  }
});

test.concurrent("a start inside a batch is re-encoded, in every codec", async (context) => {
  const link = await kafkaLink(context, { partitions: CODECS.length });
  const { a, b, topic } = link;
  for (const [partition, codec] of CODECS.entries()) await a.java.produce(topic, varied(3000, partition), codec);
  await a.client.deleteRecords(topic, Object.fromEntries(CODECS.map((_, partition) => [partition, 37])));
  await link.start();
  await link.untilCaughtUp();
  for (const [partition, codec] of CODECS.entries()) {
    await expectSameRecords(link, partition);
    expect(b.batches(topic, partition)).toMatchObject([{ codec, records: 3000 - 37 }]);
  }
});

test.concurrent("aborted transactions never arrive, and open ones wait", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic } = link;
  await link.start();
  const [kept, aborted, open] = await Promise.all(range(0, 3).map(() => a.client.openTransaction()));
  await kept?.send(topic, recordsOf(["kept0"]));
  await aborted?.send(topic, recordsOf(["aborted0"]));
  await kept?.send(topic, recordsOf(["kept1"]));
  await aborted?.send(topic, recordsOf(["aborted1"]));
  await aborted?.abort();
  await kept?.commit();
  await open?.send(topic, recordsOf(["late"]));
  await a.client.produce(topic, recordsOf(["plain"]));
  await link.untilSnapshot(
    "the open transaction to show as lag",
    ({ partitions, measures }) => partitions[`${topic}/0`]?.copied === 2 && (measures?.lagRecords ?? 0) >= 2,
  );
  expect(await link.values("b")).toEqual(["kept0", "kept1"]);
  await open?.commit();
  await link.drain();
  expect(await link.values("b")).toEqual(["kept0", "kept1", "late", "plain"]);
  expect(b.batches(topic).filter((it) => it.isTransactional || it.isControl)).toEqual([]);
  expect((await link.progress()).partitions[`${topic}/0`]).toMatchObject({ copied: 4, dropped: 0 });
});

test.concurrent("a compacted topic arrives with its holes closed and its tombstones kept", async (context) => {
  const link = await kafkaLink(context, { configs: COMPACTING });
  const { a, topic } = link;
  const version = (n: number) => range(0, 40).filter((key) => key % (n + 1) === 0);
  for (const [n, codec] of CODECS.entries()) {
    const records = version(n).map((key) => ({ key: `k${key}`, value: n === 4 ? null : `v${n}` }));
    await a.java.produce(topic, records, codec);
  }
  await waitFor("compaction", async () => {
    await a.client.produce(topic, recordsOf(["roll"]));
    return (await a.client.read(topic)).filter(({ key }) => String(key).startsWith("k")).length === 40;
  });
  await a.client.alterTopic(topic, { "min.compaction.lag.ms": 3_600_000 });
  await link.start();
  await link.untilCaughtUp();
  const keyed = async ({ java }: typeof a) =>
    withoutOffsets(await java.read(topic)).filter(({ key }) => String(key).startsWith("k"));
  expect(await keyed(link.b)).toEqual(await keyed(a));
  expect((await keyed(link.b)).filter(({ value }) => value === null)).toHaveLength(8);
  expect((await link.progress()).partitions[`${topic}/0`]?.dropped).toBe(0);
});

test.concurrent("append times are kept, though producers wrote others", async (context) => {
  const link = await kafkaLink(context, { configs: { "message.timestamp.type": "LogAppendTime" } });
  await link.a.java.produce(link.topic, varied(20), "lz4");
  await link.start();
  await link.untilCaughtUp();
  await expectSameRecords(link);
  expect(link.record().flow.topics[0]?.deferredSettings).toEqual({ "message.timestamp.type": "LogAppendTime" });
});

test.concurrent("a batch over the target's limit is split; one record over it blocks only its partition", async (context) => {
  const link = await kafkaLink(context, { partitions: 2 });
  const { a, b, topic } = link;
  const noise = (bytes: number, partition: number) => ({ partition, value: randomBytes(bytes) });
  await a.java.produce(
    topic,
    range(0, 40).map(() => noise(2000, 0)),
    "zstd",
  );
  await a.client.produce(topic, [noise(10, 1), noise(50_000, 1), noise(10, 1)]);
  await link.reconcile();
  await b.client.alterTopic(topic, { "max.message.bytes": 10_000 });
  await link.start();
  const { partitions } = await link.untilSnapshot(
    "one partition to block and the other to finish",
    (it) => it.partitions[`${topic}/1`]?.blocked && it.partitions[`${topic}/0`]?.next === 40,
  );
  expect(partitions[`${topic}/1`]?.blocked).toEqual({ offset: 1, reason: "recordTooLarge" });
  await expectSameRecords(link, 0);
  expect(await b.client.read(topic, 1)).toHaveLength(1);

  await b.client.alterTopic(topic, { "max.message.bytes": 100_000 });
  await link.configure({ maxBytesPerSecond: 1e9 });
  await link.untilCaughtUp();
  await expectSameRecords(link, 1);
});

test.concurrent("a refused record can be skipped, and positions still hold", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await a.client.produce(topic, [...recordsOf(["r0", "r1"]), { value: "keyless" }, ...recordsOf(["r3", "r4"])]);
  await a.client.commitOffsets(group, topic, { 0: 4 });
  await link.reconcile();
  await b.client.alterTopic(topic, { "cleanup.policy": "compact" });
  await link.start();
  const { partitions } = await link.untilSnapshot("the block", (it) => it.partitions[`${topic}/0`]?.blocked);
  expect(partitions[`${topic}/0`]?.blocked).toEqual({ offset: 2, reason: "rejectedRecord" });
  await link.configure({ skip: [{ partition: `${topic}/0`, offset: 2 }] });
  await link.drain();
  expect(await link.values("b")).toEqual(["r0", "r1", "r3", "r4"]);
  expect(await link.unread("b")).toEqual(["r4"]);
  expect((await link.progress()).partitions[`${topic}/0`]).toMatchObject({ copied: 4, skipped: 1 });
});

test.concurrent("records that age out uncopied are counted", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic } = link;
  await a.client.produce(topic, recordsOf(named("r", 0, 3)));
  await link.start();
  await link.untilCaughtUp();
  await link.stopPods();
  await a.client.produce(topic, recordsOf(named("r", 3, 10)));
  await a.client.deleteRecords(topic, { 0: 8 });
  await link.start();
  await link.untilCaughtUp();
  expect(await link.values("b")).toEqual(["r0", "r1", "r2", "r8", "r9"]);
  expect((await link.progress()).partitions[`${topic}/0`]).toMatchObject({ copied: 5, dropped: 5 });
});

test.concurrent("new topics, added partitions and changed settings are picked up", async (context) => {
  const link = await kafkaLink(context, { configs: { "min.insync.replicas": 1 } });
  const { a, b, topic, spec } = link;
  spec.topics = [`${topic}*`];
  await link.start();
  await a.client.growTopic(topic, 2);
  await a.client.alterTopic(topic, { "retention.ms": 7_200_000, "retention.bytes": 5_000_000_000 });
  await a.client.createTopic(`${topic}.eu`);
  await a.client.produce(topic, recordsOf(["grown"], 1));
  await a.client.produce(`${topic}.eu`, recordsOf(["new"]));
  await waitFor("the settings", async () => {
    await link.reconcile();
    return (await link.brokers.b.topics([topic])).get(topic)?.value?.retentionMs === 7_200_000;
  });
  await link.drain();
  expect([await link.values("b", topic, 1), await link.values("b", `${topic}.eu`)]).toEqual([["grown"], ["new"]]);
  expect(await b.client.topicConfigs(topic)).toMatchObject({ "retention.bytes": "5000000000" });
});

test.concurrent("a topic that is created again stops, and the link's other topics go on", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, spec } = link;
  spec.topics = [`${topic}*`];
  await a.client.createTopic(`${topic}.eu`);
  await a.client.produce(`${topic}.eu`, recordsOf(["first"]));
  await link.start();
  await link.drain();
  await link.stopPods();
  await a.client.deleteTopic(`${topic}.eu`);
  await a.client.createTopic(`${topic}.eu`);
  await a.client.produce(`${topic}.eu`, recordsOf(named("other", 0, 3)));
  await a.client.produce(topic, recordsOf(["goes on"]));
  await link.start();
  await link.untilCaughtUp();
  const { trouble, measures } = await link.untilSnapshot("the trouble", (it) => it.trouble);
  expect([trouble?.code, measures]).toEqual(["topicReplaced", undefined]);
  expect([await link.values("b"), await link.values("b", `${topic}.eu`)]).toEqual([["goes on"], ["first"]]);
});

test.concurrent("old timestamps on new records do not pass for lag", async (context) => {
  const link = await kafkaLink(context, { settings: { paused: {} } });
  await link.start();
  await link.untilSnapshot("a measurement", (it) => it.measures);
  await link.a.client.produce(link.topic, [{ value: "backfill", timestamp: Date.now() - 86_400_000 }]);
  const { measures } = await link.untilSnapshot("the lag", (it) => it.measures?.lagRecords === 1);
  expect(measures?.lagSeconds).toBeGreaterThan(0);
  expect(measures?.lagSeconds).toBeLessThan(3600);
});

test.concurrent("several pods share the partitions, and changing their number repeats nothing", async (context) => {
  const link = await kafkaLink(context, { partitions: 6, settings: { replicas: 3 } });
  const { a, b, topic } = link;
  for (const ordinal of range(0, 3)) await link.start(ordinal);
  let rounds = 0;
  for (const replicas of [2, 3, 1]) {
    await link.configure({ replicas });
    await waitFor(`${replicas} pods`, async () => {
      await a.client.produce(
        topic,
        range(0, 6).flatMap((index) => recordsOf([`r${rounds}`], index)),
      );
      rounds++;
      const { partitions } = await link.progress();
      return sum(Object.values(partitions).map(({ next }) => next)) > 6 * (rounds - 20) && rounds % 25 === 0;
    });
  }
  await link.drain();
  for (const index of range(0, 6))
    expect((await b.client.read(topic, index)).map(({ value }) => String(value))).toEqual(named("r", 0, rounds));
});
