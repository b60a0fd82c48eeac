import { describe, expect, test } from "vitest";
import { unique } from "../../common/collections.ts";
import { TOPIC_REPORT_ANNOTATION } from "../../crds/schema/topic-report.ts";
import { type Finding, VERIFY_ANNOTATION } from "../../crds/schema/verification.ts";
import { withInspections } from "../../operator/decide/link/inspect/inspect.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import { waiting } from "../../operator/decide/model/conditions.ts";
import { pairUp } from "../../operator/decide/model/side.ts";
import { SigningKey } from "../../pod-contract/signing.ts";
import { ORDERS_FILE, verifierOrdersSchema } from "../../pod-contract/verification.ts";
import { signingKey as anotherKey } from "../support/signing.ts";
import { Groups } from "./groups.ts";
import { Model } from "./model.ts";
import { besideStrimzi } from "./strimzi.ts";

function ask(model: Model, annotation: string, asked: object = {}): void {
  model.link.metadata.annotations = { [annotation]: JSON.stringify({ time: `${model.nowMs}`, ...asked }) };
  model.run();
}

/** A link that is being verified, with the verifier's pod started. */
function verifying(model = Model.protectingLog(), asked: object = {}) {
  ask(model, VERIFY_ANNOTATION, asked);
  const secret = [...model.a.objects.values(), ...model.b.objects.values()].find(({ data }) => data?.[ORDERS_FILE]);
  const orders = verifierOrdersSchema.parse(JSON.parse(atob(secret?.data?.[ORDERS_FILE] ?? "")));
  function report(findings: Finding[] = [], signingKey = orders.report.signingKey): void {
    const outcome = { findings, moreFindings: 0, leftOut: {}, partitions: [] };
    const compared = { percent: 100, partitions: 1, records: 200, positions: 0 };
    const value = { run: orders.run, message: "Comparing.", compared, outcome };
    const entry = new SigningKey(signingKey).sign({ key: orders.report.key, version: model.nowMs, value });
    const observe = model.b.observeBroker.bind(model.b);
    model.b.observeBroker = (requests) => ({ ...observe(requests), verifierReports: new Map([[entry.key, entry]]) });
    model.run(120);
  }
  return { model, orders, report, status: () => model.link.status?.verification };
}

/** The verifier's users and objects on both sides. */
function tracesOf({ a, b }: Model): string[] {
  return [a, b].flatMap(({ passwords, grants, objects }) =>
    unique([...passwords.keys(), ...grants.map(({ user }) => user), ...objects.keys()]).filter((name) =>
      name.includes("-verify-"),
    ),
  );
}

describe("a verification", () => {
  test("runs as a user that can only read, leaves the plan ready, and is cleaned up after its report", () => {
    const { model, report, status } = verifying();
    expect(tracesOf(model)).toHaveLength(4);
    for (const region of [model.a, model.b])
      expect(region.rightsOf(/^repl-verify-/)).toEqual([expect.stringMatching(/^describe/), "read orders"]);
    expect(model.failoverReady).toMatchObject({ holds: true });
    report();
    expect(status()).toMatchObject({
      result: "same",
      findings: [],
      notes: [],
      leftOut: undefined,
      needsCleanup: undefined,
    });
    expect(tracesOf(model)).toEqual([]);
  });

  test("whose orders would not fit in a Secret ends at once, and says to verify in parts", () => {
    const model = Model.protectingLog();
    // The orders name each endpoint, as they do each topic.
    model.b.endpoints.push(`${"b".repeat(1024 * 1024)}:9092`);
    ask(model, VERIFY_ANNOTATION);
    const findings = [{ message: expect.stringContaining("Verify it in parts") }];
    expect(model.link.status?.verification).toMatchObject({ result: "unknown", findings });
    expect(tracesOf(model)).toEqual([]);
  });

  test("believes no report that another key has signed, and ends as unknown", () => {
    const { model, report, status } = verifying();
    report([], anotherKey);
    expect(status()?.result).toBeUndefined();
    model.run(1200);
    expect(status()).toMatchObject({
      result: "unknown",
      findings: [{ message: expect.stringContaining("waited 5m") }],
    });
    expect(tracesOf(model)).toEqual([]);
  });

  test("names a setting that differs", () => {
    const { model, report, status } = verifying();
    model.lets = (action) => action.do !== "ensureTopic";
    Object.assign(model.a.topics.get("orders")?.settings ?? {}, { "segment.ms": "60000" });
    Object.assign(model.b.topics.get("orders")?.settings ?? {}, { "segment.ms": "1000" });
    report();
    expect(status()).toMatchObject({ result: "different", findings: [{ kind: "setting", topic: "orders" }] });
  });

  test("names a right that a forced move would not give", () => {
    const { model, report, status } = verifying();
    model.lets = (action) => action.do !== "journal";
    model.a.grants.push({ user: "reports", right: "read", resource: "orders" });
    report();
    expect(status()?.findings).toMatchObject([{ kind: "right", message: expect.stringContaining("reports may read") }]);
  });

  test("is cancelled when its request is removed", () => {
    const { model, status } = verifying();
    model.link.metadata.annotations = {};
    model.run();
    expect([status()?.result, status()?.needsCleanup, tracesOf(model)]).toEqual(["unknown", undefined, []]);
  });

  test.for(["planned", "forced"])("gives way to a %s move, and delays it by nothing", (kind) => {
    const ticksOf = (model: Model): number => {
      const fromMs = model.nowMs;
      if (kind === "forced") model.lose(model.a);
      model.edit({ active: "b", epoch: 2, presumeLost: kind === "forced" ? "a" : undefined });
      model.runUntil(() => model.writable().includes("b"));
      return model.nowMs - fromMs;
    };
    const { model, status } = verifying();
    expect(ticksOf(model)).toBe(ticksOf(Model.protectingLog()));
    expect(status()).toMatchObject({ result: "unknown", findings: [{ message: expect.stringContaining("A move") }] });
    model.revive(model.a);
    model.run();
    expect([tracesOf(model), model.failoverReady?.holds]).toEqual([[], true]);
  });

  test("is unknown where the driver cannot read records, and starts no pod", () => {
    const model = Model.protecting();
    ask(model, VERIFY_ANNOTATION);
    expect(model.link.status?.verification).toMatchObject({
      result: "unknown",
      findings: [{ message: expect.stringContaining("the narad driver of a cannot read them") }],
    });
    expect(model.transcript()).not.toContain("verify");
  });
});

