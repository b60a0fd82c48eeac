import type { MoveChange } from "./decide-move.ts";
import { isDown, type Report } from "./report.ts";
import { hasReason } from "./resources.ts";

/** Commands that a refusal may suggest, ready to paste. */
export interface Alternatives {
  /** The same move, with --force. */
  forced: string;
  /** A forced move to the side that this move would leave. */
  forcedBack: string;
}

/** Whether the side's Cluster or the plan says that it is down. A user may have the right to read only the plan. */
export function isLost({ sides, active, failoverReady }: Report, name: string): boolean {
  const unreachable = name === active ? "ActiveUnreachable" : "StandbyUnreachable";
  return isDown(sides.find((side) => side.name === name)) || hasReason(failoverReady, unreachable);
}

/**
 * Refuses a forced move that would go to the side that is down, and give up the one that may be all that is left.
 * `isExplicit` is true if the user named the destination. That overrides a status which is known to be stale.
 */
export function forcedMoveRefusal(
  report: Report,
  { from, to }: MoveChange,
  isExplicit: boolean,
  { forcedBack }: Alternatives,
): string | undefined {
  if (!isLost(report, to) || isLost(report, from)) return undefined;
  if (isExplicit && report.stale.length > 0) return undefined;
  const refusal = `This would go on without ${from}, but it is ${to} that is not ready.`;
  const servesUndisturbed = report.active === from && !report.move && report.ready?.status === "True";
  if (!servesUndisturbed) return `${refusal} If ${to} is lost, run: ${forcedBack}`;
  return `${refusal} ${from} is serving, so nothing needs forcing. Once ${to} is back, move to it without --force.`;
}

/** Refuses a planned move that could only wait for its timeout, or would start later with nobody watching. */
export function plannedMoveRefusal(
  report: Report,
  { from, to, do: action }: MoveChange,
  operatorStopped: boolean,
  { forced }: Alternatives,
): string | undefined {
  if (action !== "move") return undefined;
  // A stopped operator is always the first cause of staleness.
  if (operatorStopped) return `${report.stale[0]} Start it first, or the move would begin unattended.`;
  if (isLost(report, to)) return `${to} cannot take over. ${whyLost(report, to)}`;
  if (!isLost(report, from)) return undefined;
  return `A planned move needs ${from}. ${whyLost(report, from)} If ${from} is lost, run: ${forced}`;
}

function whyLost({ sides, failoverReady }: Report, name: string): string | undefined {
  const side = sides.find((it) => it.name === name);
  return (isDown(side) ? side?.ready : failoverReady)?.message;
}
