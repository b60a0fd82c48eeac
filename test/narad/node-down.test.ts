import { expect, type TestContext, test } from "vitest";
import { NaradClient } from "../../brokers/narad/client.ts";
import { SourceChild } from "../../brokers/narad/positions/source-child.ts";
import { StandbyChild } from "../../brokers/narad/positions/standby-child.ts";
import { readTopic } from "../../brokers/narad/topics.ts";
import { range, sum } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { chunkOf, neverRefused, syncerStart } from "../support/copying.ts";
import { setUp } from "./harness.ts";

const CONTROL = "understudy.control";

/** A stand-in that answers as a cluster of several nodes does. `owners` has one topic's, by partition. */
async function setUpNodes(context: TestContext, topic: string, owners: string[]) {
  const side = await setUp(context, "2.0");
  const { client, standIn } = side.narad;
  await side.broker.journal("control").create();
  const definition = await client.topic(topic);
  const cluster = { owners, down: "", hidden: 0 };
  const held = (index: number) => standIn.records(topic).filter(({ partition }) => partition === index);
  standIn.intercept(({ method, path }) => {
    if (path === "/v1/cluster/members") return { status: 200, body: { members: ["x", "y", "z"] } };
    const replayed = new RegExp(`/${topic}/consume\\?partition=(\\d)`).exec(path)?.[1];
    if (replayed && cluster.owners[Number(replayed)] === cluster.down) return { status: 503 };
    if (method !== "GET" || path !== `/v1/topics/${topic}`) return undefined;
    if (cluster.owners.includes(cluster.down)) return { status: 421 };
    const partition_stats = definition?.partition_stats.map((row) => ({
      ...row,
      owner_node: cluster.owners[row.index],
      next_offset: held(row.index).length,
      high_watermark: Math.max(0, held(row.index).length - cluster.hidden),
    }));
    return { status: 200, body: { ...definition, partition_stats } };
  });
  return { ...side, cluster, held };
}

test.concurrent("the control journal works without either of its two nodes, and gives each what it missed", async (context) => {
  const { broker, connectWith, cluster, held } = await setUpNodes(context, CONTROL, ["x", "x", "y"]);
  const journal = broker.journal("control");
  const has = (index: number, text: string) => held(index).some(({ payload }) => payload.includes(text));
  await journal.put({ key: "k", version: 1, value: "before" });
  await journal.maintain();
  await waitFor("the marker", () => range(0, 3).every((index) => has(index, "rewritten")));

  cluster.down = "x";
  const survivor = connectWith({}).journal("control");
  expect((await survivor.read()).get("k")?.value).toBe("before");
  await survivor.put({ key: "k", version: 2, value: "meanwhile" });
  await waitFor("the entry", async () => (await survivor.read()).get("k")?.value === "meanwhile");
  expect(has(0, "meanwhile")).toBe(false);

  cluster.down = "";
  await journal.read();
  await journal.maintain();
  await waitFor("the repair", () => has(0, "meanwhile") && has(1, "meanwhile"));
  cluster.down = "y";
  expect((await connectWith({}).journal("control").read()).get("k")?.value).toBe("meanwhile");
});

test.concurrent("no partition of a progress journal is left empty, since 2.0 could not move it", async (context) => {
  const { broker, narad } = await setUp(context, "2.0");
  const journal = broker.journal("progress");
  await journal.create();
  await journal.maintain();
  await waitFor("the markers", () => narad.standIn.records("understudy.progress").length === 3);
  expect(narad.standIn.records("understudy.progress").map(({ partition }) => partition)).toEqual([0, 1, 2]);
  expect((await journal.read()).size).toBe(0);
});

test.concurrent("a node that has the whole control journal is named", async (context) => {
  const { broker, cluster } = await setUpNodes(context, CONTROL, ["x", "x", "y"]);
  expect((await broker.describe()).indispensableNode).toBeUndefined();
  cluster.owners = ["y", "y", "y"];
  expect((await broker.describe()).indispensableNode).toContain(`y has every partition of ${CONTROL}`);
});

test.concurrent("the other partitions are read while one's owner is down", async (context) => {
  const { broker, sink, stored, cluster } = await setUpNodes(context, "t", ["x", "y", "z"]);
  await sink({ lanes: 1 }).write("t/0", chunkOf(range(0, 5)), neverRefused);
  await stored(5);
  cluster.down = "y";
  const source = broker.source([{ name: "t" }]);
  const limit = { to: Number.POSITIVE_INFINITY, bytes: 1e6 };
  const first = await source.read("t/0", 0, limit);
  expect(first).toMatchObject({ next: 5, records: 5, dropped: 0 });
  await expect(source.read("t/1", 0, limit)).rejects.toThrow("has no owner that answers");
  await expect(source.read("t/0", 4, { ...limit, logVersion: first.logVersion })).rejects.toThrow("other records");
});

