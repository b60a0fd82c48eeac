import { unique } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { conditionOf, hasReason, isTrue, lastCondition, moveUnderWay } from "./resources.ts";

export interface MoveRequest {
  verb: "failover" | "failback";
  to?: string;
  force?: boolean;
  reason?: string;
}

/** A merge patch of the plan's spec: null removes a field. */
export interface MoveEdit {
  active?: string;
  epoch?: number;
  presumeLost?: string | null;
  reason?: string | null;
  dryRun?: null;
}

/**
 * An edit that makes `to` the serving side.
 * - `move` asks for a new move, at the next epoch.
 * - `force` lets a move or a plan that is stuck go on without `from`, at the same epoch.
 * - `stay` calls off a move away from `to`, which still serves.
 */
export interface MoveChange {
  do: "move" | "force" | "stay";
  from: string;
  to: string;
  edit: MoveEdit;
}

export type MoveDecision =
  | MoveChange
  | { do: "refuse"; why: string }
  /** `nothing`: `to` serves already. `follow`: the spec already asks for the move. */
  | { do: "nothing" | "follow"; from: string; to: string };

export function isForced({ edit, from }: MoveChange): boolean {
  return edit.presumeLost === from;
}

/**
 * What `failover` or `failback` should do to a plan. Without --to, failback goes to the links' `spec.source`, called
 * home, and failover to the other side. The destination never depends on which side serves, so running a command twice
 * cannot move traffic back.
 */
export function decideMove(plan: Plan, links: Link[], request: MoveRequest): MoveDecision {
  const { spec, status = {} } = plan;
  const { active: serving, epoch, clusters = [] } = status;
  const refuse = (why: string): MoveDecision => ({ do: "refuse", why });
  if (plan.metadata.deletionTimestamp) return refuse("The plan is being deleted.");
  if (spec.released) return refuse("The plan is released, so it moves nothing. Remove spec.released first.");
  if (serving === undefined || epoch === undefined || clusters.length !== 2) {
    const why = lastCondition(plan, "Ready")?.message ?? "The operator has not seen it.";
    return refuse(`The plan has not started, so it cannot move anything. ${why}`);
  }

  const choice = clusters.map((name) => `--to ${name}`).join(" or ");
  const to = request.to ?? usualDestination(request.verb, links, clusters);
  if (to === undefined) return refuse(`The plan's links do not tell which side is home. Pass ${choice}.`);
  const from = clusters.find((name) => name !== to);
  if (!from || !clusters.includes(to)) return refuse(`The plan has no cluster ${to}. Pass ${choice}.`);

  const specIsOutdated = spec.epoch < epoch || hasReason(conditionOf(plan, "Ready"), "StaleManifest");
  const specIsRehearsal = spec.dryRun && spec.epoch > epoch;
  if (spec.active === to && !specIsOutdated && !specIsRehearsal) {
    const isMoving = spec.epoch > epoch || moveUnderWay(plan)?.to === to;
    const mayBeStuck = isMoving || (serving === to && !isTrue(plan, "Ready"));
    if (mayBeStuck && request.force && spec.presumeLost !== from)
      return { do: "force", from, to, edit: { presumeLost: from, ...(spec.dryRun && { dryRun: null }) } };
    if (isMoving) return { do: "follow", from, to };
    if (serving === to) return { do: "nothing", from, to };
  }

  const edit: MoveEdit = { active: to, epoch: Math.max(spec.epoch, epoch) + 1 };
  if (request.force || spec.presumeLost) edit.presumeLost = request.force ? from : null;
  // The last move's reason would otherwise be recorded as this move's.
  if (request.reason || spec.reason !== undefined) edit.reason = request.reason ?? null;
  if (spec.dryRun) edit.dryRun = null;
  return { do: serving === to ? "stay" : "move", from, to, edit };
}

/** Undefined unless all the links have the same source, and it is one of the plan's clusters. */
function usualDestination(verb: MoveRequest["verb"], links: Link[], clusters: string[]): string | undefined {
  const [home, ...otherHomes] = unique(links.map((link) => link.spec.source));
  if (home === undefined || otherHomes.length > 0 || !clusters.includes(home)) return undefined;
  return verb === "failback" ? home : clusters.find((name) => name !== home);
}
