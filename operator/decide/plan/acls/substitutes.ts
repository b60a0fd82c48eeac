import type { Grant } from "../../../../brokers/api/broker.ts";
import { covers, isNameOrPrefix, isPattern } from "../../../../common/patterns.ts";
import { reachesScope } from "../../../../common/topic-selection.ts";
import type { Action } from "../../model/decision.ts";
import { grantsExcept, includesGrant, missingGrants } from "../../model/grants.ts";
import type { Side } from "../../model/side.ts";
import { isFenced, itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import { type PlanView, rightsToTake } from "../view.ts";
import { leftOutTopics, planScope } from "./scope.ts";

/**
 * A fence can only take a prefix whole. Where one also reaches topics that the plan leaves out, its user is given
 * a substitute on each of those for as long as the prefix is withheld.
 */
function substitutesFor(view: PlanView, { facts, broker }: Side, taken: readonly Grant[]): Grant[] {
  const prefixes = taken.filter(({ resource }) => isPattern(resource));
  if (!facts || prefixes.length === 0) return [];
  const scope = planScope(view);
  // An exclusion that a grant can name also serves the topics that are made later.
  const exclusions = scope
    .flatMap((entry) => (typeof entry === "string" ? [] : (entry.exclude ?? [])))
    .filter((it) => isNameOrPrefix(it) && !reachesScope(scope, it))
    .filter((it) => broker?.traits.canGrant?.(it, facts.topics.has(it)) ?? true);
  const leftOut = [...exclusions, ...leftOutTopics(scope, facts)];
  const substitutes = prefixes.flatMap((grant) =>
    leftOut.filter((resource) => covers(grant.resource, resource)).map((resource) => ({ ...grant, resource })),
  );
  return missingGrants(facts, substitutes);
}

/** The substitutes on a side whose prefix is back, or is never to come back. */
function obsoleteOn({ record }: PlanView, { name }: Side): Grant[] {
  if (isFenced(record, name)) return [];
  const suspendedGrants = itemsOn(record.suspendedGrants, name);
  return itemsOn(record.substitutes ?? [], name).filter(
    (grant) => !suspendedGrants.some((it) => includesGrant(it, grant)),
  );
}

/** Saves the substitutes that are about to be given, and forgets those that are seen to be taken. */
export function rememberSubstitutes(view: PlanView): PlanRecord["substitutes"] {
  let lists = view.record.substitutes ?? [];
  for (const side of view.pair) {
    const { name, facts } = side;
    if (!facts || !view.current.has(name)) continue;
    const coming = isFenced(view.record, name) ? substitutesFor(view, side, rightsToTake(view, side)) : [];
    const gone = missingGrants(facts, obsoleteOn(view, side));
    lists = withItemsOn(lists, name, grantsExcept([...itemsOn(lists, name), ...coming], gone));
  }
  return lists.length > 0 ? lists : undefined;
}

/** `taken` are the grants that the fence is taking on this side now. These actions go before that. */
export function substituteActions(view: PlanView, side: Side, taken: readonly Grant[]): Action[] {
  const [coming, going] = [substitutesFor(view, side, taken), obsoleteOn(view, side)];
  return [
    ...(coming.length > 0 ? [{ do: "grant", on: side.name, grants: coming } as const] : []),
    ...(going.length > 0 ? [{ do: "revoke", on: side.name, grants: going } as const] : []),
  ];
}
