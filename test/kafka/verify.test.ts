import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { waitFor } from "../sandbox/process.ts";
import { all, copyThenStop, EAGER, put, untilCleaned, untilRepaired } from "./compacted.ts";
import { type KafkaLink, kafkaLink, named } from "./harness.ts";
import { keyed, parted } from "./stranded.ts";
import { traffic } from "./traffic.ts";
import { verifyLink } from "./verifying.ts";

const BRIEFLY = { waitSeconds: 1 };

/** A forced move to a side, whose stranded records are then recovered. */
async function force(link: KafkaLink, serving: "a" | "b") {
  await link.turnTo(serving, "inOrder");
  await link.start();
  await link.untilRecovered();
  await link.reconcile("inOrder");
}

test.concurrent("verify names a dropped, a changed and a doubled record, and positions that were moved", async (context) => {
  const link = await kafkaLink(context, { partitions: 4 });
  const { a, b, topic, group } = link;
  const timestamp = Date.now();
  const record = (partition: number, n: number, value = `v${n}`) => ({ partition, value, timestamp: timestamp + n });
  await link.reconcile();
  // The standby refuses a large record, and a skip then leaves a hole between two copies.
  await b.client.alterTopic(topic, { "max.message.bytes": 1000 });
  await link.configure({ skip: [0, 1].map((index) => ({ partition: `${topic}/${index}`, offset: 1 })) });
  for (const n of [0, 1, 2]) {
    const value = (partition: number) => (n === 1 && partition < 2 ? "x".repeat(2000) : undefined);
    await a.client.produce(
      topic,
      [0, 1, 2, 3].map((partition) => record(partition, n, value(partition))),
    );
  }
  for (const name of ["ahead", "behind", "right"]) await a.client.commitOffsets(`${group}-${name}`, topic, { 3: 1 });
  await link.start();
  await link.drain();
  await link.stopPods();
  await b.client.produce(topic, [record(1, 1, "changed"), record(2, 1)]);
  await b.client.commitOffsets(`${group}-ahead`, topic, { 3: 2 });
  await b.client.commitOffsets(`${group}-behind`, topic, { 3: 0 });

  const { findings, partitions } = await verifyLink(link, BRIEFLY);
  expect(findings).toMatchObject([
    { result: "different", kind: "missing", partition: 0, cluster: "a", offset: 1, records: 1 },
    { result: "different", kind: "changed", partition: 1, cluster: "a", offset: 1, records: 1 },
    { result: "different", kind: "doubled", partition: 2, cluster: "b", offset: 3, records: 1 },
    { result: "different", kind: "positionAhead", group: `${group}-ahead`, offset: 2 },
    { result: "different", kind: "positionBehind", group: `${group}-behind`, offset: 0 },
  ]);
  const rows = partitions.map(({ source, target }) => [
    source?.records,
    target?.records,
    source?.hash === target?.hash,
  ]);
  expect(rows).toEqual([
    [3, 2, false],
    [3, 3, false],
    [3, 4, false],
    [3, 3, true],
  ]);
});

test.concurrent.for([
  ["transactions", {}],
  ["transactions and compaction", EAGER],
] as const)("verify finds no difference under traffic with %s, in full or sampled", async ([, configs], context) => {
  const link = await kafkaLink(context, { partitions: 2, configs });
  const { a, topic, group } = link;
  await put(link, "a", all(["old", "kept"], "v1"));
  await link.start();
  await link.untilCaughtUp();
  await put(link, "a", { old: null });
  await link.untilCaughtUp();
  if (configs === EAGER) await untilCleaned(link, "a", ["old"]);

  const writing = traffic(link, 2, { transactions: true });
  let isReading = true;
  const reading = (async () => {
    for (let round = 0; isReading; round++) {
      const [offset = 0] = await put(link, "a", { [`key${round % 3}`]: round % 4 === 3 ? null : `v${round}` });
      await a.client.commitOffsets(group, topic, { 0: offset });
      await sleep(100);
    }
  })();
  try {
    await waitFor("a committed and an aborted transaction", () => writing.count() > 100, 90_000);
    const [whole, sampled] = await Promise.all([verifyLink(link), verifyLink(link, { sample: 20 })]);
    expect(whole).toMatchObject({ findings: [], compared: { partitions: 2, positions: 1, percent: 100 } });
    expect(whole.compared.records).toBeGreaterThan(400);
    expect(sampled).toMatchObject({ findings: [], leftOut: { outsideSample: expect.any(Number) } });
  } finally {
    isReading = false;
    await Promise.all([writing.stop(), reading]);
  }
});

test.concurrent("verify finds no difference after forced and planned moves, with delivered and diverted records", async (context) => {
  const link = await parted(context);
  const { a, b, topic, group } = link;
  await a.client.produce(topic, keyed(["k1=stranded on a", "k2=stranded on a", "no key"]));
  await b.client.produce(topic, keyed(["k1=new"]));
  await force(link, "b");
  await b.client.commitOffsets(group, topic, { 0: 3 });
  await link.drain();
  await link.stopPods();
  expect(await verifyLink(link, BRIEFLY)).toMatchObject({ findings: [], leftOut: { diverted: 1 } });

  await b.client.produce(topic, keyed(["k3=stranded on b", "k4=stranded on b"]));
  await a.client.produce(topic, keyed(["k4=new"]));
  await force(link, "a");
  await link.move();
  await b.client.produce(topic, keyed(["k5=after the moves"]));
  await link.drain();
  expect(await link.values("b", divertedTopic(topic))).toEqual(["k1=stranded on a", "k4=stranded on b"]);
  expect(await verifyLink(link, BRIEFLY)).toMatchObject({
    findings: [],
    leftOut: { diverted: 2 },
    compared: { partitions: 2, positions: 1 },
  });
});

test.concurrent("verify finds a compacted topic the same after its repair, and then a key that differs", async (context) => {
  const link = await kafkaLink(context, { configs: EAGER });
  await put(link, "a", all(named("k", 0, 5), "v1"));
  await copyThenStop(link);
  await put(link, "a", { k1: "stranded", k2: null, k9: "stranded" });
  await put(link, "b", { k3: "v2" });
  await link.turnTo("b");
  await link.start();
  await untilRepaired(link);
  await link.reconcile("divert");
  await link.drain();
  await link.stopPods();
  expect(await verifyLink(link, BRIEFLY)).toMatchObject({ findings: [], compared: { partitions: 2 } });

  await put(link, "a", { k3: "v1" });
  expect((await verifyLink(link, BRIEFLY)).findings).toMatchObject([{ kind: "keyDiffers", cluster: "b", offset: 5 }]);
});
