import type { Deletion, TopicPurges } from "../../../../pod-contract/purges.ts";
import { hasExpired, hasRaisedLimit } from "./expiry.ts";
import type { Timing } from "./timing.ts";
import { deletable, followsAtOnce, isUnpurged, offsetsBelow, type PurgeTopic } from "./topics.ts";

/** The most pending deletions of one topic. The last of them then takes in later purges, and its delay starts again. */
const MAX_DELETIONS = 4;
/**
 * How often later purges are merged into the last deletion, so that a topic which is purged all the time does not
 * rewrite the link record all the time.
 */
const MERGE_INTERVAL_MS = 60_000;

/** By partition, the highest of several lists of offsets. A list that lacks a partition deletes nothing there. */
function highest(partitions: number, ...all: (readonly number[] | undefined)[]): number[] {
  return Array.from({ length: partitions }, (_, index) => Math.max(0, ...all.map((offsets) => offsets?.[index] ?? 0)));
}

/**
 * `deletions`, with one more for the copies whose originals have newly been purged. Copies below the `spared` offsets,
 * and those that a listed deletion already covers, are not new.
 */
function withNewPurge(topic: PurgeTopic, deletions: Deletion[], spared: number[], nowMs: number): Deletion[] {
  const listed = highest(topic.gone.length, spared, ...deletions.map(({ below }) => below));
  const below = topic.gone.map((it, index) =>
    it && it.below > (listed[index] ?? 0) && !hasExpired(topic, index, nowMs) ? it.below : 0,
  );
  if (!below.some(Boolean)) return deletions;
  const last = deletions[MAX_DELETIONS - 1];
  if (!last) return [...deletions, { seenMs: nowMs, below }];
  if (last.due || nowMs - last.seenMs < MERGE_INTERVAL_MS) return deletions;
  return [...deletions.slice(0, -1), { seenMs: nowMs, below: highest(below.length, below, last.below) }];
}

/**
 * The topic's pending deletions, and the `spared` offsets. Copies below those offsets call for no deletion, because
 * their purge was cancelled or because their originals expired under a limit that has since been raised.
 */
export function nextDeletions(
  topic: PurgeTopic,
  timing: Timing,
  followsRetention: boolean,
): Pick<TopicPurges, "deletions" | "spared"> {
  if (isUnpurged(topic)) return { deletions: [] };
  const { known: journalled, gone: goneFromSource } = topic;
  const { nowMs } = timing;
  const left = journalled?.deletions.filter(({ below }) => offsetsBelow(topic, below) > 0) ?? [];
  const cancelled = left.filter(timing.isCancelled).map(({ below }) => below);
  const expired =
    followsRetention && hasRaisedLimit(topic)
      ? goneFromSource.map((it, index) => (hasExpired(topic, index, nowMs) && it?.below) || 0)
      : [];
  const spared = highest(goneFromSource.length, journalled?.spared, expired, ...cancelled);
  const waiting = left.filter((it) => !timing.isCancelled(it));
  const all = timing.isCancelled({ seenMs: nowMs }) ? waiting : withNewPurge(topic, waiting, spared, nowMs);
  return {
    deletions: all.map((it) => (timing.isDue(it) ? { ...it, due: true } : it)),
    spared: offsetsBelow(topic, spared) > 0 ? spared : undefined,
  };
}

/** By partition, how far the target is to be purged now. */
export function dueBelow(topic: PurgeTopic): number[] {
  const { gone, known } = topic;
  if (isUnpurged(topic) || followsAtOnce(topic)) return gone.map((it) => it?.below ?? 0);
  const due = known?.deletions.filter((it) => it.due).map(({ below }) => below) ?? [];
  return deletable(topic, highest(gone.length, ...due));
}
