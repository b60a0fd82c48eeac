import { describe, expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const grant = (user: string, resource: string, right: Grant["right"] = "write"): Grant => ({ user, right, resource });

function fill(region: Region, ...topics: string[]): void {
  for (const topic of topics) {
    region.createTopic(topic);
    region.append(topic, 5);
  }
}

/** A protected link on two logs, whose application may write `resources` on a. */
function linked(spec: Partial<LinkSpec>, resources: string[], prepare?: (model: Model) => void): Model {
  return Model.protectingLog((it) => {
    it.editLink(spec);
    it.a.grants = resources.map((resource) => grant("shop", resource));
    prepare?.(it);
  });
}

const copied = (model: Model) =>
  model
    .linkRecord(model.b)
    .flow.topics.map(({ name }) => name)
    .sort();
const finding = (model: Model, type: string) => model.decisions.link?.conditions?.find((it) => it.type === type);
const failedChecks = (model: Model) => model.plan.status?.checks?.filter(({ result }) => result === "fail");

/** Makes the link's record as a release without exclusions wrote it. */
function asReleased(model: Model): void {
  for (const region of [model.a, model.b]) {
    const entry = region.control.get("link/dr/orders");
    const value = { ...model.linkRecord(region), upgraded: undefined };
    if (entry) region.control.set(entry.key, { ...entry, value });
  }
}

describe("a star in the middle", () => {
  test("takes the topics that match, and their rights move topic by topic", () => {
    const model = linked({ topics: ["orders", "*.events"] }, ["orders", "eu.events", "eu.audit"], (it) => {
      fill(it.a, "eu.events", "us.events", "eu.audit");
      it.a.grants.push(grant("shop", "eu*", "read"));
    });
    expect(copied(model)).toEqual(["eu.events", "orders", "us.events"]);
    model.settle({ active: "b", epoch: 2 });
    expect(model.b.rightsOf("shop")).toEqual(["read eu.events", "write eu.events", "write orders"]);
    expect(model.a.rightsOf("shop")).toEqual(["read eu*", "write eu.audit"]);
  });
});

test("a prefix for other work stops a client from being fenced only once it reaches a topic of the link", () => {
  const model = linked({ topics: ["orders", "*.events"] }, ["orders", "billing*"], (it) => {
    it.plan.spec.clients = [{ user: "shop", passwordSecretRef: { name: "shop" } }];
  });
  fill(model.a, "billing.events");
  model.run(20);
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "ClientUnfenceable" });
});

describe("an excluded topic", () => {
  const spec = { topics: ["ord*"], exclude: ["*-tmp", "ord-scratch*"] };

  test("is not copied, and a grant on it is neither taken nor mirrored", () => {
    const model = linked(spec, ["orders", "ord-tmp"], (it) => fill(it.a, "ord-tmp"));
    model.settle({ active: "b", epoch: 2 });
    expect([copied(model), model.b.topics.has("ord-tmp"), model.failoverReady?.holds]).toEqual([
      ["orders"],
      false,
      true,
    ]);
    expect([model.a.rightsOf("shop"), model.b.rightsOf("shop")]).toEqual([["write ord-tmp"], ["write orders"]]);
  });

  test("stays open when the prefix that reached it is fenced, and all is as before after a move back", () => {
    const model = linked(spec, ["ord*"], (it) => fill(it.a, "ord-tmp"));
    expect(model.caveats).not.toContain("no new topic");
    model.edit({ active: "b", epoch: 2 });
    for (let tick = 0; tick < 50; tick++) {
      model.tick();
      expect(model.a.may("shop", "write", "ord-tmp")).toBe(true);
    }
    expect([model.writable(), model.failoverReady?.holds]).toEqual([["b"], true]);
    expect(model.a.rightsOf("shop")).toEqual(["write ord-scratch*", "write ord-tmp"]);
    model.settle({ active: "a", epoch: 3 });
    expect([model.writable(), model.a.rightsOf("shop")]).toEqual([["a"], ["write ord*"]]);
  });

  test.each([undefined, "a"])("of the standby's is not opened by a move (presumed lost: %s)", (presumeLost) => {
    const model = linked(spec, ["ord*"], (it) => {
      fill(it.a, "ord2");
      fill(it.b, "ord-tmp");
    });
    expect(model.caveats).toContain(
      "shop could use no new topic under ord*, since that prefix would also open ord-tmp on b",
    );
    if (presumeLost) model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost });
    expect(model.b.rightsOf("shop")).toEqual(["write ord2", "write orders"]);
  });

  test("on both sides leaves the first side's grants as they were after a move back", () => {
    const model = linked(spec, ["ord*"], (it) => [fill(it.a, "ord-tmp"), fill(it.b, "ord-tmp")]);
    model.settle({ active: "b", epoch: 2 });
    model.settle({ active: "a", epoch: 3 });
    expect([model.a.rightsOf("shop"), model.b.rightsOf("shop")]).toEqual([["write ord*"], []]);
    model.settle({ active: "b", epoch: 4 });
    expect(model.b.rightsOf("shop")).toEqual(["write orders"]);
  });

  test("that is written on the old side is not recovered", () => {
    const model = linked(spec, ["ord*"]);
    model.lose(model.a);
    fill(model.a, "ord-tmp");
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    model.revive(model.a);
    model.run(80);
    expect([[...model.b.topics.keys()], model.failoverReady?.holds]).toEqual([["orders"], true]);
  });

  test("leaves a running link, but only once a move is over", () => {
    const model = linked({ topics: ["ord*"] }, ["orders", "ord-tmp"], (it) => fill(it.a, "ord-tmp")).intoDrain();
    model.editLink({ exclude: ["*-tmp"] });
    model.run(10);
    expect([copied(model), model.a.may("shop", "write", "ord-tmp")]).toEqual([["ord-tmp", "orders"], false]);
    model.pods.stuck = false;
    model.run(80);
    expect([copied(model), model.b.may("shop", "write", "ord-tmp")]).toEqual([["orders"], true]);
  });

  test("is not fenced by a plan whose link is gone", () => {
    const model = linked(spec, ["orders"], (it) => {
      fill(it.b, "ord-tmp");
      it.b.grants.push(grant("local", "ord-tmp"));
    });
    model.linkDeleted = true;
    model.run(10);
    expect(model.b.rightsOf("local")).toEqual(["write ord-tmp"]);
  });
});

