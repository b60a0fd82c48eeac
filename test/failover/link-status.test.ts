import { expect, test, vi } from "vitest";
import { HOUR_MS } from "../../common/duration.ts";
import { formatCatchUp } from "../../operator/decide/link/status/figures.ts";
import { ratesOf, timeToCatchUpMs } from "../../operator/decide/link/status/lag.ts";
import type { Measures, Snapshot } from "../../pod-contract/progress.ts";
import { Model } from "./model.ts";

function reporting(measures: Partial<Measures>, prepare?: (model: Model) => void): Model {
  const model = Model.protecting(prepare);
  model.pods.measures = measures;
  model.run(4);
  return model;
}

const reasonOf = (model: Model, type: string) =>
  model.decisions.link?.conditions?.find((it) => it.type === type)?.reason;

test("a link's capacity leaves out an idle pod's, and is unknown if a busy pod's is", () => {
  const known = {
    lagRecords: 0,
    lagSeconds: 0,
    produceRate: 100,
    capacity: { recordsPerSecond: 300, measured: false },
  };
  const besideOneThatTakes = (produceRate: number) => ratesOf([known, { ...known, produceRate, capacity: undefined }]);
  expect([besideOneThatTakes(0).capacity, besideOneThatTakes(300).capacity]).toEqual([300, undefined]);
});

test("catching up takes as long as the outage at twice the produce rate, and five times as long at 1.2", () => {
  const anHoursRecords = 3600 * 100;
  expect([200, 120, 100].map((capacity) => formatCatchUp(timeToCatchUpMs(anHoursRecords, capacity, 100)))).toEqual([
    "1h",
    "5h",
    "never",
  ]);
});

test.each([
  [200, "EnoughToCatchUp"],
  [199, "SlowToCatchUp"],
  [100, "FallingBehind"],
])("a capacity of %i against 100 records a second is %s", (recordsPerSecond, reason) => {
  const model = reporting({ produceRate: 100, capacity: { recordsPerSecond, measured: true } });
  expect(reasonOf(model, "CapacitySufficient")).toBe(reason);
});

test.each([
  [{ ok: true, behind: 1000 }, 0, true, "Following"],
  [{ ok: true, behind: 1001 }, 0, false, "FollowingBehind"],
  [{ ok: true, behind: 5000 }, 1000, true, "Following"],
  [{ ok: true, behind: 5001 }, 1000, false, "FollowingBehind"],
  [{ ok: false, behind: 0 }, 0, false, "FrontierUnknown"],
  [{ ok: false, behind: 1001 }, 0, false, "FollowingBehind"],
  [{ ok: true, waiting: { seconds: 10, by: "orders/0" } }, 0, true, "Following"],
  [{ ok: true, waiting: { seconds: 11, by: "orders/0" } }, 0, false, "PositionsHeld"],
])("following that reports %o against %i records a second is %s, %s", (positionSync, produceRate, holds, reason) => {
  const model = reporting({ produceRate });
  const { progress } = model.b;
  const put = progress.set.bind(progress);
  vi.spyOn(progress, "set").mockImplementation((key, entry) =>
    put(key, { ...entry, value: { ...(entry.value as Snapshot), positionSync } }),
  );
  model.run(4);
  expect(model.decisions.link?.conditions?.find((it) => it.type === "FollowingAcks")).toMatchObject({ holds, reason });
  expect(model.failoverReady?.reason).toBe(reason === "FollowingBehind" ? reason : "ChecksPass");
});

test("headroom is the retention less the lag, and is warned about below 12 hours", () => {
  const model = reporting({ lagSeconds: 157 * 3600 });
  expect([model.link.status?.retentionHeadroom, reasonOf(model, "RetentionSufficient")]).toEqual([
    "11h",
    "HeadroomLow",
  ]);
  expect([reasonOf(model, "RecoveryPointMet"), model.failoverReady?.reason]).toEqual(["Lagging", "StandbyBehind"]);
  expect(model.decisions.link?.outcome.state).toBe("ready");
});

