import type { Grant } from "../../../../brokers/api/access.ts";
import { journalTopic } from "../../../../brokers/api/journal.ts";
import { coveredBy, covers, isNameOrPrefix, overlaps } from "../../../../common/patterns.ts";
import {
  isWithinScope,
  OWN_TOPICS,
  patternsOf,
  reachesScope,
  type TopicScope,
} from "../../../../common/topic-selection.ts";
import { namesMatching } from "../observed-topics.ts";
import { type BrokerFacts, type Side, superusersOf } from "../side.ts";
import { preexistingGrantsOf } from "./claims.ts";
import { grantsExcept, managedGrantsNear, readsOrWrites } from "./grants.ts";
import { replicatorsOn } from "./replicator-users.ts";

/** Who can read or write a set of topics on one side, sorted by whether Understudy can stop them. */
export interface ApplicationRights {
  /**
   * The grants to read or write that a fence may revoke: they concern only the topics in scope, and those that the
   * scope leaves out on purpose. A consumer needs one of these to commit a position, too.
   */
  fenceable: Grant[];
  /**
   * The grants that also reach other topics, and the preexisting grants of a login that was given to a Remote.
   * Revoking one could lock out work that has nothing to do with these topics.
   */
  tooWide: Grant[];
  superusers: string[];
}

/** A topic that matches the scope but exists only on this side, with the users that could already reach it there. */
interface LocalTopic {
  name: string;
  users: readonly string[];
}

/** The journals and the broker's internal topics, which a pattern may match but which are never an application's. */
export function reservedTopics({ broker }: Side): string[] {
  return [journalTopic("control"), journalTopic("progress"), ...(broker?.traits.internalTopics ?? [])];
}

/** Everyone who can use the topics in scope on this side, whether or not a plan lists them as clients. */
export function applicationRights(
  side: Side & { facts: BrokerFacts },
  scope: TopicScope,
  localTopics: readonly LocalTopic[],
): ApplicationRights {
  const { facts } = side;
  const reserved = reservedTopics(side);
  const spared = [...reserved, ...localTopics.map(({ name }) => name)];
  const isReplicator = replicatorsOn(facts);
  const patterns = patternsOf(scope);
  const prefixes = patterns.filter(isNameOrPrefix);
  // Any prefix could one day reach a topic of a pattern such as `*.events`. The prefix counts once such a topic exists.
  const reachesNow = ({ resource }: Grant): boolean =>
    overlaps(prefixes, resource) ||
    coveredBy(patterns, resource) ||
    [...facts.topics.keys()].some((name) => covers(resource, name) && reachesScope(scope, name));
  const matters = (grant: Grant): boolean =>
    readsOrWrites(grant) && reachesTopics(scope, grant) && !spared.includes(grant.resource) && reachesNow(grant);
  const relevant = managedGrantsNear(facts, patterns).filter(matters);
  const preexisting = preexistingGrantsOf(facts).filter(matters);
  const preexistingButRevoked = grantsExcept(preexisting, facts.rights.grants);
  // A prefix that a move granted is revoked by the next move, even if it reaches one of this side's local topics. Only
  // the users that reached a local topic beforehand are taken to need it.
  const isNarrow = ({ user, resource }: Grant): boolean =>
    isWithinScope(scope, resource) &&
    !reserved.some((name) => covers(resource, name)) &&
    !localTopics.some(({ name, users }) => users.includes(user) && covers(resource, name));
  const wide = new Set(relevant.filter((grant) => !isNarrow(grant)));
  return {
    fenceable: relevant.filter((grant) => !wide.has(grant) && !isReplicator(grant.user)),
    tooWide: [...wide, ...grantsExcept(preexisting, preexistingButRevoked)],
    superusers: superusersOf(facts),
  };
}

/** Whether a grant is on at least one topic in scope. */
export function reachesTopics(scope: TopicScope, { kind, resource }: Grant): boolean {
  return kind === undefined && reachesScope(scope, resource);
}

/**
 * Whether a saved grant moves when these topics move. A grant on a group, a transactional id or the cluster always
 * does, since it was saved only because its user moves.
 */
export function movesWith(scope: TopicScope, { kind, resource }: Grant): boolean {
  return kind !== undefined || isWithinScope(scope, resource);
}

/** The applications' topics on a side that match a pattern of the scope and are left out of it. */
export function leftOutTopics(scope: TopicScope, facts: BrokerFacts): string[] {
  const patterns = patternsOf(scope.filter((entry) => typeof entry !== "string"));
  return namesMatching(facts, patterns).filter((name) => !reachesScope(scope, name) && !overlaps([OWN_TOPICS], name));
}
