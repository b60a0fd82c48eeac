import { describe, expect, test } from "vitest";
import { parseGauges } from "../../brokers/narad/gauges.ts";
import { ackFrontier, type BoundsReading } from "../../brokers/narad/positions/frontier.ts";
import { afterReading, type Gap, isInDoubt, resolveGap, watchGap } from "../../brokers/narad/positions/gaps.ts";
import { lastPassed, type OffsetSample, thinned } from "../../brokers/narad/positions/offset-samples.ts";
import { range } from "../../common/collections.ts";

describe("the ack frontier", () => {
  /** Each partition has an owner of its own, and 10 bytes a record. */
  const sample = (atMs: number, ends: number[], oldest = 0): BoundsReading => ({
    begunMs: atMs,
    endedMs: atMs + 10,
    bounds: ends.map((end, index) => ({ oldest, end, sizeBytes: end * 10, owner: `node-${index}` })),
  });
  const node = (partition: number, lag: number | string, sizeBytes = 1e9) =>
    parseGauges(
      `narad_consumer_lag_messages{partition="${partition}",topic="t"} ${lag}\n` +
        `narad_partition_size_bytes{partition="${partition}",topic="t"} ${sizeBytes}\n`,
    );
  const frontier = (samples: BoundsReading[], ...nodes: ReturnType<typeof node>[]) =>
    ackFrontier(new Map([["t", samples]]), { begunMs: 10_000, nodes });
  const at = (offsets: Record<string, number>) => ({ value: { offsets } });

  test("subtracts the lag from an end read a whole refresh before the scrape", () => {
    const samples = [sample(0, [90]), sample(3000, [100]), sample(5000, [150]), sample(10_100, [200])];
    expect(frontier(samples, node(0, 30))).toMatchObject({ value: { offsets: { "t/0": 70 }, asOfMs: 3000 } });
    expect(frontier(samples.slice(2), node(0, 30))).toBe("soon");
  });

  test("ignores a gauge that stopped refreshing, or that a former owner left", () => {
    expect(frontier([sample(0, [100])], node(0, 0, 500))).toMatchObject(at({ "t/0": 0 }));
    expect(frontier([sample(0, [100])], node(0, 0, 500), node(0, 40))).toMatchObject(at({ "t/0": 60 }));
  });

  test("believes the larger of two lags, and never goes below the oldest record", () => {
    expect(frontier([sample(0, [100])], node(0, 5), node(0, 40))).toMatchObject(at({ "t/0": 60 }));
    expect(frontier([sample(0, [100], 20)], node(0, 500))).toMatchObject(at({ "t/0": 20 }));
  });

  test("needs every owner's metrics", () => {
    const samples = [sample(0, [3_000_000, 50])];
    expect(frontier(samples, node(0, "1e+06"), node(1, 5))).toMatchObject(at({ "t/0": 2_000_000, "t/1": 45 }));
    expect(frontier(samples, node(0, 1))).toEqual({ unknown: expect.stringContaining("metricsEndpoints") });
    expect(frontier(samples, node(0, 1), node(0, 1))).toEqual({ unknown: expect.stringContaining("t/1") });
  });
});

describe("offset samples", () => {
  const mark = (...ends: number[]): OffsetSample => ({
    copied: ends,
    target: ends.map((end) => end + 100),
    source: ends,
  });

  test("one is passed only when the frontier has passed it on every partition", () => {
    const marks = [mark(1, 1), mark(5, 2), mark(9, 9)];
    expect([[0, 9], [9, 1], [5, 8], [9, 9], [9]].map((frontier) => lastPassed(marks, frontier))).toEqual([
      -1, 0, 1, 2, -1,
    ]);
  });

  test.for([3, 4, 16, 100])("thinning to %i keeps the first and the last, in order", (most) => {
    for (const end of [(n: number) => n, (n: number) => n ** 3, () => 7, (n: number) => (n < 499 ? 0 : 1000)]) {
      const marks = range(0, 500).map((n) => mark(end(n)));
      const kept = thinned(marks, most).map((it) => marks.indexOf(it));
      expect(kept.length).toBeLessThanOrEqual(most);
      expect([kept[0], kept.at(-1)]).toEqual([0, 499]);
      expect(kept).toEqual(kept.toSorted((left, right) => left - right));
    }
  });

  const before: Gap = { acked: 10, corrupt: 2, keepBelow: 0 };
  const reading = { frontier: 15, oldest: 0, end: 30, corrupt: 2 };

  test.for([
    { what: "expiry of what was acked is no gap", now: { oldest: 10 }, gone: 0, unresolved: undefined },
    { what: "expiry past the last frontier is a gap", now: { oldest: 14 }, gone: 4, unresolved: 14 },
    { what: "a corrupt record may be anywhere", now: { corrupt: 3 }, gone: 1, unresolved: 30 },
    { what: "a counter that started again still counts", now: { corrupt: 1 }, gone: 1, unresolved: 30 },
  ])("$what", ({ now, gone, unresolved }) => {
    const watched = watchGap(before, { ...reading, ...now });
    expect([watched.gone, watched.gap.acked, watched.gap.unresolved]).toEqual([gone, 15, unresolved]);
  });

  test("an expired record is not counted again when a consumer skips it later", () => {
    const { gap } = watchGap(before, { ...reading, oldest: 14 });
    expect(watchGap(gap, { ...reading, oldest: 14, corrupt: 6 }).gone).toBe(0);
    expect(watchGap(gap, { ...reading, oldest: 14, corrupt: 7 }).gone).toBe(1);
  });

  test("a gap is resolved by the first offset sample that has its copies", () => {
    const gap = { ...before, unresolved: 14 };
    expect(resolveGap(gap, [mark(13)], 0)).toEqual(gap);
    expect(resolveGap(gap, [mark(13), mark(14), mark(20)], 0)).toEqual({ ...before, keepBelow: 114 });
  });
});

test("records that a crash has hidden end a reading, and keep the copies only if they were inherited", () => {
  const [span, stuck] = [
    { from: 10, to: 20 },
    { next: 10, dropped: 0 },
  ];
  const after = (which: "inherited" | "unwatched") =>
    afterReading({ acked: 10, keepBelow: 0, [which]: span }, which, stuck, 7);
  expect([after("unwatched"), after("inherited")].map((gap) => [isInDoubt(gap), gap.keepBelow])).toEqual([
    [false, 0],
    [false, 7],
  ]);
});
