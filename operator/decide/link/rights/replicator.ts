import type { Grant } from "../../../../brokers/api/access.ts";
import type { Login } from "../../../../brokers/api/model/connection.ts";
import { divertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { unique } from "../../../../common/collections.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isRestored, isSealed } from "../../../../pod-contract/link-phase.ts";
import type { FlowTopic, LinkRecord } from "../../../../pod-contract/link-record.ts";
import { linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import { recoveryLogin } from "../../credentials/logins.ts";
import { claimOf } from "../../model/rights/claims.ts";
import { isOnTopics, managedGrantsNear, readsOrWrites, writes } from "../../model/rights/grants.ts";
import { directionPrefix, legacyRecoveryPrefix, recoveryPrefix } from "../../model/rights/replicator-users.ts";
import { type Side, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";

function grantsOn({ facts }: Side, patterns: string[], isHolder: (user: string) => boolean): Grant[] {
  // A link can have thousands of names, and a grant on each.
  const [names, prefixes] = [new Set(patterns), patterns.filter((pattern) => pattern.endsWith("*"))];
  return managedGrantsNear(facts, patterns).filter(
    (grant) =>
      isHolder(grant.user) &&
      readsOrWrites(grant) &&
      isOnTopics(names.has(grant.resource) ? [grant.resource] : prefixes, grant),
  );
}

/**
 * The grants of the users that Understudy created for the Remote. Only a link can have given them, whereas a given
 * user's grants may have been set by hand.
 */
export function madeUsersGrants({ link, pair, credentials }: PairedLink, side: Side, patterns: string[]): Grant[] {
  // If a link never reverses, the other direction's grants on its topics belong to another link.
  const sources = modeOf(link).canFailOver ? pair.map(({ name }) => name) : [link.spec.source];
  const prefixes = sources.map((name) => directionPrefix(credentials.remote, name));
  return grantsOn(side, patterns, (user) => prefixes.some((prefix) => user.startsWith(prefix)));
}

/** The grants of the users that a person gave the Remote, as far as this link answers for them. */
export function givenUsersGrants({ link, credentials }: PairedLink, side: Side, patterns: string[]): Grant[] {
  const { users } = claimOf(side.facts, credentials.remote);
  const grants = grantsOn(side, patterns, (user) => users.includes(user));
  if (modeOf(link).canFailOver) return grants;
  // Both directions share a given user, and a restore runs opposite to the link that filled its bucket. So a link that
  // never reverses claims only the grants that its own direction needs.
  if (side.name === link.spec.source) return grants.filter((grant) => !writes(grant));
  return link.spec.restore ? grants.filter(writes) : grants;
}

/** What the Remote's users, of either direction and any generation, may do to these topics on one side. */
export function replicatorGrantsOn(input: PairedLink, side: Side, patterns: string[]): Grant[] {
  return [...madeUsersGrants(input, side, patterns), ...givenUsersGrants(input, side, patterns)];
}

/** What the Remote's users, of either direction and any generation, may do to a link's own journal on one side. */
export function replicatorGrantsOnJournal({ pair, credentials }: PairedLink, { facts }: Side, topic: string): Grant[] {
  const prefixes = pair.map(({ name }) => directionPrefix(credentials.remote, name));
  const { users } = claimOf(facts, credentials.remote);
  const isHolder = (user: string): boolean => users.includes(user) || prefixes.some((it) => user.startsWith(it));
  return managedGrantsNear(facts, [topic]).filter(
    (grant) => grant.resource === topic && readsOrWrites(grant) && isHolder(grant.user),
  );
}

export function recoveryUsers(input: PairedLink, side: Side): string[] {
  const prefixes = [recoveryPrefix, legacyRecoveryPrefix].map((prefixOf) => prefixOf(keyOf(input.link)));
  return (side.facts?.rights.users ?? [])
    .map(({ name }) => name)
    .filter((name) => prefixes.some((prefix) => name.startsWith(prefix)));
}

/** Whether a side is observed, and no replicator of this link has a grant or a recovery user left there. */
export function isSealedOn(input: PairedLink, record: LinkRecord, side: Side): boolean {
  const topics = record.flow.topics.flatMap((topic) => [topic, ...(topic.children ?? [])]).map(({ name }) => name);
  return (
    side.facts !== undefined && replicatorGrantsOn(input, side, topics).length + recoveryUsers(input, side).length === 0
  );
}

/** The login that delivers stranded records, while there are any. */
export function recoveryLoginOf(input: PairedLink, record: LinkRecord): Login | undefined {
  if (isSealed(record) || record.stranded.length === 0) return undefined;
  return recoveryLogin(input.credentials, keyOf(input.link), record.flow.id, record.flow.from);
}

/** The topics on which the link grants and revokes its replicators' rights. */
export function rightsScope({ pair }: PairedLink, record: LinkRecord): string[] {
  const target = sideNamed(pair, record.flow.to).facts;
  // A topic that was made again after a finished restore may be another link's, which shares the restore's users.
  const isReplaced = ({ name, targetId }: FlowTopic): boolean =>
    (target?.topics.get(name)?.value?.id ?? targetId) !== targetId;
  if (isRestored(record)) return record.flow.topics.filter((topic) => !isReplaced(topic)).map(({ name }) => name);
  return unique([...linkedTopicNames(record), ...(record.diverted ?? []).map(({ topic }) => divertedTopic(topic))]);
}
