import { unique } from "../../../common/collections.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { ReplicationOrder } from "../../api/native.ts";
import type { AdminApi } from "../admin/configuration.ts";
import { partitionCount, replicationClusters } from "../admin/listing.ts";
import { allowCluster } from "../admin/namespaces.ts";
import { OLDEST, placeReplicator } from "../log/cursors.ts";
import { type PartitionStats, readPartitions } from "../log/stats.ts";
import { subscriptionPath, tenantOf, topicPath } from "../names.ts";

const NEEDS_ADMIN =
  "Pulsar would create the partitioned topic on the other cluster, which takes a tenant's administrator, and no move could shut one out. Set createTopicToRemoteClusterForReplication=false on the brokers.";

/** Turns on a topic's replication to a peer. Subscriptions are created first, so that none misses a copied record. */
export async function replicate(
  admin: AdminApi,
  { topic, peer, from, groups, makesGroups }: ReplicationOrder,
): Promise<void> {
  const { client, configuration } = admin;
  const { clusterName, enableReplicatedSubscriptions, createTopicToRemoteClusterForReplication } =
    await configuration();
  if (groups.length > 0 && !enableReplicatedSubscriptions)
    throw new BrokerError("refused", "Consumers' positions cannot be copied. Set enableReplicatedSubscriptions=true.");
  // The topic must be checked first, because subscribing would create it.
  const count = await partitionCount(client, topic);
  if (count === undefined) throw new BrokerError("topicMissing", `${topic} does not exist.`);
  const isOn = (await replicationClusters(client, topic)).includes(peer);
  if (!isOn && count > 0 && createTopicToRemoteClusterForReplication) throw new BrokerError("refused", NEEDS_ADMIN);
  const partitions = await readPartitions(admin, topic, count > 0);
  for (const [index, partition] of partitions.entries())
    for (const { name, partitions: on } of groups)
      if (on.includes(index) && (makesGroups || partition.subscriptions[name]))
        await keepInStep(admin, partition, name);

  if (isOn) return;
  await allowCluster(client, tenantOf(topic), peer);
  if (from !== "attach") for (const partition of partitions) await placeReplicator(admin, partition, peer, from);
  // The list is read just before the write. A cluster that drops out of it stops getting copies, or loses its topic.
  const body = unique([clusterName, ...(await replicationClusters(client, topic)), peer]);
  await client.send({ method: "POST", path: topicPath(topic, "/replication?isGlobal=false"), body });
}

async function keepInStep({ client }: AdminApi, { name, subscriptions }: PartitionStats, group: string): Promise<void> {
  if (subscriptions[group]?.isReplicated) return;
  const path = subscriptionPath(name, group);
  if (!subscriptions[group] && (await client.create(`${path}?replicated=true`, OLDEST))) return;
  await client.send({ method: "POST", path: `${path}/replicatedSubscriptionStatus`, body: true });
}
