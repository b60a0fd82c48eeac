import { z } from "zod";
import type { Grant } from "../../../brokers/api/access.ts";
import { divertedTopic, legacyDivertedTopic } from "../../../brokers/api/model/diverted-topics.ts";
import { unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { directionLogin } from "../credentials/logins.ts";
import { isEnrolled, loginWorks, targetGrants } from "../credentials/readiness.ts";
import type { Action } from "../model/decision.ts";
import { type Claim, claimKey, claimOf, claimSchema, claimsOn, preexistingGrantsOf } from "../model/rights/claims.ts";
import { grantsExcept, isOnTopics, managedGrants, missingGrants, readsOrWrites } from "../model/rights/grants.ts";
import { hasAccessControl, otherSide, type Side } from "../model/side.ts";
import { groupGrants } from "./group-rights.ts";
import type { RemoteView } from "./view.ts";

/** What the current user of one direction needs on one side, besides its links' topics. */
function neededBy(view: RemoteView, side: Side, from: string): Grant[] {
  const user = directionLogin(view.credentials, from, side.name)?.username;
  if (user === undefined) return [];
  return [...(side.name === from ? [] : targetGrants(side, user)), ...groupGrants(view, side, from, user)];
}

export function neededOn(view: RemoteView, side: Side): Grant[] {
  return view.remote.spec.clusters.toSorted().flatMap((from) => neededBy(view, side, from));
}

function allAgreed({ journalled }: RemoteView): boolean {
  return journalled.every(({ agreed }) => agreed);
}

/** The grants of these users that no other Remote's claim lists as needed. */
function grantedForThisRemoteAlone({ credentials }: RemoteView, { facts }: Side, users: string[]): Grant[] {
  const others = claimsOn(facts, credentials.remote).flatMap(({ grants }) => grants);
  return grantsExcept(
    managedGrants(facts).filter(({ user }) => users.includes(user)),
    others,
  );
}

const isOnGroup = ({ kind, right }: Grant): boolean => kind === "group" && right !== "other" && right !== "deny";

export function grantMissing(view: RemoteView, side: Side, from: string): Action[] {
  const needed = neededBy(view, side, from).filter(({ user }) => isEnrolled(view.credentials, side, user));
  const grants = side.facts ? missingGrants(side.facts, needed) : [];
  return grants.length > 0 ? [{ do: "grant", on: side.name, grants }] : [];
}

/**
 * Revokes the group grants that no link needs any more. Older users keep theirs until they are deleted, and nothing is
 * revoked while the journals disagree about any link.
 */
export function revokeSurplus(view: RemoteView, side: Side): Action[] {
  if (!allAgreed(view)) return [];
  const users = view.remote.spec.clusters
    .flatMap((from) => directionLogin(view.credentials, from, side.name)?.username ?? [])
    .filter((user) => isEnrolled(view.credentials, side, user));
  const granted = grantedForThisRemoteAlone(view, side, users).filter(isOnGroup);
  const grants = grantsExcept(granted, neededOn(view, side));
  return grants.length > 0 ? [{ do: "revoke", on: side.name, grants }] : [];
}

/**
 * Writes the Remote's claim on its given user. The login must have worked first, or a mistyped name could get an
 * application's user treated as a replicator and stripped of its rights.
 */
export function updateClaim(view: RemoteView, side: Side): Action[] {
  const { remote, given } = view.credentials;
  const claim = claimOf(side.facts, remote);
  const login = given.get(side.name)?.login;
  if (!login || !hasAccessControl(side)) return [];
  if (!claim.users.includes(login.username) && !loginWorks(side.facts, login)) return [];
  const needed = neededOn(view, side);
  const kept = claim.grants.filter(({ user }) => user !== login.username || !allAgreed(view));
  // Once any Remote has claimed the user, some of the grants that it has now are Understudy's own.
  const isClaimed = claimsOn(side.facts).some(({ users }) => users.includes(login.username));
  const preexisting = isClaimed ? preexistingGrantsOf(side.facts) : managedGrants(side.facts);
  const next = {
    users: unique([...claim.users, login.username]),
    grants: [...kept, ...grantsExcept(needed, kept)],
    preexistingGrants: grantsExcept(
      [...claim.preexistingGrants, ...preexisting.filter(({ user }) => user === login.username)],
      [],
    ),
    peer: otherSide(view.pair, side.name).name,
  };
  return sameJson(next, claim) ? [] : [writeClaim(view, side, next)];
}

/**
 * Revokes what Understudy grants a replicator from given users that are no longer in use. Once none of that is left,
 * drops the users from the claim.
 */
export function release(view: RemoteView, side: Side, users: string[]): Action[] {
  if (users.length === 0) return [];
  const topics = view.journalled
    .flatMap(({ record }) => record?.flow.topics ?? [])
    .flatMap(({ name }) => [name, divertedTopic(name), legacyDivertedTopic(name)]);
  const journals = view.journalled.map(({ record }) => record?.ownJournal?.topic);
  const standing = users.flatMap((user) => targetGrants(side, user));
  const isOurs = (grant: Grant): boolean =>
    isOnGroup(grant) ||
    (readsOrWrites(grant) && (isOnTopics(topics, grant) || journals.includes(grant.resource))) ||
    grantsExcept([grant], standing).length === 0;
  const grants = grantedForThisRemoteAlone(view, side, users).filter(isOurs);
  if (grants.length > 0) return [{ do: "revoke", on: side.name, grants }];
  const claim = claimOf(side.facts, view.credentials.remote);
  return [
    writeClaim(view, side, {
      ...claim,
      users: claim.users.filter((user) => !users.includes(user)),
      grants: claim.grants.filter(({ user }) => !users.includes(user)),
      preexistingGrants: claim.preexistingGrants.filter(({ user }) => !users.includes(user)),
    }),
  ];
}

function writeClaim({ credentials }: RemoteView, { name }: Side, claim: Claim): Action {
  return { do: "journal", on: name, key: claimKey(credentials.remote), value: z.encode(claimSchema, claim) };
}
