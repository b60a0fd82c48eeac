import { type Outcome, stalled, suspended, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { denies } from "../../model/grants.ts";
import { hasUser } from "../../model/side.ts";
import { rightsToGive } from "../acls/mirror.ts";
import { movesWith } from "../acls/rights.ts";
import { planScope } from "../acls/scope.ts";
import { isStale, itemsOn } from "../record.ts";
import { type PlanView, standbySide } from "../view.ts";

/** A stale manifest has the wrong side for the standby. */
function asksForRelease({ plan, record }: PlanView): boolean {
  return plan.spec.released && (record.released ?? !(plan.spec.dryRun || isStale(plan, record)));
}

/** A move, or what it owes, comes first: its fence is what keeps the stranded records whole. */
export function isReleased(view: PlanView): true | undefined {
  return (asksForRelease(view) && !view.record.move) || undefined;
}

/** The users that the plan made on the standby. Those on the serving side are in use, as is one with other topics. */
export function removeClients(view: PlanView): Action[] {
  const { name: on, facts } = standbySide(view);
  if (!view.record.released || !facts || !view.current.has(on)) return [];
  const topics = planScope(view);
  const elsewhere = facts.rights.grants.filter((grant) => !denies(grant) && !movesWith(topics, grant));
  return itemsOn(view.record.created, on)
    .filter((username) => hasUser(facts, username) && !elsewhere.some(({ user }) => user === username))
    .map((username) => ({ do: "deleteUser", on, username }));
}

export function releaseOutcome(view: PlanView): Outcome | undefined {
  const { record } = view;
  if (!asksForRelease(view)) return undefined;
  if (record.move) {
    const cure = "Let it finish or, if a cluster is gone for good, delete the plan as it is.";
    return stalled(
      "MoveUnfinished",
      `The move of epoch ${record.move.epoch} is not over, so nothing is released. ${cure}`,
    );
  }
  const standby = standbySide(view);
  const left = rightsToGive(view, standby).length + removeClients(view).length;
  if (!record.released || !standby.facts || left > 0)
    return waiting("Releasing", `Lifting the fence on ${standby.name}. ${standby.problem?.message ?? ""}`.trim());
  const message = `${standby.name} is no longer held, and no move is made. Delete the plan, or remove spec.released.`;
  return suspended("Released", message);
}