describe("a verifier's user and a move", () => {
  test.for(["planned", "forced"])("a %s move neither waits for its deletion nor queues behind that", (kind) => {
    const { model } = verifying();
    const early: unknown[] = [];
    model.lets = (action) => {
      const isOfVerifier = JSON.stringify(action).includes("repl-verify-");
      if (isOfVerifier && !model.writable().includes("b")) early.push(action);
      return !isOfVerifier;
    };
    if (kind === "forced") model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: kind === "forced" ? "a" : undefined });
    expect([model.writable().includes("b"), early]).toEqual([true, []]);
    expect(JSON.stringify(model.plan.status)).not.toContain("repl-verify-");
    model.lets = () => true;
    model.run();
    expect(model.b.rightsOf(/^repl-verify-/)).toEqual([]);
  });

  test("a right to write that someone has given it is gone before the application is let in", () => {
    const { model, orders } = verifying();
    const user = orders.target.connection.login.username;
    model.b.grants.push({ user, right: "write", resource: "orders" });
    model.lose(model.a);
    model.edit({ active: "b", epoch: 2, presumeLost: "a" });
    model.runUntil(() => model.writable().includes("b"));
    expect(model.b.may(user, "write", "orders")).toBe(false);
  });
});

describe("nothing of a verifier is left", () => {
  test.for(["made", "given"])("after a takeover from an install that is lost, with %s logins", (logins) => {
    const give = (model: Model): void => {
      if (logins === "given") for (const region of [model.a, model.b]) model.give(region, "copier");
    };
    const { model } = verifying(Model.protectingLog(give));
    const traces = tracesOf(model);
    const second = model.secondInstall();
    give(second);
    second.run();
    expect(tracesOf(second)).toEqual(traces);
    second.takeOver();
    second.run();
    expect(tracesOf(second)).toEqual([]);
    expect(second.link.status?.verification).toMatchObject({ result: "unknown", needsCleanup: undefined });
  });

  test("after a restart that finds neither the request nor the status", () => {
    const { model } = verifying();
    model.link.metadata.annotations = {};
    model.link.status = undefined;
    model.run();
    expect(tracesOf(model)).toEqual([]);
  });

  test("when a grant lands after the cleanup", () => {
    const { model, orders, report, status } = verifying();
    report();
    model.a.grants.push({ user: orders.source.connection.login.username, right: "read", resource: "orders" });
    model.run();
    expect([tracesOf(model), status()?.result]).toEqual([[], "same"]);
  });

  test("when it is cancelled while its user is only a KafkaUser", () => {
    const { model, a, b } = besideStrimzi();
    const before = [a.replicators(), b.replicators()];
    model.link.metadata.annotations = { [VERIFY_ANNOTATION]: JSON.stringify({ time: "now" }) };
    model.runUntil(() => b.replicators().some((name) => name.includes("-verify-")));
    model.link.metadata.annotations = {};
    model.run();
    expect([a.replicators(), b.replicators()]).toEqual(before);
  });

  test("when its link is deleted", () => {
    const { model } = verifying();
    model.linkDeleted = true;
    model.run();
    expect([tracesOf(model), model.decisions.link?.deletionMessage]).toEqual([[], expect.any(String)]);
  });

  test("but for its pod, which is named, when its link is deleted while that region is lost", () => {
    const { model } = verifying();
    const { a, b, link, remote, install, given, nowMs } = model;
    model.lose(a);
    model.linkDeleted = true;
    model.run();
    const input: PairedLink = {
      ...{ link, remote, install, goal: undefined, conflictingLink: undefined, deletingForMs: 15_000 },
      pair: pairUp("dr", a.observe([]), b.observe([])),
      credentials: { remote: "dr/a-b", generation: undefined, given },
      pods: { image: "understudy", imagePullSecrets: [] },
      now: { ms: nowMs, monotonicMs: nowMs },
    };
    const removing = { outcome: waiting("Deleting", ""), status: {}, readRequest: { clusters: [] }, actions: [] };
    const { deletionMessage } = withInspections(input, [input], { ...removing, deletionMessage: "Done." });
    const [name] = /orders-verify-\w+/.exec(deletionMessage ?? "") ?? [];

    model.linkGone = true;
    model.revive(a);
    model.run();
    expect(tracesOf(model)).toEqual([`Secret/${name}`, `StatefulSet/${name}`]);
  });
});

