import type { Grant } from "../../../../brokers/api/broker.ts";
import { patternsOf } from "../../../../common/topic-selection.ts";
import { replicatorsOn } from "../../credentials/generations.ts";
import { suspendedByRestores } from "../../link/modes/restores.ts";
import { isRebuilt } from "../../link/reversal/rebuilt.ts";
import { hasLookedFor } from "../../link/topics/decide.ts";
import { denies, grantsExcept, managedGrantsNear, missingGrants, readsOrWrites } from "../../model/grants.ts";
import { mayHaveUser, type Side, sideNamed, superusersOf } from "../../model/side.ts";
import { hasReached, isFenced, itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import { type PlanView, rightsToTake, sparedTopics } from "../view.ts";
import { groupAndTransactionGrants } from "./group-and-transaction.ts";
import { rememberRevoked, withoutRevoked } from "./revoked.ts";
import { movesWith, reachesTopics } from "./rights.ts";
import { planScope } from "./scope.ts";
import { rememberSubstitutes } from "./substitutes.ts";
import { cutToPlan } from "./topic-grants.ts";

/** Where a grant needs no listed user, rights can move without a password, so everyone's do. */
export function carriesEveryone({ pair }: PlanView): boolean {
  return pair.some(({ facts }) => facts?.rights.unlistedUsers);
}

/** What the users who move may do on one side, or could before it was fenced, cut down to the plan's topics. */
export function grantsToMirror(view: PlanView, side: Side): Grant[] {
  if (view.plan.spec.fence === "workloads") return [];
  const scope = planScope(view);
  const facts = view.current.has(side.name) ? side.facts : undefined;
  const clients = view.clients.map(({ user }) => user);
  const unlimited = (facts ? superusersOf(facts) : [])
    .filter((user) => clients.includes(user))
    .flatMap((user) => (["read", "write"] as const).map((right): Grant => ({ user, right, resource: "*" })));
  const isReplicator = replicatorsOn(facts);
  const grants = managedGrantsNear(facts, patternsOf(scope))
    .concat(unlimited, itemsOn(view.record.suspendedGrants, side.name), facts ? suspendedByRestores(side) : [])
    .filter((grant) => (grant.kind !== undefined || reachesTopics(scope, grant)) && !isReplicator(grant.user));

  const spared = sparedTopics(view, side);
  const onTopics = grants
    .filter((grant) => reachesTopics(scope, grant) && !spared.includes(grant.resource))
    .flatMap((grant) => cutToPlan(view, side, grant));
  const everyone = carriesEveryone(view);
  const moving = onTopics.filter((grant) => readsOrWrites(grant) && (everyone || clients.includes(grant.user)));
  const users = new Set(moving.map(({ user }) => user));
  const elsewhere = grants.filter(({ kind }) => kind !== undefined);
  return grantsExcept(
    [
      // Whoever a denial names may be let in by a grant that names everyone.
      ...onTopics.filter((grant) => users.has(grant.user) || denies(grant)),
      ...groupAndTransactionGrants(view, side, moving, elsewhere),
    ],
    [],
  );
}

/** The withheld rights that a serving side's users do not have back yet. */
export function rightsToGive(view: PlanView, { name, broker, facts }: Side): Grant[] {
  if (!facts) return [];
  // One that must wait for its topic stays withheld, and holds up no move.
  const isPossible = ({ resource }: Grant): boolean =>
    broker?.traits.canGrant?.(resource, facts.topics.has(resource) || !hasLookedFor(facts, [resource])) ?? true;
  // A topic that has left the plan does not move, so its standby stays closed.
  const topics = planScope(view);
  return missingGrants(facts, itemsOn(view.record.suspendedGrants, name)).filter(
    (grant) => mayHaveUser(facts, grant.user) && movesWith(topics, grant) && isPossible(grant),
  );
}

/** Saves the rights that are about to be taken, and forgets those that have been given. */
function withheldOn(view: PlanView, side: Side): Grant[] {
  const { name, facts } = side;
  if (!facts || !view.current.has(name)) return itemsOn(view.record.suspendedGrants, name);
  // A given user may have been taken for the application's before its Remote claimed it.
  const isReplicator = replicatorsOn(facts);
  const saved = itemsOn(view.record.suspendedGrants, name).filter(({ user }) => !isReplicator(user));
  if (isFenced(view.record, name)) return [...saved, ...grantsExcept(rightsToTake(view, side), saved)];
  return missingGrants(facts, saved).filter(
    ({ user }) => mayHaveUser(facts, user) || view.clients.some((client) => client.user === user),
  );
}

/**
 * The rights of a topic or user that joins during a move show only on the old side. Each is given once, as it enters
 * `carried`, which only grows until the move is over, so that one which a person then takes away stays away.
 */
export function rememberRights(
  view: PlanView,
): Pick<PlanRecord, "suspendedGrants" | "mirroredGrants" | "revoked" | "substitutes"> {
  const { pair, record } = view;
  const { move, serving } = record;
  const promoted = hasReached(move, "Promote");
  const late = move ? grantsExcept(grantsToMirror(view, sideNamed(pair, move.from)), record.mirroredGrants) : [];
  const owed = grantsExcept([...itemsOn(record.suspendedGrants, serving), ...(promoted ? late : [])], []);
  const owing = { ...view, record: { ...record, suspendedGrants: withItemsOn(record.suspendedGrants, serving, owed) } };
  const suspendedGrants = pair.reduce(
    (all, side) => withItemsOn(all, side.name, withheldOn(owing, side)),
    record.suspendedGrants,
  );

  const mirroredGrants = [...record.mirroredGrants, ...late];
  const substitutes = rememberSubstitutes(view);
  // A side that has lost its data has lost its grants too, and nobody revoked those.
  const rebuilt = view.links.some(
    ({ journal }) => journal.record && isRebuilt(journal.record, sideNamed(pair, serving)),
  );
  if (isFenced(record, serving) || !view.current.has(serving) || rebuilt)
    return { suspendedGrants, mirroredGrants, substitutes, revoked: rememberRevoked(view, []) };
  const now = grantsToMirror({ ...view, record: { ...record, suspendedGrants } }, sideNamed(pair, serving));
  const dropped = promoted ? [] : grantsExcept(mirroredGrants, now);
  // In the order that they had: brokers list them in any, and each change is a write to both journals.
  const kept = grantsExcept(mirroredGrants, dropped);
  return {
    suspendedGrants: withoutRevoked(view, suspendedGrants, dropped),
    mirroredGrants: [...kept, ...grantsExcept(now, kept)],
    substitutes,
    revoked: rememberRevoked(view, dropped),
  };
}
