import { expect, test } from "vitest";
import { range, unique } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { held, setUp } from "./harness.ts";

waitTogether();

test.concurrent.for([
  { from: "earliest", first: 0 },
  { from: "unconsumed", first: 2 },
  { from: "attach", first: 4 },
] as const)("from: $from starts at record $first", async ({ from, first }, context) => {
  const { a, link, topic, untilCopied } = await setUp(context, { from });
  await link.produce(0, 6, { partition: 0 });
  await link.consume(2);
  a.standIn.refreshMetrics();
  if (from === "attach") await link.amendFlow({ sourceStartOffsets: { [`${topic}/0`]: 4 } });
  link.start();
  await link.untilCheckpointed(6);
  expect(await untilCopied(6 - first)).toEqual(range(first, 6));
});

test.concurrent("pods share the partitions, and changing their number under load loses nothing", async (context) => {
  const { b, link, topic } = await setUp(context, { settings: { replicas: 2 } });
  for (const ordinal of range(0, 3)) link.start(ordinal);
  let produced = 0;
  for (const replicas of [2, 3, 1]) {
    await link.configure({ replicas });
    await waitFor(`${replicas} pods to share the partitions`, async () => {
      await link.produce(produced, produced + 3);
      produced += 3;
      const pods = (await link.snapshots()).filter(({ ordinal }) => ordinal < replicas);
      const shares = pods.map(({ partitions }) => Object.keys(partitions));
      return shares.length === replicas && shares.flat().length === 3 && unique(shares.flat()).length === 3;
    });
  }
  await link.untilCheckpointed(produced);
  await waitFor("the last copy", () => unique(held(b, topic)).length === produced);
  expect(unique(held(b, topic))).toEqual(range(0, produced));
});

test.concurrent("a restart resumes from the checkpoint", async (context) => {
  const { link, untilCopied } = await setUp(context);
  const pod = link.start();
  await link.produce(0, 20);
  await link.untilCheckpointed(20);
  await pod.stop();
  await link.produce(20, 30);
  link.start();
  await link.untilCheckpointed(30);
  expect(await untilCopied(30)).toEqual(range(0, 30));
});

test.concurrent("a paused link copies nothing and shows its lag, until resumed", async (context) => {
  const { b, link, topic, untilCopied } = await setUp(context, { settings: { paused: {} } });
  await link.produce(0, 5);
  link.start();
  await link.untilSnapshot("the lag", ({ measures }) => measures?.lagRecords === 5);
  expect(held(b, topic)).toEqual([]);
  await link.configure({ paused: undefined });
  expect(await untilCopied(5)).toEqual(range(0, 5));
});

test.concurrent("a pause ends by itself at `until`, and not before", async (context) => {
  const { link, untilCopied } = await setUp(context);
  await link.produce(0, 5);
  const untilMs = Date.now() + 3000;
  await link.configure({ paused: { until: new Date(untilMs).toISOString() } });
  link.start();
  await untilCopied(1);
  expect(Date.now()).toBeGreaterThanOrEqual(untilMs);
});

