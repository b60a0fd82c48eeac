import { type Grant, grantKey, type Rights } from "../../../../brokers/api/access.ts";
import { type Entries, isJournalTopic } from "../../../../brokers/api/journal.ts";
import { groupBy, unique } from "../../../../common/collections.ts";
import { memoize, memoizePair } from "../../../../common/memoize.ts";
import { coveredBy, covers, enclosingPrefix, isPattern } from "../../../../common/patterns.ts";
import { isWithinScope, type TopicScope } from "../../../../common/topic-selection.ts";
import type { Action } from "../decision.ts";
import { type BrokerFacts, type Side, superusersOf } from "../side.ts";
import { preexistingGrantsOf } from "./claims.ts";

export const EVERYONE = "*";
/** Up to this many grants are quicker to compare one by one than to index. */
const FEW = 16;

/** The grants that are not among `others`, each once. */
export function grantsExcept(grants: readonly Grant[], others: readonly Grant[]): Grant[] {
  if (grants.length === 0) return [];
  if (grants.length + others.length <= FEW)
    return grants.filter((grant, index) => !isAmong(others, grant) && !isAmong(grants.slice(0, index), grant));
  const excluded = new Set(others.map(grantKey));
  return grants.filter((grant) => {
    const key = grantKey(grant);
    if (excluded.has(key)) return false;
    excluded.add(key);
    return true;
  });
}

/** Whether a grant concerns these topics and nothing else. */
export function isOnTopics(scope: TopicScope, { kind, resource }: Grant): boolean {
  return kind === undefined && isWithinScope(scope, resource) && !isJournalTopic(resource);
}

/** Whether `wide` is `grant`, or the same on a prefix that covers it. */
export function includesGrant(wide: Grant, { user, right, kind, detail, resource }: Grant): boolean {
  const isAlike = wide.user === user && wide.right === right && wide.kind === kind && wide.detail === detail;
  return isAlike && covers(wide.resource, resource);
}

/** Only a grant to read or write is ever revoked from a topic. Revoking a denial would let someone in. */
export function readsOrWrites({ right }: Grant): boolean {
  return right === "read" || right === "write";
}

export function writes({ right }: Grant): boolean {
  return right === "write";
}

/**
 * On a broker where one grant allows both reading and writing, grants the reading that users would lose with `taken`.
 */
export function readingKept({ name: on, facts, broker }: Side, taken: readonly Grant[]): Action[] {
  const reading = taken.flatMap((grant) => broker?.traits.readingIn?.(grant) ?? []);
  const grants = facts ? missingGrants(facts, reading) : [];
  return grants.length > 0 ? [{ do: "grant", on, grants }] : [];
}

export function denies({ right }: Grant): boolean {
  return right === "deny";
}

/** The part of a grant that concerns these patterns, as nearly as names and prefixes can express it. */
export function cutDown(patterns: readonly string[], grant: Grant): Grant[] {
  const prefixes = unique(patterns.map(enclosingPrefix));
  if (coveredBy(prefixes, grant.resource)) return [grant];
  return prefixes.filter((prefix) => covers(grant.resource, prefix)).map((resource) => ({ ...grant, resource }));
}

/** Whether the operator can grant and revoke on this broker. */
export function managesRights(facts: BrokerFacts): boolean {
  return facts.info.cannotManage?.rights === undefined;
}

// A shared cluster has thousands of grants, and every decision asks about them many times.
const grantsByUser = memoize(({ grants }: Rights) => groupBy(grants, ({ user }) => user));

export function grantsOf(facts: BrokerFacts, user: string): readonly Grant[] {
  return grantsByUser(facts.rights).get(user) ?? [];
}

const grantsByResource = memoize((grants: readonly Grant[]) => groupBy(grants, ({ resource }) => resource));

function isAmong(grants: readonly Grant[], { user, right, resource, kind, detail }: Grant): boolean {
  const candidates = grants.length > FEW ? (grantsByResource(grants).get(resource) ?? []) : grants;
  return candidates.some(
    (it) =>
      it.resource === resource && it.user === user && it.right === right && it.kind === kind && it.detail === detail,
  );
}

const ofOrdinaryUsers = memoize((rights: Rights) => {
  const superusers = superusersOf({ rights });
  return rights.grants.filter(({ user }) => !superusers.includes(user));
});

const managed = memoizePair((control: Entries, rights: Rights) => {
  const grants = ofOrdinaryUsers(rights);
  const preexistingGrants = preexistingGrantsOf({ control });
  return preexistingGrants.length === 0 ? grants : grants.filter((grant) => !isAmong(preexistingGrants, grant));
});

/** The grants that Understudy may revoke: all but a superuser's, and the preexisting grants of a given user. */
export function managedGrants(facts: BrokerFacts | undefined): readonly Grant[] {
  return facts && managesRights(facts) ? managed(facts.control, facts.rights) : [];
}

/** The grants that are on a prefix, or on something other than a topic. */
export const wideGrants = memoize((grants: readonly Grant[]) =>
  grants.filter(({ kind, resource }) => kind !== undefined || resource.endsWith("*")),
);

/** A quick superset of the managed grants that can concern these patterns. Callers still have to filter it. */
export function managedGrantsNear(facts: BrokerFacts | undefined, patterns: readonly string[]): readonly Grant[] {
  const all = managedGrants(facts);
  if (all.length <= FEW || patterns.some(isPattern)) return all;
  const byResource = grantsByResource(all);
  const named: Grant[] = [];
  for (const name of new Set(patterns))
    for (const grant of byResource.get(name) ?? []) if (grant.kind === undefined) named.push(grant);
  return named.concat(wideGrants(all));
}

/**
 * The grants in `needed` that have yet to be made. A superuser needs none, and none is missing where rights cannot be
 * managed, so nothing waits for a grant that will never come.
 */
export function missingGrants(facts: BrokerFacts, needed: readonly Grant[]): Grant[] {
  if (!managesRights(facts)) return [];
  const superusers = superusersOf(facts);
  const missing = needed.filter((it) => !superusers.includes(it.user) && !isAmong(grantsOf(facts, it.user), it));
  return grantsExcept(missing, []);
}
