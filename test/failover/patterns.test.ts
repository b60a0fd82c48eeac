import { describe, expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import { Groups } from "./groups.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const grant = (user: string, resource: string, right: Grant["right"] = "write"): Grant => ({ user, right, resource });

/** A link on `ord*`, an application with that prefix, and these topics on a beside `orders`. */
function prefixed(topics: string[] = [], prepare?: (model: Model) => void): Model {
  return Model.protectingLog((it) => {
    it.editLink({ topics: ["ord*"] });
    it.a.grants = [grant("shop", "ord*", "read"), grant("shop", "ord*")];
    for (const name of topics) fill(it.a, name, 5);
    prepare?.(it);
  });
}

function fill(region: Region, topic: string, records: number): void {
  region.createTopic(topic);
  region.append(topic, records);
}

function force(model: Model, to: "a" | "b", epoch: number): void {
  const lost = to === "a" ? "b" : "a";
  model.lose(model[lost]);
  model.revive(model[to]);
  model.settle({ active: to, epoch, presumeLost: lost });
}

function revive(model: Model, region: Region): void {
  model.revive(region);
  model.run(80);
}

const copied = (model: Model) => model.linkRecord(model.b).flow.topics.map(({ name }) => name);
const linkOutcome = (model: Model) => model.decisions.link?.outcome;
const finding = (model: Model, type: string) => model.decisions.link?.conditions?.find((it) => it.type === type);

test("a topic made on a side that served only until the next forced move is fenced and recovered", () => {
  const model = prefixed();
  force(model, "b", 2);
  fill(model.b, "ord2", 7);
  model.run(10);
  force(model, "a", 3);
  revive(model, model.b);
  expect([model.writable(), model.a.end("ord2")]).toEqual([["a"], 7]);
  expect(model.link.status?.records).toMatchObject({ stranded: 7, recovered: 7 });
});

describe("the standby's own topic", () => {
  const withOwn = (resource = "ord-local") =>
    prefixed([], (it) => {
      fill(it.b, "ord-local", 3);
      it.b.grants.push(grant("local", resource));
    });

  test("is named if a mirrored prefix would reach it", () => {
    expect(withOwn().caveats).toContain("ord-local");
  });

  test.each(["ord-local", "ord-l*"])("is not copied, and keeps a grant on %s through a move and back", (resource) => {
    const model = withOwn(resource);
    model.settle({ active: "b", epoch: 2 });
    expect([copied(model), linkOutcome(model)?.state]).toEqual([["orders"], "ready"]);
    model.settle({ active: "a", epoch: 3 });
    expect([model.writable(), model.b.may("local", "write", "ord-local")]).toEqual([["a"], true]);
    expect([model.a.topics.has("ord-local"), model.failoverReady?.holds]).toEqual([false, true]);
  });

  test("is a problem if the other side has a namesake, and nothing is written to either", () => {
    const model = withOwn();
    fill(model.a, "ord-local", 9);
    force(model, "b", 2);
    revive(model, model.a);
    expect([linkOutcome(model)?.reason, copied(model)]).toEqual(["TopicOnBothSides", ["orders"]]);
    expect([model.a.end("ord-local"), model.b.end("ord-local")]).toEqual([9, 3]);
  });

  test("is copied once its side serves and the link names it", () => {
    const model = withOwn();
    model.settle({ active: "b", epoch: 2 });
    model.editLink({ topics: ["ord*", "ord-local"] });
    model.run();
    expect(model.a.end("ord-local")).toBe(3);
  });
});

test("a link on every topic takes no grant that reaches a journal or the broker's own topics", () => {
  const theirs = [
    grant("burrow", "__consumer_offsets", "read"),
    grant("audit", "understudy.control", "read"),
    grant("terraform", "*"),
  ];
  const model = Model.protectingLog((it) => {
    it.editLink({ topics: ["*"] });
    it.b.grants.push(...theirs);
  });
  expect(model.b.grants).toEqual(expect.arrayContaining(theirs));
  expect(model.plan.status?.unfenceable).toContain("terraform on b (may write *)");
});

test("a topic that the administrator may no longer describe stays in the link, which says so", () => {
  const model = prefixed(["ord2"]);
  const observe = model.a.observe.bind(model.a);
  // Kafka leaves it out of a full listing, and refuses only when asked for it by name.
  model.a.observe = (interests) => {
    const side = observe(interests);
    if (!side.facts) return side;
    const topics = new Map([...side.facts.topics].filter(([name]) => name !== "ord2"));
    if (side.facts.patterns.includes("ord2")) topics.set("ord2", { unknown: "Not allowed to describe ord2." });
    return { ...side, facts: { ...side.facts, topics } };
  };
  model.run(10);
  expect(copied(model)).toContain("ord2");
  expect([linkOutcome(model)?.reason, model.failoverReady?.holds]).toEqual(["TopicUnavailable", false]);
});

describe("the copy of a deleted topic", () => {
  function withLeftover(): Model {
    const model = prefixed(["ord-old"]);
    model.a.topics.delete("ord-old");
    model.run(10);
    return model;
  }

  test("does not shield a prefix from the fence", () => {
    const model = withLeftover();
    model.b.grants.push(grant("app", "ord*"));
    model.run(10);
    expect(model.b.may("app", "write", "orders")).toBe(false);
  });

  test("does not bring it back after a move, unless it is written to", () => {
    const model = withLeftover();
    model.settle({ active: "b", epoch: 2 });
    expect([model.a.topics.has("ord-old"), model.failoverReady?.holds]).toEqual([false, true]);
    model.b.append("ord-old", 1);
    model.run();
    expect(model.a.end("ord-old")).toBe(6);
  });

  test("is named, with the cure, when the name is used again", () => {
    const model = withLeftover();
    fill(model.a, "ord-old", 2);
    model.run(10);
    expect(linkOutcome(model)?.message).toMatch(/ord-old on b is left from .* Delete it there/);
    model.b.topics.delete("ord-old");
    model.run();
    expect([linkOutcome(model)?.state, model.b.end("ord-old")]).toEqual(["ready", 2]);
  });
});

test("a topic deleted after a forced move waits alone, and is recovered when that is accepted", () => {
  const model = prefixed(["ord2"]);
  model.lose(model.a);
  model.a.append("orders", 9);
  force(model, "b", 2);
  model.b.topics.delete("ord2");
  model.b.append("orders", 4);
  revive(model, model.a);
  expect([model.b.end("orders"), model.b.topics.has("ord2")]).toEqual([113, false]);
  expect(model.link.status).toMatchObject({ state: "targetMissing", direction: "b -> a", lagRecords: 0 });
  expect(model.plan.status?.owed).toEqual([expect.stringMatching(/^Drain/)]);
  expect(model.a.grants.filter(({ resource }) => resource === "ord2")).toEqual([]);

  model.editLink({ acceptReplaced: [/"(ord2@.*?)"/.exec(model.link.status?.cause ?? "")?.[1] ?? ""] });
  model.run();
  expect([model.b.end("ord2"), model.plan.status?.owed]).toEqual([5, undefined]);
  expect(model.link.status).toMatchObject({ state: "running", records: { recovered: 14, replacedTopics: 1 } });
});

test("a Kafka is not paired with a Narad", () => {
  const model = new Model();
  model.a.playLog();
  model.run(10);
  expect(model.decisions.remote?.outcome).toMatchObject({ state: "stalled", reason: "DriversDiffer" });
  expect(model.transcript()).not.toMatch(/^ {2}/m);
});

test("a topic capped by size has no known headroom", () => {
  const model = Model.protectingLog();
  Object.assign(model.a.topics.get("orders") ?? {}, { capped: true });
  model.run(10);
  expect(model.link.status?.retentionHeadroom).toBeUndefined();
  expect(finding(model, "RetentionSufficient")).toMatchObject({ holds: undefined, reason: "CappedBySize" });
  force(model, "b", 2);
  expect(model.plan.status?.move).toMatchObject({ kind: "forced" });
  expect(model.plan.status?.move?.strandedExpiryTime).toBeUndefined();
});

test("a copy with one replica of a topic with more is remarked on, and stops nothing", () => {
  const model = Model.protectingLog();
  Object.assign(model.a.topics.get("orders") ?? {}, { replicas: 3 });
  Object.assign(model.b.topics.get("orders") ?? {}, { replicas: 1 });
  model.run(10);
  expect(finding(model, "TopicsInSync")).toMatchObject({ holds: false, reason: "TargetNotReplicated" });
  expect([linkOutcome(model)?.state, model.failoverReady?.holds]).toEqual(["ready", true]);
});

test("a topic that has joined counts as lag until a replicator has reported on it", () => {
  const model = Model.protecting((it) => it.editLink({ topics: ["orders*"] }));
  model.pods.silent = true;
  model.a.createTopic("orders.new", { partitions: 1 });
  model.a.append("orders.new", 5);
  model.run(12);
  const joined = model.linkRecord(model.b).flow.topics.find(({ name }) => name === "orders.new");
  expect([joined?.name, joined?.awaitsRights, model.link.status?.lagRecords]).toEqual(["orders.new", undefined, 5]);
  model.pods.silent = false;
  model.run(12);
  expect(model.link.status?.lagRecords).toBe(0);
});

test("a link whose new topic cannot be read has no lag, and so is not shown as running", () => {
  const model = prefixed();
  model.a.createTopic("orders.new");
  new Groups(model.a).leaderless = "orders.new";
  model.run(12);
  expect([model.link.status?.state, model.link.status?.lagRecords]).toEqual(["unavailable", undefined]);
});
