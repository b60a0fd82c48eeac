import type { Grant, Login } from "../../../../brokers/api/broker.ts";
import { divertedTopic, isDivertedTopic, legacyDivertedTopic } from "../../../../brokers/api/diverted-topics.ts";
import { unique } from "../../../../common/collections.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isRestored, isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { claimOf } from "../../credentials/claims.ts";
import {
  directionLogin,
  directionPrefix,
  isEnrolled,
  legacyRecoveryPrefix,
  needsSetUp,
  recoveryLogin,
  recoveryPrefix,
} from "../../credentials/generations.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, managedGrantsNear, missingGrants, readsOrWrites, writes } from "../../model/grants.ts";
import { copiesNatively, type Side, writerGrants } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../input.ts";
import { modeOf } from "../modes/modes.ts";
import { divertedInUse } from "../stranded/diverted.ts";
import { isWanted } from "../topics/decide.ts";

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

/** Only a link can have given these, whereas a given user's may have been set by hand. */
export function madeUsersGrants({ link, pair, credentials }: PairedLink, side: Side, patterns: string[]): Grant[] {
  // Where a link never turns, the other direction's rights on its topics are another link's.
  const sources = modeOf(link).canFailOver ? pair.map(({ name }) => name) : [link.spec.source];
  const prefixes = sources.map((name) => directionPrefix(credentials.remote, name));
  return grantsOn(side, patterns, (user) => prefixes.some((prefix) => user.startsWith(prefix)));
}

function givenUsersGrants({ link, credentials }: PairedLink, side: Side, patterns: string[]): Grant[] {
  const { users } = claimOf(side.facts, credentials.remote);
  const grants = grantsOn(side, patterns, (user) => users.includes(user));
  if (modeOf(link).canFailOver) return grants;
  // Both directions share this user, and a restore runs against the link that filled its bucket.
  if (side.name === link.spec.source) return grants.filter((grant) => !writes(grant));
  return link.spec.restore ? grants.filter(writes) : grants;
}

/** What the Remote's users, of either direction and any generation, may do to these topics on one side. */
export function replicatorGrantsOn(input: PairedLink, side: Side, patterns: string[]): Grant[] {
  return [...madeUsersGrants(input, side, patterns), ...givenUsersGrants(input, side, patterns)];
}

export function recoveryUsers(input: PairedLink, side: Side): string[] {
  const prefixes = [recoveryPrefix, legacyRecoveryPrefix].map((prefixOf) => prefixOf(keyOf(input.link)));
  return (side.facts?.rights.users ?? [])
    .map(({ name }) => name)
    .filter((name) => prefixes.some((prefix) => name.startsWith(prefix)));
}

/** Whether no replicator of this link has a right left to take on that side. */
export function isSealedOn(input: PairedLink, record: LinkRecord, side: Side): boolean {
  const topics = record.flow.topics.map(({ name }) => name);
  return (
    side.facts !== undefined && replicatorGrantsOn(input, side, topics).length + recoveryUsers(input, side).length === 0
  );
}

/** The login that delivers stranded records, while there are any. */
export function recoveryLoginOf(input: PairedLink, { flow, stranded, sealedBy }: LinkRecord): Login | undefined {
  if (sealedBy !== undefined || stranded.length === 0) return undefined;
  return recoveryLogin(input.credentials, keyOf(input.link), flow.id, flow.from);
}

function divertedOf(topics: string[]): string[] {
  return topics.filter((name) => !isDivertedTopic(name)).map(divertedTopic);
}

