import { listed } from "../../common/text.ts";
import type { ClusterInfo } from "./model/cluster-info.ts";
import type { Connection } from "./model/connection.ts";
import type { EntryId, LogPosition, Placement } from "./model/native-log.ts";

/** Another cluster, with the login that this cluster's brokers should use there. */
export interface Peer {
  self: NonNullable<ClusterInfo["self"]>;
  connection: Connection;
}

export interface ReplicationOrder {
  topic: string;
  /** The other cluster's own name. */
  peer: string;
  /** Where copying starts. Used only when copying to the peer begins. */
  from: "unconsumed" | "earliest" | "attach";
  /** The groups whose positions are to be kept in step, each on these partitions. */
  groups: { name: string; partitions: number[] }[];
  /** Whether a missing group is created, at the oldest record. If nobody consumes, its backlog would grow for ever. */
  makesGroups: boolean;
}

/**
 * Moves a group to its position on the peer, creating the group if needed. The outcome is each cursor's `alignment`.
 */
export interface AlignOrder {
  kind: "align";
  topic: string;
  peer: string;
  group: string;
  partitions: (Placement & { index: number })[];
  /**
   * Whether the peer has the records that applications wrote on this cluster: `none` were written, all are `copied`, or
   * some are still `uncopied`. The group is never moved past such a record that it may not have consumed.
   */
  ownRecords: "none" | "copied" | "uncopied";
}

/** Continues comparing a partition's keys from where the clusters diverged. The outcome is the partition's `keys`. */
export interface CompareKeysOrder {
  kind: "compareKeys";
  topic: string;
  peer: string;
  partition: number;
  /** How far the peer's replicator had got when the clusters diverged. */
  parted: LogPosition;
  /** Where this cluster's log began at that time. */
  logStart: EntryId;
  /** How far earlier orders have read. */
  readTo: EntryId | undefined;
}

/** The work that the brokers' own replication leaves undone. */
export type UpkeepOrder =
  | AlignOrder
  | CompareKeysOrder
  | { kind: "deleteGroup"; topic: string; group: string }
  | { kind: "wake"; topic: string; partitions: number[] };

export function describeUpkeep(order: UpkeepOrder, on: string): string {
  switch (order.kind) {
    case "align": {
      const partitions = listed(order.partitions.map(({ index }) => String(index)));
      return `set the position of ${order.group} in ${order.topic} (partition ${partitions}) on ${on}`;
    }
    case "compareKeys": {
      const after = order.readTo ? ` after entry ${order.readTo.join(":")}` : "";
      return `compare the keys of ${order.topic} (partition ${order.partition})${after} on ${on}`;
    }
    case "wake":
      return `wake the replicator of ${order.topic} on ${on}`;
    case "deleteGroup":
      return `delete the group ${order.group} of ${order.topic} on ${on}`;
  }
}

/**
 * The capability of a broker that replicates by itself, used in place of replicator pods. Every call is safe to repeat.
 */
export interface NativeCopying {
  /** Whether this cluster's brokers are set up to reach the peer at these addresses and with this login. */
  knows(peer: Peer): Promise<boolean>;
  register(peer: Peer): Promise<void>;
  /** Makes this cluster copy an existing topic to a registered peer. */
  replicate(order: ReplicationOrder): Promise<void>;
  upkeep(order: UpkeepOrder): Promise<void>;
}
