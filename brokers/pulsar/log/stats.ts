import { z } from "zod";
import { isDefined, sum, unique } from "../../../common/collections.ts";
import { listed } from "../../../common/text.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { PeerProgress, ReplicatedGroup, Replication } from "../../api/model/replication.ts";
import type { AdminApi, Configuration } from "../admin/configuration.ts";
import { parseReply, sentAtMs } from "../client.ts";
import { partitionNames, subscriptionPath, topicPath } from "../names.ts";

const replicatorSchema = z.object({
  connected: z.boolean(),
  replicationBacklog: z.number(),
  replicationDelayInSeconds: z.number(),
  inboundConnection: z.string().nullish(),
  outboundConnection: z.string().nullish(),
});

const statsSchema = z.object({
  storageSize: z.number(),
  publishers: z.array(z.unknown()),
  subscriptions: z.record(
    z.string(),
    z.object({
      msgBacklog: z.number(),
      earliestMsgPublishTimeInBacklog: z.number().default(0),
      isDurable: z.boolean(),
      isReplicated: z.boolean(),
      consumers: z.array(z.unknown()),
    }),
  ),
  replication: z.record(z.string(), replicatorSchema),
  topicCreationTimeStamp: z.number().default(0),
  lastPublishTimeStamp: z.number().default(0),
});
type Stats = z.infer<typeof statsSchema>;

const partitionedSchema = z.object({
  metadata: z.object({ partitions: z.int() }),
  partitions: z.record(z.string(), statsSchema),
});

/** The statistics of a partition, or of a topic that is not partitioned. */
export interface PartitionStats extends Stats {
  name: string;
  /** When the statistics were read, by the broker's clock, to the second. */
  atMs: number;
}

/** Reading statistics loads the topic on its broker, which starts the topic's replicators. It creates nothing. */
export async function readPartitions(
  { client }: AdminApi,
  topic: string,
  partitioned: boolean,
  query = "",
): Promise<PartitionStats[]> {
  const path = topicPath(
    topic,
    `/${partitioned ? "partitioned-stats" : "stats"}?subscriptionBacklogSize=false${query}`,
  );
  const reply = await client.send({ method: "GET", path });
  const atMs = sentAtMs(reply);
  if (!partitioned) return [{ ...parseReply(reply, statsSchema), name: topic, atMs }];

  const { metadata, partitions } = parseReply(reply, partitionedSchema);
  const names = partitionNames(topic, metadata.partitions);
  // Pulsar silently leaves out the partitions that fail, and adds up the rest.
  const silent = names.filter((name) => !partitions[`persistent://${name}`]);
  if (silent.length === 0)
    return names.map((name) => ({ ...(partitions[`persistent://${name}`] as Stats), name, atMs }));
  const cure = "If that lasts, run: pulsar-admin topics create-missed-partitions";
  throw new BrokerError("unavailable", `No broker answers for ${listed(silent, 3)}. ${cure} ${topic}`);
}

/**
 * For each group, when the oldest record of its backlog was published. The broker reads a record for each group, which
 * can be slow or fail, so this is a separate call.
 */
export async function readBacklogStarts(
  admin: AdminApi,
  topic: string,
  partitioned: boolean,
): Promise<Map<string, number>> {
  const partitions = await readPartitions(admin, topic, partitioned, "&getEarliestTimeInBacklog=true");
  const starts = new Map<string, number>();
  for (const { subscriptions, atMs } of partitions)
    for (const [name, { msgBacklog, earliestMsgPublishTimeInBacklog }] of Object.entries(subscriptions)) {
      const startMs = msgBacklog > 0 ? Math.max(0, earliestMsgPublishTimeInBacklog) : atMs || 0;
      starts.set(name, Math.min(startMs, starts.get(name) ?? startMs));
    }
  return starts;
}

export function replicatorCursor({ replicatorPrefix }: Configuration, peer: string): string {
  return `${replicatorPrefix}.${peer}`;
}

/** The applications' durable subscriptions. */
export function groupsOf(
  partition: PartitionStats,
  { replicatorPrefix }: Pick<Configuration, "replicatorPrefix">,
): string[] {
  return Object.entries(partition.subscriptions)
    .filter(([name, { isDurable }]) => isDurable && !name.startsWith("__") && !name.startsWith(`${replicatorPrefix}.`))
    .map(([name]) => name);
}

/**
 * The age of the first entry that the peer has not acknowledged. Pulsar's own delay figure is only how long the current
 * entry has been in flight, which is almost nothing while the replicator works through hours of backlog.
 */
