import { z } from "zod";
import { offsetSchema } from "../../api/model/offsets.ts";
import type { OffsetSample } from "./offset-samples.ts";

/**
 * A gap is a run of source records that the ack frontier passed although nobody consumed them, because they expired or
 * were unreadable. This state keeps the copies of one partition's gaps from being acknowledged on the standby.
 */
export const gapSchema = z.object({
  /** The last known ack frontier. */
  acked: offsetSchema,
  /** Narad's count of the records that it skipped as corrupt. Absent until the count has been read. */
  corrupt: z.number().optional(),
  /**
   * Expired records that have been counted already. Narad counts each again, as corrupt, when a consumer reaches it.
   */
  precounted: offsetSchema.optional(),
  /** The source offset at which the last gap ends. Set until an offset sample shows where the gap's copies end. */
  unresolved: offsetSchema.optional(),
  /** Copies below this target offset may be the only ones left, so they stay unconsumed. */
  keepBelow: offsetSchema,
});
export type Gap = z.infer<typeof gapSchema>;

export interface FrontierReading {
  frontier: number;
  oldest: number;
  end: number;
  corrupt: number;
}

/** The gap state after a reading, and how many records may have left the source unconsumed since the last reading. */
export function watchGap(before: Gap, now: FrontierReading): { gap: Gap; gone: number } {
  const expired = Math.max(0, now.oldest - before.acked);
  // Narad's counter restarts from zero with its node.
  const counted = before.corrupt ?? now.corrupt;
  const skipped = now.corrupt >= counted ? now.corrupt - counted : now.corrupt;
  const expiredEnd = expired > 0 ? now.oldest : undefined;
  // Narad does not say which records it skipped, so they could be anywhere up to the end.
  const gapEnd = skipped > 0 ? now.end : expiredEnd;
  const unresolved = gapEnd === undefined ? before.unresolved : Math.max(gapEnd, before.unresolved ?? 0);
  const acked = Math.max(before.acked, now.frontier);
  const explained = (before.precounted ?? 0) + expired;
  const precounted = explained > skipped ? explained - skipped : undefined;
  const gap = { ...before, acked, corrupt: now.corrupt, precounted, unresolved };
  return { gap, gone: expired + Math.max(0, skipped - explained) };
}

/** Turns the source offset at which a gap ends into a target offset, once an offset sample covers the gap's copies. */
export function resolveGap(gap: Gap, samples: readonly OffsetSample[], index: number): Gap {
  const { unresolved } = gap;
  if (unresolved === undefined) return gap;
  const keepBelow = samples.find((sample) => (sample.copied[index] ?? 0) >= unresolved)?.target[index];
  return keepBelow === undefined ? gap : { ...gap, unresolved: undefined, keepBelow };
}
