import { expect, test } from "vitest";
import { range, unique } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { held, numbers, setUp, type TestLink } from "./harness.ts";

waitTogether();

/** Waits until a pod has seen the source's acks on a partition reach `offset`, and has had time to act on them. */
async function untilAcksSeen(link: TestLink, offset: number, partition = 0) {
  await waitFor("the source's acks to be seen", async () => {
    const driverState = (await link.partition(partition))?.standby.driverState as
      | { gap: { acked: number } }
      | undefined;
    return (driverState?.gap.acked ?? 0) >= offset;
  });
  await link.heartbeats(1);
}

test.concurrent("leftovers are acked only once the unconsumed records are copied, and copies never", async (context) => {
  const { b, link, topic, stallWrites, untilAcked } = await setUp(context);
  for (const n of range(100, 104)) await b.client.produce(topic, { n }, { partition: 0 });
  await link.amendFlow({ targetStartOffsets: { [`${topic}/0`]: 4 } });
  await link.produce(0, 3, { partition: 0 });
  stallWrites();
  const pod = link.start();
  await link.untilSnapshot("a full round", ({ positionSync }) => positionSync?.ok);
  expect(b.standIn.frontier(topic, 0)).toBe(0);

  b.standIn.intercept(undefined);
  await untilAcked(4);
  await link.untilCheckpointed(3);
  await pod.stop();
  link.start();
  await link.drain();
  expect(numbers(await b.client.takeAll(topic))).toEqual([0, 1, 2]);
});

test.concurrent.for([1, 3])(
  "%i pods never ack a copy of an unconsumed record, across a restart",
  async (replicas, context) => {
    const { b, link, topic, untilCopied } = await setUp(context, { settings: { replicas } });
    const pods = range(0, replicas).map((ordinal) => link.start(ordinal));
    for (const partition of range(0, 3)) await link.produce(partition * 2, partition * 2 + 2, { partition });
    await link.untilCheckpointed(6);
    await link.heartbeats(2);
    await Promise.all(pods.map((pod) => pod.stop()));
    for (const partition of range(0, 3)) await link.consume(2, partition);

    // Copies that no checkpoint covers, as a pod that crashed would leave them.
    for (const partition of range(0, 3)) {
      await link.produce(6 + partition, 7 + partition, { partition, key: "k" });
      await b.client.produce(topic, { n: 6 + partition }, { partition, key: "k" });
    }
    for (const ordinal of range(0, replicas)) link.start(ordinal);
    await untilCopied(12);
    await link.drain();
    expect(numbers(await b.client.takeAll(topic))).toEqual([6, 6, 7, 7, 8, 8]);
  },
);

test.concurrent("nothing is acked past a point that any partition has yet to consume", async (context) => {
  const { a, b, link, topic } = await setUp(context);
  // Whatever its partition, a copy may be of a record in any other: Narad diverts writes from a failing owner.
  await link.produce(0, 1, { partition: 1, key: "k" });
  link.start();
  await link.untilCheckpointed(1);
  await link.produce(1, 2, { partition: 0, key: "k" });
  await link.consume(1, 0);
  await link.drain();
  expect(a.standIn.frontier(topic, 1)).toBe(0);
  expect(numbers(await b.client.takeAll(topic))).toEqual([0, 1]);
});

test.concurrent("no position is applied while another topic of the link is behind", async (context) => {
  const { b, link, topic, stallWrites, untilAcked } = await setUp(context, { topics: 2 });
  const output = link.topics[1];
  stallWrites(output);
  await link.produce(0, 3, { partition: 0 });
  await link.produce(0, 1, { topic: output });
  await link.consume(3);
  link.start();
  await untilAcksSeen(link, 3);
  expect(b.standIn.frontier(topic, 0)).toBe(0);
  b.standIn.intercept(undefined);
  await untilAcked(3);
});

test.concurrent("no position is applied while another pod's partition is behind", async (context) => {
  const { b, link, topic, untilAcked } = await setUp(context, { settings: { replicas: 3 } });
  link.start(0);
  const { partitions } = await link.untilSnapshot("its share", (it) => Object.keys(it.partitions).length > 0);
  const own = Number(Object.keys(partitions)[0]?.at(-1));
  for (const partition of [(own + 1) % 3, own]) {
    await link.produce(0, 2, { partition });
    await link.consume(2, partition);
  }
  await untilAcksSeen(link, 2, own);
  expect(b.standIn.frontier(topic, own)).toBe(0);
  for (const ordinal of [1, 2]) link.start(ordinal);
  await untilAcked(2, own);
});

test.concurrent.for(["expired", "corrupt"])(
  "never follows across %s records, and counts them",
  async (how, context) => {
    const { a, b, link, topic } = await setUp(context);
    await link.produce(0, 5, { partition: 0 });
    await link.produce(5, 6, { partition: 1 });
    link.start();
    await link.untilCheckpointed(6);
    await link.untilSnapshot("a first reading", ({ positionSync }) => positionSync?.ok);
    if (how === "expired") a.standIn.expire(topic, 0, 2);
    else for (const offset of [0, 1]) a.standIn.corrupt(topic, 0, offset);
    expect(numbers(await a.client.takeAll(topic))).toEqual(range(2, 6));
    await link.drain();
    expect(numbers(await b.client.takeAll(topic))).toEqual(range(0, 5));
    expect((await link.partition(0))?.standby.expired).toBe(2);
  },
);

test.concurrent.for(["earliest", "unconsumed", "attach"] as const)(
  "a lost checkpoint skips nothing and makes no copy look foreign, from: %s",
  async (from, context) => {
    const { b, link, topic } = await setUp(context, { from });
    const pod = link.start();
    await waitFor("the start", () => link.partition(0));
    await link.produce(0, 6, { partition: 0 });
    await link.untilCheckpointed(6);
    await pod.stop();
    await link.consume(3);
    await link.produce(6, 9, { partition: 0 });
    await link.loseCheckpoints();

    link.start();
    await link.untilCheckpointed(9);
    await waitFor("the audit", async () => (await link.partition(0))?.standby.checked === held(b, topic).length);
    expect(unique(held(b, topic))).toEqual(range(0, 9));
    expect((await link.partition(0))?.standby.unreplicated).toEqual([]);
  },
);

test.concurrent("without metrics it acks nothing, drains, and says why", async (context) => {
  const { a, b, link, topic } = await setUp(context);
  a.standIn.hideMetrics(true);
  await link.produce(0, 4, { partition: 0 });
  await link.consume(4);
  link.start();
  await link.drain();
  const { positionSync, measures } = await link.untilSnapshot("measures", (it) => it.measures && it.positionSync);
  expect(positionSync).toEqual({ ok: false, problem: expect.stringContaining("metricsEndpoints"), behind: 0 });
  expect([measures?.unconsumed, measures?.backlog]).toEqual([undefined, undefined]);
  expect(numbers(await b.client.takeAll(topic))).toEqual(range(0, 4));
});
