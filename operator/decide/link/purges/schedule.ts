import { DAY_MS } from "../../../../common/duration.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { isPaused, type LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Deletion, Shortening, TopicPurges } from "../../../../pod-contract/purges.ts";
import { sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { hasExpired, hasRaisedLimit, keepsLonger, wouldExpireAtOnce, wouldOverflowAtOnce } from "./expiry.ts";
import { deletable, followsAtOnce, journalledPurges, offsetsBelow, type PurgeTopic, purgeTopics } from "./topics.ts";

/** Time to notice a mistake on the source while the target still has the records. */
export const PURGE_DELAY_MS = DAY_MS;
/** The most pending deletions of one topic. The last of them then takes in later purges, and its delay starts again. */
const MAX_DELETIONS = 4;
/**
 * How often the last deletion may grow, so that a topic which is purged all the time does not rewrite the link record
 * all the time.
 */
const REGROW_AFTER_MS = 60_000;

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
  const checkPassedMs = input.goal?.checkPassedMs;
  const isAnnounced = ({ seenMs }: Pending): boolean => checkPassedMs !== undefined && seenMs < checkPassedMs;
  return {
    nowMs,
    // The status gives times to the second.
    isCancelled: ({ seenMs }) => cancellations.some(({ seenBy }) => seenMs < Date.parse(seenBy) + 1000),
    isDue: (pending) => mayFollow && (nowMs - pending.seenMs >= PURGE_DELAY_MS || isAnnounced(pending)),
  };
}

/** By partition, the highest of several lists of offsets. A list that lacks a partition deletes nothing there. */
function highest(partitions: number, ...all: (readonly number[] | undefined)[]): number[] {
  return Array.from({ length: partitions }, (_, index) => Math.max(0, ...all.map((offsets) => offsets?.[index] ?? 0)));
}

/** `deletions`, with what has been purged beyond them and beyond `spared`. */
function withNewPurge(topic: PurgeTopic, deletions: Deletion[], spared: number[], nowMs: number): Deletion[] {
  const listed = highest(topic.gone.length, spared, ...deletions.map(({ below }) => below));
  const below = topic.gone.map((it, index) =>
    it && it.below > (listed[index] ?? 0) && !hasExpired(topic, index, nowMs) ? it.below : 0,
  );
  if (!below.some(Boolean)) return deletions;
  const last = deletions[MAX_DELETIONS - 1];
  if (!last) return [...deletions, { seenMs: nowMs, below }];
  if (last.due || nowMs - last.seenMs < REGROW_AFTER_MS) return deletions;
  return [...deletions.slice(0, -1), { seenMs: nowMs, below: highest(below.length, below, last.below) }];
}

function nextDeletions(
  topic: PurgeTopic,
  timing: Timing,
  followsRetention: boolean,
): Pick<TopicPurges, "deletions" | "spared"> {
  const { known, gone } = topic;
  const { nowMs } = timing;
  const left = known?.deletions.filter(({ below }) => offsetsBelow(topic, below) > 0) ?? [];
  const cancelled = left.filter(timing.isCancelled).map(({ below }) => below);
  const expired =
    followsRetention && hasRaisedLimit(topic)
      ? gone.map((it, index) => (hasExpired(topic, index, nowMs) && it?.below) || 0)
      : [];
  const spared = highest(gone.length, known?.spared, expired, ...cancelled);
  const waiting = left.filter((it) => !timing.isCancelled(it));
  const all = timing.isCancelled({ seenMs: nowMs }) ? waiting : withNewPurge(topic, waiting, spared, nowMs);
  return {
    deletions: all.map((it) => (timing.isDue(it) ? { ...it, due: true } : it)),
    spared: offsetsBelow(topic, spared) > 0 ? spared : undefined,
  };
}

/**
 * The pending lowering of the source's retention or cap. Lowering either for a while is the other way in which people purge
 * a topic.
 */
function nextShortening(topic: PurgeTopic, timing: Timing, followsRetention: boolean): Shortening | undefined {
  const { source, known: { shortening: known } = {} } = topic;
  const limits = {
    retentionMs: followsRetention && wouldExpireAtOnce(topic, timing.nowMs) ? source.retentionMs : undefined,
    capBytes: wouldOverflowAtOnce(topic) ? source.purging?.capBytes : undefined,
  };
  if (limits.retentionMs === undefined && limits.capBytes === undefined) return undefined;
  const isNoDeeper = (limit: keyof typeof limits): boolean =>
    (limits[limit] ?? Number.POSITIVE_INFINITY) >= (known?.[limit] ?? Number.POSITIVE_INFINITY);
  // A still lower limit is another purge, with a delay of its own.
  const isKnown = known !== undefined && isNoDeeper("retentionMs") && isNoDeeper("capBytes");
  const pending: Shortening = { ...(isKnown ? known : { seenMs: timing.nowMs }), ...limits };
  if (timing.isCancelled(pending)) return { ...pending, cancelled: true, due: undefined };
  // Unlike a deletion, a lower limit cannot stop short of a stranded record.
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
  const shortening = followsSettings ? nextShortening(topic, timing, followsRetention) : undefined;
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
