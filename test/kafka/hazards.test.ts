import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { range, sum } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { firstWriting, MIB, neverRefused, readChunks, sinkOptions } from "../support/copying.ts";
import { startTestKafka } from "../support/kafka.ts";
import { type KafkaLink, kafkaLink, named, recordsOf } from "./harness.ts";

waitTogether(6);

/** Fills a's partition with copies of its first batch, which takes a fraction of the time of producing them. */
async function repeatFirstBatch({ a, brokers, topic }: KafkaLink, times: number): Promise<void> {
  const id = `${topic}/0`;
  const { end } = await a.client.bounds(topic);
  const block = await brokers.a.source([{ name: topic }]).read(id, 0, { to: end, bytes: 1 });
  const sink = brokers.a.sink([{ name: topic }], sinkOptions());
  for (const part of range(0, times)) {
    sink.open(id, { ...firstWriting(topic), part: `${part}`, after: end + part * block.records });
    await sink.write(id, block, neverRefused);
  }
  sink.close();
}

test.concurrent("a group that is ahead of the copy never gets an offset past the standby's end", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await a.client.produce(topic, recordsOf(["r0", "r1"]));
  await a.client.commitOffsets(group, topic, { 0: 1 });
  await link.reconcile();
  await b.client.alterTopic(topic, { "max.message.bytes": 10_000 });
  await link.start();
  await waitFor("the first position", () => link.unread("b"));

  await a.client.produce(topic, [{ value: randomBytes(50_000) }, ...recordsOf(named("s", 0, 5))]);
  await a.client.commitOffsets(group, topic, { 0: 8 });
  await link.untilSnapshot("the new position to be read", (it) => (it.positionSync?.waiting?.seconds ?? 0) >= 3);
  // All that a forced move does to the link.
  await link.order({ phase: { name: "sealed", sealEpoch: 2 } });
  await link.stopPods();
  expect([(await b.client.bounds(topic)).end, await b.client.committedOffsets(group, topic)]).toEqual([2, { 0: 1 }]);
});

test.concurrent("a group a million records behind resumes at its next record after a restart", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await a.client.produce(topic, recordsOf(named("r", 0, 10_000)));
  // With its marker, this puts the two sides' offsets two apart.
  const aborted = await a.client.openTransaction();
  await aborted.send(topic, recordsOf(["aborted"]));
  await aborted.abort();
  await waitFor("the marker", async () => (await a.client.bounds(topic)).stable === 10_002);
  await repeatFirstBatch(link, 101);
  await link.start();
  await link.untilCaughtUp();
  await link.stopPods();

  await a.client.commitOffsets(group, topic, { 0: 10_002 + 7 });
  await link.start();
  await link.drain();
  expect([(await b.client.bounds(topic)).end, await b.client.committedOffsets(group, topic)]).toEqual([
    1_020_000,
    { 0: 10_007 },
  ]);
});

test.concurrent("consumers that restart on the standby hold valid positions, wherever they were", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await a.client.produce(topic, recordsOf(named("r", 0, 10)));
  const at = { expired: 1, expiredOnStandby: 5, within: 8, atEnd: 10 };
  for (const [name, offset] of Object.entries(at)) await a.client.commitOffsets(group + name, topic, { 0: offset });
  await a.client.deleteRecords(topic, { 0: 4 });
  await link.start();
  await link.untilCaughtUp();
  await b.client.deleteRecords(topic, { 0: 2 });
  await link.stopPods();
  await link.start();
  await link.drain();
  await link.stopPods();

  const positions = await Promise.all(Object.keys(at).map((name) => b.client.committedOffsets(group + name, topic)));
  expect(positions.map((it) => it[0])).toEqual([2, 2, 4, 6]);
  const { received, leave } = await b.client.joinGroup(`${group}within`, topic);
  await waitFor("the unread records", () => received.length >= 2);
  await leave();
  expect(received.map(({ value }) => String(value))).toEqual(["r8", "r9"]);
});

test.concurrent("a replicator that keeps its right on a group cannot commit once its topic is taken", async (context) => {
  const link = await kafkaLink(context);
  const { b, brokers, topic, group } = link;
  await link.reconcile();
  const login = { username: `${topic}-zombie`, password: "a-long-enough-password" };
  const onTopic = { user: login.username, right: "read", resource: topic } as const;
  await brokers.b.users.putUser(login);
  await brokers.b.access.set([onTopic, { ...onTopic, kind: "group", resource: group }], true);
  const zombie = b.clientAs(login);
  await zombie.commitOffsets(group, topic, { 0: 1 });
  await brokers.b.access.set([onTopic], false);
  await expect(zombie.commitOffsets(group, topic, { 0: 2 })).rejects.toThrow(/not authorized/i);
  expect(await b.client.committedOffsets(group, topic)).toEqual({ 0: 1 });
});

test.concurrent("of twenty writes to one partition at once, each that is acknowledged is stored", async (context) => {
  const link = await kafkaLink(context);
  const { a, brokers, topic } = link;
  const id = `${topic}/0`;
  for (const value of named("r", 0, 20)) await a.client.produce(topic, recordsOf([value]));
  await link.reconcile();
  const chunks = await readChunks(brokers.a.source([{ name: topic }]), id, 20, 1);
  const sink = brokers.b.sink([{ name: topic }], sinkOptions({ lanes: 5 }));
  context.onTestFinished(() => sink.close());
  sink.open(id, firstWriting(topic));
  expect(await Promise.all(chunks.map((chunk) => sink.write(id, chunk, neverRefused)))).toHaveLength(20);
  expect((await link.b.java.read(topic)).map(({ value }) => String(value))).toEqual(named("r", 0, 20));
});

test.concurrent("over 100 ms, one partition's default window carries more than 5 MB a second", async (context) => {
  const b = await startTestKafka("far");
  context.onTestFinished(b.stop, 60_000);
  b.proxies[0]?.delay(100);
  const link = await kafkaLink(context, { clusters: { b }, reach: { b: b.tlsConnection } });
  const { a, topic } = link;
  // The size of batch that a producer makes by default.
  await a.client.produce(
    topic,
    range(0, 16).map(() => ({ value: randomBytes(1000) })),
  );
  await repeatFirstBatch(link, 600);
  await link.start();
  await link.untilCaughtUp();

  const batches = b.batches(topic);
  const roundTrips = batches.length / link.record().settings.lanes;
  expect(sum(batches.map(({ records }) => records))).toBe(601 * 16);
  expect(sum(batches.map(({ bytes }) => bytes)) / (roundTrips * 0.1)).toBeGreaterThan(5 * MIB);
});
