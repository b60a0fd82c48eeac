import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { sum } from "../../common/collections.ts";
import { inRepository } from "../sandbox/repository.ts";
import { MIB } from "../support/copying.ts";
import { EPOCH_MS, emptyArchive, P0, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

const sample = (name: string): Buffer => readFileSync(inRepository(`test/formats/samples/bucket/${name}`));

test("a partition of the first format is read, cut by its timestamps, and added to", async () => {
  const archive = emptyArchive();
  const topic = { ...JSON.parse(sample("topic.json").toString()), partitions: 1, retentionMs: undefined };
  const ref = { ...JSON.parse(sample("kafka-ref.json").toString()), storedAtMs: EPOCH_MS + 10_000 };
  const origin = { topic: TOPIC, id: "first" };
  const manifest = { format: 1, revision: 1, origin, oldest: 7, end: 10, swept: 10, writers: [], refs: [ref] };
  const folder = `${archive.prefix}/records/${TOPIC}/${topic.id}/0`;
  await archive.client.put(`${archive.prefix}/topics/${TOPIC}.json`, JSON.stringify(topic));
  await archive.client.put(`${folder}/manifest.json`, JSON.stringify(manifest));
  await archive.client.put(`${folder}/log/0000000000000010-0-${ref.id}.seg`, sample("kafka.seg"));

  const source = archive.source();
  const readFrom = (from: number) => archive.source().read(P0, from, { to: 13, bytes: MIB });
  expect((await archive.connect().topics([TOPIC])).get(TOPIC)?.value?.origin).toEqual({ id: "first" });
  await writerOn(archive.connect()).store(await readFrom(7));
  expect(sum([await readFrom(7), await readFrom(10)].map(({ records }) => records))).toBe(6);
  expect([await source.offsetAfter?.(P0, EPOCH_MS + 1), await source.sawArrivalsAt?.(P0, EPOCH_MS + 1)]).toEqual([
    9,
    false,
  ]);
});
