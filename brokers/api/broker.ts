import { z } from "zod";
import type { Known } from "../../common/known.ts";
import type { Archived, Origin } from "./archive.ts";
import type { Format, Pipe } from "./copying.ts";
import type { GroupAdmin } from "./groups.ts";
import type { Journal, JournalName } from "./journal.ts";
import type { NativeCopying, Replication } from "./native.ts";
import type { PurgeFacts } from "./purging.ts";
import type { ZoneAudit } from "./zones.ts";

export const loginSchema = z.object({
  /** As the broker's grants name this user. */
  username: z.string(),
  /** Or the certificate's private key, the OAuth client's secret, the token, or the secret access key. */
  password: z.string(),
  /** In place of a password: whatever identity the cloud gives the pod that connects. */
  podIdentity: z.literal(true).optional(),
  certificate: z.string().optional(),
  oauth: z.object({ tokenUrl: z.string(), clientId: z.string(), scope: z.string().optional() }).optional(),
});
export type Login = z.infer<typeof loginSchema>;

/** Operator settings. An empty list allows everything. */
const allowlistSchema = z.object({
  /** Exact names, or `*.suffix`. */
  hosts: z.array(z.string()),
  ports: z.array(z.int()),
});
export type Allowlist = z.infer<typeof allowlistSchema>;

/** All that it takes to reach one cluster as one user. */
export const connectionSchema = z.object({
  driver: z.string(),
  endpoints: z.array(z.string()),
  tls: z.object({ disabled: z.boolean(), ca: z.string().optional() }),
  /** The driver's own block of the Cluster's spec. */
  settings: z.unknown().optional(),
  /** Holds for every dial made for this cluster, also by a replicator. Absent if anything goes. */
  allowlist: allowlistSchema.optional(),
  login: loginSchema,
});
export type Connection = z.infer<typeof connectionSchema>;

export interface Address {
  host: string;
  port: number;
}

export interface Addresses {
  /** As applications should write them. */
  endpoints: (Address & { text: string })[];
  /** Whatever else the driver dials. */
  others: Address[];
}

export interface Driver {
  /** What follows from the kind of broker: a queue and a log want different defaults. */
  traits: Traits;
  /** Throws, naming the cure, if the connection's addresses make no sense for this broker. */
  addresses(connection: Omit<Connection, "login">): Addresses;
  connect(connection: Connection): Broker;
}

export interface Traits {
  /**
   * A log keeps its records in order, with their timestamps, whoever has read them, and each group has a position
   * in it. A queue's records are used up by its one set of consumers.
   */
  log: boolean;
  /**
   * How records get from one cluster to another: through replicator pods, which need a `Pipe`, or by the broker's own
   * means. An archive has a `Pipe` too, and stores any other broker's records for no application to use.
   */
  copying: "pods" | "native" | "archive";
  /** The form in which a `Pipe` gives and takes its records. Absent for an archive. */
  format?: Format;
  /** Whether a copy can be told from a record that an application wrote, so that a topic can be copied both ways. */
  marksOrigin: boolean;
  /** The kinds of login that a Secret can hold for it, the usual one first. */
  logins: ("password" | "certificate" | "oauth" | "token" | "accessKey")[];
  /** A topic's name or pattern as the driver spells it, where people have several ways to. */
  fullName?(name: string): string;
  /** Where a grant cannot name every prefix, or a topic that does not exist. */
  canGrant?(resource: string, exists: boolean): boolean;
  defaultLanes: number;
  defaultStart: "unconsumed" | "earliest";
  defaultStranded: "inOrder" | "deliver" | "divert";
  /** The settings, over those of a standby, with which a topic keeps every record that is diverted to it. */
  divertedSettings?: Settings;
  /** A source that keeps less is refused. */
  minimumRetentionMs: number;
  /** A source that keeps less is warned about. */
  advisedRetentionMs: number;
  /** The broker's own topics, which no pattern takes in. */
  internalTopics: string[];
  /** What a replicator needs on its target, beyond rights on topics and groups. */
  writerGrants: Omit<Grant, "user">[];
  /** The grant to read that is part of a wider one, where one grant can allow both reading and writing. */
  readingIn?(grant: Grant): Grant | undefined;
  /** The settings with which size removes no record, where it otherwise can. */
  uncappedSettings?: Settings;
  /** The settings that a topic needs while it takes copies of one that has `source`. */
  standbySettings(source: Settings, target: Settings | undefined): Settings;
  /** The retention that goes with those settings, where that may be another than the source's. */
  standbyRetentionMs?(source: TopicSpec, target: TopicSpec | undefined): number | undefined;
}

