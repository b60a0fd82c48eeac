import { expect, test } from "vitest";
import type { Action } from "../../operator/decide/model/decision.ts";
import { Model } from "./model.ts";

test("consumers that an abandoned forced move stopped come back at their old scale", () => {
  const model = Model.protectingLog();
  model.a.brokerUp = false;
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.a.scaleOf("worker")).toBe(0);
  // The journal on a has heard of no move, so to it the zero looks like the consumers' own scale.
  model.a.brokerUp = true;
  model.lose(model.b);
  model.run(5);
  model.settle({ active: "a", epoch: 3, presumeLost: "b" });
  expect([model.a.may("shop", "write", "orders"), model.a.scaleOf("worker")]).toEqual([true, 3]);
});

test("a scale to zero that lands after its move was called off is undone", () => {
  const model = Model.protecting();
  const held: Action[] = [];
  model.lets = (action) => action.do !== "scale" || !held.push(action);
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => held.length > 0);
  model.settle({ active: "a", epoch: 3 });
  model.lets = () => true;
  model.a.perform(held[0] as Action, 0);
  model.run();
  expect(model.a.scaleOf("worker")).toBe(3);
});

test("a consumer that a person has scaled to zero on the serving side stays there", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  model.b.deploy("worker", 0);
  model.run();
  expect(model.b.scaleOf("worker")).toBe(0);
});

test("a journal write that is delayed does not land on a later one", () => {
  const model = Model.protecting();
  const held: Action[] = [];
  model.lets = (action) => !held.push(action);
  model.edit({ active: "b", epoch: 2 });
  model.tick();
  model.lets = () => true;
  model.settle({ active: "a", epoch: 3 });
  for (const action of held) (action.on === "a" ? model.a : model.b).perform(action, 1000);
  expect([model.a, model.b].map(({ control }) => control.get("plan/dr/orders")?.value)).toMatchObject([
    { epoch: 3 },
    { epoch: 3 },
  ]);
});

test("a manifest that asks for the other side at the journals' epoch is told of an edit that the API server takes", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  model.settle({ active: "a" });
  expect(model.outcome?.message).toContain("Write active: b, epoch: 3.");
  model.transcript();
  model.settle({ active: "b", epoch: 3 });
  expect(model.transcript()).not.toMatch(/grant|revoke|scale/);
  expect(model.outcome?.reason).toBe("Serving");
});

test("a planned move does not promote a standby that was emptied after the drain", () => {
  const model = Model.protecting();
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.step === "Seal");
  model.b.acceptReplaced = model.b.rebuild();
  model.run();
  model.run();
  expect([model.writable(), model.a.scaleOf("worker"), model.b.end("orders")]).toEqual([["a"], 3, 100]);
  expect(model.outcome).toMatchObject({ state: "stalled", reason: "MoveUndone" });

  model.settle({ epoch: 3 });
  expect(model.writable()).toEqual(["b"]);
});

test("a forced move back that is called off still reverses the link, as the other side has served", () => {
  const model = Model.protectingLog();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.b.append("orders", 5);
  model.lose(model.b);
  model.revive(model.a);
  model.edit({ active: "a", epoch: 3, presumeLost: "b" });
  model.runUntil(() => model.linkRecord(model.a).epoch === 3);
  model.revive(model.b);
  model.settle({ epoch: 4, presumeLost: undefined });
  model.run();
  expect([model.writable(), model.linkRecord(model.a).flow.id, model.a.end("orders")]).toEqual([["a"], 2, 105]);
});

test("a forced move that keeps the serving side, and is superseded at once, still has a reversal pending", () => {
  const model = Model.protectingLog();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.b.append("orders", 5);
  model.lose(model.b);
  model.revive(model.a);
  model.edit({ active: "a", epoch: 3, presumeLost: "b" });
  model.runUntil(() => model.step === "Check");
  model.revive(model.b);
  model.settle({ active: "b", epoch: 4, presumeLost: undefined });
  model.run();
  expect([model.writable(), model.a.end("orders")]).toEqual([["b"], 105]);
  expect(model.linkRecord(model.a).flow).toMatchObject({ id: 3, from: "b" });
});

test("calling off a forced move restores rights that its journal never heard were taken", () => {
  const model = Model.protecting();
  model.lose(model.a);
  model.lets = (action) => action.do !== "revoke";
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.step).toBe("Seal");
  // As another install would, that reaches only a.
  model.a.grants = model.a.grants.filter(({ user }) => user !== "shop");
  model.edit({ active: "a", epoch: 3, presumeLost: undefined });
  model.revive(model.a);
  model.lets = () => true;
  model.run();
  expect(model.writable()).toEqual(["a"]);
});

test("stranded records that expire on a queue before its side serves again are counted", () => {
  const model = Model.protecting().withUndelivered(7);
  Object.assign(model.a.topics.get("orders")?.bounds[0] ?? {}, { oldest: 103 });
  model.settle({ active: "a", epoch: 3, presumeLost: "b" });
  model.run();
  expect(model.link.status).toMatchObject({ direction: "a -> b", records: { dropped: 3 } });
});

test("a move back that follows at once leaves no grant beside the prefix that it was spelled out from", () => {
  const model = Model.protectingLog(({ a, b, link }) => {
    Object.assign(link.spec, { topics: ["ord*"], exclude: ["*-tmp"] });
    for (const { name, topics, passwords } of [a, b]) {
      topics.set("ord-tmp", { ...structuredClone(a.topics.get("orders")), name: "ord-tmp", id: `${name}-tmp` });
      passwords.set("wide", "secret");
    }
    a.grants.push({ user: "wide", right: "write", resource: "ord*" });
  });
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.step === "Protect");
  model.tick();
  model.tick();
  model.edit({ active: "a", epoch: 3 });
  model.run();
  const grants = model.a.grants.filter(({ user }) => user === "wide");
  expect([model.writable(), grants.map(({ resource }) => resource)]).toEqual([["a"], ["ord*"]]);
});
