import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { unique } from "../../common/collections.ts";
import { operatorMetrics } from "../../operator/metrics/registry.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import { ensureTools } from "../sandbox/tools.ts";
import { cachesOf } from "./scene.ts";
import { DASHBOARD, RULE_GROUPS, RULES } from "./shipped.ts";
import { REIGNS, STORIES } from "./stories.ts";

const ALERTS = RULES.filter(({ alert }) => alert);
const PANELS = DASHBOARD.panels.filter(({ type }) => type !== "row");
const read = (path: string): string => readFileSync(inRepository(path), "utf8");
const metricsIn = (text: string): string[] => unique(text.match(/\bunderstudy_\w+/g) ?? []).sort();

test("each alert has a story in which it fires, and one in which it nearly does", () => {
  const stories = [...Object.values(STORIES), ...Object.values(REIGNS)];
  const names = ALERTS.map(({ alert }) => alert?.replace(/^Understudy/, "")).sort();
  expect(unique(stories.flatMap(({ fires = {} }) => Object.keys(fires))).sort()).toEqual(names);
  expect(unique(stories.flatMap(({ spares = [] }) => spares)).sort()).toEqual(names);
});

test("each alert links to a runbook entry with its severity, its delay, a command and a cure", () => {
  const sections = read("docs/alerts.md").split(/^#+ /m);
  const entries = sections.filter((section) => section.startsWith("Understudy"));
  expect(entries.map((entry) => entry.split("\n")[0])).toEqual(ALERTS.map(({ alert }) => alert));
  for (const [index, { alert, labels, annotations, for: delay }] of ALERTS.entries()) {
    const parts = `\\*\\*${labels?.severity}, after ${delay}\\..*\\*\\*Run\\*\\* \`kubectl.*\\*\\*To end it`;
    expect(entries[index]).toMatch(new RegExp(parts, "is"));
    expect(annotations?.runbook_url).toBe(`docs/alerts.md#${alert?.toLowerCase()}`);
  }
});

test("the manual lists every metric, the alerts read only the operator's, and the dashboard none that is not there", () => {
  const replica = { leading: () => true, settled: () => true, region: undefined, nowMs: Date.now };
  const [operator = [], replicator = []] = [
    operatorMetrics(cachesOf({}), replica),
    new ReplicatorMetrics().registry,
  ].map((registry) => registry.getMetricsAsArray().map(({ name }) => name));
  const all = [...operator, ...replicator].sort();
  expect(metricsIn(read("docs/monitoring.md"))).toEqual(all);
  expect(operator).toEqual(expect.arrayContaining(metricsIn(RULES.map(({ expr }) => expr).join(" "))));
  expect(all).toEqual(expect.arrayContaining(metricsIn(JSON.stringify(DASHBOARD))));
});

test("no panel shows an unknown figure as zero, or as the last that was known", () => {
  for (const { title, type, fieldConfig, targets = [] } of PANELS) {
    expect(fieldConfig?.defaults.noValue, title).toMatch(/^(unknown|none reported)$/);
    expect(JSON.stringify(targets), title).not.toMatch(/vector\(|last_over_time/);
    const showsGaps =
      type === "stat" ? targets.every((it) => it.instant) : fieldConfig?.defaults.custom?.spanNulls === false;
    expect(showsGaps, title).toBe(true);
  }
});

test("the chart offers the same rules and dashboard, with the runbook's address", async () => {
  const dir = mkdtempSync(join(tmpdir(), "understudy-helm-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const { binDir } = await ensureTools(dir, console.error);
  const runbookUrl = "https://example.com/alerts";
  const monitoring = { rules: { enabled: true, labels: { team: "sre" }, runbookUrl }, dashboard: { enabled: true } };
  const only = ["prometheusrule", "dashboard"].map((name) => `--show-only=templates/${name}.yaml`);
  const helm = [join(binDir, "helm"), "template", inRepository("charts/understudy"), "--values=-", ...only];
  const rendered = await run(helm, { stdin: JSON.stringify({ monitoring }), env: { KUBECONFIG: "/dev/null" } });
  const [rule, configMap] = loadAll(rendered) as { data?: Record<string, string> }[];
  const groups = JSON.parse(JSON.stringify(RULE_GROUPS).replaceAll("docs/alerts.md#", `${runbookUrl}#`));
  expect(rule).toMatchObject({ kind: "PrometheusRule", metadata: { labels: { team: "sre" } }, spec: { groups } });
  expect(configMap).toMatchObject({ metadata: { labels: { grafana_dashboard: "1" } } });
  expect(JSON.parse(configMap?.data?.["understudy.json"] ?? "")).toEqual(DASHBOARD);
}, 600_000); // The first run installs Helm.
