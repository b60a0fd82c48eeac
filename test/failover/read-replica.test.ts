import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

import { allow, finding, MOVE, outcome, planless, pods } from "./modes.ts";

describe("a read replica", () => {
  test("is filled, takes only the right to write, and keeps no positions", () => {
    const model = planless({ mode: "readReplica" }, ({ b }) => allow(b, "shop", "orders"));
    expect([outcome(model)?.state, model.b.end("orders"), finding(model, "ReadOnly")?.holds]).toEqual([
      "ready",
      100,
      true,
    ]);
    expect([model.a.rightsOf("shop"), model.b.rightsOf("shop")]).toEqual([
      ["read orders", "write orders"],
      ["read orders"],
    ]);
    expect(finding(model, "FollowingAcks")).toBeUndefined();
    expect(model.b.grants.filter(({ kind }) => kind === "group")).toEqual([]);
  });

  test("names a writer whose grant reaches other topics, and leaves it alone", () => {
    const model = planless({ mode: "readReplica" }, ({ b }) => allow(b, "broad", "ord*"));
    expect(finding(model, "ReadOnly")).toMatchObject({
      holds: false,
      message: expect.stringContaining("broad (ord*)"),
    });
    expect(model.b.may("broad", "write", "orders")).toBe(true);
  });

  test("pointed at production takes nothing from it", () => {
    const model = planless({ mode: "readReplica", source: "b" }, ({ b }) => b.createTopic("orders"));
    expect([outcome(model)?.reason, model.writable()]).toEqual(["TargetNotEmpty", ["a"]]);
  });

  test.for(["readReplica", "activeActive"] as const)("like any %s link, stops if its source is changed", (mode) => {
    const model = planless({ mode, adopt: true }, (it) =>
      Object.assign(it, { checksSeal: false, pods: { stuck: true } }),
    );
    model.editLink({ source: "b" });
    model.run();
    expect([outcome(model)?.reason, pods(model.a), pods(model.b), model.writable()]).toEqual([
      "SourceChanged",
      [],
      [],
      ["a"],
    ]);
    model.editLink({ source: "a" });
    model.run();
    expect([outcome(model)?.state, model.linkRecord(model.b).flow.id]).toEqual(["ready", 1]);
  });

  test("is made only once its writers are out", () => {
    const model = planless({ mode: "readReplica" }, (it) => {
      allow(it.b, "shop", "orders");
      it.lets = (action) => action.do !== "revoke";
    });
    expect(model.b.topics.has("orders")).toBe(false);
  });

  test("cannot take the name of a link that has been moved", () => {
    const model = Model.protectingLog();
    model.settle(MOVE);
    model.plan.spec.links = [];
    model.editLink({ mode: "readReplica" });
    model.run();
    expect([outcome(model)?.reason, model.writable()]).toEqual(["ModeChanged", ["b"]]);
  });
});

test("a move leaves alone the replicator that reads the new side for a third cluster", () => {
  const model = Model.protectingLog();
  const reader = "repl-from-b-0123456789ab";
  model.b.grants.push({ user: reader, right: "read", resource: "orders" });
  model.settle(MOVE);
  expect([model.writable(), model.b.rightsOf(reader)]).toEqual([["b"], ["read orders"]]);
});
