import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { operatorMetrics } from "../../operator/metrics/registry.ts";
import { findPrometheus } from "../sandbox/tools/prometheus.ts";
import { inputSeries, testRules } from "./promtool.ts";
import { cachesOf, type Scene } from "./scene.ts";
import { LAST_MINUTE, REIGNS, STORIES, type Story } from "./stories.ts";

const { command: promtool = "", missing } = await findPrometheus("promtool");

/** Gives the rules that look back something to see. */
const HEALTHY_MINUTES = 6;

/** The operator's own /metrics, so that the rules are tested on the series that it really exports. */
function page(scenes: Record<string, Scene>, minute: number, leads: boolean): Promise<string> {
  const replica = { leading: () => leads, settled: () => true, region: "us-east", nowMs: () => minute * 60_000 };
  return operatorMetrics(cachesOf(scenes), replica).metrics();
}

function expectation(namespace: string, { fires = {} }: Pick<Story, "fires">, minute: number): object {
  return {
    expr: `count by (alertname) (ALERTS{alertstate="firing",namespace="${namespace}"})`,
    eval_time: `${HEALTHY_MINUTES + minute}m`,
    exp_samples: Object.entries(fires)
      .filter(([, [from, until = Number.POSITIVE_INFINITY]]) => from <= minute && minute < until)
      .map(([alert]) => ({ labels: `{alertname="Understudy${alert}"}`, value: 1 })),
  };
}

// Each story has a namespace, and they are told at once, because starting promtool is most of the cost.
test.concurrent.for(Object.entries(REIGNS))(
  "every alert fires once, when it should and only then, under %s",
  async ([, reign], { skip }) => {
    skip(missing !== undefined, missing);
    const stories = Object.entries(STORIES);
    const scrapes = await Promise.all(
      range(-HEALTHY_MINUTES, LAST_MINUTE + 1).map(async (minute) => {
        const scenes = Object.fromEntries(stories.map(([name, { at }]) => [name, (minute >= 0 && at(minute)) || {}]));
        const leader = reign.leader(minute);
        return {
          positionSyncer: await page(scenes, minute, false),
          ...(leader !== undefined && { [`leader-${leader}`]: await page(scenes, minute, true) }),
        };
      }),
    );
    const expectations = range(0, LAST_MINUTE + 1).flatMap((minute) => [
      expectation("", reign, minute),
      ...stories.map(([name, story]) => expectation(name, story, minute)),
    ]);
    const group = { input_series: inputSeries(scrapes), promql_expr_test: expectations };
    expect(await testRules(promtool, group)).toContain("SUCCESS");
  },
);

test.concurrent("an operator that is not scraped at all has no leader", async ({ skip }) => {
  skip(missing !== undefined, missing);
  const alerts = expectation("", { fires: { NoLeader: [0] } }, 0);
  expect(await testRules(promtool, { input_series: [], promql_expr_test: [alerts] })).toContain("SUCCESS");
});

test.concurrent("old losses do not alert, and a new one does for an hour", async ({ skip }) => {
  skip(missing !== undefined, missing);
  const input_series = [
    { series: "understudy_reporting", values: "1x75" },
    { series: 'understudy_link_records{namespace="dr",name="x",outcome="dropped"}', values: "5x9 6x65" },
  ];
  const story: Pick<Story, "fires"> = { fires: { RecordsDropped: [11 - HEALTHY_MINUTES, 70 - HEALTHY_MINUTES] } };
  const promql_expr_test = range(0, 68).map((minute) => expectation("dr", story, minute));
  expect(await testRules(promtool, { input_series, promql_expr_test })).toContain("SUCCESS");
});

test.concurrent("an alert names its link, its figure and its runbook entry, and no pod", async ({ skip }) => {
  skip(missing !== undefined, missing);
  const leader = await page({ dr: { lag: 90 } }, 0, true);
  const alert = {
    exp_labels: { namespace: "dr", name: "orders-dr", severity: "critical" },
    exp_annotations: {
      summary: "The lag is above the recovery point objective.",
      description: "Link dr/orders-dr is 1m 30s behind.",
      runbook_url: "docs/alerts.md#understudyrecoverypointmissed",
    },
  };
  const group = {
    input_series: inputSeries(Array(3).fill({ leader })),
    alert_rule_test: [{ eval_time: "2m", alertname: "UnderstudyRecoveryPointMissed", exp_alerts: [alert] }],
  };
  expect(await testRules(promtool, group)).toContain("SUCCESS");
});
