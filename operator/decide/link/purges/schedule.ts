import { DAY_MS, FOREVER_MS } from "../../../../common/duration.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { isPaused, type LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Deletion, Shortening, TopicPurges } from "../../../../pod-contract/purges.ts";
import { sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { chosenRetentionMs } from "../topics/retention.ts";
import {
  hasExpired,
  hasLowerCap,
  hasRaisedLimit,
  keepsLonger,
  wouldCompact,
  wouldExpireAtOnce,
  wouldOverflowAtOnce,
} from "./expiry.ts";
import { deletable, followsAtOnce, journalledPurges, offsetsBelow, type PurgeTopic, purgeTopics } from "./topics.ts";

/** Time to notice a mistake on the source while the target still has the records. */
export const PURGE_DELAY_MS = DAY_MS;
/** The most pending deletions of one topic. The last of them then takes in later purges, and its delay starts again. */
const MAX_DELETIONS = 4;
/**
 * How often later purges are merged into the last deletion, so that a topic which is purged all the time does not
 * rewrite the link record all the time.
 */
const MERGE_INTERVAL_MS = 60_000;

type Pending = Pick<Deletion, "seenMs" | "due">;

/** What decides whether a pending purge of one topic is cancelled, waits or is due. */
interface Timing {
  nowMs: number;
  isCancelled(pending: Pending): boolean;
  isDue(pending: Pending): boolean;
}

function timingOf(input: PairedLink, record: LinkRecord, { linked }: PurgeTopic): Timing {
  const nowMs = input.now.ms;
  const cancellations = input.link.spec.cancelPurges?.filter(({ topic }) => coveredBy([topic], linked.name)) ?? [];
  // Pausing the link is the first thing that a person does on seeing a mistake.
  const mayFollow = !isPaused(record.settings.paused, nowMs);
  // A planned move's Check step announces the pending purges in the plan's status, and the move then applies them
  // without the delay. The goal has `checkPassedMs` only during the Positions step, so a move that is undone earlier
  // applies none.
  const checkPassedMs = input.goal?.checkPassedMs;
  const wasAnnouncedByCheck = ({ seenMs }: Pending): boolean => checkPassedMs !== undefined && seenMs < checkPassedMs;
  return {
    nowMs,
    // The status gives times to the second.
    isCancelled: ({ seenMs }) => cancellations.some(({ seenBy }) => seenMs < Date.parse(seenBy) + 1000),
    isDue: (pending) => mayFollow && (nowMs - pending.seenMs >= PURGE_DELAY_MS || wasAnnouncedByCheck(pending)),
  };
}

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
function nextDeletions(
  topic: PurgeTopic,
  timing: Timing,
  followsRetention: boolean,
): Pick<TopicPurges, "deletions" | "spared"> {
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

/**
 * The retention that the source's settings now call for on the target. Undefined if the link's spec alone decides it.
 */
function dueRetentionMs(
  { link: { spec }, pair }: PairedLink,
  { flow }: LinkRecord,
  topic: PurgeTopic,
): number | undefined {
  const { source, target, known } = topic;
  const chosenMs = chosenRetentionMs({ spec, flow }, source, target);
  if (chosenMs) {
    // `spec.targetRetention` spares a compacted topic that never expires, so a change on the source can bring it into
    // force.
    const wasSpared = target.retentionMs === FOREVER_MS && (target.compacted || known?.shortening !== undefined);
    return wasSpared ? chosenMs : undefined;
  }
  const leastMs = sideNamed(pair, flow.to).broker?.traits.minimumRetentionMs ?? 0;
  return source.retentionMs === undefined ? undefined : Math.max(source.retentionMs, leastMs);
}

type Limits = Pick<Shortening, "retentionMs" | "capBytes" | "compacts">;

/**
 * The limits that the target is to be given and that would remove records from it at once. Undefined if there are none.
 */
function destructiveLimits(topic: PurgeTopic, retentionMs: number | undefined, nowMs: number): Limits | undefined {
  const compacts = wouldCompact(topic);
  const expires = retentionMs !== undefined && wouldExpireAtOnce(topic.target, retentionMs, nowMs);
  const capBytes = topic.source.purging?.capBytes;
  // The source's size says nothing of a target that has been spared a limit, so a lower cap then waits whatever that
  // size.
  const mayBeLarger = expires || (capBytes !== undefined && capBytes === topic.known?.shortening?.capBytes);
  // The target has no cap while compaction is pending, so the source's cap is pending with it.
  const overflows = compacts || (mayBeLarger && hasLowerCap(topic)) || wouldOverflowAtOnce(topic);
  if (!expires && !overflows) return undefined;
  return {
    retentionMs: expires ? retentionMs : undefined,
    capBytes: overflows ? capBytes : undefined,
    compacts: compacts || undefined,
  };
}

/** Whether `limits` would remove any record that the `earlier` limits would leave. */
function removesMore(limits: Limits, earlier: Limits): boolean {
  const isLower = (limit: "retentionMs" | "capBytes"): boolean =>
    (limits[limit] ?? Number.POSITIVE_INFINITY) < (earlier[limit] ?? Number.POSITIVE_INFINITY);
  return isLower("retentionMs") || isLower("capBytes") || (limits.compacts === true && !earlier.compacts);
}

/** The pending change of the target's limits. Changing a topic's settings is the other way in which people purge it. */
function nextShortening(topic: PurgeTopic, timing: Timing, retentionMs: number | undefined): Shortening | undefined {
  const limits = destructiveLimits(topic, retentionMs, timing.nowMs);
  if (!limits) return undefined;
  const earlier = topic.known?.shortening;
  // Limits that remove more are another purge, with a delay of their own.
  const isSamePurge = earlier !== undefined && !removesMore(limits, earlier);
  const pending: Shortening = { ...(isSamePurge ? earlier : { seenMs: timing.nowMs }), ...limits };
  if (timing.isCancelled(pending)) return { ...pending, cancelled: true, due: undefined };
  // A deletion can end below the first stranded record, but a setting applies to the whole topic. So the change waits
  // until every stranded record has been recovered.
  if (topic.hasStranded) return { ...pending, due: undefined };
  return !pending.cancelled && timing.isDue(pending) ? { ...pending, due: true } : pending;
}

function nextPurges(input: PairedLink, record: LinkRecord, topic: PurgeTopic): TopicPurges | undefined {
  if (followsAtOnce(topic)) return undefined;
  const followsSettings = sideNamed(input.pair, record.flow.to).facts?.info.cannotManage?.settings === undefined;
  const followsRetention = followsSettings && input.link.spec.targetRetention === undefined;
  const keepsHistory = !followsRetention && keepsLonger(topic);
  const timing = timingOf(input, record, topic);
  const { deletions = [], spared } = keepsHistory ? {} : nextDeletions(topic, timing, followsRetention);
  const shortening = followsSettings ? nextShortening(topic, timing, dueRetentionMs(input, record, topic)) : undefined;
  if (deletions.length === 0 && !spared && !shortening) return undefined;
  return { topic: topic.linked.name, generation: topic.linked.generation, deletions, spared, shortening };
}

/** The link record with the purges that are pending now. The purges of a topic that cannot be read stay as they are. */
export function withPurges(input: PairedLink, record: LinkRecord): LinkRecord {
  const readable = new Map(purgeTopics(input, record).map((topic) => [topic.linked.name, topic]));
  const purges = record.flow.topics.flatMap((linked) => {
    const topic = readable.get(linked.name);
    return (topic ? nextPurges(input, record, topic) : journalledPurges(record, linked)) ?? [];
  });
  return { ...record, purges: purges.length > 0 ? purges : undefined };
}

/** By partition, how far the target is to be purged now. */
export function dueBelow(topic: PurgeTopic): number[] {
  const { gone, known } = topic;
  if (followsAtOnce(topic)) return gone.map((it) => it?.below ?? 0);
  const due = known?.deletions.filter((it) => it.due).map(({ below }) => below) ?? [];
  return deletable(topic, highest(gone.length, ...due));
}
