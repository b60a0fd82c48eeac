import { z } from "zod";
import { sum } from "../../../common/collections.ts";
import { offsetSchema } from "../../api/offsets.ts";

/**
 * Three readings of one topic, by partition, taken in this order. Every copy below `target` is therefore of a
 * record below `source`, whichever pod sent it and whichever partition it landed in.
 */
export const markSchema = z.object({
  /** The checkpoint one survey earlier: the copies of all below it are below `target`. */
  copied: z.array(offsetSchema),
  target: z.array(offsetSchema),
  source: z.array(offsetSchema),
});
export type Mark = z.infer<typeof markSchema>;

/** The newest mark that the ack frontier has passed on every partition. All below its `target` is finished with. */
export function lastPassed(marks: readonly Mark[], frontier: readonly number[]): number {
  return marks.findLastIndex((mark) => mark.source.every((end, index) => end <= (frontier[index] ?? 0)));
}

/** Drops the marks that are closest to their neighbours. Fewer marks mean more repeats, never a loss. */
export function thinned(marks: readonly Mark[], most: number): Mark[] {
  if (marks.length <= most) return [...marks];
  const ends = marks.map((mark) => sum(mark.source));
  const stride = ((ends.at(-1) ?? 0) - (ends[0] ?? 0)) / Math.max(1, most - 2);
  let due = Number.NEGATIVE_INFINITY;
  return marks.filter((_, index) => {
    const end = ends[index] ?? 0;
    if (end <= due && index < marks.length - 1) return false;
    due = end + stride;
    return true;
  });
}

/** Guards one partition against a frontier that moved because records expired or were unreadable. */
export const gapSchema = z.object({
  /** The last known frontier. */
  acked: offsetSchema,
  /** Narad's count of records skipped as corrupt, once it has been read. */
  corrupt: z.number().optional(),
  /** Expired records that are counted here already. Narad counts each as corrupt when a consumer reaches it. */
  precounted: offsetSchema.optional(),
  /** The source offset at which the last gap ends, until a mark shows where its copies end. */
  unresolved: offsetSchema.optional(),
  /** Copies below this target offset may be the only ones left. */
  keepBelow: offsetSchema,
});
export type Gap = z.infer<typeof gapSchema>;

export interface FrontierReading {
  frontier: number;
  oldest: number;
  end: number;
  corrupt: number;
}

/** The guard after a reading, and how many records may have left the source unconsumed since the last. */
export function watchGap(before: Gap, now: FrontierReading): { gap: Gap; gone: number } {
  const expired = Math.max(0, now.oldest - before.acked);
  // The counter starts again with its node.
  const counted = before.corrupt ?? now.corrupt;
  const skipped = now.corrupt >= counted ? now.corrupt - counted : now.corrupt;
  const gapEnd = skipped > 0 ? now.end : expired > 0 ? now.oldest : undefined;
  const unresolved = gapEnd === undefined ? before.unresolved : Math.max(gapEnd, before.unresolved ?? 0);
  const acked = Math.max(before.acked, now.frontier);
  const explained = (before.precounted ?? 0) + expired;
  const precounted = explained > skipped ? explained - skipped : undefined;
  const gap = { ...before, acked, corrupt: now.corrupt, precounted, unresolved };
  return { gap, gone: expired + Math.max(0, skipped - explained) };
}

export function resolveGap(gap: Gap, marks: readonly Mark[], index: number): Gap {
  const { unresolved } = gap;
  if (unresolved === undefined) return gap;
  const keepBelow = marks.find((mark) => (mark.copied[index] ?? 0) >= unresolved)?.target[index];
  return keepBelow === undefined ? gap : { ...gap, unresolved: undefined, keepBelow };
}
