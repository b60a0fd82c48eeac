import type { Grant } from "../../../../brokers/api/access.ts";
import { sameJson } from "../../../../common/json.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import { applyPlanGoal } from "../../link/advance.ts";
import { linkJournalAt } from "../../link/model/input.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, managedGrantsNear, readsOrWrites } from "../../model/rights/grants.ts";
import { revoking } from "../../model/rights/ledger.ts";
import { copiesOut, isVerifierUser, replicatorsOn } from "../../model/rights/replicator-users.ts";
import { sideNamed } from "../../model/side.ts";
import { hasReached, lostSide, ordersOf, stepOf } from "../record.ts";
import { planScope } from "../scope.ts";
import { joinedLinks, type PlanView } from "../view.ts";

/**
 * The grants that any replicator still has on the plan's topics on the new side, but for reading them out to a third
 * cluster or for a verification. A verifier has no right to commit a position, so its reading changes nothing there.
 */
export function replicatorGrantsLeft(view: PlanView, move: Move): Grant[] {
  const { pair, record } = view;
  const { facts } = sideNamed(pair, move.to);
  const isReplicator = replicatorsOn(facts);
  const readsOut = ({ user, right }: Grant): boolean =>
    right === "read" && (isVerifierUser(user) || copiesOut(facts, user, move));
  return managedGrantsNear(facts, record.topics)
    .filter((grant) => isReplicator(grant.user) && readsOrWrites(grant))
    .filter((grant) => !readsOut(grant) && isOnTopics(planScope(view), grant));
}

/**
 * Revokes the grants of the absent links' replicators, whose pods may outlive their resource. The plan waits until the
 * links that are present have sealed themselves, since one that still ran would grant again what is revoked here.
 */
export function sealAbsentLinks(view: PlanView): Action[] {
  const { move } = view.record;
  if (!move || stepOf(move) !== "Seal" || !view.current.has(move.to)) return [];
  const areOthersSealed = joinedLinks(view).every(({ flow }) => flow.seal(move.epoch, move.to).isDone);
  return areOthersSealed ? revoking(move.to, replicatorGrantsLeft(view, move)) : [];
}

/** Writes a Promote into the link records of the absent links, which may come back with no plan to tell them of it. */
export function tellAbsentLinks({ plan, pair, record, links }: PlanView): Action[] {
  if (!hasReached(record.move, "Promote")) return [];
  const absent = record.links.filter((name) => !links.some((link) => link.name === name));
  return absent.flatMap((name) => {
    const journal = linkJournalAt(pair, `${plan.metadata.namespace}/${name}`, lostSide(plan, record));
    if (!journal.agreed || !journal.record) return journal.repairs;
    const next = applyPlanGoal(journal.record, name, ordersOf(record));
    return sameJson(next, journal.record) ? journal.repairs : journal.propose(next);
  });
}
