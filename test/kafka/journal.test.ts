import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { type Journal, journalTopic } from "../../brokers/api/journal.ts";
import { connect } from "../../brokers/drivers.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { Producer } from "../../brokers/kafka/client/producer.ts";
import { bodyOf, CODEC, encodeRecords } from "../../brokers/records/records.ts";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { MIB } from "../support/copying.ts";
import { type OwnKafka, startTestKafka } from "../support/kafka.ts";

const TOPIC = journalTopic("control");

let kafka: OwnKafka;
beforeAll(async () => {
  kafka = await startTestKafka("journal");
});
afterAll(() => kafka.stop());
beforeEach(async () => {
  await newReader().create();
  return () => kafka.client.deleteTopic(TOPIC);
});

function newReader(): Journal {
  const broker = connect(kafka.connection);
  onTestFinished(broker.close);
  return broker.journal("control");
}

const valuesIn = async (journal: Journal) =>
  Object.fromEntries([...(await journal.read())].map(([key, { value }]) => [key, value]));

test("what counts survives compaction, though something else was written last", async () => {
  const journal = newReader();
  await journal.put({ key: "lower", version: 2, value: "counts" });
  await journal.put({ key: "lower", version: 1, value: "late" });
  for (const value of ["counts", "late"]) await journal.put({ key: "same", version: 1, value });
  await journal.put({ key: "plain", version: 1, value: "counts" });
  for (const _ of [1, 2]) {
    await journal.read();
    await journal.maintain();
  }
  expect(await kafka.client.read(TOPIC)).toHaveLength(7);

  await kafka.client.alterTopic(TOPIC, { "min.compaction.lag.ms": 0, "segment.ms": 1, "min.cleanable.dirty.ratio": 0 });
  await waitFor("compaction", async () => {
    // Only a closed segment is compacted.
    await kafka.client.produce(TOPIC, [{ key: "filler", value: "" }]);
    return (await kafka.client.read(TOPIC)).filter(({ key }) => String(key) !== "filler").length === 3;
  });
  for (const reader of [journal, newReader()])
    expect(await valuesIn(reader)).toEqual({ lower: "counts", same: "counts", plain: "counts" });
});

test("holds an entry several times the broker's limit, and refuses one that cannot be made to fit", async () => {
  const journal = newReader();
  const value = range(0, 100_000)
    .map((n) => `orders/${n} is at offset 1234567890`)
    .join();
  expect(value.length).toBeGreaterThan(3 * MIB);
  await journal.put({ key: "large", version: 1, value });
  const noise = { key: "large", version: 2, value: randomBytes(5 * MIB).toString("base64") };
  await expect(journal.put(noise)).rejects.toMatchObject({ code: "refused" });
  expect((await valuesIn(newReader())).large === value).toBe(true);
});

test("a new reader gets to the end of a journal that takes several fetches", async () => {
  const journal = newReader();
  await Promise.all(range(0, 30).map((n) => journal.put({ key: `k${n}`, version: 1, value: "x".repeat(100_000) })));
  expect((await newReader().read()).size).toBe(30);
});

test.for([0, 2, 5])("a reader of 2 entries forgets them once the journal is made again with %i", async (count) => {
  const [reader, writer] = [newReader(), newReader()];
  for (const key of ["old", "older"]) await writer.put({ key, version: 9, value: key });
  await reader.read();
  await kafka.client.deleteTopic(TOPIC);
  await writer.create();
  const keys = range(0, count).map((n) => `new${n}`);
  for (const key of keys) await writer.put({ key, version: 1, value: key });
  // A reader goes by a topic's identity as it last saw it, for a moment.
  await expect.poll(async () => [...(await reader.read()).keys()], { timeout: 60_000 }).toEqual(keys);
});

test("a journal that is deleted is missing, to a reader that knew it too", async () => {
  const journal = newReader();
  const entry = { key: "k", version: 1, value: 1 };
  await journal.put(entry);
  await journal.read();
  await kafka.client.deleteTopic(TOPIC);
  await expect(journal.read()).rejects.toMatchObject({ code: "topicMissing" });
  await expect(journal.put(entry)).rejects.toMatchObject({ code: "topicMissing" });
  await journal.create();
  expect(await valuesIn(journal)).toEqual({});
});

test("a batch that cannot be decoded closes the progress journal to nobody", async () => {
  const [broker, client] = [connect(kafka.connection), new KafkaClient(kafka.connection)];
  onTestFinished(() => Promise.all([broker.close(), client.close()]).then(() => undefined));
  const [journal, name] = [broker.journal("progress"), journalTopic("progress")];
  await journal.create();
  const body = bodyOf(Buffer.from("bomb"), Buffer.alloc(33 * MIB));
  const batch = await encodeRecords([{ timestamp: BigInt(Date.now()), body }], CODEC.gzip);
  const bytes = batch.ready({ producerId: -1n, epoch: -1, sequence: -1 });
  await new Producer(client, "produce", 1).send(await client.leader({ name }, 0), `${name}/0`, bytes, 1);
  await journal.put({ key: "after", version: 1, value: "read" });
  expect(await valuesIn(journal)).toEqual({ after: "read" });
});
