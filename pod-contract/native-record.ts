import { z } from "zod";
import { entryIdSchema, logPositionSchema } from "../brokers/api/model/native-log.ts";

/** What a link remembers of a topic that the brokers copy by themselves. It lasts for one topic generation. */
export const nativeRecordSchema = z.object({
  /** By partition, the source's id below which the target lacks records that readers can still get on the source. */
  lacksBefore: z.record(z.string(), entryIdSchema).optional(),
  /** After a move: whether the source has all the records and groups that only the target had. */
  isRecovered: z.boolean().optional(),
  /**
   * For each partition with stranded records, how far the target's replicator had got at the reversal, and where the
   * source's log began. Kept until the groups are recovered and any compacted keys agree.
   */
  parted: z.record(z.string(), z.object({ position: logPositionSchema, sourceStart: entryIdSchema })).optional(),
  /** By partition, where the stranded records begin on the target, and an id on the source that none of them is past. */
  outages: z.record(z.string(), z.object({ targetStart: entryIdSchema, sourceEnd: entryIdSchema })).optional(),
  /** The groups that were deleted on the source and are still on the target. */
  deletedGroups: z.array(z.object({ name: z.string(), sinceMs: z.number() })).optional(),
});
export type NativeRecord = z.infer<typeof nativeRecordSchema>;
