import type { Grant } from "../../../../brokers/api/broker.ts";
import type { Action } from "../../model/decision.ts";
import { grantsExcept, grantsOf, includesGrant, isOnTopics, missingGrants } from "../../model/grants.ts";
import { mayHaveUser, type Side } from "../../model/side.ts";
import { itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import { drainableTopics, type PlanView, servingSide, standbySide } from "../view.ts";
import { planScope } from "./scope.ts";

/**
 * What a person took away on the serving side must not return with the standby. `dropped` are no longer carried, which
 * also happens when a grant is widened, or its topic or user leaves the plan.
 */
function revokedAmong(view: PlanView, grants: Grant[], dropped: Grant[]): Grant[] {
  const { name, facts } = servingSide(view);
  if (!facts || dropped.length === 0) return [];
  const topics = planScope(view);
  const owed = itemsOn(view.record.suspendedGrants, name);
  const couldHave = (grant: Grant): boolean =>
    (mayHaveUser(facts, grant.user) || view.clients.some(({ user }) => user === grant.user)) &&
    missingGrants(facts, [grant]).length > 0;
  return grants.filter(
    (grant) =>
      dropped.some((it) => includesGrant(it, grant)) &&
      isOnTopics(topics, grant) &&
      couldHave(grant) &&
      ![...grantsOf(facts, grant.user), ...owed].some((it) => includesGrant(it, grant)),
  );
}

export function withoutRevoked(
  view: PlanView,
  suspendedGrants: PlanRecord["suspendedGrants"],
  dropped: Grant[],
): PlanRecord["suspendedGrants"] {
  const standby = standbySide(view).name;
  const saved = itemsOn(suspendedGrants, standby);
  const revoked = revokedAmong(view, saved, dropped);
  return revoked.length > 0 ? withItemsOn(suspendedGrants, standby, grantsExcept(saved, revoked)) : suspendedGrants;
}

/** Adds the revoked rights that a fence spares, and forgets those that are seen to be gone. */
export function rememberRevoked(view: PlanView, dropped: Grant[]): PlanRecord["revoked"] {
  const spared = dropped.filter((grant) => grant.right === "read" && isOnTopics(drainableTopics(view), grant));
  let lists = view.record.revoked ?? [];
  for (const side of view.pair) {
    const { name, facts } = side;
    const all = [...itemsOn(lists, name), ...(side === standbySide(view) ? revokedAmong(view, spared, dropped) : [])];
    const gone = facts && view.current.has(name) ? missingGrants(facts, all) : [];
    lists = withItemsOn(lists, name, grantsExcept(all, gone));
  }
  return lists.length > 0 ? lists : undefined;
}

export function takeRevoked({ record }: PlanView, { name: on }: Side): Action[] {
  const grants = itemsOn(record.revoked ?? [], on);
  return grants.length > 0 ? [{ do: "revoke", on, grants }] : [];
}
