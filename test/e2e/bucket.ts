import { setTimeout as sleep } from "node:timers/promises";
import { expect, type TestContext } from "vitest";
import type { Login } from "../../brokers/api/model/connection.ts";
import { range } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Broker } from "../sandbox/driver.ts";
import { type KafkaClient, kafkaClient } from "../sandbox/kafka/client.ts";
import { type NaradClient, naradClient } from "../sandbox/narad/client.ts";
import { waitFor } from "../sandbox/process.ts";
import type { RegionName } from "../sandbox/region.ts";
import { addArchive } from "../sandbox/s3/archive.ts";
import { findMinio } from "../sandbox/s3/install.ts";
import { resource, type World } from "./world.ts";

export const BUCKET_STORY =
  "a bucket fills a read-only replica past a damaged segment with the origin down, and restores a deleted topic";

const TOPIC = "ledger";
const [ARCHIVE, REPLICA, RESTORE] = [`${TOPIC}-archive`, `${TOPIC}-replica`, `${TOPIC}-restore`];
const APPLICATION = { username: "bookkeeper", password: "PASSWORD-MARKER" };
const PATIENCE_MS = 120_000;

/** What the story does to a broker. Each record is a number. */
interface Clients {
  /** False if the login may not. */
  write(broker: Broker, login: Login, n: number): Promise<boolean>;
  read(on: RegionName): Promise<number[]>;
  deleteTopic(on: RegionName): Promise<void>;
}

export async function bucketOnKafka(world: World<KafkaClient>, context: TestContext): Promise<void> {
  await bucketStory(world, context, {
    write({ directUrl }, login, n) {
      const client = kafkaClient(directUrl.split(","), login);
      const refused = (error: Error) => (/not authorized/i.test(error.message) ? false : Promise.reject(error));
      return client
        .produce(TOPIC, [{ value: String(n), partition: n % 3 }])
        .then(() => true, refused)
        .finally(client.close);
    },
    async read(on) {
      const partitions = await Promise.all(range(0, 3).map((partition) => world[on].read(TOPIC, partition)));
      return partitions.flat().map(({ value }) => Number(value));
    },
    deleteTopic: (on) => world[on].deleteTopic(TOPIC),
  });
}

export async function bucketOnNarad(world: World<NaradClient>, context: TestContext): Promise<void> {
  await bucketStory(world, context, {
    async write({ directUrl }, login, n) {
      const client = naradClient(directUrl, login);
      const status = await client.produce(TOPIC, { n }, { partition: n % 3 }).finally(client.close);
      expect([202, 403]).toContain(status);
      return status === 202;
    },
    read: async (on) => (await world[on].readAll(TOPIC)).map(({ payload }) => (payload as { n: number }).n),
    deleteTopic: (on) => world[on].deleteTopic(TOPIC),
  });
  for (const client of [world.a, world.b]) await client.request("DELETE", `/v1/users/${APPLICATION.username}`);
}

/** Needs the Clusters a and b. Cuts region a for a while, so nothing may run beside it. */
async function bucketStory(world: World<unknown>, context: TestContext, clients: Clients): Promise<void> {
  const { sandbox, until } = world;
  const { a, b } = sandbox.regions;
  const { missing } = await findMinio();
  context.skip(missing !== undefined, missing);
  const archive = await addArchive(sandbox, TOPIC);
  context.onTestFinished(() => {
    sandbox.heal("a");
    return archive.stop();
  });
  const untilHolds = (on: RegionName, numbers: number[]) =>
    expect
      .poll(async () => (await clients.read(on)).sort((x, y) => x - y), { timeout: PATIENCE_MS, interval: 500 })
      .toEqual(numbers);
  const write = async (numbers: number[]): Promise<void> => {
    for (const n of numbers) expect(await clients.write(a, APPLICATION, n)).toBe(true);
  };
  const untilLink = (name: string, isSo: (status: Link["status"]) => boolean) =>
    until<Link>("ReplicationLink", name, ({ status }) => isSo(status));

  for (const [s3, message] of [
    [{ bucket: "other" }, "bucket cannot change"],
    [{ prefix: null }, "prefix cannot change"],
    [{ segmentAge: "1d" }, "from 1s to 10m"],
  ] as const)
    await expect(sandbox.patch("Cluster", "archive", { spec: { s3 } })).rejects.toThrow(message);

  const account = { ...APPLICATION, topic: TOPIC, group: TOPIC, partitions: 3, retentionMs: 7 * 86_400_000 };
  await Promise.all([a, b].map((broker) => sandbox.driver.admitShop(broker, account)));
  await write(range(0, 6));
  // Narad's timestamps are whole seconds.
  const untilTime = new Date().toISOString();
  await sleep(1100);
  await write(range(6, 9));
  await sandbox.apply([archive.example("a-archive", keyOf("uploader")), archive.example(ARCHIVE)]);
  await untilLink(ARCHIVE, (status) => status?.state === "running" && status.lagRecords === 0);

  // The first partition's only segment.
  const [damaged = ""] = await archive.segments();
  const sound = await archive.client.get(damaged);
  await archive.client.put(damaged, sound.subarray(0, -1));
  const undamaged = (to: number): number[] => range(0, to).filter((n) => n % 3 !== 0 || n >= 9);

  sandbox.cut("a");
  await sandbox.apply([archive.example("archive-b", keyOf("reader")), archive.example(REPLICA)]);
  await untilHolds("b", undamaged(9));
  const place = { topic: TOPIC, partition: 0, offset: 0 };
  const { status } = await untilLink(REPLICA, (it) => it?.state === "corruptSegment");
  expect(status?.blocked).toEqual([{ ...place, reason: "corruptSegment" }]);
  await sandbox.apply([archive.example(REPLICA, { skip: [place] })]);
  await untilLink(REPLICA, (it) => it?.state === "running" && it.records?.skipped === 3);
  await untilLink(
    REPLICA,
    (it) => it?.dataAtRisk?.startsWith("unknown: 0 records") === true && it.lagRecords === undefined,
  );
  expect(await clients.write(b, APPLICATION, 99)).toBe(false);
  sandbox.heal("a");
  await write(range(9, 12));
  await untilHolds("b", undamaged(12));
  await world.untilCondition("ReplicationLink", REPLICA, "RecoveryPointMet", "True");

  await sandbox.kubectl(["delete", "drlink", ARCHIVE, REPLICA, "--timeout=120s"]);
  await clients.deleteTopic("a");
  await archive.client.put(damaged, sound);
  const restore = { remote: "a-archive", source: "archive", mode: "readReplica", topics: [TOPIC], runAt: "target" };
  await sandbox.apply([resource("ReplicationLink", RESTORE, { ...restore, restore: { until: untilTime } })]);
  await untilLink(RESTORE, (status) => status?.state === "restored");
  await waitFor("the application to write again", () => clients.write(a, APPLICATION, 100), PATIENCE_MS);
  await untilHolds("a", [...range(0, 6), 100]);

  const resources = [`drlink/${RESTORE}`, "drremote/a-archive", "drremote/archive-b", "drcluster/archive"];
  await sandbox.kubectl(["delete", ...resources, "--timeout=120s"]);
}

function keyOf(role: string): object {
  return { credentials: [{ cluster: "archive", secretRef: { name: `archive-${role}` } }] };
}
