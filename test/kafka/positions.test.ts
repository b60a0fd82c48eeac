import { expect, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import type { TestKafka } from "../support/kafka.ts";
import { type KafkaLink, kafkaLink, named, recordsOf } from "./harness.ts";

waitTogether(6);

/** Each value in a transaction of its own, with an aborted one after every third: a gap follows every record. */
async function produceWithGaps({ client }: TestKafka, topic: string, values: string[]): Promise<void> {
  const inTransaction = async (value: string, end: "commit" | "abort") => {
    const transaction = await client.openTransaction();
    await transaction.send(topic, recordsOf([value]));
    await transaction[end]();
  };
  for (const [index, value] of values.entries()) {
    await inTransaction(value, "commit");
    if (index % 3 === 2) await inTransaction("aborted", "abort");
  }
}

/** Commits a group just before this value, or just after it. */
async function commitAt({ client }: TestKafka, { topic }: KafkaLink, group: string, value: string, past = 0) {
  const offset = (await client.read(topic)).find((it) => String(it.value) === value)?.offset ?? Number.NaN;
  await client.commitOffsets(group, topic, { 0: offset + past });
}

const untilUnread = (link: KafkaLink, on: "a" | "b", values: string[]) =>
  waitFor(`${values} to be unread on ${on}`, async () => String(await link.unread(on)) === String(values));

test.concurrent("groups resume at their next record through three moves, whatever the gaps", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  const [slow, quick] = [`${group}-slow`, `${group}-quick`];
  await produceWithGaps(a, topic, named("a", 0, 8));
  await commitAt(a, link, slow, "a2", 1);
  await commitAt(a, link, quick, "a7", 1);
  await link.start();
  await link.move();
  expect([await link.unread("b", slow), await link.unread("b", quick)]).toEqual([named("a", 3, 8), []]);

  await produceWithGaps(b, topic, named("b", 0, 5));
  await commitAt(b, link, slow, "a5");
  await commitAt(b, link, quick, "b3");
  await link.move();
  expect(await link.unread("a", slow)).toEqual([...named("a", 5, 8), ...named("b", 0, 5)]);
  expect(await link.unread("a", quick)).toEqual(["b3", "b4"]);

  await a.client.produce(topic, recordsOf(["c0"]));
  await commitAt(a, link, slow, "a7");
  await link.move();
  expect(await link.unread("b", slow)).toEqual(["a7", ...named("b", 0, 5), "c0"]);
  expect(await link.unread("b", quick)).toEqual(["b3", "b4", "c0"]);
  const all = [...named("a", 0, 8), ...named("b", 0, 5), "c0"];
  expect([await link.values("a"), await link.values("b")]).toEqual([all, all]);
});

test.concurrent("a group far behind is placed exactly after a restart has forgotten the gaps", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, group } = link;
  // Identical records, so that only counting can tell them apart.
  const timestamp = Date.now();
  const transaction = (n: number) => [...Array(3).fill({ value: "same", timestamp }), ...recordsOf([`r${n}`])];
  for (const n of range(0, 150)) {
    const open = await a.client.openTransaction(`${topic}-writer`);
    await open.send(topic, transaction(n));
    await open.commit();
  }
  await link.start();
  await link.untilCaughtUp();
  await link.stopPods();
  const { driverState } = (await link.progress()).partitions[`${topic}/0`] ?? {};
  expect((driverState as { map: unknown[] }).map.length).toBeLessThanOrEqual(64);

  await commitAt(a, link, group, "r21", -1);
  await link.start();
  await link.move();
  const unread = await link.unread("a");
  expect(unread?.slice(0, 2)).toEqual(["same", "r21"]);
  expect(await link.unread("b")).toEqual(unread);
  await commitAt(link.b, link, group, "r100", -2);
  await link.drain();
  expect(await link.unread("a")).toEqual(await link.unread("b"));
});

test.concurrent("a quiet topic's position arrives unasked, and never passes the target's end", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await link.start();
  await a.client.produce(topic, recordsOf(named("r", 0, 3)));
  await a.client.commitOffsets(group, topic, { 0: 3 });
  await untilUnread(link, "b", []);
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await untilUnread(link, "b", ["r1", "r2"]);
  await a.client.commitOffsets(group, topic, { 0: 1000 });
  await link.drain();
  expect(await b.client.committedOffsets(group, topic)).toEqual({ 0: 3 });
});

