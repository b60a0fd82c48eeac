import {
  type Alignment,
  compareIds,
  type EntryId,
  type GroupCursor,
  type LogPosition,
} from "../../../../../brokers/api/model/native-log.ts";
import type { AlignOrder } from "../../../../../brokers/api/native.ts";
import { groupBy } from "../../../../../common/collections.ts";
import { sameJson } from "../../../../../common/json.ts";
import type { NativeTopic } from "./topic.ts";

/**
 * Keeps the positions of Pulsar's subscriptions, here called groups, in step on the target of a link whose brokers copy
 * by themselves. A record has another id in each side's log, so the driver finds the place, and this file decides when.
 */

/**
 * The brokers carry a position only forwards, and only while records flow and a consumer is connected. The link sets
 * the target's position itself when that has stood still for this long.
 */
const STILL_FOR_MS = 5000;
/** An entry that a broker could not show may only have been out of reach for a moment. */
const RETRY_UNKNOWN_MS = 60_000;

/** One group on one partition, on both sides. */
export interface CursorPair {
  group: string;
  index: number;
  source: GroupCursor;
  target: GroupCursor;
}

export function cursorPairs({ source, target, groups, groupsInUse }: NativeTopic): CursorPair[] {
  return groups
    .filter((group) => !groupsInUse.includes(group))
    .flatMap(({ name: group, partitions }) =>
      partitions.flatMap((index) => {
        const [from, to] = [source, target].map((it) => it?.logs?.[index]?.cursors.get(group));
        return from && to ? [{ group, index, source: from, target: to }] : [];
      }),
    );
}

/** Whether the latest observation of the group's side confirmed this position. If not, the group may have moved on. */
function isFresh(cursor: GroupCursor): boolean {
  return cursor.isCurrent;
}

/** The operator's last alignment of the group on the target, provided that the group has not moved since. */
function undisturbedAlignment({ alignment }: GroupCursor): Alignment | undefined {
  return alignment?.isCurrent ? alignment : undefined;
}

/** The source position that the target's group was last aligned with. Undefined if there was none, or only "start". */
function lastAlignedWith({ alignment }: GroupCursor): LogPosition | undefined {
  return alignment?.position === "start" ? undefined : alignment?.position;
}

/** The id of the first record that the group has not consumed. Undefined if there is none, or if that is unknown. */
function nextRecordId({ next }: LogPosition): EntryId | undefined {
  return next === "none" ? undefined : next?.id;
}

/** Whether the target's group was put at the source's present position, and has not moved since. */
function isAligned({ source, target }: CursorPair): boolean {
  const alignment = undisturbedAlignment(target);
  return alignment !== undefined && sameJson(alignment.position, source.position);
}

/** Whether the target's group has passed a record that the source has yet to deliver, as after a rewind there. */
function isAhead(pair: CursorPair): boolean {
  const { source, target } = pair;
  if (isAligned(pair)) return false;
  const { consumed } = source.position;
  const aligned = lastAlignedWith(target);
  const wasRewound = aligned !== undefined && compareIds(consumed, aligned.consumed) < 0;
  if (wasRewound) return true;

  // The brokers may have advanced the target's group by themselves. A source position that was read before they did so
  // is behind as a matter of course, so only one that was read afterwards is compared.
  const isComparable = isFresh(target) && target.sinceMs < source.untilMs;
  // A copy names the id of its original, which puts the target's position in terms of the source's log.
  const lastPassed = target.position.lastCopy?.origin;
  if (!isComparable || !lastPassed) return false;
  const nextId = nextRecordId(source.position);
  return nextId ? compareIds(lastPassed, nextId) >= 0 : compareIds(lastPassed, consumed) > 0;
}

/** Whether a move now could make the group skip records: it was never aligned with the source, or it is ahead. */
export function isUnsafe(pair: CursorPair): boolean {
  return lastAlignedWith(pair.target) === undefined || isAhead(pair);
}

/** Whether the target has the last position that the source will have, once the source's consumers are fenced. */
export function isFinal(pair: CursorPair): boolean {
  return isFresh(pair.source) && isAligned(pair);
}

