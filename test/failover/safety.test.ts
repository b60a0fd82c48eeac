import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

const replicators = (model: Model, side: "a" | "b") =>
  model[side].grants.filter(({ user, resource }) => user.startsWith("repl-") && resource === "orders");

function forcedToB(stranded = 50): Model {
  const model = Model.protecting();
  model.a.append("orders", stranded);
  model.lose(model.a);
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
  return model;
}

describe("a replicator that lives on at the lost side", () => {
  test("blocks Promote until its rights on the new side are seen to be gone", () => {
    const model = Model.protecting();
    model.lets = (action) => action.do !== "revoke";
    model.lose(model.a);
    model.edit({ active: "b", epoch: 2, presumeLost: "a" });
    model.run();
    expect([model.step, model.b.may("shop", "write", "orders")]).toEqual(["Seal", false]);
    model.lets = () => true;
    model.run();
    expect([replicators(model, "b"), model.b.may("shop", "write", "orders")]).toEqual([[], true]);
  });

  test("never learns the login that delivers stranded records", () => {
    const model = forcedToB();
    const atA = JSON.stringify([...model.a.objects.values()].map(({ data }) => atob(data?.["access.json"] ?? "")));
    model.pods.slowToRecover = true;
    model.revive(model.a);
    model.run();
    const writers = replicators(model, "b").filter(({ right }) => right === "write");
    expect(writers).toEqual([{ user: expect.stringMatching(/^repl-recover-/), right: "write", resource: "orders" }]);
    expect(atA).not.toContain(writers[0]?.user);
    model.pods.slowToRecover = false;
    model.run();
    expect([...model.b.passwords.keys()]).not.toContain(writers[0]?.user);
  });
});

describe("turning a link round", () => {
  test("journals the target's start offsets once, however much is copied afterwards", () => {
    const model = forcedToB();
    model.revive(model.a);
    model.run();
    model.b.append("orders", 1000);
    model.run();
    expect(model.a.end("orders")).toBeGreaterThan(1000);
    expect(model.linkRecord(model.a).flow).toMatchObject({ id: 2, from: "b", targetStartOffsets: { "orders/0": 150 } });
  });

  test("waits until the old side is fenced, so that nothing is written above the target's start offsets", () => {
    const model = forcedToB();
    model.lets = (action) => !(action.do === "revoke" && action.grants.some(({ user }) => user === "shop"));
    model.revive(model.a);
    model.run();
    expect(model.linkRecord(model.b).flow.from).toBe("a");
    model.a.append("orders", 5);
    model.lets = () => true;
    model.run();
    expect(model.link.status?.records?.recovered).toBe(55);
  });

  test("recovers a topic and a partition that the standby never saw", () => {
    const model = Model.protecting((it) => it.editLink({ topics: ["orders", "audit.*"] }));
    model.lose(model.a);
    model.a.createTopic("audit.new", { partitions: 2 });
    model.a.append("audit.new", 9, 1);
    model.edit({ active: "b", epoch: 2, presumeLost: "a" });
    model.run();
    model.revive(model.a);
    model.run();
    expect(model.b.end("audit.new", 1)).toBe(9);
  });

  test("recovers what was waiting from before `from: attach`", () => {
    const model = Model.protecting((it) => it.editLink({ from: "attach" }));
    model.pods.slowToRecover = true;
    model.edit({ active: "b", epoch: 2 });
    model.run();
    expect(model.linkRecord(model.a).stranded).toMatchObject([{ from: 0, to: 100, maybeConsumed: true }]);
  });

  test("diverts stranded records when the plan says so", () => {
    const model = forcedToB();
    model.edit({ strandedRecords: "divert" });
    model.revive(model.a);
    model.run();
    expect([model.b.end("orders"), model.b.end("understudy.stranded.orders")]).toEqual([100, 50]);
  });
});

