import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Deployment } from "@kubernetes/client-node";
import { loadAll } from "js-yaml";
import type { Link } from "../../crds/schema/link.ts";
import type { Entry, TimeRange } from "../sandbox/apps/ledger.ts";
import { installShop, type Shop } from "../sandbox/apps/shop.ts";
import { waitFor } from "../sandbox/process.ts";
import { type Archive, addArchive } from "../sandbox/s3/archive.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Narrate } from "./narrator.ts";
import type { DemoReport } from "./report.ts";
import { loseRegion } from "./run.ts";

const STEADY_MS = 20_000;
const RECORDS = 5000;
const PATIENCE_MS = 120_000;
const WEEK_MS = 7 * 24 * 3_600_000;

/** Under steady traffic: archives a topic, loses region a, fills a replica on b from the bucket, and brings a back. */
export async function runBucketDemo(sandbox: Sandbox, narrate: Narrate): Promise<DemoReport> {
  const shop = await installShop(sandbox);
  const archive = await addArchive(sandbox, shop.names.topic);
  return play(sandbox, shop, archive, narrate).finally(archive.stop);
}

async function play(sandbox: Sandbox, shop: Shop, archive: Archive, narrate: Narrate): Promise<DemoReport> {
  const { ledger, names } = shop;
  const broker = `${sandbox.regions.a.description}, through ${archive.description}`;
  const [archiving, replica] = [`${names.topic}-archive`, `${names.topic}-replica`];
  const showResources = async () => narrate(`kubectl get dr\n\n${await sandbox.kubectl(["get", "dr"])}`);
  const untilLink = (name: string, what: string, isSo: (status: Link["status"]) => boolean) =>
    waitFor(
      `${name} to ${what}`,
      async () => isSo((await sandbox.get<Link>("ReplicationLink", name))?.status),
      PATIENCE_MS,
    );
  // The shop's own consumer on a sees every order, so only the replica's reader counts.
  const readOnB = (range?: TimeRange): Entry[] => ledger.consumed(range).filter((entry) => entry.broker === "b");
  const unread = (acknowledged: TimeRange = {}, read?: TimeRange): number => {
    const ids = new Set(readOnB(read).map(({ id }) => id));
    return ledger.acknowledged(acknowledged).filter(({ id }) => !ids.has(id)).length;
  };

  narrate(`The shop is taking orders on a: ${broker}. Archiving topic ${names.topic} in a bucket.`);
  const clusters = (loadAll(shop.manifest) as { kind: string }[]).filter(({ kind }) => kind === "Cluster");
  await sandbox.apply([...clusters, archive.example("a-archive"), archive.example(archiving)]);
  await untilLink(archiving, "run", (status) => status?.state === "running");
  narrate(`The link is running. Steady traffic for ${STEADY_MS / 1000} s.`);
  const steady = { from: Date.now(), to: Date.now() + STEADY_MS };
  await sleep(STEADY_MS);
  await showResources();

  const lostAt = await loseRegion(sandbox, shop, "a");
  narrate(
    `Region a is gone: its broker, its Kubernetes API and its pods. The bucket holds ${(await archive.segments()).length} segments.`,
  );
  narrate("Applying a second Remote and link, which fill b from the bucket alone, and starting a reader on b.");
  await startReader(sandbox, shop);
  await sandbox.apply([archive.example("archive-b"), archive.example(replica)]);
  // A replica's lag counts from the origin, so it is unknown while a is away. Only the data at risk shows the rest.
  const hasReadTheBucket = (status: Link["status"]) =>
    status?.state === "running" && status.dataAtRisk?.startsWith("unknown: 0 records to copy") === true;
  await untilLink(replica, "catch up", hasReadTheBucket);
  await waitFor(
    "the reader to catch up",
    () => readOnB().length > 0 && readOnB({ from: Date.now() - 3000 }).length === 0,
    PATIENCE_MS,
  );
  await showResources();

  const returnedAt = Date.now();
  const stranded = unread({ to: lostAt }, { to: returnedAt });
  narrate(`With a still away, the reader has had ${readOnB().length} orders. ${stranded} had not reached the bucket.`);
  sandbox.heal("a");
  narrate(`Region a is back. Running on until at least ${RECORDS} orders are acknowledged.`);
  await waitFor("new orders", () => ledger.acknowledged({ from: returnedAt }).length > 0, PATIENCE_MS);
  await waitFor(`${RECORDS} acknowledged orders`, () => ledger.acknowledged().length >= RECORDS, 300_000);
  await showResources();

  narrate("Stopping the producers and letting the reader finish.");
  await shop.stopProducers();
  // Running out of time shows as loss.
  await waitFor("the last orders", () => unread() === 0, PATIENCE_MS).catch(() => undefined);
  return {
    broker,
    emulated: sandbox.emulated,
    recordsPerSecond: ledger.acknowledged(steady).length / (STEADY_MS / 1000),
    acknowledged: ledger.acknowledged().length,
    lost: unread(),
    repeated: readOnB().length - new Set(readOnB().map(({ id }) => id)).size,
    stranded,
    moves: [],
  };
}

/** The shop's consumer, with a login on b and pointed there. */
async function startReader(sandbox: Sandbox, { names }: Shop): Promise<void> {
  const { b } = sandbox.regions;
  const password = randomBytes(18).toString("base64url");
  const account = { username: names.user, password, topic: names.topic, group: names.group };
  await sandbox.driver.admitShop(b, { ...account, partitions: 3, retentionMs: WEEK_MS });
  const own = [
    { name: "BROKER_URL", value: b.url },
    { name: "BROKER_PASSWORD", value: password },
  ];
  const pod = (await sandbox.get<V1Deployment>("Deployment", names.consumer))?.spec?.template.spec;
  const containers = pod?.containers.map((container) => ({
    ...container,
    env: container.env?.map((variable) => own.find(({ name }) => name === variable.name) ?? variable),
  }));
  await sandbox.patch("Deployment", names.consumer, { spec: { replicas: 1, template: { spec: { containers } } } });
}
