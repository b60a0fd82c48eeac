import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { held, setUp } from "./harness.ts";

waitTogether();

const FAULTS = [
  { code: "authFailed", reply: { status: 401 } },
  { code: "forbidden", reply: { status: 403 } },
  { code: "topicMissing", reply: { status: 404 } },
  { code: "redirectRefused", reply: { status: 307 } },
  { code: "throttled", reply: { status: 429 } },
  { code: "unavailable", reply: "hangUp" },
  { code: "refused", reply: { status: 422 } },
] as const;

test.concurrent.for(FAULTS.flatMap((fault) => ["source", "target"].map((side) => ({ ...fault, side }))))(
  "reports $code on the $side, and recovers",
  async ({ code, reply, side }, context) => {
    const { a, b, link, topic, untilCopied } = await setUp(context);
    const { standIn } = side === "source" ? a : b;
    await link.produce(0, 3, { key: "secret-key" });
    standIn.intercept(({ path }) => (path.startsWith(`/v1/topics/${topic}`) ? reply : undefined));
    const { metrics } = link.start();
    const { trouble, measures } = await link.untilSnapshot("the trouble", (it) => it.trouble);
    expect(trouble).toMatchObject({ side, code });
    if (side === "source") expect(measures).toBeUndefined();
    expect(await metrics.registry.metrics()).toContain(`_trouble{side="${side}",code="${code}"} 1`);

    standIn.intercept(undefined);
    // Spares the test the half minute between retries of what needs a person.
    await link.rotate();
    expect(await untilCopied(3)).toEqual([0, 1, 2]);
    await link.untilSnapshot("health", (it) => !it.trouble && it.measures?.lagRecords === 0);
    expect(link.logged.join()).not.toMatch(/secret-key|long-enough-password/);
  },
);

test.concurrent.for(["source", "target"])(
  "stops at a replaced %s topic, until it is accepted",
  async (side, context) => {
    const { a, b, link, topic, untilCopied } = await setUp(context);
    const { client } = side === "source" ? a : b;
    await client.deleteTopic(topic);
    await client.createTopic(topic);
    await link.produce(0, 3);
    link.start();
    const { trouble } = await link.untilSnapshot("the trouble", (it) => it.trouble);
    expect(trouble).toMatchObject({ side, code: "topicReplaced" });
    expect(held(b, topic)).toEqual([]);

    const pin = { [`${side}Id`]: (await client.topic(topic))?.id };
    await link.amendFlow({ topics: link.record().flow.topics.map((it) => ({ ...it, ...pin })) });
    expect(await untilCopied(3)).toEqual([0, 1, 2]);
  },
);

test.concurrent("a topic that cannot be read at the start blocks no other, and is taken up later", async (context) => {
  const { a, b, link, untilCopied } = await setUp(context, { topics: 2 });
  const late = link.topics[1] ?? "";
  await link.produce(0, 3);
  await link.produce(3, 6, { topic: late });
  a.standIn.intercept(({ path }) => (path.split(/[/?]/).includes(late) ? { status: 500 } : undefined));
  link.start();
  expect(await untilCopied(3)).toEqual([0, 1, 2]);
  const { trouble, measures } = await link.untilSnapshot("the trouble", (it) => it.trouble);
  expect([trouble?.side, measures, held(b, late)]).toEqual(["source", undefined, []]);

  a.standIn.intercept(undefined);
  await link.untilCheckpointed(6);
  await link.untilSnapshot("health", (it) => !it.trouble && it.measures?.lagRecords === 0);
  expect([await untilCopied(3), held(b, late)]).toEqual([range(0, 3), range(3, 6)]);
});

test.concurrent("reports a TLS failure, and recovers when the connection is put right", async (context) => {
  const { a, link, untilCopied } = await setUp(context);
  await link.produce(0, 3);
  link.reachSource({ endpoints: [new URL(a.url).host], tls: { disabled: false } });
  link.start();
  const { trouble } = await link.untilSnapshot("the trouble", (it) => it.trouble);
  expect(trouble).toMatchObject({ side: "source", code: "tlsFailed" });
  link.reachSource({ tls: { disabled: true } });
  expect(await untilCopied(3)).toEqual([0, 1, 2]);
});

test.concurrent("reports a target that would loop", async (context) => {
  const { b, link, topic } = await setUp(context);
  b.standIn.addRemoteChild(topic, "back", "a");
  await link.produce(0, 1);
  link.start();
  const { trouble } = await link.untilSnapshot("the trouble", (it) => it.trouble);
  expect(trouble).toMatchObject({ side: "target", code: "wouldLoop" });
});

test.concurrent("keeps copying while its journals fail, and says so in its metrics", async (context) => {
  const { b, link, untilCopied } = await setUp(context);
  const { metrics } = link.start();
  await waitFor("the start", () => link.partition(0));
  b.standIn.intercept(({ path }) => (path.includes("/understudy.") ? { status: 500 } : undefined));
  await waitFor("the trouble", async () => (await metrics.registry.metrics()).includes('code="unavailable"} 1'));
  await link.produce(0, 3);
  expect(await untilCopied(3)).toEqual([0, 1, 2]);
  b.standIn.intercept(undefined);
  await link.untilCheckpointed(3);
});

test.concurrent("what a removed pod left behind does not hide a blocked record", async (context) => {
  const { link } = await setUp(context, { targetFields: { schema: { type: "string" } }, settings: { replicas: 3 } });
  for (const ordinal of range(0, 3)) {
    link.start(ordinal);
    await waitFor("the pod's snapshot", async () => (await link.snapshots()).length > ordinal);
  }
  await link.configure({ replicas: 1 });
  await link.untilSnapshot("the takeover", ({ partitions }) => Object.keys(partitions).length === 3);
  await link.heartbeats(1);
  for (const partition of range(0, 3)) await link.produce(0, 1, { partition });
  await link.untilSnapshot("three blocks", ({ partitions }) => Object.values(partitions).every((it) => it.blocked));
  expect(Object.values((await link.progress()).partitions).filter((it) => it.blocked)).toHaveLength(3);
});
