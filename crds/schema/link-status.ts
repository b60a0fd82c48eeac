import { z } from "zod";
import { count, time } from "./common.ts";
import { divertedStatus } from "./diverted.ts";
import { enforcedStatus } from "./enforced.ts";

/** The two clusters of a link, by name: the one that serves, and the other. */
export interface LinkDirection {
  from: string;
  to: string;
}

/** The stored form of `status.direction`, for one flow. */
export function encodeDirection({ from, to }: LinkDirection): string {
  return `${from} -> ${to}`;
}

/**
 * Reads `status.direction`, which is all that a restarted operator or the plugin knows of the way that a link runs.
 * A two-way link stores `a <-> b`, with its `spec.source` first.
 */
export function decodeDirection(stored: string | undefined): LinkDirection | undefined {
  const [from, , to] = stored?.split(" ") ?? [];
  return from && to ? { from, to } : undefined;
}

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

export const recordPlace = z.object({
  topic: z.string().min(1).max(255).describe("The record's topic."),
  partition: count.describe("The record's partition."),
  offset: count.describe("The record's offset on the cluster that it is read from."),
});

export const drillSchema = z.object({
  reason: z.string().describe("From `spec.paused.reason`."),
  until: time.describe("From `spec.paused.until`, which identifies the drill."),
  startTime: time.describe("When copying was paused."),
  resumeTime: time.optional().describe("When copying resumed."),
  endTime: time.optional().describe("When the link had caught up, or the drill was cut short by a move."),
  resumedBecause: z
    .enum(["due", "headroom", "edit", "move"])
    .optional()
    .describe(
      "Why copying resumed. `headroom` means that records could have aged out, or that the headroom was unknown.",
    ),
  leastHeadroom: z.string().optional().describe("The retention headroom on resuming."),
  lagRecords: count.optional().describe("The lag on resuming."),
  produceRate: count.optional().describe("The rate at which records arrived on resuming, in records per second."),
  capacity: count
    .optional()
    .describe("The link's capacity as it was stated before the catch-up, in records per second."),
  predictedCatchUp: z
    .string()
    .optional()
    .describe("The expected catch-up time: the pause × `produceRate` / (`capacity` − `produceRate`)."),
  catchUp: z
    .string()
    .optional()
    .describe("How long the catch-up took, to within the few seconds between the replicators' reports."),
  lost: count.optional().describe("Records dropped or skipped during the drill."),
});
export type Drill = z.infer<typeof drillSchema>;

export const rebuildSchema = z.object({
  time: time.describe("When the rebuilt cluster was accepted."),
  cluster: z.string().describe("The cluster that came back without its data."),
  lost: z.string().describe("The records that only that cluster had, as exactly as is known."),
});

