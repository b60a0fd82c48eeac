import { expect, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { connect } from "../../brokers/drivers.ts";
import { range, unique } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { held, setUp } from "./harness.ts";

waitTogether();

test.concurrent.for(["answer", "then fail"])(
  "a drain waits for the dispatch backlog when the metrics %s",
  async (metrics, context) => {
    const { a, b, link, topic } = await setUp(context, { release: "3.1" });
    a.standIn.holdDispatch(topic, 1);
    await link.produce(0, 3);
    a.standIn.refreshMetrics();
    await link.order({ phase: { name: "draining", drainEpoch: 2 } });
    link.start();
    await link.untilSnapshot("the backlog", ({ measures }) => measures?.backlog?.records === 1);
    a.standIn.hideMetrics(metrics !== "answer");
    // Longer than the quiet that ends a drain where no backlog is shown.
    await link.heartbeats(4);
    expect((await link.snapshots())[0]?.drained).toBeUndefined();

    a.standIn.hideMetrics(false);
    a.standIn.releaseDispatch(topic);
    await link.untilSnapshot("the drain", ({ drained }) => drained === 2);
    expect(held(b, topic)).toEqual([0, 1, 2]);
  },
);

test.concurrent("a drain for one epoch does not count for the next", async (context) => {
  const { b, link, topic, stallWrites } = await setUp(context, { release: "2.0" });
  link.start();
  await link.drain(2);
  // The move was undone, and the application wrote again.
  stallWrites();
  await link.produce(0, 3);
  await link.order({ phase: { name: "draining", drainEpoch: 3 } });
  await link.heartbeats(4);
  const [snapshot] = await link.snapshots();
  expect(snapshot).toBeDefined();
  expect([snapshot?.drained, snapshot?.positioned]).not.toContain(3);

  b.standIn.intercept(undefined);
  await link.drain(3);
  expect(held(b, topic)).toEqual([0, 1, 2]);
});

test.concurrent("quiet from before a drain was ordered does not count towards it", async (context) => {
  const { link } = await setUp(context, { release: "2.0" });
  link.start();
  await link.drain(2);
  const orderedMs = performance.now();
  await link.order({ phase: { name: "draining", drainEpoch: 3 } });
  await link.untilSnapshot("the drain", ({ drained }) => drained === 3);
  expect(performance.now() - orderedMs).toBeGreaterThanOrEqual(5000);
});

test.concurrent("a late record on the standby is foreign, and acked only once recovered", async (context) => {
  const { a, b, link, topic, untilAcked } = await setUp(context);
  const partition = `${topic}/0`;
  b.standIn.holdDispatch(topic, 1);
  await b.client.produce(topic, { n: 100 }, { partition: 0 });
  const pod = link.start();
  await link.produce(0, 2, { partition: 0 });
  await link.untilCheckpointed(2);
  b.standIn.releaseDispatch(topic);
  await link.produce(2, 4, { partition: 0 });
  await link.consume(4);
  await link.drain();
  const expectKept = async (unreplicated: unknown[]) => {
    expect((await link.partition(0))?.standby.unreplicated).toEqual(unreplicated);
    expect(b.standIn.frontier(topic, 0)).toBe(2);
  };
  await expectKept([{ from: 2, to: 3 }]);

  await pod.stop();
  link.start();
  await link.drain(3);
  await expectKept([{ from: 2, to: 3 }]);

  const stranded = [{ id: "late", partition, from: 2, to: 3, into: topic, maybeConsumed: false }];
  await link.order({ stranded, flow: { ...link.record().flow, strandedListedUpTo: { [partition]: 3 } } });
  await link.heartbeats(2);
  await expectKept([]);

  link.allowRecovery();
  await untilAcked(5);
  await waitFor("the delivery", () => held(a, topic).length >= 5);
  expect(held(a, topic)).toEqual([0, 1, 2, 3, 100]);
});

test.concurrent("a position from before a late record was delivered does not ack it", async (context) => {
  const { b, link, topic, stallWrites, untilAcked } = await setUp(context);
  const partition = `${topic}/0`;
  await b.client.produce(topic, { n: 100 }, { partition: 0 });
  await waitFor("the late record", () => held(b, topic).length === 1);
  link.start();
  await link.produce(0, 2, { partition: 0 });
  await link.consume(2);
  await link.drain();

  // With a record that cannot be copied, no newer position falls due.
  stallWrites();
  await link.produce(2, 3, { partition: 0 });
  await link.untilSnapshot("the stall", ({ trouble }) => trouble);
  const stranded = [{ id: "late", partition, from: 0, to: 1, into: topic, maybeConsumed: false }];
  await link.order({ stranded, flow: { ...link.record().flow, strandedListedUpTo: { [partition]: 1 } } });
  link.allowRecovery();
  await link.untilSnapshot("the delivery", ({ recoveries }) => recoveries.late?.next === 1);
  await link.heartbeats(2);
  expect(b.standIn.frontier(topic, 0)).toBe(0);

  b.standIn.intercept(undefined);
  await untilAcked(3);
});

test.concurrent.for([
  { what: "delivers a range", suffix: "", consumed: 0, expired: 0, first: 0 },
  { what: "diverts a range", suffix: ".stranded", consumed: 0, expired: 0, first: 0 },
  { what: "leaves out what was consumed", suffix: "", consumed: 2, expired: 0, first: 2 },
  { what: "counts what expired", suffix: "", consumed: 0, expired: 3, first: 3 },
])("recovery $what, once", async ({ suffix, consumed, expired, first }, context) => {
  const { a, b, link, topic } = await setUp(context);
  const [partition, into] = [`${topic}/1`, topic + suffix];
  if (suffix) await a.client.createTopic(into);
  for (const n of range(0, 6)) await b.client.produce(topic, { n }, { partition: 1 });
  await waitFor("the records", () => held(b, topic).length === 6);
  for (const _ of range(0, consumed)) await b.client.ack(topic, (await b.client.consume(topic))?.receipt_handle);
  b.standIn.expire(topic, 1, expired);
  await link.amendFlow({ targetStartOffsets: { [partition]: 6 } });
  await link.order({ stranded: [{ id: "range", partition, from: 0, to: 5, into, maybeConsumed: consumed > 0 }] });
  link.allowRecovery();

  const pod = link.start();
  const { recoveries } = await link.untilSnapshot("the recovery", (it) => it.recoveries.range?.next === 5);
  expect(recoveries.range).toEqual({
    logVersion: expect.any(Number),
    next: 5,
    copied: 5 - first,
    dropped: expired,
    skipped: 0,
  });
  await pod.stop();
  link.start();
  await link.heartbeats(2);
  expect(held(a, into)).toEqual(range(first, 5));
  expect(unique(a.standIn.records(into).map((record) => record.partition))).toEqual([1]);
  if (suffix) expect(held(a, topic)).toEqual([]);
});

test.concurrent("a range waits for its topic of diverted records, which is then copied, delivered and deleted", async (context) => {
  const { a, b, link, topic } = await setUp(context);
  const [partition, name] = [`${topic}/1`, divertedTopic(topic)];
  const brokers = [connect(a.connection), connect(b.connection)];
  context.onTestFinished(async () => void (await Promise.all(brokers.map((broker) => broker.close()))));
  for (const n of range(0, 4)) await b.client.produce(topic, { n }, { partition: 1 });
  await waitFor("the records", () => held(b, topic).length === 4);
  await link.amendFlow({ targetStartOffsets: { [partition]: 4 } });
  const stranded = { id: "range", partition, from: 0, to: 4, into: name, maybeConsumed: false };
  await link.order({ stranded: [stranded] });
  link.allowRecovery();
  link.reachSource({ login: a.connection.login });
  link.start();
  await link.untilSnapshot("the request for a topic", ({ recoveries }) => recoveries.range?.needsTopic);

  for (const { client } of [a, b]) await client.createTopic(name);
  const [sourceId = "", targetId = ""] = await Promise.all(
    brokers.map(async (broker) => (await broker.topics([name])).get(name)?.value?.id),
  );
  const { flow } = link.record();
  await link.order({
    diverted: [{ topic, state: "held", readers: [] }],
    flow: {
      ...flow,
      topics: [...flow.topics, { name, generation: 2, partitions: 3, sourceId, targetId, startPolicy: "earliest" }],
    },
  });
  await link.untilSnapshot("the diversion", ({ recoveries }) => recoveries.range?.diverted === 4);
  await waitFor("the copies", () => held(b, name).length === 4);
  expect([held(a, name), held(a, topic)]).toEqual([range(0, 4), []]);

  const reads = { side: "source", topic: name, id: sourceId } as const;
  await link.order({ stranded: [{ ...stranded, id: "delivery", into: topic, reads }] });
  await waitFor("the delivery", () => held(a, topic).length === 4);
  expect(held(a, topic)).toEqual(range(0, 4));

  const [broker] = brokers;
  await broker?.deleteTopic?.(name, "another");
  expect(held(a, name)).toHaveLength(4);
  await broker?.deleteTopic?.(name, sourceId);
  await waitFor("the topic to be gone", async () => (await broker?.topics([name]))?.size === 0);
});
