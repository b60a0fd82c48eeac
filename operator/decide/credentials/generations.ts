import { createHmac, randomBytes } from "node:crypto";
import { z } from "zod";
import type { Grant, Login } from "../../../brokers/api/broker.ts";
import { journalTopic } from "../../../brokers/api/journal.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { digest, tryParseJson } from "../../../common/json.ts";
import { memoize, memoizeByText } from "../../../common/memoize.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { apiVersionOf } from "../../../kube/paths.ts";
import { type Secret, secretData, secretValue } from "../../../kube/secrets.ts";
import { SigningKey } from "../../../pod-contract/signing.ts";
import type { LoginRead } from "../cluster/login.ts";
import { stalled } from "../model/conditions.ts";
import type { Manifest } from "../model/decision.ts";
import { managesRights, missingGrants } from "../model/grants.ts";
import {
  type BrokerFacts,
  copiesNatively,
  hasUser,
  isArchive,
  loginKey,
  makesUsers,
  mayHaveUser,
  type Pair,
  type Side,
  superusersOf,
  writerGrants,
} from "../model/side.ts";
import { knowsPeer } from "../remote/peers.ts";
import { claimOf, claimsOn } from "./claims.ts";

const SECRET_KEY = "generation.json";

/** Every made user's name and password derive from this, so a rotation is one write. The seed stays with the operator. */
const generationSchema = z.object({
  format: z.literal(1),
  id: z.string(),
  seed: z.string(),
  createdMs: z.number(),
  /** The value of the rotate annotation that it answers. */
  request: z.string().optional(),
  /** The term of ownership in which it was made. Pods of another install may know an earlier one's users. */
  term: z.int().optional(),
});
export type Generation = z.infer<typeof generationSchema>;

/** Where a Remote's logins come from. */
export interface Credentials {
  /** `namespace/name`. */
  remote: string;
  generation: Generation | undefined;
  /** By cluster. No user is made on these. */
  given: Map<string, LoginRead>;
}

export function newGeneration(nowMs: number): Generation {
  return { format: 1, id: randomBytes(3).toString("hex"), seed: randomBytes(32).toString("base64"), createdMs: nowMs };
}

export function generationSecretName(remote: string): string {
  return `understudy-${remote.slice(0, 200).replace(/[-.]+$/, "")}-${digest(remote, 6)}`;
}

const parseGeneration = memoize(
  (secret: Secret) => generationSchema.safeParse(tryParseJson(secretValue(secret, "", SECRET_KEY).value ?? "")).data,
);

export function generationIn(secret: Secret | undefined): Generation | undefined {
  return secret && parseGeneration(secret);
}

/** With the version of the Secret that it replaces, so that a decision made on a stale one fails. */
export function generationSecret({ metadata }: Remote, generation: Generation, replaces: Secret | undefined): Manifest {
  const { name, uid } = metadata;
  return {
    kind: "Secret",
    metadata: {
      name: generationSecretName(name),
      resourceVersion: replaces?.metadata.resourceVersion,
      labels: { "app.kubernetes.io/managed-by": "understudy" },
      ownerReferences: [{ apiVersion: apiVersionOf("Remote"), kind: "Remote", name, uid }],
    },
    data: secretData(SECRET_KEY, generation),
  };
}

const tagOf = memoizeByText((key) => digest(key, 6));

/** Shared by every generation of one direction's user, so that old ones can be found with no record of them. */
export function directionPrefix(remoteKey: string, from: string): string {
  return `repl-from-${from}-${tagOf(remoteKey)}`;
}

/** A cluster may carry thousands of links, and each deletes the idle users that have its tag. */
const linkTagOf = memoizeByText((key) => digest(key, 16));

/** Of one flow's users, or of all the link's. */
export function recoveryPrefix(linkKey: string, flow?: number): string {
  return `repl-recover-${linkTagOf(linkKey)}-${flow === undefined ? "" : `${flow}-`}`;
}

/** Of the users that the first release made for a link. None is used any more, so a tag that links share does no harm. */
export function legacyRecoveryPrefix(linkKey: string): string {
  return `repl-recover-${tagOf(linkKey)}-`;
}

export function isReplicatorUser(username: string): boolean {
  return /^repl-(from-.+-[0-9a-f]{12}|recover-([0-9a-f]{6}|[0-9a-f]{16})-\d+-[0-9a-f]{6})$/.test(username);
}

/** Tells the replicators of any Remote, made or given, from the application's users. */
export function replicatorsOn(facts: BrokerFacts | undefined): (username: string) => boolean {
  const given = claimsOn(facts).flatMap(({ users }) => users);
  return (username) => isReplicatorUser(username) || given.includes(username);
}

