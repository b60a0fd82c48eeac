import { expect, test } from "vitest";
import { wantsColour } from "../../plugin/cli/terminal.ts";
import { livenessOf } from "../../plugin/model/liveness.ts";
import { type Report, reportsOf } from "../../plugin/model/report.ts";
import type { Snapshot } from "../../plugin/model/snapshot.ts";
import { renderChecks } from "../../plugin/render/checks.ts";
import { csvCell, historyOf, renderCsv } from "../../plugin/render/history.ts";
import { renderStatus } from "../../plugin/render/status.ts";
import { cluster, condition, lease, link, move, NOW, NOW_MS, plan, snapshot } from "./fixtures.ts";
import { plain } from "./harness.ts";

const reportOf = (given: Partial<Snapshot> = {}) => reportsOf(snapshot(given))[0] as Report;

test("a protected plan", () => {
  expect(plain(renderStatus(reportOf()))).toMatchInlineSnapshot(`
    "FailoverPlan dr/orders: PROTECTED
      Active        a, at epoch 1
      Ready         yes: a is serving.
      Planned move  yes: A planned move to b would work now.

    CLUSTER  ROLE     REGION    DRIVER  READY
    a        active   region-a  kafka   yes
    b        standby  region-b  kafka   yes

    LINK       DIRECTION  STATE    LAG      HEADROOM  RATE  CAPACITY
    orders-dr  a -> b     running  12 (1s)  6d23h     60/s  900/s

    Data at risk
      orders-dr: 12 records (1s)"
  `);
});

test.for<[string, Partial<Snapshot>]>([
  ["the operator has stopped", { operator: { state: "stopped", message: "Stopped." } }],
  ["nothing shows that the operator runs", { operator: { state: "unknown", message: "Perhaps." } }],
  ["the plan's edit is unseen", { plans: [plan({}, { observedGeneration: 0 })] }],
  ["a link's edit is unseen", { links: [link({}, { observedGeneration: 0 })] }],
  ["the figures are old", { nowMs: NOW_MS + 600_000 }],
])("nothing reads as healthy when %s", ([, given]) => {
  const text = plain(renderStatus(reportOf(given)));
  expect(text).toMatch(/: STALE[\s\S]*stale: it may be more now/);
  expect(text).not.toMatch(/PROTECTED|yes/);
  expect(plain(renderChecks(reportOf(given)))).toMatch(/would work is not known\.$/);
});

test.for([
  ["running", "NOT RESTORED YET"],
  ["restored", "RESTORED"],
] as const)("a rehearsal that is %s has no replica, and no move", ([state, word]) => {
  const rehearsal = link({ mode: "readReplica", restore: { prefix: "drill." } }, { mode: "readReplica", state });
  const text = plain(renderStatus(reportOf({ plans: [], links: [rehearsal] })));
  expect(text).toContain(`orders-dr: ${word}\n  Restore  beside the live topics, under the prefix drill.\n`);
  expect(text).toMatch(/\na +archive .*\nb +target /);
  expect(text).not.toMatch(/replica|Planned move|Active|Data at risk/);
});

test("an unknown lag is not zero, and a missing link is not protection", () => {
  const silent = link({}, { lagRecords: undefined, dataAtRisk: undefined });
  expect(plain(renderStatus(reportOf({ links: [silent] })))).toMatch(/orders-dr: unknown[\s\S]*cannot be measured/);
  expect(reportOf({ links: [] })).toMatchObject({
    health: "notProtected",
    unknown: ["ReplicationLink orders-dr was not found."],
  });
});

test("the operator's life is told by its Lease, or else by fresh figures", () => {
  const forbidden = { unknown: "Forbidden" };
  const states = [
    livenessOf({ value: [lease(5000)] }, [], NOW_MS),
    livenessOf({ value: [lease(60_000)] }, [link()], NOW_MS),
    livenessOf(forbidden, [link()], NOW_MS),
    livenessOf(forbidden, [link()], NOW_MS + 600_000),
  ];
  expect(states.map(({ state }) => state)).toEqual(["running", "stopped", "running", "unknown"]);
});

test("checks come with their cures, the links' conditions and the caveats", () => {
  const checks = [
    { name: "StandbyAnswers", result: "pass" as const },
    { name: "WorkloadsExist", result: "fail" as const, message: "Deploy it." },
    { name: "ClientsCanMove", result: "unknown" as const },
  ];
  const status = {
    checks,
    caveats: ["A move cannot stop root on a."],
    conditions: [condition("FailoverReady", false)],
  };
  expect(plain(renderChecks(reportOf({ plans: [plan({}, status)] })))).toMatchInlineSnapshot(`
    "FailoverPlan dr/orders: NOT PROTECTED

    Preflight
      pass     StandbyAnswers
      FAIL     WorkloadsExist  Deploy it.
      unknown  ClientsCanMove

    Link orders-dr
      pass  Ready
      pass  RecoveryPointMet

    Zone resilience (does not block a move)
      unknown  a  No audit has been reported.
      unknown  b  No audit has been reported.

    Caveats
      A move cannot stop root on a.

    A planned move would not work now. 2 checks did not pass."
  `);
});

