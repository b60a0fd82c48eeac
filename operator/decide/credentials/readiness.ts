import type { Grant } from "../../../brokers/api/access.ts";
import { journalTopic } from "../../../brokers/api/journal.ts";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { claimOf } from "../model/rights/claims.ts";
import { missingGrants } from "../model/rights/grants.ts";
import {
  type BrokerFacts,
  hasAccessControl,
  hasUser,
  loginKey,
  makesUsers,
  mayHaveUser,
  type Pair,
  type Side,
  usesReplicatorPods,
  writerGrants,
} from "../model/side.ts";
import { type Credentials, directionLogin } from "./logins.ts";
import { knowsPeer } from "./peers.ts";

/**
 * The grants that a direction's user has on its target, whether or not a link copies that way now. A replicator reads
 * its orders from the control journal and must never be able to write them.
 */
export function targetGrants(target: Side, user: string): Grant[] {
  if (!usesReplicatorPods(target)) return [];
  return [
    { user, right: "read", resource: journalTopic("control") },
    { user, right: "read", resource: journalTopic("progress") },
    { user, right: "write", resource: journalTopic("progress") },
    ...writerGrants(target, user),
  ];
}

/** Whether the login was tried and accepted. A login that has not been tried neither works nor fails. */
export function loginWorks(facts: BrokerFacts | undefined, login: Login): boolean {
  return facts?.logins.get(loginKey(login)) === true;
}

export function loginFails(facts: BrokerFacts, login: Login): boolean {
  return !mayHaveUser(facts, login.username) || facts.logins.get(loginKey(login)) === false;
}

/** Whether the user can be made, and is missing or has had its password changed by someone else. */
export function needsSetUp(facts: BrokerFacts, login: Login): boolean {
  return makesUsers(facts) && (!hasUser(facts, login.username) || loginFails(facts, login));
}

/** Whether a user may be granted rights: a made user once it exists, and a given user once the Remote has claimed it. */
export function isEnrolled({ remote, given }: Credentials, side: Side, username: string): boolean {
  const { name, facts } = side;
  if (!facts) return false;
  if (!hasAccessControl(side)) return true;
  if (!given.has(name)) return hasUser(facts, username);
  return mayHaveUser(facts, username) && claimOf(facts, remote).users.includes(username);
}

/** Whether copying from the side `from` could start now, as far as logins and the Remote's own grants go. */
export function directionWorks(pair: Pair, credentials: Credentials, from: string): boolean {
  const worksOn = (side: Side): boolean => {
    const { name, facts } = side;
    const login = directionLogin(credentials, from, name);
    if (!facts || !login) return false;
    if (!loginWorks(facts, login) || !isEnrolled(credentials, side, login.username)) return false;
    return name === from || missingGrants(facts, targetGrants(side, login.username)).length === 0;
  };
  return knowsPeer(pair, credentials, from) && pair.every(worksOn);
}
