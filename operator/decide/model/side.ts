import type { Grant, Rights } from "../../../brokers/api/access.ts";
import type { Group } from "../../../brokers/api/groups.ts";
import type { Entries } from "../../../brokers/api/journal.ts";
import type { ClusterInfo } from "../../../brokers/api/model/cluster-info.ts";
import type { Addresses, Connection, Login } from "../../../brokers/api/model/connection.ts";
import type { Topic } from "../../../brokers/api/model/topics.ts";
import type { Peer } from "../../../brokers/api/native.ts";
import type { Traits } from "../../../brokers/api/traits.ts";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { digest } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { memoize } from "../../../common/memoize.ts";
import { type Outcome, stalled } from "./conditions.ts";
import { clusterReplaced, identityOf } from "./identity.ts";
import { ownerIn, ownerKey } from "./owner-record.ts";
import type { SiteFacts } from "./site-objects.ts";
import type { StrimziSide } from "./strimzi.ts";

/**
 * One observation of a broker. The control journal is read first, then the rights, then the topics. Decisions rely on
 * that order: end offsets that were read after a fence was seen include every write from before the fence.
 */
export interface BrokerFacts {
  info: ClusterInfo;
  hasJournals: boolean;
  /** Why the loss of one node would take a journal with it, and the cure. */
  journalWeakness?: string | undefined;
  /** What the broker was found to do wrong with writer ids, for which no link can copy to it. */
  writerIdFault?: string | undefined;
  /** Why the last test of writer ids did not finish, if it did not. */
  writerIdObstacle?: string | undefined;
  /** The control journal, which only the operator writes: orders and decisions. */
  control: Entries;
  /** What the replicators write, to their links' own journals or to the shared one: checkpoints and heartbeats. */
  progress: Entries;
  /** By link. */
  ownJournals?: ReadonlyMap<string, OwnJournalFacts> | undefined;
  /** Set if the shared journal could not be read to its end in time. Its entries are then from an earlier read, if any. */
  isProgressBehind?: boolean;
  /** If a quota is what keeps the shared journal from being read, the broker's complaint and its cure. */
  progressThrottle?: string | undefined;
  /** For each key of the progress journal, when its entry was last seen to change, on the monotonic clock. */
  heardAtMs: Map<string, number>;
  rights: Rights;
  /** The names and patterns that were asked for. A topic that they match and that is not in `topics` does not exist. */
  patterns: string[];
  topics: Map<string, Known<Topic>>;
  /** The `uncachedRead` requests that came before anything in `topics` was read. Absent if the driver has no cache. */
  uncachedReads?: ReadonlySet<string> | undefined;
  /** Whether each login works, by `loginKey`. Has only the logins that were asked about and could be tried. */
  logins: Map<string, boolean>;
  /** The `peerKey` of each peer that was asked about and that the broker has registered. */
  peers?: Set<string>;
  /** Whether the broker's certificate covers each host name that was asked about and could be tried. */
  hostNames?: Map<string, boolean> | undefined;
  /** By `readersKey`, the groups now reading the topics that were asked about. Absent where the broker does not tell. */
  readers?: Map<string, string[]> | undefined;
  /** Unknown until a read request asks for the groups. Absent where the broker has no groups. */
  groups?: Known<GroupFacts> | undefined;
  /** The last report of each verifier that was asked about. Absent while none is. */
  verifierReports?: Entries | undefined;
  /** Whether the driver can audit zones at all. */
  tellsZones?: boolean;
  /** The last audit of the topics that were asked about. Absent until there is one. */
  zones?: Known<ZoneAudit> | undefined;
}

/** Why a progress journal has not been read to its end, if that is known. */
export interface Behind {
  /** The broker's complaint about a quota, and its cure. */
  throttle?: string | undefined;
  /** Why the journal could not be created. */
  refusal?: string;
}

/** One link's own progress journal. */
export interface OwnJournalFacts {
  /** They are in `BrokerFacts.progress` too, unless the shared journal has later ones. */
  entries: Entries;
  behind: Behind | undefined;
  /** Why the loss of one node would take the journal with it, and the cure. */
  weakness?: string | undefined;
}

/** The last listing of a broker's groups, which may be some seconds older than its other facts. */
export interface GroupFacts {
  /** Sorted by name. */
  groups: Group[];
  /** The control journal as last read before the listing began, which shows what the listing is known to come after. */
  after: Entries;
  /** Why the last attempt to fill in positions failed, if it did. */
  fillFailure?: string | undefined;
}

/** What is known of a Cluster's site. `isUnread` is set until the first attempt to read the site has ended. */
export type SiteState = Known<SiteFacts> & { isUnread?: boolean };

/** One of the two clusters of a pair, as the decisions about Remotes, links and plans see it. */
export interface Side {
  name: string;
  /** Present exactly when there is no `problem`. */
  facts?: BrokerFacts;
  problem?: Outcome;
  /** How long ago `facts` arrived. They outlive a broker that has been cut off until a request to it times out. */
  silentMs?: number | undefined;
  /** The earlier identity that the Cluster's `spec.acceptReplaced` gives up. */
  acceptReplaced?: string | undefined;
  site: SiteState;
  /** Set when the site is unknown because its API server may not be dialled. */
  siteRefusal?: string | undefined;
  /** Present if the Cluster has `spec.strimzi`, once its Kafka resource has been found. */
  strimzi?: StrimziSide | undefined;
  /** Absent if the Cluster is missing or its spec is unusable. */
  broker?: { traits: Traits; addresses: Addresses; connection: Omit<Connection, "login"> };
}

