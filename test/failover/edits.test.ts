import { describe, expect, test } from "vitest";
import { DAY_MS } from "../../common/duration.ts";
import { Model } from "./model.ts";

const force = (model: Model) => {
  model.lose(model.a);
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
};

function withUser(model: Model, side: "a" | "b", user: string, topic: string) {
  model[side].passwords.set(user, "other");
  model[side].grants.push({ user, right: "write", resource: topic });
}

test("one cluster under two names is left alone", () => {
  const model = new Model();
  model.b.control.set("identity", { key: "identity", version: 1, value: "a" });
  model.run();
  expect(model.outcome).toMatchObject({ state: "stalled", reason: "SameCluster" });
  expect(model.transcript()).not.toMatch(/^ {2}/m);
});

describe("a move is still undone", () => {
  test.each([
    ["dryRun is set", (model: Model) => model.edit({ dryRun: true })],
    ["a link that does not exist is listed", (model: Model) => model.edit({ links: ["orders", "later"] })],
    ["its link is deleted", (model: Model) => Object.assign(model, { linkDeleted: true, pods: {} })],
    ["active is misspelt", (model: Model) => model.edit({ active: "c", epoch: 3 })],
  ])("when %s meanwhile", (_, meddle) => {
    const model = Model.protecting().intoDrain();
    meddle(model);
    model.run();
    model.skip(300_000);
    model.run();
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
  });
});

test("a forced move goes on without a deleted link, which reverses when it is applied again", () => {
  const model = Model.protecting();
  model.linkDeleted = true;
  model.run();
  model.a.append("orders", 8);
  force(model);
  expect(model.b.may("shop", "write", "orders")).toBe(true);
  model.revive(model.a);
  model.run();
  model.linkDeleted = false;
  model.run();
  expect(model.link.status).toMatchObject({ direction: "b -> a", state: "running", records: { recovered: 8 } });
});

describe("a topic taken out of the link", () => {
  const twoTopics = () =>
    Model.protecting((it) => {
      it.a.createTopic("pay");
      it.a.grants.push({ user: "shop", right: "write", resource: "pay" });
      it.editLink({ topics: ["orders", "pay"] });
    });
  const payWriters = ({ a, b }: Model) => [a, b].filter((it) => it.may("shop", "write", "pay")).map(({ name }) => name);

  test("during a drain is drained and moved all the same", () => {
    const model = twoTopics().intoDrain();
    model.a.append("pay", 4);
    model.editLink({ topics: ["orders"] });
    model.run();
    model.pods.stuck = false;
    model.run();
    expect([payWriters(model), model.b.end("pay")]).toEqual([["b"], 4]);
  });

  test("while the old side is lost is fenced there on its return", () => {
    const model = twoTopics();
    force(model);
    model.editLink({ topics: ["orders"] });
    model.revive(model.a);
    model.run();
    expect(payWriters(model)).toEqual(["b"]);
  });

  test("at rest stays where it is when the others move", () => {
    const model = twoTopics();
    model.edit({ active: "b", epoch: 2 });
    model.run();
    model.editLink({ topics: ["orders"] });
    model.run();
    model.edit({ active: "a", epoch: 3 });
    model.run();
    expect([model.writable(), payWriters(model)]).toEqual([["a"], ["b"]]);
    expect(model.b.grants.filter(({ user, resource }) => user.startsWith("repl-") && resource === "pay")).toEqual([]);
  });
});

describe("a plan under a new name", () => {
  test("does not lift a promoted link's seal, and cannot start on the old side", () => {
    const model = Model.protecting();
    model.a.append("orders", 6);
    force(model);
    model.rename("renamed");
    model.edit({ active: "a", presumeLost: undefined });
    model.revive(model.a);
    model.run();
    expect(model.outcome?.reason).toBe("ActiveIsNotSource");
    model.edit({ active: "b" });
    model.run();
    expect([model.writable(), model.link.status?.direction, model.b.end("orders")]).toEqual([["b"], "b -> a", 106]);
  });

  test("restores the rights that the old one suspended", () => {
    const model = Model.protecting((it) => {
      withUser(it, "a", "billing", "orders");
      it.waive("UserLockedOut", "billing");
    });
    model.edit({ active: "b", epoch: 2 });
    model.run();
    model.rename("renamed");
    model.run();
    model.edit({ active: "a", epoch: 3 });
    model.run();
    expect(model.a.may("billing", "write", "orders")).toBe(true);
  });
});

test("users that a move would lock out are named, and a move that would lock out every writer is blocked", () => {
  const model = Model.protecting();
  withUser(model, "a", "billing", "orders");
  model.run();
  expect(model.failoverReady?.message).toContain("lock out billing");
  model.edit({ clients: [] });
  model.run();
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "NoWriterWouldMove" });
});

describe("the standby's own topic", () => {
  test("keeps its users while still empty, and does not delay a reversal", () => {
    const model = Model.protecting((it) => it.editLink({ topics: ["orders*"] }));
    model.b.createTopic("orders-local");
    withUser(model, "b", "local", "orders-local");
    model.intoDrain().lose(model.b);
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.run();
    model.pods.stuck = false;
    model.revive(model.b);
    model.run();
    expect([model.link.status?.state, model.b.may("local", "write", "orders-local")]).toEqual(["running", true]);
  });

  test("is not given a namesake's stranded records", () => {
    const model = Model.protecting();
    for (const side of [model.a, model.b]) {
      side.createTopic("pay");
      side.append("pay", 7);
    }
    model.editLink({ topics: ["orders", "pay"] });
    model.run();
    force(model);
    model.revive(model.a);
    model.run();
    expect([model.b.end("pay"), model.b.end("understudy.stranded.pay")]).toEqual([7, 7]);
  });
});

test("unconsumed records that outlived their copies hold back a planned move, and are recovered after a forced one", () => {
  const model = Model.protecting((it) => it.editLink({ targetRetention: "24h" }));
  model.pods.measures = { unconsumed: [{ topic: "orders", ageSeconds: (3 * DAY_MS) / 1000 }] };
  Object.assign(model.b.topics.get("orders")?.bounds[0] ?? {}, { oldest: 60 });
  model.run();
  expect(model.failoverReady?.reason).toBe("TargetRetentionShort");
  force(model);
  model.pods.slowToRecover = true;
  model.revive(model.a);
  model.run();
  expect(model.linkRecord(model.a).stranded).toMatchObject([{ from: 0, to: 100, maybeConsumed: true }]);
});

test.each([
  ["at rest", (model: Model) => model.a.createTopic("orders")],
  [
    "after a forced move",
    (model: Model) => {
      force(model);
      model.a.createTopic("orders");
      model.revive(model.a);
    },
  ],
])("a topic replaced %s is recorded as a loss when accepted", (_, replace) => {
  const model = Model.protecting();
  replace(model);
  model.run();
  model.editLink({ acceptReplaced: [/"(orders@.*?)"/.exec(model.link.status?.cause ?? "")?.[1] ?? ""] });
  model.run();
  expect(model.link.status).toMatchObject({ state: "running", records: { replacedTopics: 1 } });
  expect(model.decisions.link?.conditions?.find(({ type }) => type === "NothingLost")).toMatchObject({
    type: "NothingLost",
    holds: false,
  });
});

test("editing source does not reverse a link, and says so", () => {
  const model = Model.protecting();
  model.editLink({ source: "b" });
  model.run();
  expect([model.decisions.link?.outcome.reason, model.link.status?.direction]).toEqual(["SourceChanged", "a -> b"]);
});
