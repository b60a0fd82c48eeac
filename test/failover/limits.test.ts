import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { encodeEntry } from "../../brokers/api/journal.ts";
import type { ClusterInfo } from "../../brokers/api/model/cluster-info.ts";
import { MAX_TOPIC_NAME } from "../../brokers/api/model/diverted-topics.ts";
import { range } from "../../common/collections.ts";
import {
  entryBytesFor,
  LinkLimits,
  MAX_NAME_CHARACTERS,
  MAX_PARTITIONS,
} from "../../operator/decide/link/topic-sync/limits.ts";
import { sealEpochOf } from "../../pod-contract/link-phase.ts";
import { Model } from "./model.ts";

const onPattern = () => Model.protecting((it) => it.editLink({ topics: ["orders*"] }));

test("a link may have 10,000 partitions only if both sides take large entries", () => {
  const refusal = (partitions: number, ...takes: boolean[]) => {
    const sides = takes.map((takesLargeEntries) => ({ takesLargeEntries }) as ClusterInfo);
    return new LinkLimits([], undefined, sides).take({ name: "t", partitions }, undefined)?.message;
  };
  expect([refusal(10_000, true, true), refusal(10_001, true, true), refusal(2001, true, false)]).toEqual([
    undefined,
    expect.stringContaining("pass 10000 partitions"),
    expect.stringContaining("pass 2000 partitions"),
  ]);
  expect([2000, 2001].map((partitions) => entryBytesFor([{ name: "t", partitions }]))).toEqual([960_000, 4_800_000]);
});

describe("a topic that would take a link past a limit", () => {
  test.each([
    ["TooManyPartitions", "orders.wide", MAX_PARTITIONS, "Split it in two"],
    ["TopicNameTooLong", "orders".padEnd(MAX_TOPIC_NAME + 1, "x"), 1, "Leave it out of spec.topics"],
  ])("is refused as %s before anything is made for it, and the others are copied", (reason, name, partitions, cure) => {
    const model = onPattern();
    model.a.createTopic(name, { partitions });
    model.a.append("orders", 5);
    model.run(2);
    expect(model.decisions.link?.outcome).toEqual({ state: "stalled", reason, message: expect.stringContaining(cure) });
    expect([model.b.topics.has(name), model.b.end("orders"), model.failoverReady?.holds]).toEqual([false, 105, false]);
  });

  test("is refused when it grows, and joins when it just fits", () => {
    const model = onPattern();
    const name = "orders".padEnd(MAX_TOPIC_NAME, "x");
    model.a.createTopic(name, { partitions: MAX_PARTITIONS - 1 });
    model.run(5);
    expect(model.link.status).toMatchObject({ state: "running", topics: 2 });
    const orders = model.a.topics.get("orders");
    Object.assign(orders ?? {}, { partitions: 2 });
    orders?.bounds.push({ oldest: 0, end: 0 });
    model.run(2);
    expect([model.decisions.link?.outcome.reason, model.b.topics.get("orders")?.partitions]).toEqual([
      "TooManyPartitions",
      1,
    ]);
  });

  test("is refused when the names are too long in all", () => {
    const model = onPattern();
    const fitting = Math.floor((MAX_NAME_CHARACTERS - "orders".length) / MAX_TOPIC_NAME);
    for (const n of range(0, fitting + 10)) model.a.createTopic(`orders.${n}.`.padEnd(MAX_TOPIC_NAME, "x"));
    model.run(3);
    expect([model.decisions.link?.outcome.reason, model.b.topics.size]).toEqual(["TooManyTopics", fitting + 1]);
  });
});

const FORCED = { active: "b", epoch: 2, presumeLost: "a" };
const noise = (characters: number) => randomBytes(characters).toString("base64url").slice(0, characters);

/** A model in which a journal write fails as it would on a broker. */
function withRealEntries(model: Model): Model {
  model.lets = (action) => {
    if (action.do === "journal") encodeEntry({ key: action.key, version: 1, value: action.value });
    return true;
  };
  return model;
}

describe("with more rights than the plan's entry can hold", () => {
  function overgrown() {
    const model = withRealEntries(Model.protectingLog());
    const users = range(0, 100).map(() => noise(10_000));
    model.a.grants.push(...users.map((user) => ({ user, right: "write" as const, resource: "orders" })));
    model.run(3);
    return { model, users };
  }

  test("a forced move completes, and a planned one does not begin", () => {
    const { model } = overgrown();
    expect(model.failoverReady).toMatchObject({ holds: false, message: expect.stringContaining("Split the plan") });
    model.edit({ active: "b", epoch: 2 });
    model.run(5);
    expect([model.step, model.outcome?.reason, model.writable()]).toEqual(["Check", "EntryTooLarge", ["a"]]);
    model.lose(model.a);
    model.edit(FORCED);
    model.runUntil(() => model.step === "Protect");
    expect([model.outcome?.state, model.b.may("shop", "write", "orders")]).toEqual(["ready", true]);
  });

  test("those that were saved are fenced, and the others are never taken", () => {
    const { model, users } = overgrown();
    model.edit(FORCED);
    model.runUntil(() => model.step === "Protect");
    expect([model.writable(), users.every((user) => model.a.may(user, "write", "orders"))]).toEqual([["b"], true]);
    expect(model.plan.status?.owed?.[0]).toMatch(/^Fence/);
    expect(JSON.stringify(model.plan.status).length).toBeLessThan(1024 * 1024);
  });
});

test("a link whose record would outgrow its entry says so, locks nobody out, and is sealed for a forced move", () => {
  const model = withRealEntries(onPattern());
  const own = range(0, 100).map(() => `orders.${noise(10_000)}`);
  for (const name of own) model.b.createTopic(name);
  model.b.grants.push({ user: "local", right: "write", resource: own[0] ?? "" });
  model.run(3);
  expect([model.decisions.link?.outcome.reason, model.b.may("local", "write", own[0] ?? "")]).toEqual([
    "EntryTooLarge",
    true,
  ]);
  model.lose(model.a);
  model.edit(FORCED);
  model.runUntil(() => model.b.may("shop", "write", "orders"));
  expect(sealEpochOf(model.linkRecord(model.b))).toBe(2);
});
