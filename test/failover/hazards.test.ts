import { describe, expect, test } from "vitest";
import type { BrokerErrorCode } from "../../brokers/api/model/errors.ts";
import type { Refusal } from "../../brokers/api/pipe/sink.ts";
import { LINK_STATES, type LinkState } from "../../crds/schema/link-status.ts";
import { stalled, waiting } from "../../operator/decide/model/conditions.ts";
import type { Side } from "../../operator/decide/model/side.ts";
import type { Snapshot } from "../../pod-contract/progress.ts";
import { Model } from "./model.ts";

const FORCED = { active: "b", epoch: 2, presumeLost: "a" };
const PLAN = "plan/dr/orders";

/** The pod reports this once, and is then left as it is. */
function report(model: Model, change: (snapshot: Snapshot) => Partial<Snapshot>): void {
  const { progress } = model.b;
  const put = progress.set.bind(progress);
  progress.set = (key, entry) =>
    put(key, { ...entry, value: { ...(entry.value as Snapshot), ...change(entry.value as Snapshot) } });
}

const troubled =
  (code: BrokerErrorCode, side: "source" | "target" = "target") =>
  (model: Model) =>
    report(model, () => ({ trouble: { side, code, message: "Trouble." } }));

const blocked = (reason: Refusal["reason"]) => (model: Model) =>
  report(model, ({ partitions }) => ({
    partitions: Object.fromEntries(
      Object.entries(partitions).map(([id, it]) => [id, { ...it, blocked: { offset: it.next, reason } }]),
    ),
  }));

const sourceUnusable = (problem: Side["problem"]) => (model: Model) => {
  const observe = model.a.observe.bind(model.a);
  model.a.observe = (interests) => ({ ...observe(interests), facts: undefined, problem });
  model.a.up = false;
};

/** No standby that replicator pods copy is ever in these. */
const ELSEWHERE = ["metadataOnly", "restored", "disconnected"];

const INTO_STATE: Partial<Record<LinkState, (model: Model) => void>> = {
  running: () => {},
  corruptSegment: blocked("corruptSegment"),
  paused: (model) => model.editLink({ paused: { reason: "maintenance" } }),
  starting: (model) => report(model, () => ({ measures: undefined })),
  sealed(model) {
    model.lets = (action) => !(action.do === "revoke" && action.on === "b");
    model.edit({ active: "b", epoch: 2 });
  },
  unknown(model) {
    model.lets = (action) => action.do !== "apply";
    for (const key of model.a.objects.keys()) if (key.startsWith("StatefulSet")) model.a.objects.delete(key);
  },
  throttled: troubled("throttled"),
  unavailable: (model) => model.lose(model.a),
  rejectedRecord: blocked("rejectedRecord"),
  recordTooLarge: blocked("recordTooLarge"),
  tlsFailed: sourceUnusable(stalled("TlsFailed", "Untrusted.")),
  redirectRefused: troubled("redirectRefused"),
  authFailed: sourceUnusable(stalled("AuthFailed", "Wrong password.")),
  forbidden: troubled("forbidden"),
  sourceMissing: (model) => model.a.topics.delete("orders"),
  targetMissing: troubled("topicMissing"),
  sourceReplaced(model) {
    model.a.createTopic("orders");
    model.a.append("orders", 100);
  },
  targetReplaced: (model) => model.b.createTopic("orders"),
  targetHasRemoteChildren: troubled("wouldLoop"),
  destinationRefused: sourceUnusable(stalled("DestinationRefused", "Not allowed.")),
  nodeInsecure: sourceUnusable(stalled("NodeInsecure", "Security is off.")),
  credentialUnreadable: sourceUnusable(waiting("SecretMissing", "No Secret.")),
  remoteMissing: sourceUnusable(waiting("ClusterMissing", "No Cluster.")),
  refused: troubled("refused"),
};

test.each(LINK_STATES.filter((it) => !ELSEWHERE.includes(it)))(
  "a forced move completes from a link that is %s",
  (state) => {
    const model = Model.protecting();
    INTO_STATE[state]?.(model);
    model.run(60);
    expect(model.link.status?.state).toBe(state);
    model.lets = () => true;
    model.lose(model.a);
    model.settle(FORCED);
    expect([model.outcome?.state, model.b.may("shop", "write", "orders"), model.b.scaleOf("worker")]).toEqual([
      "ready",
      true,
      3,
    ]);
  },
);

