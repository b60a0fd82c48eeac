import { expect, test } from "vitest";
import { HOUR_MS } from "../../common/duration.ts";
import { Model } from "./model.ts";

const UNTIL = "2030-01-01T00:10:00Z";

/** A link that copies 300 records a second of a topic that gets 100, in a drill. */
function drilling(until = UNTIL): Model {
  const model = Model.protecting();
  model.pods.measures = { produceRate: 100, capacity: { recordsPerSecond: 300, measured: true } };
  model.run(4);
  model.editLink({ paused: { reason: "audit", until, drill: true } });
  model.run(4);
  model.pods.stuck = true;
  model.a.append("orders", 60_000);
  model.pods.measures.lagSeconds = 60;
  model.run(4);
  return model;
}

const drillOf = (model: Model) => model.link.status?.drills?.[0];
const order = (model: Model) => model.linkRecord(model.b).settings.paused;

test("a drill pauses, resumes when due, and records the catch-up beside D×P/(C−P)", () => {
  const model = drilling();
  expect([model.link.status?.state, order(model)]).toEqual(["paused", { until: "2030-01-01T00:10:00.000Z" }]);
  model.skip(600_000);
  model.run(4);
  expect(order(model)).toBeUndefined();
  expect(drillOf(model)).toMatchObject({ resumedBecause: "due", lagRecords: 60_000, predictedCatchUp: "4m54s" });
  expect(drillOf(model)?.endTime).toBeUndefined();

  model.skip(240_000);
  model.pods.stuck = false;
  model.run(4);
  expect(drillOf(model)).toMatchObject({ reason: "audit", catchUp: "4m17s", lost: 0 });
  model.run();
  expect(model.link.status?.drills).toHaveLength(1);
});

test("the pods are told to resume at half the headroom, so a drill ends in time without the operator", () => {
  const model = drilling("2030-02-01T00:00:00Z");
  const pausedMs = Date.parse(order(model)?.until ?? "") - Date.parse(drillOf(model)?.startTime ?? "");
  expect(pausedMs).toBe(84 * HOUR_MS);
  model.skip(pausedMs);
  model.run(4);
  expect(drillOf(model)?.resumedBecause).toBe("headroom");
  expect(model.link.status?.state).not.toBe("paused");
});

test("a drill resumes at once when the retention is cut", () => {
  const model = drilling("2030-01-03T00:00:00Z");
  model.skip(HOUR_MS);
  model.pods.measures = { lagSeconds: 167.5 * 3600 };
  model.run(4);
  expect([drillOf(model)?.resumedBecause, order(model)]).toEqual(["headroom", undefined]);
});

test("removing the pause ends a drill, and a second one is kept beside the first", () => {
  const model = drilling();
  model.editLink({ paused: undefined });
  model.pods.stuck = false;
  model.run(8);
  model.editLink({ paused: { reason: "again", until: "2030-01-01T00:20:00Z", drill: true } });
  model.run(4);
  expect(model.link.status?.drills).toMatchObject([{ reason: "again" }, { resumedBecause: "edit", lost: 0 }]);
});

test("a drill never holds up a move", () => {
  const model = drilling();
  model.edit({ active: "b", epoch: 2 });
  model.run(8);
  expect(drillOf(model)?.resumedBecause).toBe("move");
  model.pods = {};
  model.run(100);
  expect([model.plan.status?.active, model.b.end("orders", 0)]).toEqual(["b", 60_100]);
});

test("a drill whose count of losses has fallen ends with unknown losses, and a forced move goes on", () => {
  const model = Model.protecting();
  model.pods.checkpoint = { dropped: 5 };
  model.run(4);
  model.editLink({ paused: { reason: "audit", until: UNTIL, drill: true } });
  model.run(4);
  // The pods' counts are in the progress journal, so they fall when that journal is lost.
  model.pods.checkpoint = undefined;
  model.b.progress.clear();
  model.run(4);
  model.lose(model.a);
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run(100);
  expect(model.writable()).toContain("b");
  expect(drillOf(model)?.endTime).toBeDefined();
  expect(drillOf(model)?.lost).toBeUndefined();
});

test("the produce rate is unknown while the source's ends have gone back, and a drill still resumes", () => {
  const model = drilling();
  model.pods.measures.produceRate = -40;
  model.run(4);
  expect(model.link.status?.produceRate).toBeUndefined();
  model.editLink({ paused: undefined });
  model.run(4);
  expect([drillOf(model)?.resumedBecause, drillOf(model)?.produceRate]).toEqual(["edit", undefined]);
});
