import { join } from "node:path";
import type { V1Pod } from "@kubernetes/client-node";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { decodeEntry, type Entry, journalTopic } from "../../brokers/api/journal.ts";
import { sum } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { type LinkRecord, linkRecordSchema } from "../../pod-contract/link-record.ts";
import { linkOfProgressKey, mergeProgress, snapshotsOf } from "../../pod-contract/progress.ts";
import { planControls } from "../demo/plan.ts";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import { kafkaClient } from "../sandbox/kafka/client.ts";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { waitFor } from "../sandbox/process.ts";
import type { RegionName } from "../sandbox/region.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import { buildRelease, RELEASE, whyNoRelease } from "./released-build.ts";
import { resource, useWorld } from "./world.ts";

const NAME = "orders";
/** A link of two pods and no plan, which is in the middle of copying when its source's region is lost. */
const EVENTS = "events";
/** A link that is deleted under the release. */
const RETIRED = "retired";
const SHARED = journalTopic("progress");
const GROUP = "billing";
const PARTITIONS = [0, 1, 2];
const LOGIN = { username: "shop", password: "shop-password" };
const [OLD_IMAGE, NEW_IMAGE] = ["understudy:released", "understudy:0.1.0"];
const PATIENCE_MS = 120_000;
const PATIENCE = { timeout: PATIENCE_MS, interval: 500 };

const whySkipped = whyNoRelease();
beforeAll(() => (whySkipped ? undefined : buildRelease()));
const world = useWorld(
  {
    driver: "kafka",
    chart: RELEASE.chart,
    helmValues: { image: { tag: "released" } },
    images: { [OLD_IMAGE]: RELEASE.entrypoint },
  },
  ({ directUrl, admin }) => kafkaClient(directUrl.split(","), admin),
  whySkipped,
);

/** The application, which keeps its own count. It reaches a broker directly, so also one whose region is cut off. */
function application() {
  const { sandbox, a, b } = world();
  const acknowledged: string[] = [];
  const consumed: string[] = [];
  const connect = (side: RegionName) => {
    const client = kafkaClient(sandbox.regions[side].directUrl.split(","), LOGIN);
    onTestFinished(client.close);
    return client;
  };
  return {
    acknowledged,
    consumed,

    async produce(side: RegionName, label: string, count: number) {
      const values = Array.from({ length: count }, (_, index) => `${label}-${index}`);
      const records = values.map((value, index) => ({ partition: index % PARTITIONS.length, key: value, value }));
      await connect(side).produce(NAME, records);
      acknowledged.push(...values);
    },

    /** Joins the group, reads from its positions to the end of the topic, commits and leaves. */
    async consume(side: RegionName) {
      const admin = { a, b }[side];
      const before = await admin.committedOffsets(GROUP, NAME);
      const member = await connect(side).joinGroup(GROUP, NAME);
      for (const partition of PARTITIONS) {
        const last = (await admin.read(NAME, partition)).at(-1)?.offset ?? -1;
        if (last < (before[partition] ?? 0)) continue;
        const hasLast = () => member.received.some((it) => it.partition === partition && it.offset === last);
        await waitFor(`the group to read partition ${partition} on ${side}`, hasLast, PATIENCE_MS);
        await member.commit({ [partition]: last + 1 });
      }
      await member.leave();
      consumed.push(...member.received.map(({ value }) => String(value)));
    },

    async stored(side: RegionName) {
      const partitions = await Promise.all(PARTITIONS.map((partition) => ({ a, b })[side].read(NAME, partition)));
      return partitions
        .flat()
        .map(({ value }) => String(value))
        .sort();
    },
  };
}

async function imagesIn(namespace: string): Promise<string[]> {
  const pods = await world().sandbox.list<V1Pod>("Pod", namespace);
  return pods.flatMap(({ spec }) => spec?.containers.map(({ image }) => String(image)) ?? []);
}

function untilOnly(image: string, namespace: string): Promise<unknown> {
  const isOnly = (images: string[]) => images.length > 0 && images.every((it) => it === image);
  return waitFor(
    `the pods in ${namespace} to run ${image}`,
    async () => isOnly(await imagesIn(namespace)),
    PATIENCE_MS,
  );
}

