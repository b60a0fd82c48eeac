import type { Grant } from "../../../../brokers/api/broker.ts";
import { journalTopic } from "../../../../brokers/api/journal.ts";
import { coveredBy, covers, isNameOrPrefix, overlaps } from "../../../../common/patterns.ts";
import {
  isWithinScope,
  OWN_TOPICS,
  patternsOf,
  reachesScope,
  type TopicScope,
} from "../../../../common/topic-selection.ts";
import { preexistingGrantsOf } from "../../credentials/claims.ts";
import { replicatorsOn } from "../../credentials/generations.ts";
import { grantsExcept, managedGrantsNear, readsOrWrites } from "../../model/grants.ts";
import { type BrokerFacts, type Side, superusersOf } from "../../model/side.ts";
import { namesMatching } from "../topics/decide.ts";
import type { StandbyLocalTopic } from "../topics/unlinked.ts";

export interface ApplicationRights {
  /**
   * Grants to read or write that concern only the plan's topics, and those that it leaves out on purpose. Committing
   * a position takes one of these too.
   */
  fenceable: Grant[];
  /** Anyone's that also reach other topics, and those that a given user came with. Taking one could lock out other work. */
  tooWide: Grant[];
  superusers: string[];
}

/** The topics on a side that a pattern may match and that are never a plan's. */
export function reservedTopics({ broker }: Side): string[] {
  return [journalTopic("control"), journalTopic("progress"), ...(broker?.traits.internalTopics ?? [])];
}

/** Everyone who can use these topics, listed in the plan or not. `own` are that side's own topics. */
export function applicationRights(
  side: Side & { facts: BrokerFacts },
  scope: TopicScope,
  own: StandbyLocalTopic[],
): ApplicationRights {
  const { facts } = side;
  const reserved = reservedTopics(side);
  const spared = [...reserved, ...own.map(({ name }) => name)];
  const isReplicator = replicatorsOn(facts);
  const patterns = patternsOf(scope);
  const prefixes = patterns.filter(isNameOrPrefix);
  // Any prefix could one day reach a topic of a pattern such as `*.events`. It matters once there is one.
  const reachesNow = ({ resource }: Grant): boolean =>
    overlaps(prefixes, resource) ||
    coveredBy(patterns, resource) ||
    [...facts.topics.keys()].some((name) => covers(resource, name) && reachesScope(scope, name));
  const matters = (grant: Grant): boolean =>
    readsOrWrites(grant) && reachesTopics(scope, grant) && !spared.includes(grant.resource) && reachesNow(grant);
  const relevant = managedGrantsNear(facts, patterns).filter(matters);
  const preexistingGrants = preexistingGrantsOf(facts).filter(matters);
  // A prefix that came with a move goes with the next, even if it reaches one of the side's own topics.
  const isNarrow = ({ user, resource }: Grant): boolean =>
    isWithinScope(scope, resource) &&
    !reserved.some((name) => covers(resource, name)) &&
    !own.some(({ name, users }) => users.includes(user) && covers(resource, name));
  return {
    fenceable: relevant.filter((grant) => isNarrow(grant) && !isReplicator(grant.user)),
    tooWide: [
      ...relevant.filter((grant) => !isNarrow(grant)),
      ...grantsExcept(preexistingGrants, grantsExcept(preexistingGrants, facts.rights.grants)),
    ],
    superusers: superusersOf(facts),
  };
}

export function reachesTopics(scope: TopicScope, { kind, resource }: Grant): boolean {
  return kind === undefined && reachesScope(scope, resource);
}

/** The applications' topics on a side that match a pattern of the scope and are left out of it. */
export function leftOutTopics(scope: TopicScope, facts: BrokerFacts): string[] {
  const patterns = patternsOf(scope.filter((entry) => typeof entry !== "string"));
  return namesMatching(facts, patterns).filter((name) => !reachesScope(scope, name) && !overlaps([OWN_TOPICS], name));
}
