import { expect, test } from "vitest";
import { driverNamed } from "../../brokers/drivers.ts";
import { Model } from "./model.ts";

const resting = Model.protectingLog();
const TO_B = { active: "b", epoch: 2 };

function open(model: Model, ageMs: number): Model {
  const openTransactions = [{ partition: 0, ageMs, transactionalId: "billing-1", timeoutMs: 900_000 }];
  Object.assign(model.a.topics.get("orders") ?? {}, { openTransactions });
  return model;
}

test("a long transaction is named in place of the capacity, and holds a planned move in Check", () => {
  const model = open(resting.copy(), 122_000);
  const capacity = { recordsPerSecond: 0, measured: true };
  model.pods.measures = { lagRecords: 1, lagSeconds: 122, produceRate: 5, capacity };
  model.settle(TO_B);
  const message = expect.stringContaining("Transaction billing-1 has been open on orders/0 of a for 2m2s.");
  expect([model.step, model.writable(), model.outcome?.message]).toEqual(["Check", ["a"], message]);
  expect(model.decisions.link?.conditions).toEqual(
    expect.arrayContaining([
      { type: "RecoveryPointMet", holds: false, reason: "TransactionOpen", message },
      { type: "CapacitySufficient", holds: undefined, reason: "TransactionOpen", message },
    ]),
  );
  model.settle({ presumeLost: "a" });
  expect(model.writable()).toEqual(["b"]);
});

test("an archive names it too", () => {
  const model = new Model();
  model.playLog();
  model.plan.spec.links = [];
  model.editLink({ mode: "readReplica" });
  const address = model.b.address();
  model.b.address = () => address && { ...address, traits: driverNamed("s3").traits };
  model.b.cannotManage = { users: "None.", rights: "None." };
  model.give(model.b, "key");
  model.pods.measures = { produceRate: 5, capacity: { recordsPerSecond: 0, measured: true } };
  open(model, 30_000).run();
  expect(model.link.status?.cause).toContain("Transaction billing-1");
  const conditions = model.decisions.link?.conditions;
  expect(conditions?.find(({ type }) => type === "CapacitySufficient")?.reason).toBe("TransactionOpen");
  expect(conditions?.map(({ type }) => type)).not.toContain("PurgesFollowed");
});

test("one that is young when the move begins is waited for too", () => {
  const model = resting.copy();
  model.edit(TO_B);
  for (let ageMs = 500; ageMs < 15_000; ageMs += 250) open(model, ageMs).tick();
  expect([model.step, model.failoverReady?.holds, model.writable()]).toEqual(["Check", false, ["a"]]);
});

test("an application that always has a short one open is ready throughout, and is moved", () => {
  const model = resting.copy();
  const tick = (n: number) => open(model, (n % 20) * 250).tick();
  for (let n = 0; n < 40; n++) {
    tick(n);
    expect(model.failoverReady?.holds).toBe(true);
  }
  model.edit(TO_B);
  for (let n = 0; n < 50; n++) tick(n);
  expect(model.writable()).toEqual(["b"]);
});
