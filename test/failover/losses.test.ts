import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

const nothingLost = ({ decisions }: Model) => decisions.link?.conditions?.find(({ type }) => type === "NothingLost");

function drop(model: Model, dropped: number): Model {
  model.pods.checkpoint = { dropped };
  model.run(8);
  return model;
}

describe.each([
  ["a queue", () => Model.protecting()],
  ["a log", () => Model.protectingLog()],
])("a loss on %s", (_, protecting) => {
  test("names its topic, blocks no move, and is still named after it", () => {
    const model = drop(protecting(), 5);
    const named = { holds: false, reason: "RecordsDropped", message: expect.stringContaining("5 records of orders") };
    expect(nothingLost(model)).toMatchObject(named);
    model.edit({ active: "b", epoch: 2 });
    model.runUntil(() => model.step === "Promote");
    model.pods.checkpoint = undefined;
    model.run();
    expect(model.link.status?.direction).toBe("b -> a");
    expect(nothingLost(model)).toMatchObject(named);
  });

  test("can be waived, and the waiver covers no later one", () => {
    const model = drop(protecting(), 5);
    expect(nothingLost(model)?.message).toContain('{reason: RecordsDropped, subject: "orders"}');
    model.waive("RecordsDropped", "orders");
    model.run(8);
    expect(nothingLost(model)).toMatchObject({ holds: true, reason: "LossesWaived" });
    expect(model.plan.status?.risks).toMatchObject([{ reason: "RecordsDropped", subject: "orders", waived: true }]);

    expect(nothingLost(drop(model, 7))).toMatchObject({ holds: false, message: expect.stringContaining('"orders@7"') });
    expect(model.failoverReady?.holds).toBe(true);
    model.waive("RecordsDropped", "orders@7");
    model.run(8);
    expect([nothingLost(model)?.holds, nothingLost(drop(model, 8))?.holds]).toEqual([true, false]);
  });
});

test("a waiver that is written beforehand covers no loss", () => {
  const model = Model.protecting();
  model.waive("RecordsDropped", "orders");
  model.run(8);
  expect(nothingLost(drop(model, 5))?.holds).toBe(false);
});

test("what went with a rebuilt cluster is waived by the cluster's name", () => {
  const model = Model.protecting();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.a.acceptReplaced = model.a.rebuild();
  model.revive(model.a);
  model.run();
  expect(model.caveats).toContain('{reason: ClusterReplaced, subject: "a"}');
  model.waive("ClusterReplaced", "a");
  model.run(8);
  expect(nothingLost(model)).toMatchObject({ holds: true, reason: "LossesWaived" });
});
