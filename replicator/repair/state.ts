import { z } from "zod";
import { offsetSchema } from "../../brokers/offsets.ts";

/** Where the repair of one compacted partition stands. Journalled with its checkpoint. */
export const repairStateSchema = z.object({
  /** Rises with every change, so that the newer of two pods' reports can be told. */
  revision: z.int(),
  /** Set while the sides may differ. Keys are compared in the order of their hashes, and those below this are done. */
  owedFrom: z.int().optional(),
  /** The flow's `claimed` that has been allowed for. Foreign records that are listed later need a comparison too. */
  claimed: offsetSchema,
});
export type RepairState = z.infer<typeof repairStateSchema>;
