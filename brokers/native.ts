import type { ClusterInfo, Connection } from "./broker.ts";

/** Another cluster, with the login that this one's brokers are to use there. */
export interface Peer {
  self: NonNullable<ClusterInfo["self"]>;
  connection: Connection;
}

export interface ReplicationOrder {
  topic: string;
  /** The other cluster's own name. */
  peer: string;
  /** Heeded only when copying to the peer begins. */
  from: "unconsumed" | "earliest" | "attach";
  /** The groups whose positions are to be kept in step. One that is missing is made, at the oldest record. */
  groups: string[];
}

/** What stands in for replicator pods where the broker copies by itself. Every change can be repeated, and none is ever undone. */
export interface NativeCopying {
  /** Whether its brokers would reach the peer at these addresses and with this login. */
  knows(peer: Peer): Promise<boolean>;
  register(peer: Peer): Promise<void>;
  /** Has this cluster copy an existing topic to a registered peer. */
  replicate(order: ReplicationOrder): Promise<void>;
}

/** How one topic is being copied, over all its partitions. */
export interface Replication {
  /** By their own names, the clusters that it is set to be copied to. */
  peers: Map<string, PeerProgress>;
  /** `replicated` only if the group is on every partition, and kept in step there. `backlog` is what it has not consumed. */
  groups: Map<string, { replicated: boolean; backlog: number }>;
  /** The applications' producers that are connected, not counting other clusters. */
  producers: number;
}

export interface PeerProgress {
  /** Only if every partition's replicator is. */
  connected: boolean;
  /** What the peer has not acknowledged. Undefined if a partition does not tell. */
  backlog: number | undefined;
  /** The age of the oldest of that. Undefined if it is not known. */
  delaySeconds: number | undefined;
}
