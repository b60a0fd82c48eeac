import { expect, test } from "vitest";
import { Model } from "./model.ts";

const HOUR_MS = 3_600_000;

function applied(prepare: (model: Model) => void): Model {
  const model = new Model();
  prepare(model);
  model.run();
  return model;
}

function expectProductionUntouched(model: Model) {
  expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
}

test("a plan whose active side is not the source stalls", () => {
  const model = applied((it) => it.edit({ active: "b", presumeLost: "a" }));
  expect(model.outcome).toMatchObject({ state: "stalled", reason: "ActiveIsNotSource" });
  expectProductionUntouched(model);
});

test("consumers running on the standby stall it until adopted", () => {
  const model = applied((it) => it.b.deploy("worker", 2));
  expect([model.outcome?.reason, model.b.scaleOf("worker")]).toEqual(["StandbyHasConsumers", 2]);
  model.edit({ adopt: true });
  model.run();
  expect([model.outcome?.state, model.b.scaleOf("worker")]).toEqual(["ready", 0]);
});

test("records on the standby stall link and plan until adopted", () => {
  const model = applied((it) => {
    it.b.createTopic("orders");
    it.b.append("orders", 4);
  });
  expect([model.decisions.link?.outcome.reason, model.outcome?.state, model.b.end("orders")]).toEqual([
    "TargetNotEmpty",
    "stalled",
    4,
  ]);
  model.editLink({ adopt: true });
  model.run();
  expect([model.outcome?.state, model.b.end("orders")]).toEqual(["ready", 104]);
});

test("one workload that would be both sides' stalls it, even if adopted", () => {
  const model = applied((it) => {
    it.b.objects = it.a.objects;
    it.edit({ adopt: true });
  });
  expect(model.outcome?.reason).toBe("WorkloadOnBothSides");
  expectProductionUntouched(model);
});

test("someone else's Service is never overwritten by the alias", () => {
  const service = { metadata: { uid: "theirs" } };
  const model = applied((it) => it.a.objects.set("Service/broker", service));
  expect([model.outcome?.reason, model.a.objects.get("Service/broker")]).toEqual(["AliasTaken", service]);
});

test("a pattern does not lock out a topic that is the standby's own", () => {
  const model = applied((it) => {
    it.editLink({ topics: ["orders*"] });
    it.b.createTopic("orders-local");
    it.b.append("orders-local", 1);
    it.b.passwords.set("local", "other");
    it.b.grants.push({ user: "local", right: "write", resource: "orders-local" });
  });
  expect([model.outcome?.state, model.b.may("local", "write", "orders-local")]).toEqual(["ready", true]);
});

test("a writer whose grant reaches other topics is named, and keeps it", () => {
  const model = Model.protecting((it) => {
    it.a.passwords.set("ops", "other");
    it.a.grants.push({ user: "ops", right: "write", resource: "*" });
  });
  expect(model.caveats).toContain("ops on a (may write *)");
  model.edit({ active: "b", epoch: 2 });
  model.run();
  expect([model.writable(), model.a.may("ops", "write", "invoices")]).toEqual([["b"], true]);
});

test("a client that cannot be fenced blocks a planned move, and still gets its rights in a forced one", () => {
  const model = applied((it) => it.a.grants.push({ user: "shop", right: "write", resource: "*" }));
  model.edit({ active: "b", epoch: 2 });
  model.run();
  expect([model.step, model.outcome?.message]).toEqual([
    "Check",
    expect.stringContaining("shop cannot be fenced on a"),
  ]);
  model.lose(model.a);
  model.edit({ presumeLost: "a" });
  model.run();
  expect([model.b.may("shop", "write", "orders"), model.b.may("shop", "write", "invoices")]).toEqual([true, false]);
});

test("a dry run lists a first apply and a move, and changes nothing", () => {
  const model = applied((it) => it.edit({ dryRun: true }));
  expect(model.plan.status?.wouldChange).toContain("set up user shop on b");
  expect([model.b.passwords.has("shop"), model.b.control.has("plan/dr/orders")]).toEqual([false, false]);
  model.edit({ dryRun: false });
  model.run();
  model.edit({ dryRun: true, active: "b", epoch: 2 });
  model.run();
  expect(model.plan.status?.wouldChange).toEqual(
    expect.arrayContaining([
      "revoke on a: shop read orders, shop write orders",
      "grant on b: shop read orders, shop write orders",
      "apply Service broker at the site of a",
      "scale Deployment worker to 3 at the site of b",
    ]),
  );
  expectProductionUntouched(model);
});

test("a source that keeps under 24 hours is refused, and one under 72 is warned about", () => {
  const model = applied((it) => it.a.createTopic("orders", { retentionMs: 23 * HOUR_MS }));
  expect([model.decisions.link?.outcome.reason, model.b.topics.size]).toEqual(["RetentionTooShort", 0]);
  Object.assign(model.a.topics.get("orders") ?? {}, { retentionMs: 24 * HOUR_MS });
  model.run();
  expect(model.link.status?.state).toBe("running");
  expect(model.decisions.link?.conditions).toContainEqual(
    expect.objectContaining({ holds: false, reason: "SourceRetentionShort" }),
  );
});

test("targetRetention is the standby's alone, in either direction", () => {
  const model = Model.protecting((it) => it.editLink({ targetRetention: "2d" }));
  model.edit({ active: "b", epoch: 2 });
  model.run();
  expect([model.a, model.b].map(({ topics }) => (topics.get("orders")?.retentionMs ?? 0) / HOUR_MS)).toEqual([168, 48]);
});

test("a misspelt client is named, and gets no login on the standby", () => {
  const model = applied((it) =>
    it.edit({ clients: [{ user: "shpo", passwordSecretRef: { name: "shop", key: "password" } }] }),
  );
  expect([model.failoverReady?.reason, model.b.passwords.has("shpo")]).toEqual(["ClientHasNoRights", false]);
});
