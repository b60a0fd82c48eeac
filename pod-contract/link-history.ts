import { z } from "zod";
import { offsetSchema } from "../brokers/api/model/offsets.ts";
import { drillSchema, rebuildSchema } from "../crds/schema/link-status.ts";
import { lossesSchema } from "./losses.ts";

const totalsSchema = z.object({
  stranded: z.int(),
  recovered: z.int(),
  diverted: z.int().optional(),
  overtaken: z.int().optional(),
  alreadyConsumed: z.int(),
  dropped: z.int(),
  skipped: z.int(),
  replacedTopics: z.int(),
  /** The topics that the losses above were in, as far as that is known. */
  losses: lossesSchema.optional(),
  repaired: z.int().optional(),
  keyless: z.int().optional(),
});
export type Totals = z.infer<typeof totalsSchema>;

const drillRecordSchema = drillSchema.extend({
  /** When the pods resume at the latest. This is before `until` if the retention headroom is short. */
  resumeBy: z.string(),
  /** How many records the link had lost before the drill began. */
  lostBefore: z.int().optional(),
});
export type DrillRecord = z.infer<typeof drillRecordSchema>;

/**
 * The part of a link record that says what has happened, for the link's status. A count moves here from the progress
 * journal in the same write that ends its flow or its recovery, so that nothing is counted twice or not at all.
 */
export const linkHistorySchema = z.object({
  /** The counts of earlier flows and finished recoveries. Those of the current ones are in the progress journal. */
  totals: totalsSchema,
  /** The last few records that were overtaken during their delivery. */
  overtaken: z.array(z.object({ cluster: z.string(), partition: z.string(), offset: offsetSchema })).optional(),
  /** For each waiver that names only a topic, how much that topic had lost when the waiver was first seen. */
  waivedLosses: z.array(z.object({ reason: z.string(), topic: z.string(), count: z.int() })).optional(),
  /** Newest first, as are the rebuilds. */
  drills: z.array(drillRecordSchema).optional(),
  rebuilds: z.array(rebuildSchema).optional(),
});
export type LinkHistory = z.infer<typeof linkHistorySchema>;