test.concurrent.for(["skip", "a fixed schema"])(
  "a refused record holds only its partition, until %s releases it",
  async (cure, context) => {
    const schema = { type: "object", properties: { n: { type: "number", minimum: 0 } } };
    const options = { targetFields: { schema }, settings: { lanes: 1 } };
    const { b, link, topic, untilCopied } = await setUp(context, options);
    await link.produce(-1, 2, { partition: 0, key: "secret-key" });
    link.start();
    await waitFor("the block", async () => (await link.partition(0))?.blocked);
    await link.produce(2, 4, { partition: 1 });
    expect(await untilCopied(2)).toEqual([2, 3]);
    expect(await link.partition(0)).toMatchObject({ next: 0, blocked: { offset: 0, reason: "rejectedRecord" } });

    const skipping = cure === "skip";
    if (!skipping) await b.client.request("PATCH", `/v1/topics/${topic}`, { schema: { type: "object" } });
    // Any new order ends the wait for the next retry. Skipping a record that is not refused drops nothing.
    await link.configure({ skip: [{ partition: `${topic}/0`, offset: skipping ? 0 : 1 }] });
    await link.untilCheckpointed(5);
    expect(await untilCopied(skipping ? 4 : 5)).toEqual(range(skipping ? 0 : -1, 4));
    expect(await link.partition(0)).toMatchObject({ next: 3, skipped: skipping ? 1 : 0 });
    expect(link.logged.join()).toContain("refused");
    expect(link.logged.join()).not.toMatch(/secret-key|long-enough-password|n\\?":-1/);
  },
);

test.concurrent("records that aged out or are unreadable are counted, in the metrics too", async (context) => {
  const { a, link, topic, untilCopied } = await setUp(context, { settings: { paused: {} } });
  await link.produce(0, 8, { partition: 0 });
  const { metrics } = link.start();
  await waitFor("the starting point", () => link.partition(0));
  a.standIn.expire(topic, 0, 3);
  a.standIn.corrupt(topic, 0, 5);
  await link.configure({ paused: undefined });
  await link.untilCheckpointed(8);
  expect(await untilCopied(4)).toEqual([3, 4, 6, 7]);
  expect(await link.partition(0)).toMatchObject({ copied: 4, dropped: 4 });
  const page = await metrics.registry.metrics();
  expect(page).toContain(`understudy_replicator_records_total{topic="${topic}",outcome="copied"} 4`);
  expect(page).toContain(`understudy_replicator_records_total{topic="${topic}",outcome="dropped"} 4`);
  expect(page).toContain(`understudy_replicator_bytes_total{topic="${topic}"} 48`);
});

test.concurrent("takes a new login and a new number of lanes while running", async (context) => {
  const { a, b, link, untilCopied } = await setUp(context);
  link.start();
  await link.produce(0, 20);
  await untilCopied(1);
  const old = link.user();
  await Promise.all([link.rotate(), link.produce(20, 40)]);
  await link.untilSnapshot("the new user", ({ user }) => user === link.user());
  for (const { client } of [a, b]) await client.request("DELETE", `/v1/users/${old}`);
  await link.produce(40, 60);
  await link.untilCheckpointed(60);
  await link.configure({ lanes: 8 });
  await waitFor("a second pipeline", () => link.logged.filter((line) => line.includes('"copying"')).length === 2);
  await link.produce(60, 80);
  expect(await untilCopied(80)).toEqual(range(0, 80));
  expect(link.logged.join()).not.toContain("authFailed");
});

test.concurrent("keeps to maxBytesPerSecond", async (context) => {
  const { link, untilCopied } = await setUp(context, { settings: { maxBytesPerSecond: 130 } });
  // Four seconds' worth at 13 bytes each, of which the first second's may go at once.
  await link.produce(10, 50);
  const startedMs = performance.now();
  link.start();
  await untilCopied(40);
  expect(performance.now() - startedMs).toBeGreaterThanOrEqual(3000);
});

test.concurrent("lifting maxBytesPerSecond releases what was waiting under it", async (context) => {
  const { link, untilCopied } = await setUp(context, { settings: { maxBytesPerSecond: 1 } });
  await link.produce(0, 3, { key: "k".repeat(5000) });
  link.start();
  await link.untilCheckpointed(1);
  await link.configure({ maxBytesPerSecond: undefined });
  expect(await untilCopied(3)).toEqual([0, 1, 2]);
});

test.concurrent("reads only a little ahead of a stuck target", async (context) => {
  const { a, link, topic, stallWrites } = await setUp(context, { settings: { lanes: 1 } });
  for (const n of range(0, 24)) await a.client.produce(topic, { n, pad: "x".repeat(400_000) }, { partition: 0 });
  const read = new Set<string>();
  a.standIn.intercept(({ path }) => void (path.includes("offset=") && read.add(path)));
  stallWrites();
  link.start();
  await link.untilSnapshot("the trouble", ({ trouble }) => trouble);
  await link.heartbeats(2);
  // Two chunks of 1 MiB, each with two of these.
  expect(read.size).toBeGreaterThan(0);
  expect(read.size).toBeLessThanOrEqual(6);
});
