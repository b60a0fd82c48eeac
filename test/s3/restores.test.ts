import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { range, sum } from "../../common/collections.ts";
import { DAY_MS } from "../../common/duration.ts";
import { waitFor } from "../sandbox/process.ts";
import { sharedKafka, startTestKafka, type TestKafka, uniqueKafkaName } from "../support/kafka.ts";
import { type Archive, emptyArchive, useStore } from "./harness.ts";
import { conditionOf, startInstall } from "./operator.ts";

useStore();

const TIMEOUT_MS = 400_000;

async function pair(): Promise<[TestKafka, TestKafka]> {
  const both = await Promise.all([sharedKafka("a"), sharedKafka("b")]);
  for (const { stop } of both) onTestFinished(stop);
  return both;
}

const records = (from: number, to: number, timestamp?: number) =>
  range(from, to).map((n) => ({ value: String(n), timestamp }));

const numbersOn = async ({ client }: TestKafka, topic: string) =>
  (await client.read(topic)).map(({ value }) => Number(value));

function untilArchived(archive: Archive, topic: string, count: number): Promise<unknown> {
  const bucket = archive.connect();
  const held = async () => (await bucket.topics([topic])).get(topic)?.value?.bounds.map(({ end }) => end) ?? [];
  return waitFor(`${count} records in the bucket`, async () => sum(await held()) === count, 120_000);
}

/** Returns once the broker has expired a record like these, in a topic that is younger than theirs. */
async function untilRetentionHasRun(kafka: TestKafka, timestamp: number): Promise<void> {
  const canary = uniqueKafkaName("canary");
  await kafka.client.createTopic(canary, { configs: { "retention.ms": DAY_MS } });
  await kafka.client.produce(canary, records(0, 1, timestamp));
  await waitFor("retention", async () => (await numbersOn(kafka, canary)).length === 0, 120_000);
}

test("records past their retention stay on a restored topic and on a replica", { timeout: TIMEOUT_MS }, async () => {
  const [[a, b], archive, topic] = [await pair(), emptyArchive(), uniqueKafkaName("old")];
  const [origin, edge] = [await startInstall(a.connection, archive), await startInstall(b.connection, archive)];
  const longAgo = Date.now() - 3 * DAY_MS;
  await a.client.createTopic(topic, {
    configs: { "retention.ms": -1, "retention.bytes": 1_000_000, "min.insync.replicas": 2 },
  });
  await a.client.produce(topic, records(0, 300, longAgo));
  const archiving = origin.archive([topic], { targetRetention: "1d" });
  await untilArchived(archive, topic, 300);
  archiving.delete();
  await a.client.deleteTopic(topic);

  const replica = edge.replica([topic]);
  const result = await origin.restore(topic);
  expect(result).toContain("Restored 300 records");
  expect(result).toContain(`Nothing expires from ${topic} (1d in the archive) until you set a retention again.`);
  expect(result).toContain(`too few replicas to keep min.insync.replicas at 2 for ${topic}`);
  await replica.until(({ state, dataAtRisk }) => state === "running" && dataAtRisk?.startsWith("unknown: 0 records"));
  await Promise.all([a, b].map((kafka) => untilRetentionHasRun(kafka, longAgo)));
  expect([await numbersOn(a, topic), await numbersOn(b, topic)]).toEqual([range(0, 300), range(0, 300)]);
  const { "retention.ms": time, "retention.bytes": size = "-1" } = await a.client.topicConfigs(topic);
  expect([time, size]).toEqual(["-1", "-1"]);

  const stale = await replica.until(() => true);
  expect(conditionOf(stale, "RecoveryPointMet")).toMatchObject({ status: "Unknown", reason: "ArchiveStale" });
  expect([stale.lagRecords, stale.lagSeconds, stale.timeToCatchUp]).toEqual([undefined, undefined, undefined]);
});

