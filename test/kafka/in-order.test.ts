import { setTimeout as sleep } from "node:timers/promises";
import { expect, type TestContext, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { connectPipe } from "../../brokers/drivers.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { sortStranded } from "../../brokers/kafka/stranded/sorter.ts";
import { range } from "../../common/collections.ts";
import { updateStranded } from "../../operator/decide/link/stranded/ranges.ts";
import type { BrokerFacts } from "../../operator/decide/model/side.ts";
import type { FlowTopic, Stranded } from "../../pod-contract/link-record.ts";
import { recoveryWriting, topicRef } from "../../replicator/copy/writers.ts";
import { waitFor } from "../sandbox/process.ts";
import type { KafkaLink } from "./harness.ts";
import { divertedOn, hasDivertedTopic, keyed, parted, recover } from "./stranded.ts";

test.concurrent("no topic is made where nothing is diverted, and an aborted write diverts no key", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await a.client.produce(topic, keyed(["k1=s0"]));
  const aborted = await b.client.openTransaction();
  await aborted.send(topic, keyed(["k1=aborted"]));
  await aborted.abort();
  await b.client.produce(topic, keyed(["k2=new"]));
  await waitFor("the abort", async () => (await link.values("b")).includes("k2=new"));
  expect(await recover(link)).toMatchObject({ stranded: 1, recovered: 1 });
  expect([await link.values("b"), await hasDivertedTopic(link)]).toEqual([["k0=copied", "k2=new", "k1=s0"], false]);
});

test.concurrent("a range that contains only a marker and last copies makes no topic, even when all is to be diverted", async (context) => {
  const link = await parted(context);
  await link.unjournalled(async () => {
    const transaction = await link.a.client.openTransaction();
    await transaction.send(link.topic, keyed(["k1=copied"]));
    await transaction.commit();
    await link.start();
    await link.untilCaughtUp();
  });
  await link.turnTo("b", "divert");
  await link.start();
  expect(await link.untilRecovered()).toMatchObject({ stranded: 0, recovered: 0 });
  expect([await link.values("b"), await hasDivertedTopic(link)]).toEqual([["k0=copied", "k1=copied"], false]);
});

test.concurrent("a record that was copied and not journalled is neither diverted nor a newer write of its key", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await link.unjournalled(async () => {
    await a.client.produce(topic, keyed(["k1=copied", "k2=copied"]));
    await link.start();
    await link.untilCaughtUp();
  });
  await a.client.produce(topic, keyed(["k1=s0", "k2=s1"]));
  await b.client.produce(topic, keyed(["k1=new"]));
  expect(await recover(link)).toMatchObject({ stranded: 2, recovered: 2, diverted: 1 });
  expect(await link.values("b")).toEqual(["k0=copied", "k1=copied", "k2=copied", "k1=new", "k2=s1"]);
  expect(await divertedOn(link, "b")).toEqual(["k1=s0"]);
});

test.concurrent("a key in a transaction that is still open counts as written", async (context) => {
  const link = await parted(context);
  await link.a.client.produce(link.topic, keyed(["k1=s0", "k2=s1"]));
  const open = await link.b.client.openTransaction();
  await open.send(link.topic, keyed(["k1=new"]));
  expect(await recover(link)).toMatchObject({ recovered: 2, diverted: 1 });
  await open.commit();
  expect(await divertedOn(link, "b")).toEqual(["k1=s0"]);
});

test.concurrent("where the history is purged, only records without a key are delivered", async (context) => {
  const link = await parted(context, { partitions: 2 });
  const { a, b, topic } = link;
  await a.client.produce(topic, [...keyed(["k1=s0", "no key"]), ...keyed(["k2=s1"], 1)]);
  await b.client.produce(topic, keyed(["k9=purged", "k8=new"]));
  await b.client.deleteRecords(topic, { 0: 2 });
  expect(await recover(link)).toMatchObject({ recovered: 3, diverted: 1 });
  expect([await link.values("b"), await link.values("b", topic, 1)]).toEqual([["k8=new", "no key"], ["k2=s1"]]);
  expect(await divertedOn(link, "b")).toEqual(["k1=s0"]);
});

test.concurrent("a key is found in a partition that was added since", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await a.client.produce(topic, keyed(["k1=s0", "k2=s1"]));
  await b.client.growTopic(topic, 2);
  await b.client.produce(topic, keyed(["k1=new"], 1));
  expect(await recover(link)).toMatchObject({ recovered: 2, diverted: 1 });
  expect([await link.values("b"), await divertedOn(link, "b")]).toEqual([["k0=copied", "k2=s1"], ["k1=s0"]]);
});

test.concurrent("a compacted topic diverts everything, tombstones included, into a topic that is not compacted", async (context) => {
  const link = await parted(context, { configs: { "cleanup.policy": "compact" } });
  await link.a.client.produce(link.topic, [...keyed(["k1=s0", "k1=s1"]), { key: "k0", value: null }]);
  expect(await recover(link)).toMatchObject({ recovered: 3, diverted: 3 });
  expect([await link.values("b"), await divertedOn(link, "b")]).toEqual([["k0=copied"], ["k1=s0", "k1=s1", "null"]]);
});