/** The entries of a link in one of b's journals, as they were written. */
async function entriesIn(topic: string, link: string): Promise<Entry[]> {
  const records = await world().b.read(topic, 0);
  const entries = records.flatMap(({ value }) => decodeEntry(Buffer.from(String(value))) ?? []);
  return entries.filter(({ key }) => /^(link|progress)\//.test(key) && key.split("/")[2] === link);
}

async function linkRecord(link: string): Promise<LinkRecord> {
  return linkRecordSchema.parse((await entriesIn(journalTopic("control"), link)).at(-1)?.value);
}

/** What one journal alone says of a link: the pods that wrote there, and the sums of their last checkpoints' counts. */
async function progressIn(topic: string, link: string) {
  const entries = await entriesIn(topic, link);
  const latest = new Map(entries.map((entry) => [entry.key, entry]));
  const snapshots = snapshotsOf(latest, linkOfProgressKey(entries[0]?.key ?? ""));
  const cursors = Object.values(mergeProgress((await linkRecord(link)).flow, snapshots).partitions);
  return {
    pods: snapshots.map(({ ordinal }) => ordinal).sort(),
    next: sum(cursors.map(({ next }) => next)),
    dropped: sum(cursors.map(({ dropped }) => dropped)),
  };
}

/** The manual's upgrade, which replaces the CRDs too. */
async function upgrade(): Promise<void> {
  const { binDir, kubeconfig, dir } = world().sandbox;
  const helm = [join(binDir, "helm"), `--kubeconfig=${kubeconfig}`, `--namespace=${OPERATOR_NAMESPACE}`];
  const options = ["--reset-then-reuse-values", "--set=image.tag=0.1.0", "--wait"];
  await run([...helm, "upgrade", "understudy", inRepository("charts/understudy"), ...options], {
    env: { KUBECACHEDIR: join(dir, "kubernetes/helm-cache") },
  });
  await untilOnly(NEW_IMAGE, OPERATOR_NAMESPACE);
}

test("this build takes over from the release after a forced move, recovers what was stranded, and fails back", async ({
  skip,
}) => {
  skip(whySkipped !== undefined, whySkipped);
  const { sandbox, a, b, until } = world();
  const app = application();
  const plan = planControls(sandbox, NAME);
  const planSchema = () => sandbox.kubectl(["get", "crd", "failoverplans.understudy.dev", "-o", "yaml"]);

  // The release protects the topic, and the group has read a part of it.
  await Promise.all([
    a.createTopic(NAME, { partitions: PARTITIONS.length }),
    a.createTopic(EVENTS, { partitions: PARTITIONS.length }),
    a.createTopic(RETIRED, { partitions: 1 }),
    ...[a, b].map((side) => side.createUser(LOGIN.username, LOGIN.password)),
  ]);
  await a.createAcls([
    { user: LOGIN.username, resource: "topic", name: NAME, operation: "all" },
    { user: LOGIN.username, resource: "group", name: GROUP, operation: "all" },
  ]);
  await sandbox.apply(pairManifest(sandbox));
  await sandbox.apply([
    resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: [NAME] }),
    resource("ReplicationLink", EVENTS, { remote: "a-b", source: "a", topics: [EVENTS], groups: [], replicas: 2 }),
    resource("ReplicationLink", RETIRED, { remote: "a-b", source: "a", topics: [RETIRED], groups: [] }),
    resource("FailoverPlan", NAME, { links: [NAME], active: "a", epoch: 1 }),
  ]);
  const events: string[] = [];
  const addEvents = async () => {
    const records = PARTITIONS.map((partition) => ({ partition, value: `${partition}-${events.length}` }));
    await a.produce(EVENTS, records);
    events.push(...records.map(({ value }) => value));
  };
  const copiedEvents = async () =>
    (await Promise.all(PARTITIONS.map((it) => b.read(EVENTS, it)))).flat().map(({ value }) => String(value));
  const untilEventsCopied = () =>
    waitFor("the events to be copied", async () => (await copiedEvents()).length >= events.length, PATIENCE_MS);
  await addEvents();
  await app.produce("a", "read", 60);
  await app.consume("a");
  await app.produce("a", "unread", 30);
  await plan.untilProtected();
  const isCopied = async () => {
    const positions = Object.values(await b.committedOffsets(GROUP, NAME));
    return (await app.stored("b")).length === 90 && positions.reduce((sum, it) => sum + it, 0) === 60;
  };
  await waitFor("the records and positions to be copied", isCopied, PATIENCE_MS);
  await untilEventsCopied();
  await expect.poll(() => progressIn(SHARED, RETIRED), PATIENCE).toMatchObject({ pods: [0] });
  await sandbox.kubectl(["delete", "drlink", RETIRED, "--timeout=120s"]);
  await expect.poll(() => imagesIn(sandbox.regions.a.namespace), PATIENCE).toEqual([OLD_IMAGE, OLD_IMAGE, OLD_IMAGE]);

  // Only the release's checkpoints say that the first events were copied. A pod without them would count those as dropped.
  const copiedSoFar = () => ({ pods: [0, 1], next: events.length, dropped: 0 });
  await expect.poll(() => progressIn(SHARED, EVENTS), PATIENCE).toEqual(copiedSoFar());
  await a.deleteRecords(EVENTS, Object.fromEntries(PARTITIONS.map((partition) => [partition, 1])));
  expect((await linkRecord(EVENTS)).ownJournal).toBeUndefined();

  // The release forces a move away from a, which has taken records that were never copied.
  sandbox.cut("a");
  await app.produce("a", "stranded", 45);
  await plan.move({ active: "b", epoch: 2, presumeLost: "a" });
  await app.produce("b", "before-upgrade", 30);
  await app.consume("b");
  await until<Plan>("FailoverPlan", NAME, ({ status }) => status?.owed?.length);
  expect(await imagesIn(OPERATOR_NAMESPACE)).toEqual([OLD_IMAGE]);
  expect((await app.stored("b")).filter((value) => value.startsWith("stranded"))).toEqual([]);

  const oldSchema = await planSchema();
  await upgrade();
  expect([oldSchema, await planSchema()].map((it) => it.includes("inOrder"))).toEqual([false, true]);
  await app.produce("b", "after-upgrade", 30);

  // The release's pods thaw and write to the shared journal, while this build's replace them one by one.
  sandbox.heal("a");
  const hasMoved = async () => {
    await addEvents();
    const { ownJournal } = await linkRecord(EVENTS);
    return ownJournal?.onlyOn.includes("b") && ownJournal.topic;
  };
  const ownJournal = await waitFor("the events' progress to have a journal of its own", hasMoved, PATIENCE_MS);
  const leftInShared = await progressIn(SHARED, EVENTS);
  await expect.poll(() => linkRecord(RETIRED), PATIENCE).toHaveProperty("deletedAtMs", expect.any(Number));
  const { status } = await until<Link>("ReplicationLink", NAME, (it) => it.status?.records?.recovered === 45);
  expect(status?.records).toMatchObject({ stranded: 45, waiting: 0 });
  await plan.untilProtected();
  await app.consume("b");

  await plan.move({ active: "a", epoch: 3, presumeLost: null });
  await app.produce("a", "after-failback", 30);
  await app.consume("a");
  await plan.untilProtected();
  await untilOnly(NEW_IMAGE, sandbox.regions.a.namespace);
  const hasTheLast = async () => (await app.stored("b")).filter((it) => it.startsWith("after-failback")).length >= 30;
  await waitFor("the last records to be copied", hasTheLast, PATIENCE_MS);

  await addEvents();
  await untilEventsCopied();
  expect((await copiedEvents()).sort()).toEqual(events.toSorted());
  await expect.poll(() => progressIn(ownJournal, EVENTS), PATIENCE).toEqual(copiedSoFar());
  expect(await progressIn(SHARED, EVENTS)).toEqual(leftInShared);
  const acknowledged = app.acknowledged.toSorted();
  expect(await app.stored("a")).toEqual(acknowledged);
  expect(await app.stored("b")).toEqual(acknowledged);
  expect(app.consumed.toSorted()).toEqual(acknowledged);
});
