import { describe, expect, test } from "vitest";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { withPrefixedNames } from "../../operator/decide/link/modes/restores.ts";
import { Model } from "./model.ts";

import { allow, MOVE, orders, outcome, planless, playBucket, pods } from "./modes.ts";

describe("a restore", () => {
  function restoring(format: Topic["format"] = "kafkaBatches"): Model {
    return planless({ mode: "readReplica", restore: {} }, (model) => {
      const { a, b } = model;
      playBucket(model, a);
      Object.assign(orders(a), { format, settings: { "message.timestamp.type": "LogAppendTime" } });
      allow(b, "shop", "orders");
      model.pods.stuck = true;
    });
  }

  test("keeps writers out while it copies, stops at the end that it began with, and then restores their rights", () => {
    const model = restoring();
    expect([model.b.may("shop", "write", "orders"), orders(model.b).settings["message.timestamp.type"]]).toEqual([
      false,
      "CreateTime",
    ]);
    model.a.append("orders", 7);
    model.pods.stuck = false;
    model.run();
    expect([model.link.status?.cause, [...model.a.control.keys()]]).toEqual([
      expect.stringContaining("Restored 100 records"),
      ["identity"],
    ]);
    expect([outcome(model)?.state, model.link.status?.state, model.b.end("orders")]).toEqual([
      "ready",
      "restored",
      100,
    ]);
    expect([model.b.may("shop", "write", "orders"), orders(model.b).settings["message.timestamp.type"]]).toEqual([
      true,
      "LogAppendTime",
    ]);
    expect([pods(model.a), model.b.rightsOf(/^repl-/).filter((it) => it.includes("orders"))]).toEqual([[], []]);
  });

  test("that is applied again under its name starts afresh, and still has the rights to restore", () => {
    const model = restoring();
    model.b.topics.delete("orders");
    model.link.metadata.uid = "another";
    model.pods.stuck = false;
    model.run();
    expect([model.link.status?.state, model.b.end("orders"), model.b.may("shop", "write", "orders")]).toEqual([
      "restored",
      100,
      true,
    ]);
  });

  describe("with a prefix", () => {
    function rehearsing(): Model {
      return planless({ mode: "readReplica", restore: { prefix: "drill." } }, (model) => {
        playBucket(model, model.a);
        model.editLink(withPrefixedNames(model.link).spec);
        model.b.topics.set("orders", { ...structuredClone(orders(model.a)), id: "live" });
        allow(model.b, "shop", "orders");
        model.pods.stuck = true;
      });
    }

    test("fills another topic, and leaves the live one and its rights alone", () => {
      const model = rehearsing();
      expect([model.b.may("shop", "write", "orders"), model.b.may("key", "write", "orders")]).toEqual([true, false]);
      model.b.append("orders", 3);
      model.pods.stuck = false;
      model.run();
      expect([model.link.status?.state, model.b.end("drill.orders"), model.b.end("orders")]).toEqual([
        "restored",
        100,
        103,
      ]);
    });

    test("does not restore its own topic again once that has been archived", () => {
      const model = rehearsing();
      model.editLink({ topics: ["drill.*"] });
      model.a.topics.set("drill.orders", { ...structuredClone(orders(model.a)), name: "drill.orders", id: "copy" });
      model.pods.stuck = false;
      model.run();
      expect([model.link.status?.state, model.b.topics.has("drill.drill.orders")]).toEqual(["restored", false]);
    });

    test("may commit only for the prefixed groups, and only until it has finished", () => {
      const model = rehearsing();
      const granted = () => model.b.grants.filter(({ kind }) => kind === "group").map(({ resource }) => resource);
      expect(granted()).toEqual(["drill.*"]);
      model.pods.stuck = false;
      model.run();
      expect(granted()).toEqual([]);
    });
  });

  test("refuses another kind of broker's records", () => {
    const model = restoring("queueRecords");
    expect([outcome(model)?.reason, model.b.topics.has("orders")]).toEqual(["FormatsDiffer", false]);
  });

  test("needs a bucket", () => {
    expect(outcome(planless({ mode: "readReplica", restore: {} }))?.message).toContain("A restore reads a bucket");
  });
});

test("a forced move gives the rights that a restore on the serving side had suspended", () => {
  const model = Model.protectingLog();
  const suspendedGrants = model.a.grants.filter(({ user, right }) => user === "shop" && right === "write");
  const record = model.linkRecord(model.a);
  const value = {
    ...record,
    flow: { ...record.flow, from: "bucket", to: "a" },
    restore: { uid: "r" },
    suspendedGrants,
  };
  model.a.control.set("link/dr/restore", { key: "link/dr/restore", version: 1, value });
  model.a.grants = model.a.grants.filter((grant) => !suspendedGrants.includes(grant));
  model.run();
  model.lose(model.a);
  model.settle({ ...MOVE, presumeLost: "a" });
  expect(model.b.rightsOf("shop")).toEqual(["read orders", "write orders"]);
});
