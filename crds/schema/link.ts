import { z } from "zod";
import {
  AS_SET,
  clusterName,
  count,
  duration,
  immutable,
  type KindDefinition,
  MAX_REASON,
  objectName,
  type Resource,
  rules,
  time,
} from "./common.ts";

export const LINK_STATES = [
  "running",
  "metadataOnly",
  "restored",
  "paused",
  "starting",
  "sealed",
  "unknown",
  "throttled",
  "unavailable",
  "rejectedRecord",
  "recordTooLarge",
  "corruptSegment",
  "disconnected",
  "tlsFailed",
  "redirectRefused",
  "authFailed",
  "forbidden",
  "sourceMissing",
  "targetMissing",
  "sourceReplaced",
  "targetReplaced",
  "targetHasRemoteChildren",
  "destinationRefused",
  "nodeInsecure",
  "credentialUnreadable",
  "remoteMissing",
  "refused",
] as const;
export type LinkState = (typeof LINK_STATES)[number];

export const LINK_MODES = ["standby", "readReplica", "activeActive", "metadataOnly"] as const;
export type LinkMode = (typeof LINK_MODES)[number];

export const MAX_SKIPS = 100;

const FEW_KEYS = { maxProperties: 32 };
const quantities = z
  .record(z.string(), z.any().meta({ "x-kubernetes-int-or-string": true }))
  .meta(FEW_KEYS)
  .optional();
const text = z.string().max(253).optional();

const pod = z.object({
  resources: z
    .object({
      requests: quantities.describe("As in a container."),
      limits: quantities.describe("As in a container."),
    })
    .optional()
    .describe(
      "The replicator container's resources, in place of the whole default: requests of 100m of CPU and 192Mi of memory, and a limit of 512Mi.",
    ),
  serviceAccountName: objectName
    .optional()
    .describe("As in a Pod. Used only where a bucket is reached with the pod's own identity."),
  nodeSelector: z.record(z.string(), z.string().max(63)).meta(FEW_KEYS).optional().describe("As in a Pod."),
  tolerations: z
    .array(
      z.object({
        key: text.describe("The taint's key."),
        operator: z.enum(["Equal", "Exists"]).optional().describe("How the value is compared."),
        value: text.describe("The taint's value."),
        effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).optional().describe("The taint's effect."),
        tolerationSeconds: z.int().optional().describe("How long a NoExecute taint is tolerated."),
      }),
    )
    .max(32)
    .optional()
    .describe("As in a Pod."),
});

const record = z.object({
  topic: z.string().min(1).max(255).describe("The record's topic."),
  partition: count.describe("Its partition."),
  offset: count.describe("Its offset on the cluster that it is read from."),
});

