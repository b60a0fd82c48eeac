import { createHash } from "node:crypto";
import { expect } from "vitest";
import { type Chunk, contentOf } from "../../brokers/api/model/chunk.ts";
import { type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { OnRefusal, Refusal } from "../../brokers/api/pipe/sink.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import { firstWriting, MIB, neverRefused, readChunks, sinkOptions } from "../support/copying.ts";
import { type Clause, newTopic, numbersOf, pipeOf, produceNumbers, type Sent, type Subject } from "./harness.ts";

const PAYLOADS = {
  "large numbers": '{"id":12345678901234567890123,"price":1.10,"huge":1e400}',
  whitespace: '{ "a" :\t[1,\n 2] , "a": "<&>\\u00e9 \\" }" }',
  padding: ' \n{"a":1}\t ',
  null: "null",
  "a bare number": "9007199254740993",
  "a JSON string": '"hi"',
  binary: Buffer.from(range(0, 256)),
  "invalid UTF-8 in a JSON string": Buffer.from('{"a":"\xff\xfe"}', "latin1"),
  "1 MiB of JSON": `{"a":"${"x".repeat(MIB - 8)}"}`,
  "1 MiB of binary": Buffer.alloc(MIB, 0xfe),
};
const KEYS = ["\x00\x01\x07\v\n\x7f", Buffer.from([0xff, 0xc3, 0x28]), "😀é\u2028\u{e0001}", 'a b+c&d=%41#?/"\\x41'];

/** Keeps a failure's output short. */
const digest = (bytes: Buffer | string) => createHash("sha256").update(bytes).digest("hex");

/** Writes `chunks` to an empty partition. Gives the number of records that the sink says it stored. */
async function write(
  { broker }: Subject,
  to: PartitionId,
  chunks: Chunk[],
  { lanes = 1, onRefusal = neverRefused } = {},
) {
  const { topic } = splitPartitionId(to);
  const sink = broker.sink([{ name: topic }], sinkOptions({ lanes }));
  sink.open(to, firstWriting(topic));
  for (const chunk of chunks) expect(await sink.write(to, chunk, onRefusal)).toBe(0);
  sink.close();
  return sink.stored();
}

/** Copies `records` from partition 1 of one new topic to another, together, or one to a write. */
async function copy(subject: Subject, records: Sent[], { alone = false, lanes = 1 } = {}) {
  const { broker, cluster } = subject;
  const settings = pipeOf(subject).roomy;
  const [from, to] = [await newTopic(subject, { settings }), await newTopic(subject, { settings })];
  for (const record of records) await cluster.produce(from, { key: "k", ...record, partition: 1 });
  const original = await cluster.read(from, records.length);
  const chunks = await readChunks(broker.source([{ name: from }]), `${from}/1`, records.length, alone ? 1 : undefined);
  expect(await write(subject, `${to}/1`, chunks, { lanes })).toBe(records.length);
  // A queue shows its consumers keys and text quoted, so only the driver's own reading gives the bytes as sent.
  const read = driverNamed(cluster.connection.driver).traits.keepsConsumedRecords
    ? original
    : chunks.flatMap((chunk) => contentOf(chunk, "queueRecords").records);
  return { original, read, copied: await cluster.read(to, records.length) };
}

export function copyingClauses(clause: Clause): void {
  clause("reads within a byte limit and an offset limit, without disturbing consumers", async (subject) => {
    const topic = await newTopic(subject);
    await produceNumbers(subject, topic, 10);
    await subject.cluster.read(topic, 10);
    const source = subject.broker.source([{ name: topic }]);
    const read = (from: number, to: number, bytes: number) => source.read(`${topic}/0`, from, { to, bytes });

    expect((await source.bounds(topic))[`${topic}/0`]).toEqual({ oldest: 0, end: 10 });
    const bytes = 3 * pipeOf(subject).recordBytes;
    expect(await read(0, 10, bytes + 3)).toMatchObject({ from: 0, next: 3, records: 3, bytes, dropped: 0 });
    expect(await read(3, 10, 1)).toMatchObject({ next: 4, records: 1 });
    const into = await newTopic(subject);
    await write(subject, `${into}/0`, [await read(4, 7, MIB)]);
    expect(numbersOf(await subject.cluster.read(into, 3))).toEqual([4, 5, 6]);
    expect(await read(10, 20, MIB)).toMatchObject({ next: 10, records: 0, dropped: 0 });
    expect(await source.ageSeconds(`${topic}/0`, 0)).toBeGreaterThanOrEqual(0);
    expect(numbersOf(await subject.cluster.consumeRest(topic))).toEqual(range(0, 10));
  });

  clause("plain text reads alike on both sides, even where it is stored as a JSON string", async (subject) => {
    const { original, copied } = await copy(subject, [{ payload: "hi" }, { payload: 'say "<hi>"\n' }]);
    expect(copied).toEqual(original);
  });

  clause("keeps the partition, and each key's order over 8 lanes", async (subject) => {
    const records = range(0, 48).map((n) => ({ key: `k${n % 12}`, payload: `{"n":${n}}` }));
    const { original, copied } = await copy(subject, records, { lanes: 8 });
    expect(new Set(copied.map(({ partition }) => partition))).toEqual(new Set([1]));
    const byKey = (all: typeof copied) =>
      range(0, 12).map((n) => numbersOf(all.filter(({ key }) => key?.toString() === `k${n}`)));
    expect(byKey(copied)).toEqual(byKey(original));
    expect(copied).toHaveLength(48);
  });

  clause("names the record that a topic refuses, offers it again or skips it, and stores the rest", async (subject) => {
    const { broker, cluster } = subject;
    const [from, to] = [await newTopic(subject), await newTopic(subject, { settings: pipeOf(subject).choosy })];
    for (const n of range(0, 4))
      await cluster.produce(from, n === 2 ? pipeOf(subject).misfit : { key: "k", payload: `{"n":${n}}` });
    const refusals: Refusal[] = [];
    const onRefusal: OnRefusal = async (refusal) => (refusals.push(refusal) < 2 ? "retry" : "skip");
    await write(subject, `${to}/0`, await readChunks(broker.source([{ name: from }]), `${from}/0`, 4), { onRefusal });
    expect(refusals).toEqual(Array(2).fill({ offset: 2, reason: "rejectedRecord" }));
    expect(numbersOf(await cluster.read(to, 3))).toEqual([0, 1, 3]);
  });
}

export function payloadClauses(clause: Clause): void {
  for (const alone of [false, true]) {
    const how = alone ? "one at a time" : "together";

    clause(`payloads arrive byte for byte, ${how}`, async (subject) => {
      const payloads = Object.values(PAYLOADS);
      const records = payloads.map((payload) => ({ payload }));
      const { copied } = await copy(subject, records, { alone });
      const named = (all: (Buffer | string)[]) => all.map((it, index) => [Object.keys(PAYLOADS)[index], digest(it)]);
      expect(named(copied.map(({ payload }) => payload))).toEqual(named(payloads));
    });

    clause(`keys arrive byte for byte, ${how}`, async (subject) => {
      const records = KEYS.map((key) => ({ key, payload: "{}" }));
      const { original, read, copied } = await copy(subject, records, { alone });
      expect(read.map(({ key }) => key)).toEqual(KEYS.map((key) => Buffer.from(key)));
      expect(copied).toEqual(original);
    });
  }

  clause("text that would outgrow the size limit if quoted arrives as it was", async (subject) => {
    const text = 'é<"\n\\'.repeat(100).padEnd(MIB - 100, "x");
    const { original, read, copied } = await copy(subject, [{ payload: text }]);
    expect(read.map(({ payload }) => digest(payload))).toEqual([digest(text)]);
    expect(copied.map(({ payload }) => digest(payload))).toEqual(original.map(({ payload }) => digest(payload)));
  });
}
