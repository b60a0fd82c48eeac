import { expect, test } from "vitest";
import { Model } from "./model.ts";

const matches = (model: Model, name: string) =>
  expect(model.transcript()).toMatchFileSnapshot(`transcripts/${name}.txt`);

test("a first apply", async () => {
  const model = new Model();
  model.run();
  expect(model.writable()).toEqual(["a"]);
  expect(model.b.end("orders")).toBe(100);
  await matches(model, "first-apply");
});

test("a planned move and back", async () => {
  const model = Model.protecting();
  model.edit({ active: "b", epoch: 2 });
  model.run();
  expect([model.writable(), model.a.scaleOf("worker"), model.b.scaleOf("worker")]).toEqual([["b"], 0, 3]);
  model.edit({ active: "a", epoch: 3 });
  model.run();
  expect([model.writable(), model.a.scaleOf("worker"), model.b.scaleOf("worker")]).toEqual([["a"], 3, 0]);
  expect(model.plan.status?.history?.map(({ outcome }) => outcome)).toEqual(["completed", "completed"]);
  await matches(model, "planned");
});

test("a forced move, and the lost side's return", async () => {
  const model = Model.protecting();
  model.a.append("orders", 500);
  model.lose(model.a);
  model.run();
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
  expect(model.outcome?.state).toBe("ready");
  expect(model.plan.status?.owed?.map((step) => step.split(":")[0])).toEqual(["Fence", "Drain", "Redirect", "Protect"]);
  expect(model.plan.status?.move?.strandedExpiryTime).toMatch(/^2030-01-07T/);
  model.revive(model.a);
  model.run();
  expect(model.link.status?.records).toMatchObject({ stranded: 500, recovered: 500, waiting: 0 });
  expect([model.writable(), model.b.end("orders"), model.failoverReady?.holds]).toEqual([["b"], 600, true]);
  await matches(model, "forced");
});

test("a planned move that cannot drain is undone", async () => {
  const model = Model.protecting().intoDrain();
  model.skip(300_000);
  model.run();
  expect([model.writable(), model.a.scaleOf("worker"), model.outcome?.reason]).toEqual([["a"], 3, "MoveTimedOut"]);
  await matches(model, "timed-out");
});

test("a planned move whose old side dies is finished by presumeLost", async () => {
  const model = Model.protecting();
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.step === "Drain");
  model.lose(model.a);
  model.run();
  expect(model.b.may("shop", "write", "orders")).toBe(false);
  model.edit({ presumeLost: "a" });
  model.run();
  expect([model.writable(), model.b.scaleOf("worker")]).toEqual([["b"], 3]);
  await matches(model, "planned-then-forced");
});

test("a second disaster while steps are pending", async () => {
  const model = Model.protecting();
  model.a.append("orders", 7);
  model.lose(model.a);
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
  model.b.append("orders", 30);
  model.transcript();
  model.lose(model.b);
  model.revive(model.a);
  model.run();
  model.edit({ active: "a", epoch: 3, presumeLost: "b" });
  model.run();
  model.revive(model.b);
  model.run();
  // Only b's journal ever knew of epoch 2. What b took meanwhile still comes home.
  expect([model.writable(), model.a.end("orders"), model.b.scaleOf("worker")]).toEqual([["a"], 137, 0]);
  await matches(model, "second-disaster");
});