test("the application is let in only once the replicator can neither write nor read there", () => {
  const model = Model.protectingLog();
  const held = () => model.b.rightsOf(/^repl-from-a/).filter((right) => right.endsWith("orders"));
  expect(held()).toEqual(["read orders", "write orders"]);
  model.lets = (action) => {
    if (action.do === "revoke") action.grants = action.grants.filter(({ right }) => right !== "read");
    return true;
  };
  model.lose(model.a);
  model.settle(FORCED);
  expect([held(), model.step, model.b.may("shop", "write", "orders")]).toEqual([["read orders"], "Seal", false]);
  model.lets = () => true;
  model.runUntil(() => model.b.may("shop", "write", "orders"));
  expect(held()).toEqual([]);
});

test("where the dispatch backlog is hidden, the plan says that a drain would go by quiet", () => {
  const model = Model.protecting();
  expect(model.caveats).toContain("would wait for quiet");
  model.pods.measures = { backlog: { records: 0, nodes: 1 } };
  model.run(4);
  expect(model.caveats).not.toContain("would wait for quiet");
});

test.each(["a", "b"] as const)("the higher epoch wins over a later write of a lower one to %s", (side) => {
  const model = Model.protecting();
  const old = model.a.control.get(PLAN)?.value as object;
  model.settle({ active: "b", epoch: 2 });
  model[side].perform({ do: "journal", on: side, key: PLAN, value: { ...old, revision: 1000 } }, 1_000_000);
  model.run();
  expect(model.writable()).toEqual(["b"]);
  expect(model[side].control.get(PLAN)?.value).toMatchObject({ epoch: 2, serving: "b" });
});

const ending = (model: Model) => ({
  writable: model.writable(),
  scales: [model.a.scaleOf("worker"), model.b.scaleOf("worker")],
  records: [model.a.end("orders"), model.b.end("orders")],
  link: [model.link.status?.direction, model.link.status?.state],
  history: model.plan.status?.history?.map(({ epoch, outcome }) => [epoch, outcome]),
  ready: model.failoverReady?.holds,
});

describe.each([
  ["a queue", () => Model.protecting()],
  ["a log", () => Model.protectingLog()],
])("on %s", (_, protecting) => {
  test("three moves by the same edit never leave two writers", () => {
    const model = protecting();
    model.lets = () => {
      expect(model.writable().length).toBeLessThan(2);
      return true;
    };
    for (const [index, active] of ["b", "a", "b"].entries()) {
      model.settle({ active, epoch: index + 2 });
      expect([model.writable(), model.failoverReady?.holds]).toEqual([[active], true]);
    }
  });

  test.each(["planned", "forced"])("a %s move ends the same whichever action the operator dies before", (kind) => {
    const start = protecting();
    /** The rest of that round's actions are lost, and so is every status. */
    function move(dieAt: number) {
      const model = start.copy();
      let [actions, dead] = [0, false];
      model.lets = () => {
        dead ||= actions++ === dieAt;
        return !dead;
      };
      const runUntil = (isSo: () => unknown) =>
        model.runUntil(() => {
          if (dead) [model.plan.status, model.link.status, dead] = [undefined, undefined, false];
          return isSo();
        });
      if (kind === "forced") model.lose(model.a);
      model.edit(kind === "forced" ? FORCED : { active: "b", epoch: 2 });
      runUntil(() => model.step === "Protect");
      model.revive(model.a);
      runUntil(() => model.plan.status?.history && model.failoverReady?.holds);
      return { actions, ending: ending(model) };
    }
    const undisturbed = move(-1);
    expect(undisturbed.ending).toMatchObject({ writable: ["b"], scales: [0, 3], history: [[2, "completed"]] });
    for (let dieAt = 0; dieAt < undisturbed.actions; dieAt++)
      expect(move(dieAt).ending, `at action ${dieAt}`).toEqual(undisturbed.ending);
  });
});

test("a move goes on though its status is overwritten at every step", () => {
  const model = Model.protecting();
  const [stale, undisturbed] = [model.plan.status, model.copy()];
  undisturbed.settle({ active: "b", epoch: 2 });
  model.edit({ active: "b", epoch: 2 });
  for (let tick = 0; tick < 80; tick++) {
    [model.plan.status, model.link.status] = [tick % 2 === 0 ? stale : {}, {}];
    model.tick();
  }
  expect(ending(model)).toEqual(ending(undisturbed));
});

test("resources restored without their status read the serving side from the brokers, and change nothing", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  const before = ending(model);
  [model.plan.status, model.link.status] = [undefined, undefined];
  model.transcript();
  model.run();
  expect([model.plan.status?.active, model.link.spec.source, ending(model)]).toEqual(["b", "a", before]);
  expect(model.transcript()).not.toMatch(/^ {2}/m);
});