describe("a bare star", () => {
  const platform = ["_schemas", "connect-offsets"];

  test("leaves each side its registry's and Connect's topics, and says so", () => {
    const model = linked({ topics: ["*"] }, ["orders"], (it) => {
      fill(it.a, "understudy.notes");
      for (const region of [it.a, it.b]) {
        fill(region, ...platform);
        region.grants.push(grant("registry", "_schemas"), grant("connect", "connect-offsets"));
      }
    });
    expect(JSON.stringify(model.plan.status)).toContain("A bare * leaves out _schemas, connect-offsets.");
    model.settle({ active: "b", epoch: 2 });
    expect([copied(model), model.failoverReady?.holds]).toEqual([["orders"], true]);
    for (const region of [model.a, model.b])
      expect(region.rightsOf(/registry|connect/)).toEqual(["write _schemas", "write connect-offsets"]);
  });

  test("takes such names on a queue", () => {
    const model = Model.protecting((it) => {
      it.editLink({ topics: ["*"] });
      fill(it.a, "connect-status");
    });
    expect(copied(model)).toEqual(["connect-status", "orders"]);
  });

  test("goes on copying one that it copied before an upgrade, until that is excluded", () => {
    const model = linked({ topics: ["*", "_schemas"] }, ["orders"], (it) => fill(it.a, ...platform));
    asReleased(model);
    model.editLink({ topics: ["*"] });
    model.run(10);
    expect([copied(model), model.failoverReady?.holds]).toEqual([["_schemas", "orders"], true]);
    model.editLink({ exclude: ["_schemas"] });
    model.run(10);
    expect(copied(model)).toEqual(["orders"]);
  });
});

describe("a topic whose name ends in .stranded", () => {
  test("is an application's unless an earlier release diverted records to it", () => {
    const model = linked({ topics: ["ord*"] }, ["ord*"]);
    asReleased(model);
    fill(model.a, "orders.stranded");
    model.run(20);
    expect(copied(model)).toEqual(["orders", "orders.stranded"]);
  });

  test("that an earlier release made matches no pattern", () => {
    const model = linked({ topics: ["ord*"] }, ["ord*"]);
    for (const region of [model.a, model.b]) {
      const record = model.linkRecord(region);
      const value = { ...record, upgraded: undefined, totals: { ...record.totals, stranded: 5, recovered: 5 } };
      region.control.set("link/dr/orders", { key: "link/dr/orders", version: 1e6, value });
    }
    model.a.createTopic("orders.stranded", { partitions: 2500 });
    model.run(4);
    expect([model.b.topics.has("orders.stranded"), model.decisions.link?.outcome.state]).toEqual([false, "ready"]);
  });
});

