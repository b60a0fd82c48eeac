import type { Grant } from "../../../../brokers/api/broker.ts";
import { sameJson } from "../../../../common/json.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import { copiesOut, replicatorsOn } from "../../credentials/generations.ts";
import { applyPlanGoal } from "../../link/advance.ts";
import type { Assessment } from "../../link/assess.ts";
import { linkJournalAt } from "../../link/input.ts";
import { isSealedOn } from "../../link/rights/replicator.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, managedGrantsNear, readsOrWrites } from "../../model/grants.ts";
import { sideNamed } from "../../model/side.ts";
import { planScope } from "../acls/scope.ts";
import { ordersOf } from "../link-goal.ts";
import { hasReached, stepOf } from "../record.ts";
import { joinedLinks, type PlanView } from "../view.ts";

export function isSealed({ seen, journal: { record, current } }: Assessment, move: Move): boolean {
  const sealed = record?.sealedBy !== undefined && record.epoch >= move.epoch;
  return sealed && current.has(move.to) && isSealedOn(seen, record, sideNamed(seen.pair, move.to));
}

/** What any replicator may still do to the plan's topics on the new side, but for reading them out to a third cluster. */
export function replicatorGrantsLeft(view: PlanView, move: Move): Grant[] {
  const { pair, record } = view;
  const { facts } = sideNamed(pair, move.to);
  const isReplicator = replicatorsOn(facts);
  const readsOut = ({ user, right }: Grant): boolean => right === "read" && copiesOut(facts, user, move);
  return managedGrantsNear(facts, record.topics).filter(
    (grant) =>
      isReplicator(grant.user) && readsOrWrites(grant) && !readsOut(grant) && isOnTopics(planScope(view), grant),
  );
}

/** An absent link's pods may live on. The others seal themselves first, or they would grant again what is taken. */
export function sealAbsentLinks(view: PlanView): Action[] {
  const { move } = view.record;
  if (!move || stepOf(move) !== "Seal" || !view.current.has(move.to)) return [];
  const grants = joinedLinks(view).every((link) => isSealed(link, move)) ? replicatorGrantsLeft(view, move) : [];
  return grants.length > 0 ? [{ do: "revoke", on: move.to, grants }] : [];
}

/** Journals a Promote for the absent links, which may come back with no plan to tell them of it. */
export function tellAbsentLinks({ plan, pair, record, links }: PlanView): Action[] {
  if (!hasReached(record.move, "Promote")) return [];
  return record.links
    .filter((name) => !links.some(({ seen }) => seen.link.metadata.name === name))
    .flatMap((name) => {
      const journal = linkJournalAt(pair, `${plan.metadata.namespace}/${name}`, plan);
      if (!journal.agreed || !journal.record) return journal.repairs;
      const next = applyPlanGoal(journal.record, name, ordersOf(record));
      return sameJson(next, journal.record) ? journal.repairs : journal.propose(next);
    });
}
