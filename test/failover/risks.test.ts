import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

function lockingOut(...users: string[]): Model {
  const model = Model.protecting();
  for (const user of users) {
    model.a.passwords.set(user, "other");
    model.a.grants.push({ user, right: "read", resource: "orders" });
  }
  model.run();
  return model;
}

describe("a user whom a move would lock out", () => {
  test("keeps the plan from being ready, and the message gives the cure and the waiver", () => {
    expect(lockingOut("billing").failoverReady).toMatchObject({
      holds: false,
      reason: "UserLockedOut",
      message: expect.stringMatching(/List billing in spec.clients.*\{reason: UserLockedOut, subject: "billing"\}/),
    });
  });

  test("holds a planned move in Check, touching nothing, until it is waived", () => {
    const model = lockingOut("billing");
    model.edit({ active: "b", epoch: 2 });
    model.run(20);
    expect([model.writable(), model.plan.status?.move?.steps.at(-1)?.name]).toEqual([["a"], "Check"]);
    model.waive("UserLockedOut", "billing");
    model.run();
    expect(model.writable()).toEqual(["b"]);
  });

  test("never holds a forced move", () => {
    const model = lockingOut("billing");
    model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    expect(model.b.may("shop", "write", "orders")).toBe(true);
  });
});

test("a waiver accepts one risk, and the status says so", () => {
  const model = lockingOut("billing", "reports");
  model.waive("UserLockedOut", "billing");
  model.waive("SomethingElse", "reports");
  model.run();
  expect(model.failoverReady?.holds).toBe(false);
  expect(model.plan.status?.risks).toMatchObject([
    { subject: "reports", waived: false },
    { subject: "billing", waived: true },
  ]);
  expect(model.caveats).toContain("In spec.waive, SomethingElse reports matches no present risk.");
  model.waive("UserLockedOut", "reports");
  model.run();
  expect(model.failoverReady?.message).toBe("A planned move to b would work now, with 2 risks waived.");
});

test("a healthy plan says one short sentence, and superusers are named once, in the fence's check", () => {
  const model = Model.protectingLog();
  expect(model.failoverReady?.message).toBe("A planned move to b would work now.");
  expect(model.caveats).not.toContain("superuser");
  expect(model.plan.status?.checks?.filter(({ message }) => message)).toEqual([
    { name: "Writers can be fenced", result: "pass", message: expect.stringMatching(/^No fence stops a superuser/) },
  ]);
});

test("caveats that would not fit in one condition's message are all kept", () => {
  const producers = Array.from({ length: 5 }, (_, index) => ({
    apiVersion: "example.com/v1",
    kind: "Runner",
    name: `feed-${index}-${"x".repeat(160)}`,
  }));
  const model = Model.protecting((it) => {
    for (const { name } of producers)
      it.a.objects.set(`Runner.example.com/${name}`, { metadata: { uid: name }, spec: { replicas: 1 } });
    it.edit({ fence: "workloads", producers });
  });
  expect(model.caveats.length).toBeGreaterThan(1024);
  expect(model.caveats).toContain("Restart it yourself after a move.");
});

test("a forced move gives a lower bound on what it left behind, and then the true count", () => {
  const model = Model.protectingLog();
  model.lose(model.a);
  model.a.append("orders", 34);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.plan.status?.move?.dataAtRisk).toMatch(/: (at least|unknown:) 0 records/);
  model.revive(model.a);
  model.run();
  expect(model.plan.status?.history?.[0]).toMatchObject({
    dataAtRisk: "34 stranded records",
    records: { stranded: 34 },
  });
});

test("a log that cannot be measured is not said to have a dispatch backlog", () => {
  const model = Model.protectingLog();
  model.lose(model.a);
  model.run(60);
  expect([model.link.status?.lagRecords, model.caveats.includes("dispatch")]).toEqual([undefined, false]);
});