test.concurrent("after a crash a record keeps its verdict, although its key has been written meanwhile", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await a.client.produce(topic, keyed(["k1=s0", "k2=s1", "k3=s2", "k1=s3"]));
  await b.client.produce(topic, keyed(["k2=new"]));
  await link.turnTo("b", "inOrder");
  await link.unjournalled(async () => {
    await link.start();
    await link.untilRecovered();
  });
  await b.client.produce(topic, keyed(["k1=later"]));
  await link.start();
  const counts = await link.untilRecovered();
  expect([counts.recovered, counts.diverted, counts.overtaken]).toEqual([4, 1, undefined]);
  expect(await link.values("b")).toEqual(["k0=copied", "k2=new", "k1=s0", "k3=s2", "k1=s3", "k1=later"]);
  expect(await divertedOn(link, "b")).toEqual(["k2=s1"]);
});

test.concurrent("two stranded records in each of many partitions all arrive, or are diverted", async (context) => {
  const indexes = range(0, 100);
  const link = await parted(context, { partitions: indexes.length });
  await link.a.client.produce(
    link.topic,
    indexes.flatMap((it) => keyed([`k${it}=s0`, `other${it}=s1`], it)),
  );
  await link.b.client.produce(
    link.topic,
    indexes.flatMap((it) => keyed([`other${it}=new`], it)),
  );
  expect(await recover(link)).toMatchObject({ stranded: 200, recovered: 200, diverted: 100 });
  expect(await link.values("b", link.topic, 99)).toEqual(["other99=new", "k99=s0"]);
  expect(await divertedOn(link, "b", 99)).toEqual(["other99=s1"]);
});

test.concurrent.for([{ "cleanup.policy": "compact" }, { "retention.bytes": "1000000" }] as Record<string, string>[])(
  "under %o nothing is copied onto stranded records, which it could remove, until they are recovered",
  async (configs, context) => {
    const link = await parted(context, { configs });
    await link.a.client.produce(link.topic, keyed(["k1=s0"]));
    await link.b.client.produce(link.topic, keyed(["k1=new"]));
    await link.turnTo("b", "inOrder");
    await link.start();
    await link.untilSnapshot(
      "a wait of some seconds",
      ({ recoveries, measures }) =>
        Object.values(recoveries)[0]?.needsTopic && measures?.lagRecords === 1 && measures.lagSeconds > 5,
    );
    expect(await link.values("a")).toEqual(["k0=copied", "k1=s0"]);
    await link.untilRecovered();
    await link.untilCaughtUp();
    expect([(await link.values("a")).at(-1), await divertedOn(link, "b")]).toEqual(["k1=new", ["k1=s0"]]);
  },
);

test.concurrent("a topic and its diverted records, stranded together, are both recovered whole", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await a.client.produce(topic, keyed(["k1=s0"]));
  await b.client.produce(topic, keyed(["k1=new"]));
  await recover(link);
  await link.reconcile();
  await link.drain();
  await link.stopPods();
  await b.client.produce(divertedTopic(topic), keyed(["k2=diverted", "k3=diverted"]));
  await b.client.produce(topic, keyed(["k4=s1", "k5=s2"]));
  await a.client.produce(topic, keyed(["k4=new"]));
  await link.turnTo("a", "inOrder");
  await link.start();
  await link.untilRecovered();
  expect((await divertedOn(link, "a")).sort()).toEqual(["k1=s0", "k2=diverted", "k3=diverted", "k4=s1"]);
  expect((await link.values("a")).slice(-2)).toEqual(["k4=new", "k5=s2"]);
});

/** The parts of a recovery, for a test to drive by hand. */
function byHand({ onTestFinished }: TestContext, link: KafkaLink) {
  const record = link.record();
  const [topic, stranded] = [record.flow.topics[0] as FlowTopic, record.stranded[0] as Stranded];
  const [standby, serving] = [connectPipe(link.a.connection), connectPipe(link.b.connection)];
  const client = new KafkaClient(link.b.connection);
  const sink = serving.sink([], { partitions: 1, lanes: 1, maxInFlight: 1, compression: "none", onTrouble() {} });
  onTestFinished(async () => {
    sink.close();
    client.close();
    await Promise.all([standby.close(), serving.close()]);
  });
  const ref = topicRef(record, topic, "target");
  const source = standby.source([ref]);
  const delivering = { ...recoveryWriting(record, topic, stranded), from: stranded.from, driverState: undefined };
  async function sort(from: number, windowRecords?: number) {
    const ranges = [{ ...stranded, inOrder: stranded.inOrder, from, delivering }];
    const request = { topic: { ...ref, id: topic.sourceId }, since: record.flow.sourceStartOffsets, source, ranges };
    const [sorter] = await sortStranded(client, request, windowRecords);
    if (!sorter) throw new Error("There is no sorter.");
    const chunk = await source.read(stranded.partition, from, { to: sorter.to, bytes: 1_000_000 });
    return { sorter, ...(await sorter.split(chunk, { delivering, diverting: undefined })) };
  }
  return { stranded, sink, delivering, sort };
}

