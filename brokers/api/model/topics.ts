import type { Known } from "../../../common/known.ts";
import type { Format } from "./chunk.ts";
import type { LogVersions } from "./log-versions.ts";
import type { Replication } from "./replication.ts";

export type Settings = Record<string, unknown>;

export interface TopicRef {
  name: string;
  /** If an id is given, a call fails with `topicReplaced` when the topic of this name has another id. */
  id?: string | undefined;
  /** The topic's name in the archive that it is read from, if it is restored under another. */
  archivedAs?: string | undefined;
  /** The link's own writers to this topic. A source skips their records, which came from the other side. */
  ownWriters?: string[] | undefined;
  /** The children whose consumers' progress is carried with the topic's own. */
  children?: readonly ChildRef[] | undefined;
}

/** The topic from which the broker feeds a child, with every record, `delayMs` after that record arrived. */
export interface Parent {
  name: string;
  delayMs: number;
}

export interface ChildRef {
  name: string;
  delayMs: number;
  /** The child's ends on the target when its parent joined the flow, by partition index. */
  targetStartOffsets: readonly number[];
}

/** A topic as `Broker.ensureTopic` should make it. */
export interface TopicSpec {
  name: string;
  partitions: number;
  /** Undefined if the broker does not report its retention. In a request, undefined leaves it to the broker. */
  retentionMs: number | undefined;
  /** The driver's topic settings that are kept in step between the two sides. */
  settings: Settings;
  /** The settings that can be given only when the topic is created. */
  fixedSettings: Settings;
  /** Whether a later record of a key may remove an earlier one. Only an archive reads this from a request. */
  compacted?: boolean | undefined;
  /** In an archive, the format of the topic's records. The format never changes. */
  format?: Format | undefined;
  /** The value to give the topic's `minInSync`. Undefined, as for every standby topic, leaves it to the broker. */
  wantedMinInSync?: number | undefined;
  /** The parent to make the topic a child of. Null detaches it, and undefined leaves it as it is. */
  attachTo?: Parent | null | undefined;
  /** In an archive, the topic of which this one is a copy. */
  origin?: Origin | undefined;
  /** In an archive, the id of the incarnation to close. A new, empty incarnation replaces it. */
  supersedes?: string | undefined;
}

/** A topic as `Broker.topics` found it. */
export interface Topic extends TopicSpec {
  /** Changes when the topic is deleted and created again. */
  id: string;
  /** Whether a size limit can remove records before their retention ends. */
  capped?: boolean;
  /** How long the topic keeps a tombstone. Present only if the broker is known to compact the topic by itself. */
  deleteRetentionMs?: number | undefined;
  /** The fewest replicas that any partition has. Absent if the broker does not report replicas. */
  replicas?: number;
  /** The fewest replicas that must have a write before it is acknowledged. An archive reports its origin's value. */
  minInSync?: number | undefined;
  /** Whether the broker would delete the topic for being idle, as a standby topic is. `ensureTopic` turns that off. */
  perishable?: boolean;
  /** Present if the broker has native replication. */
  replication?: Replication;
  /** Present if the topic is a child. `attachment` changes when it is detached and attached again. */
  parent?: (Parent & { attachment: string }) | undefined;
  /** The topics that the broker feeds from this one. Absent if there are none. */
  children?: string[] | undefined;
  /** The children through which the broker itself copies the topic to other clusters. Absent if there are none. */
  remoteChildren?: string[] | undefined;
  /** Present if children can miss records when a partition moves to another node. Changes with every such move. */
  placement?: string | undefined;
  /** Present in an archive. */
  archived?: Archived;
  /** Present if the broker lets an application purge records. */
  purging?: PurgeFacts;
  /** The oldest open transaction of each partition that has one. */
  openTransactions?: OpenTransaction[];
  /** Set if the broker acknowledges a write to this topic before it can be read. Says how to turn that off. */
  acknowledgesEarly?: string | undefined;
  /** Present if the last `ensureTopic` of this connection could not give the topic all of its settings. */
  refused?: RefusedSettings | undefined;
  /** By partition index. Present if the broker tells where a log's versions end. */
  logVersions?: LogVersions[] | undefined;
  /** By partition index. */
  bounds: Bounds[];
}

/** The values that a broker refused, clamped or ignored. None of them has shown on the topic. */
export interface RefusedSettings {
  settings: Record<string, { asked: string; why: string }>;
  /** The retention that was asked for, if the topic may lack it because of these. */
  retentionMs?: number | undefined;
  /** Whether it is time to ask again. */
  isStale: boolean;
}

export interface Bounds {
  oldest: number;
  /** The offset that the next visible record will have. */
  end: number;
  /** Present if the partition has records past `end` that it does not show yet, as after a crash. They end here. */
  hiddenEnd?: number | undefined;
}

export interface OpenTransaction {
  partition: number;
  /** The transaction has been open for at least this long. */
  ageMs: number;
  /** The id and the timeout are absent until the broker has reported them. */
  transactionalId?: string | undefined;
  timeoutMs?: number | undefined;
}

/** What the operator needs to know of a topic to tell a purge from expiry, and to repeat the purge on the target. */
export interface PurgeFacts {
  /** The size above which a partition loses its oldest records. Absent if there is no such limit. */
  capBytes?: number | undefined;
  /** Each partition's size soon after the size limit or a log start last changed. Absent if sizes are not reported. */
  sizes?: (number | undefined)[] | undefined;
  /** The timestamp of the oldest record, or "soon" while it is being read. Absent if there is none, or it is unknown. */
  oldestRecordMs?: number | "soon" | undefined;
  /** Why this login cannot delete the topic's records, and the cure. */
  refusal?: string | undefined;
}

/** The broker topic of which an archived topic is a copy. */
export interface Origin {
  /** The broker's identity. Absent if the archive has not recorded it yet. */
  cluster?: string | undefined;
  /** The topic's id on that broker. */
  id: string;
  /** Set once the topic has been deleted on that broker. */
  deleted?: true | undefined;
}

/** What only an archive knows of a topic. */
export interface Archived {
  /** The age of the oldest record, by its own timestamp. Absent if the topic has no records. */
  oldestRecordAgeMs?: number | undefined;
  /** The closed incarnations, oldest first. */
  earlier: EarlierIncarnation[];
}

/** What an archive kept of a topic that was later deleted and created again. Nothing is added to it. */
export interface EarlierIncarnation {
  /** The incarnation's id in the archive. */
  id: string;
  /** When the next incarnation replaced this one, by the archive's clock. */
  endedAtMs: number;
  topic: Known<Topic>;
}
