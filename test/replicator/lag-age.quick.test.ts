import { pino } from "pino";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { type Snapshot, snapshotSchema } from "../../pod-contract/progress.ts";
import { LagMemory } from "../../replicator/measure/lag-memory.ts";
import { Meter } from "../../replicator/measure/meter.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { Run } from "../../replicator/run/run.ts";
import { firstLinkRecord } from "../support/link-record.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

const sink = { stored: () => 0, capacity: () => undefined } as unknown as Sink;

/** A pipeline over a partition of 50 records, whose source takes each record to be `sourceAge` seconds old. */
function pipeline(sourceAge: number, before: Snapshot[] = [], topicIds = "a>b#1", oldest = 0) {
  const source = {
    bounds: async () => ({ "t/0": { oldest, end: 50 } }),
    ageSeconds: async () => sourceAge,
    backlog: async () => ({ unknown: "It has none." }),
    capacity: () => undefined,
  } as unknown as Source;
  const run = new Run(firstLinkRecord("test/link", {}), 1, pino({ level: "silent" }), new ReplicatorMetrics());
  const memory = new LagMemory(before, new Map([["t/0", topicIds]]));
  const meter = new Meter(run, source, sink, {}, memory);
  const standby = { checked: 0, foreign: [], expired: 0 };
  const partitions = { "t/0": { pair: topicIds, next: 40, copied: 40, dropped: 0, skipped: 0, standby } };
  return {
    lagAt: async (next: number) => (await meter.measure(() => ({ "t/0": next }), undefined, false)).lagSeconds,
    snapshot: () =>
      snapshotSchema.parse({ flow: 1, ordinal: 0, user: "u", partitions, recoveries: {}, uncopied: memory.report }),
  };
}

async function seventeenSecondsBehind() {
  const first = pipeline(17);
  expect(await first.lagAt(40)).toBe(17);
  vi.advanceTimersByTime(3000);
  return first.snapshot();
}

test("the age of the lag outlasts restarts, also one that measured nothing", async () => {
  const unmeasured = pipeline(0, [await seventeenSecondsBehind()]).snapshot();
  const restarted = pipeline(0, [unmeasured]);
  expect(await restarted.lagAt(40)).toBe(20);
  vi.advanceTimersByTime(5000);
  expect(await pipeline(0, [restarted.snapshot()]).lagAt(40)).toBe(25);
});

test("a later record is at least as old as the last measurement, and a link that has caught up has no lag", async () => {
  const restarted = pipeline(0, [await seventeenSecondsBehind()]);
  expect([await restarted.lagAt(45), await restarted.lagAt(50)]).toEqual([3, 0]);
  expect(restarted.snapshot().uncopied).toBeUndefined();
});

test("the age outlasts a restart when retention has passed the checkpoint", async () => {
  const first = pipeline(600, [], "a>b#1", 45);
  expect(await first.lagAt(40)).toBe(600);
  vi.advanceTimersByTime(3000);
  expect(await pipeline(0, [first.snapshot()], "a>b#1", 45).lagAt(40)).toBe(603);
});

test("a topic that is copied afresh inherits no age", async () => {
  expect(await pipeline(0, [await seventeenSecondsBehind()], "c>b#2").lagAt(40)).toBe(0);
});