/** Whether the operator should align the group on this partition now. */
function isDue(pair: CursorPair, isDraining: boolean): boolean {
  const { source, target } = pair;
  const { backlog, nextRecord, atMs = 0 } = target.alignment ?? {};
  if (nextRecord === "unknown" && source.untilMs - atMs >= RETRY_UNKNOWN_MS) return true;
  // An aligned group is aligned again only to recount its repeats, when its backlog on the source has changed.
  if (isAligned(pair)) return !isDraining && !sameJson(backlog, source.backlog);
  if (isDraining || isUnsafe(pair)) return true;
  const stillSinceMs = Math.max(target.sinceMs, atMs);
  return isFresh(target) && source.untilMs - stillSinceMs >= STILL_FOR_MS;
}

/**
 * The order's `notPast`: the entry on the target beyond which the group must not be moved, if there is such a limit.
 *
 * After a forced move the two logs differ in order. The source has the records that it took during the outage, and then
 * the copies of the stranded records. The target has the stranded records first. A group whose next record is from the
 * outage has therefore not read the stranded records, and putting it at that record's copy would skip them. Such a
 * group is kept where the stranded records begin.
 */
function alignmentLimit({ linked }: NativeTopic, index: number, position: LogPosition): EntryId | undefined {
  const outage = linked.native?.outages?.[index];
  // If the group has just consumed the copy of a stranded record, the driver can find that record's original on the
  // target and place the group exactly, so no limit is needed.
  if (!outage || position.lastCopy) return undefined;
  const nextId = nextRecordId(position);
  const isWithinOutage = nextId !== undefined && compareIds(nextId, outage.sourceEnd) <= 0;
  return isWithinOutage ? outage.targetStart : undefined;
}

/**
 * The order's `ownRecords`, which is about the records that applications wrote on the target while that side served.
 * With "copied", a group that has consumed everything on the source has consumed those records too, and the driver may
 * move it past them. A stale source position may date from before their copies arrived, so it proves no such thing.
 */
function ownRecordsFor({ hadRecords }: NativeTopic, pairs: CursorPair[]): AlignOrder["ownRecords"] {
  if (!hadRecords) return "none";
  return pairs.every(({ source }) => isFresh(source)) ? "copied" : "uncopied";
}

/**
 * The orders that align the target's groups, which means putting each where the group of its name is on the source.
 *
 * Pulsar's replicated subscriptions carry positions too, but only roughly: they never move a group back, and they stop
 * while a topic is idle. The operator therefore compares each group on both sides, and orders the driver to move the
 * target's group when it has stood still, when it could skip records, and throughout a drain.
 */
export function alignOrders(topic: NativeTopic, peer: string, isDraining: boolean): AlignOrder[] {
  const due = cursorPairs(topic).filter((pair) => isDue(pair, isDraining));
  return [...groupBy(due, ({ group }) => group)].map(([group, pairs]) => ({
    kind: "align",
    topic: topic.linked.name,
    peer,
    group,
    partitions: pairs.map(({ index, source: { position, backlog } }) => ({
      index,
      position,
      notPast: alignmentLimit(topic, index, position),
      // Given the source's backlog, the driver also counts the records that the group would get twice. That takes more
      // calls to the broker, and during a drain the application's writes are paused until the order is done.
      backlog: isDraining ? undefined : backlog,
    })),
    ownRecords: ownRecordsFor(topic, pairs),
  }));
}

/** The groups whose next record the target does not have. */
export function groupsLackingRecords(topic: NativeTopic): string[] {
  const lacking = cursorPairs(topic).filter(({ target }) => undisturbedAlignment(target)?.nextRecord === "missing");
  return [...groupBy(lacking, ({ group }) => group).keys()];
}

/**
 * Whether the target's copies do not say where they were on the source. Only the brokers can then move its positions.
 */
export function isInexact(topic: NativeTopic): boolean {
  const isUnknown = ({ target }: CursorPair): boolean => target.alignment?.nextRecord === "unknown";
  return !topic.source?.logs || !topic.target?.logs || cursorPairs(topic).some(isUnknown);
}

/**
 * By group, how many acknowledged records a move would deliver again, because an earlier record is not acknowledged.
 */
export function repeatsOf(topic: NativeTopic): Map<string, number> {
  const repeats = new Map<string, number>();
  for (const { group, source, target } of cursorPairs(topic)) {
    const count = source.backlog && target.alignment?.repeats;
    if (count) repeats.set(group, (repeats.get(group) ?? 0) + count);
  }
  return repeats;
}
