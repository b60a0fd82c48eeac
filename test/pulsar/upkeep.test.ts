import { expect } from "vitest";
import { DAY_MS } from "../../common/duration.ts";
import { topicOf } from "../contract/harness.ts";
import { waitFor } from "../sandbox/process.ts";
import { compact, dropConsumed, keyed, numbers, produceAvro, rewind, WEEK } from "./chores.ts";
import { startCopier } from "./copier.ts";
import { usePair } from "./pair.ts";
import { slowTest } from "./slow.ts";
import { textsOf } from "./sockets.ts";

const pair = usePair(() => ({ a: {}, b: {} }));

const unique = (stem: string) => `${stem}-${Math.random().toString(36).slice(2, 8)}`;

/** On a, in a namespace of its own, with the group `g`. */
async function newTopic(policies: Record<string, unknown> = {}, partitions = 0) {
  const { client } = pair().a;
  const namespace = `public/${unique("ns")}`;
  await client.call("PUT", `namespaces/${namespace}`, { replication_clusters: ["a"], ...policies });
  const topic = `${namespace}/orders`;
  await client.createTopic(topic, partitions);
  await client.subscribe(topic, "g");
  return { namespace, topic };
}

const COMPACTED = { compaction_threshold: 2 ** 30 };

slowTest("a link copies consumed records too, and a group that was caught up repeats none of them", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic(COMPACTED);
  await a.sockets.produce(topic, keyed(numbers(0, 100), "v1"));
  await a.sockets.consume(topic, "g", 100);
  const link = await startCopier(pair(), topic);
  expect((await link.untilSettled()).risks).toEqual([]);
  await link.move();
  expect((await b.sockets.read(topic, 100)).map(({ key }) => key)).toEqual(numbers(0, 100));
  expect(await b.sockets.consumeAll(topic, "g")).toEqual([]);
});

slowTest("keys that only compaction still keeps are a risk until they are written again", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic();
  await a.sockets.produce(topic, keyed(numbers(0, 5), "v1"));
  await a.sockets.consume(topic, "g", 5);
  await compact(a.client, topic);
  await dropConsumed(a.client, topic);
  const link = await startCopier(pair(), topic);
  expect(await link.untilRisk("HistoryNotCopied")).toMatchObject([{ subject: topic }]);
  expect((await topicOf(b, topic)).compacted).toBe(true);

  await a.sockets.produce(topic, keyed(numbers(0, 5), "v1"));
  await compact(a.client, topic);
  await link.until("the risk to end", ({ risks }) => risks?.length === 0);
  expect(await b.sockets.read(topic, 5)).toHaveLength(5);
});

slowTest("a group that goes back before the start of copying is a risk until it has caught up", async () => {
  const { a } = pair();
  const { topic } = await newTopic({ retention_policies: WEEK });
  await a.sockets.produce(topic, numbers(0, 10));
  await a.sockets.consume(topic, "g", 10);
  await waitFor(
    "the acknowledgements",
    async () => !(await topicOf(a, topic)).replication?.groups.get("g")?.partitions.get(0)?.backlog,
  );
  const link = await startCopier(pair(), topic, { from: "unconsumed" });
  const { caveats } = await link.until("the notice", (it) => it.caveats.some((text) => text.includes("older records")));
  expect(caveats).toEqual([`A reader of ${topic} gets older records on a than b has.`]);

  await a.client.subscribe(topic, "late");
  expect(await link.untilRisk("BacklogNotCopied")).toMatchObject([{ subject: "late" }]);
  await a.sockets.consume(topic, "late", 10);
  await link.until("the risk to end", ({ risks }) => risks?.length === 0);
});