test.concurrent("a record that is overtaken between the look and the write is counted and named", async (context) => {
  const link = await parted(context);
  const { a, b, topic } = link;
  await a.client.produce(topic, keyed(["k1=s0", "k2=s1"]));
  await link.turnTo("b", "inOrder");
  const { stranded, sink, delivering, sort } = byHand(context, link);
  const { sorter, deliver } = await sort(stranded.from);
  await b.client.produce(topic, keyed(["k2=just before"]));
  const lane = sink.open(stranded.partition, delivering);
  await sink.write(stranded.partition, deliver, async () => "retry");
  await b.client.produce(topic, keyed(["k1=just after"]));
  expect(await sorter.overtaken({ ...delivering, driverState: lane.driverState() })).toEqual([3]);

  // Nothing of that was journalled, so a pod finds it again.
  await link.start();
  expect(await link.untilRecovered()).toMatchObject({ recovered: 2, overtaken: 1 });
  expect(await link.values("b")).toEqual(["k0=copied", "k2=just before", "k1=s0", "k2=s1", "k1=just after"]);
  const closed = updateStranded(link.record(), await link.progress(), undefined, {} as BrokerFacts);
  expect(closed.overtaken).toEqual([{ cluster: "b", partition: `${topic}/0`, offset: 3 }]);
});

test.concurrent("a window contains only so many keys, and the next begins where it ends", async (context) => {
  const link = await parted(context);
  await link.a.client.produce(link.topic, keyed(range(0, 25).map((n) => `k${n}=s`)));
  await link.b.client.produce(link.topic, keyed(["k3=new", "k24=new"]));
  await link.turnTo("b", "inOrder");
  const { stranded, sort } = byHand(context, link);
  const windows = [];
  for (let from = stranded.from; from < stranded.to; ) {
    const { sorter, deliver, divert } = await sort(from, 10);
    windows.push([deliver.records, divert.records]);
    from = sorter.to;
  }
  expect(windows).toEqual([
    [9, 1],
    [10, 0],
    [4, 1],
  ]);
});

test("through SIGKILLs and new writes, each stranded record ends up once, and in its key's order", {
  timeout: 240_000,
}, async (context) => {
  const link = await parted(context, { partitions: 2 });
  const { a, b, topic } = link;
  const padding = "x".repeat(200);
  const stranded = (partition: number) => range(0, 3000).map((n) => `p${partition}k${n % 300}=s${n} ${padding}`);
  for (const partition of [0, 1])
    for (const from of range(0, 60))
      await a.client.produce(topic, keyed(stranded(partition).slice(from * 50, from * 50 + 50), partition));
  const write = (round: number) =>
    b.client.produce(
      topic,
      [0, 1].flatMap((it) =>
        keyed(
          range(0, 10).map((n) => `p${it}k${round * 10 + n}=new`),
          it,
        ),
      ),
    );
  await write(0);
  await link.configure({ maxBytesPerSecond: 30_000 });
  await link.turnTo("b", "inOrder");

  const end = async () => (await b.client.bounds(topic)).end;
  for (const round of range(1, 5)) {
    const before = await end();
    const pod = await link.spawn();
    const hasDelivered = async () => {
      await link.provideDiverted();
      return (await end()) > before;
    };
    await waitFor("a delivery", hasDelivered, 90_000);
    // Every other lives long enough to journal a checkpoint.
    await sleep(round % 2 === 0 ? 2100 : round * 20);
    pod.signal("SIGKILL");
    await pod.exited;
    expect(Object.values((await link.progress()).recoveries).filter(({ copied }) => copied === 3000)).toEqual([]);
    await write(round);
  }
  await link.configure({ maxBytesPerSecond: undefined });
  await link.start();
  const counts = await link.untilRecovered();

  let divertedCount = 0;
  for (const partition of [0, 1]) {
    const [own, diverted] = [await link.values("b", topic, partition), await divertedOn(link, "b", partition)];
    const isStranded = (value: string) => value.includes("=s");
    const keyOf = (value: string) => value.split("=")[0];
    expect([...own.filter(isStranded), ...diverted].sort()).toEqual(stranded(partition).sort());
    for (const key of new Set(stranded(partition).map(keyOf))) {
      const [delivered, held, all] = [own, diverted, stranded(partition)].map((it) =>
        it.filter((v) => keyOf(v) === key),
      );
      const newer = delivered?.filter((value) => !isStranded(value)) ?? [];
      const early = all?.slice(0, all.length - (held?.length ?? 0)) ?? [];
      expect([delivered, held]).toEqual([[...early, ...newer], all?.slice(early.length)]);
      if (newer.length === 0) expect(held).toEqual([]);
    }
    divertedCount += diverted.length;
  }
  expect(counts).toMatchObject({ stranded: 6000, recovered: 6000, diverted: divertedCount, dropped: 0 });
  expect(divertedCount).toBeGreaterThan(200);
});