test.each([
  [20, "Sufficient"],
  [30, "TargetRetentionShort"],
])("a target that keeps a day, against a record unconsumed for %i hours, is %s", (hours, reason) => {
  const unconsumed = [{ topic: "orders", ageSeconds: hours * 3600 }];
  const model = reporting({ unconsumed }, (it) => it.editLink({ targetRetention: "24h" }));
  expect(reasonOf(model, "RetentionSufficient")).toBe(reason);
});

test("the data at risk counts the dispatch backlog only if every node was asked", () => {
  expect(reporting({ backlog: { records: 7, nodes: 1 } }).link.status?.dataAtRisk).toContain("at most 7");
  expect(reporting({ backlog: { records: 0, nodes: 0 } }).link.status?.dataAtRisk).toContain(
    "unknown dispatch backlog",
  );
});

test("with the standby cut off, the headroom goes on falling", () => {
  const model = Model.protecting();
  model.lose(model.b);
  model.skip(160 * HOUR_MS);
  model.tick();
  expect([model.link.status?.retentionHeadroom, reasonOf(model, "RetentionSufficient")]).toEqual([
    "7h59m",
    "HeadroomLow",
  ]);
  expect(model.outcome?.message).toContain("Not ready to fail over: Cluster b");
});

test("a lag that would take long to copy holds back a planned move, even within the objective", () => {
  const model = reporting({ lagRecords: 1000, lagSeconds: 20, capacity: { recordsPerSecond: 60, measured: true } });
  expect([reasonOf(model, "RecoveryPointMet"), model.failoverReady?.reason]).toEqual([
    "WithinObjective",
    "StandbyBehind",
  ]);
});

test("when the source goes silent the lag rises, then is unknown, and the headroom goes on falling", () => {
  const model = Model.protecting();
  model.lose(model.a);
  model.run(32);
  expect(model.link.status?.dataAtRisk).toMatch(/^at least 0 records \([1-9]s\)/);
  model.run(20);
  model.skip(24 * HOUR_MS);
  model.tick();
  expect(model.link.status).toMatchObject({ state: "unavailable", retentionHeadroom: "5d23h" });
  expect(model.link.status?.lagSeconds).toBeUndefined();
  expect(model.link.status?.dataAtRisk).toMatch(/^unknown: 0 records at 2029-12-31T23:59/);
});

test("a silence keeps its start, so that it costs no writes, until the replicator reports or a move seals the link", () => {
  const model = Model.protecting();
  expect([model.link.status?.silentSince, model.link.status?.sourceRetention]).toEqual([undefined, "7d"]);
  const silence = (): string => {
    model.lose(model.a);
    model.run(60);
    return model.link.status?.silentSince ?? "";
  };
  const since = silence();
  expect(since).toMatch(/Z$/);
  expect(silence()).toBe(since);
  model.revive(model.a);
  model.run();
  expect(model.link.status?.silentSince).toBeUndefined();

  expect(Date.parse(silence())).toBeGreaterThan(Date.parse(since));
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
  expect([model.link.status?.state, model.link.status?.silentSince]).toEqual(["sealed", undefined]);
});

test("with no plan, a stretch of unreplicated writes is forgotten only once all of it has expired on the standby", () => {
  const model = new Model();
  model.plan.spec.links = ["another"];
  model.pods.positionSync = { ok: true };
  model.run();
  model.b.append("orders", 20);
  model.pods.unreplicated = [
    { from: 100, to: 105 },
    { from: 110, to: 120 },
  ];
  const afterExpiryBelow = (oldest: number) => {
    Object.assign(model.b.topics.get("orders")?.bounds[0] ?? {}, { oldest });
    model.run();
    return [model.linkRecord(model.b).flow.strandedListedUpTo, reasonOf(model, "FollowingAcks")];
  };
  expect(afterExpiryBelow(104)).toEqual([{}, "ForeignRecords"]);
  expect(afterExpiryBelow(119)).toEqual([{ "orders/0": 105 }, "ForeignRecords"]);
  expect(afterExpiryBelow(120)).toEqual([{ "orders/0": 120 }, "Following"]);
  expect(model.linkRecord(model.b).stranded).toEqual([]);
});