test.concurrent("a position waits for what was written before it was read", async (context) => {
  const link = await kafkaLink(context, { partitions: 2 });
  const { a, topic, group } = link;
  await a.client.produce(topic, recordsOf(["x"]));
  await a.client.commitOffsets(group, topic, { 0: 0 });
  await link.start();
  await untilUnread(link, "b", ["x"]);
  await link.configure({ paused: {} });
  const open = await a.client.openTransaction();
  await open.send(topic, recordsOf(["y"], 1));
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await link.untilSnapshot("the lag to be old", (it) => (it.measures?.lagSeconds ?? 0) > 4);
  // The pod's first round may report a hold of 0 s, for the record that it was still copying.
  const { positionSync } = await link.untilSnapshot("the hold to show", (it) => it.positionSync?.waiting?.seconds);
  expect([positionSync?.waiting?.by, await link.unread("b")]).toEqual([`${topic}/1`, ["x"]]);
  await open.commit();
  await link.configure({ paused: undefined });
  await untilUnread(link, "b", []);
});

test.concurrent("every partition gets a position, and a group that is live on the standby is left alone", async (context) => {
  const link = await kafkaLink(context, { partitions: 2 });
  const { a, b, topic, group } = link;
  const [live, uncommitted] = [`${group}-live`, `${group}-new`];
  await a.client.produce(topic, [...recordsOf(["r0", "r1"]), ...recordsOf(["s0"], 1)]);
  for (const name of [group, live]) await a.client.commitOffsets(name, topic, { 0: 1 });
  await link.reconcile();
  const members = await Promise.all([b.client.joinGroup(live, topic), a.client.joinGroup(uncommitted, topic)]);
  await link.start();
  const { positionSync } = await link.untilSnapshot("the live group", (it) =>
    it.positionSync?.problem?.includes("members"),
  );
  expect(positionSync).toMatchObject({ ok: false, failed: true, problem: expect.stringContaining(live) });
  expect(await b.client.committedOffsets(live, topic)).toEqual({});
  await waitFor("the others", async () => Object.keys(await b.client.committedOffsets(uncommitted, topic)).length);
  await untilUnread(link, "b", ["r1"]);
  expect(await b.client.committedOffsets(group, topic)).toEqual({ 0: 1, 1: 0 });
  expect(await b.client.committedOffsets(uncommitted, topic)).toEqual({ 0: 0, 1: 0 });

  await Promise.all(members.map((member) => member.leave()));
  await link.drain();
  expect(await b.client.committedOffsets(live, topic)).toEqual({ 0: 1, 1: 0 });
});

test.concurrent("a drain waits for a transaction that commits after the fence, and for its offsets", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, group } = link;
  await a.client.produce(topic, recordsOf(["input0", "input1"]));
  await a.client.commitOffsets(group, topic, { 0: 0 });
  const [writing, committing] = [await a.client.openTransaction(), await a.client.openTransaction()];
  await writing.send(topic, recordsOf(["output"]));
  await committing.sendOffsets(group, topic, { 0: 1 });
  await link.start();
  const drained = link.drain();
  const beats = async (count: number) => {
    const first = JSON.stringify(await link.untilSnapshot("a beat", (it) => it.measures));
    for (let seen = first, left = count; left > 0; left--)
      seen = JSON.stringify(await link.untilSnapshot("another beat", (it) => JSON.stringify(it) !== seen));
    return (await link.snapshots())[0];
  };
  expect((await beats(1))?.drained).toBeUndefined();
  await writing.commit();
  await link.untilSnapshot("the drain", (it) => it.drained);
  expect((await beats(1))?.positioned).toBeUndefined();
  await committing.commit();
  await drained;
  expect(await link.unread("b")).toEqual(["input1", "output"]);
});

/** a is lost with s0 and s1 copied but not journalled, and s2 to s4 not copied. b then takes n0 to n2. */
async function strand(link: KafkaLink): Promise<void> {
  const { a, b, topic, group } = link;
  await a.client.produce(topic, recordsOf(["r0", "r1"]));
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await link.start();
  await link.drain();
  await link.stopPods();
  await link.unjournalled(async () => {
    await produceWithGaps(a, topic, ["s0", "s1"]);
    await link.start();
    await link.untilCaughtUp();
  });
  await produceWithGaps(a, topic, named("s", 2, 5));
  await b.client.produce(topic, recordsOf(named("n", 0, 3)));
}

test.concurrent("delivered records are counted exactly, never echoed, and not skipped on failback", async (context) => {
  const link = await kafkaLink(context);
  const { b, topic, group } = link;
  await strand(link);
  expect(await link.unread("b")).toEqual(["r1", "s0", "s1", ...named("n", 0, 3)]);
  await link.turnTo("b", "deliver");
  await link.start();
  expect(await link.untilRecovered()).toMatchObject({ stranded: 3, recovered: 3, alreadyConsumed: 0, dropped: 0 });
  await link.reconcile("deliver");
  await b.client.produce(topic, recordsOf(["n3"]));
  await commitAt(b, link, group, "n1");
  await commitAt(b, link, `${group}-past`, "n3");
  await commitAt(b, link, `${group}-before`, "s1");
  await link.stopPods();
  await link.start();
  await link.drain();
  expect(await link.values("b")).toEqual(["r0", "r1", "s0", "s1", "n0", "n1", "n2", "s2", "s3", "s4", "n3"]);
  expect(await link.values("a")).toEqual(["r0", "r1", ...named("s", 0, 5), ...named("n", 0, 4)]);
  expect(await link.unread("a")).toEqual([...named("s", 2, 5), ...named("n", 0, 4)]);
  expect(await link.unread("a", `${group}-past`)).toEqual(["n3"]);
  expect(await link.unread("a", `${group}-before`)).toEqual([...named("s", 1, 5), ...named("n", 0, 4)]);
});

