import { expect, test } from "vitest";
import { Groups } from "./groups.ts";
import { Model } from "./model.ts";

const FAIL_BACK = { active: "a", epoch: 3, presumeLost: undefined };
const ID = "orders/0";

/** Offsets 100 to 109 of a were stranded and have been recovered. Group "slow" has read b's own 5 records, and no more. */
function recovered(found: { keysRewritten?: boolean; keysMoved?: boolean }, whileLost?: (model: Model) => void) {
  const model = new Model();
  model.playLog();
  model.editLink({ groups: ["*"] });
  const [onA, onB] = [new Groups(model.a), new Groups(model.b)];
  const at = (positions: { a: number; b: number }) => {
    for (const [groups, offset] of [[onA, positions.a] as const, [onB, positions.b] as const])
      groups.add("slow", "orders").positions[ID] = offset;
  };
  at({ a: 100, b: 100 });
  model.run();
  model.lose(model.a);
  model.a.append("orders", 9);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.b.append("orders", 5);
  at({ a: 100, b: 105 });
  whileLost?.(model);
  model.pods.keysRewritten = found.keysRewritten;
  model.pods.recovery = { unsuperseded: found.keysMoved || undefined };
  model.revive(model.a);
  model.run();
  expect(model.link.status?.records).toMatchObject({ recovered: 9, waiting: 0 });
  return { model, catchUp: () => at({ a: model.a.end("orders"), b: model.b.end("orders") }), at };
}

function addPartition({ b }: Model): void {
  const topic = b.topics.get("orders");
  if (topic) Object.assign(topic, { partitions: 2, bounds: [...topic.bounds, { oldest: 0, end: 0 }] });
}

const MOVED = { keysRewritten: true, keysMoved: true };
const risks = ({ plan }: Model) => (plan.status?.risks ?? []).map(({ reason, subject }) => `${reason} ${subject}`);
const remembered = (model: Model) => model.linkRecord(model.b).recoveredTopics;

test.each([
  ["a diverted key was written to another partition", MOVED, undefined],
  ["records were diverted and a partition was added", { keysRewritten: true }, addPartition],
  ["a partition was added and the group would repeat newer records", {}, addPartition],
  ["no keys were compared", {}, (model: Model) => model.edit({ strandedRecords: "divert" })],
])("a failback waits for a group that would reread stranded records when %s", (_, found, whileLost) => {
  const { model, catchUp } = recovered(found, whileLost);
  expect(risks(model)).toEqual(["StrandedRecordsReread slow"]);
  expect(model.failoverReady).toMatchObject({
    holds: false,
    message: expect.stringMatching(/slow .* orders.*catch up on b/),
  });
  model.settle(FAIL_BACK);
  expect([model.step, model.writable()]).toEqual(["Check", ["b"]]);
  catchUp();
  model.run();
  expect([model.writable(), risks(model)]).toEqual([["a"], []]);
});

test.each([
  ["every record was delivered", {}],
  ["each diverted record is followed by its key's newer value", { keysRewritten: true }],
])("a group that is behind is no risk when %s, until a partition is added", (_, found) => {
  const { model } = recovered(found);
  expect([model.failoverReady?.holds, risks(model)]).toEqual([true, []]);
  addPartition(model);
  model.run();
  expect(risks(model)).toEqual(["StrandedRecordsReread slow"]);
});

test("a group that would read just what it would have read anyway is no risk, although a partition was added", () => {
  const { model, at } = recovered({}, addPartition);
  at({ a: 100, b: 100 });
  model.run();
  expect([model.failoverReady?.holds, risks(model)]).toEqual([true, []]);
});

test("the risk outlasts a discard, and can be waived", () => {
  const { model } = recovered(MOVED);
  model.editLink({ diverted: [{ id: model.link.status?.diverted?.[0]?.id ?? "", action: "discard" }] });
  model.run();
  expect([model.link.status?.diverted, risks(model)]).toEqual([undefined, ["StrandedRecordsReread slow"]]);
  model.waive("StrandedRecordsReread", "slow");
  model.settle(FAIL_BACK);
  expect(model.writable()).toEqual(["a"]);
});

test("the risk does not block a forced move", () => {
  const { model } = recovered(MOVED);
  model.lose(model.b);
  model.settle({ ...FAIL_BACK, presumeLost: "b" });
  expect(model.a.may("shop", "write", "orders")).toBe(true);
});

test("the records are forgotten once they have expired", () => {
  const { model } = recovered(MOVED);
  expect(remembered(model)).toMatchObject([{ on: "a", topic: "orders", ends: [109], unsuperseded: [0] }]);
  Object.assign(model.a.topics.get("orders")?.bounds[0] ?? {}, { oldest: 109 });
  model.run();
  expect([remembered(model), risks(model)]).toEqual([undefined, []]);
});

test("after a failback, the records are forgotten once every group has passed the point of that move", () => {
  const { model, at, catchUp } = recovered(MOVED);
  at({ a: 110, b: 101 });
  model.settle(FAIL_BACK);
  expect([model.writable(), remembered(model)?.length]).toEqual([["a"], 1]);
  catchUp();
  model.run();
  expect(remembered(model)).toBeUndefined();
});

test("a transaction that was left open on the returned side is named, and its records are data at risk", () => {
  const model = Model.protectingLog().withUndelivered(9);
  const openTransactions = [{ partition: 0, ageMs: 3000, transactionalId: "billing-1", timeoutMs: 900_000 }];
  const orders = Object.assign(model.a.topics.get("orders") ?? {}, { openTransactions });
  model.settle(FAIL_BACK);
  const named = expect.stringMatching(
    /billing-1 has been open on orders\/0 of a .* cannot be recovered.* commit or abort/,
  );
  expect([model.step, model.outcome?.message, risks(model)]).toEqual(["Check", named, ["TransactionOpen billing-1"]]);
  expect(model.link.status).toMatchObject({
    cause: named,
    dataAtRisk: "0 records (0s), plus up to 9 stranded records that only a has",
  });
  orders.openTransactions = [];
  model.pods.slowToRecover = false;
  model.run();
  expect([model.writable(), risks(model), model.link.status?.dataAtRisk]).toEqual([["a"], [], "0 records (0s)"]);
});
