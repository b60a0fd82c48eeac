import type { Grant } from "../../../../brokers/api/access.ts";
import type { Login } from "../../../../brokers/api/model/connection.ts";
import { divertedTopic, isDivertedTopic, legacyDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { unique } from "../../../../common/collections.ts";
import { memoize, memoizePair } from "../../../../common/memoize.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isSealed, mayCopy } from "../../../../pod-contract/link-phase.ts";
import { type LinkRecord, namesRead } from "../../../../pod-contract/link-record.ts";
import { directionLogin } from "../../credentials/logins.ts";
import { isEnrolled, needsSetUp } from "../../credentials/readiness.ts";
import { awaitsNewUsers } from "../../credentials/retired.ts";
import type { Action } from "../../model/decision.ts";
import { missingGrants } from "../../model/rights/grants.ts";
import { granting, revoking } from "../../model/rights/ledger.ts";
import { directionPrefix, recoveryPrefix } from "../../model/rights/replicator-users.ts";
import type { Side } from "../../model/side.ts";
import { writerGrants } from "../../model/side.ts";
import { copierRulesOf } from "../model/copier-rules.ts";
import type { PairedLink } from "../model/input.ts";
import { flowProgress } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";
import { divertedInUse } from "../stranded/diverted.ts";
import { isWanted } from "../topics/selection.ts";
import { givenUsersGrants, madeUsersGrants, recoveryLoginOf, recoveryUsers, rightsScope } from "./replicator.ts";

/** What the users of a link's current flow need on one side. */
interface Needs {
  /** The user that copies. Undefined while there is no login for it. */
  flowUser: string | undefined;
  /** What the flow's user does to each of `topics`. */
  rights: Grant["right"][];
  topics: string[];
  /** The link's own progress journal, if the flow's user reads and writes it on this side. */
  journals: string[];
  /** Whether stranded records are being delivered to this side. */
  isRecovering: boolean;
  recovery: Login | undefined;
  /** The topics that the recovery user may deliver to. */
  deliveries: string[];
  /** The topics of diverted records that are being read again, by `rereader`. */
  reread: string[];
  rereader: string | undefined;
}

const NO_NEEDS: Needs = {
  flowUser: undefined,
  rights: [],
  topics: [],
  journals: [],
  isRecovering: false,
  recovery: undefined,
  deliveries: [],
  reread: [],
  rereader: undefined,
};

export interface ReplicatorRights {
  actions: Action[];
  /** Whether nothing that the flow needs is missing. */
  complete: boolean;
  /** Everything from which the needed grants follow, without any password. */
  purpose: unknown;
  /** The users that lack a grant which they need, and those that have one which they must not. */
  lacking: string[];
  exceeding: string[];
}

/** `replicatorRights` for all the topics of a link's flow. */
export const flowRights = memoize((input: PairedLink) =>
  memoizePair((record: LinkRecord, side: Side) => replicatorRights(input, record, side, rightsScope(input, record))),
);

/**
 * The actions that give a flow's users exactly the grants that it needs on one side, among the topics of `scope`. A link
 * that has no record, or that may not copy yet, needs none.
 */
export function replicatorRights(
  input: PairedLink,
  record: LinkRecord | undefined,
  side: Side,
  scope: string[],
): ReplicatorRights {
  const { name: on, facts } = side;
  if (!facts) return { actions: [], complete: false, purpose: undefined, lacking: [], exceeding: [] };
  const { credentials, link, remote } = input;
  const open = record && mayCopy(record) && modeOf(link).copies ? record : undefined;
  const isHeldBack = open !== undefined && awaitsNewUsers(credentials, open);
  const needs = open && !isHeldBack ? needsOn(input, open, side) : NO_NEEDS;
  // A given user also delivers stranded records, so no recovery user is created beside one.
  const created = credentials.given.has(on) ? undefined : needs.recovery;
  const toCreate = created && needsSetUp(facts, created) ? created : undefined;
  const missing = missingGrants(facts, [
    ...neededGrants(needs, side),
    ...(created ? writerGrants(side, created.username) : []),
  ]);
  // A Remote that is being deleted is revoking its users' grants.
  const isRemoteLeaving = Boolean(remote?.metadata.deletionTimestamp);
  const grantable = isRemoteLeaving ? [] : missing.filter((grant) => isEnrolled(credentials, side, grant.user));
  const mayRevoke = !copierRulesOf([side]).outlivesLink || isSealed(record);
  const surplus = mayRevoke ? surplusGrants(input, record, side, scope, needs) : [];

  const currentPrefix = open && needs.isRecovering ? recoveryPrefix(keyOf(link), open.flow.id) : undefined;
  const actions: Action[] = recoveryUsers(input, side)
    .filter((username) => currentPrefix === undefined || !username.startsWith(currentPrefix))
    .map((username) => ({ do: "deleteUser", on, username }));
  actions.push(...revoking(on, surplus));
  if (toCreate) actions.push({ do: "putUser", on, login: toCreate });
  actions.push(...granting(on, grantable));
  return {
    actions,
    complete: missing.length === 0 && !toCreate && !isHeldBack,
    purpose: [{ ...needs, recovery: needs.recovery?.username }, scope, mayRevoke],
    lacking: missing.map(({ user }) => user),
    exceeding: surplus.map(({ user }) => user),
  };
}

function needsOn(input: PairedLink, record: LinkRecord, side: Side): Needs {
  const { flow, stranded } = record;
  const role = side.name === flow.from ? "source" : "target";
  const copied = flow.topics
    .filter(({ name }) => isWanted({ ...record, spec: input.link.spec }, name))
    .flatMap(namesRead);
  // The grants on a topic of diverted records are given before it is created, and revoked only after the pods have
  // left it, so that the broker never refuses a pod.
  const inUse = record.diverted ? divertedInUse(record, flowProgress(input, record).snapshots) : [];
  const topics = unique([...copied, ...inUse]);
  const isRecovering = role === "source" && stranded.length > 0;
  const flowUser = directionLogin(input.credentials, flow.from, side.name)?.username;
  const recovery = isRecovering ? recoveryLoginOf(input, record) : undefined;
  return {
    flowUser,
    rights: role === "target" || copierRulesOf([side]).writesToSource ? ["read", "write"] : ["read"],
    topics,
    journals: role === "target" && record.ownJournal ? [record.ownJournal.topic] : [],
    isRecovering,
    recovery,
    // A range may be listed for any topic while the pods already have the login, so every topic is covered.
    deliveries: isRecovering ? unique([...topics, ...divertedOf(topics), ...stranded.map(({ into }) => into)]) : [],
    reread: unique(stranded.flatMap(({ reads }) => (reads?.side === role ? [reads.topic] : []))),
    rereader: role === "source" ? recovery?.username : flowUser,
  };
}

function neededGrants(
  { flowUser, rights, topics, journals, recovery, deliveries, reread, rereader }: Needs,
  side: Side,
): Grant[] {
  const grants = (user: string | undefined, allowed: Grant["right"][], resources: string[]): Grant[] =>
    user ? resources.flatMap((resource) => allowed.map((right) => ({ user, right, resource }))) : [];
  return [
    ...grants(rereader, ["read"], reread),
    ...grants(flowUser, rights, topics),
    ...grants(flowUser, ["read", "write"], journals),
    ...grants(recovery?.username, deliveryRights(side), deliveries),
  ];
}

/**
 * The grants of the Remote's users that the flow does not need. The flow's users of older generations keep theirs until
 * the Remote deletes those users. A given user both copies and delivers.
 */
function surplusGrants(
  input: PairedLink,
  record: LinkRecord | undefined,
  side: Side,
  scope: string[],
  { rights, topics, reread, deliveries }: Needs,
): Grant[] {
  const toDeliver = deliveryRights(side);
  const [copied, delivered, inScope] = [new Set(topics), new Set(deliveries), new Set(scope)];
  const copies = ({ right, resource }: Grant): boolean =>
    (copied.has(resource) && rights.includes(right)) || (right === "read" && reread.includes(resource));
  const delivers = ({ right, resource }: Grant): boolean => toDeliver.includes(right) && delivered.has(resource);
  const isUnused = (grant: Grant): boolean => !copies(grant) && !delivers(grant);
  const flowPrefix = record && directionPrefix(input.credentials.remote, record.flow.from);
  const isFlowUser = (user: string): boolean => flowPrefix !== undefined && user.startsWith(flowPrefix);
  const diverted = side.name === record?.flow.to ? [] : [...divertedOf(scope), ...scope.map(legacyDivertedTopic)];
  const outOfScope = diverted.filter((name) => !inScope.has(name));
  return [
    ...madeUsersGrants(input, side, scope).filter((grant) => !isFlowUser(grant.user) || !copies(grant)),
    ...givenUsersGrants(input, side, scope).filter(isUnused),
    ...givenUsersGrants(input, side, outOfScope).filter((grant) => toDeliver.includes(grant.right) && isUnused(grant)),
  ];
}

/** Where consumed records stay readable, a delivery reads back what is already there, so as not to repeat it. */
function deliveryRights({ broker }: Side): Grant["right"][] {
  return broker?.traits.keepsConsumedRecords ? ["read", "write"] : ["write"];
}

function divertedOf(topics: string[]): string[] {
  return topics.filter((name) => !isDivertedTopic(name)).map(divertedTopic);
}