export type Pair = [Side, Side];

/**
 * Makes a pair of two sides. Two clusters that cannot be a pair both lose their facts, and so does a cluster that the
 * other side's journal knows to have been replaced. No decision acts on a side that has no facts.
 */
export function pairUp(namespace: string, first: Side, second: Side): Pair {
  const problem = mismatch(first, second);
  if (problem) return [unusable(first, problem), unusable(second, problem)];
  const key = ownerKey(namespace, [first, second]);
  return [unlessReplaced(first, second, key), unlessReplaced(second, first, key)];
}

function unusable(side: Side, problem: Outcome): Side {
  return { ...side, facts: undefined, problem };
}

/** The owner record in the other side's journal remembers this side's identity, even if the Cluster's status is lost. */
function unlessReplaced(side: Side, other: Side, key: string): Side {
  if (!side.facts || !hasTrustedJournal(other)) return side;
  const expected = ownerIn(other.facts?.control, key)?.identities[side.name];
  if (expected === undefined || expected === identityOf(side.facts) || expected === side.acceptReplaced) return side;
  return unusable(side, ofCluster(side.name, clusterReplaced(expected)));
}

/** A Cluster's problem, worded for the status of a resource that depends on the Cluster. */
export function ofCluster(name: string, problem: Outcome): Outcome {
  return { ...problem, message: `Cluster ${name}: ${problem.message}` };
}

function mismatch(first: Side, second: Side): Outcome | undefined {
  const sides = [first, second];
  const both = `Clusters ${first.name} and ${second.name}`;
  if (!sides.some(servesApplications))
    return stalled("BothArchives", `${both} are both buckets. Pair each with a broker.`);
  const [one, other] = sides.map(({ broker }) => broker?.connection.driver);
  const canArchive = sides.some(isRestorable) && sides.every(usesReplicatorPods);
  if (one && other && one !== other && !canArchive) {
    const message = `${both} have different drivers, ${one} and ${other}. A Remote pairs two clusters of one kind, or a bucket with a broker that replicator pods can copy.`;
    return stalled("DriversDiffer", message);
  }
  // If both names reach one cluster, fencing the standby would lock production out.
  const identity = identityOf(first.facts);
  if (identity === undefined || identity !== identityOf(second.facts)) return undefined;
  const message = `${both} are one cluster under two names. Correct the endpoints, then delete the corrected Cluster and apply it again.`;
  return stalled("SameCluster", message);
}

// The capabilities of a side's driver, as `Traits` describes them. A side whose Cluster is missing or invalid has no
// driver. It counts as an ordinary broker, so that decisions wait for its journal and do not go ahead without it.

type Driven = Pick<Side, "broker">;

export const servesApplications = ({ broker }: Driven): boolean => broker?.traits.servesApplications ?? true;
export const hasTrustedJournal = ({ broker }: Driven): boolean => broker?.traits.hasTrustedJournal ?? true;
export const hasAccessControl = ({ broker }: Driven): boolean => broker?.traits.hasAccessControl ?? true;
export const usesReplicatorPods = ({ broker }: Driven): boolean => broker?.traits.usesReplicatorPods ?? true;
export const isRestorable = ({ broker }: Driven): boolean => broker?.traits.isRestorable ?? false;
export const hasNativeReplication = ({ broker }: Driven): boolean => broker?.traits.hasNativeReplication ?? false;

/** The sides whose journals count. Replicators can write a bucket's journal, and any number of installs may read it. */
export function journalSides(pair: Pair): Side[] {
  return pair.filter(hasTrustedJournal);
}

export function sideNamed(pair: Pair, name: string): Side {
  return pair[0].name === name ? pair[0] : pair[1];
}

export function otherSide(pair: Pair, name: string): Side {
  return pair[0].name === name ? pair[1] : pair[0];
}

/** Identifies a login, password included, without revealing it. */
export const loginKey = memoize(
  ({ username, loginName = username, password, certificate, oauth, iam }: Login): string =>
    digest([loginName, password, certificate, oauth, iam], 32),
);

export function peerKey(peer: Peer): string {
  return digest(peer, 32);
}

export function readersKey(patterns: readonly string[]): string {
  return patterns.join(" ");
}

export function hasUser({ rights }: Pick<BrokerFacts, "rights">, username: string): boolean {
  return rights.users.some(({ name }) => name === username);
}

/** Whether the user exists, or may exist on a broker that does not list all its users. Only then is its login tried. */
export function mayHaveUser(facts: Pick<BrokerFacts, "rights">, username: string): boolean {
  return facts.rights.unlistedUsers === true || hasUser(facts, username);
}

export function superusersOf({ rights }: Pick<BrokerFacts, "rights">): string[] {
  return rights.users.filter(({ superuser }) => superuser).map(({ name }) => name);
}

/** Whether the operator can create users on this broker. */
export function makesUsers(facts: BrokerFacts): boolean {
  return facts.info.cannotManage?.users === undefined;
}

/** The grants that a user needs on this side in order to write, beyond those on topics. */
export function writerGrants({ broker }: Side, user: string): Grant[] {
  return (broker?.traits.writerGrants ?? []).map((grant) => ({ user, ...grant }));
}
