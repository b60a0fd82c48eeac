import type { Grant } from "../../../../brokers/api/access.ts";
import { memoizePair } from "../../../../common/memoize.ts";
import { type ApplicationRights, applicationRights } from "../../model/rights/application.ts";
import { isOnTopics, writes } from "../../model/rights/grants.ts";
import type { Side } from "../../model/side.ts";
import { drainableTopics, localTopicsOn, planScope } from "../scope.ts";
import type { PlanView } from "../view.ts";

/** Whether the plan fences by revoking grants. The other fence stops the listed workloads instead. */
export function fencesByRights({ plan }: PlanView): boolean {
  return plan.spec.fence === "rights";
}

/** Who can use the plan's topics on a side. Undefined while the side cannot be observed. */
export const rightsOn = memoizePair((view: PlanView, side: Side): ApplicationRights | undefined => {
  const { facts } = side;
  return facts && applicationRights({ ...side, facts }, planScope(view), localTopicsOn(view, side));
});

/** The grants that a fence on this side would have to revoke now. It spares reading of the drainable topics. */
export function grantsToSuspend(view: PlanView, side: Side): Grant[] {
  if (!fencesByRights(view)) return [];
  const fenceable = rightsOn(view, side)?.fenceable ?? [];
  return fenceable.filter((grant) => writes(grant) || !isOnTopics(drainableTopics(view), grant));
}

/** Whether a side has been observed with no grant left that a fence would revoke. */
export function areGrantsFenced(view: PlanView, side: Side): boolean {
  return side.facts !== undefined && grantsToSuspend(view, side).length === 0;
}

/** The nodes that are behind the rest of a side, and still honour a grant that a fence would revoke. */
export function unfencedNodes(view: PlanView, side: Side): string[] {
  const { facts } = side;
  if (!facts) return [];
  const withOnly = (grants: Grant[]): Side => ({ ...side, facts: { ...facts, rights: { ...facts.rights, grants } } });
  return (facts.rights.staleNodes ?? [])
    .filter(({ grants }) => !areGrantsFenced(view, withOnly(grants)))
    .map(({ node }) => node);
}