/** One cluster. Every call has a deadline and fails with a `BrokerError`. */
export interface Broker extends Partial<Pipe> {
  describe(): Promise<ClusterInfo>;
  /** The topics that match any of `patterns`, by name. */
  topics(patterns: readonly string[]): Promise<Map<string, Known<Topic>>>;
  /** Creates the topic or brings it in step. Never removes anything. */
  ensureTopic(spec: TopicSpec): Promise<void>;
  /** Only for a topic of diverted records. Does nothing unless the topic of that name has this id. */
  deleteTopic?(name: string, id: string): Promise<void>;
  /** Deletes the topic's records below these offsets, by partition. Absent where a log's start cannot be moved. */
  deleteRecords?(topic: string, below: readonly number[]): Promise<void>;
  journal(name: JournalName): Journal;
  access: Access;
  /** The groups whose members are reading these topics now. Absent where the broker does not tell. */
  readers?(patterns: readonly string[]): Promise<string[]>;
  /** Absent where consumers have no groups, or the brokers carry their positions by themselves. */
  groups?: GroupAdmin;
  /** Whether the topics that match would outlast the loss of a zone. Absent where the broker does not tell. */
  auditZones?(patterns: readonly string[]): Promise<ZoneAudit>;
  native?: NativeCopying;
  /** Later calls use this login; calls under way finish with the old one. */
  useLogin(login: Login): void;
  /** Fails every call under way. */
  close(): Promise<void>;
}

export interface ClusterInfo {
  /** As exact as the broker lets on. */
  release: string;
  nodes: number;
  capabilities: string[];
  /** The hosts that it sends clients on to, where it does. */
  advertisedHosts?: string[];
  /** Where it copies natively: what it calls itself, and the addresses that it gives other clusters. */
  self?: { name: string; urls: string[] };
  /** Topic settings that this release does not reveal, and that therefore cannot be copied. */
  hiddenSettings: string[];
  /** Why Understudy can make no users here, change no rights, or change no topic's settings. Absent where it can. */
  cannotManage?: { users?: string | undefined; rights?: string | undefined; settings?: string | undefined };
}

export type Settings = Record<string, unknown>;

export interface TopicSpec {
  name: string;
  partitions: number;
  /** Undefined where the broker does not tell, and to leave it to the broker. */
  retentionMs: number | undefined;
  /** The driver's settings that are kept in step. */
  settings: Settings;
  /** Those that can only be given at creation. */
  fixedSettings: Settings;
  /** Whether a later record of a key may remove an earlier one. Only an archive needs telling. */
  compacted?: boolean | undefined;
  /** In an archive, the form of its records. It cannot change. */
  format?: Format | undefined;
  /** What the topic's `minInSync` is to become. Undefined leaves it to the broker, as every standby does. */
  wantedMinInSync?: number | undefined;
  /** In an archive, the topic that it is a copy of. */
  origin?: Origin | undefined;
  /** In an archive, the id of the incarnation to close. A new, empty one takes its place. */
  supersedes?: string | undefined;
}

export interface Bounds {
  oldest: number;
  /** The offset that the next visible record will have. */
  end: number;
}

export interface OpenTransaction {
  partition: number;
  /** At least. */
  ageMs: number;
  /** Absent until the broker has told them. */
  transactionalId?: string | undefined;
  timeoutMs?: number | undefined;
}

export interface Topic extends TopicSpec {
  /** Changes when the topic is deleted and created again. */
  id: string;
  /** Whether size can remove records before their time. */
  capped?: boolean;
  /** How long it keeps a tombstone. Present only if the broker is known to compact it by itself. */
  deleteRetentionMs?: number | undefined;
  /** The fewest replicas that a partition has. Absent where the broker does not tell. */
  replicas?: number;
  /** The fewest that must hold a write before it is acknowledged. An archive tells its origin's. */
  minInSync?: number | undefined;
  /** Whether the broker would delete it for lying idle, as a standby does. `ensureTopic` ends that. */
  perishable?: boolean;
  replication?: Replication;
  archived?: Archived;
  purging?: PurgeFacts;
  /** The oldest one on each partition that has any. */
  openTransactions?: OpenTransaction[];
  /** By partition. */
  bounds: Bounds[];
}

export const grantSchema = z.object({
  user: z.string(),
  /** Reading includes acknowledging and committing. `deny` is any denial, and `other` allows something else. */
  right: z.enum(["read", "write", "describe", "deny", "other"]),
  /** A name with an optional trailing `*`. */
  resource: z.string(),
  /** Absent for a topic. */
  kind: z.enum(["group", "transactionalId", "cluster"]).optional(),
  /** What else the driver needs to give exactly this grant again. */
  detail: z.string().optional(),
});
export type Grant = z.infer<typeof grantSchema>;

export function grantKey({ user, right, resource, kind, detail }: Grant): string {
  return JSON.stringify([user, right, resource, kind, detail]);
}

export interface Rights {
  /** A superuser passes every check, so no fence holds it. */
  users: { name: string; superuser: boolean }[];
  grants: Grant[];
  /** Whether there may be users, and superusers, that are not listed. A grant can then name anyone. */
  unlistedUsers?: boolean;
}

/** Every change can be repeated. Callers make one change at a time per cluster. */
export interface Access {
  list(): Promise<Rights>;
  /** Gives or takes exactly these grants, and returns once every endpoint shows it. */
  set(grants: readonly Grant[], held: boolean): Promise<void>;
  /** Creates the user with no rights, or sets its password. */
  putUser(login: Login): Promise<void>;
  deleteUser(username: string): Promise<void>;
  /** Throws `authFailed` if the broker does not accept the login. */
  tryLogin(login: Login): Promise<void>;
}
