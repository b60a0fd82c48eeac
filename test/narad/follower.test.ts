import { expect, type TestContext, test } from "vitest";
import type { PositionSyncStart, StandbyState } from "../../brokers/api/pipe/position-sync.ts";
import { range } from "../../common/collections.ts";
import { chunkOf, neverRefused, syncerStart } from "../support/copying.ts";
import { setUp } from "./harness.ts";

const UNCHECKED: StandbyState = { checked: 0, unreplicated: [], expired: 0 };

/** Two brokers, with `count` records that an earlier process copied. */
async function copied(context: TestContext, count: number, release: "2.0" | "3.2" = "3.2") {
  const [a, b] = [await setUp(context), await setUp(context, release)];
  for (const side of [a, b]) await side.sink().write("t/0", chunkOf(range(0, count)), neverRefused);
  await Promise.all([a.stored(count), b.stored(count)]);
  const source = a.broker.source([{ name: "t" }]);
  return {
    a,
    b,
    resume: (standby = UNCHECKED, next = count, flow: Partial<PositionSyncStart> = {}) =>
      b.sink().positionSyncer(source, { ...syncerStart("t/0"), partitions: { "t/0": { next, standby } }, ...flow }),
    allConsumed: async () => ({
      offsets: { "t/0": count },
      bounds: await source.bounds("t"),
      unreadable: {},
      asOfMs: 0,
    }),
    async writeForeign() {
      await b.narad.client.produce("t", { unreplicated: true }, { partition: 0 });
      await b.stored(count + 1);
    },
  };
}

test.concurrent("copies whose originals have expired are kept and counted, across a restart", async (context) => {
  const { a, b, resume } = await copied(context, 5);
  a.narad.standIn.expire("t", 0, 3);
  const first = resume();
  await first.survey({});
  const positionSyncer = resume(JSON.parse(JSON.stringify(first.state("t/0"))), 5, {
    targetStartOffsets: { "t/0": 5 },
  });
  await positionSyncer.survey({});
  await positionSyncer.position(undefined).apply({}, false);
  expect(positionSyncer.state("t/0")).toMatchObject({ checked: 5, unreplicated: [], expired: 3, keeping: true });
  expect(b.narad.standIn.frontier("t", 0)).toBe(0);

  b.narad.standIn.expire("t", 0, 3);
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ expired: 3, keeping: undefined });
});

test.concurrent("a record that expired both unconsumed and unverified is counted once", async (context) => {
  const { a, resume, allConsumed } = await copied(context, 5);
  a.narad.standIn.expire("t", 0, 3);
  const positionSyncer = resume(UNCHECKED, 0);
  await positionSyncer.survey({});
  positionSyncer.position(await allConsumed());
  expect(positionSyncer.state("t/0")).toMatchObject({ unreplicated: [], expired: 3 });
});

test.concurrent("a record is still unreplicated when all that expired had been audited", async (context) => {
  const { a, resume, writeForeign } = await copied(context, 5);
  const first = resume();
  await first.survey({});
  a.narad.standIn.expire("t", 0, 5);
  await writeForeign();
  const positionSyncer = resume(first.state("t/0"));
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ unreplicated: [{ from: 5, to: 6 }], expired: 0 });
});

test.concurrent("a record is still unreplicated when all that expired came before the link", async (context) => {
  const { a, resume, writeForeign } = await copied(context, 5);
  a.narad.standIn.expire("t", 0, 3);
  await writeForeign();
  const positionSyncer = resume({ ...UNCHECKED, checked: 5 }, 5, { sourceStartOffsets: { "t/0": 3 } });
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ unreplicated: [{ from: 5, to: 6 }], expired: 0 });
});

test.concurrent("it is behind by what is left to audit and to ack", async (context) => {
  const { b, resume } = await copied(context, 1100, "2.0");
  const positionSyncer = resume(UNCHECKED, 1100, { targetStartOffsets: { "t/0": 1050 } });
  await positionSyncer.survey({});
  expect(positionSyncer.behind()).toBe(100);
  await positionSyncer.survey({});
  expect(await positionSyncer.position(undefined).apply({}, false)).toBe(false);
  expect(positionSyncer.behind()).toBe(1050 - b.narad.standIn.frontier("t", 0));
  await positionSyncer.position(undefined).apply({}, false);
  expect(positionSyncer.behind()).toBe(0);
});

test.concurrent("the audit waits while 10,000 unreplicated spans are not listed as stranded, so that they fit in an entry", async (context) => {
  const { b, resume } = await copied(context, 5);
  const unreplicated = range(0, 10_000).map((n) => ({ from: 2 * n, to: 2 * n + 1 }));
  const partitions = {
    "t/0": { next: 5, standby: UNCHECKED },
    "other/0": { next: 0, standby: { ...UNCHECKED, unreplicated } },
  };
  const positionSyncer = resume(UNCHECKED, 5, { partitions });
  await positionSyncer.survey({});
  expect([positionSyncer.state("t/0")?.checked, positionSyncer.behind()]).toEqual([0, 5]);
  positionSyncer.release({ "other/0": 100 });
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")?.checked).toBe(b.narad.standIn.records("t").length);
});

test.concurrent("a position covers no record that was unchecked when it was read", async (context) => {
  const block = 1000;
  const { b, resume, allConsumed, writeForeign } = await copied(context, block);
  await writeForeign();
  const positionSyncer = resume();
  expect(await positionSyncer.survey({})).toBe(true);
  const position = positionSyncer.position(await allConsumed());
  await positionSyncer.survey({});
  positionSyncer.release({ "t/0": block + 1 });
  while (!(await position.apply({}, false)));
  expect(b.narad.standIn.frontier("t", 0)).toBe(block);
});

test.concurrent("what expires on the target before it is audited is listed, so that it is counted as lost", async (context) => {
  const { b, resume } = await copied(context, 5);
  b.narad.standIn.expire("t", 0, 2);
  const positionSyncer = resume();
  await positionSyncer.survey({});
  await positionSyncer.survey({});
  expect(positionSyncer.state("t/0")).toMatchObject({ checked: 5, unreplicated: [{ from: 0, to: 2 }] });
  positionSyncer.release({ "t/0": 2 });
  expect(positionSyncer.state("t/0")?.unreplicated).toEqual([]);
});
