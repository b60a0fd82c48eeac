import { describe, expect, test } from "vitest";
import type { Topic } from "../../brokers/api/model/topics.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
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
    function rehearsing(spec: Partial<LinkSpec> = {}, prepare?: (model: Model) => void): Model {
      return planless({ mode: "readReplica", restore: { prefix: "drill." }, ...spec }, (model) => {
        playBucket(model, model.a);
        model.editLink(withPrefixedNames(model.link).spec);
        model.b.topics.set("orders", { ...structuredClone(orders(model.a)), id: "live" });
        allow(model.b, "shop", "orders");
        model.pods.stuck = true;
        prepare?.(model);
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

    test.each([
      ["ordres", "a has no archive of ordres."],
      ["ordres*", "No topic on a matches ordres*."],
    ])("stalls on the mistyped %s, and names it as it was written", (topic, message) => {
      expect(outcome(rehearsing({ topics: [topic] }))).toEqual({
        state: "stalled",
        reason: "SourceMissing",
        message: expect.stringContaining(message),
      });
    });

    test("refuses a prefix that makes a name too long, and says how long one may be", () => {
      const name = "o".repeat(180);
      const model = rehearsing({ topics: [name], restore: { prefix: "p".repeat(100) } }, ({ a }) =>
        a.createTopic(name),
      );
      expect([model.link.status?.state, outcome(model)?.reason]).toEqual(["refused", "TopicNameTooLong"]);
      expect(outcome(model)?.message).toMatch(/the name of o+ would have 280 .* a prefix of at most 11 characters/);
    });

    test("suggests another prefix if the name is taken", () => {
      const model = rehearsing({}, ({ b }) => {
        b.createTopic("drill.orders");
        b.append("drill.orders", 1);
      });
      expect(outcome(model)).toMatchObject({
        reason: "TargetNotEmpty",
        message: expect.stringContaining("another spec.restore.prefix"),
      });
    });

    test("says in which namespace its pod is to be found", () => {
      const model = rehearsing({}, ({ pods }) => Object.assign(pods, { silent: true }));
      expect(model.link.status?.cause).toMatch(/See StatefulSet \S+ in namespace shop at the site of a\./);
    });

    test("fails no condition because the archived records are old", () => {
      const model = rehearsing({}, ({ pods }) => Object.assign(pods, { measures: { lagSeconds: 86_400 } }));
      expect(model.link.status?.state).toBe("running");
      expect(model.decisions.link?.conditions?.filter(({ holds }) => holds === false)).toEqual([]);
    });

    test.each([
      [undefined, "The newest restored record was archived at 2025-06-01T09:00:00Z."],
      ["2025-06-01T08:00:00Z", "The restore reaches 2025-06-01T08:00:00Z."],
      ["2025-06-01T10:00:00Z", "The newest restored record was archived at 2025-06-01T09:00:00Z."],
    ])("until %s gives its count, the time that it reached and the groups that it set", (until, time) => {
      const model = rehearsing({ restore: { prefix: "drill.", until } }, ({ pods }) => {
        pods.stuck = false;
        pods.checkpoint = { lastArchivedMs: Date.parse("2025-06-01T09:00:00Z") };
        pods.positionSync = { ok: true, groups: 2, groupNames: ["drill.billing", "drill.mail"] };
      });
      const { cause, records } = model.link.status ?? {};
      expect(cause).toContain(`${time} The positions of 2 groups are restored: drill.billing, drill.mail.`);
      expect([records?.restored, records?.delivered]).toEqual([100, undefined]);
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