test.concurrent("the other partitions are written while one's owner is down, and that one waits", async (context) => {
  const { sink, stored, troubles, cluster, held } = await setUpNodes(context, "t", ["x", "y", "z"]);
  const writer = sink();
  await writer.write("t/0", chunkOf([0]), neverRefused);
  cluster.down = "y";
  // The topic's last check is good for a moment more.
  await new Promise((resolve) => setTimeout(resolve, 2100));
  const waiting = writer.write("t/1", chunkOf(range(0, 20)), neverRefused);
  await waitFor("the trouble", () => troubles.at(-1)?.message.includes("has no owner that answers"));
  await writer.write("t/2", chunkOf(range(0, 20)), neverRefused);
  await stored(21);
  expect([held(1).length, held(2).length]).toEqual([0, 20]);
  cluster.down = "";
  await waiting;
  await stored(41);
});

test.concurrent("the copies of records that a crashed node hides are not taken for consumed", async (context) => {
  const [a, b] = [await setUpNodes(context, "t", ["x", "y", "z"]), await setUp(context)];
  for (const side of [a, b]) await side.sink({ lanes: 1 }).write("t/0", chunkOf(range(0, 5)), neverRefused);
  await Promise.all([a.stored(5), b.stored(5)]);
  const source = a.broker.source([{ name: "t" }]);
  const partitions = { "t/0": { next: 5, standby: { checked: 5, unreplicated: [], expired: 0 } } };
  const syncer = b.sink().positionSyncer(source, { ...syncerStart("t/0"), partitions });
  a.cluster.hidden = 2;
  await syncer.survey({});
  const bounds = await source.bounds("t");
  const ackedAt = async (frontier: number) => {
    await syncer.position({ offsets: { "t/0": frontier }, bounds, unreadable: {}, asOfMs: 0 }).apply({}, false);
    return b.narad.standIn.frontier("t", 0);
  };
  expect([await ackedAt(3), await ackedAt(5)]).toEqual([0, 5]);
});

/** Attaches a child, and returns once it has been fed five records from the parent's first partition. */
async function feed({ narad }: Awaited<ReturnType<typeof setUp>>, parent: string, child: string) {
  const { client, standIn, connection } = narad;
  await client.attach(parent, child);
  await waitFor("the feeding to begin", async () => (await client.children(parent))[0]?.lag_complete);
  for (const n of range(0, 5)) await client.produce(parent, { n }, { partition: 0, key: `key${n}` });
  await waitFor("the child's records", () => standIn.records(child).length === 5);
  return { client: new NaradClient(connection), ref: { name: child, delayMs: 0, targetStartOffsets: [0, 0, 0] } };
}

test.concurrent("a child's consumers have not finished with what its crashed node hides", async (context) => {
  const side = await setUpNodes(context, "t", ["x", "y", "z"]);
  await side.narad.client.createTopic("parent");
  const { client, ref } = await feed(side, "parent", "t");
  context.onTestFinished(() => client.close());
  side.cluster.hidden = 1;
  const child = new SourceChild(client, "parent", ref);
  await child.mark(await readTopic(client, { name: "parent" }), 0);
  const ends = range(0, 3).map((index) => side.held(index).length);
  expect((await child.progress(ends.map((end) => Math.max(0, end - 1)))).inParent[0] ?? 0).toBe(0);
  expect((await child.progress(ends)).inParent[0]).toBe(5);
});

test.concurrent("a standby's child keeps what came from records that its parent's crashed node hides", async (context) => {
  const side = await setUpNodes(context, "t", ["x", "y", "z"]);
  await side.narad.client.createTopic("child");
  const { client, ref } = await feed(side, "t", "child");
  context.onTestFinished(() => client.close());
  side.cluster.hidden = 2;
  const child = new StandbyChild(client, { name: "t" }, ref, { parentStart: [0, 0, 0], saved: undefined });
  await child.mark();
  const ackedAt = async (position: number) => {
    await child.ackFedBelow([position, 0, 0]);
    return sum(range(0, 3).map((index) => side.narad.standIn.frontier("child", index)));
  };
  expect([await ackedAt(3), await ackedAt(5)]).toEqual([0, 5]);
});
