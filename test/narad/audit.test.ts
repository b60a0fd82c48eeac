import { expect, test, vi } from "vitest";
import { parseMessage } from "../../brokers/narad/message.ts";
import { fingerprint } from "../../brokers/narad/positions/fingerprints.ts";
import { range } from "../../common/collections.ts";
import { chunkOf, MIB, neverRefused, syncerStart } from "../support/copying.ts";
import { setUp } from "./harness.ts";

const print = (json: string) => fingerprint("t", { offset: 0, key: undefined, payload: Buffer.from(json), json: true });
const startingAt = (next: number) => syncerStart("t/0", next);

test("a fingerprint survives the reformatting that JSON suffers between nodes", () => {
  expect(print(' { "a" : "<b> & \u2028\\" \\\\" }\n')).toBe(print('{"a":"\\u003cb\\u003e \\u0026 \\u2028\\" \\\\"}'));
});

test.for([
  ['{"id":9007199254740992}', '{"id":9007199254740993}'],
  ['"a b"', '"ab"'],
  ['"\\\\u003c"', '"\\\\<"'],
] as const)("a fingerprint tells %s from %s", ([one, other]) => {
  expect(print(one)).not.toBe(print(other));
});

test("JSON that outgrew the size limit by being escaped between nodes is still that JSON", () => {
  const json = `{"html":"${"<".repeat(MIB / 2)}"}`;
  const reply = `{"offset":0,"payload":${json.replaceAll("<", "\\u003c")},"timestamp":1}`;
  expect(parseMessage(Buffer.from(reply)).payload.equals(Buffer.from(json))).toBe(true);
});

test.concurrent("a keyless record is still a copy when an older target has invented a key for it", async (context) => {
  const [a, b] = [await setUp(context, "3.2"), await setUp(context, "2.0")];
  await a.sink().write("t/0", chunkOf([1, 2]), neverRefused);
  // One copy is from an earlier process, one from this, and the last record is nobody's copy.
  await b.sink().write("t/0", chunkOf([1]), neverRefused);
  const sink = b.sink();
  const positionSyncer = sink.positionSyncer(a.broker.source([{ name: "t" }]), startingAt(1));
  await sink.write("t/0", chunkOf([2]), neverRefused);
  await b.narad.client.produce("t", 3, { partition: 0 });
  await Promise.all([a.stored(2), b.stored(3)]);
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ checked: 3, unreplicated: [{ from: 2, to: 3 }] });
});

test.concurrent("without a checkpoint, copies of records far behind the start are still copies", async (context) => {
  const [a, b] = [await setUp(context), await setUp(context)];
  await a.sink().write("t/0", chunkOf(range(0, 11_000)), neverRefused);
  await b.sink().write("t/0", chunkOf(range(0, 20)), neverRefused);
  await Promise.all([a.stored(11_000), b.stored(20)]);
  const positionSyncer = b.sink().positionSyncer(a.broker.source([{ name: "t" }]), startingAt(11_000));
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ checked: 20, unreplicated: [] });
});

test.concurrent("an unchecked write below the flow's start on the target is found, and not acked", async (context) => {
  const [a, b] = [await setUp(context), await setUp(context)];
  await a.sink().write("t/0", chunkOf([1, 2]), neverRefused);
  await b.sink().write("t/0", chunkOf([1, 2]), neverRefused);
  await b.narad.client.produce("t", 3, { partition: 0 });
  await Promise.all([a.stored(2), b.stored(3)]);
  const start = { ...startingAt(2), targetStartOffsets: { "t/0": 3 } };
  const positionSyncer = b.sink().positionSyncer(a.broker.source([{ name: "t" }]), start);
  await positionSyncer.survey({});
  await positionSyncer.position(undefined).apply({}, false);
  expect(positionSyncer.state("t/0")).toMatchObject({ checked: 3, unreplicated: [{ from: 2, to: 3 }] });
  expect(b.narad.standIn.frontier("t", 0)).toBe(2);
});

test.concurrent("a sibling's copy that lands between the two readings is not taken for consumed", async (context) => {
  const [a, b] = [await setUp(context), await setUp(context)];
  let count = 0;
  const copyOne = async () => {
    count++;
    for (const side of [a, b]) await side.sink().write("t/0", chunkOf([count]), neverRefused);
    await Promise.all([a.stored(count), b.stored(count)]);
  };
  await copyOne();
  const source = a.broker.source([{ name: "t" }]);
  const readBounds = source.bounds.bind(source);
  vi.spyOn(source, "bounds").mockImplementationOnce((topic) => readBounds(topic).finally(copyOne));
  const positionSyncer = b.sink().positionSyncer(source, startingAt(0));
  await positionSyncer.survey({});

  const consumed = { offsets: { "t/0": 1 }, bounds: await readBounds("t"), unreadable: {}, asOfMs: 0 };
  await positionSyncer.position(consumed).apply({}, false);
  expect([count, b.narad.standIn.frontier("t", 0)]).toEqual([2, 1]);
});

test("a string ends at its own quote, wherever its escapes fall", () => {
  for (const length of range(0, 100)) {
    for (const tail of ['"', "\\", '\\"', '"}, "']) {
      const json = JSON.stringify({ text: "x".repeat(length) + tail, next: [1] });
      expect(parseMessage(Buffer.from(`{"offset":0,"payload":${json},"timestamp":1}`)).payload.toString()).toBe(json);
      expect(print(json.replace("[1]", "[ 1 ]"))).toBe(print(json));
    }
  }
});
