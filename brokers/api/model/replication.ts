import type { PartitionLog } from "./native-log.ts";

/** How a broker's native replication is copying one topic, over all its partitions. */
export interface Replication {
  /** The clusters to which the topic is set to be copied, by their own names. */
  peers: Map<string, PeerProgress>;
  /** The clusters that are connected to copy into the topic. */
  feeders: string[];
  groups: Map<string, ReplicatedGroup>;
  /** How many application producers are connected. Other clusters are not counted. */
  producers: number;
  /** By partition index. Absent unless the topic is copied to exactly one cluster. */
  logs?: PartitionLog[] | undefined;
  /** The topics to which the groups' consumers send the records that they retry or give up on. */
  deadLetterTopics?: { name: string; group: string }[] | undefined;
}

/** A consumer group of a natively replicated topic. */
export interface ReplicatedGroup {
  /**
   * The partitions on which the group exists, by index. `replicated` says whether the broker keeps the group's position
   * there in step with the peer. `backlog` is what the group has not consumed.
   */
  partitions: Map<number, { replicated: boolean; backlog: number }>;
  hasConsumers: boolean;
  /** The group has consumed everything published before this time. Infinity with no backlog, and zero if unknown. */
  consumedUntilMs: number;
}

export interface PeerProgress {
  /** True only if the broker's replicator is connected for every partition. */
  connected: boolean;
  /** The partitions whose replicator has hung up for want of records, and tries no connection until it is woken. */
  resting?: number[] | undefined;
  /** How many entries the peer has not acknowledged. Undefined if any partition does not report it. */
  backlog: number | undefined;
  /** The age of the oldest entry in the backlog. Undefined if unknown. */
  delaySeconds: number | undefined;
}
