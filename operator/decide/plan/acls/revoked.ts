import type { Grant } from "../../../../brokers/api/access.ts";
import { unlessEmpty } from "../../../../common/collections.ts";
import type { Action } from "../../model/decision.ts";
import { grantsExcept, grantsOf, includesGrant, isOnTopics } from "../../model/rights/grants.ts";
import { revoking, stillToRestore, stillToRevoke, withEntered } from "../../model/rights/ledger.ts";
import type { Side } from "../../model/side.ts";
import { itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import { drainableTopics, planScope } from "../scope.ts";
import { currentFacts, type PlanView, servingSide, standbySide } from "../view.ts";

/**
 * Those of `grants` that a person has revoked on the serving side, and that a move must therefore not bring back.
 * `dropped` are the grants that have just left `mirroredGrants`. Leaving is not proof of a revocation: a grant also
 * leaves when it is widened, or when its topic or its user leaves the plan.
 */
function revokedAmong(view: PlanView, grants: Grant[], dropped: Grant[]): Grant[] {
  const { name, facts } = servingSide(view);
  if (!facts || dropped.length === 0) return [];
  const scope = planScope(view);
  const clients = view.clients.map(({ user }) => user);
  const pending = itemsOn(view.record.suspendedGrants, name);
  const wasDropped = (grant: Grant): boolean => dropped.some((it) => includesGrant(it, grant));
  const isMissing = (grant: Grant): boolean => stillToRestore([grant], facts, clients).length > 0;
  const isCoveredOtherwise = (grant: Grant): boolean =>
    [...grantsOf(facts, grant.user), ...pending].some((it) => includesGrant(it, grant));
  return grants.filter(
    (grant) => wasDropped(grant) && isOnTopics(scope, grant) && isMissing(grant) && !isCoveredOtherwise(grant),
  );
}

/** The ledgers of suspended grants, without the standby's copies of what a person has revoked on the serving side. */
export function withoutRevoked(
  view: PlanView,
  ledgers: PlanRecord["suspendedGrants"],
  dropped: Grant[],
): PlanRecord["suspendedGrants"] {
  const standby = standbySide(view).name;
  const ledger = itemsOn(ledgers, standby);
  const revoked = revokedAmong(view, ledger, dropped);
  return revoked.length > 0 ? withItemsOn(ledgers, standby, grantsExcept(ledger, revoked)) : ledgers;
}

/**
 * The standby's fence spares the grants to read drainable topics, so these are still in force there when a person
 * revokes them on the serving side. Each is entered to be revoked on the standby too, and forgotten once it is gone.
 */
export function rememberRevoked(view: PlanView, dropped: Grant[]): PlanRecord["revoked"] {
  const spared = dropped.filter((grant) => grant.right === "read" && isOnTopics(drainableTopics(view), grant));
  let ledgers = view.record.revoked ?? [];
  for (const side of view.pair) {
    const revoked = side === standbySide(view) ? revokedAmong(view, spared, dropped) : [];
    const ledger = withEntered(itemsOn(ledgers, side.name), revoked);
    ledgers = withItemsOn(ledgers, side.name, stillToRevoke(ledger, currentFacts(view, side)));
  }
  return unlessEmpty(ledgers);
}

/** Revokes on a side what `rememberRevoked` has entered for it. */
export function repeatRevocations({ record }: PlanView, { name }: Side): Action[] {
  return revoking(name, itemsOn(record.revoked ?? [], name));
}
