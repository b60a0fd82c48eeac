import { randomBytes } from "node:crypto";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { sum } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestKafka } from "../support/kafka.ts";
import { kafkaLink, named, recordsOf } from "./harness.ts";
import { traffic } from "./traffic.ts";

async function ownKafka({ onTestFinished }: TestContext, brokers = 1, properties = {}) {
  const kafka = await startTestKafka("own", { brokers, properties });
  onTestFinished(kafka.stop, 60_000);
  return kafka;
}

test("three brokers survive a leader's kill mid-copy, as the source and as the target", {
  timeout: 300_000,
}, async (context) => {
  const three = await ownKafka(context, 3);
  for (const side of ["a", "b"] as const) {
    const link = await kafkaLink(context, { partitions: 3, clusters: { [side]: three } });
    const load = traffic(link, 3);
    context.onTestFinished(load.stop);
    await link.start();
    const copied = async () => (await link.b.client.bounds(link.topic)).end;
    await waitFor("copying to be under way", async () => (await copied()) > 200);
    const [{ leader = -1 } = {}] = await three.client.partitions(link.topic);
    await three.brokers[leader]?.kill();
    const written = load.count();
    await waitFor("copying to go on", async () => (await copied()) > written + 500);
    await load.expectCopiedOnce();
    await link.stopPods();
    await three.brokers[leader]?.restart();
  }
});

test("positions go stale while their coordinator is away, say so, and recover unaided", async (context) => {
  const a = await ownKafka(context);
  const link = await kafkaLink(context, { clusters: { a } });
  const { topic, group } = link;
  await a.client.produce(topic, recordsOf(named("r", 0, 3)));
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await link.start();
  await link.untilSnapshot("the group", (it) => it.positionSync?.groups === 1);
  await a.brokers[0]?.kill();
  await link.untilSnapshot(
    "the outage",
    (it) => it.positionSync?.failed && !it.measures && it.trouble?.side === "source",
  );
  await a.brokers[0]?.restart();
  await waitFor("a write", () => a.client.produce(topic, recordsOf(["r3"])));
  await waitFor("a commit", () => a.client.commitOffsets(group, topic, { 0: 3 }).then(() => true));
  await waitFor("the new position", async () => String(await link.unread("b")) === "r3");
  await link.untilSnapshot("health", (it) => it.positionSync?.ok && it.measures && !it.trouble);
});

test("rule 15: a log that was truncated stops the copy and any move, and says so", async (context) => {
  const own = await ownKafka(context);
  const [from, to] = [
    await kafkaLink(context, { clusters: { a: own } }),
    await kafkaLink(context, { clusters: { b: own } }),
  ];
  for (const link of [from, to]) {
    await link.start();
    for (const value of named("r", 0, 4)) await link.a.client.produce(link.topic, recordsOf([value]));
    await link.untilCaughtUp();
    await link.stopPods();
  }
  await own.brokers[0]?.kill();
  for (const { topic } of [from, to]) {
    const keptBytes = sum(
      own
        .batches(topic)
        .slice(0, 2)
        .map(({ bytes }) => bytes),
    );
    truncateSync(join(own.dataDirs[0] ?? "", `${topic}-0`, `${"0".repeat(20)}.log`), keptBytes);
  }
  await own.brokers[0]?.restart();
  await waitFor("the topic", async () => (await own.client.bounds(from.topic)).end === 2);
  const blockedTopics = async (link: typeof from) =>
    (await link.turned("b")).blockedTopics?.map(({ reason }) => reason);
  expect([await blockedTopics(from), await blockedTopics(to)]).toEqual([["SourceReplaced"], ["TargetReplaced"]]);

  // The source grows past the checkpoint again. The target stays quiet.
  await own.client.produce(from.topic, recordsOf(named("other", 0, 5)));
  for (const [link, side] of [
    [from, "source"],
    [to, "target"],
  ] as const) {
    await link.start();
    const { trouble } = await link.untilSnapshot("the trouble", (it) => it.trouble?.code === "topicReplaced");
    expect(trouble).toMatchObject({
      side,
      topic: link.topic,
      message: expect.stringContaining("truncated to offset 2"),
    });
  }
  expect(await from.values("b")).toEqual(named("r", 0, 4));
  expect((await to.untilSnapshot("a round", (it) => it.positionSync)).positionSync?.ok).toBe(false);
});

test("old records keep their order, though the target forgets their producer at every turn", async (context) => {
  const properties = { "producer.id.expiration.check.interval.ms": 20 };
  const b = await ownKafka(context, 1, properties);
  b.proxies[0]?.delay(60);
  const link = await kafkaLink(context, {
    configs: { "retention.ms": -1 },
    clusters: { b },
    reach: { b: b.tlsConnection },
  });
  const timestamp = Date.now() - 3 * 86_400_000;
  const large = () => ({ key: "large", value: randomBytes(3000), timestamp });
  await link.reconcile();
  await b.client.alterTopic(link.topic, { "max.message.bytes": 5000 });
  for (const batch of [
    [{ key: "first", value: "", timestamp }],
    [large(), large()],
    [{ key: "last", value: "", timestamp }],
  ])
    await link.a.client.produce(link.topic, batch);
  await link.start();
  await link.untilCaughtUp();
  expect((await b.client.read(link.topic)).map(({ key }) => String(key))).toEqual(["first", "large", "large", "last"]);
});

test("an endpoint that now reaches another cluster is not read", async (context) => {
  const link = await kafkaLink(context);
  await link.reconcile();
  await link.b.client.produce(link.topic, recordsOf(["elsewhere"]));
  const source = link.brokers.b.source([{ name: link.topic, id: link.record().flow.topics[0]?.sourceId }]);
  await expect(source.read(`${link.topic}/0`, 0, { to: 1, bytes: 1000 })).rejects.toMatchObject({
    code: "topicReplaced",
  });
});