slowTest("a rewound group reads everything again after a move, on either side", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic({ retention_policies: WEEK });
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await a.sockets.produce(topic, numbers(0, 310));
  await a.sockets.consume(topic, "g", 310);
  await waitFor("b to pass the records", async () => {
    await link.untilSettled();
    const { backlog = 310 } = (await topicOf(b, topic)).replication?.groups.get("g")?.partitions.get(0) ?? {};
    return backlog < 100;
  });

  await rewind(a.client, topic, "g");
  await link.move();
  expect(await b.sockets.consumeAll(topic, "g")).toEqual(numbers(0, 310));

  await link.untilSettled();
  await rewind(b.client, topic, "g");
  await b.sockets.consume(topic, "g", 300);
  await link.move();
  expect((await a.sockets.consumeAll(topic, "g")).slice(0, -1)).toEqual(numbers(300, 310));
});

slowTest("a group that is deleted and made again follows without a planned move, on each partition", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic({ retention_policies: WEEK }, 2);
  const partitions = [0, 1].map((index) => `${topic}-partition-${index}`);
  for (const partition of partitions) {
    await a.sockets.produce(partition, numbers(0, 30));
    await a.sockets.consume(partition, "g", 30);
  }
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await a.client.call("DELETE", `persistent/${topic}/subscription/g?force=true`);
  await a.client.subscribe(topic, "g");
  await link.untilSettled();
  for (const partition of partitions) expect(await b.sockets.consumeAll(partition, "g")).toEqual(numbers(0, 30));
});

slowTest("a deleted group waits at the start of the standby's log, and a planned move deletes it", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic({ retention_policies: WEEK });
  await a.sockets.produce(topic, numbers(0, 30));
  await a.sockets.consume(topic, "g", 30);
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await b.client.subscribe(topic, "analyst");
  await a.client.call("DELETE", `persistent/${topic}/subscription/g?force=true`);
  await link.until("the notice", ({ caveats }) => caveats.some((it) => it.startsWith("g was deleted")));
  expect(await b.client.call("POST", `persistent/${topic}/subscription/g/analyzeBacklog`)).toMatchObject({
    messages: 30,
  });

  await link.move();
  expect([...((await topicOf(b, topic)).replication?.groups.keys() ?? [])]).toEqual(["analyst"]);
  expect(await b.sockets.consumeAll(topic, "g", "?subscriptionInitialPosition=Earliest")).toEqual(numbers(0, 30));
});

slowTest(
  "a group that was made during an outage gets what it is owed, and no group skips a stranded record",
  async () => {
    const { a, b } = pair();
    const { topic } = await newTopic({ retention_policies: WEEK });
    await a.sockets.produce(topic, numbers(0, 10, "old"));
    await a.sockets.consume(topic, "g", 10);
    const link = await startCopier(pair(), topic);
    await link.untilSettled();
    await link.cut();
    await a.client.call("PUT", `persistent/${topic}/subscription/new`);
    await a.sockets.produce(topic, numbers(0, 40, "stranded"));
    await b.sockets.produce(topic, numbers(0, 30, "b"));
    await b.sockets.consume(topic, "g", 25);
    await link.heal();
    expect(await b.sockets.consumeAll(topic, "new")).toEqual([...numbers(0, 30, "b"), ...numbers(0, 40, "stranded")]);

    await link.untilSettled();
    await link.move();
    const owed = [...numbers(0, 40, "stranded"), ...numbers(25, 30, "b")];
    expect(await a.sockets.consumeAll(topic, "g")).toEqual(expect.arrayContaining(owed));
    expect(await a.sockets.consumeAll(topic, "new")).toHaveLength(1);
  },
);

slowTest("a group that is rewound into an outage gets the stranded records again on the other side", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic({ retention_policies: WEEK });
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await link.cut();
  await a.sockets.produce(topic, numbers(0, 5, "stranded"));
  await b.sockets.produce(topic, numbers(0, 60, "b"));
  await link.heal();
  await b.sockets.consume(topic, "g", 65);
  const backlogOnA = async () => (await topicOf(a, topic)).replication?.groups.get("g")?.partitions.get(0)?.backlog;
  await waitFor("a to pass the records", async () => (await link.untilSettled()) && ((await backlogOnA()) ?? 65) < 30);

  await rewind(b.client, topic, "g");
  await b.client.call("POST", `persistent/${topic}/subscription/g/skip/50`);
  await link.move();
  const owed = [...numbers(0, 5, "stranded"), ...numbers(50, 60, "b")];
  expect(await a.sockets.consumeAll(topic, "g")).toEqual(expect.arrayContaining(owed));
});

