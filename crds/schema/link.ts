import { z } from "zod";
import type { TopicSelection } from "../../common/topic-selection.ts";
import {
  clusterName,
  duration,
  immutable,
  type KindDefinition,
  MAX_REASON,
  objectName,
  type Resource,
  rules,
  time,
} from "./common.ts";
import { divertedOrder, MAX_DIVERTED } from "./diverted.ts";
import { LINK_MODES, type LinkStatus, linkStatus, recordPlace } from "./link-status.ts";
import { groupPatterns, topicPatterns } from "./patterns.ts";
import { pod } from "./pod.ts";
import { topicReportStatus } from "./topic-report.ts";
import { verificationStatus } from "./verification.ts";

export const MAX_SKIPS = 100;

const spec = z
  .object({
    remote: objectName
      .meta(immutable("remote cannot change; create another ReplicationLink"))
      .describe("The Remote that pairs the two clusters. It cannot change."),
    source: clusterName.describe(
      "The cluster that serves when the link is created. After that, only a FailoverPlan reverses the link.",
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
        until: time
          .optional()
          .describe(
            "Restores each partition up to the first record that reached the origin after this time. If a topic was deleted and created again, the incarnation that existed at this time is restored.",
          ),
        prefix: z
          .string()
          .max(100)
          .regex(/^[A-Za-z0-9][A-Za-z0-9._-]*$/)
          .optional()
          .describe(
            "Put before the name of each restored topic and group, such as `rehearsal.`, to restore beside the live ones and leave those alone. `topics`, `exclude` and `groups` still give the archive's names.",
          ),
      })
      .optional()
      .describe(
        "Copies what a bucket contains now, then stops and opens the topics to writers again. It needs `mode: readReplica`, and cannot change.",
      ),
    topics: topicPatterns(1).describe(
      "Topic names, in which `*` stands for any text; on Pulsar, after `tenant/namespace/`. A bare `*` leaves out `_schemas` and Kafka Connect's own topics, unless another entry matches them. Topics whose consumers feed each other belong in one link.",
    ),
    exclude: topicPatterns(0)
      .optional()
      .describe(
        "Topics to leave out, written as in `topics`. This list overrules `topics`, and its topics are neither copied nor fenced.",
      ),
    groups: groupPatterns
      .default(["*"])
      .describe(
        "The consumer groups whose positions are synced to the standby, archived or restored: names, in which `*` stands for any text. Only positions in the link's topics are touched. Not used on a queue, which has no groups.",
      ),
    from: z
      .enum(["unconsumed", "earliest", "attach"])
      .optional()
      .describe(
        "Where copying starts: at the oldest unconsumed record, the oldest retained, or the end when the link is made. Default: `unconsumed` for the standby of a queue, else `earliest`.",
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
      .describe(
        "Which side's site runs the replicator pods. The pods move to the other site when the link is reversed.",
      ),
    pod: pod
      .optional()
      .describe("Resources, identity, placement and metadata of the replicator pods. Refused on Pulsar."),
    maxBytesPerSecond: z
      .int()
      .min(1024)
      .optional()
      .describe("A limit on the bytes of keys and payloads copied each second, over all pods. Refused on Pulsar."),
    recoveryPointObjective: duration
      .default("1m")
      .describe("The lag above which RecoveryPointMet is False and a planned move does not begin."),
    targetRetention: duration
      .optional()
      .describe(
        "The retention of the copies on the cluster that is not `source`. Default: the retention of the serving side's topic or, in an archive, the longest retention that the topic has had.",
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
      .array(recordPlace)
      .max(MAX_SKIPS)
      .optional()
      .describe(
        "Records to give up because they cannot be copied, as `status.blocked` names them. A record that the target accepts is never skipped. Refused on Pulsar.",
      ),
    diverted: z
      .array(divertedOrder)
      .max(MAX_DIVERTED)
      .optional()
      .describe(
        "What to do with diverted records, as `status.diverted` names them. An entry applies only to the records that were listed under its id, so it is safe to leave here.",
      ),
    cancelPurges: z
      .array(
        z.object({
          topic: z.string().min(1).max(255).describe("The topic, or a pattern with `*`."),
          seenBy: time.describe("Cancels the topic's purges that were first seen at or before this time."),
        }),
      )
      .max(256)
      .optional()
      .describe("Purges on the source that must not be repeated on the target, as `status.purges` lists them."),
    adopt: z
      .boolean()
      .default(false)
      .describe(
        "Use target topics that already contain records. Those records are treated as old copies, and consumers are positioned after them once the link has caught up. In an active-active link, each side's records are copied to the other instead.",
      ),
    acceptReplaced: z
      .array(z.string().max(400))
      .max(256)
      .optional()
      .describe(
        "Topics to copy again from the start, because they were deleted, created again or truncated. Write each as the status message spells it.",
      ),
  })
  .meta(
    rules(
      {
        rule: "!has(self.restore) || self.mode == 'readReplica'",
        message: "needs mode: readReplica",
        fieldPath: ".restore",
      },
      {
        rule: "!has(self.restore) || !has(self.from) || self.from != 'attach'",
        message: "a restore from attach would restore nothing; remove from",
        fieldPath: ".from",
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

export type LinkSpec = z.infer<typeof spec> & Pick<TopicSelection, "kept" | "diversions">;

/** The part of a link's status that answers what a person has asked for in an annotation. */
const inspections = z.object({ verification: verificationStatus, topicReport: topicReportStatus });
export type Inspections = z.infer<typeof inspections>;

export type Link = Resource<LinkSpec, LinkStatus & Inspections>;

export const linkKind: KindDefinition = {
  kind: "ReplicationLink",
  plural: "replicationlinks",
  shortName: "drlink",
  description: "Keeps a live copy of topics on the other cluster of a Remote.",
  spec,
  status: linkStatus.extend(inspections.shape),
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
