import { listed } from "../../common/text.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { paint } from "../cli/terminal.ts";
import type { MoveDecision } from "../model/decide-move.ts";
import { isDown, type Report } from "../model/report.ts";
import { dataAtRiskLines, riskSections, section } from "./status.ts";

export type Change = Extract<MoveDecision, { edit: unknown }>;

/** What someone should know before they confirm a move. */
export function briefing(plan: Plan, report: Report, change: Change, context: string): string[] {
  const { from, to, edit } = change;
  const forced = edit.presumeLost === from;
  const titles = {
    move: `${forced ? "FORCED" : "Planned"} move from ${from} to ${to}`,
    force: `FORCED: go on to ${to} without ${from}`,
    stay: `Stay on ${to}, calling off any move to ${from}${forced ? `, and go on without ${from}` : ""}`,
  };
  const lines = [paint("strong", `${titles[change.do]}: plan ${report.namespace}/${report.name} in ${context}`)];
  const uncopied = report.links.filter(({ mode }) => mode === "metadataOnly").map(({ name }) => name);
  const staying = uncopied.length > 0 && `The records of ${listed(uncopied)} stay on ${from}, for you to drain.`;
  if (report.active !== to && forced) {
    lines.push(
      `  ${staying || `What has not been copied stays on ${from}. It is recovered if ${from} returns before it expires.`}`,
      `  Until ${from} can be fenced, clients that still reach it can write there.`,
      ...section("Data at risk", dataAtRiskLines(report)),
    );
  } else if (report.active !== to) {
    lines.push(
      `  Writes pause while ${from} is drained. ${staying || "Nothing is left behind."}`,
      `  If it has not reached Promote within ${plan.spec.moveTimeout}, it is undone.`,
      ...section(staying ? "Data at risk" : "To copy first", dataAtRiskLines(report)),
    );
  }
  const warnings = warningsOf(plan, report, change).map((text) => paint("warn", text));
  const outlook = change.do === "stay" ? [] : [...riskSections(report), ...section("Caveats", report.caveats)];
  return [...lines, ...outlook, ...section("Warnings", warnings)];
}

function warningsOf(plan: Plan, report: Report, { from, to, edit, do: action }: Change): string[] {
  const { stale, unknown, sides, failoverReady } = report;
  const warnings = [...stale, ...unknown];
  const ready = (name: string) => sides.find((side) => side.name === name)?.ready;
  if (plan.spec.dryRun) warnings.push("The plan has dryRun set. This removes it.");
  if (action === "move" && plan.status?.move?.to === from)
    warnings.push(`${from} has taken over, so it is too late to call that move off. This is a second one.`);
  if (edit.presumeLost === from) {
    if (ready(from)?.status === "True" && stale.length === 0 && action === "move")
      warnings.push(`${from} still answers. Without --force, nothing would be left behind.`);
    if (ready(to)?.status === "False") warnings.push(`${to} is not ready either: ${ready(to)?.message}`);
  } else if (action === "move" && failoverReady?.status !== "True") {
    warnings.push(`The move will wait in Check: ${failoverReady?.message ?? "the plan is not ready."}`);
  }
  return warnings;
}

export function isLost({ sides, active, failoverReady }: Report, name: string): boolean {
  const unreachable = name === active ? "ActiveUnreachable" : "StandbyUnreachable";
  return isDown(sides.find((side) => side.name === name)) || failoverReady?.reason === unreachable;
}

/** Whether a forced move would keep the side that is down, and go on without the one that may be all that is left. */
export function givesUpSurvivor(report: Report, { from, to, edit }: Change): boolean {
  return edit.presumeLost === from && isLost(report, to) && !isLost(report, from);
}

/** A planned move that could only wait for its timeout, or start later with nobody watching. */
export function hopeless(report: Report, change: Change, operatorStopped: boolean, forced: string): string | undefined {
  if (change.do !== "move" || change.edit.presumeLost === change.from) return undefined;
  if (operatorStopped) return `${report.stale[0]} Start it first, or the move would begin unattended.`;
  const silent = report.sides.filter(({ ready }) => ready?.status === "False").map(({ name }) => name);
  const reason = report.failoverReady?.reason;
  const why = (name: string): string | undefined =>
    (report.sides.find((side) => side.name === name && silent.includes(name))?.ready ?? report.failoverReady)?.message;
  if (silent.includes(change.to) || reason === "StandbyUnreachable")
    return `${change.to} cannot take over. ${why(change.to)}`;
  if (silent.includes(change.from) || reason === "ActiveUnreachable")
    return `A planned move needs ${change.from}. ${why(change.from)} If ${change.from} is lost, run: ${forced}`;
  return undefined;
}
