import { z } from "zod";
import { sum } from "../../../common/collections.ts";
import { offsetSchema } from "../../api/model/offsets.ts";

/**
 * An offset sample stands in for an offset map, which Narad cannot provide. It is three readings of one topic, each by
 * partition, taken in the order of the fields. Every copy below `target` therefore has its original below `source`,
 * whichever pod sent the copy and whichever partition it landed in.
 */
export const offsetSampleSchema = z.object({
  /** The checkpoint at the previous survey. The copies of all records below it are below `target`. */
  copied: z.array(offsetSchema),
  target: z.array(offsetSchema),
  source: z.array(offsetSchema),
});
export type OffsetSample = z.infer<typeof offsetSampleSchema>;

/**
 * The index of the newest sample whose `source` the ack frontier has passed on every partition, or -1. Every copy below
 * that sample's `target` is of a consumed record.
 */
export function lastPassed(samples: readonly OffsetSample[], frontier: readonly number[]): number {
  return samples.findLastIndex((sample) => sample.source.every((end, index) => end <= (frontier[index] ?? 0)));
}

/** Drops the samples that are closest to their neighbours. Fewer samples mean more repeats, but never a loss. */
export function thinned(samples: readonly OffsetSample[], most: number): OffsetSample[] {
  if (samples.length <= most) return [...samples];
  const ends = samples.map((sample) => sum(sample.source));
  const stride = ((ends.at(-1) ?? 0) - (ends[0] ?? 0)) / Math.max(1, most - 2);
  let due = Number.NEGATIVE_INFINITY;
  return samples.filter((_, index) => {
    const end = ends[index] ?? 0;
    if (end <= due && index < samples.length - 1) return false;
    due = end + stride;
    return true;
  });
}
