import { listed } from "../../common/text.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { paint } from "../cli/terminal.ts";
import { isForced, type MoveChange } from "../model/decide-move.ts";
import { isLost } from "../model/move-refusals.ts";
import type { Report } from "../model/report.ts";
import { dataAtRiskLines, riskSections, section } from "./status.ts";

/** What someone should know before they confirm a move. `context` names the Kubernetes cluster. */
export function briefing(plan: Plan, report: Report, change: MoveChange, context: string): string[] {
  const title = paint("strong", `${titleOf(change)}: plan ${report.namespace}/${report.name} in ${context}`);
  const effects = report.active === change.to ? [] : effectsOf(plan, report, change);
  const outlook = change.do === "stay" ? [] : [...riskSections(report), ...section("Caveats", report.caveats)];
  const warnings = warningsOf(plan, report, change).map((text) => paint("warn", text));
  return [title, ...effects, ...outlook, ...section("Warnings", warnings)];
}

function titleOf(change: MoveChange): string {
  const { from, to } = change;
  switch (change.do) {
    case "move":
      return `${isForced(change) ? "FORCED" : "Planned"} move from ${from} to ${to}`;
    case "force":
      return `FORCED: go on to ${to} without ${from}`;
    case "stay":
      return `Stay on ${to}, calling off any move to ${from}${isForced(change) ? `, and go on without ${from}` : ""}`;
  }
}

/** What the move does to the application's writes and records. */
function effectsOf(plan: Plan, report: Report, change: MoveChange): string[] {
  const { from } = change;
  const uncopied = report.links.filter(({ mode }) => mode === "metadataOnly").map(({ name }) => name);
  const leftBehind =
    uncopied.length > 0 ? `The records of ${listed(uncopied)} stay on ${from}, for you to drain.` : undefined;
  if (isForced(change)) {
    const stranded = `What has not been copied stays on ${from}. It is recovered if ${from} returns before it expires.`;
    return [
      `  ${leftBehind ?? stranded}`,
      `  Until ${from} can be fenced, clients that still reach it can write there.`,
      ...section("Data at risk", dataAtRiskLines(report)),
    ];
  }
  return [
    `  Writes pause while ${from} is drained. ${leftBehind ?? "Nothing is left behind."}`,
    `  If it has not reached Promote within ${plan.spec.moveTimeout}, it is undone.`,
    ...section(leftBehind ? "Data at risk" : "To copy first", dataAtRiskLines(report)),
  ];
}

function warningsOf(plan: Plan, report: Report, change: MoveChange): string[] {
  const { from, to } = change;
  const { stale, unknown, sides, failoverReady } = report;
  const isNewMove = change.do === "move";
  const [fromReady, toReady] = [from, to].map((name) => sides.find((side) => side.name === name)?.ready);
  const warnings = [...stale, ...unknown];
  if (plan.spec.dryRun) warnings.push("The plan has dryRun set. This removes it.");
  if (isNewMove && plan.status?.move?.to === from) warnings.push(lastMoveWarning(report, from));
  if (isForced(change)) {
    // The plugin never dials a broker, and a Cluster stays Ready until the operator's requests to it time out.
    if (isNewMove && fromReady?.status === "True" && stale.length === 0 && !isLost(report, from))
      warnings.push(
        `The operator has not reported ${from} as down, though an outage takes some seconds to show. If ${from} is up, a move without --force leaves nothing behind.`,
      );
    if (toReady?.status === "False") warnings.push(`${to} is not ready either: ${toReady.message}`);
  } else if (isNewMove && failoverReady?.status !== "True") {
    warnings.push(`The move will wait in Check: ${failoverReady?.message ?? "the plan is not ready."}`);
  }
  return warnings;
}

/** For a move away from `serving` while the move to it is still in the status. */
function lastMoveWarning({ move }: Report, serving: string): string {
  return move
    ? `${serving} has taken over, so it is too late to call that move off. This is a second one.`
    : `The move to ${serving} is complete, with some steps still pending. This is a new move.`;
}