slowTest("stranded records that overwrite newer values are a risk until those keys are written again", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic(COMPACTED);
  await a.sockets.produce(topic, keyed(["k1", "k2", "k3", "k4"], "v1"));
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await link.cut();
  await a.sockets.produceInBatches(topic, [...keyed(["k1", "k2", "k4"], "stranded"), { key: "k5", text: "same" }]);
  await b.sockets.produce(topic, [...keyed(["k1", "k2", "k3"], "v2"), { key: "k5", text: "same" }]);
  await link.heal();
  const { risks } = await link.until("the comparison", (it) => it.risks?.[0]?.message.includes("overwrote"));
  expect(risks).toMatchObject([{ reason: "KeysDisagree", subject: topic, message: expect.stringContaining("2 keys") }]);

  await b.sockets.produce(topic, keyed(["k1", "k2"], "v2"));
  await link.until("the risk to end", (it) => it.risks?.length === 0);
  const valuesOn = async ({ sockets }: typeof a) =>
    Object.fromEntries((await sockets.read(topic, 14)).map((it) => [it.key, textsOf([it])[0]]));
  const agreed = { k1: "v2", k2: "v2", k3: "v2", k4: "stranded", k5: "same" };
  expect([await valuesOn(a), await valuesOn(b)]).toEqual([agreed, agreed]);
});

slowTest("the repeats behind a delayed record are announced, and are as many as announced", async () => {
  const { a, b } = pair();
  const { topic } = await newTopic();
  const link = await startCopier(pair(), topic);
  await link.untilSettled();
  await a.sockets.produce(topic, [{ text: "later", deliverAfterMs: 5 * 3_600_000 }, ...numbers(0, 1000)]);
  await a.sockets.consumeShared(topic, "g", 1000);
  const notice = `g would get 1000 acknowledged records of ${topic} again`;
  await link.until(notice, ({ caveats }) => caveats.some((it) => it.startsWith(notice)));
  await link.move();
  expect(await b.sockets.consumeAll(topic, "g", "?subscriptionType=Shared")).toHaveLength(1000);
});

slowTest("a group and a dead-letter topic that are left out are named", async () => {
  const { a } = pair();
  const { topic } = await newTopic();
  await a.client.subscribe(topic, "audit");
  for (const name of [`${topic}-g-DLQ`, `${topic}-nobody-DLQ`]) await a.client.createTopic(name);
  const link = await startCopier(pair(), topic, { groups: ["*g"] });
  expect((await link.untilSettled()).risks).toMatchObject([
    { reason: "GroupLeftOut", subject: "audit" },
    { reason: "DeadLetterTopicLeftOut", subject: `${topic}-g-DLQ` },
  ]);
});

slowTest("a namespace's policies follow, and so does their removal", async () => {
  const { a, b } = pair();
  const { namespace, topic } = await newTopic({ retention_policies: WEEK, message_ttl_in_seconds: 900_000 });
  await b.broker.ensureTopic(await topicOf(a, topic));
  await b.client.createTopic(`${namespace}/later`);
  expect(await topicOf(b, `${namespace}/later`)).toMatchObject({
    retentionMs: 7 * DAY_MS,
    settings: { messageTTL: 900_000 },
  });

  await b.client.call("DELETE", `persistent/${namespace}/later`);
  await a.client.call("DELETE", `namespaces/${namespace}/messageTTL`);
  await a.broker.ensureTopic({ ...(await topicOf(a, topic)), settings: {} });
  await b.broker.ensureTopic(await topicOf(a, topic));
  expect(await topicOf(b, topic)).toMatchObject({ retentionMs: 7 * DAY_MS, settings: { messageTTL: 0 } });
  expect(await b.client.call("GET", `namespaces/${namespace}`)).not.toHaveProperty("message_ttl_in_seconds");
});

