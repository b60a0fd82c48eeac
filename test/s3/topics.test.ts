import pLimit from "p-limit";
import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { policyOf } from "../sandbox/s3/policies.ts";
import { readChunks } from "../support/copying.ts";
import { emptyArchive, newArchive, numbered, numbersIn, P0, specOf, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

test("a topic is kept in step, and keeps its incarnation, its form and its records", async () => {
  const archive = await newArchive({ partitions: 2, retentionMs: 60_000, settings: { a: 1 }, fixedSettings: { f: 1 } });
  const topicNow = async () => (await archive.connect().topics([TOPIC])).get(TOPIC)?.value;
  const before = await topicNow();
  await writerOn(archive.connect()).store(numbered(0, 4));
  const broker = archive.connect();
  await broker.ensureTopic(specOf({ partitions: 3 }));
  await broker.ensureTopic({ ...specOf({ partitions: 1, settings: { b: 2 } }), compacted: true });
  expect(await topicNow()).toEqual({
    ...specOf({ partitions: 3, retentionMs: 60_000, settings: { b: 2 }, fixedSettings: { f: 1 } }),
    id: before?.id,
    compacted: true,
    origin: { id: "first" },
    archived: { earlier: [], oldestRecordAgeMs: expect.any(Number) },
    bounds: [4, 0, 0].map((end) => ({ oldest: 0, end })),
  });
  await expect(broker.ensureTopic(specOf({ format: "kafkaBatches" }))).rejects.toThrow("Use another prefix");
});

test("two who create a topic at once agree on it", async () => {
  const { connect } = emptyArchive();
  const brokers = [connect(), connect(), connect()];
  await Promise.all(brokers.map((broker) => broker.ensureTopic(specOf())));
  const ids = await Promise.all(brokers.map(async (broker) => (await broker.topics([TOPIC])).get(TOPIC)?.value?.id));
  expect(ids).toEqual([expect.any(String), ids[0], ids[0]]);
});

test("patterns find topics of any name, and a damaged one hides no other", async () => {
  const { connect, client, prefix, keys } = emptyArchive();
  const names = ["a..", "a/b é!", "a.damaged", "a.headless", "a.newer", "b", ".."];
  for (const name of names) await connect().ensureTopic(specOf({ name }));
  await client.put(`${prefix}/topics/a.damaged.json`, "{");
  await client.put(`${prefix}/topics/a.newer.json`, '{"format":3}');
  await client.put(`${prefix}/topics/a note.txt`, "Not a topic.");
  await client.delete((await keys("manifest.json")).find((key) => key.includes("headless")) ?? "");
  const found = await connect().topics(["a*", "..", "absent"]);
  expect(Object.fromEntries([...found].map(([name, it]) => [name, it.unknown ?? it.value?.name]))).toEqual({
    "..": "..",
    "a..": "a..",
    "a/b é!": "a/b é!",
    "a.damaged": expect.stringMatching(/a.damaged.json is damaged. Put it back/),
    "a.headless": expect.stringMatching(/manifest.json is missing/),
    "a.newer": expect.stringMatching(/has format 3.*Upgrade/),
  });
});

test("a topic beyond the first thousand keys of a listing is found", async () => {
  const { connect, client, prefix } = await newArchive();
  await pLimit(8).map(range(0, 1000), (n) => client.put(`${prefix}/topics/${n}.txt`, "-"));
  expect([...(await connect().topics(["*"])).keys()]).toEqual([TOPIC]);
});

test("the manual's three policies are enough for their jobs, and a reader's and an uploader's for no more", async () => {
  const archive = emptyArchive();
  const as = async (role: Parameters<typeof policyOf>[0]) =>
    archive.connect({ login: await archive.client.createKey(policyOf(role, archive.prefix)) });
  const [operator, uploader, reader] = await Promise.all([as("operator"), as("uploader"), as("reader")]);
  const entry = { key: "k", version: 1, value: 1 };
  expect((await operator.describe()).capabilities).toEqual(["conditionalWrites"]);
  await operator.ensureTopic(specOf());
  for (const name of ["control", "progress"] as const) await operator.journal(name).create();
  await operator.journal("control").put(entry);

  await writerOn(uploader).store(numbered(0, 5));
  await uploader.journal("progress").put(entry);
  expect((await uploader.journal("control").read()).size).toBe(1);
  await expect(uploader.journal("control").put({ ...entry, version: 2 })).rejects.toMatchObject({ code: "forbidden" });

  expect((await reader.describe()).capabilities).toEqual([]);
  expect(numbersIn(await readChunks(reader.source([{ name: TOPIC }]), P0, 5))).toEqual(range(0, 5));
  const { troubles } = writerOn(reader);
  expect(await waitFor("a refusal", () => troubles[0])).toMatchObject({ code: "forbidden" });

  await operator.ensureTopic(specOf({ retentionMs: 1 }));
  writerOn(await as("uploader"));
  await waitFor("retention", async () => (await archive.keys(".seg")).length === 0);
});
