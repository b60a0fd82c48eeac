import type { Grant } from "../../../../brokers/api/access.ts";
import { unique } from "../../../../common/collections.ts";
import { memoizePair } from "../../../../common/memoize.ts";
import { coveredBy, covers, isNameOrPrefix, isPattern, overlaps } from "../../../../common/patterns.ts";
import { isPlatformTopic, patternsOf, reachesScope } from "../../../../common/topic-selection.ts";
import { namesMatching } from "../../model/observed-topics.ts";
import { leftOutTopics } from "../../model/rights/application.ts";
import { denies, grantsOf, includesGrant, isOnTopics, readsOrWrites, wideGrants } from "../../model/rights/grants.ts";
import { otherSide, type Side } from "../../model/side.ts";
import { itemsOn, mustBeFenced } from "../record.ts";
import { planScope, sparedTopics } from "../scope.ts";
import { joinedLinks, type PlanView } from "../view.ts";

/** The names of the plan's topics on a side. If the side cannot be observed, these are the linked topics alone. */
export const namedTopics = memoizePair((view: PlanView, side: Side): string[] => {
  const scope = planScope(view);
  const linked = joinedLinks(view).flatMap(({ flow }) => flow.linkedTopics());
  const present = side.facts ? namesMatching(side.facts, patternsOf(scope)) : [];
  const spared = new Set(sparedTopics(view, side));
  return unique([...linked, ...present]).filter((name) => reachesScope(scope, name) && !spared.has(name));
});

function mayOpenLeftOut(view: PlanView, grant: Grant): boolean {
  const selections = planScope(view).filter((entry) => typeof entry !== "string");
  return !denies(grant) && overlaps(patternsOf(selections), grant.resource);
}

/** The topics on `destination` that the plan leaves out, and that granting this prefix there would open to its user. */
export function leftOutOpenedBy(view: PlanView, { name, facts }: Side, grant: Grant): string[] {
  if (!facts || !mayOpenLeftOut(view, grant)) return [];
  const held = [...grantsOf(facts, grant.user), ...itemsOn(view.record.suspendedGrants, name)];
  if (held.some((it) => includesGrant(it, grant))) return [];
  // A grant on every topic is meant for the platform's too.
  const isMeant = (topic: string): boolean => grant.resource === "*" && isPlatformTopic(topic);
  return leftOutTopics(planScope(view), facts).filter((topic) => covers(grant.resource, topic) && !isMeant(topic));
}

/** While the destination cannot be observed, the last answer stands. */
function opensLeftOut(view: PlanView, destination: Side, grant: Grant): boolean {
  if (destination.facts) return leftOutOpenedBy(view, destination, grant).length > 0;
  return mayOpenLeftOut(view, grant) && !view.record.mirroredGrants.some((it) => includesGrant(it, grant));
}

/**
 * An earlier move may have spelled a prefix out as one grant for each topic. If the destination has such a prefix,
 * granted or suspended, then a grant on one of those topics is mirrored back as that prefix.
 */
function prefixBehind(view: PlanView, { name, facts }: Side, grant: Grant): Grant | undefined {
  const selections = planScope(view).filter((entry) => typeof entry !== "string");
  if (selections.length === 0 || !readsOrWrites(grant)) return undefined;
  const granted = facts && !mustBeFenced(view.record, name) ? grantsOf(facts, grant.user) : [];
  return [...wideGrants(itemsOn(view.record.suspendedGrants, name)), ...granted].find(
    (it) => isPattern(it.resource) && includesGrant(it, grant) && isOnTopics(selections, it),
  );
}

/**
 * As much of a grant on `side` as concerns the plan's topics, in grants that the other side can be given: a prefix
 * where one fits, which also serves topics that are made later, and else one grant for each topic.
 */
export function narrowToPlan(view: PlanView, side: Side, grant: Grant): Grant[] {
  const { resource } = grant;
  if (!isPattern(resource)) return [prefixBehind(view, otherSide(view.pair, side.name), grant) ?? grant];
  const scope = planScope(view);
  const patterns = patternsOf(scope);
  const parts = coveredBy(patterns, resource) ? [resource] : patterns.filter((it) => overlaps([resource], it));
  const fits = (part: string): boolean =>
    covers(resource, part) &&
    isNameOrPrefix(part) &&
    (side.broker?.traits.canGrant?.(part, true) ?? true) &&
    !opensLeftOut(view, otherSide(view.pair, side.name), { ...grant, resource: part });
  const spelledOut = (part: string): string[] =>
    namedTopics(view, side).filter((name) => covers(part, name) && covers(resource, name));
  return parts
    .filter((part) => reachesScope(scope, part))
    .flatMap((part) => (!isPattern(part) || fits(part) ? [part] : spelledOut(part)))
    .map((part) => ({ ...grant, resource: part }));
}