const spec = z
  .object({
    remote: objectName
      .meta(immutable("remote cannot change; create another ReplicationLink"))
      .describe("The Remote that pairs the two clusters. It cannot change."),
    source: clusterName.describe(
      "The cluster that serves when the link is first made. After that, only a plan turns it.",
    ),
    mode: z
      .enum(LINK_MODES)
      .default("standby")
      .meta(immutable("mode cannot change; create another ReplicationLink"))
      .describe(
        "`standby` keeps a copy that a plan can promote. `readReplica` keeps one that is only read, and is the mode for a bucket. `activeActive` copies both ways. `metadataOnly` copies no records. It cannot change.",
      ),
    restore: z
      .object({
        until: time.optional().describe("Each partition stops before its first record with a later timestamp."),
      })
      .optional()
      .describe(
        "Copies what a bucket holds now, then stops and opens the topics to writers again. It needs `mode: readReplica`, and cannot change.",
      ),
    topics: z
      .array(
        z
          .string()
          .min(1)
          .max(255)
          .regex(/^((persistent:\/\/)?[A-Za-z0-9._=:-]+\/[A-Za-z0-9._=:-]+\/)?[A-Za-z0-9._-]*\*?$/),
      )
      .min(1)
      .max(256)
      .meta(AS_SET)
      .describe(
        "Topic names, or prefixes ending in `*`; on Pulsar, after `tenant/namespace/`. Topics whose consumers feed each other belong in one link.",
      ),
    groups: z
      .array(z.string().min(1).max(255))
      .max(64)
      .meta(AS_SET)
      .default(["*"])
      .describe(
        "For a log's standby, the consumer groups whose positions are kept in step: names, or prefixes ending in `*`. Only positions in the link's topics are touched.",
      ),
    from: z
      .enum(["unconsumed", "earliest", "attach"])
      .optional()
      .describe(
        "Where copying starts: at the oldest unconsumed record, the oldest retained, or the end when the link is made. Default: `unconsumed` for the standby of a queue or of Pulsar, else `earliest`.",
      ),
    lanes: z
      .int()
      .min(1)
      .max(8)
      .optional()
      .describe(
        "Write requests in flight for each partition. A key's records keep their order. Default: 8 on Narad, and on Kafka 5, which is the most that it allows. No effect on Pulsar, or into a bucket.",
      ),
    replicas: z
      .int()
      .min(1)
      .max(32)
      .default(1)
      .describe("Replicator pods. They share the partitions. Pulsar has none, and refuses more than 1."),
    runAt: z
      .enum(["source", "target"])
      .default("source")
      .describe("Whose site runs the pods. They move when the link turns."),
    pod: pod.optional().describe("Resources, identity and placement of the replicator pods. Refused on Pulsar."),
    maxBytesPerSecond: z
      .int()
      .min(1024)
      .optional()
      .describe("A limit on the keys and payloads copied, over all pods. Refused on Pulsar."),
    recoveryPointObjective: duration
      .default("1m")
      .describe("The lag above which RecoveryPointMet is False and a planned move does not begin."),
    targetRetention: duration
      .optional()
      .describe(
        "The retention of the copies on the cluster that is not `source`. Default: that of the serving side's topic, or in an archive the longest that it has had.",
      ),
    paused: z
      .object({
        reason: z.string().min(1).max(MAX_REASON).describe("Why, for whoever reads the status."),
        until: time.optional().describe("When copying resumes by itself."),
        drill: z
          .boolean()
          .optional()
          .describe("Records the catch-up in `status.drills`, and resumes early if a record could otherwise age out."),
      })
      .meta(rules({ rule: "!has(self.drill) || !self.drill || has(self.until)", message: "a drill needs until" }))
      .optional()
      .describe("Stops copying while present. Refused on Pulsar."),
    skip: z
      .array(record)
      .max(MAX_SKIPS)
      .optional()
      .describe(
        "Refused records to give up, as `status.blocked` names them. A record that is accepted is never skipped. Refused on Pulsar.",
      ),
    adopt: z
      .boolean()
      .default(false)
      .describe(
        "Use target topics that already hold records. Those records are taken for old copies, and consumers are positioned past them once the link has caught up. In an active-active link, each side gets the other's instead.",
      ),
    acceptReplaced: z
      .array(z.string().max(400))
      .max(256)
      .optional()
      .describe(
        "Topics that were deleted, created again or truncated, and should be copied afresh, as the status message spells them.",
      ),
  })
  .meta(
    rules(
      {
        rule: "!has(self.restore) || self.mode == 'readReplica'",
        message: "needs mode: readReplica",
        fieldPath: ".restore",
      },
      ...["paused", "skip", "pod", "lanes", "maxBytesPerSecond", "from"].map((field) => ({
        rule: `!has(self.${field}) || self.mode != 'metadataOnly'`,
        message: "has no use with mode: metadataOnly",
        fieldPath: `.${field}`,
      })),
      {
        rule: "has(self.restore) == has(oldSelf.restore) && (!has(self.restore) || self.restore == oldSelf.restore)",
        message: "restore cannot change; create another ReplicationLink",
      },
    ),
  );

export const drillSchema = z.object({
  reason: z.string().describe("From `spec.paused.reason`."),
  until: time.describe("From `spec.paused.until`. It tells one drill from the next."),
  startTime: time.describe("When copying was paused."),
  resumeTime: time.optional().describe("When it resumed."),
  endTime: time.optional().describe("When the link had caught up, or the drill was cut short by a move."),
  resumedBecause: z
    .enum(["due", "headroom", "edit", "move"])
    .optional()
    .describe("`headroom` if records could have aged out, or if that was not known."),
  leastHeadroom: z.string().optional().describe("The retention headroom on resuming."),
  lagRecords: count.optional().describe("The lag on resuming."),
  produceRate: count.optional().describe("P, in records per second, on resuming."),
  capacity: count.optional().describe("C, in records per second, as the link stated it before the catch-up."),
  predictedCatchUp: z.string().optional().describe("D × P / (C − P), for a pause of D."),
  catchUp: z.string().optional().describe("How long it took, to within the few seconds between reports."),
  lost: count.optional().describe("Records dropped or skipped meanwhile."),
});
export type Drill = z.infer<typeof drillSchema>;

export const rebuildSchema = z.object({
  time: time.describe("When it was accepted."),
  cluster: z.string().describe("The cluster that came back without its data."),
  lost: z.string().describe("What only it had held, as exactly as is known."),
});