test("the history merges moves and drills, and leaves an unknown count empty", () => {
  const past = { ...move(["Check"], { reason: "drill: audit" }), outcome: "completed" as const, endTime: NOW };
  const drills = [{ reason: "=1+1", until: NOW, startTime: "2026-03-02T00:00:00Z" }];
  expect(
    renderCsv(historyOf([plan({}, { history: [past] })], [link({}, { drills })])).join("\n"),
  ).toMatchInlineSnapshot(`
    "namespace,name,type,drill,epoch,from,to,reason,outcome,tookOver,startTime,endTime,writePause,stranded,recovered,lost,dataAtRisk,steps,resumeTime,resumedBecause,lagRecords,leastHeadroom,produceRate,capacity,predictedCatchUp,catchUp
    dr,orders-dr,pause,true,,,,'=1+1,underWay,,2026-03-02T00:00:00Z,,,,,,,,,,,,,,,
    dr,orders,planned,true,2,a,b,drill: audit,completed,false,2026-03-01T03:00:00Z,2026-03-01T03:00:00Z,,,,,,Check=2026-03-01T03:00:00.000Z,,,,,,,,"
  `);
});

test.for([
  ["=SUM(A1)", "'=SUM(A1)"],
  [" +1", "' +1"],
  ["-1", "'-1"],
  ["@x", "'@x"],
  ["a;=b", `"a;'=b"`],
  ['say "a,b"', '"say ""a,b"""'],
  ["eu-west", "eu-west"],
])("the CSV cell for %s is inert", ([text = "", cell]) => {
  expect(csvCell(text)).toBe(cell);
});

test("colour needs a terminal, and no NO_COLOR", () => {
  const cases = [wantsColour(true, {}), wantsColour(false, {}), wantsColour(true, { NO_COLOR: "1" })];
  expect(cases).toEqual([true, false, false]);
});

test("each caveat has a line of its own, however many sentences it has", () => {
  const caveats = ["It cannot restart Job x. Restart it yourself.", "it begins in lower case."];
  const conditions = [condition("Ready", true), condition("FailoverReady", true, "ChecksPass", "Fine.")];
  const report = reportOf({ plans: [plan({}, { conditions, caveats })] });
  expect(plain(renderChecks(report))).toContain(`Caveats\n  ${caveats.join("\n  ")}`);
  expect(plain(renderStatus(report))).not.toContain("Caveats");
  expect(plain(renderStatus(report))).toContain("Planned move  yes: Fine.\n");
});

test("conflicts need attention", () => {
  const conflicts = [{ message: "argocd scaled up Deployment x.", time: NOW }, { message: "flux scaled y to 0." }];
  const report = reportOf({ plans: [plan({}, { conflicts })] });
  for (const render of [renderStatus, renderChecks])
    expect(plain(render(report))).toContain(`argocd scaled up Deployment x. (last seen ${NOW})\n  flux scaled y to 0.`);
});

test("a side that is known to be down is not protection, whatever the plan last said", () => {
  const clusters = [cluster("a"), cluster("b", false)];
  expect([reportOf({ clusters }).health, reportOf({ clusters, plans: [] }).health]).toEqual([
    "notProtected",
    "notProtected",
  ]);
  expect(plain(renderChecks(reportOf({ clusters })))).toMatch(/would not work now\. No answer\.$/);
});

test("status and check show open risks apart from waived ones", () => {
  const risk = (subject: string, waived: boolean) => ({ reason: "UserLockedOut", subject, message: "Why.", waived });
  const report = reportOf({ plans: [plan({}, { risks: [risk("billing", false), risk("reports", true)] })] });
  for (const render of [renderStatus, renderChecks])
    expect(plain(render(report))).toContain(
      "A move would get this wrong\n  UserLockedOut billing: Why.\n\nWaived\n  UserLockedOut reports: Why.",
    );
});

test("a fault that fails several conditions of a link and of its plan is described once", () => {
  const fault = "b has a topic of that name.";
  const quoted = `ReplicationLink orders-dr: ${fault}`;
  const conditions = [
    condition("Ready", true, "Serving", `a is serving. Not ready to fail over: ${quoted}`),
    condition("FailoverReady", false, "LinkNotReady", quoted),
  ];
  const checks = [{ name: "LinksAreHealthy", result: "fail" as const, message: quoted }];
  const ofLink = ["Ready", "TopicsInSync"].map((type) => condition(type, false, "TopicOnBothSides", fault));
  const report = reportOf({ plans: [plan({}, { conditions, checks })], links: [link({}, { conditions: ofLink })] });
  for (const render of [renderStatus, renderChecks]) expect(plain(render(report)).split(fault)).toHaveLength(2);
});

test("a plan is not protected while a link still has stranded records to deliver", () => {
  const unaffected = { alreadyConsumed: 0, dropped: 0, skipped: 0, replacedTopics: 0, expiredUnconsumed: 0 };
  const records = { stranded: 3, recovered: 1, waiting: 2, ...unaffected };
  expect(reportOf({ links: [link({}, { records })] }).health).toBe("notProtected");
});

test("status names a topic pattern that matches nothing, which is no fault by itself", () => {
  const text = plain(renderStatus(reportOf({ links: [link({}, { unmatchedTopics: ["pay.*"] })] })));
  expect(text).toMatch(/: PROTECTED[\s\S]*Link orders-dr: No topic matches pay\.\* yet/);
});
