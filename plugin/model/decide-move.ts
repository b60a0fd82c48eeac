import { unique } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { holds, isObserved, lastCondition, moveUnderWay } from "./resources.ts";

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

export type MoveDecision =
  | { do: "refuse"; why: string }
  /** `nothing`: it serves already. `follow`: the move has been asked for already. */
  | { do: "nothing" | "follow"; from: string; to: string }
  /** `force` goes on without the other side at the same epoch. `stay` calls off a move away from `to`. */
  | { do: "move" | "force" | "stay"; from: string; to: string; edit: MoveEdit };

/** The destination never depends on which side serves, so asking twice cannot move traffic back. */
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

  const [home, ...otherHomes] = unique(links.map((link) => link.spec.source));
  const choice = clusters.map((name) => `--to ${name}`).join(" or ");
  if (request.to === undefined && (otherHomes.length > 0 || !clusters.includes(home ?? "")))
    return refuse(`The plan's links do not tell which side is home. Pass ${choice}.`);
  const to = request.to ?? (request.verb === "failback" ? home : clusters.find((name) => name !== home));
  const from = clusters.find((name) => name !== to);
  if (!to || !from || !clusters.includes(to)) return refuse(`The plan has no cluster ${to}. Pass ${choice}.`);

  const outdated = spec.epoch < epoch || (isObserved(plan) && lastCondition(plan, "Ready")?.reason === "StaleManifest");
  if (spec.active === to && !outdated && !(spec.dryRun && spec.epoch > epoch)) {
    const going = spec.epoch > epoch || moveUnderWay(plan)?.to === to;
    const stuck = going || (serving === to && !holds(plan, "Ready"));
    if (stuck && request.force && spec.presumeLost !== from)
      return { do: "force", from, to, edit: { presumeLost: from, ...(spec.dryRun && { dryRun: null }) } };
    if (going) return { do: "follow", from, to };
    if (serving === to) return { do: "nothing", from, to };
  }

  const edit: MoveEdit = { active: to, epoch: Math.max(spec.epoch, epoch) + 1 };
  if (request.force || spec.presumeLost) edit.presumeLost = request.force ? from : null;
  // The last move's reason would otherwise be recorded as this one's.
  if (request.reason || spec.reason !== undefined) edit.reason = request.reason ?? null;
  if (spec.dryRun) edit.dryRun = null;
  return { do: serving === to ? "stay" : "move", from, to, edit };
}
