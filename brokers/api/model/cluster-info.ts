import { HOUR_MS } from "../../../common/duration.ts";

/** What a sink assumes of a cluster's `writerExpiryMs`, unless it is told of a lower one. It is Kafka's default. */
export const USUAL_WRITER_EXPIRY_MS = 24 * HOUR_MS;

/** What a cluster reports about itself. These facts vary between clusters of one driver, unlike the driver's `Traits`. */
export interface ClusterInfo {
  /** The broker's release, as exactly as the broker reveals it. */
  release: string;
  nodes: number;
  /** The optional features that this release has, as a Cluster's status lists them. */
  capabilities: string[];
  /** The hosts to which the broker redirects its clients. Absent if it does not redirect them. */
  advertisedHosts?: string[];
  /** With native replication: the cluster's own name, and the addresses at which other clusters reach it. */
  self?: { name: string; urls: string[] };
  /** With native replication: by each peer's own name, the brokers that may still use an earlier login or address for it. */
  outdatedBrokers?: Record<string, string[]>;
  /** How long after its last record's timestamp the broker forgets a writer's sequence. Absent if it does not tell. */
  writerExpiryMs?: number | undefined;
  /** Set if a forced move to this cluster needs one particular node of several. It names the node and the cure. */
  indispensableNode?: string | undefined;
  /** Whether the journals take entries of `LARGE_STORED_BYTES`, which a link with thousands of partitions needs. */
  takesLargeEntries?: boolean;
  /** Topic settings that this release does not reveal, and that therefore cannot be copied. */
  hiddenSettings: string[];
  /** Why Understudy cannot create users, change rights or change topic settings here. A key is absent if it can. */
  cannotManage?: { users?: string | undefined; rights?: string | undefined; settings?: string | undefined };
}
