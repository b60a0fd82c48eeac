// What the contract does not ask of a log, read and written with the driver's own client and codecs.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { findEpochEnds } from "../../brokers/kafka/client/epoch-ends.ts";
import { listOffsets } from "../../brokers/kafka/client/offsets.ts";
import { Producer } from "../../brokers/kafka/client/producer.ts";
import { FetchSession } from "../../brokers/kafka/client/watch/fetch-session.ts";
import { errorId, type KafkaError } from "../../brokers/kafka/protocol/errors.ts";
import { type AskedPartition, FETCH, type FetchAsk } from "../../brokers/kafka/protocol/fetch.ts";
import { splitBatches } from "../../brokers/records/batch.ts";
import { decode } from "../../brokers/records/decode.ts";
import { bodyOf, CODEC, encodeRecords, keyAndValueIn } from "../../brokers/records/records.ts";
import { range } from "../../common/collections.ts";
import { required } from "../../common/required.ts";
import { onMemoryKafka, type Subject } from "./harness.ts";

const T = { name: "t" };
const DAY_MS = 86_400_000;

const sessionOf = async ({ client }: Subject) => client.session(await client.leader(T, 0), "fetch");

/** Resolves with the batch's offset, or the name of the error. */
async function write({ client }: Subject, sequence: number, epoch = 0, ageMs = 0): Promise<number | string> {
  const record = { timestamp: BigInt(Date.now() - ageMs), body: bodyOf(Buffer.from("k"), Buffer.from("v")) };
  const batch = (await encodeRecords([record], CODEC.gzip)).ready({ producerId: 77n, epoch, sequence });
  const sent = new Producer(client, "produce", 1).send(await client.leader(T, 0), "t/0", batch, 1);
  return sent.catch((error: KafkaError) => error.id);
}

async function fetch(subject: Subject, asked: Partial<AskedPartition>, ask: Partial<FetchAsk> = {}) {
  const partitions = [{ topic: "t", index: 0, from: 0, bytes: 1e6, ...asked }];
  const whole = { waitMs: 0, bytes: 1e6, committed: true, partitions, ...ask };
  return required((await (await sessionOf(subject)).call(FETCH, whole)).partitions[0], "the partition");
}

async function offsetsOf({ client }: Subject): Promise<Record<string, number | undefined>> {
  const topics = [await client.topic(T)];
  const found: Record<string, number | undefined> = {};
  for (const which of ["oldest", "stable", "end", "written"] as const)
    found[which] = (await listOffsets(client, topics, which)).offsets["t/0"];
  return found;
}

/** Each batch of the first segment, as its offsets and its records. */
async function firstSegment(subject: Subject): Promise<string[]> {
  const described = splitBatches((await fetch(subject, {})).records).map(async (batch) => {
    const records = (await decode(batch)).map(({ body }) => keyAndValueIn(body));
    const content = batch.is("control") ? records.map(() => "marker") : records.map((it) => `${it.key}=${it.value}`);
    return [`${batch.offset}-${batch.next}`, batch.flaw() ?? [], content].flat().join(" ");
  });
  return Promise.all(described);
}

test("a producer's last five batches are known again, a gap is refused, and a new epoch begins at zero", () =>
  onMemoryKafka(async (it) => {
    for (const n of range(0, 6)) expect(await write(it, 10 + n)).toBe(n);
    expect(await write(it, 11)).toBe(1);
    for (const sequence of [10, 17]) expect(await write(it, sequence)).toBe("OUT_OF_ORDER_SEQUENCE_NUMBER");
    expect(await write(it, 16, 1)).toBe("OUT_OF_ORDER_SEQUENCE_NUMBER");
    expect(await write(it, 0, 1)).toBe(6);
    expect(await write(it, 16, 0)).toBe("INVALID_PRODUCER_EPOCH");
  }));

test("a sequence wraps, and a producer whose last batch is a day old is forgotten", () =>
  onMemoryKafka(async (it) => {
    expect([await write(it, 2 ** 31 - 1), await write(it, 0, 0, DAY_MS)]).toEqual([0, 1]);
    it.kafka.state.runBackgroundTasks();
    expect(await write(it, 0)).toBe(2);
  }));

test("an open transaction holds the last stable offset until it times out, and is then listed as aborted", () =>
  onMemoryKafka(async (it) => {
    it.app.produce("t", 0, [{ value: "plain" }]);
    const transaction = it.app.begin("tx", 5000);
    transaction.produce("t", 0, [{ value: "doomed" }]);
    expect(await offsetsOf(it)).toMatchObject({ stable: 1, end: 2 });
    const woken = await fetch(it, { from: 1 }, { waitMs: 10_000 });
    expect(woken).toMatchObject({ stableEnd: 3, aborted: [{ producerId: 0n, firstOffset: 1 }] });
    expect(splitBatches(woken.records).map((batch) => batch.is("control"))).toEqual([false, true]);
    expect(() => transaction.end("commit")).toThrow("INVALID_PRODUCER_EPOCH");
    expect(it.app.read("t", 0).map(({ value }) => String(value))).toEqual(["plain"]);
  }));

