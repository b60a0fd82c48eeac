import { readFileSync } from "node:fs";
import { crc32c } from "@node-rs/crc32";
import { describe, expect, test } from "vitest";
import type { z } from "zod";
import type { Format, KafkaBatch } from "../../brokers/api/model/chunk.ts";
import { recordsOf } from "../../brokers/records/batches.ts";
import { valueIn } from "../../brokers/records/records.ts";
import {
  decodeDocument,
  decodeTopic,
  encodeTopic,
  journalSchema,
  manifestSchema,
  pageSchema,
  type Ref,
  topicSchema,
} from "../../brokers/s3/format/documents.ts";
import { entryKey, journalKey, manifestKey, partitionFolder, refKey, topicKey } from "../../brokers/s3/format/keys.ts";
import { RECORD_CODECS } from "../../brokers/s3/format/records.ts";
import { decodeHead, isSound } from "../../brokers/s3/format/segment.ts";
import { inRepository } from "../sandbox/repository.ts";

// The samples are what earlier releases have stored. Add to them; never change one to make a test pass.
const bytesOf = (name: string): Buffer => readFileSync(inRepository(`test/formats/samples/bucket/${name}`));
const jsonOf = (name: string) => JSON.parse(bytesOf(name).toString());
const [pageRef, queueRef] = jsonOf("manifest.json").refs as [Ref, Ref];
const TIME_MS = Date.UTC(2025, 0, 1);

describe.each([
  ["topic.json", topicSchema],
  ["manifest.json", manifestSchema],
  ["journal.json", journalSchema],
  // JSON too, under a name that keeps the formatter from changing its checksum.
  ["page.bin", pageSchema],
] as [string, z.ZodType<object>][])("a bucket's %s", (name, schema) => {
  test("opens whole", () => {
    expect({ format: 1, ...decodeDocument(bytesOf(name), schema, name) }).toEqual(jsonOf(name));
  });

  test("of a newer format says to upgrade", () => {
    const newer = Buffer.from(JSON.stringify({ ...jsonOf(name), format: 2 }));
    expect(() => decodeDocument(newer, schema, name)).toThrow(`${name} has format 2`);
  });
});

test.each(["topic.json", "topic-2.json"])("%s is written back in the format that it came in", (name) => {
  const topic = decodeTopic(bytesOf(name), "orders", name);
  expect(JSON.parse(encodeTopic(topic).toString())).toEqual(jsonOf(name));
  const newer = Buffer.from(JSON.stringify({ ...jsonOf(name), format: 3 }));
  expect(() => decodeTopic(newer, "orders", name)).toThrow(`${name} has format 3`);
});

test("objects are where they always were", () => {
  const folder = partitionFolder(jsonOf("topic.json"), 2);
  expect([topicKey(".a/é"), manifestKey(folder), refKey(folder, queueRef), refKey(folder, pageRef)]).toEqual([
    "topics/!2ea!2f!c3!a9.json",
    "records/orders/5c1e0b7a9d2f4e68/2/manifest.json",
    "records/orders/5c1e0b7a9d2f4e68/2/log/0000000000000066-0-a1b2c3d4e5f60020.seg",
    `records/orders/5c1e0b7a9d2f4e68/2/log/0000000000000064-1-${pageRef.id}.json`,
  ]);
  expect([journalKey("control"), entryKey("control", "link/dr/x")]).toEqual([
    "journals/control.json",
    "journals/control/link/dr/x.json",
  ]);
  expect(crc32c(bytesOf("page.bin"))).toBe(pageRef.crc);
});

async function contentOf(name: string, ref: Ref, format: Format) {
  const segment = bytesOf(name);
  const blocks = (decodeHead(segment.subarray(0, ref.headBytes), ref, format, name) ?? [])
    .map((block) => ({ block, from: block.from, bytes: segment.subarray(block.at, block.at + block.bytes) }))
    .filter(({ block, bytes }) => isSound(block, bytes));
  return (await RECORD_CODECS[format].take(blocks, { from: ref.from, to: ref.next }, segment.length)).content;
}

test("a segment of a queue's records opens whole", async () => {
  expect(await contentOf("queue.seg", queueRef, "queueRecords")).toEqual({
    format: "queueRecords",
    records: [
      { offset: 64, key: Buffer.from("k"), payload: Buffer.from('{"n":1}'), json: true, timestampMs: TIME_MS },
      { offset: 65, key: undefined, payload: Buffer.from([0, 255]), json: false, timestampMs: TIME_MS + 1000 },
    ],
  });
});

test.each([
  ["kafka", { afterMs: undefined, byMs: TIME_MS }],
  ["kafka-2", { afterMs: TIME_MS - 400, byMs: TIME_MS + 5 }],
])("%s.seg, a segment of Kafka's batches, opens whole", async (name, arrival) => {
  const ref: Ref = jsonOf(`${name}-ref.json`);
  const head = bytesOf(`${name}.seg`).subarray(0, ref.headBytes);
  expect(decodeHead(head, ref, "kafkaBatches", name)?.map((block) => block.arrival)).toEqual([arrival]);
  const { batches } = (await contentOf(`${name}.seg`, ref, "kafkaBatches")) as {
    batches: KafkaBatch[];
  };
  const records = (await Promise.all(batches.map(recordsOf))).flat();
  expect(records.map(({ offset, timestamp, body }) => [offset, Number(timestamp), String(valueIn(body))])).toEqual(
    [0, 1, 2].map((n) => [7 + n, TIME_MS + n, `v${n}`]),
  );
});

test("a segment of a newer version says to upgrade, and is not taken for damaged", () => {
  const head = bytesOf("queue.seg").subarray(0, queueRef.headBytes);
  head.writeUInt16BE(3, 4);
  expect(() => decodeHead(head, { ...queueRef, crc: crc32c(head) }, "queueRecords", "It")).toThrow("Upgrade");
});
