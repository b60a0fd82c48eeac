import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { readChunks } from "../support/copying.ts";
import { type Archive, newArchive, numbered, numbersIn, P0, specOf, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

const topicIn = async (archive: Archive) => (await archive.connect().topics([TOPIC])).get(TOPIC)?.value;

test("an incarnation is closed once, still takes its last uploads, and is read by its id", async () => {
  const archive = await newArchive({ partitions: 2 });
  const id = (await topicIn(archive))?.id;
  await writerOn(archive.connect(), "link/1", id).store(numbered(0, 3));
  for (const _ of range(0, 2))
    await archive.connect().ensureTopic(specOf({ supersedes: id, origin: { id: "second" } }));
  await writerOn(archive.connect(), "link/1", id).store(numbered(3, 5));
  await writerOn(archive.connect(), "link/2").store(numbered(0, 2, { plus: 100 }));

  const earlier = [{ id, topic: { value: { partitions: 2, origin: { id: "first" } } } }];
  expect(await topicIn(archive)).toMatchObject({ partitions: 1, origin: { id: "second" }, archived: { earlier } });
  expect(numbersIn(await readChunks(archive.connect().source([{ name: TOPIC, id }]), P0, 5))).toEqual(range(0, 5));
  expect(await archive.numbers()).toEqual([100, 101]);
});

test("an incarnation that has ended still expires by its retention", async () => {
  const archive = await newArchive();
  const writer = writerOn(archive.connect());
  await writer.store(numbered(0, 3));
  writer.sink.close();
  await archive.connect().ensureTopic(specOf({ retentionMs: 1 }));
  await archive.connect().ensureTopic(specOf({ supersedes: (await topicIn(archive))?.id, retentionMs: 3_600_000 }));
  expect(await archive.keys(".seg")).toHaveLength(1);
  writerOn(archive.connect(), "link/2");
  await waitFor("retention", async () => (await archive.keys(".seg")).length === 0);
});
