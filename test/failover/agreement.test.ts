import { describe, expect, test } from "vitest";
import { FOREVER_MS, HOUR_MS } from "../../common/duration.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const PENDING = { repair: { revision: 1, pendingFrom: 0, strandedListedUpTo: 0 } };

function compacted(deleteRetentionMs = 24 * HOUR_MS): Model {
  const model = Model.protectingLog((it) =>
    Object.assign(it.a.topics.get("orders") ?? {}, { compacted: true, deleteRetentionMs, retentionMs: FOREVER_MS }),
  );
  Object.assign(model.b.topics.get("orders") ?? {}, { compacted: true, deleteRetentionMs });
  return model;
}

function grow(region: Region, partitions: number): void {
  const topic = region.topics.get("orders");
  while (topic && topic.bounds.length < partitions) topic.partitions = topic.bounds.push({ oldest: 0, end: 0 });
}

const conditionOf = (model: Model, type: string) => model.decisions.link?.conditions?.find((it) => it.type === type);

describe("while a repair is pending", () => {
  function owing(): Model {
    const model = compacted();
    model.pods.checkpoint = PENDING;
    model.run();
    return model;
  }

  test("the plan is not ready, and a planned move waits without stopping writes", () => {
    const model = owing();
    expect(model.failoverReady).toMatchObject({ holds: false, reason: "RepairOwed" });
    expect(model.plan.status?.risks).toMatchObject([{ reason: "RepairOwed", subject: "orders" }]);
    expect(conditionOf(model, "TopicsInSync")).toMatchObject({ holds: false, reason: "RepairOwed" });
    model.settle({ active: "b", epoch: 2 });
    expect([model.plan.status?.active, model.writable()]).toEqual(["a", ["a"]]);

    model.pods.checkpoint = undefined;
    model.run();
    expect([model.plan.status?.active, model.writable()]).toEqual(["b", ["b"]]);
    expect(model.linkRecord(model.a)?.flow).toMatchObject({ from: "b" });
    expect(model.linkRecord(model.a)?.flow.diverged).toBeUndefined();
  });

  test("a waiver lets the move go on, and the repair is then pending on the old side", () => {
    const model = owing();
    model.settle({ active: "b", epoch: 2, waive: [{ reason: "RepairOwed", subject: "orders" }] });
    expect(model.linkRecord(model.a)?.flow).toMatchObject({ from: "b", diverged: { "orders/0": [] } });
  });

  test("a forced move does not wait", () => {
    const model = owing();
    model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    expect(model.plan.status?.active).toBe("b");
  });

  test("a drain does not end", () => {
    const model = compacted().intoDrain();
    model.pods = { checkpoint: PENDING };
    model.run(5);
    expect(model.plan.status?.active).toBe("a");
    model.pods = {};
    model.run();
    expect(model.plan.status?.active).toBe("b");
  });
});

test.for([
  { isCancelled: true, diverged: { "orders/0": [] } },
  { isCancelled: false, diverged: undefined },
])("a purge leaves a planned move a repair to make only if it was cancelled: $isCancelled", (row) => {
  const model = compacted();
  Object.assign(model.a.topics.get("orders")?.bounds[0] ?? {}, { oldest: 20 });
  model.pods.purges = { goneFromSource: { "orders/0": { below: 20, newestMs: 1 } }, logStarts: 20 };
  model.run(8);
  const seenBy = model.link.status?.purges?.[0]?.seenTime ?? expect.unreachable();
  if (row.isCancelled) model.editLink({ cancelPurges: [{ topic: "orders", seenBy }] });
  model.run(8);
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.linkRecord(model.a)?.flow.from === "b");
  expect(model.linkRecord(model.a)?.flow.diverged).toEqual(row.diverged);
});

test("repairs are counted, also after the link has reversed", () => {
  const model = compacted();
  model.pods.checkpoint = { repaired: 7 };
  model.run();
  expect(model.link.status?.records?.repaired).toBe(7);
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.linkRecord(model.a)?.flow.from === "b");
  model.pods.checkpoint = undefined;
  model.run();
  expect(model.link.status?.records?.repaired).toBe(7);
});

test("records without a key are counted, and are a risk only while a group has not read them", () => {
  const model = compacted();
  const keyless = { count: 150, to: 150 };
  model.pods.checkpoint = { keyless, keylessUnread: true };
  model.run();
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "KeylessRecords" });
  model.pods.checkpoint = { keyless };
  model.run();
  expect([model.failoverReady?.holds, model.link.status?.records?.keyless]).toEqual([true, 150]);
});

test("the headroom of a compacted topic is how long it keeps a tombstone", () => {
  expect(compacted().link.status?.retentionHeadroom).toBe("1d");
  const model = compacted(2000);
  expect(model.link.status?.retentionHeadroom).toBe("2s");
  expect(conditionOf(model, "RetentionSufficient")).toMatchObject({
    reason: "HeadroomLow",
    message: expect.stringMatching(/orders.*delete\.retention\.ms/),
  });
});

describe.each(["queue", "log"])("on a %s, a topic with more partitions on the standby", (kind) => {
  const partitionsOf = (model: Model) => [model.a, model.b].map((it) => it.topics.get("orders")?.partitions);
  const protecting = () => (kind === "log" ? Model.protectingLog() : Model.protecting());

  test("is refused before anything changes", () => {
    const model = new Model();
    if (kind === "log") model.playLog();
    model.b.createTopic("orders", { partitions: 5, retentionMs: HOUR_MS });
    const before = structuredClone(model.b.topics.get("orders"));
    model.run();
    expect(model.decisions.link?.outcome).toMatchObject({ state: "stalled", reason: "PartitionsDiffer" });
    model.settle({ active: "b", epoch: 2 });
    expect([model.b.topics.get("orders"), partitionsOf(model), model.writable()]).toEqual([before, [1, 5], ["a"]]);
  });

  test("blocks a planned move if it is grown later, and is still copied", () => {
    const model = protecting();
    grow(model.b, 5);
    model.a.append("orders", 5);
    model.run();
    expect([model.failoverReady?.holds, model.b.end("orders")]).toEqual([false, 105]);
    model.settle({ active: "b", epoch: 2 });
    expect([partitionsOf(model), model.writable()]).toEqual([[1, 5], ["a"]]);

    grow(model.a, 5);
    model.run();
    expect(model.writable()).toEqual(["b"]);
  });

  test("does not grow the source when a forced move is taken back", () => {
    const model = protecting();
    model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    grow(model.b, 5);
    model.lose(model.b);
    model.revive(model.a);
    model.settle({ active: "a", epoch: 3, presumeLost: "b" });
    model.revive(model.b);
    model.run();
    expect([partitionsOf(model), model.decisions.link?.outcome.reason]).toEqual([[1, 5], "PartitionsDiffer"]);
  });
});

test.for([
  [1, 5],
  [5, 1],
])("a two-way link grows neither of two namesakes with %i and %i partitions", ([onA = 0, onB = 0]) => {
  const model = new Model();
  model.playLog();
  grow(model.a, onA);
  model.b.createTopic("orders", { partitions: onB });
  model.editLink({ mode: "activeActive" });
  model.run();
  expect(model.decisions.link?.outcome.reason).toBe("PartitionsDiffer");
  expect([model.a, model.b].map((it) => it.topics.get("orders")?.partitions)).toEqual([onA, onB]);
});
