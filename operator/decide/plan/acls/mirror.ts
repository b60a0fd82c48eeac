import type { Grant } from "../../../../brokers/api/access.ts";
import { patternsOf } from "../../../../common/topic-selection.ts";
import { suspendedByRestores } from "../../link/modes/restores.ts";
import { reachesTopics } from "../../model/rights/application.ts";
import { denies, grantsExcept, managedGrantsNear, readsOrWrites } from "../../model/rights/grants.ts";
import { replicatorsOn } from "../../model/rights/replicator-users.ts";
import { type BrokerFacts, type Side, superusersOf } from "../../model/side.ts";
import { itemsOn } from "../record.ts";
import { planScope, sparedTopics } from "../scope.ts";
import { currentFacts, type PlanView } from "../view.ts";
import { fencesByRights } from "./fence-grants.ts";
import { groupAndTransactionGrants } from "./group-and-transaction.ts";
import { narrowToPlan } from "./topic-grants.ts";

/**
 * Whether every user's grants are mirrored, and not only those of `spec.clients`. They are where a broker accepts a
 * grant for a user that it does not list, because the plan then needs no password to make the grant.
 */
export function mirrorsEveryone({ pair }: PlanView): boolean {
  return pair.some(({ facts }) => facts?.rights.unlistedUsers);
}

/**
 * The grants that the other side must be given if the application moves away from `side`: what the users who move may
 * do there, or could do before the fence, narrowed to the plan's topics.
 */
export function grantsToMirror(view: PlanView, side: Side): Grant[] {
  if (!fencesByRights(view)) return [];
  const scope = planScope(view);
  const facts = currentFacts(view, side);
  const clients = view.clients.map(({ user }) => user);
  const isReplicator = replicatorsOn(facts);
  const grants = [
    ...managedGrantsNear(facts, patternsOf(scope)),
    ...(facts ? impliedBySuperuser(facts, clients) : []),
    ...itemsOn(view.record.suspendedGrants, side.name),
    ...(facts ? suspendedByRestores(side) : []),
  ].filter(({ user }) => !isReplicator(user));

  const spared = sparedTopics(view, side);
  const onTopics = grants
    .filter((grant) => reachesTopics(scope, grant) && !spared.includes(grant.resource))
    .flatMap((grant) => narrowToPlan(view, side, grant));
  const everyone = mirrorsEveryone(view);
  const moving = onTopics.filter((grant) => readsOrWrites(grant) && (everyone || clients.includes(grant.user)));
  const users = new Set(moving.map(({ user }) => user));
  const notOnTopics = grants.filter(({ kind }) => kind !== undefined);
  const mirrored = [
    // Every denial is mirrored, since the user that it names could be let in by a grant that names everyone.
    ...onTopics.filter((grant) => users.has(grant.user) || denies(grant)),
    ...groupAndTransactionGrants(view, side, moving, notOnTopics),
  ];
  return grantsExcept(mirrored, []);
}

/** A client that is a superuser needs no grant on this side, and may be an ordinary user on the other. */
function impliedBySuperuser(facts: BrokerFacts, clients: string[]): Grant[] {
  return superusersOf(facts)
    .filter((user) => clients.includes(user))
    .flatMap((user) => (["read", "write"] as const).map((right): Grant => ({ user, right, resource: "*" })));
}
