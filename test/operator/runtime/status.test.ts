import { describe, expect, test } from "vitest";
import type { Condition } from "../../../crds/schema/common.ts";
import {
  buildConditions,
  type DecidedCondition,
  type Outcome,
  ready,
  stalled,
  waiting,
} from "../../../operator/decide/model/conditions.ts";
import { EventRecorder, transitions } from "../../../operator/runtime/events.ts";
import { writeDelayMs } from "../../../operator/runtime/status-writer.ts";
import { clientOf, eventually, mockApi, reply, silent } from "../../kube/mock-api.ts";

const fine = ready("Running", "Copying.");
const paused: Outcome = { state: "suspended", reason: "Paused", message: "Paused." };
const lag = (holds: boolean | undefined): DecidedCondition[] => [
  { type: "WithinObjective", holds, reason: "Lag", message: "" },
];

function build(
  outcome: Outcome,
  conditions: DecidedCondition[] = [],
  previous: Condition[] = [],
  ms = 1500,
): Condition[] {
  return buildConditions(outcome, conditions, { previous, generation: 3, now: new Date(ms) });
}

describe("conditions", () => {
  test.each([
    [fine, ["Ready=True"]],
    [waiting("Starting", ""), ["Ready=False", "Reconciling=True"]],
    [stalled("Broken", ""), ["Ready=False", "Stalled=True"]],
    [paused, ["Ready=False"]],
  ])("$state has the shape that kstatus reads", (outcome, expected) => {
    const conditions = build(outcome, [], build(stalled("Earlier", "")));
    expect(conditions.map(({ type, status }) => `${type}=${status}`)).toEqual(expected);
    for (const it of conditions) expect(it).toMatchObject({ reason: outcome.reason, observedGeneration: 3 });
  });

  test("lastTransitionTime moves with the status, not the reason", () => {
    const later = build(stalled("B", ""), lag(undefined), build(waiting("A", ""), lag(true)), 9000);
    expect(later.map(({ status, lastTransitionTime }) => [status, lastTransitionTime])).toEqual([
      ["False", "1970-01-01T00:00:01Z"],
      ["True", "1970-01-01T00:00:09Z"],
      ["Unknown", "1970-01-01T00:00:09Z"],
    ]);
  });

  test("a message is one bounded line", () => {
    expect(build(ready("A", "x\n".repeat(5000)))[0]?.message).toMatch(/^[x ]{1021}\.\.\.$/);
  });
});

describe("Events", () => {
  test.each([
    ["a good start", [], build(fine, lag(true)), ["Normal Running"]],
    ["a new message", build(fine), build(ready("Running", "Other.")), []],
    ["progress", build(fine), build(waiting("Moving", "")), ["Normal Moving"]],
    ["a stall", build(fine), build(stalled("Broken", "")), ["Warning Broken"]],
    ["a wait that becomes a stall", build(waiting("Down", "")), build(stalled("Down", "")), ["Warning Down"]],
    ["a pause that was asked for", build(fine), build(paused), ["Normal Paused"]],
    ["a finding that fails", build(fine, lag(true)), build(fine, lag(false)), ["Warning Lag"]],
    ["a finding that recovers", build(fine, lag(false)), build(fine, lag(true)), ["Normal Lag"]],
    ["a finding that is not known yet", build(fine), build(fine, lag(undefined)), []],
  ])("%s", (_, before, after, expected) => {
    const events = transitions(before, after);
    expect(events.map(({ warning, reason }) => `${warning ? "Warning" : "Normal"} ${reason}`)).toEqual(expected);
  });

  test("are written in order under valid names, and one that is refused stops no other", async () => {
    const api = await mockApi((_, response) => reply(response, {}, 403));
    const recorder = new EventRecorder(clientOf(api.url), silent);
    const metadata = {
      namespace: "shop",
      name: `${"a".repeat(199)}-${"b".repeat(53)}`,
      uid: "u",
      resourceVersion: "1",
      creationTimestamp: "",
    };
    recorder.record("Cluster", metadata, { reason: "First", message: "", warning: true });
    recorder.record("Cluster", metadata, { reason: "Second", message: "", warning: false });
    await eventually(() => expect(api.calls).toHaveLength(2));
    expect(api.calls[0]?.url.pathname).toBe("/api/v1/namespaces/shop/events");
    expect(api.calls.map(({ body }) => body)).toMatchObject([
      { reason: "First", type: "Warning", metadata: { name: expect.stringMatching(/^a{199}\.[0-9a-f]{1,53}$/) } },
      { reason: "Second", type: "Normal", involvedObject: { kind: "Cluster", uid: "u" } },
    ]);
  });
});

describe("status writes", () => {
  const written = { observedGeneration: 3, conditions: build(fine), state: "running", lagRecords: 1 };
  test.each([
    ["nothing", { absent: undefined }, 60_000, undefined],
    ["a figure", { lagRecords: 2 }, 4000, 6000],
    ["a figure, long after the last write", { lagRecords: 2 }, 11_000, 0],
    ["a message", { conditions: build(ready("Running", "Other.")) }, 4000, 6000],
    ["a reason", { conditions: build(ready("Other", "Copying.")) }, 0, 0],
    ["a state field", { state: "blocked" }, 0, 0],
    ["the generation", { observedGeneration: 4 }, 0, 0],
  ])("when %s changed", (_, change, sinceMs, delayMs) => {
    expect(writeDelayMs(written, sinceMs, { ...written, ...change }, ["state"])).toBe(delayMs);
  });
});