describe("a spent epoch", () => {
  function stuckInDrain(): Model {
    const model = Model.protecting().intoDrain();
    expect(model.writable()).toEqual([]);
    return model;
  }

  test("stays spent when the obstacle goes, and even with presumeLost; a higher one retries", () => {
    const model = stuckInDrain();
    model.skip(300_000);
    model.run();
    model.pods.stuck = false;
    model.edit({ presumeLost: "a" });
    model.run();
    expect([model.writable(), model.outcome?.reason, model.failoverReady?.holds]).toEqual([
      ["a"],
      "MoveTimedOut",
      true,
    ]);
    model.edit({ epoch: 3, presumeLost: undefined });
    model.run();
    expect(model.writable()).toEqual(["b"]);
  });

  test("includes a move asked for while a journal was unreadable, and forgotten for hours", () => {
    const model = Model.protecting();
    model.lose(model.b);
    model.edit({ active: "b", epoch: 2 });
    model.run();
    model.skip(3_600_000);
    model.revive(model.b);
    model.transcript();
    model.run();
    expect(model.outcome?.reason).toBe("MoveTimedOut");
    expect(model.transcript()).not.toContain("revoke");
  });

  test("naming the serving side cancels the move, and is no move from the other side", () => {
    const model = stuckInDrain();
    model.edit({ active: "a", epoch: 3 });
    model.transcript();
    model.run();
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
    expect(model.plan.status?.history).toMatchObject([{ outcome: "cancelled" }]);
    expect(model.transcript()).not.toMatch(/restart|Seal/);
  });

  test("never lifts the fence once Promote was attempted", () => {
    const model = Model.protecting();
    model.lets = (action) => !(action.do === "grant" && action.on === "b");
    model.edit({ active: "b", epoch: 2 });
    model.run();
    model.skip(3_600_000);
    model.run();
    expect([model.step, model.writable()]).toEqual(["Promote", []]);
  });

  test("grants nothing while the other journal cannot be read", () => {
    const model = stuckInDrain();
    model.lose(model.b);
    model.skip(3_600_000);
    model.run();
    expect(model.writable()).toEqual([]);
    expect(model.outcome?.message).toContain("set active: a, epoch: 3, presumeLost: b");
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.run();
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
  });
});

describe("a newer epoch", () => {
  test("cancels the fence that an older one owes", () => {
    const model = forcedToB();
    model.lets = (action) => action.do === "journal";
    model.revive(model.a);
    model.run();
    model.lose(model.b);
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.lets = () => true;
    model.transcript();
    model.run();
    expect([model.a.may("shop", "write", "orders"), model.a.scaleOf("worker")]).toEqual([true, 3]);
    expect(model.transcript()).not.toMatch(/revoke on a: shop|to 0 at the site of a/);
  });

  test("keeps undelivered records in both directions", () => {
    const model = forcedToB();
    model.pods = { slowToRecover: true, stuck: true };
    model.revive(model.a);
    model.run();
    model.b.append("orders", 20);
    model.lose(model.b);
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.run();
    model.revive(model.b);
    model.run();
    // a's own 50 are live again and go out with the new flow. b's are still to be recovered to a.
    const { flow, stranded } = model.linkRecord(model.a);
    expect(flow).toMatchObject({ from: "a", topics: [{ startPolicy: "unconsumed" }] });
    expect(stranded).toMatchObject([{ partition: "orders/0", to: 120 }]);
    expect(stranded[0]?.from).toBeLessThanOrEqual(100);
  });

  test("keeps the ranges of a side that served in between", () => {
    const model = forcedToB();
    model.pods.slowToRecover = true;
    model.revive(model.a);
    model.run();
    model.lose(model.b);
    model.edit({ active: "a", epoch: 3, presumeLost: "b" });
    model.run();
    model.lose(model.a);
    model.revive(model.b);
    model.edit({ active: "b", epoch: 4, presumeLost: "a" });
    model.run();
    model.revive(model.a);
    model.run();
    expect(model.linkRecord(model.b).stranded).toContainEqual(expect.objectContaining({ from: 100, to: 150 }));
    expect(model.writable()).toEqual(["b"]);
  });
});

