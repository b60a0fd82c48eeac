import { expect, onTestFinished, test } from "vitest";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { range } from "../../common/collections.ts";
import { FOREVER_MS } from "../../common/duration.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad, uniqueName } from "../support/brokers.ts";
import { sharedKafka } from "../support/kafka.ts";
import { emptyArchive, useStore } from "./harness.ts";
import { conditionOf, type Status, startInstall } from "./operator.ts";

useStore();

/** Each record is a number. */
interface Broker {
  connection: Connection;
  create(topic: string): Promise<unknown>;
  write(topic: string, numbers: number[]): Promise<unknown>;
  read(topic: string): Promise<number[]>;
  delete(topic: string): Promise<unknown>;
}

const BROKERS: Record<string, (name: "a" | "b") => Promise<Broker>> = {
  async Kafka(name) {
    const { connection, client, clientAs, stop } = await sharedKafka(name);
    onTestFinished(stop);
    return {
      connection,
      create: (topic) => client.createTopic(topic),
      // A producer fails for good once a topic that it has used is deleted.
      write: (topic, numbers) =>
        clientAs(connection.login).produce(
          topic,
          numbers.map((n) => ({ value: String(n) })),
        ),
      read: async (topic) => (await client.read(topic)).map(({ value }) => Number(value)),
      delete: (topic) => client.deleteTopic(topic),
    };
  },
  async Narad(name) {
    const { connection, client, stop } = await startTestNarad(name);
    onTestFinished(stop);
    return {
      connection,
      create: (topic) => client.createTopic(topic),
      write: (topic, numbers) => Promise.all(numbers.map((n) => client.produce(topic, { n }, { partition: 0 }))),
      read: async (topic) => (await client.readAll(topic)).map(({ payload }) => (payload as { n: number }).n),
      delete: (topic) => client.deleteTopic(topic),
    };
  },
};

const recoveryPoint = (status: Status) => conditionOf(status, "RecoveryPointMet");

function untilHolds(broker: Broker, topic: string, numbers: number[]): Promise<void> {
  const sorted = async () => (await broker.read(topic)).sort((x, y) => x - y);
  return expect.poll(sorted, { timeout: 120_000, interval: 500 }).toEqual(numbers);
}

test.for(Object.entries(BROKERS))(
  "on %s, archiving goes on when a topic is made again or restored, and a replica in another install says how it stands",
  { timeout: 600_000 },
  async ([, start]) => {
    const [a, b, archive, prefix] = [await start("a"), await start("b"), emptyArchive(), uniqueName("lives")];
    const [origin, edge] = [await startInstall(a.connection, archive), await startInstall(b.connection, archive)];
    const topic = `${prefix}.orders`;
    const bucket = archive.connect();
    const archived = async () => (await bucket.topics([topic])).get(topic)?.value;
    await a.create(topic);
    await a.write(topic, range(0, 10));
    const archiving = origin.archive([`${prefix}.*`]);
    const replica = edge.replica([topic]);
    await untilHolds(b, topic, range(0, 10));
    await replica.until((status) => recoveryPoint(status)?.status === "True");
    const retentionMs = (await archived())?.retentionMs;
    expect(retentionMs).toBeLessThan(FOREVER_MS);

    await a.delete(topic);
    await replica.until(({ cause }) => cause?.includes(`Deleted on the origin, and kept here: ${topic}.`));
    await a.create(topic);
    await a.write(topic, range(100, 105));
    const replaced = await replica.until(({ state }) => state === "sourceReplaced");
    expect(replaced.cause).toMatch(/created again, or restored, on its origin.*still serves the old records/);
    expect(recoveryPoint(replaced)?.status).not.toBe("True");
    const counted = await replica.until(({ lagRecords }) => lagRecords === 5);
    expect([recoveryPoint(counted)?.status, counted.dataAtRisk]).toEqual([
      "False",
      expect.stringMatching(/^5 records/),
    ]);
    await b.delete(topic);
    await untilHolds(b, topic, range(100, 105));

    await a.delete(topic);
    const latest = await origin.restore(topic);
    await untilHolds(a, topic, range(100, 105));
    const [, until] = /Other incarnations can be restored instead: \S+ \(until: (\S+)\)\./.exec(latest) ?? [];
    expect(until, latest).toBeDefined();
    await waitFor(
      "the restored topic to be archived",
      async () => (await archived())?.archived?.earlier.length === 2,
      60_000,
    );

    await a.delete(topic);
    expect(await origin.restore(topic, until)).toContain("Restored 10 records");
    await a.write(topic, [10]);
    await untilHolds(a, topic, range(0, 11));
    await waitFor("the last incarnation", async () => (await archived())?.bounds[0]?.end === 11, 60_000);
    await b.delete(topic);
    await untilHolds(b, topic, range(0, 11));
    const going = await archiving.until((status) => conditionOf(status, "Ready")?.status === "True");
    expect([conditionOf(going, "NothingLost")?.status, (await archived())?.retentionMs]).toEqual(["True", retentionMs]);

    await replica.until((status) => recoveryPoint(status)?.status === "True");
    archiving.delete();
    const stale = await replica.until((status) => recoveryPoint(status)?.reason === "ArchiveStale");
    expect(stale.cause).toContain(`the archiving link ${archiving.key} has been silent`);
    expect(stale.dataAtRisk).toMatch(/^unknown/);
    expect([stale.lagRecords, stale.lagSeconds]).toEqual([undefined, undefined]);
  },
);

test.for(Object.entries(BROKERS))(
  "on %s, a replica's lag includes the records that have not reached the bucket",
  { timeout: 300_000 },
  async ([, start]) => {
    const [a, b, archive, topic] = [await start("a"), await start("b"), emptyArchive(), uniqueName("behind")];
    const [origin, edge] = [await startInstall(a.connection, archive), await startInstall(b.connection, archive)];
    await a.create(topic);
    await a.write(topic, range(0, 10));
    const archiving = origin.archive([topic], { from: "earliest", paused: { reason: "maintenance" } });
    const replica = edge.replica([topic]);
    const behind = await replica.until(({ lagRecords }) => lagRecords === 10);
    expect([behind.dataAtRisk, behind.lastMeasured?.lagRecords]).toEqual([expect.stringMatching(/^10 records/), 10]);

    archiving.delete();
    const stale = await replica.until(({ dataAtRisk }) => dataAtRisk?.startsWith("unknown: 0 records to copy"));
    expect([stale.lagRecords, stale.lastMeasured, stale.timeToCatchUp]).toEqual([undefined, undefined, undefined]);
  },
);