slowTest("a namespace stops following once it has a topic of its own", async () => {
  const { a, b } = pair();
  const { namespace, topic } = await newTopic({ retention_policies: WEEK });
  await b.broker.ensureTopic(await topicOf(a, topic));
  await b.client.createTopic(`${namespace}/own`);
  await a.client.call("POST", `namespaces/${namespace}/messageTTL`, 60);
  await a.broker.ensureTopic({ ...(await topicOf(a, topic)), settings: {} });
  await b.broker.ensureTopic(await topicOf(a, topic));
  expect((await topicOf(b, topic)).settings.messageTTL).toBe(60);
  expect((await topicOf(b, `${namespace}/own`)).settings.messageTTL).toBe(0);
});

slowTest("a namespace with topics of its own keeps its policies, and its defaults overwrite none", async () => {
  const { a, b } = pair();
  const { namespace, topic } = await newTopic({ retention_policies: WEEK, deduplicationEnabled: true });
  await b.client.call("PUT", `namespaces/${namespace}`);
  await b.client.createTopic(`${namespace}/own`);
  await b.broker.ensureTopic(await topicOf(a, topic));
  expect((await topicOf(b, topic)).retentionMs).toBe(7 * DAY_MS);
  const own = await topicOf(b, `${namespace}/own`);
  expect(own).toMatchObject({ retentionMs: 0, settings: { deduplicationEnabled: false } });

  await a.broker.ensureTopic(own);
  expect(await topicOf(a, own.name)).toMatchObject({
    retentionMs: 7 * DAY_MS,
    settings: { deduplicationEnabled: true },
  });
});

slowTest(
  "schemas that refuse each other are named with a cure, and the cure lets both sides' records through",
  async () => {
    const { a, b } = pair();
    const { topic } = await newTopic();
    const link = await startCopier(pair(), topic);
    await link.untilSettled();
    await link.cut();
    await produceAvro(a.client, topic, "int", 1);
    await produceAvro(b.client, topic, "string", "one");
    // Settings are remembered for a while, and this makes the driver read them afresh.
    const freshOnB = async () => {
      await b.broker.ensureTopic({ ...(await topicOf(b, topic)), settings: {} });
      return topicOf(b, topic);
    };
    await expect(a.broker.ensureTopic(await freshOnB())).rejects.toThrow("--strategy ALWAYS_COMPATIBLE");

    await b.client.call("PUT", `persistent/${topic}/schemaCompatibilityStrategy`, "ALWAYS_COMPATIBLE");
    await a.broker.ensureTopic(await freshOnB());
    await link.heal();
    await link.untilSettled();
    for (const { client } of [a, b])
      expect(await client.call("POST", `persistent/${topic}/subscription/g/analyzeBacklog`)).toMatchObject({
        messages: 2,
      });
  },
);

slowTest("a pattern may have * anywhere, also in the namespace", async () => {
  const { a } = pair();
  const tenant = unique("shop");
  await a.client.call("PUT", `tenants/${tenant}`, { allowedClusters: ["a"] });
  for (const namespace of ["eu", "us"]) {
    await a.client.call("PUT", `namespaces/${tenant}/${namespace}`);
    for (const name of ["new-orders-1", "mail"]) await a.client.createTopic(`${tenant}/${namespace}/${name}`);
  }
  const names = async (pattern: string) => [...(await a.broker.topics([pattern])).keys()].sort();
  expect(await names(`${tenant}/*/*orders*`)).toEqual([`${tenant}/eu/new-orders-1`, `${tenant}/us/new-orders-1`]);
  expect(await names(`${tenant}*/*/*`)).toHaveLength(4);
});
