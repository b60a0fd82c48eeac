import { expect, test } from "vitest";
import { Model } from "./model.ts";

test("releasing restores the fenced side's rights, and starts no consumer there", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  expect(model.writable()).toEqual(["b"]);
  model.checksSeal = false;
  model.settle({ released: true });
  expect([model.outcome?.reason, model.writable()]).toEqual(["Released", ["a", "b"]]);
  expect([model.a.scaleOf("worker"), model.b.scaleOf("worker")]).toEqual([0, 3]);
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "Released" });
});

test("releasing removes the clients that the plan made on the standby, and taking it back makes them again", () => {
  const model = Model.protecting();
  model.settle({ released: true });
  expect([model.a.passwords.has("shop"), model.b.passwords.has("shop")]).toEqual([true, false]);
  model.settle({ released: false });
  expect([model.b.passwords.has("shop"), model.failoverReady?.holds, model.writable()]).toEqual([true, true, ["a"]]);
});

test("a released plan makes no move, and fences again before it makes one", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  model.checksSeal = false;
  model.settle({ released: true });
  model.settle({ active: "a", epoch: 3 });
  expect(model.plan.status).toMatchObject({ active: "b", epoch: 2 });
  model.settle({ released: false });
  model.run();
  expect([model.plan.status?.active, model.writable(), model.a.scaleOf("worker")]).toEqual(["a", ["a"], 3]);
});

test("nothing is released while a move's fence is pending", () => {
  const model = Model.protecting();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.settle({ released: true });
  expect(model.outcome).toMatchObject({ state: "stalled", reason: "MoveUnfinished" });
});

test("releasing keeps a client that has since been given other topics on the standby", () => {
  const model = Model.protecting();
  model.b.grants.push({ user: "shop", right: "write", resource: "payments" });
  model.settle({ released: true });
  expect([model.outcome?.reason, model.b.may("shop", "write", "payments")]).toEqual(["Released", true]);
});

test("a manifest older than the journals releases nothing", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  model.checksSeal = false;
  model.settle({ active: "a", epoch: 1, released: true });
  expect([model.outcome?.reason, model.writable()]).toEqual(["StaleManifest", ["b"]]);
});

test("a dry run releases nothing, even while the plan is still restoring", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  model.edit({ active: "a", epoch: 3 });
  model.runUntil(() => model.b.scaleOf("worker") === 0);
  model.lets = (action) => action.do !== "scale";
  model.settle({ active: "b", epoch: 4 });
  model.checksSeal = false;
  model.settle({ released: true, dryRun: true });
  expect(model.writable()).toEqual(["b"]);
  expect(model.plan.status?.wouldChange).toContain("grant on a: shop read orders, shop write orders");
});
