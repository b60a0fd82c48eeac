import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { neverRefused, readChunks } from "../support/copying.ts";
import { newArchive, numbered, P0, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

test("a topic's object that names another topic, or too many partitions, is damaged", async () => {
  const { client, connect, keys } = await newArchive();
  const [key = ""] = await keys(`topics/${TOPIC}.json`);
  const sound = JSON.parse((await client.get(key)).toString());
  for (const change of [{ name: "payments" }, { partitions: 1_000_000 }]) {
    await client.put(key, Buffer.from(JSON.stringify({ ...sound, ...change })));
    expect((await connect().topics([TOPIC])).get(TOPIC)?.unknown).toContain("is damaged");
  }
});

test("a name that is too long for a key is missing, and the bucket can still be read", async () => {
  const { connect } = await newArchive();
  expect([...(await connect().topics([TOPIC, "x".repeat(280)])).keys()]).toEqual([TOPIC]);
});

test("an older manifest that is put back stops its uploader, and a reader even once it has grown again", async () => {
  const { client, connect, keys, source } = await newArchive();
  const writer = writerOn(connect());
  await writer.store(numbered(0, 5));
  const [key = ""] = await keys("manifest.json");
  const older = await client.get(key);
  await writer.store(numbered(5, 10));
  const { logVersion } = (await readChunks(source(), P0, 10)).at(-1) ?? {};
  await client.put(key, older);

  writer.sink.write(P0, numbered(10, 15), neverRefused).catch(() => undefined);
  expect(await waitFor("the uploader to object", () => writer.troubles.at(-1))).toMatchObject({
    code: "topicReplaced",
  });
  await writerOn(connect(), "link/2").store(numbered(0, 20));
  await expect(source().read(P0, 10, { to: 99, bytes: 1000, logVersion })).rejects.toMatchObject({
    code: "topicReplaced",
  });
});

test("a record that is dated in the future does not cut a restore short", async () => {
  const { connect, source, numbers } = await newArchive();
  const chunk = numbered(0, 5);
  if (chunk.content.format === "queueRecords")
    Object.assign(chunk.content.records[1] ?? {}, { timestampMs: Date.now() * 2 });
  await writerOn(connect()).store(chunk);
  expect([await source().offsetAfter?.(P0, Date.now() + 60_000), await numbers()]).toEqual([5, range(0, 5)]);
});