describe("what was not compared", () => {
  test("partitions that have not joined the link are unknown", () => {
    const model = Model.protectingLog();
    model.lets = (action) => action.do !== "journal";
    for (const { topics } of [model.a, model.b]) {
      const orders = Object.assign(topics.get("orders") ?? {}, { partitions: 2 });
      Object.assign(orders, { bounds: [...(topics.get("orders")?.bounds ?? []), { oldest: 0, end: 0 }] });
    }
    expect(verifying(model).orders.skipped).toMatchObject([
      { result: "unknown", message: expect.stringContaining("partitions of orders from 1 on") },
    ]);
  });

  const withMail = (model: Model): void => {
    model.a.createTopic("mail");
    model.link.spec.topics = ["mail", "orders"];
  };

  test("a topic whose retention on the standby is not known is unknown", () => {
    const model = Model.protectingLog(withMail);
    const observe = model.b.observeBroker.bind(model.b);
    model.b.observeBroker = (requests) => {
      const facts = observe(requests);
      return { ...facts, topics: new Map(facts.topics).set("mail", { unknown: "No leader." }) };
    };
    expect(verifying(model).orders).toMatchObject({
      topics: [{ name: "orders" }],
      skipped: [{ result: "unknown", topic: "mail" }],
    });
  });

  test("one topic's diverted records excuse none that another lacks", () => {
    const model = Model.protectingLog(withMail);
    model.pods.keysRewritten = true;
    model.withUndelivered(9).pods.slowToRecover = false;
    model.run();
    expect(verifying(model).orders.diverted).toBe(9);
    expect(verifying(model, { topics: ["mail"] }).orders.diverted).toBe(0);
  });

  test("a transaction that was open throughout is listed as left out", () => {
    const { model, report, status } = verifying();
    const openTransactions = [{ partition: 0, ageMs: 600_000, transactionalId: "billing-1", timeoutMs: 900_000 }];
    Object.assign(model.a.topics.get("orders") ?? {}, { openTransactions });
    report();
    expect(status()?.notes).toEqual([expect.stringContaining("open in orders/0 on a")]);
  });
});

describe("a report by topic", () => {
  function lagging() {
    const sides: Groups[] = [];
    const model = Model.protectingLog((it) => {
      for (const name of ["mail", "payments"]) it.a.createTopic(name);
      it.link.spec.topics = ["mail", "orders", "payments"];
      sides.push(new Groups(it.a), new Groups(it.b));
      for (const side of sides) {
        side.add("quick", "orders", { positions: { "orders/0": side === sides[0] ? 90 : 80 } });
        side.add("slow", "orders", { positions: { "orders/0": 10 } });
      }
    });
    model.pods.stuck = true;
    model.a.append("payments", 7);
    model.a.append("orders", 2);
    return model;
  }

  test("has each topic's lag and each group's positions, worst first, and is gone with its request", () => {
    const model = lagging();
    ask(model, TOPIC_REPORT_ANNOTATION);
    expect(model.link.status?.topicReport).toMatchObject({
      topics: [
        { topic: "payments", from: "a", lagRecords: 7 },
        { topic: "orders", lagRecords: 2 },
        { topic: "mail", lagRecords: 0, lagSeconds: 0 },
      ],
      positions: [
        { group: "slow", topic: "orders", source: { unread: 92, offsets: [10] }, target: { unread: 90 } },
        { group: "quick", source: { unread: 12, offsets: [90] }, target: { unread: 20, offsets: [80] } },
      ],
      unknown: [],
    });
    ask(model, TOPIC_REPORT_ANNOTATION, { topics: ["o*"], groups: ["quick"] });
    expect(model.link.status?.topicReport).toMatchObject({
      topics: [{ topic: "orders" }],
      positions: [{ group: "quick" }],
    });
    model.link.metadata.annotations = {};
    model.tick();
    expect(model.link.status?.topicReport).toBeUndefined();
  });

  test("gives no figure while the source cannot be read", () => {
    const model = lagging();
    model.lose(model.a);
    ask(model, TOPIC_REPORT_ANNOTATION);
    const { topics = [], unknown } = model.link.status?.topicReport ?? {};
    expect(topics.map(({ lagRecords }) => lagRecords)).toEqual([undefined, undefined, undefined]);
    expect(unknown).toEqual([expect.stringContaining("a cannot be read")]);
  });
});
