import { pino } from "pino";
import { afterEach, expect, test, vi } from "vitest";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Consumed, Source } from "../../brokers/api/pipe/source.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import { startTopics } from "../../replicator/copy/start.ts";
import { LagMemory } from "../../replicator/measure/lag-memory.ts";
import { Meter } from "../../replicator/measure/meter.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { Run } from "../../replicator/run/run.ts";

const record = {
  flow: { topics: [{ name: "t", startPolicy: "unconsumed" }], sourceStartOffsets: {} },
  settings: { replicas: 1 },
} as LinkRecord;
const bounds = { "t/0": { oldest: 2, end: 50 } };
const consumed: Consumed = { offsets: { "t/0": 7 }, bounds, unreadable: {}, asOfMs: 0 };
const unknown = { unknown: "The scrape failed." };

afterEach(() => void vi.useRealTimers());

/** Its waits take no time, and move the clock. */
function instantRun(): Run {
  const { eventLoopUtilization } = performance;
  vi.useFakeTimers({ toFake: ["performance"] });
  performance.eventLoopUtilization = eventLoopUtilization;
  const run = new Run(record, 1, pino({ level: "silent" }), new ReplicatorMetrics());
  vi.spyOn(run, "wait").mockImplementation(async (ms) => void vi.advanceTimersByTime(ms));
  return run;
}

function sourceWith(methods: Partial<Source>): Source {
  return { bounds: async () => bounds, backlog: async () => unknown, capacity: () => undefined, ...methods } as Source;
}

test("a scrape that fails for a moment does not start the copy at the oldest record", async () => {
  const readings = [unknown, "soon", unknown] as const;
  let count = 0;
  const source = sourceWith({ consumed: async () => readings[count++] ?? { value: consumed } });
  expect(await startTopics(instantRun(), source, record.flow.topics, () => {})).toEqual({ "t/0": 7 });
});

test("a frontier that stays unknown starts the copy at the oldest record", async () => {
  const source = sourceWith({ consumed: async () => unknown });
  expect(await startTopics(instantRun(), source, record.flow.topics, () => {})).toEqual({ "t/0": 2 });
});

test.for([
  ["fails", (): Promise<undefined> => Promise.reject(new Error("A 500."))],
  ["finds only unreadable records", async (): Promise<undefined> => undefined],
] as const)("the lag is measured though reading the oldest unconsumed record %s", async ([, unreadable]) => {
  const source = sourceWith({ ageSeconds: async (_, offset) => (offset < 40 ? unreadable() : 3) });
  const sink = { stored: () => 0, capacity: (_?: number) => undefined } as Sink;
  const measures = await new Meter(instantRun(), source, sink, {}, new LagMemory([], new Map())).measure(
    () => ({ "t/0": 40 }),
    consumed,
    false,
  );
  expect(measures).toMatchObject({ lagRecords: 10, lagSeconds: 3, unconsumed: undefined });
});