test("a restore takes what was archived just before it was applied", { timeout: TIMEOUT_MS }, async () => {
  const [[a, b], archive, topic] = [await pair(), emptyArchive(), uniqueKafkaName("fresh")];
  const [origin, edge] = [await startInstall(a.connection, archive), await startInstall(b.connection, archive)];
  const [first, second] = [`${topic}-1`, `${topic}-2`];
  for (const name of [first, second]) await a.client.createTopic(name);
  // This link keeps the bucket's listing in the cache of the edge's operator, from before either topic is archived.
  await edge.replica([`${topic}-other-*`]).until(({ cause }) => cause?.includes("No topic"));
  for (const name of [first, second]) await a.client.produce(name, records(0, 10));
  origin.archive([first, second]);
  for (const name of [first, second]) await untilArchived(archive, name, 10);
  expect(await edge.restore([first, `${second}*`])).toContain("Restored 20 records");
});

test("until cuts by arrival, whatever the producers' timestamps say", { timeout: TIMEOUT_MS }, async () => {
  const [[a, b], archive] = [await pair(), emptyArchive()];
  const [watched, backlog] = [uniqueKafkaName("watched"), uniqueKafkaName("backlog")];
  const [origin, edge] = [await startInstall(a.connection, archive), await startInstall(b.connection, archive)];
  const writeGood = async (topic: string) => {
    await a.client.produce(topic, records(10, 11, Date.now() + 1_800_000));
    await a.client.produce(topic, records(11, 111));
  };
  for (const topic of [watched, backlog]) await a.client.createTopic(topic);
  await Promise.all([watched, backlog].map((topic) => a.client.produce(topic, records(0, 10))));
  origin.archive([watched]);
  await untilArchived(archive, watched, 10);
  await Promise.all([watched, backlog].map(writeGood));
  await sleep(20);
  const until = new Date().toISOString();
  await a.client.produce(watched, records(111, 161, Date.now() - DAY_MS));
  await sleep(20);
  await a.client.produce(backlog, records(111, 116));
  origin.archive([backlog]);
  await Promise.all([untilArchived(archive, watched, 161), untilArchived(archive, backlog, 116)]);

  const results = await Promise.all([watched, backlog].map((topic) => edge.restore(topic, until)));
  expect([await numbersOn(b, watched), await numbersOn(b, backlog)]).toEqual([range(0, 111), range(0, 111)]);
  expect(results[0]).toContain(
    `left out 50 that arrived after restore.until. Left out are the last 50 of ${watched}/0.`,
  );
  expect(results[1]).toMatch(/left out 5 .*their own timestamps decided/);
});

test("a restore keeps min.insync.replicas where there are brokers enough", { timeout: TIMEOUT_MS }, async () => {
  const [a, archive, topic] = [await sharedKafka("a"), emptyArchive(), uniqueKafkaName("durable")];
  onTestFinished(a.stop);
  const two = await startTestKafka("two", { brokers: 2, properties: { "default.replication.factor": 1 } });
  onTestFinished(two.stop, 60_000);
  await a.client.createTopic(topic, { configs: { "min.insync.replicas": 2 } });
  await a.client.produce(topic, records(0, 5));
  (await startInstall(a.connection, archive)).archive([topic]);
  await untilArchived(archive, topic, 5);

  const result = await (await startInstall(two.connection, archive)).restore(topic);
  expect(result).not.toContain("too few replicas");
  expect(await two.client.topicConfigs(topic)).toMatchObject({ "min.insync.replicas": "2" });
  expect([(await two.client.partitions(topic))[0]?.replicas.length, await numbersOn(two, topic)]).toEqual([
    2,
    range(0, 5),
  ]);
});

test("an archive that an open transaction holds up names it", { timeout: TIMEOUT_MS }, async () => {
  const [a, archive, topic] = [await sharedKafka("a"), emptyArchive(), uniqueKafkaName("held")];
  onTestFinished(a.stop);
  await a.client.createTopic(topic);
  const transaction = await a.client.openTransaction(`${topic}-writer`, TIMEOUT_MS);
  await transaction.send(topic, records(0, 5));
  const archiving = (await startInstall(a.connection, archive)).archive([topic]);
  const held = await archiving.until(({ cause }) => cause?.includes(`Transaction ${topic}-writer has been open`));
  expect(JSON.stringify(held)).not.toContain("Raise replicas");
  await transaction.commit();
  await untilArchived(archive, topic, 5);
});
