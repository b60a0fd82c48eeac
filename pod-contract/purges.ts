import { z } from "zod";
import { offsetSchema } from "../brokers/api/offsets.ts";
import { withStoredKeys } from "../common/stored-keys.ts";

/** A replicator's report that a target partition still has copies of records which the source no longer has. */
export const goneFromSourceSchema = z.object({
  /** The target offset below which they are. */
  below: offsetSchema,
  /** Their latest timestamp. Absent for a repartition topic, where it decides nothing. */
  newestMs: z.number().optional(),
});
export type GoneFromSource = z.infer<typeof goneFromSourceSchema>;

const pendingSchema = z.object({
  seenMs: z.number(),
  /** Set once it is to be applied, which is journalled before anything is deleted. */
  due: z.literal(true).optional(),
});

const deletionSchema = pendingSchema.extend({ below: z.array(offsetSchema) });
export type Deletion = z.infer<typeof deletionSchema>;

/** A cut in the source's retention or in its cap that would take records from the target at once. */
const shorteningSchema = pendingSchema.extend({
  retentionMs: z.number().optional(),
  capBytes: z.number().optional(),
  cancelled: z.literal(true).optional(),
});
export type Shortening = z.infer<typeof shorteningSchema>;

/** The purges of one source topic that its target has not followed. Offsets are the target's, by partition. */
export const topicPurgesSchema = withStoredKeys(
  z.object({
    topic: z.string(),
    /** The offsets hold only while the topic is in the flow under this number. */
    generation: z.int(),
    /** Oldest first. */
    deletions: z.array(deletionSchema),
    /** What lies below these is not to be deleted: its purge was cancelled, or it expired under an earlier limit. */
    spared: z.array(offsetSchema).optional(),
    shortening: shorteningSchema.optional(),
  }),
  { generation: "join" },
);
export type TopicPurges = z.infer<typeof topicPurgesSchema>;

/** The source's lower limits that the target topic is not to be given for now. */
export function deferredLimits(purges: TopicPurges[] | undefined, name: string): Shortening | undefined {
  const shortening = purges?.find(({ topic }) => topic === name)?.shortening;
  return shortening?.due ? undefined : shortening;
}

/** Whether the target topic keeps its own retention for now, although the source's is shorter. */
export function keepsRetention(purges: TopicPurges[] | undefined, name: string): boolean {
  return deferredLimits(purges, name)?.retentionMs !== undefined;
}
