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
  /** The groups whose positions are to be kept in step, each on these partitions. */
  groups: { name: string; partitions: number[] }[];
  /** Whether one that is missing is made, at the oldest record. Where nobody consumes it, its backlog would grow for ever. */
  makesGroups: boolean;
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
  /** The clusters that are connected to copy into it. */
  feeders: string[];
  groups: Map<string, Group>;
  /** The applications' producers that are connected, not counting other clusters. */
  producers: number;
}

export interface Group {
  /** By index, those that it is on. `replicated` if it is kept in step there. `backlog` is what it has not consumed. */
  partitions: Map<number, { replicated: boolean; backlog: number }>;
  hasConsumers: boolean;
  /** It has consumed all that was published before this time: Infinity with no backlog, and zero if that is not known. */
  consumedUntilMs: number;
}

export interface PeerProgress {
  /** Only if every partition's replicator is. */
  connected: boolean;
  /** What the peer has not acknowledged. Undefined if a partition does not tell. */
  backlog: number | undefined;
  /** The age of the oldest of that. Undefined if it is not known. */
  delaySeconds: number | undefined;
}
