import { unlessEmpty } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Enforced } from "../../../../crds/schema/enforced.ts";
import { howToWaive, isWaived, type Risk } from "../../link/model/risk.ts";
import { waiting } from "../../model/conditions.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { enteredAmong } from "../../model/rights/ledger.ts";
import { type BrokerConflict, brokerConflicts } from "../../model/rivals/conflicts.ts";
import { type Enforcement, nextEnforced } from "../../model/rivals/enforced.ts";
import { hasUser, type Side } from "../../model/side.ts";
import { clientsKeptOn } from "../acls/clients.ts";
import { fencesByRights, grantsToSuspend } from "../acls/fence-grants.ts";
import { givenOf, grantsToGiveBack } from "../acls/given.ts";
import { itemsOn, mustBeFenced } from "../record.ts";
import { drainableTopics, planScope } from "../scope.ts";
import { currentFacts, type PlanView } from "../view.ts";
import type { Check } from "./check.ts";

function ofFence(view: PlanView, side: Side): Enforcement {
  const { record } = view;
  const ledger = itemsOn(record.suspendedGrants, side.name);
  const isFenced = fencesByRights(view) && mustBeFenced(record, side.name);
  // A grant that is not in the ledger was never taken, as when a new application is set up on both sides.
  const returned = isFenced ? enteredAmong(ledger, grantsToSuspend(view, side)) : [];
  const wanted = isFenced ? [record.epoch, ledger, planScope(view), drainableTopics(view)] : undefined;
  return { cluster: side.name, kind: "fence", wanted, unmet: returned.map(({ user }) => user), returned };
}

function ofClients(view: PlanView, side: Side): Enforcement {
  const { name: cluster, facts } = side;
  const created = itemsOn(view.record.created, cluster);
  const users = clientsKeptOn(view, side)
    .map(({ user }) => user)
    .filter((user) => created.includes(user));
  const unmet = facts ? users.filter((user) => !hasUser(facts, user)) : [];
  return { cluster, kind: "clients", wanted: unlessEmpty(users), unmet };
}

function ofGivenGrants(view: PlanView, { name: cluster }: Side): Enforcement {
  const given = cluster === view.record.serving ? givenOf(view) : undefined;
  const unmet = given ? grantsToGiveBack(view).map(({ user }) => user) : [];
  return { cluster, kind: "applicationRights", wanted: given && [view.record.epoch, given.grants], unmet };
}

/** A waiver of RightsRemoved says that a person revoked that user's rights, so that there was no rival. */
function withoutMeant(view: PlanView, entry: Enforced): Enforced {
  if (entry.kind !== "applicationRights" || !entry.undone) return entry;
  const subjects = entry.undone.subjects.filter((subject) => !isWaived(view, { reason: "RightsRemoved", subject }));
  return { ...entry, undone: subjects.length > 0 ? { ...entry.undone, subjects } : undefined };
}

/** The plan's next `status.enforced`, and the conflicts that it, its links and their Remotes have found on the brokers. */
export const rivalryOf = memoize(
  (view: PlanView): { enforced: Enforced[] | undefined; conflicts: BrokerConflict[] } => {
    const { plan, pair, links, now } = view;
    const patterns = links.flatMap(({ link }) => link.spec.topics);
    const enforcements = pair.flatMap((side) => {
      const facts = currentFacts(view, side);
      if (!facts || !hasLookedFor(facts, patterns)) return [];
      return [ofFence, ofClients, ofGivenGrants].map((of) => of(view, side));
    });
    const enforcer = { resource: plan, pair, now };
    const enforced = nextEnforced(enforcer, enforcements)?.map((entry) => withoutMeant(view, entry));
    const all = [...(enforced ?? []), ...links.flatMap((link) => link.enforced)];
    return { enforced, conflicts: brokerConflicts(enforcer, "failoverplan", all) };
  },
);

/** A rival that cannot be stopped is waived for a cluster. Removed rights are waived for the user who should lose them. */
export function rivalRisks(view: PlanView): Risk[] {
  return rivalryOf(view).conflicts.flatMap(({ reason, cluster, subjects, message }) =>
    (reason === "RightsRemoved" ? subjects : [cluster]).map((subject) => ({ reason, subject, message })),
  );
}

export const noRivalIsAtWork: Check = (view) => {
  const risk = rivalRisks(view).find((it) => !isWaived(view, it));
  if (!risk) return undefined;
  const { reason, subject, message } = risk;
  const ifMeant = `If you revoked them, add {reason: ${reason}, subject: ${JSON.stringify(subject)}} to the plan's spec.waive, and revoke them again.`;
  return waiting(reason, `${message} ${reason === "RightsRemoved" ? ifMeant : howToWaive(risk)}`);
};