const flowStatus = z.object({
  enforced: enforcedStatus,
  rebuilds: z.array(rebuildSchema).optional().describe("The last ten rebuilt clusters, newest first."),
  drills: z.array(drillSchema).optional().describe("The last ten pause drills, newest first."),
  mode: z.enum(LINK_MODES).optional().describe("`spec.mode`, or `readReplica` where a bucket implies it."),
  direction: z
    .string()
    .optional()
    .describe("The direction of copying: `a -> b` from the serving side to the other, or `a <-> b` for both ways."),
  unmatchedTopics: z
    .array(z.string())
    .optional()
    .describe(
      "The patterns in `spec.topics` that match no topic on the serving side, at most 20. A topic that is created later and matches one is copied.",
    ),
  clusters: z
    .array(z.string())
    .optional()
    .describe("The Remote's clusters, kept so that the pods can be found without it."),
  state: z.enum(LINK_STATES).optional().describe("What the link is doing. Only `running` copies every partition."),
  cause: z.string().optional().describe("Why the link is in that state."),
  topics: count.optional().describe("The number of topics being copied."),
  groups: count.optional().describe("The number of consumer groups whose positions are synced. Absent on a queue."),
  lagRecords: count
    .optional()
    .describe(
      "Records on the source that the target has not acknowledged. On Pulsar a producer's batch counts as one. Absent if unknown.",
    ),
  lagSeconds: count
    .optional()
    .describe(
      "The age of the oldest record that the target has not acknowledged. When the source is a bucket, this includes the bucket's own lag behind its origin. Absent if unknown.",
    ),
  dataAtRisk: z.string().optional().describe("What a forced move would leave behind right now."),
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
  silentSince: time
    .optional()
    .describe("When an overdue replicator last reported. Absent while all replicators report."),
  sourceRetention: z
    .string()
    .optional()
    .describe(
      "The source's shortest retention. Absent if a topic is capped by size, and where there are no replicator pods.",
    ),
  retentionHeadroom: z
    .string()
    .optional()
    .describe("The least time that is left before a record that has not been copied ages out on the source."),
  produceRate: count.optional().describe("Records per second arriving on the source, over the last minute."),
  capacity: count.optional().describe("Records per second that the link can copy."),
  capacityBasis: z
    .enum(["measured", "estimated"])
    .optional()
    .describe(
      "How `capacity` is known: `measured` during a catch-up in the last hour, or `estimated` from round trips, which gives an upper bound.",
    ),
  chunkBytes: count
    .optional()
    .describe(
      "The current size limit of a write request. It is lowered when the network path breaks off large uploads.",
    ),
  timeToCatchUp: z
    .string()
    .optional()
    .describe("How long catching up would take: the lag divided by the spare capacity."),
  blocked: z
    .array(recordPlace.extend({ reason: z.string().describe("Why the record was refused.") }))
    .optional()
    .describe("The first ten records that were refused. Each blocks its own partition."),
  diverted: z
    .array(divertedStatus)
    .optional()
    .describe("The first hundred topics with diverted records that nobody has delivered or discarded yet."),
  overtaken: z
    .array(recordPlace.extend({ cluster: z.string().describe("The cluster that it was delivered to.") }))
    .optional()
    .describe("The last ten stranded records that were delivered just after a newer record of the same key."),
  purges: z
    .array(
      z.object({
        topic: z.string().describe("The topic that was purged on the source."),
        records: count.optional().describe("The most records that the target loses when the purge is repeated there."),
        retention: z.string().optional().describe("The source's new retention, if that is what purges the topic."),
        seenTime: time.describe("When the purge was first seen."),
        dueTime: time.describe(
          "When the purge is repeated on the target, unless a planned move or `spec.cancelPurges` comes first.",
        ),
      }),
    )
    .optional()
    .describe("The first fifty purges on the source that have yet to be repeated on the target."),
  records: z
    .object({
      restored: count.optional().describe("Copied so far by a restore. Absent on any other link."),
      stranded: count.describe(
        "Records that were found only on the standby, as after a forced move. This is the sum of `delivered`, `diverted`, `lost`, `waiting` and `alreadyConsumed`.",
      ),
      recovered: count.describe("Stranded, then delivered or diverted."),
      delivered: count.optional().describe("Stranded, then appended to their own topic."),
      diverted: count
        .optional()
        .describe("Stranded, then put in a topic of diverted records, whatever became of them there."),
      lost: count.optional().describe("Stranded, and never recovered. They are also in `dropped` or `skipped`."),
      overtaken: count.optional().describe("Delivered, but a newer record of the same key arrived just before."),
      alreadyConsumed: count.describe(
        "Stranded on a queue, and not delivered because the old side's consumers had finished with them.",
      ),
      waiting: count.describe("Stranded and still to be delivered."),
      dropped: count.describe("Lost: aged out or unreadable before they were copied."),
      skipped: count.describe("Lost: given up through `spec.skip`."),
      replacedTopics: count.describe(
        "Topics given up through `acceptReplaced`, here or on a Cluster, each with an unknown number of records.",
      ),
      repaired: count
        .optional()
        .describe("Values and tombstones written to the standby so that a compacted topic agrees on both sides."),
      keyless: count
        .optional()
        .describe(
          "Not copied, because they have no key and their topic has since become compacted. The broker's log cleaner drops such records.",
        ),
      expiredUnconsumed: count.describe(
        "May have aged out on the source before they were consumed. Their copies are kept.",
      ),
    })
    .optional()
    .describe("Counts of the records that were not simply copied."),
});

export const linkStatus = flowStatus.extend({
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
      "Each direction of an active-active link, starting with the one from `spec.source`. The other fields of the status combine the two, and leave out the capacity and the time to catch up.",
    ),
});

export type LinkStatus = z.infer<typeof linkStatus>;
