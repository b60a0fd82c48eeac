import { z } from "zod";
import { offsetSchema } from "../brokers/api/model/offsets.ts";

/**
 * Where one topic of a log still contains records that were stranded there. Recovery copies such records and never
 * removes them, so a group that resumes before them reads them again. A link record has at most one of these for each
 * linked topic on each side, so the link's limits on topics and partitions bound the list.
 */
export const recoveredTopicSchema = z.object({
  /** The cluster on which the records were stranded. */
  on: z.string(),
  topic: z.string(),
  /** The topic's id on that cluster. The offsets mean nothing in a topic that was created again. */
  topicId: z.string(),
  /** How many partitions the topic had when the two sides parted. */
  partitions: z.int(),
  /** By partition, the offset after the last stranded record, or 0 if the partition contains none. */
  ends: z.array(offsetSchema),
  /** The partitions from which a record was diverted. */
  diverted: z.array(z.int()),
  /** The partitions with a diverted record that is not known to be followed there by its key's newest value. */
  unsuperseded: z.array(z.int()),
});
export type RecoveredTopic = z.infer<typeof recoveredTopicSchema>;
