import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

function revert(model: Model): void {
  model.rename("orders");
  model.edit({ active: "a", epoch: 1, alias: { name: "broker" } });
  model.transcript();
  model.run(20);
}

describe("a rename that is reverted after a move", () => {
  function reverted(): Model {
    const model = Model.protecting((it) => {
      it.waive("UserLockedOut", "billing");
      it.a.passwords.set("billing", "other");
      it.a.grants.push({ user: "billing", right: "write", resource: "orders" });
    });
    model.rename("renamed");
    model.run(20);
    model.edit({ active: "b", epoch: 2 });
    model.run();
    revert(model);
    return model;
  }

  test("stalls and moves nothing, and carries on once its message is followed", () => {
    const model = reverted();
    expect(model.outcome).toMatchObject({ state: "stalled", reason: "StaleManifest" });
    expect(model.outcome?.message).toContain("Write active: b, epoch: 2.");
    expect(model.transcript()).not.toMatch(/^ {2}/m);
    expect(model.linkRecord(model.b).serving).toBe("b");

    model.edit({ active: "b", epoch: 2 });
    model.run(20);
    expect(model.transcript()).not.toMatch(/grant|revoke|scale|restart/);
    expect([model.writable(), model.failoverReady?.holds]).toEqual([["b"], true]);
    expect(model.a.objects.get("ConfigMap/broker")?.data?.cluster).toBe("b");

    model.edit({ active: "a", epoch: 3 });
    model.run();
    expect([model.writable(), model.a.may("billing", "write", "orders")]).toEqual([["a"], true]);
  });

  test("can still be forced off a lost side", () => {
    const model = reverted();
    model.lose(model.b);
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.run();
    expect([model.a.may("billing", "write", "orders"), model.a.scaleOf("worker")]).toEqual([true, 3]);
  });
});

test("a renamed plan cannot use its predecessor's epochs again", () => {
  const model = Model.protecting((it) => it.edit({ epoch: 2 }));
  model.rename("renamed");
  model.edit({ epoch: 1 });
  model.run(20);
  expect(model.outcome?.message).toContain("Write active: a, epoch: 2.");
});

describe("the old side gets back its rights and consumers", () => {
  test("when a plan is renamed during Drain", () => {
    const model = Model.protecting().intoDrain();
    model.rename("renamed");
    model.edit({ active: "a" });
    model.run(20);
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
  });

  test("when a rename is reverted during Drain", () => {
    const model = Model.protecting();
    model.rename("renamed");
    model.run(20);
    revert(model.intoDrain());
    expect(model.outcome?.message).toContain("Write active: a, epoch: 2.");
    model.edit({ epoch: 2 });
    model.run(20);
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
  });
});

test("a record about a Cluster that is not in the pair is neither acted on nor overwritten", () => {
  const model = Model.protecting();
  for (const { control } of [model.a, model.b]) {
    for (const key of ["link/dr/orders", "plan/dr/orders"])
      control.set(key, JSON.parse(JSON.stringify(control.get(key)).replaceAll('"a"', '"old"')));
  }
  const before = structuredClone(model.b.control);
  model.run();
  const refusal = { state: "stalled", reason: "JournalOfOtherPair", message: expect.stringContaining("Cluster old") };
  expect([model.decisions.link?.outcome, model.outcome]).toMatchObject([refusal, refusal]);
  expect([model.writable(), model.a.scaleOf("worker"), model.b.control]).toEqual([["a"], 3, before]);
});
