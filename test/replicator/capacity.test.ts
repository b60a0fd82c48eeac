import { afterEach, expect, test, vi } from "vitest";
import { RoundTrips, Spread } from "../../brokers/net/round-trips.ts";
import { range } from "../../common/collections.ts";
import { HOUR_MS } from "../../common/duration.ts";
import { Rates, type Reading } from "../../replicator/measure/rates.ts";

afterEach(() => void vi.useRealTimers());

/** A pod that is read every 2 s. */
function pod(packsBacklog = false) {
  const rates = new Rates(packsBacklog);
  let last: Reading = { atMs: 0, produced: 0, copied: 0, busyMs: 0, hindered: false, behind: false };
  function run(seconds: number, { perSecond = 0, busy = 0.01, hindered = false, behind = false }) {
    for (const _ of range(0, seconds / 2)) {
      const [atMs, copied, busyMs] = [last.atMs + 2000, last.copied + 2 * perSecond, last.busyMs + 2000 * busy];
      last = { atMs, produced: copied, copied, busyMs, hindered, behind };
      rates.note(last);
    }
  }
  return { rates, run };
}

test("an estimate is no more than a busy core would copy, however short the path", () => {
  const { rates, run } = pod();
  expect(rates.capacity(5_000_000)).toBeUndefined();
  run(20, { perSecond: 1000, busy: 0.25 });
  expect(rates.capacity(5_000_000)).toEqual({ recordsPerSecond: 4000, measured: false });
  expect(rates.capacity(3000)).toEqual({ recordsPerSecond: 3000, measured: false });
});

test("a trickle that keeps a pod busy shows no lack of capacity, where a backlog costs less", () => {
  const [packing, other] = [pod(true), pod(false)];
  for (const { run } of [packing, other]) run(20, { perSecond: 200, busy: 0.8 });
  expect([packing.rates.capacity(5_000_000), other.rates.capacity(5_000_000)?.recordsPerSecond]).toEqual([
    undefined,
    250,
  ]);
  expect(packing.rates.capacity(220)?.recordsPerSecond).toBe(220);
  packing.run(20, { perSecond: 190, busy: 1, behind: true });
  expect(packing.rates.capacity(5_000_000)).toEqual({ recordsPerSecond: 190, measured: true });
});

test("heavy traffic that keeps a pod busy does show a lack of capacity", () => {
  const { rates, run } = pod(true);
  run(20, { perSecond: 80_000, busy: 0.8 });
  expect(rates.capacity(5_000_000)?.recordsPerSecond).toBe(100_000);
});

test("an estimate outlasts a pause and a lull", () => {
  const { rates, run } = pod();
  run(20, { perSecond: 1000, busy: 0.25 });
  run(120, { hindered: true, behind: true });
  run(120, {});
  expect(rates.capacity(5_000_000)?.recordsPerSecond).toBe(4000);
});

test("a catch-up counts as measured for an hour, unless the path has become slower", () => {
  const { rates, run } = pod();
  run(20, { perSecond: 9000, busy: 0.5, behind: true });
  run(20, { perSecond: 1000, busy: 0.25 });
  expect(rates.capacity(5_000_000)).toEqual({ recordsPerSecond: 9000, measured: true });
  expect(rates.capacity(2000)).toEqual({ recordsPerSecond: 2000, measured: false });
  run(HOUR_MS / 1000, { perSecond: 1000, busy: 0.25 });
  expect(rates.capacity(5_000_000)).toEqual({ recordsPerSecond: 9000, measured: false });
});

test("a limit on bytes limits the estimate", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const roundTrips = new RoundTrips();
  roundTrips.note(performance.now() - 100, 1000);
  expect(roundTrips.capacity(2, () => 100)).toBeCloseTo(2000);
  expect(roundTrips.capacity(2, () => 100, 50_000)).toBeCloseTo(50);
});

test("idle lanes add no capacity, and old traffic is forgotten", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const spread = new Spread();
  for (const lane of ["a", "b", "c", "d"]) spread.note(lane, 100);
  expect(spread.streams).toBe(4);
  vi.advanceTimersByTime(HOUR_MS);
  spread.note("a", 90);
  spread.note("b", 45);
  expect(spread.streams).toBeCloseTo(1.5);
});
