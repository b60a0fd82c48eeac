import type { Grant } from "../../../brokers/api/access.ts";
import { unique } from "../../../common/collections.ts";
import { coveredBy, enclosingPrefix, isNameOrPrefix, isPattern } from "../../../common/patterns.ts";
import { isRestored } from "../../../pod-contract/link-phase.ts";
import { groupsOn, groupsReading } from "../link/groups/groups.ts";
import { modeOf } from "../link/modes/modes.ts";
import { grantsOf } from "../model/rights/grants.ts";
import { isRestorable, type Side, usesReplicatorPods } from "../model/side.ts";
import { type RemoteView, runsFrom } from "./view.ts";

/** Whether a link has a pattern that no grant can name, so that its groups are granted one by one. */
export function needsGroupNames({ links }: RemoteView): true | undefined {
  return links.some((link) => modeOf(link).syncsPositions && !link.spec.groups.every(isNameOrPrefix)) || undefined;
}

/**
 * The grants on consumer groups that one direction's user needs on a side to sync, archive or restore positions.
 * The Remote manages these, because its links share users and may name the same groups.
 */
export function groupGrants({ journalled, pair }: RemoteView, side: Side, from: string, user: string): Grant[] {
  if (!side.broker?.traits.hasConsumerGroups || !usesReplicatorPods(side)) return [];
  const right = side.name === from ? "describe" : "read";
  const resources = journalled.flatMap(({ link, record, agreed }) => {
    if (!agreed || !runsFrom(record, from)) return [];
    const { groups, restore } = link.spec;
    const archives = side.name === from && pair.some(isRestorable);
    // Only a restore's pods learn the names of the archived groups, so these links' patterns are granted whole.
    if (archives || (restore && !isRestored(record))) return groups.map(enclosingPrefix);
    if (!modeOf(link).syncsPositions) return [];
    if (groups.every(isNameOrPrefix)) return groups;
    const topics = record.flow.topics.map(({ name }) => name);
    // The standby's groups are included, so that the replicator can see when one of them has gone from the source.
    const reading = pair.flatMap((it) => groupsReading(it, topics)).map(({ name }) => name);
    // While either side cannot list its groups, no grant is given up.
    const kept = pair.every(groupsOn) ? [] : grantedGroups(side, user, right);
    const nameable = groups.filter(isNameOrPrefix);
    const others = [...reading, ...kept].filter((name) => !isPattern(name) && !coveredBy(nameable, name));
    return [...nameable, ...others.filter((name) => coveredBy(groups, name))];
  });
  return unique(resources)
    .sort()
    .map((resource) => ({ user, right, resource, kind: "group" }));
}

function grantedGroups({ facts }: Side, user: string, right: Grant["right"]): string[] {
  const grants = facts ? grantsOf(facts, user) : [];
  return grants.filter((grant) => grant.kind === "group" && grant.right === right).map(({ resource }) => resource);
}
