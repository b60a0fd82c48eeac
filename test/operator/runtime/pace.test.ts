import { expect, test } from "vitest";
import { condition, ready, waiting } from "../../../operator/decide/model/conditions.ts";
import { paceAfter, restMs } from "../../../operator/runtime/pace.ts";

const idle = { outcome: ready("Running", ""), status: {}, readRequest: { clusters: [] }, actions: [] };

test("only a settled resource with nothing wrong gets the slowest pace", () => {
  const lagging = [condition("CapacitySufficient", false, "FallingBehind", "")];
  expect([
    paceAfter({}, {}, idle, false),
    paceAfter({}, {}, { ...idle, conditions: lagging }, false),
    paceAfter({}, {}, { ...idle, outcome: waiting("Connecting", "") }, false),
    paceAfter({}, { observedGeneration: 2 }, idle, false),
    paceAfter({}, {}, idle, true),
  ]).toEqual(["healthy", "settled", "settled", "usual", "usual"]);
});

test("health lengthens a rest only in a fleet, and to five minutes at most", () => {
  expect([5, 20].map((resources) => restMs("healthy", resources))).toEqual([1000, restMs("settled", 20)]);
  expect([restMs("settled", 2000), restMs("healthy", 2000)]).toEqual([60_000, 300_000]);
});