const flowStatus = z.object({
  rebuilds: z.array(rebuildSchema).optional().describe("The last ten rebuilt clusters, newest first."),
  drills: z.array(drillSchema).optional().describe("The last ten pause drills, newest first."),
  mode: z.enum(LINK_MODES).optional().describe("`spec.mode`, or `readReplica` where a bucket implies it."),
  direction: z.string().optional().describe("From the serving cluster to the other, or both ways."),
  clusters: z
    .array(z.string())
    .optional()
    .describe("The Remote's clusters, kept so that the pods can be found without it."),
  state: z.enum(LINK_STATES).optional().describe("What the link is doing. Only `running` copies every partition."),
  cause: z.string().optional().describe("Why it is in that state."),
  topics: count.optional().describe("The number of topics being copied."),
  groups: count.optional().describe("On a log, the number of consumer groups whose positions are kept in step."),
  lagRecords: count
    .optional()
    .describe(
      "Records on the source that the target has not acknowledged. On Pulsar a producer's batch counts as one. Absent if unknown.",
    ),
  lagSeconds: count.optional().describe("The age of the oldest of them. Absent if unknown."),
  dataAtRisk: z.string().optional().describe("What a forced failover would leave behind right now."),
  dispatchBacklog: count
    .optional()
    .describe("Records that the source's nodes have acknowledged and not yet put in a partition, over all topics."),
  lastMeasured: z
    .object({
      time: time.describe("When, by the operator's clock."),
      lagRecords: count.describe("The lag then, in records."),
      lagSeconds: count.describe("The lag then, in seconds."),
    })
    .optional()
    .describe("The last lag that was measured. It stays when the lag becomes unknown."),
  silentSince: time.optional().describe("When a replicator that is overdue was last heard. Absent while all report."),
  sourceRetention: z
    .string()
    .optional()
    .describe(
      "The source's shortest retention. Absent if a topic is capped by size, and where there are no replicator pods.",
    ),
  retentionHeadroom: z.string().optional().describe("The time left, at least, before an uncopied record ages out."),
  produceRate: count.optional().describe("Records per second arriving on the source, over the last minute."),
  capacity: count.optional().describe("Records per second that the link can copy."),
  capacityBasis: z
    .enum(["measured", "estimated"])
    .optional()
    .describe(
      "`measured` in a catch-up within the last hour, or `estimated` from round trips, which is an upper bound.",
    ),
  chunkBytes: count
    .optional()
    .describe("The current limit on a write request. It falls when the path cuts uploads short."),
  timeToCatchUp: z.string().optional().describe("The lag divided by the capacity that is to spare."),
  blocked: z
    .array(record.extend({ reason: z.string().describe("Why the record was refused.") }))
    .optional()
    .describe("The first ten refused records. Each holds up its own partition."),
  records: z
    .object({
      stranded: count.describe("Found on the standby and not known to be on the serving side."),
      recovered: count.describe("Stranded, then delivered or diverted."),
      alreadyConsumed: count.describe(
        "Stranded on a queue, and not delivered because the old side's consumers had finished with them.",
      ),
      waiting: count.describe("Stranded and still to be delivered."),
      dropped: count.describe("Lost: aged out or unreadable before they were copied."),
      skipped: count.describe("Lost: given up through `spec.skip`."),
      replacedTopics: count.describe(
        "Topics given up through `acceptReplaced`, here or on a Cluster, each with an unknown number of records.",
      ),
      expiredUnconsumed: count.describe("May have left the source unconsumed. Their copies are kept."),
    })
    .optional()
    .describe("Records that did not take the ordinary path."),
});

const status = flowStatus.extend({
  directions: z
    .array(
      flowStatus.pick({
        direction: true,
        state: true,
        cause: true,
        lagRecords: true,
        lagSeconds: true,
        lastMeasured: true,
        silentSince: true,
        records: true,
      }),
    )
    .optional()
    .describe(
      "Each direction of an active-active link, that from `source` first. The other fields sum up the two, except that there is no capacity or time to catch up.",
    ),
});

export type LinkSpec = z.infer<typeof spec>;
export type LinkStatus = z.infer<typeof status>;
export type Link = Resource<LinkSpec, LinkStatus>;

export const linkKind: KindDefinition = {
  kind: "ReplicationLink",
  plural: "replicationlinks",
  shortName: "drlink",
  description: "Keeps a live copy of topics on the other cluster of a Remote.",
  spec,
  status,
  columns: [
    { name: "Direction", type: "string", jsonPath: ".status.direction" },
    { name: "State", type: "string", jsonPath: ".status.state" },
    { name: "Lag", type: "integer", jsonPath: ".status.lagRecords" },
    { name: "Lag-Seconds", type: "integer", jsonPath: ".status.lagSeconds" },
    { name: "Headroom", type: "string", jsonPath: ".status.retentionHeadroom" },
    { name: "Mode", type: "string", jsonPath: ".status.mode", priority: 1 },
    { name: "At-Risk", type: "string", jsonPath: ".status.dataAtRisk", priority: 1 },
  ],
};
