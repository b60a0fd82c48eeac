import type { Grant } from "./access.ts";
import type { Format } from "./model/chunk.ts";
import type { Settings, Topic, TopicSpec } from "./model/topics.ts";

/**
 * What is true of every cluster of one driver, and is known without connecting. The operator's decisions ask these
 * questions, and never ask which driver they have.
 */
export interface Traits extends RecordTraits, CopyingTraits, RoleTraits, AccessTraits, TopicTraits {}

/** How the broker stores records and serves them to consumers. */
export interface RecordTraits {
  /** Whether a record can still be read after it has been consumed, as in a log. A queue's consumers use records up. */
  keepsConsumedRecords: boolean;
  /** Whether consumers get a partition's records in order, so that a late record can break a key's order. */
  keepsOrder: boolean;
  /** Whether a copy keeps its original's timestamp, and so expires by the original's age. */
  keepsTimestamps: boolean;
  /** Whether consumers form named groups, each with its own position. */
  hasConsumerGroups: boolean;
  /** Whether the broker acknowledges a record before the record is in a partition. */
  hasDispatchBacklog: boolean;
}

/** How records get from one cluster to another. */
export interface CopyingTraits {
  /** Whether replicator pods copy the records. The driver's `Broker` then has a `Pipe`. */
  usesReplicatorPods: boolean;
  /** Whether the brokers copy records to each other by themselves. The driver's `Broker` then has `native`. */
  hasNativeReplication: boolean;
  /** Whether the driver has a `LogReader`, without which a verification compares only settings and rights. */
  hasLogReader?: boolean;
  /** The format of the chunks that the `Pipe` reads and writes. Absent if it stores any format, or there is no `Pipe`. */
  format?: Format;
  /** Whether a copy can be told from a record that an application wrote, so that a topic can be copied both ways. */
  marksOrigin: boolean;
  /**
   * A target offset below which there is no copy of a source record at or past `offset`, going by a checkpoint's driver
   * state. Undefined if that knows of no such copy. Absent if a driver state does not say where copies are.
   */
  firstCopyFrom?(driverState: unknown, offset: number): number | undefined;
  defaultLanes: number;
  defaultStart: "unconsumed" | "earliest";
  defaultStranded: "inOrder" | "deliver" | "divert";
}

/** The parts that a cluster can play in a link. */
export interface RoleTraits {
  /** Whether applications can produce and consume here. If not, the cluster can never be promoted. */
  servesApplications: boolean;
  /** Whether the cluster keeps another's topics with their origin and arrival times, so that a link can restore them. */
  isRestorable: boolean;
  /** Whether only the operator can write the control journal. If not, decisions never rely on that journal. */
  hasTrustedJournal: boolean;
}

/** A well-known program that keeps a broker as its own resources declare, and so may undo Understudy's changes. */
export interface KnownController {
  name: string;
  /** Whether it makes declared grants again, removes undeclared grants or users, or sets topics' settings back. */
  does: ("grants" | "revokes" | "deletesUsers" | "setsTopics")[];
  /** How often it does so by default. */
  intervalSeconds: number;
  /** How to make it stop, in sentences for a status. */
  cure: string;
}

export interface AccessTraits {
  /** The controllers that people run beside this broker, the likeliest first. */
  controllers?: KnownController[];
  /** The kinds of login that a Secret can contain for this driver, the usual one first. */
  logins: (
    | "password"
    | "certificate"
    | "oauth"
    | "iam"
    | "token"
    | "accessKey"
    | "accountKey"
    | "connectionString"
    | "sasToken"
    | "serviceAccountKey"
  )[];
  /** The labels without which the cloud gives a pod no identity. */
  podIdentityLabels?: Record<string, string>;
  /** Whether grants may know a user by another name than the one that it logs in with. */
  hasPrincipals?: boolean;
  /** Whether the driver's `Broker` has `access`. If not, replicators use the Cluster's own login unless given another. */
  hasAccessControl: boolean;
  /** Whether a grant can name this topic or prefix. Absent if a grant can name any, whether or not it exists. */
  canGrant?(resource: string, exists: boolean): boolean;
  /** What a replicator needs on its target, beyond rights on topics and groups. */
  writerGrants: Omit<Grant, "user">[];
  /** The read-only part of a grant that allows both reading and writing. Absent if no grant allows both. */
  readingIn?(grant: Grant): Grant | undefined;
}

export interface TopicTraits {
  /** A topic's name or pattern in the driver's full spelling. Absent if a name has only one spelling. */
  fullName?(name: string): string;
  /** The broker's own topics, which no pattern matches. */
  internalTopics: string[];
  /** The most topics that one link takes, where the broker's API sets a lower limit than the journal does. */
  mostTopics?: number;
  /** A source topic with a shorter retention is refused. */
  minimumRetentionMs: number;
  /** A source topic with a shorter retention gets a warning. */
  advisedRetentionMs: number;
  /** The settings that a target topic needs while it takes copies from a topic whose settings are `source`. */
  standbySettings(source: Settings, target: Settings | undefined): Settings;
  /**
   * By setting, how the target would lose or alter its copies as it stands, worded to follow "would". Absent if the
   * broker never refuses a setting.
   */
  settingHarms?(source: Topic, target: Topic): Record<string, string>;
  /** The retention that a target topic needs. Absent if that is always the source's retention. */
  standbyRetentionMs?(source: TopicSpec, target: TopicSpec | undefined): number | undefined;
  /** Added to the standby settings of a topic of diverted records, so that it keeps every record. */
  divertedSettings?: Settings;
  /** The settings that remove a topic's size limit. Absent if topics have no size limit. */
  uncappedSettings?: Settings;
  /** The settings with which a topic keeps every value of a key. Absent if no setting turns compaction on. */
  uncompactedSettings?: Settings;
}