test.each([".*", "one, two"])("stored groups of %j hold a planned move and never a forced one", (groups) => {
  const model = Model.protectingLog();
  model.editLink({ groups: [groups] });
  model.settle({ active: "b", epoch: 2 });
  expect([model.step, model.plan.status?.risks]).toMatchObject(["Check", [{ reason: "NotAPattern", subject: groups }]]);
  model.lose(model.a);
  model.settle({ active: "b", epoch: 3, presumeLost: "a" });
  expect(model.b.may("shop", "write", "orders")).toBe(true);
});

describe("a prefix that is wider than the link's", () => {
  test.each([true, false])("fails the check on fencing, with a cure that works (listed: %s)", (isListed) => {
    const model = linked({ topics: ["orders*"] }, ["orders*"], (it) => {
      if (isListed) it.plan.spec.clients = [{ user: "shop", passwordSecretRef: { name: "shop" } }];
    });
    model.a.grants = [...model.a.grants.filter(({ user }) => user !== "shop"), grant("shop", "ord*")];
    model.run(10);
    const [first, ...others] = failedChecks(model) ?? [];
    expect(first).toMatchObject({ name: "Writers can be fenced", message: expect.stringContaining("Write ord* in") });
    expect(others.map(({ name }) => name).join()).not.toMatch(/log in/);
    model.editLink({ topics: ["ord*"] });
    model.settle({ active: "b", epoch: 2 });
    expect([model.writable(), model.failoverReady?.holds]).toEqual([["b"], true]);
  });
});

test("an Event names who loses which right on the standby", () => {
  const model = Model.protectingLog();
  model.b.grants.push(grant("analyst", "orders", "read"));
  model.runUntil(() => !model.b.may("analyst", "read", "orders"));
  expect(model.decisions.plan?.events).toMatchObject([
    { reason: "RightsTaken", message: expect.stringContaining("analyst loses read orders on b") },
  ]);
});

describe("records that are not being copied are at risk", () => {
  const causes: Record<string, (model: Model) => void> = {
    "a topic that was deleted, and later made again": (model) => {
      model.a.topics.delete("ord2");
      model.run(10);
      model.a.createTopic("ord2");
      model.a.append("ord2", 500);
    },
    "a topic that was replaced between two looks": (model) => {
      model.a.createTopic("ord2");
      model.a.append("ord2", 500);
    },
    "a topic whose copy was deleted": (model) => {
      model.b.topics.delete("ord2");
      model.a.append("ord2", 495);
    },
    "a topic for which there is no room": (model) => {
      model.a.createTopic("ord3", { partitions: 2001 });
      model.a.append("ord3", 500);
    },
  };

  test.each(Object.keys(causes))("in %s", (cause) => {
    const model = linked({ topics: ["ord*"] }, ["ord*"], (it) => fill(it.a, "ord2"));
    causes[cause]?.(model);
    for (let tick = 0; tick < 8; tick++) {
      model.tick();
      expect(model.link.status?.dataAtRisk).toMatch(/^(500 records|unknown)/);
      expect(finding(model, "RecoveryPointMet")?.holds).not.toBe(true);
    }
    expect(model.link.status?.lagSeconds).toBeUndefined();
  });
});

test("a topic that was made on the standby alone is at risk once the application writes to it", () => {
  const model = linked({ topics: ["ord*"] }, ["ord*"], (it) => it.b.createTopic("ord-next"));
  model.settle({ active: "b", epoch: 2 });
  model.b.append("ord-next", 7);
  model.run(5);
  expect([model.link.status?.lagRecords, model.failoverReady?.holds]).toEqual([7, false]);
  expect(model.failoverReady?.message).toContain("Name it in full in spec.topics");
  model.editLink({ topics: ["ord*", "ord-next"] });
  model.run();
  expect([model.a.end("ord-next"), model.failoverReady?.holds]).toEqual([7, true]);
});

test("a new topic is given to the pods only once they have rights on it, and the lag stays known", () => {
  const model = linked({ topics: ["ord*"] }, ["ord*"]);
  fill(model.a, "ord2");
  for (let tick = 0; tick < 15; tick++) {
    model.tick();
    const joined = model.linkRecord(model.b).flow.topics.find(({ name }) => name === "ord2");
    if (joined && !joined.awaitsRights) expect(model.a.rightsOf(/^repl-from/)).toContain("read ord2");
    expect(model.link.status?.lagRecords).toBeDefined();
  }
  expect(model.linkRecord(model.b).flow.topics.filter(({ awaitsRights }) => awaitsRights)).toEqual([]);
  expect([model.b.end("ord2"), model.link.status?.dataAtRisk]).toEqual([5, "0 records (0s)"]);
});
