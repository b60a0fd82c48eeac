import { describe, expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import { kafka } from "../../brokers/kafka/driver.ts";
import { Model } from "./model.ts";

const writerGrants = (user: string): Grant[] => kafka.traits.writerGrants.map((grant) => ({ user, ...grant }));
const IDEMPOTENT = "other cluster kafka-cluster (ALLOW IDEMPOTENT_WRITE *)";
const FORCED = { active: "b", epoch: 2, presumeLost: "a" };

const SHOP: Grant[] = [
  { user: "shop", right: "describe", resource: "*" },
  { user: "shop", right: "deny", resource: "orders", detail: "DENY WRITE 10.0.0.1" },
  { user: "shop", right: "write", resource: "invoices" },
  { user: "shop", right: "read", kind: "group", resource: "orders" },
  { user: "shop", right: "write", kind: "transactionalId", resource: "shop-*" },
  { user: "shop", right: "other", kind: "cluster", resource: "kafka-cluster", detail: "ALLOW ALTER *" },
  ...writerGrants("shop"),
];

describe.each(["planned", "forced"])("a %s move", (kind) => {
  function move(model: Model): void {
    if (kind === "forced") model.lose(model.a);
    model.settle(kind === "forced" ? FORCED : { active: "b", epoch: 2 });
    expect(model.outcome).toMatchObject({ state: "ready" });
  }

  test("gives the application nothing on b before Promote, and all that it needs then", () => {
    const model = Model.protectingLog((it) => it.a.grants.push(...SHOP));
    model.lets = () => {
      if (model.plan.status?.active === "a") expect(model.b.rightsOf("shop")).toEqual([]);
      return true;
    };
    move(model);
    expect(model.b.rightsOf("shop")).toEqual([
      "deny orders (DENY WRITE 10.0.0.1)",
      "describe orders",
      IDEMPOTENT,
      "read group orders",
      "read orders",
      "write orders",
      "write transactionalId shop-*",
    ]);
  });

  test("mirrors unlisted users and wildcards, and nobody who has no part in the plan", () => {
    const model = Model.protectingLog((it) =>
      it.a.grants.push(
        { user: "CN=pay,O=shop", right: "write", resource: "orders", detail: "ALLOW ALL *" },
        { user: "ops", right: "write", resource: "ord*", detail: "ALLOW WRITE 10.0.0.2" },
        { user: "*", right: "deny", resource: "*", detail: "DENY READ 10.0.0.3" },
        { user: "*", right: "deny", kind: "group", resource: "*", detail: "DENY READ 10.0.0.3" },
        { user: "watcher", right: "describe", resource: "orders" },
        { user: "billing", right: "read", resource: "invoices" },
        { user: "billing", right: "read", kind: "group", resource: "*" },
        { user: "admin", right: "write", resource: "orders" },
      ),
    );
    move(model);
    expect(["CN=pay,O=shop", "ops", "*", /watcher|billing|admin/].map((user) => model.b.rightsOf(user))).toEqual([
      ["deny group * (DENY READ 10.0.0.3)", "write orders (ALLOW ALL *)"],
      ["deny group * (DENY READ 10.0.0.3)", "write orders (ALLOW WRITE 10.0.0.2)"],
      ["deny orders (DENY READ 10.0.0.3)"],
      [],
    ]);
  });
});

describe("the fence", () => {
  test("takes only reading and writing on the plan's topics, from anyone, and gives it back", () => {
    const open: Grant[] = ["*", "CN=pay"].map((user) => ({ user, right: "write", resource: "orders" }));
    const model = Model.protectingLog((it) => it.a.grants.push(...SHOP, ...open));
    const application = () => model.a.grants.filter(({ user }) => !user.startsWith("repl-"));
    const before = application();
    model.settle({ active: "b", epoch: 2 });
    expect(application()).toEqual(SHOP);
    model.settle({ active: "a", epoch: 3 });
    expect(application()).toEqual(expect.arrayContaining(before));
    expect([model.writable(), model.b.may("*", "write", "orders")]).toEqual([["a"], false]);
  });

  test("takes again what another tool grants on the standby", () => {
    const model = Model.protectingLog();
    model.b.grants.push({ user: "CN=pay", right: "write", resource: "orders" });
    model.tick();
    expect(model.failoverReady?.reason).toBe("StandbyNotHeld");
    model.run();
    expect([model.b.rightsOf("CN=pay"), model.failoverReady?.holds]).toEqual([[], true]);
  });

  test("names what it cannot stop", () => {
    const model = Model.protectingLog((it) => it.a.grants.push({ user: "*", right: "write", resource: "*" }));
    expect(model.plan.status?.unfenceable).toEqual([
      "the superusers configured on a (not revealed)",
      "the superusers configured on b (not revealed)",
      "* on a (may write *)",
      "admin on a (superuser)",
      "admin on b (superuser)",
    ]);
  });
});

describe("mirrored grants", () => {
  test("are not journalled again when the broker lists them in another order", () => {
    const model = Model.protectingLog((it) => it.a.grants.push(...SHOP));
    const before = model.a.control.get("plan/dr/orders");
    model.a.grants.reverse();
    model.run();
    expect(model.a.control.get("plan/dr/orders")).toBe(before);
  });

  test("include the groups of a user who appears during the drain", () => {
    const model = Model.protectingLog().intoDrain();
    model.a.grants.push(
      { user: "late", right: "read", resource: "orders" },
      { user: "late", right: "read", kind: "group", resource: "late" },
    );
    model.run();
    model.pods.stuck = false;
    model.run();
    expect(model.b.rightsOf("late")).toEqual(["read group late", "read orders"]);
  });

  test("that a person takes away after a forced move do not return with the old side", () => {
    const model = Model.protectingLog((it) => it.a.grants.push({ user: "gone", right: "write", resource: "orders" }));
    model.lose(model.a);
    model.settle(FORCED);
    model.waive("RightsRemoved", "gone");
    model.b.grants = model.b.grants.filter(({ user }) => user !== "gone");
    model.run();
    model.revive(model.a);
    model.run();
    expect([model.b.rightsOf("gone"), model.failoverReady?.holds]).toEqual([[], true]);
  });
});

describe("logins", () => {
  test("that the standby lacks block a move that would leave no writer, until they are listed", () => {
    const model = new Model();
    model.playLog();
    model.b.passwords.delete("shop");
    model.run();
    expect(model.failoverReady).toMatchObject({
      reason: "NoWriterWouldMove",
      message: expect.stringContaining("shop"),
    });
    model.settle({ clients: new Model().plan.spec.clients });
    expect([model.failoverReady?.holds, model.b.passwords.get("shop"), model.writable()]).toEqual([
      true,
      "secret",
      ["a"],
    ]);
  });

  test("that the standby lacks are named while another writer is left", () => {
    const model = Model.protectingLog((it) => it.a.grants.push({ user: "CN=pay", right: "write", resource: "orders" }));
    model.b.passwords.delete("shop");
    model.run();
    expect(model.failoverReady?.message).toContain("A move would lock out shop on b. Passwords cannot be copied");
  });

  test("are only tried where no user can be made", () => {
    const model = Model.protectingLog((it) => {
      it.b.cannotManage = { users: "It has no calls for them." };
      it.b.passwords.delete("shop");
      it.give(it.b, "copier");
    });
    expect(model.failoverReady?.message).not.toContain("lock out");
    model.settle({ clients: new Model().plan.spec.clients });
    expect(model.failoverReady?.reason).toBe("ClientLoginFailed");
    model.b.unlisted.set("shop", "secret");
    model.run();
    expect(model.failoverReady?.holds).toBe(true);
  });
});

describe("a replicator's rights on groups", () => {
  const onGroups = (model: Model, from: string) =>
    [model.a, model.b].map((it) =>
      it.rightsOf(new RegExp(`^repl-from-${from}`)).filter((right) => /group/.test(right)),
    );

  test("follow spec.groups and the direction", () => {
    const model = Model.protectingLog();
    expect([onGroups(model, "a"), onGroups(model, "b")]).toEqual([
      [["describe group *"], ["read group *"]],
      [[], []],
    ]);
    expect([model.a.rightsOf(/^repl-from-b/), model.b.rightsOf(/^repl-from-b/)]).toEqual([[IDEMPOTENT], []]);
    model.editLink({ groups: ["shop-*"] });
    model.settle({ active: "b", epoch: 2 });
    expect([onGroups(model, "a"), onGroups(model, "b")]).toEqual([
      [[], []],
      [["read group shop-*"], ["describe group shop-*"]],
    ]);
  });

  test("stay while a journal cannot be read", () => {
    const model = Model.protectingLog();
    model.lose(model.a);
    model.editLink({ groups: [] });
    model.run();
    expect(onGroups(model, "a")[1]).toEqual(["read group *"]);
  });

  test("stay with an old user until it is deleted", () => {
    const model = Model.protectingLog();
    const [old = ""] = [...model.b.passwords.keys()].filter((user) => user.startsWith("repl-from-a"));
    model.pods.users = { user: old, sourceUser: old };
    model.skip(91 * 24 * 3_600_000);
    model.run();
    expect(onGroups(model, "a")[1]).toEqual(["read group *", "read group *"]);
    model.pods = {};
    model.run();
    expect([onGroups(model, "a")[1], model.b.passwords.has(old)]).toEqual([["read group *"], false]);
  });
});

describe("consumers of a broker that names its readers", () => {
  function leaving(): Model {
    const model = Model.protectingLog((it) => Object.assign(it.a, { readers: ["shop"] }));
    expect(model.decisions.plan?.readRequest.readers).toBeUndefined();
    model.edit({ active: "b", epoch: 2 });
    model.run(20);
    expect([model.step, model.a.scaleOf("worker"), model.a.rightsOf("shop")]).toEqual([
      "Fence",
      0,
      ["read orders", "write orders"],
    ]);
    return model;
  }

  test("keep their rights until they have left, while writes go on", () => {
    const model = leaving();
    expect(model.outcome?.message).toContain("letting the consumers on a commit and leave (shop)");
    model.a.readers = [];
    model.tick();
    expect(model.writable()).toEqual([]);
    model.run();
    expect([model.writable(), model.decisions.plan?.readRequest.readers]).toEqual([["b"], undefined]);
  });

  test("are waited for no longer than ten seconds", () => {
    const model = leaving();
    model.run(24);
    expect(model.a.may("shop", "write", "orders")).toBe(false);
  });

  test("are not waited for by a forced move", () => {
    const model = Model.protectingLog((it) => Object.assign(it.a, { readers: ["shop"] }));
    model.edit(FORCED);
    model.run(20);
    expect(model.writable()).toEqual(["b"]);
  });
});

test("positions that cannot be set block a planned move", () => {
  const model = Model.protectingLog();
  model.pods.positionSync = { ok: false, failed: true, behind: 0, problem: "The commit was refused." };
  model.settle({ active: "b", epoch: 2 });
  expect([model.step, model.outcome?.message]).toEqual(["Check", expect.stringContaining("The commit was refused")]);
});

test("the alias has a bootstrap list, and its Service the first host", () => {
  const model = Model.protectingLog((it) => {
    it.b.endpoints = ["SASL_SSL://One.example.com:9093, two.example.com:9094"];
  });
  model.settle({ active: "b", epoch: 2 });
  const { objects } = model.a;
  expect([objects.get("ConfigMap/broker")?.data, objects.get("Service/broker")?.spec?.externalName]).toEqual([
    { cluster: "b", endpoints: "One.example.com:9093,two.example.com:9094" },
    "one.example.com",
  ]);
});
