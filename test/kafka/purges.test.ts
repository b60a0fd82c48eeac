import { describe, type TestContext, test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import { isRepairPending } from "../../pod-contract/repair-state.ts";
import { uniqueKafkaName } from "../support/kafka.ts";
import { kafkaLink, type LinkOptions, named, recordsOf } from "./harness.ts";
import { purgeOperator } from "./purge-operator.ts";

const PATIENCE = { timeout: 90_000, interval: 500 };

/** A running link that has copied r0 to r29. */
async function copied(context: TestContext, configs: LinkOptions["configs"] = { "retention.ms": -1 }) {
  const link = await kafkaLink(context, { configs });
  await link.a.client.produce(link.topic, recordsOf(named("r", 0, 30)));
  await link.start();
  await link.untilCaughtUp();
  const oldest = async () => (await link.brokers.a.topics([link.topic])).get(link.topic)?.value?.bounds[0]?.oldest;
  return { ...link, oldest, operator: purgeOperator(link) };
}

describe.concurrent("purges", () => {
  test.for([-1, 7 * DAY_MS])(
    "with retention.ms=%i, each reaches the standby a day after it was seen",
    async (ms, context) => {
      const { expect } = context;
      const { a, topic, operator, values } = await copied(context, { "retention.ms": ms });
      await a.client.deleteRecords(topic, { 0: 20 });
      await operator.untilReported();
      expect(await operator.decide()).toMatchObject({ shown: [{ topic, records: 20 }] });
      await a.client.deleteRecords(topic, { 0: 25 });
      await operator.untilReported();
      expect(await operator.decide(23 * HOUR_MS)).toMatchObject({ shown: [{ records: 20 }, { records: 5 }] });
      expect(await values("b")).toEqual(named("r", 0, 30));

      await operator.decide(DAY_MS);
      expect(await values("b")).toEqual(named("r", 20, 30));
      await operator.decide(2 * DAY_MS);
      expect(await values("b")).toEqual(named("r", 25, 30));
      expect((await operator.decide()).followed?.holds).toBe(true);
    },
  );

  test("one among transactions is exact, also where a new pod's map has forgotten the gaps", async (context) => {
    const link = await kafkaLink(context);
    const { a, topic } = link;
    const starts: number[] = [];
    for (const n of range(0, 70)) {
      const transaction = await a.client.openTransaction(`${topic}-writer`);
      starts.push(...(await transaction.send(topic, recordsOf([`r${n}`]))));
      await transaction.commit();
    }
    await link.start();
    await link.untilCaughtUp();
    await link.stopPods();
    await a.client.deleteRecords(topic, { 0: starts[41] ?? 0 });
    await link.start();
    const operator = purgeOperator(link);
    await operator.untilReported();
    await operator.decide();
    await operator.decide(DAY_MS);
    context.expect(await link.values("b")).toEqual(named("r", 41, 70));
  });

  test("expiry by age is none, nor does it become one when the retention is raised", async (context) => {
    const { expect } = context;
    const link = await kafkaLink(context, { configs: { "retention.ms": -1, "segment.ms": 1000 } });
    const { a, b, topic } = link;
    const old = recordsOf(named("old", 0, 5)).map((it) => ({ ...it, timestamp: Date.now() - 3 * HOUR_MS }));
    await a.client.produce(topic, old);
    await a.client.produce(topic, recordsOf(["new"]));
    // The standby's segments end elsewhere, so it keeps expired records for a while.
    await link.reconcile();
    await b.client.alterTopic(topic, { "segment.ms": DAY_MS });
    await link.start();
    await link.untilCaughtUp();
    await Promise.all([a, b].map(({ client }) => client.alterTopic(topic, { "retention.ms": HOUR_MS })));
    await expect.poll(() => link.values("a"), PATIENCE).toEqual(["new"]);
    const operator = purgeOperator(link);
    const retentions = async () =>
      (await operator.see()).pair.map((it) => it.facts?.topics.get(topic)?.value?.retentionMs);
    await expect.poll(retentions, PATIENCE).toEqual([HOUR_MS, HOUR_MS]);
    await operator.untilReported();
    expect((await link.snapshots())[0]?.goneFromSource).toMatchObject({ [`${topic}/0`]: { below: 5 } });
    expect((await operator.decide()).shown).toBeUndefined();

    await a.client.alterTopic(topic, { "retention.ms": DAY_MS });
    await expect.poll(retentions, PATIENCE).toEqual([DAY_MS, HOUR_MS]);
    await operator.decide();
    await b.client.alterTopic(topic, { "retention.ms": DAY_MS });
    await expect.poll(retentions, PATIENCE).toEqual([DAY_MS, DAY_MS]);
    expect((await operator.decide()).shown).toBeUndefined();
  });

  test("expiry by size is none, and a purge of the same topic is one", async (context) => {
    const { expect } = context;
    const link = await copied(context, { "retention.bytes": 1_000_000, "segment.bytes": 1_048_576 });
    const { a, topic, operator } = link;
    for (const n of range(0, 6)) {
      await a.client.produce(topic, [{ key: `big${n}`, value: "x".repeat(400_000) }]);
      await link.untilCaughtUp();
    }
    await expect.poll(link.oldest, PATIENCE).toBeGreaterThan(0);
    await operator.untilReported();
    expect((await link.snapshots())[0]?.goneFromSource).toHaveProperty([`${topic}/0`]);
    expect((await operator.decide()).shown).toBeUndefined();

    await a.client.deleteRecords(topic, { 0: 35 });
    await operator.untilReported();
    await expect.poll(async () => (await operator.decide()).shown, PATIENCE).toMatchObject([{ topic }]);
  });

  test("a cut in retention waits like any other, and undoing it on the source leaves the records on the standby", async (context) => {
    const { expect } = context;
    const { a, topic, operator, reconcile, values } = await copied(context);
    await a.client.alterTopic(topic, { "retention.ms": 1000 });
    await expect
      .poll(async () => (await operator.decide()).shown, PATIENCE)
      .toMatchObject([{ topic, retention: "1s" }]);
    await reconcile();
    await expect.poll(() => values("a"), PATIENCE).toEqual([]);
    await operator.untilReported();

    await a.client.alterTopic(topic, { "retention.ms": -1 });
    await expect.poll(async () => (await operator.decide()).shown, PATIENCE).toMatchObject([{ topic, records: 30 }]);
    expect(await values("b")).toEqual(named("r", 0, 30));
  });

  test("so does a cap that the topic is already over, while one that it is under is followed at once", async (context) => {
    const { expect } = context;
    const { a, b, topic, operator, reconcile } = await copied(context);
    async function capOnStandbyAfter(bytes: number) {
      await a.client.alterTopic(topic, { "retention.bytes": bytes });
      const onSource = async () => (await operator.see()).pair[0].facts?.topics.get(topic)?.value?.purging?.capBytes;
      await expect.poll(onSource, PATIENCE).toBe(bytes);
      const { shown } = await operator.decide();
      await reconcile();
      return [(await b.client.topicConfigs(topic))["retention.bytes"], shown];
    }
    expect(await capOnStandbyAfter(1_000_000)).toEqual(["1000000", undefined]);
    expect(await capOnStandbyAfter(10)).toMatchObject(["1000000", [{ topic, retention: "10 bytes" }]]);
  });

  test("compaction reaches the standby after a day, and meanwhile the standby keeps every value", async (context) => {
    const { expect } = context;
    const link = await copied(context, { "retention.ms": 7 * DAY_MS, "retention.bytes": 1_000_000 });
    const { a, b, topic, operator, reconcile, values } = link;
    const write = (value: string) => a.client.produce(topic, [{ key: "k", value }]);
    await write("old");
    await write("new");
    await link.untilCaughtUp();
    await a.client.alterTopic(topic, {
      "cleanup.policy": "compact",
      "segment.ms": 100,
      "min.cleanable.dirty.ratio": 0.01,
    });
    const shown = async () => (await operator.decide()).shown;
    await expect.poll(shown, PATIENCE).toMatchObject([{ topic, retention: "the last value of each key" }]);
    await reconcile();
    expect(await b.client.topicConfigs(topic)).toMatchObject({
      "cleanup.policy": "delete",
      "retention.ms": "-1",
      "retention.bytes": "-1",
    });

    // Only a closed segment is compacted, and a write closes one.
    const afterWrite = (side: "a" | "b") => () => write("newer").then(() => values(side));
    await expect.poll(afterWrite("a"), PATIENCE).not.toContain("old");
    await link.untilSnapshot("the comparison", ({ partitions }) => {
      const progress = partitions[`${topic}/0`];
      return progress && !isRepairPending(link.record().flow, `${topic}/0`, progress);
    });
    expect(await values("b")).toEqual(expect.arrayContaining([...named("r", 0, 30), "old", "new"]));

    await operator.decide(DAY_MS);
    await reconcile();
    await expect.poll(afterWrite("b"), PATIENCE).not.toContain("old");
    expect((await operator.decide()).followed?.holds).toBe(true);
  });

  test.for([
    ["delete", undefined],
    ["compact,delete", "1h"],
  ] as const)(
    "a change from compact to %s, with targetRetention %s, waits to expire old keys",
    async (given, context) => {
      const [policy, targetRetention] = given;
      const { expect } = context;
      const limits = { "retention.ms": 1000, "retention.bytes": 10 };
      const { a, b, topic, spec, operator, reconcile, values } = await copied(context, {
        "cleanup.policy": "compact",
        ...limits,
      });
      spec.targetRetention = targetRetention;
      await a.client.alterTopic(topic, { "cleanup.policy": policy });
      const retention = `${targetRetention ?? "1s"} and 10 bytes`;
      const shown = async () => (await operator.decide(2 * HOUR_MS)).shown;
      await expect.poll(shown, PATIENCE).toMatchObject([{ topic, retention }]);
      await reconcile();
      expect(await b.client.topicConfigs(topic)).toMatchObject({
        "cleanup.policy": policy,
        "retention.ms": "-1",
        "retention.bytes": "-1",
      });
      expect(await values("b")).toEqual(named("r", 0, 30));

      await operator.decide(2 * DAY_MS);
      await reconcile();
      expect(await b.client.topicConfigs(topic)).toMatchObject({
        "retention.ms": String(targetRetention ? HOUR_MS : 1000),
        "retention.bytes": "10",
      });
    },
  );

  test("none passes a record that exists only on the standby", async (context) => {
    const { a, b, topic, operator, values, untilCaughtUp } = await copied(context);
    await b.client.produce(topic, recordsOf(["only on b"]));
    await a.client.produce(topic, recordsOf(named("r", 30, 40)));
    await untilCaughtUp();
    await a.client.deleteRecords(topic, { 0: 35 });
    await operator.untilReported();
    await operator.decide();
    await operator.decide(DAY_MS);
    context.expect(await values("b")).toEqual(["only on b", ...named("r", 30, 40)]);
  });

  test("after a move, one on the new source reaches the old one at the right offset", async (context) => {
    const link = await kafkaLink(context);
    const { a, b, topic } = link;
    await a.client.produce(topic, recordsOf(named("r", 0, 30)));
    await a.client.deleteRecords(topic, { 0: 7 });
    await link.start();
    await link.move();
    await b.client.deleteRecords(topic, { 0: 13 });
    const operator = purgeOperator(link);
    await operator.untilReported();
    await operator.decide();
    await operator.decide(DAY_MS);
    context.expect(await link.values("a")).toEqual(named("r", 20, 30));
  });

  test("a repartition topic follows at once, and what was purged before it was copied is no loss", async (context) => {
    const { expect } = context;
    const link = await kafkaLink(context);
    const { a, topic } = link;
    const repartition = `${topic}-by-key-repartition`;
    link.spec.topics.push(repartition);
    await a.client.createTopic(repartition, { configs: { "retention.ms": -1 } });
    await a.client.produce(repartition, recordsOf(named("r", 0, 10)));
    await link.start();
    await link.untilSnapshot("the first copies", ({ partitions }) => partitions[`${repartition}/0`]?.next === 10);
    await link.stopPods();
    await a.client.produce(repartition, recordsOf(named("r", 10, 30)));
    await a.client.deleteRecords(repartition, { 0: 20 });
    await link.start();

    const operator = purgeOperator(link);
    const onStandby = () => operator.decide().then(() => link.values("b", repartition));
    await expect.poll(onStandby, PATIENCE).toEqual(named("r", 20, 30));
    expect((await link.progress()).partitions[`${repartition}/0`]).toMatchObject({ next: 30, copied: 20, dropped: 0 });
    expect((await operator.decide()).shown).toBeUndefined();
  });

  test("what Streams purged on either side during an outage is no loss", async (context) => {
    const { expect } = context;
    const link = await kafkaLink(context);
    const { a, b, topic } = link;
    const repartition = `${topic}-by-key-repartition`;
    link.spec.topics.push(repartition);
    await a.client.createTopic(repartition, { configs: { "retention.ms": -1 } });
    await a.client.produce(repartition, recordsOf(named("r", 0, 10)));
    await link.start();
    await link.untilSnapshot("the first copies", ({ partitions }) => partitions[`${repartition}/0`]?.next === 10);
    await link.stopPods();
    for (const side of [a, b]) await side.client.produce(repartition, recordsOf(named("r", 10, 30)));
    await a.client.deleteRecords(repartition, { 0: 30 });
    await b.client.deleteRecords(repartition, { 0: 25 });
    await link.turnTo("b");
    await link.start();
    expect(await link.untilRecovered()).toMatchObject({ stranded: 0, recovered: 0, dropped: 0 });
    const { partitions } = await link.untilSnapshot("b's own", (it) => it.partitions[`${repartition}/0`]?.next === 30);
    expect(partitions[`${repartition}/0`]).toMatchObject({ copied: 5, dropped: 0 });
  });

  test("an administrator without Delete is told what to allow, and nothing is tried", async (context) => {
    const { expect } = context;
    const link = await copied(context);
    const { a, b, topic } = link;
    const user = uniqueKafkaName("no-delete");
    const admin = connect({ ...b.connection, login: await b.client.createUser(user, "no-delete-password") });
    context.onTestFinished(admin.close);
    const on = { user, resource: "topic", name: topic } as const;
    await b.client.createAcls([
      { ...on, operation: "describe" },
      { ...on, operation: "describeConfigs" },
    ]);
    await a.client.deleteRecords(topic, { 0: 20 });
    const operator = purgeOperator(link, { b: admin });
    await operator.untilReported();
    await operator.decide();
    const message = expect.stringContaining(`Allow ${user} the operation Delete on the topic ${topic}.`);
    expect(await operator.decide(DAY_MS)).toMatchObject({
      followed: { holds: false, reason: "PurgeRefused", message },
      risks: [{ reason: "PurgeRefused", subject: topic, message }],
    });

    await b.client.createAcls([{ ...on, operation: "delete" }]);
    await expect.poll(() => operator.decide(DAY_MS).then(() => link.values("b")), PATIENCE).toEqual(named("r", 20, 30));
  });
});
