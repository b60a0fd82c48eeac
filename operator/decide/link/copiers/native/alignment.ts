import {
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

/** Whether the target was put at the source's position, and has not moved since. */
function isAligned({ source, target: { alignment } }: CursorPair): boolean {
  return alignment?.isCurrent === true && sameJson(alignment.position, source.position);
}

/** Whether the target has passed a record that the source has yet to deliver, as after a rewind there. */
function isAhead(pair: CursorPair): boolean {
  const { source, target } = pair;
  if (isAligned(pair)) return false;
  const { consumed, next } = source.position;
  const aligned = target.alignment?.position;
  if (typeof aligned === "object" && compareIds(consumed, aligned.consumed) < 0) return true;
  // An observation of the source that is older than the target's is normally behind it, so only a newer one counts.
  const passed = target.isCurrent && target.sinceMs < source.untilMs ? target.position.lastCopy?.origin : undefined;
  if (!passed) return false;
  return typeof next === "object" ? compareIds(passed, next.id) >= 0 : compareIds(passed, consumed) > 0;
}

/** Whether a move now could make the group skip records, for all that is known. */
export function isUnsafe(pair: CursorPair): boolean {
  return typeof pair.target.alignment?.position !== "object" || isAhead(pair);
}

/** Whether the target has the last position that the source will have. */
export function isFinal(pair: CursorPair): boolean {
  return pair.source.isCurrent && isAligned(pair);
}

function isDue(pair: CursorPair, isDraining: boolean): boolean {
  const { source, target } = pair;
  const { backlog, nextRecord, atMs = 0 } = target.alignment ?? {};
  if (nextRecord === "unknown" && source.untilMs - atMs >= RETRY_UNKNOWN_MS) return true;
  if (isAligned(pair)) return !isDraining && !sameJson(backlog, source.backlog);
  const stillSinceMs = Math.max(target.sinceMs, atMs);
  return isDraining || isUnsafe(pair) || (target.isCurrent && source.untilMs - stillSinceMs >= STILL_FOR_MS);
}

/**
 * The id that a group must not pass on the target, if any. A record that the source took during an outage comes before
 * the stranded records there, and after them on the target. A group that has yet to consume such a record must
 * therefore wait on the target where the stranded records begin.
 */
function outageStart({ linked }: NativeTopic, index: number, { next, lastCopy }: LogPosition): EntryId | undefined {
  const outage = linked.native?.outages?.[index];
  // A consumed copy nearby tells more exactly which of the target's own records are consumed.
  const isWithin = outage && !lastCopy && typeof next === "object" && compareIds(next.id, outage.sourceEnd) <= 0;
  return isWithin ? outage.targetStart : undefined;
}

/** An observation that is not current may be from before the stranded records reached the source. */
function ownRecordsFor({ hadRecords }: NativeTopic, pairs: CursorPair[]): AlignOrder["ownRecords"] {
  if (!hadRecords) return "none";
  return pairs.every(({ source }) => source.isCurrent) ? "copied" : "uncopied";
}

/** The orders that put the target's groups where the source's are. */
export function alignOrders(topic: NativeTopic, peer: string, isDraining: boolean): AlignOrder[] {
  const due = cursorPairs(topic).filter((pair) => isDue(pair, isDraining));
  return [...groupBy(due, ({ group }) => group)].map(([group, pairs]) => ({
    kind: "align",
    topic: topic.linked.name,
    peer,
    group,
    // Counting repeats would lengthen the write pause.
    partitions: pairs.map(({ index, source: { position, backlog } }) => ({
      index,
      position,
      notPast: outageStart(topic, index, position),
      backlog: isDraining ? undefined : backlog,
    })),
    ownRecords: ownRecordsFor(topic, pairs),
  }));
}

/** The groups whose next record the target does not have. */
export function groupsLackingRecords(topic: NativeTopic): string[] {
  const lacking = cursorPairs(topic).filter(
    ({ target: { alignment } }) => alignment?.isCurrent && alignment.nextRecord === "missing",
  );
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
