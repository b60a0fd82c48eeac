import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, type TestContext, test } from "vitest";
import { range } from "../../common/collections.ts";
import { naradNodeFaults } from "../sandbox/narad/node-faults.ts";
import type { NaradNode } from "../sandbox/narad/nodes.ts";
import { whyNoNaradNodes } from "../sandbox/narad/start.ts";
import { startTestNodes } from "../support/brokers.ts";
import { countOf, produce, startMoves } from "./moves.ts";

async function setUp(context: TestContext) {
  const obstacle = whyNoNaradNodes();
  if (obstacle) context.skip(obstacle);
  const [a, b] = await Promise.all([startTestNodes("a"), startTestNodes("b")]);
  const moves = await startMoves(context, [a, b]);
  await moves.protect([
    { action: "produce", patterns: ["orders"] },
    { action: "consume", patterns: ["orders"] },
  ]);
  await moves.untilProtected();
  return { ...moves, a, b };
}

async function killOwner({ client, cluster }: Awaited<ReturnType<typeof startTestNodes>>, partition: number) {
  const stats = (await client.topic("orders"))?.partition_stats ?? [];
  const down = cluster.nodes.find(({ id }) => id === stats[partition]?.owner_node) as NaradNode;
  down.signal("SIGKILL");
  const up = cluster.nodes.find((node) => node !== down) as NaradNode;
  return { down, up, ends: stats.map(({ high_watermark }) => high_watermark) };
}

describe.concurrent("three nodes a side", { timeout: 400_000 }, () => {
  test("a planned move waits for a node that is down, and leaves behind nothing that was accepted", async (context) => {
    const { a, b, take, ...moves } = await setUp(context);
    await produce(a.client, 10, 20);
    moves.ask("b");
    await moves.until("the drain", () => moves.plan()?.move?.steps.some(({ name }) => name === "Drain"));
    const node = a.cluster.nodes[2] as NaradNode;
    node.signal("SIGKILL");
    // These stand for records accepted just before the fence. The node that takes them cannot dispatch them for 30 s.
    await produce(a.client, 20, 30);
    await sleep(12_000);
    expect(await moves.writable(b)).toEqual([]);
    await node.respawn();
    await moves.untilServing(b);
    expect(await countOf(b.client, "orders")).toBeGreaterThanOrEqual(20);
    expect([...new Set(await take(b, "orders"))]).toEqual(range(10, 30));
  });

  test("a forced move works while the survivor lacks the node that has the journal's first partition", async (context) => {
    const { a, b, ...moves } = await setUp(context);
    await produce(a.client, 0, 10);
    await moves.until("the copies", async () => (await countOf(b.client, "orders")) >= 10);
    const owner = (await b.client.topic("understudy.control"))?.partition_stats[0]?.owner_node;
    const down = b.cluster.nodes.find(({ id }) => id === owner) as NaradNode;
    const up = b.cluster.nodes.find((node) => node !== down) as NaradNode;
    a.cluster.signal("SIGKILL");
    down.signal("SIGKILL");
    moves.ask("b", "a");
    await moves.untilServing(up);

    await Promise.all([down.respawn(), a.cluster.restart()]);
    await moves.untilProtected();
    expect([...new Set(await moves.take(b, "orders", range(0, 10)))]).toEqual(range(0, 10));
  });

  test("the other partitions are copied while each side has a node down", async (context) => {
    const { a, b, ...moves } = await setUp(context);
    await produce(a.client, 0, 10);
    await moves.until("the copies", async () => (await countOf(b.client, "orders")) >= 10);
    const [source, target] = await Promise.all([killOwner(a, 0), killOwner(b, 0)]);
    await source.up.client.produce("orders", { n: 10 }, { partition: 1 });
    const path = `/v1/topics/orders/consume?partition=1&offset=${target.ends[1]}`;
    await moves.until("the copy", async () => (await target.up.client.request("GET", path)).status === 200);

    await Promise.all([source.down.respawn(), target.down.respawn()]);
    await moves.untilProtected();
    expect(moves.link("orders")?.records).toMatchObject({ lost: 0, dropped: 0, stranded: 0 });
  });

  test("copying and following acks go on while partitions move on both sides", async (context) => {
    const { a, b, take, ...moves } = await setUp(context);
    // Narad 2.0 cannot move an empty partition.
    await produce(a.client, 0, 20);
    await moves.until("the copies", async () => (await countOf(b.client, "orders")) >= 20);
    const mends = await Promise.all([a, b].map(({ cluster }) => naradNodeFaults(cluster).movePartitions()));
    let [written, hasMoved] = [20, false];
    const moved = Promise.all(mends.map((mend) => mend())).finally(() => {
      hasMoved = true;
    });
    const write = async () => {
      for (; !hasMoved; await sleep(300)) await produce(a.client, written, ++written);
    };
    await Promise.all([moved, write()]);
    await take(a, "orders", range(0, written));
    await sleep(3000);
    await produce(a.client, written, written + 10);
    moves.ask("b");
    await moves.untilServing(b);
    const taken = await take(b, "orders", range(written, written + 10));
    expect(taken).toEqual(range(written, written + 10));
    await moves.untilProtected();
    expect(moves.link("orders")?.records).toMatchObject({ lost: 0, dropped: 0 });
  });
});
