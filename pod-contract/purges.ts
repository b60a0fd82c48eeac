import { z } from "zod";
import { offsetSchema } from "../brokers/api/model/offsets.ts";
import { withStoredKeys } from "../common/stored-keys.ts";

/** A replicator's report that a target partition still has copies of records which the source no longer has. */
export const goneFromSourceSchema = z.object({
  /** The target offset below which those copies are. */
  below: offsetSchema,
  /** The latest timestamp of those copies. Absent for a repartition topic, where it decides nothing. */
  newestMs: z.number().optional(),
});
export type GoneFromSource = z.infer<typeof goneFromSourceSchema>;

const pendingSchema = z.object({
  seenMs: z.number(),
  /** Set once the purge is to be applied, which is journalled before anything is deleted. */
  due: z.literal(true).optional(),
});

const deletionSchema = pendingSchema.extend({ below: z.array(offsetSchema) });
export type Deletion = z.infer<typeof deletionSchema>;

/**
 * A change of the source's settings that would remove records from the target at once, with the limits that it sets.
 */
const shorteningSchema = pendingSchema.extend({
  retentionMs: z.number().optional(),
  capBytes: z.number().optional(),
  /** Set if the source has become compacted, and the target is not. */
  compacts: z.literal(true).optional(),
  cancelled: z.literal(true).optional(),
});
export type Shortening = z.infer<typeof shorteningSchema>;

/** The purges of one source topic that its target has not followed. Offsets are the target's, by partition. */
export const topicPurgesSchema = withStoredKeys(
  z.object({
    topic: z.string(),
    /** The offsets are valid only while the topic is in the flow with this topic generation. */
    generation: z.int(),
    /** The pending deletions, oldest first. */
    deletions: z.array(deletionSchema),
    /**
     * Records below these offsets are not to be deleted: their purge was cancelled, or they expired under an earlier
     * limit.
     */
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
