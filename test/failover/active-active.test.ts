import { describe, expect, test } from "vitest";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import type { Model } from "./model.ts";
import { allow, finding, orders, outcome, planless, pods } from "./modes.ts";
import { WEEK_MS } from "./region.ts";

describe("active-active", () => {
  // The modelled pods would copy echoes.
  const twoWay = (spec: Partial<LinkSpec> = {}, prepare?: (model: Model) => void) =>
    planless({ mode: "activeActive", ...spec }, (model) => {
      model.pods.stuck = true;
      model.checksSeal = false;
      prepare?.(model);
    });

  test("runs pods both ways, and takes nobody's rights", () => {
    const model = twoWay({}, ({ b }) => allow(b, "shop", "orders"));
    expect([outcome(model)?.state, pods(model.a).length, pods(model.b).length, model.writable()]).toEqual([
      "ready",
      1,
      1,
      ["a", "b"],
    ]);
    expect(model.link.status).toMatchObject({ direction: "a <-> b", lagRecords: 100 });
    model.transcript();
    model.run();
    expect(model.transcript().trim()).toBe("");
  });

  test("has no known lag while either direction has none", () => {
    const model = twoWay();
    model.lets = (action) => action.do !== "apply";
    for (const key of pods(model.b)) model.b.objects.delete(key);
    model.run(60);
    const { lagRecords, state, directions } = model.link.status ?? {};
    expect([lagRecords, state, directions?.map((it) => it.lagRecords)]).toEqual([
      undefined,
      "unknown",
      [100, undefined],
    ]);
    expect(finding(model, "RecoveryPointMet")?.holds).toBeUndefined();
  });

  test("copies a topic that is made on either side, and goes by the source's settings", () => {
    const model = twoWay({ topics: ["ord*"] });
    model.b.createTopic("orders.eu");
    model.b.append("orders.eu", 3);
    orders(model.b).retentionMs = 1000;
    model.run();
    expect([outcome(model)?.state, model.link.status?.topics, model.a.topics.has("orders.eu")]).toEqual([
      "ready",
      2,
      true,
    ]);
    expect([orders(model.a).retentionMs, orders(model.b).retentionMs]).toEqual(Array(2).fill(WEEK_MS));
  });

  test("merges two sides that both hold records only when told to", () => {
    const model = twoWay({}, ({ b }) => {
      b.createTopic("orders");
      b.append("orders", 5);
    });
    expect([outcome(model)?.reason, pods(model.a), pods(model.b)]).toEqual(["TargetNotEmpty", [], []]);
    model.editLink({ adopt: true });
    model.run();
    expect(outcome(model)?.state).toBe("ready");
  });

  test("does not give a side that is in use the settings of an empty namesake", () => {
    const model = twoWay({}, ({ a, b }) => {
      a.createTopic("orders");
      b.createTopic("orders", { retentionMs: 52 * WEEK_MS });
      b.append("orders", 5);
    });
    expect([outcome(model)?.reason, orders(model.b).retentionMs]).toEqual(["SettingsDiffer", 52 * WEEK_MS]);
  });

  test("attaches a topic that is added with copies on both sides, and copies a new one whole", () => {
    const model = twoWay({ from: "attach", adopt: true });
    for (const region of [model.a, model.b]) {
      region.createTopic("mirrored");
      region.append("mirrored", 40);
    }
    model.a.createTopic("new");
    model.a.append("new", 9);
    model.editLink({ topics: ["orders", "mirrored", "new"] });
    model.run();
    const startOf = (name: string) =>
      linkRecordSchema.parse(model.a.control.get(`link/dr/${name}`)?.value).flow.sourceStartOffsets;
    expect(startOf("orders")).toEqual({ "orders/0": 100, "mirrored/0": 40, "new/0": 0 });
    expect(startOf("orders:back")).toEqual({ "orders/0": 0, "mirrored/0": 40, "new/0": 0 });
  });

  test.for([
    ["WouldDiverge", { compacted: true }],
    ["WouldEcho", { id: "" }],
    ["WouldAlterCopies", { settings: { "compression.type": "gzip" } }],
  ] as const)("is refused as %s", ([reason, topic]) => {
    const model = twoWay({}, ({ a }) => Object.assign(orders(a), topic));
    expect([outcome(model)?.reason, model.b.topics.size]).toEqual([reason, 0]);
  });
});
