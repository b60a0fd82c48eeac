import { z } from "zod";
import { unique } from "../../common/collections.ts";
import { BrokerError } from "../errors.ts";
import type { ReplicationOrder } from "../native.ts";
import type { Admin } from "./configuration.ts";
import { partitionCount, replicationClusters } from "./listing.ts";
import { segment, tenantOf, topicPath } from "./names.ts";
import { allowCluster } from "./namespaces.ts";
import { groupsOf, type Partition, readPartitions, replicatorCursor } from "./stats.ts";

interface Position {
  ledgerId: number;
  entryId: number;
}

const OLDEST: Position = { ledgerId: -1, entryId: -1 };

const NEEDS_ADMIN =
  "Pulsar would create the partitioned topic on the other cluster, which takes a tenant's administrator, and no move could shut one out. Set createTopicToRemoteClusterForReplication=false on the brokers.";

const cursorsSchema = z.object({
  cursors: z.record(z.string(), z.object({ markDeletePosition: z.string().regex(/^-?\d+:-?\d+$/) })),
});

/** The subscriptions come first, so that none misses a record that arrives once copying is on. */
export async function replicate(admin: Admin, { topic, peer, from, groups }: ReplicationOrder): Promise<void> {
  const { client, configuration } = admin;
  const { clusterName, enableReplicatedSubscriptions, createTopicToRemoteClusterForReplication } =
    await configuration();
  if (groups.length > 0 && !enableReplicatedSubscriptions)
    throw new BrokerError("refused", "Consumers' positions cannot be copied. Set enableReplicatedSubscriptions=true.");
  // Subscribing would create it.
  const count = await partitionCount(client, topic);
  if (count === undefined) throw new BrokerError("topicMissing", `${topic} does not exist.`);
  const isOn = (await replicationClusters(client, topic)).includes(peer);
  if (!isOn && count > 0 && createTopicToRemoteClusterForReplication) throw new BrokerError("refused", NEEDS_ADMIN);
  const partitions = await readPartitions(admin, topic, count > 0);
  for (const partition of partitions) for (const group of groups) await keepInStep(admin, partition, group);

  if (isOn) return;
  await allowCluster(client, tenantOf(topic), peer);
  if (from !== "attach") for (const partition of partitions) await placeReplicator(admin, partition, peer, from);
  // Read as late as can be. A cluster that this list loses stops getting copies, or has its topic deleted.
  const body = unique([clusterName, ...(await replicationClusters(client, topic)), peer]);
  await client.send({ method: "POST", path: topicPath(topic, "/replication?isGlobal=false"), body });
}

async function keepInStep({ client }: Admin, { name, subscriptions }: Partition, group: string): Promise<void> {
  if (subscriptions[group]?.isReplicated) return;
  const path = topicPath(name, `/subscription/${segment(group)}`);
  if (!subscriptions[group] && (await client.create(`${path}?replicated=true`, OLDEST))) return;
  await client.send({ method: "POST", path: `${path}/replicatedSubscriptionStatus`, body: true });
}

/**
 * A replicator starts at the end, unless it finds a subscription of its name. That one is marked as replicated only to
 * spare it from expiry, which would take the replicator's position with it.
 */
async function placeReplicator(admin: Admin, partition: Partition, peer: string, from: string): Promise<void> {
  const configuration = await admin.configuration();
  const groups = from === "unconsumed" ? groupsOf(partition, configuration) : [];
  const { cursors } = await admin.client.get(topicPath(partition.name, "/internalStats"), cursorsSchema);
  const start = firstUnconsumed(groups.flatMap((group) => cursors[group]?.markDeletePosition ?? []));
  const path = `/subscription/${segment(replicatorCursor(configuration, peer))}?replicated=true`;
  await admin.client.create(topicPath(partition.name, path), start);
}

/** The entry after the lowest of these `ledger:entry` positions. With no subscription, nothing is consumed. */
export function firstUnconsumed(consumedUpTo: string[]): Position {
  const [lowest] = consumedUpTo
    .map((text) => text.split(":").map(Number))
    .map(([ledgerId = -1, entryId = -1]) => ({ ledgerId, entryId: entryId + 1 }))
    .sort((left, right) => left.ledgerId - right.ledgerId || left.entryId - right.entryId);
  return lowest && lowest.ledgerId >= 0 ? lowest : OLDEST;
}
