import type { Bounds, Topic } from "../../../../brokers/api/model/topics.ts";
import { FOREVER_MS } from "../../../../common/duration.ts";
import { hasRecords } from "../topics/identity.ts";
import type { PurgeTopic } from "./topics.ts";

/** How far the operator's clock may differ from the broker's. */
const CLOCK_SLACK_MS = 60_000;
/** Kafka looks for expired segments this often by default. */
const AT_ONCE_MS = 300_000;

const retentionOf = ({ retentionMs }: Topic): number => retentionMs ?? FOREVER_MS;
const capOf = ({ purging }: Topic): number => purging?.capBytes ?? Number.POSITIVE_INFINITY;

/**
 * Whether retention explains why a partition's records have left the source. Age removes only records that are all too
 * old, and a cap never leaves a partition smaller than the cap. A doubtful case counts as expiry, because that deletes
 * nothing on the target. The target's limits count too, as they are the source's former limits when those have just
 * been raised.
 */
export function hasExpired({ source, target, gone }: PurgeTopic, partition: number, nowMs: number): boolean {
  const newestMs = gone[partition]?.newestMs;
  if (newestMs === undefined || source.retentionMs === undefined) return true;
  const retentionMs = Math.min(retentionOf(source), retentionOf(target));
  if (retentionMs < FOREVER_MS && nowMs - newestMs + CLOCK_SLACK_MS >= retentionMs) return true;
  const capBytes = Math.min(capOf(source), capOf(target));
  return Number.isFinite(capBytes) && (source.purging?.sizes?.[partition] ?? capBytes) >= capBytes;
}

/** Whether the source now keeps more than the target does, so that what has expired would soon pass for purged. */
export function hasRaisedLimit({ source, target }: PurgeTopic): boolean {
  return retentionOf(source) > retentionOf(target) || capOf(source) > capOf(target);
}

export function hasLowerCap({ source, target }: PurgeTopic): boolean {
  return capOf(source) < capOf(target);
}

export function keepsLonger({ source, target }: PurgeTopic): boolean {
  return retentionOf(target) > retentionOf(source);
}

/**
 * Whether this retention is shorter than the target's own, and would remove records from the target at once, or may.
 */
export function wouldExpireAtOnce(target: Topic, retentionMs: number, nowMs: number): boolean {
  const oldestMs = target.purging?.oldestRecordMs;
  if (oldestMs === undefined || retentionMs >= retentionOf(target)) return false;
  return oldestMs === "soon" || nowMs + AT_ONCE_MS - oldestMs > retentionMs;
}

/**
 * Whether the source is known to be compacted, and the target has records and is not. Only a scan could show that no
 * key has an older value to lose.
 */
export function wouldCompact({ source, target }: PurgeTopic): boolean {
  return source.deleteRetentionMs !== undefined && target.compacted === false && hasRecords(target);
}

/**
 * Whether the source has a lower cap, which would remove records from the target at once. The source's sizes stand for
 * the target's, since a cap never truncates a partition to less than the cap.
 */
export function wouldOverflowAtOnce({ source, target }: PurgeTopic): boolean {
  const capBytes = capOf(source);
  const isOver = ({ oldest, end }: Bounds, index: number): boolean =>
    oldest < end && (source.purging?.sizes?.[index] ?? capBytes) >= capBytes;
  return capBytes < capOf(target) && target.bounds.some(isOver);
}
