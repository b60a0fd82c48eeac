import { z } from "zod";
import { sum } from "../../../common/collections.ts";
import { offsetSchema, type Span, spanSchema } from "../../api/model/offsets.ts";
import type { Inheritance } from "../../api/pipe/position-sync.ts";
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
  /** When the node began that count. */
  countedSince: z.number().optional(),
  /**
   * Expired records that have been counted already. Narad counts each again, as corrupt, when a consumer reaches it.
   */
  precounted: offsetSchema.optional(),
  /** The source offset at which the last gap ends. Set until an offset sample shows where the gap's copies end. */
  unresolved: offsetSchema.optional(),
  /** The same offset, kept for copies that arrive later than that sample. */
  end: offsetSchema.optional(),
  /** Source offsets below the flow's start whose records the target had before the flow, and that are yet to be read. */
  inherited: spanSchema.optional(),
  /** Copied source offsets that may have been skipped uncounted, and that are yet to be read again. */
  unwatched: spanSchema.optional(),
  /** Copies below this target offset may be the only ones left, so they stay unconsumed. */
  keepBelow: offsetSchema,
});
export type Gap = z.infer<typeof gapSchema>;

export interface FrontierReading {
  frontier: number;
  oldest: number;
  end: number;
  corrupt: number;
  countedSince?: number | undefined;
}

/** Copies that reached the target after the copies of later records had been seen there. */
export const lateCopiesSchema = z.object({
  /** The lowest source offset among their originals. */
  original: offsetSchema,
  /** The target offset after the last of them. */
  below: offsetSchema,
});
export type LateCopies = z.infer<typeof lateCopiesSchema>;

const unlessEmpty = (span: Span): Span | undefined => (span.from < span.to ? span : undefined);

/** The state of a partition whose copying begins at `next`, and whose target ended at `targetStart`. */
export function firstGap(next: number, targetStart: number, inheritance: Inheritance | undefined): Gap {
  if (!inheritance || inheritance.isBroken) return { acked: next, keepBelow: inheritance ? targetStart : 0 };
  const { from, to = next } = inheritance;
  return { acked: next, keepBelow: 0, inherited: unlessEmpty({ from, to: Math.min(to, next) }) };
}

/** Whether it is not yet known which copies must be kept. */
export function isInDoubt({ unresolved, inherited, unwatched }: Gap): boolean {
  return (unresolved ?? inherited ?? unwatched) !== undefined;
}

/** How many of the source's records are yet to be read for that. */
export function unread({ inherited, unwatched }: Gap): number {
  return sum([inherited, unwatched].map((span) => (span ? span.to - span.from : 0)));
}

/** The state once a record below the source offset `end` is known to have gone, perhaps unconsumed. */
export function withGapBelow(gap: Gap, end: number): Gap {
  return { ...gap, unresolved: Math.max(end, gap.unresolved ?? 0), end: Math.max(end, gap.end ?? 0) };
}

/**
 * Narad's count says nothing of the time before it was first read, or between its last reading and a restart. The records
 * below `sentBelow` must then be read again. Copying itself finds a later one that is gone.
 */
export function withUnwatched(gap: Gap, now: FrontierReading, sentBelow: number): Gap {
  const { countedSince = gap.countedSince } = now;
  if (gap.corrupt !== undefined && countedSince === gap.countedSince) return gap;
  const from = Math.min(gap.acked, gap.unwatched?.from ?? gap.acked);
  return { ...gap, countedSince, unwatched: unlessEmpty({ from, to: sentBelow }) };
}

/**
 * The state after the start of `inherited` or `unwatched` has been read, up to `next`. A read that gets nowhere has met
 * records that a crash has hidden until the next write. No consumer has skipped those, but they cannot be checked.
 */
export function afterReading(
  gap: Gap,
  which: "inherited" | "unwatched",
  { next, dropped }: { next: number; dropped: number },
  targetStart: number,
): Gap {
  const { from = next, to = next } = gap[which] ?? {};
  if (next === from && which === "unwatched") return { ...gap, unwatched: undefined };
  if (next > from && dropped === 0) return { ...gap, [which]: unlessEmpty({ from: next, to }) };
  if (which === "unwatched") return withGapBelow({ ...gap, unwatched: undefined }, to);
  return { ...gap, inherited: undefined, keepBelow: Math.max(gap.keepBelow, targetStart) };
}

/** A repeated copy of a gap's record outlasts the first one, so it is kept too. */
export function withLateCopies(gap: Gap, late: LateCopies | undefined): Gap {
  return late && late.original < (gap.end ?? 0) ? { ...gap, keepBelow: Math.max(gap.keepBelow, late.below) } : gap;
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
  const acked = Math.max(before.acked, now.frontier);
  const explained = (before.precounted ?? 0) + expired;
  const precounted = explained > skipped ? explained - skipped : undefined;
  const gap = { ...before, acked, corrupt: now.corrupt, precounted };
  return {
    gap: gapEnd === undefined ? gap : withGapBelow(gap, gapEnd),
    gone: expired + Math.max(0, skipped - explained),
  };
}

/** Turns the source offset at which a gap ends into a target offset, once an offset sample covers the gap's copies. */
export function resolveGap(gap: Gap, samples: readonly OffsetSample[], index: number): Gap {
  const { unresolved } = gap;
  if (unresolved === undefined) return gap;
  const keepBelow = samples.find((sample) => (sample.copied[index] ?? 0) >= unresolved)?.target[index];
  return keepBelow === undefined
    ? gap
    : { ...gap, unresolved: undefined, keepBelow: Math.max(keepBelow, gap.keepBelow) };
}
