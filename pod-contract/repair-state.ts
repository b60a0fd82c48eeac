import { z } from "zod";
import { offsetSchema, type PartitionId } from "../brokers/api/model/offsets.ts";
import { withStoredKeys } from "../common/stored-keys.ts";
import type { Flow } from "./link-record.ts";

/** Where the repair of one compacted partition stands. Journalled with its checkpoint. */
export const repairStateSchema = withStoredKeys(
  z.object({
    /** Rises with every change, so that the newer of two pods' reports can be told. */
    revision: z.int(),
    /** Set while the sides may differ. Keys are compared in the order of their hashes, and those below this are done. */
    pendingFrom: z.int().optional(),
    /**
     * The flow's `strandedListedUpTo` that has been allowed for. Unreplicated writes that are listed later need a
     * comparison too.
     */
    strandedListedUpTo: offsetSchema,
    /** On an archive, which takes no repairs: how many deleted keys it still has a value for. */
    undeleted: z.int().optional(),
    /** When the pod learnt of the last drain. The application can write to the target only after that. */
    drainSeenAtMs: z.number().optional(),
  }),
  { pendingFrom: "owedFrom", strandedListedUpTo: "claimed" },
);
export type RepairState = z.infer<typeof repairStateSchema>;

/**
 * Whether a partition of a compacted topic is still to be compared and repaired. `progress` is its checkpoint, if it
 * has one.
 */
export function isRepairPending(flow: Flow, id: PartitionId, progress: { repair?: RepairState } | undefined): boolean {
  if (!progress) return flow.diverged?.[id] !== undefined;
  const { repair } = progress;
  // The partition was copied before the topic was compacted, or by a release that did not look for missed deletions.
  if (!repair) return true;
  return repair.pendingFrom !== undefined || repair.strandedListedUpTo < (flow.strandedListedUpTo[id] ?? 0);
}
