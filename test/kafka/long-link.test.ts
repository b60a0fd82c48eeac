import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { neverRefused, sinkOptions } from "../support/copying.ts";
import { startTestKafka } from "../support/kafka.ts";
import { kafkaLink, named, recordsOf } from "./harness.ts";

test("on a long link small batches are merged, and a million records pass in bounded memory", {
  timeout: 300_000,
}, async (context) => {
  const b = await startTestKafka("far");
  context.onTestFinished(b.stop, 60_000);
  b.proxies[0]?.delay(100);
  const link = await kafkaLink(context, { partitions: 2, clusters: { b }, reach: { b: b.tlsConnection } });
  const { a, topic } = link;
  await a.java.produce(topic, recordsOf(named("r", 0, 2000)), "lz4", { "batch.size": "1", "linger.ms": "0" });
  await a.client.produce(
    topic,
    range(0, 4000).map((n) => ({ partition: 1, value: `${n}`.padEnd(240, "x") })),
  );
  // Writing that batch again as it is takes a fraction of the time of encoding it.
  const block = await link.brokers.a.source([{ name: topic }]).read(`${topic}/1`, 0, { to: 4000, bytes: 1 });
  for (const part of named("", 1, 250)) {
    const sink = link.brokers.a.sink([{ name: topic }], sinkOptions());
    const after = Number(part) * 4000;
    sink.open(`${topic}/1`, {
      writer: "load",
      part,
      origin: { topic, compacted: false },
      from: 0,
      after,
      driverState: undefined,
    });
    await sink.write(`${topic}/1`, block, neverRefused);
  }
  const pod = await link.spawn();
  let mostBytes = 0;
  await waitFor(
    "the copy",
    async () => {
      mostBytes = Math.max(mostBytes, await pod.metric("process_resident_memory_bytes"));
      return (await b.client.bounds(topic, 1)).end === 1_000_000;
    },
    240_000,
  );
  await link.untilCaughtUp();
  expect(await link.values("b")).toEqual(named("r", 0, 2000));
  expect(a.batches(topic).length).toBeGreaterThan(500);
  expect(b.batches(topic).length).toBeLessThan(100);
  expect(new Set(b.batches(topic).map(({ codec }) => codec))).toEqual(new Set(["lz4"]));
  // The default limit of a replicator's container.
  expect(mostBytes).toBeLessThan(512 * 1024 * 1024);
});