test("stalled followers hold the high watermark, and a write that times out stays in the log", () =>
  onMemoryKafka(async (it) => {
    it.kafka.log("t").stallFollowers(true);
    expect(await write(it, 0)).toBe("REQUEST_TIMED_OUT");
    expect(await offsetsOf(it)).toMatchObject({ end: 0, written: 1 });
    const repeated = write(it, 0);
    await sleep(1000);
    it.kafka.log("t").stallFollowers(false);
    expect([await repeated, await offsetsOf(it)]).toMatchObject([0, { end: 1, written: 1 }]);
  }));

test("compaction keeps offsets, drops aborted records, and drops tombstones and markers only after their horizon", () =>
  onMemoryKafka(async (it) => {
    const { app, kafka } = it;
    kafka.log("t").settings.change({ "cleanup.policy": "compact" });
    app.produce(
      "t",
      0,
      [..."abc"].map((key) => ({ key, value: "1" })),
      "gzip",
    );
    const transaction = app.begin("tx");
    transaction.produce("t", 0, [{ key: "c", value: "aborted" }]);
    transaction.end("abort");
    app.produce("t", 0, [{ key: "a", value: null }]);
    app.produce("t", 0, [{ key: "b", value: "2" }]);
    kafka.log("t").roll();
    app.produce("t", 0, [{ key: "b", value: "active" }]);

    kafka.state.runBackgroundTasks();
    expect(await firstSegment(it)).toEqual(["0-3 c=1", "3-4", "4-5 marker", "5-6 a=null", "6-7 b=2"]);
    for (const _day of [1, 2, 3]) {
      await sleep(DAY_MS);
      kafka.state.runBackgroundTasks();
      kafka.state.runBackgroundTasks();
    }
    expect(await firstSegment(it)).toEqual(["0-3 c=1", "6-7 b=2"]);
    expect(() => app.deleteRecords("t", 0, 1)).toThrow("POLICY_VIOLATION");
  }));

test("a purge may cut a batch, and retention takes whole segments, the active one too", () =>
  onMemoryKafka(async (it) => {
    const { app, kafka } = it;
    kafka.log("t").settings.change({ "retention.ms": "10000", "segment.ms": "1000" });
    app.produce("t", 0, [{ value: "0" }, { value: "1" }]);
    app.deleteRecords("t", 0, 1);
    expect(errorId((await fetch(it, { from: 0 })).errorCode)).toBe("OFFSET_OUT_OF_RANGE");
    expect(splitBatches((await fetch(it, { from: 1 })).records)[0]?.offset).toBe(0);
    await sleep(6000);
    app.produce("t", 0, [{ value: "2" }]);
    for (const oldest of [2, 3]) {
      await sleep(6000);
      kafka.state.runBackgroundTasks();
      expect(await offsetsOf(it)).toMatchObject({ oldest, end: 3 });
    }
  }));

test("after an unclean election the old epoch ends at the cut, and the producer's lost batches are unknown", () =>
  onMemoryKafka(async (it) => {
    for (const n of range(0, 3)) await write(it, n);
    it.kafka.electUnclean("t", 0, 1);
    it.app.produce("t", 0, [{ value: "x" }, { value: "y" }, { value: "z" }]);
    const { ends } = await findEpochEnds(it.client, [await it.client.topic(T)], { "t/0": 0 });
    expect(ends).toEqual({ "t/0": { version: 0, offset: 1 } });
    expect(errorId((await fetch(it, { leaderEpoch: 0 })).errorCode)).toBe("FENCED_LEADER_EPOCH");
    expect([await write(it, 3), await write(it, 1)]).toEqual(["OUT_OF_ORDER_SEQUENCE_NUMBER", 4]);
  }));

test("only a reply's first batch may exceed its limit, and a later one is cut short", () =>
  onMemoryKafka(async (it) => {
    for (const index of [0, 0, 1]) it.app.produce("t", index, [{ value: "x".repeat(100) }]);
    const size = required(it.kafka.log("t").batches[0], "a batch").bytes.length;
    const partitions = [0, 1].map((index) => ({ topic: "t", index, from: 0, bytes: 1 }));
    const reply = await (await sessionOf(it)).call(FETCH, { waitMs: 0, bytes: 1e6, committed: false, partitions });
    expect(reply.partitions.map(({ records }) => records.length)).toEqual([size, 0]);
    expect((await fetch(it, { bytes: size + 20 })).records).toHaveLength(size + 20);
  }));

test("a fetch session names only the partitions with news, and all of them again after an eviction", () =>
  onMemoryKafka(async (it) => {
    const [session, connection] = [new FetchSession(), await sessionOf(it)];
    for (const index of [0, 1]) session.set(`t/${index}`, { topic: "t", index, from: 0, bytes: 1000 });
    const named = async () =>
      (await session.fetch(connection, { waitMs: 0, bytes: 1e6, committed: true })).partitions.map((p) => p.index);
    expect([await named(), await named()]).toEqual([[0, 1], []]);
    it.app.produce("t", 1, [{ value: "x" }]);
    expect(await named()).toEqual([1]);
    it.kafka.brokers[0]?.fetchSessions.evictAll();
    expect(await named()).toEqual([0, 1]);
  }));
