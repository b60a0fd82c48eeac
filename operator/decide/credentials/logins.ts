import { createHmac } from "node:crypto";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { SigningKey } from "../../../pod-contract/signing.ts";
import { type Outcome, stalled } from "../model/conditions.ts";
import { managesRights } from "../model/rights/grants.ts";
import { directionPrefix, recoveryPrefix, verifierPrefix } from "../model/rights/replicator-users.ts";
import { hasAccessControl, type Side, superusersOf } from "../model/side.ts";
import type { Generation } from "./generation.ts";

/** A login read from a Secret, or why there is none. The problem's message never quotes the Secret's content. */
export type LoginRead = { login: Login; problem?: undefined } | { login?: undefined; problem: Outcome };

/**
 * Where the logins of a Remote's replicators come from. On each cluster a login is either given, by a person in
 * `spec.credentials`, or made, which means derived from the generation and created by the operator.
 */
export interface Credentials {
  /** The Remote, as `namespace/name`. */
  remote: string;
  generation: Generation | undefined;
  /** The given logins, by cluster. No user is made on these clusters. */
  given: Map<string, LoginRead>;
  /** By cluster and user, the certificates that Strimzi has issued to made users. They replace the derived passwords. */
  issued?: Map<string, Record<string, Login>>;
}

export function issuedLogins(sides: readonly Side[] = []): NonNullable<Credentials["issued"]> {
  return new Map(sides.map(({ name, strimzi }) => [name, strimzi?.issued ?? {}]));
}

const derivedLogins = memoize((_: Generation) => new Map<string, Login>());

function loginOn({ generation, given, issued }: Credentials, on: string, prefix: string): Login | undefined {
  if (given.has(on) || !generation) return given.get(on)?.login;
  const username = prefix + generation.id;
  const certificate = issued?.get(on)?.[username];
  if (certificate) return certificate;
  const account = `${username}@${on}`;
  return getOrCreate(derivedLogins(generation), account, () => ({ username, password: derive(generation, account) }));
}

function derive({ seed }: Generation, purpose: string): string {
  return createHmac("sha256", seed).update(purpose).digest("base64url");
}

/** The login on the cluster `on` for copying from `from`. A made user has one name and two passwords, one per cluster. */
export function directionLogin(credentials: Credentials, from: string, on: string): Login | undefined {
  return loginOn(credentials, on, directionPrefix(credentials.remote, from));
}

/** The login for recovering stranded records. A made one is new with each flow, so no pod from before a move knows it. */
export function recoveryLogin(credentials: Credentials, linkKey: string, flow: number, on: string): Login | undefined {
  return loginOn(credentials, on, recoveryPrefix(linkKey, flow));
}

/** The login with which a link is verified. A made one can only read, and exists only meanwhile. */
export function verifierLogin(credentials: Credentials, linkKey: string, on: string): Login | undefined {
  return loginOn(credentials, on, verifierPrefix(linkKey));
}

interface ProgressKey {
  /** The private half, for the link's pods. */
  secret: string;
  /** The public half, for the link record. */
  signer: string;
}

const derivedKeys = memoize((_: Generation) => new Map<string, ProgressKey>());

/** The key with which a link's replicators sign what they write to the progress journal. */
export function signingKeyOf({ generation }: Credentials, linkKey: string): ProgressKey | undefined {
  if (!generation) return undefined;
  return getOrCreate(derivedKeys(generation), linkKey, () => {
    const secret = derive(generation, `progress/${linkKey}`);
    return { secret, signer: new SigningKey(secret).signer };
  });
}

/**
 * Refuses a given login that is an administrator's, because a given login goes into the replicators' pods.
 * `isAdmin` says that the login is the one in the Cluster's own `adminSecretRef`.
 */
export function unlessAdministrator(read: LoginRead, side: Side, secret: string, isAdmin = false): LoginRead {
  const { name, facts } = side;
  if (!read.login || !hasAccessControl(side)) return read;
  // A pod's identity is that of its own service account, which is not the operator's.
  if (read.login.podIdentity && !read.login.iam?.roleArn) return read;
  // Where there are no rights to list, as on Event Hubs, different logins may share a name.
  const superusers = facts && managesRights(facts) ? superusersOf(facts) : [];
  if (!isAdmin && !superusers.includes(read.login.username)) return read;
  const message = `Secret ${secret} holds an administrator's login for ${name}, and replicators would be given it. Put an ordinary user's there.`;
  return { problem: stalled("SecretInvalid", message) };
}
