import type { Arrival } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Ref } from "../format/documents.ts";
import { refKey } from "../format/keys.ts";
import type { Opened, Partition } from "../partition.ts";
import { SegmentReader } from "./segment-reader.ts";

/** A running replicator reads its source's ends at least this often, even when it is paused or behind. */
const WATCHED_WITHIN_MS = 5000;

/**
 * Whether a record arrived before or after `timeMs`. A producer can choose any timestamp, so the timestamp counts only
 * if it lies within the arrival times that the replicator observed.
 */
function orderOf(
  timeMs: number,
  { afterMs = -Infinity, byMs }: Arrival,
  timestampMs: number,
): "before" | "after" | "unsure" {
  if (timestampMs <= afterMs || timestampMs > byMs) return "unsure";
  return timestampMs <= timeMs ? "before" : "after";
}

/**
 * The first offset whose record reached the origin after `timeMs`. A log is in the order of arrival, so a record whose
 * own time is unsure arrived before `timeMs` if any later record did. Otherwise the restore leaves it out.
 */
export async function firstArrivalAfter({ partition, format, manifest }: Opened, timeMs: number): Promise<number> {
  const mayBeLater = (ref: Ref): boolean =>
    ref.next > manifest.oldest &&
    ref.storedAtMs > timeMs &&
    (ref.maxTimestampMs > timeMs || ref.arrivedAfterMs !== undefined);
  // Every record below `stop` is known to have arrived in time.
  let stop = manifest.oldest;
  let examinedTo = manifest.oldest;
  for await (const ref of partition.segments(manifest.refs, mayBeLater)) {
    if (ref.from > examinedTo) stop = ref.from;
    examinedTo = ref.next;
    const reader = new SegmentReader(partition, ref, format);
    const blocks = await reader.index();
    if (!blocks) return stopBeforeDamage(partition, ref, timeMs, stop);
    for (const block of blocks) {
      const { arrival } = block;
      if (arrival.afterMs !== undefined && arrival.afterMs >= timeMs) return stop;
      if (arrival.byMs <= timeMs) {
        stop = block.next;
        continue;
      }
      const timestamps = await reader.timestamps(block);
      if (!timestamps) return stopBeforeDamage(partition, ref, timeMs, stop);
      for (const [index, timestampMs] of timestamps.entries()) {
        const order = orderOf(timeMs, arrival, timestampMs);
        if (order === "after") return stop;
        if (order === "before") stop = block.from + index + 1;
      }
    }
  }
  return manifest.end > examinedTo ? manifest.end : stop;
}

/** Whether a replicator observed, to within seconds, when the records around `timeMs` arrived. */
export async function wasWatchedAt({ partition, format, manifest }: Opened, timeMs: number): Promise<boolean> {
  // A queue record's timestamp is the broker's own arrival time.
  if (format === "queueRecords") return true;
  const storedLater = (ref: Ref): boolean => ref.next > manifest.oldest && ref.storedAtMs > timeMs;
  for await (const ref of partition.segments(manifest.refs, storedLater)) {
    const blocks = await new SegmentReader(partition, ref, format).index();
    if (!blocks) return false;
    const { arrival } = blocks.find((block) => block.arrival.byMs > timeMs) ?? {};
    if (!arrival) continue;
    const { afterMs, byMs } = arrival;
    return afterMs !== undefined && (afterMs >= timeMs || byMs - afterMs <= WATCHED_WITHIN_MS);
  }
  return true;
}

function stopBeforeDamage({ store, folder }: Partition, ref: Ref, timeMs: number, stop: number): number {
  if (ref.firstTimestampMs > timeMs) return stop;
  const lastMs = ref.arrivedAfterMs === undefined ? ref.maxTimestampMs : ref.storedAtMs;
  const [first, last] = [ref.firstTimestampMs, lastMs].map((ms) => new Date(ms).toJSON());
  throw new BrokerError(
    "refused",
    `The time to stop at lies in ${store.urlOf(refKey(folder, ref))}, which is damaged or missing. Put it back, or choose a time before ${first} or after ${last}.`,
  );
}