/** Whether a replicator on the side `to` of a pair is known to bring nothing from the side `from`. */
export function copiesOut(
  facts: BrokerFacts | undefined,
  username: string,
  { from, to }: Record<"from" | "to", string>,
): boolean {
  const claims = claimsOn(facts).filter(({ users }) => users.includes(username));
  if (claims.length > 0) return claims.every(({ peer = from }) => peer !== from);
  return username.replace(/-[0-9a-f]{12}$/, "") === `repl-from-${to}`;
}

const loginsOf = memoize((_: Generation) => new Map<string, Login>());

function loginOn({ generation, given }: Credentials, on: string, prefix: string): Login | undefined {
  if (given.has(on) || !generation) return given.get(on)?.login;
  const username = prefix + generation.id;
  const account = `${username}@${on}`;
  return getOrCreate(loginsOf(generation), account, () => ({
    username,
    password: createHmac("sha256", generation.seed).update(account).digest("base64url"),
  }));
}

const signingKeysOf = memoize((_: Generation) => new Map<string, { secret: string; signer: string }>());

export function signingKeyOf(
  { generation }: Credentials,
  linkKey: string,
): { secret: string; signer: string } | undefined {
  return (
    generation &&
    getOrCreate(signingKeysOf(generation), linkKey, () => {
      const secret = createHmac("sha256", generation.seed).update(`progress/${linkKey}`).digest("base64url");
      return { secret, signer: new SigningKey(secret).signer };
    })
  );
}

/** A given login goes into the replicators' pods, where an administrator's must never be. A bucket has none. */
export function unlessAdministrator(read: LoginRead, side: Side, secret: string, isAdmin = false): LoginRead {
  const { name, facts } = side;
  if (isArchive(side)) return read;
  // Where there are no rights to list, as on Event Hubs, different logins may share a name.
  const superusers = facts && managesRights(facts) ? superusersOf(facts) : [];
  if (!read.login || !(isAdmin || superusers.includes(read.login.username))) return read;
  const message = `Secret ${secret} holds an administrator's login for ${name}, and replicators would be given it. Put an ordinary user's there.`;
  return { problem: stalled("SecretInvalid", message) };
}

/** A user made to copy from `from` has one name on both clusters, and a password of its own on each. */
export function directionLogin(credentials: Credentials, from: string, on: string): Login | undefined {
  return loginOn(credentials, on, directionPrefix(credentials.remote, from));
}

/** A made one is new with every flow, so that no pod left over from before a move can know it. */
export function recoveryLogin(credentials: Credentials, linkKey: string, flow: number, on: string): Login | undefined {
  return loginOn(credentials, on, recoveryPrefix(linkKey, flow));
}

/** What a direction's user has on its target, in use or idle. It can read its orders, and cannot write them. */
export function targetGrants(target: Side, user: string): Grant[] {
  if (copiesNatively(target)) return [];
  return [
    { user, right: "read", resource: journalTopic("control") },
    { user, right: "read", resource: journalTopic("progress") },
    { user, right: "write", resource: journalTopic("progress") },
    ...writerGrants(target, user),
  ];
}

export function loginWorks(facts: BrokerFacts | undefined, login: Login): boolean {
  return facts?.logins.get(loginKey(login)) === true;
}

export function loginFails(facts: BrokerFacts, login: Login): boolean {
  return !mayHaveUser(facts, login.username) || facts.logins.get(loginKey(login)) === false;
}

/** Whether the user can be made, and is missing or has had its password changed behind the operator's back. */
export function needsSetUp(facts: BrokerFacts, login: Login): boolean {
  return makesUsers(facts) && (!hasUser(facts, login.username) || loginFails(facts, login));
}

/** Whether a user may be given rights: a made one once it exists, and a given one once the journal says what it is. */
export function isEnrolled({ remote, given }: Credentials, side: Side, username: string): boolean {
  const { name, facts } = side;
  if (!facts) return false;
  if (isArchive(side)) return true;
  if (!given.has(name)) return hasUser(facts, username);
  return mayHaveUser(facts, username) && claimOf(facts, remote).users.includes(username);
}

export function directionWorks(pair: Pair, credentials: Credentials, from: string): boolean {
  return (
    knowsPeer(pair, credentials, from) &&
    pair.every((side) => {
      const { name, facts } = side;
      const login = directionLogin(credentials, from, name);
      if (!facts || !login || !loginWorks(facts, login) || !isEnrolled(credentials, side, login.username)) return false;
      return name === from || missingGrants(facts, targetGrants(side, login.username)).length === 0;
    })
  );
}
