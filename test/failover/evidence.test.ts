import { expect, test } from "vitest";
import { ROTATE_ANNOTATION } from "../../crds/schema/remote.ts";
import { Model } from "./model.ts";

const lastMove = (model: Model) => model.plan.status?.history?.[0];
const failing = (model: Model) => model.plan.status?.checks?.filter(({ result }) => result !== "pass");

test("a planned move is kept with its reason, its steps and the time that writes were refused", () => {
  const model = Model.protecting();
  model.edit({ active: "b", epoch: 2, reason: "audit" });
  let closedTicks = 0;
  while (!lastMove(model)) {
    model.tick();
    if (model.writable().length === 0) closedTicks++;
  }
  const move = lastMove(model);
  expect(move).toMatchObject({ reason: "audit", outcome: "completed", records: { stranded: 0, lost: 0 } });
  expect(move?.steps.map(({ name }) => name)).toContain("Promote");
  expect(Number.parseFloat(move?.writePause ?? "")).toBeGreaterThanOrEqual(closedTicks / 4);
});

test("a forced move is kept with the records that it stranded, and the next does not count them again", () => {
  const model = Model.protecting();
  model.a.append("orders", 7);
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.revive(model.a);
  model.run(200);
  expect(lastMove(model)).toMatchObject({ kind: "forced", records: { stranded: 7, recovered: 7, lost: 0 } });
  model.edit({ active: "a", epoch: 3, presumeLost: undefined });
  model.run(200);
  expect(lastMove(model)).toMatchObject({ epoch: 3, records: { stranded: 0, recovered: 0, lost: 0 } });
});

test("going on without the standby is kept as staying", () => {
  const model = Model.protecting();
  model.lose(model.b);
  model.settle({ epoch: 2, presumeLost: "b" });
  expect(model.plan.status?.move).toMatchObject({ to: "a", stays: true });
});

test("a move that is undone is kept with the pause that it cost", () => {
  const model = Model.protecting().intoDrain();
  model.skip(3_600_000);
  model.run();
  expect(lastMove(model)?.outcome).toBe("timedOut");
  expect(Number.parseFloat(lastMove(model)?.writePause ?? "")).toBeGreaterThan(3600);
});

test("every check that fails is listed, not only the first", () => {
  const model = Model.protecting();
  expect(failing(model)).toEqual([]);
  model.b.objects.delete("Deployment/worker");
  model.editLink({ paused: { reason: "maintenance" } });
  model.run();
  expect(failing(model)).toMatchObject([
    { result: "fail", message: expect.stringContaining("Deployment worker") },
    { result: "fail", message: expect.stringContaining("maintenance") },
  ]);
});

test("when only the keeping of rights is broken, the link copies and that check alone fails", () => {
  const model = Model.protecting();
  model.lets = (action) => action.do !== "revoke";
  model.checksSeal = false;
  model.b.grants.push({ user: "shop", right: "write", resource: "orders" });
  model.run();
  expect([model.link.status?.state, model.failoverReady?.reason]).toEqual(["running", "StandbyNotHeld"]);
  expect(failing(model)).toMatchObject([{ name: "The standby is held", result: "fail" }]);
});

test("a check that needs a silent side is unknown, never passed", () => {
  const model = Model.protecting();
  model.lose(model.b);
  model.run();
  expect(failing(model)).toContainEqual({ name: "The standby is held", result: "unknown" });
  expect(failing(model)?.[0]).toMatchObject({ name: "The standby answers", result: "fail" });
});

test("each new value of the rotate annotation replaces the users once", () => {
  const model = Model.protecting();
  const users = () => [...model.b.passwords.keys()].filter((name) => name.startsWith("repl-")).sort();
  const seen = [users()];
  for (const value of ["1", "1", "2", undefined]) {
    model.remote.metadata.annotations = value ? { [ROTATE_ANNOTATION]: value } : {};
    model.run();
    seen.push(users());
  }
  expect(seen.map((it) => it.length)).toEqual([2, 2, 2, 2, 2]);
  expect(seen.slice(1).map((it, index) => it[0] !== seen[index]?.[0])).toEqual([true, false, true, false]);
});

test("a forced move that is superseded before its drain does not claim that nothing was stranded", () => {
  const model = Model.protecting();
  model.a.append("orders", 7);
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.revive(model.a);
  model.settle({ active: "a", epoch: 3, presumeLost: undefined });
  const forced = model.plan.status?.history?.find(({ epoch }) => epoch === 2);
  expect([forced?.outcome, forced?.records]).toEqual(["superseded", undefined]);
});

test("a fence that is pending stays listed while neither journal can be read", () => {
  const model = Model.protecting();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.lose(model.b);
  model.run();
  expect(model.outcome?.state).not.toBe("ready");
  expect(model.plan.status?.owed?.[0]).toMatch(/^Fence/);
});