test.concurrent("diverted records go to their own topic once, through a crash", async (context) => {
  const link = await kafkaLink(context);
  const { b, topic, group } = link;
  await strand(link);
  await link.turnTo("b", "divert");
  await link.start();
  await link.untilSnapshot("the request for a topic", (it) => Object.values(it.recoveries)[0]?.needsTopic);
  await link.stopPods();
  await link.unjournalled(async () => {
    await link.start();
    await link.untilRecovered();
  });
  await link.start();
  expect(await link.untilRecovered()).toMatchObject({ stranded: 3, recovered: 3 });
  await commitAt(b, link, group, "n1");
  await link.drain();
  expect(await link.values("b", divertedTopic(topic))).toEqual(named("s", 2, 5));
  expect(await link.values("b")).toEqual(["r0", "r1", "s0", "s1", ...named("n", 0, 3)]);
  expect(await link.values("a")).toEqual(["r0", "r1", ...named("s", 0, 5), ...named("n", 0, 3)]);
  expect(await link.unread("a")).toEqual(["n1", "n2"]);
});

test.concurrent("until stranded records are recovered, no position on the old side passes them", async (context) => {
  const link = await kafkaLink(context);
  await strand(link);
  await commitAt(link.b, link, link.group, "n2", 1);
  await link.turnTo("b", "divert");
  await link.start();
  await untilUnread(link, "a", [...named("s", 0, 5), ...named("n", 0, 3)]);

  // b is lost in its turn. What was never recovered is copied like any other record.
  await link.turnTo("a");
  await link.start();
  await link.drain();
  expect(new Set(await link.values("b"))).toEqual(new Set(await link.values("a")));
  expect(await link.values("a")).toHaveLength(10);
});

test.concurrent("a side that served only briefly gives back its records, and takes nothing twice", async (context) => {
  const link = await kafkaLink(context);
  await strand(link);
  await link.turnTo("a", "deliver");
  await link.start();
  expect(await link.untilRecovered()).toMatchObject({ stranded: 3, recovered: 3 });
  await link.drain();
  expect(await link.values("a")).toEqual(["r0", "r1", ...named("s", 0, 5), ...named("n", 0, 3)]);
  expect(await link.values("b")).toEqual(["r0", "r1", "s0", "s1", ...named("n", 0, 3), ...named("s", 2, 5)]);
  expect(await link.unread("b")).toEqual((await link.values("b")).slice(1));
});

test.concurrent("a record that a superuser writes to the standby is found, kept unread and recovered", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await link.start();
  await b.client.produce(topic, recordsOf(["foreign"]));
  await link.untilSnapshot("the foreign record", (it) => it.partitions[`${topic}/0`]?.standby.unreplicated.length);
  await a.client.produce(topic, recordsOf(["r0"]));
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await untilUnread(link, "b", ["foreign", "r0"]);
  await link.reconcile("deliver");
  expect(await link.untilRecovered()).toMatchObject({ stranded: 1, recovered: 1 });
  await a.client.commitOffsets(group, topic, { 0: 2 });
  await link.drain();
  expect([await link.values("a"), await link.values("b")]).toEqual([
    ["r0", "foreign"],
    ["foreign", "r0"],
  ]);
  expect(await link.unread("b")).toEqual([]);
});

test.concurrent("on a compacted topic, a second loss before recovery leaves each key's newest value last", async (context) => {
  const link = await kafkaLink(context, {
    configs: { "cleanup.policy": "compact", "min.compaction.lag.ms": 3_600_000 },
  });
  const { a, b, topic } = link;
  await link.start();
  await link.drain();
  await link.stopPods();
  await a.client.produce(topic, [{ key: "k", value: "old" }]);
  await b.client.produce(topic, [{ key: "k", value: "new" }]);
  await link.turnTo("b", "deliver");
  const { stranded } = link.record();
  expect(stranded).toMatchObject([{ into: divertedTopic(topic) }]);
  // A pod copies past a range only if it was listed after the pod began, as a record written to the standby is.
  await link.order({ stranded: [] });
  await link.start();
  await link.untilCaughtUp();
  await link.order({ stranded });
  await link.turnTo("a");
  await link.start();
  await link.drain();
  expect([await link.values("a"), await link.values("b")]).toEqual([
    ["old", "new"],
    ["new", "old", "new"],
  ]);
});
