import { expect, test } from "vitest";
import type { Plan } from "../../crds/schema/plan.ts";
import { progressOf } from "../../plugin/cluster/follow-move.ts";
import { decideMove, type MoveRequest } from "../../plugin/model/decide-move.ts";
import { condition, link, move, plan } from "./fixtures.ts";

const failover: MoveRequest = { verb: "failover" };
const failback: MoveRequest = { verb: "failback" };
const force: MoveRequest = { ...failover, force: true };
const toB = { active: "b", epoch: 2 };
const stalledBy = (reason: string) => [condition("Ready", false, reason), condition("Stalled", true, reason)];
const draining = plan(toB, { epoch: 2, move: move(["Check", "Fence", "Drain"]), conditions: [] });
const timedOut = plan(toB, { epoch: 2, conditions: stalledBy("MoveTimedOut") });
const forcedToB = plan({ ...toB, presumeLost: "a", reason: "fire" }, toB);

test.for<[string, Plan, MoveRequest, string, object?]>([
  ["a failover leaves the source", plan(), failover, "move", toB],
  ["--force names the side that is left", plan(), force, "move", { ...toB, presumeLost: "a" }],
  ["a second failover", plan(toB, toB), failover, "nothing"],
  ["a second forced failover", forcedToB, force, "nothing"],
  ["a forced failover after a planned one", plan(toB, toB), force, "nothing"],
  ["a failover that the operator has not seen yet", plan(toB), failover, "follow"],
  ["a failover under way", draining, failover, "follow"],
  ["--force finishes it at the same epoch", draining, force, "force", { presumeLost: "a" }],
  ["a failback calls it off", draining, failback, "stay", { active: "a", epoch: 3 }],
  [
    "a forced failback gets away from a dead standby",
    draining,
    { ...failback, force: true },
    "stay",
    { active: "a", epoch: 3, presumeLost: "b" },
  ],
  ["a move that timed out gets a new epoch", timedOut, failover, "move", { active: "b", epoch: 3 }],
  ["a failback at home", plan(), failback, "nothing"],
  [
    "a failback clears what the disaster left",
    forcedToB,
    failback,
    "move",
    { active: "a", epoch: 3, presumeLost: null, reason: null },
  ],
  ["--to overrides the verb", plan(toB, toB), { ...failover, to: "a" }, "move", { active: "a", epoch: 3 }],
  ["an old manifest is overtaken", plan({}, { active: "b", epoch: 6 }), failback, "move", { active: "a", epoch: 7 }],
  ["a dry run is lifted", plan({ ...toB, dryRun: true }), failover, "move", { active: "b", epoch: 3, dryRun: null }],
  ["an unknown side", plan(), { ...failover, to: "c" }, "refuse"],
  ["a released plan", plan({ released: true }), force, "refuse"],
  ["a plan that never started", { ...plan(), status: { observedGeneration: -1 } }, force, "refuse"],
])("%s", ([, given, request, action, edit]) => {
  const decision = decideMove(given, [link()], request);
  expect([decision.do, "edit" in decision ? decision.edit : undefined]).toEqual([action, edit]);
});

test.for([[[]], [[link(), link({ source: "b" })]]])("links that name no one home need --to (%#)", ([links = []]) => {
  expect(decideMove(plan(), links, failover)).toMatchObject({
    do: "refuse",
    why: expect.stringContaining("--to a or --to b"),
  });
  expect(decideMove(plan(), links, { ...failover, to: "b" })).toMatchObject({ do: "move" });
});

test.for<[string, Plan, string]>([
  ["Ready from before the edit", plan(toB, { ...toB, observedGeneration: 0 }), "going"],
  ["a stall during the move", plan(toB, { ...draining.status, conditions: stalledBy("AuthFailed") }), "going"],
  ["steps that are only pending", plan(toB, { ...toB, move: move(["Promote", "Protect"]) }), "serving"],
  ["a timeout", timedOut, "failed"],
  ["a later edit", plan({ active: "a", epoch: 3 }), "failed"],
])("progress with %s", ([, now, state]) => {
  expect(progressOf(now, plan(toB)).state).toBe(state);
});