export async function oldestUncopiedSeconds(admin: AdminApi, topic: string, peer: string): Promise<number | undefined> {
  const cursor = replicatorCursor(await admin.configuration(), peer);
  const path = subscriptionPath(topic, cursor, "/position/1");
  const reply = await admin.client.send({ method: "HEAD", path, tolerated: [404] }).catch(() => undefined);
  if (!reply) return undefined;
  if (reply.status === 404) return 0;
  const ageMs = sentAtMs(reply) - Date.parse(String(reply.headers["x-pulsar-publish-time"]));
  return Number.isNaN(ageMs) ? undefined : Math.max(0, Math.ceil(ageMs / 1000));
}

export interface Readings {
  partitions: PartitionStats[];
  /** The other clusters that the topic is set to be copied to. */
  peers: string[];
  /** By peer, `oldestUncopiedSeconds` of each partition that has a backlog. */
  ages: ReadonlyMap<string, (number | undefined)[]>;
  backlogStarts: ReadonlyMap<string, number>;
  /** How long ago a partition's replicator was woken. Infinity if it never was. */
  wokenAgoMs(partition: string): number;
}

type Limits = Pick<Configuration, "replicatorPrefix" | "brokerReplicationInactiveThresholdSeconds">;

export function replicationOf(readings: Readings, limits: Limits): Replication {
  const { partitions, peers, backlogStarts } = readings;
  const groups = unique(partitions.flatMap((partition) => groupsOf(partition, limits)));
  return {
    peers: new Map(peers.map((peer) => [peer, progressOf(readings, peer, limits)])),
    groups: new Map(groups.map((name) => [name, groupOf(partitions, name, backlogStarts.get(name) ?? 0)])),
    feeders: unique(
      partitions.flatMap(({ replication }) =>
        Object.keys(replication).filter((it) => replication[it]?.inboundConnection),
      ),
    ),
    producers: sum(partitions.map(({ publishers }) => publishers.length)),
  };
}

function groupOf(partitions: PartitionStats[], name: string, backlogStartMs: number): ReplicatedGroup {
  const found = partitions.flatMap(({ subscriptions }, index) =>
    Object.hasOwn(subscriptions, name) && subscriptions[name] ? [{ ...subscriptions[name], index }] : [],
  );
  return {
    partitions: new Map(found.map((it) => [it.index, { replicated: it.isReplicated, backlog: it.msgBacklog }])),
    hasConsumers: found.some(({ consumers }) => consumers.length > 0),
    consumedUntilMs: found.some(({ msgBacklog }) => msgBacklog > 0) ? backlogStartMs : Number.POSITIVE_INFINITY,
  };
}

function progressOf({ partitions, ages, wokenAgoMs }: Readings, peer: string, limits: Limits): PeerProgress {
  const replicators = partitions.map(({ replication }) => replication[peer]);
  if (!replicators.every(isDefined)) return { connected: false, backlog: undefined, delaySeconds: undefined };
  const delays = [...(ages.get(peer) ?? []), ...replicators.map((it) => it.replicationDelayInSeconds)];
  const resting = partitions.flatMap((it, index) => (isResting(it, peer, wokenAgoMs(it.name), limits) ? [index] : []));
  return {
    connected: replicators.every(({ connected }) => connected),
    ...(resting.length > 0 && { resting }),
    backlog: sum(replicators.map((it) => it.replicationBacklog)),
    delaySeconds: delays.every(isDefined) ? Math.max(...delays) : undefined,
  };
}

/**
 * Pulsar closes the connection of a replicator that has long had nothing to send, and opens it for the next record. One
 * that cannot connect looks the same, so one that was woken since is not resting, and is not woken again and again.
 */
function isResting(partition: PartitionStats, peer: string, wokenAgoMs: number, limits: Limits): boolean {
  const { replication, atMs, lastPublishTimeStamp, topicCreationTimeStamp } = partition;
  const restsAfterMs = 1000 * limits.brokerReplicationInactiveThresholdSeconds;
  const quietSinceMs = Math.max(lastPublishTimeStamp, topicCreationTimeStamp);
  const hasHungUp = replication[peer]?.replicationBacklog === 0 && !replication[peer].outboundConnection;
  return hasHungUp && restsAfterMs > 0 && quietSinceMs > 0 && Math.min(atMs - quietSinceMs, wokenAgoMs) >= restsAfterMs;
}
