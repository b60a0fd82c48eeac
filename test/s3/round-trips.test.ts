import { expect, onTestFinished, test } from "vitest";
import type { Chunk } from "../../brokers/api/model/chunk.ts";
import type { Connection } from "../../brokers/api/model/connection.ts";
import type { Pipe } from "../../brokers/api/pipe/pipe.ts";
import { connectPipe } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import type { StoredRecord } from "../sandbox/kafka/client.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad } from "../support/brokers.ts";
import { firstWriting, neverRefused, readChunks, sinkOptions } from "../support/copying.ts";
import { sharedKafka, uniqueKafkaName } from "../support/kafka.ts";
import { type Archive, EPOCH_MS, newArchive, P0, useStore, writerOn } from "./harness.ts";

useStore();

function pipeTo(connection: Connection): Pipe {
  const broker = connectPipe(connection);
  onTestFinished(() => broker.close());
  return broker;
}

function chunksOf(broker: Pipe, name: string, to: number): Promise<Chunk[]> {
  return readChunks(broker.source([{ name }]), `${name}/0`, to);
}

async function restore(archive: Archive, broker: Pipe, name: string, to: number): Promise<void> {
  const sink = broker.sink([{ name }], sinkOptions());
  onTestFinished(() => sink.close());
  sink.open(`${name}/0`, firstWriting(name));
  for (const chunk of await readChunks(archive.source(), P0, to, 200))
    await sink.write(`${name}/0`, chunk, neverRefused);
}

test("Kafka's batches come back as they were, stored once, and cut only at the time asked for", async () => {
  const kafka = await sharedKafka("a");
  onTestFinished(kafka.stop);
  const [origin, whole, partial] = ["origin", "whole", "partial"].map(uniqueKafkaName) as [string, string, string];
  for (const name of [origin, whole, partial])
    await kafka.client.createTopic(name, { partitions: 1, configs: { "retention.ms": -1 } });
  const records = (from: number, to: number) =>
    range(from, to).map((n) => ({
      key: n % 2 ? `k${n}` : null,
      value: n % 5 ? Buffer.from([n, 0xff]) : null,
      headers: { trace: `t${n}` },
      timestamp: EPOCH_MS + n,
    }));
  await kafka.java.produce(origin, records(0, 10), "zstd");
  const aborted = await kafka.client.openTransaction();
  await aborted.send(origin, records(100, 103));
  await aborted.abort();
  await kafka.client.produce(origin, records(10, 20));

  const [archive, broker] = [await newArchive({ format: "kafkaBatches" }), pipeTo(kafka.connection)];
  const end = await waitFor("the abort", async () => {
    const bounds = (await broker.source([{ name: origin }]).bounds(origin))[`${origin}/0`];
    return bounds?.end === 24 ? bounds.end : undefined;
  });
  // The second writer starts over, and finds that the first stopped inside a batch.
  await writerOn(archive.connect()).store(...(await chunksOf(broker, origin, 17)));
  await writerOn(archive.connect()).store(...(await chunksOf(broker, origin, end)));
  await restore(archive, broker, whole, 20);
  await restore(archive, broker, partial, (await archive.source().offsetAfter?.(P0, EPOCH_MS + 6)) ?? 0);

  const contentOf = async (name: string) =>
    (await kafka.client.read(name)).map((it: StoredRecord) => ({ ...it, offset: 0 }));
  const expected = await contentOf(origin);
  expect(expected).toHaveLength(20);
  expect(await contentOf(whole)).toEqual(expected);
  expect(await contentOf(partial)).toEqual(expected.slice(0, 7));
  expect(kafka.batches(whole)[0]).toMatchObject({ codec: "zstd", bytes: kafka.batches(origin)[0]?.bytes });
});

test("Narad's records come back with their keys, and JSON as it was written", async () => {
  const narad = await startTestNarad("archived");
  onTestFinished(narad.stop);
  for (const name of ["origin", "whole"]) await narad.client.createTopic(name);
  const payloads = ['{"big":12345678901234567890}', Buffer.from([0, 0xff, 1]), "plain text"];
  for (const [n, payload] of payloads.entries())
    await narad.client.produce("origin", payload, { partition: 0, ...(n > 0 && { key: `k${n}` }) });
  const [archive, broker] = [await newArchive(), pipeTo(narad.connection)];
  await writerOn(archive.connect()).store(...(await chunksOf(broker, "origin", 3)));
  await restore(archive, broker, "whole", 3);

  const contentOf = async (name: string) => (await narad.client.readAll(name)).map((it) => [it.key, it.payloadText]);
  await waitFor("the copies", async () => (await contentOf("whole")).length === 3);
  expect(await contentOf("whole")).toEqual(await contentOf("origin"));
  expect(await archive.source().offsetAfter?.(P0, Date.now() - 3_600_000)).toBe(0);
  expect(await archive.source().offsetAfter?.(P0, Date.now() + 1000)).toBe(3);
});
