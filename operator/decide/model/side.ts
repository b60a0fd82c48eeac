import type {
  Addresses,
  ClusterInfo,
  Connection,
  Grant,
  Login,
  Rights,
  Topic,
  Traits,
} from "../../../brokers/api/broker.ts";
import type { Group } from "../../../brokers/api/groups.ts";
import type { Entries } from "../../../brokers/api/journal.ts";
import type { Peer } from "../../../brokers/api/native.ts";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { digest } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { memoize } from "../../../common/memoize.ts";
import { clusterReplaced, identityOf } from "../cluster/health.ts";
import { type Outcome, stalled } from "./conditions.ts";
import { ownerIn, ownerKey } from "./owner-record.ts";
import type { SiteFacts } from "./site-objects.ts";

/** One observation of a broker. Its rights were read after its journal, and its topics after its rights. */
export interface BrokerFacts {
  info: ClusterInfo;
  hasJournals: boolean;
  /** Why the loss of one node would take a journal with it, and the cure. */
  journalWeakness?: string | undefined;
  control: Entries;
  progress: Entries;
  /** Set if the progress journal could not be read to its end in time. `progress` is then from an earlier read, if any. */
  isProgressBehind?: boolean;
  /** By progress key, when it was last seen to change, on the monotonic clock. */
  heardAtMs: Map<string, number>;
  rights: Rights;
  /** What `topics` was asked for. A topic that they match and that is not listed does not exist. */
  patterns: string[];
  topics: Map<string, Known<Topic>>;
  /** By `loginKey`, for the logins that were asked for and could be tried. */
  logins: Map<string, boolean>;
  /** Of the peers that were asked about, the `peerKey` of each that it knows. */
  peers?: Set<string>;
  /** Whether its certificate covers each host name that was asked about and could be tried. */
  hostNames?: Map<string, boolean> | undefined;
  /** By `readersKey`, the groups now reading the topics that were asked about. Absent where the broker does not tell. */
  readers?: Map<string, string[]> | undefined;
  /** Unknown until someone asks. Absent where the broker has no groups. */
  groups?: Known<GroupFacts> | undefined;
  /** Whether the driver can audit zones at all. */
  tellsZones?: boolean;
  /** The last audit of the topics that were asked about. Absent until there is one. */
  zones?: Known<ZoneAudit> | undefined;
}

/** The last listing of a broker's groups, which may be some seconds older than its other facts. */
export interface GroupFacts {
  /** By name. */
  groups: Group[];
  /** The control journal as it had been read when the listing began. */
  after: Entries;
  /** Why the last attempt to fill in positions failed, if it did. */
  fillFailure?: string | undefined;
}

/** A Cluster as the other resources' decisions see it. */
export interface Side {
  name: string;
  /** Present exactly when there is no `problem`. */
  facts?: BrokerFacts;
  problem?: Outcome;
  /** The earlier identity that its spec gives up. */
  acceptReplaced?: string | undefined;
  site: Known<SiteFacts>;
  /** Set when the site is unknown because its API server may not be dialled. */
  siteRefusal?: string | undefined;
  /** Absent if the Cluster is missing or its spec is unusable. */
  broker?: { traits: Traits; addresses: Addresses; connection: Omit<Connection, "login"> };
}

export type Pair = [Side, Side];

/** Two clusters that cannot be a pair make neither side usable. */
export function pairUp(namespace: string, first: Side, second: Side): Pair {
  const problem = mismatch(first, second);
  if (!problem) {
    const key = ownerKey(namespace, [first, second]);
    return [unlessReplaced(first, second, key), unlessReplaced(second, first, key)];
  }
  const unusable = { facts: undefined, problem };
  return [
    { ...first, ...unusable },
    { ...second, ...unusable },
  ];
}

/** The other side's journal remembers which cluster this one was. */
function unlessReplaced(side: Side, other: Side, key: string): Side {
  const pinned = ownerIn(isArchive(other) ? undefined : other.facts?.control, key)?.identities[side.name];
  if (!side.facts || pinned === undefined || [identityOf(side.facts), side.acceptReplaced].includes(pinned))
    return side;
  return { ...side, facts: undefined, problem: ofCluster(side.name, clusterReplaced(pinned)) };
}

export function ofCluster(name: string, problem: Outcome): Outcome {
  return { ...problem, message: `Cluster ${name}: ${problem.message}` };
}

function mismatch(first: Side, second: Side): Outcome | undefined {
  const both = `Clusters ${first.name} and ${second.name}`;
  const [one, other] = [first, second].map(({ broker }) => broker?.connection.driver);
  if (isArchive(first) && isArchive(second))
    return stalled("BothArchives", `${both} are both buckets. Pair each with a broker.`);
  const archives = [first, second].some(isArchive) && ![first, second].some(copiesNatively);
  if (one && other && one !== other && !archives) {
    const message = `${both} have different drivers, ${one} and ${other}. A Remote pairs two clusters of one kind, or a bucket with a broker that replicator pods can copy.`;
    return stalled("DriversDiffer", message);
  }
  // Holding the standby would lock production out.
  const identity = identityOf(first.facts);
  if (identity === undefined || identity !== identityOf(second.facts)) return undefined;
  const message = `${both} are one cluster under two names. Correct the endpoints, then delete the corrected Cluster and apply it again.`;
  return stalled("SameCluster", message);
}

export function isArchive({ broker }: Pick<Side, "broker">): boolean {
  return broker?.traits.copying === "archive";
}

/** The sides whose journals count. Replicators can write a bucket's, and any number of installs may read it. */
export function journalSides(pair: Pair): Side[] {
  return pair.filter((side) => !isArchive(side));
}

export function copiesNatively({ broker }: Side): boolean {
  return broker?.traits.copying === "native";
}

export function sideNamed(pair: Pair, name: string): Side {
  return pair[0].name === name ? pair[0] : pair[1];
}

export function otherSide(pair: Pair, name: string): Side {
  return pair[0].name === name ? pair[1] : pair[0];
}

export const loginKey = memoize(({ username, password, certificate, oauth }: Login): string =>
  digest([username, password, certificate, oauth?.tokenUrl, oauth?.clientId, oauth?.scope], 32),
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

/** Whether a grant can name this user, and its login is worth trying. */
export function mayHaveUser(facts: Pick<BrokerFacts, "rights">, username: string): boolean {
  return facts.rights.unlistedUsers === true || hasUser(facts, username);
}

export function superusersOf({ rights }: Pick<BrokerFacts, "rights">): string[] {
  return rights.users.filter(({ superuser }) => superuser).map(({ name }) => name);
}

export function makesUsers(facts: BrokerFacts): boolean {
  return facts.info.cannotManage?.users === undefined;
}

/** What a user needs here to write, beyond rights on topics. */
export function writerGrants({ broker }: Side, user: string): Grant[] {
  return (broker?.traits.writerGrants ?? []).map((grant) => ({ user, ...grant }));
}
