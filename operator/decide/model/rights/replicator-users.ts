import { digest } from "../../../../common/json.ts";
import { memoizeByText } from "../../../../common/memoize.ts";
import type { BrokerFacts } from "../side.ts";
import { claimsOn } from "./claims.ts";

// The users that the operator makes are named by a prefix from this file, followed by the id of a credential
// generation. Users that are no longer needed are found by their prefix, so no record of them has to be kept.

const shortTagOf = memoizeByText((key) => digest(key, 6));

/** Longer, because a cluster may serve thousands of links, and each link deletes the idle users that have its tag. */
const linkTagOf = memoizeByText((key) => digest(key, 16));

/** The prefix of the user with which a Remote's links copy from the side `from`. */
export function directionPrefix(remoteKey: string, from: string): string {
  return `repl-from-${from}-${shortTagOf(remoteKey)}`;
}

/** The prefix of the user that recovers stranded records during one flow of a link, or during any without `flow`. */
export function recoveryPrefix(linkKey: string, flow?: number): string {
  return `repl-recover-${linkTagOf(linkKey)}-${flow === undefined ? "" : `${flow}-`}`;
}

const VERIFIER = "repl-verify-";

/** The prefix of the user that reads both sides while a link is being verified. */
export function verifierPrefix(linkKey: string): string {
  return `${VERIFIER}${linkTagOf(linkKey)}-`;
}

/** Whether this is the name of a user that the operator made to verify any link. */
export function isVerifierUser(username: string): boolean {
  return username.startsWith(VERIFIER) && isReplicatorUser(username);
}

/** The prefix of the first release's recovery users. These are only ever deleted, so a shared tag does no harm. */
export function legacyRecoveryPrefix(linkKey: string): string {
  return `repl-recover-${shortTagOf(linkKey)}-`;
}

/** Whether this is the name of a user that the operator made, for any Remote or link. */
export function isReplicatorUser(username: string): boolean {
  return /^repl-(from-.+-[0-9a-f]{12}|recover-([0-9a-f]{6}|[0-9a-f]{16})-\d+-[0-9a-f]{6}|verify-[0-9a-f]{16}-[0-9a-f]{6})$/.test(
    username,
  );
}

/** Returns a test that tells the replicators of any Remote, made or given, from the application's users. */
export function replicatorsOn(facts: BrokerFacts | undefined): (username: string) => boolean {
  const given = claimsOn(facts).flatMap(({ users }) => users);
  return (username) => isReplicatorUser(username) || given.includes(username);
}

/**
 * Whether a replicator's user on the side `to` is known to write nothing there that comes from the side `from`.
 * That is so for the made user of the opposite direction, and for a given user whose Remotes all have another peer.
 */
export function copiesOut(
  facts: BrokerFacts | undefined,
  username: string,
  { from, to }: Record<"from" | "to", string>,
): boolean {
  const claims = claimsOn(facts).filter(({ users }) => users.includes(username));
  if (claims.length > 0) return claims.every(({ peer }) => peer !== undefined && peer !== from);
  return username.replace(/-[0-9a-f]{12}$/, "") === `repl-from-${to}`;
}