/** Gives the flow's users exactly the rights that it needs on one side. With no record, or sealed, that is none. */
export function replicatorRights(
  input: PairedLink,
  record: LinkRecord | undefined,
  side: Side,
  scope: string[],
): { actions: Action[]; complete: boolean } {
  const { name: on, facts } = side;
  if (!facts) return { actions: [], complete: false };
  const { credentials } = input;
  const open = !isSealed(record) && !isRestored(record) && modeOf(input.link).copies ? record : undefined;
  const isNative = copiesNatively(side);
  const copied = (open?.flow.topics ?? [])
    .map(({ name }) => name)
    .filter((name) => open && isWanted({ ...open, spec: input.link.spec }, name));
  // Given before such a topic is made and taken after the pods have left it, so that none is turned away.
  const inUse = open?.diverted ? divertedInUse(open, flowProgress(input, open).snapshots) : [];
  const topics = unique([...copied, ...inUse]);
  // Brokers that copy by themselves send positions back.
  const rights = on === open?.flow.to || isNative ? (["read", "write"] as const) : (["read"] as const);
  const recovering = on === open?.flow.from && open.stranded.length > 0;
  // A range may be listed for any topic while the pods already have the login.
  const deliveries = recovering
    ? unique([...topics, ...divertedOf(topics), ...open.stranded.map(({ into }) => into)])
    : [];
  // The recovery user reads diverted records on the source, and the flow's user on the target.
  const role = on === open?.flow.from ? "source" : "target";
  const reread = unique(open?.stranded.flatMap(({ reads }) => (reads?.side === role ? [reads.topic] : [])) ?? []);

  // Older users keep their rights until the Remote lets them go. A given one both copies and delivers.
  const copies = ({ right, resource }: Grant): boolean =>
    (topics.includes(resource) && rights.some((it) => it === right)) || (right === "read" && reread.includes(resource));
  // On a log, delivering reads back what is already there.
  const toDeliver: Grant["right"][] = side.broker?.traits.log ? ["read", "write"] : ["write"];
  const delivers = ({ right, resource }: Grant): boolean => toDeliver.includes(right) && deliveries.includes(resource);
  const isFlowUser = (user: string): boolean =>
    open !== undefined && user.startsWith(directionPrefix(credentials.remote, open.flow.from));
  const diverted = on === record?.flow.to ? [] : [...divertedOf(scope), ...scope.map(legacyDivertedTopic)];
  const outOfScope = diverted.filter((name) => !scope.includes(name));
  const surplus = [
    ...madeUsersGrants(input, side, scope).filter((grant) => !isFlowUser(grant.user) || !copies(grant)),
    ...givenUsersGrants(input, side, scope).filter((grant) => !copies(grant) && !delivers(grant)),
    ...givenUsersGrants(input, side, outOfScope).filter(
      (grant) => toDeliver.includes(grant.right) && !delivers(grant) && !copies(grant),
    ),
  ];

  const user = open && directionLogin(credentials, open.flow.from, on)?.username;
  const recovery = recovering ? recoveryLoginOf(input, open) : undefined;
  const made = credentials.given.has(on) ? undefined : recovery;
  const rereader = role === "source" ? recovery?.username : user;
  const missing = missingGrants(facts, [
    ...(rereader ? reread.map((resource): Grant => ({ user: rereader, right: "read", resource })) : []),
    ...(user ? topics.flatMap((resource) => rights.map((right) => ({ user, right, resource }))) : []),
    ...(recovery
      ? deliveries.flatMap((resource) => toDeliver.map((right) => ({ user: recovery.username, right, resource })))
      : []),
    ...(made ? writerGrants(side, made.username) : []),
  ]);
  // A Remote that is being deleted is taking its users' rights.
  const grantable = input.remote?.metadata.deletionTimestamp
    ? []
    : missing.filter((grant) => isEnrolled(credentials, side, grant.user));
  const toMake = made && needsSetUp(facts, made) ? made : undefined;

  const actions: Action[] = recoveryUsers(input, side)
    .filter((username) => !recovering || !username.startsWith(recoveryPrefix(keyOf(input.link), open.flow.id)))
    .map((username) => ({ do: "deleteUser", on, username }));
  // Such brokers never stop trying, so only a seal takes their rights: their backlog would grow for ever.
  if (surplus.length > 0 && (!isNative || isSealed(record))) actions.push({ do: "revoke", on, grants: surplus });
  if (toMake) actions.push({ do: "putUser", on, login: toMake });
  if (grantable.length > 0) actions.push({ do: "grant", on, grants: grantable });
  return { actions, complete: missing.length === 0 && !toMake };
}