describe("the journals", () => {
  test("are read back before anything is done", () => {
    const model = Model.protecting();
    model.lets = (action) => !(action.do === "journal" && action.on === "b");
    model.edit({ active: "b", epoch: 2 });
    model.run();
    expect([model.writable(), model.a.scaleOf("worker")]).toEqual([["a"], 3]);
  });

  test("list a grant before it is revoked, and a retried fence does not forget it", () => {
    const model = Model.protecting((it) => {
      it.waive("UserLockedOut", "reports");
      it.a.passwords.set("reports", "other");
      it.a.grants.push({ user: "reports", right: "write", resource: "orders" });
    });
    model.lets = (action) => {
      if (action.do === "revoke" && action.grants.some(({ user }) => user === "reports")) {
        for (const { control } of [model.a, model.b])
          expect(JSON.stringify(control.get("plan/dr/orders"))).toContain("reports");
      }
      return true;
    };
    model.edit({ active: "b", epoch: 2 });
    model.run();
    expect(model.a.may("reports", "write", "orders")).toBe(false);
    model.edit({ active: "a", epoch: 3 });
    model.run();
    expect(model.a.may("reports", "write", "orders")).toBe(true);
  });

  test("when empty beside existing replicator users, stall the link instead of starting it from `source`", () => {
    const model = Model.protecting((it) => it.editLink({ adopt: true }));
    model.edit({ active: "b", epoch: 2 });
    model.run();
    for (const { control } of [model.a, model.b])
      for (const key of ["link/dr/orders", "plan/dr/orders"]) control.delete(key);
    model.transcript();
    model.run();
    expect(model.decisions.link?.outcome).toMatchObject({ state: "stalled", reason: "JournalLost" });
    expect(model.transcript()).not.toMatch(/grant|revoke|scale/);
  });

  test("outrank a manifest from before the move, restored without its status", () => {
    const model = forcedToB();
    model.revive(model.a);
    model.run();
    model.edit({ active: "a", epoch: 1, presumeLost: undefined });
    model.plan.status = undefined;
    model.run();
    expect(model.writable()).toEqual(["b"]);
    expect(model.outcome).toMatchObject({
      state: "stalled",
      message: expect.stringContaining("Write active: b, epoch: 2."),
    });
  });

  test("stall the plan when they tell two stories of one epoch", () => {
    const model = Model.protecting();
    const key = "plan/dr/orders";
    const value = { ...(model.b.control.get(key)?.value as object), requested: "b", serving: "b" };
    model.b.perform({ do: "journal", on: "b", key, value }, 1000);
    model.run();
    expect([model.outcome?.reason, model.writable()]).toEqual(["JournalsDisagree", ["a"]]);
  });
});

describe("a drain", () => {
  test("is not judged from an observation made before the fence", () => {
    const model = Model.protecting();
    // Someone else has taken the rights for a moment, so this observation looks fenced and fully copied.
    const { grants } = model.a;
    model.edit({ active: "b", epoch: 2, clients: [] });
    model.tick();
    model.a.grants = grants.filter(({ user }) => user !== "shop");
    model.a.deploy("worker", 0);
    model.runUntil(() => JSON.stringify(model.a.control.get("plan/dr/orders")?.value).includes('"Fence"'));
    model.unobserved.add("a");
    model.a.grants = grants;
    model.a.append("orders", 5);
    model.pods = { stuck: true, boastful: true };
    model.run();
    expect([model.step, model.b.may("shop", "write", "orders")]).toEqual(["Fence", false]);
  });

  test("is not taken on a replicator's word", () => {
    const model = Model.protecting();
    model.edit({ active: "b", epoch: 2 });
    model.runUntil(() => model.step === "Fence");
    model.a.append("orders", 5);
    model.pods = { stuck: true, boastful: true };
    model.run();
    expect(model.step).toBe("Drain");
  });

  test("needs a heartbeat that the operator saw happen, aged by its own clock", () => {
    const model = Model.protecting();
    for (const key of model.a.objects.keys()) if (key.startsWith("StatefulSet")) model.a.objects.delete(key);
    model.lets = () => false;
    model.b.heardAtMs.clear();
    model.tick();
    expect(model.link.status).toMatchObject({ state: "unknown", dataAtRisk: expect.stringMatching(/^unknown/) });
    expect([model.link.status?.lagSeconds, model.failoverReady?.holds]).toEqual([undefined, false]);
  });
});

test.each([2, 3, 5, 7])("with one action in %i lost, a planned move ends the same and never has two writers", (nth) => {
  const model = Model.protecting();
  let count = 0;
  model.lets = () => {
    expect(model.writable().length).toBeLessThan(2);
    return ++count % nth !== 0;
  };
  model.edit({ active: "b", epoch: 2 });
  model.run(200);
  expect([model.writable(), model.a.scaleOf("worker"), model.b.scaleOf("worker")]).toEqual([["b"], 0, 3]);
  expect(model.failoverReady?.holds).toBe(true);
});
