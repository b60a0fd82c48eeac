import type { Grant } from "../../../../brokers/api/access.ts";
import { unlessEmpty } from "../../../../common/collections.ts";
import { covers, isNameOrPrefix, isPattern } from "../../../../common/patterns.ts";
import { reachesScope } from "../../../../common/topic-selection.ts";
import type { Action } from "../../model/decision.ts";
import { leftOutTopics } from "../../model/rights/application.ts";
import { includesGrant, missingGrants } from "../../model/rights/grants.ts";
import { granting, revoking, stillToRevoke, withEntered } from "../../model/rights/ledger.ts";
import type { Side } from "../../model/side.ts";
import { itemsOn, mustBeFenced, type PlanRecord, withItemsOn } from "../record.ts";
import { planScope } from "../scope.ts";
import { currentFacts, type PlanView } from "../view.ts";
import { grantsToSuspend } from "./fence-grants.ts";

/**
 * A fence can only revoke a prefix whole. Where a prefix also reaches topics that the plan leaves out, its user is
 * given a substitute grant on each of those topics for as long as the prefix is suspended.
 */
function substitutesFor(view: PlanView, { facts, broker }: Side, suspending: readonly Grant[]): Grant[] {
  const prefixes = suspending.filter(({ resource }) => isPattern(resource));
  if (!facts || prefixes.length === 0) return [];
  const scope = planScope(view);
  // A substitute on an exclusion itself, where a grant can name that, also serves the topics that are made later.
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

/** The substitutes on a side whose prefix has been restored, or never will be. */
function obsoleteOn({ record }: PlanView, { name }: Side): Grant[] {
  if (mustBeFenced(record, name)) return [];
  const suspended = itemsOn(record.suspendedGrants, name);
  return itemsOn(record.substitutes ?? [], name).filter((grant) => !suspended.some((it) => includesGrant(it, grant)));
}

/** Enters the substitutes that are about to be granted, and forgets the obsolete ones that are seen to be revoked. */
export function rememberSubstitutes(view: PlanView): PlanRecord["substitutes"] {
  let ledgers = view.record.substitutes ?? [];
  for (const side of view.pair) {
    const facts = currentFacts(view, side);
    if (!facts) continue;
    const suspending = mustBeFenced(view.record, side.name) ? grantsToSuspend(view, side) : [];
    const ledger = withEntered(itemsOn(ledgers, side.name), substitutesFor(view, side, suspending));
    ledgers = withItemsOn(ledgers, side.name, stillToRevoke(ledger, facts, obsoleteOn(view, side)));
  }
  return unlessEmpty(ledgers);
}

/** `suspending` are the grants that the fence is revoking on this side now. These actions must come before that one. */
export function substituteActions(view: PlanView, side: Side, suspending: readonly Grant[]): Action[] {
  return [
    ...granting(side.name, substitutesFor(view, side, suspending)),
    ...revoking(side.name, obsoleteOn(view, side)),
  ];
}
