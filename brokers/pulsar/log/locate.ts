import { compareIds, type EntryId, type LogPosition } from "../../api/model/native-log.ts";
import type { AlignOrder } from "../../api/native.ts";
import type { Log, LogEntry } from "./log.ts";

/** Reading an entry takes a call, so a search that goes entry by entry gives up after this many. */
const MOST_SCANNED = 256;
const MOST_MARKERS_IN_A_ROW = 64;
const NEAR = 16;

/** Describes the position of a cursor that has consumed up to `consumed`. `isWanted` picks the cursor's next record. */
export async function describePosition(
  log: Log,
  consumed: EntryId,
  { isMoving = false, isWanted = ({ isRecord }: LogEntry): boolean => isRecord } = {},
): Promise<LogPosition> {
  const index = log.indexAfter(consumed);
  const last = index > 0 ? await log.entryAt(index - 1) : undefined;
  const copy = await log.findLast(index, isMoving ? 1 : NEAR, ({ origin }) => origin !== undefined);
  const next = await log.find(index, MOST_MARKERS_IN_A_ROW, isWanted);
  return {
    consumed,
    publishedMs: last?.publishedMs,
    lastCopy: copy?.origin && { id: copy.id, origin: copy.origin, publishedMs: copy.publishedMs },
    next: typeof next === "object" ? { id: next.id, origin: next.origin, publishedMs: next.publishedMs } : next,
  };
}

/**
 * The index in this log of the original of a copy on the peer. The time is checked too, as a rebuilt cluster reuses
 * ids.
 */
async function originalOf(log: Log, origin: EntryId, publishedMs: number): Promise<number | undefined> {
  const index = log.indexOf(origin);
  return index !== undefined && (await log.entryAt(index)).publishedMs === publishedMs ? index : undefined;
}

/** The first index that is not consumed. The search widens from `guess`, which is seldom far off, and then bisects. */
async function firstUnconsumed(
  size: number,
  guess: number,
  isConsumed: (index: number) => Promise<boolean>,
): Promise<number> {
  let [low, high] = [guess, guess];
  for (let step = 1; low > 0 && !(await isConsumed(low - 1)); step *= 2)
    [low, high] = [Math.max(0, low - step), low - 1];
  if (low === guess)
    for (let step = 1; high < size && (await isConsumed(high)); step *= 2)
      [low, high] = [high + 1, Math.min(size, high + step)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await isConsumed(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export interface Located {
  /** The index of the first entry that the group should get. */
  index: number;
  /** Whether this log lacks the record that the group would get next on the peer. */
  lacksNext: boolean;
}

/**
 * Finds the index in this log for a group that is at `position` in the peer's log. `current` is the group's index here,
 * if the group exists.
 *
 * A log merges two sequences: copies, in the peer's order, and the cluster's own entries. The two logs merge them
 * alike, except where both clusters took writes at once. Where that leaves doubt, the result is the earlier index.
 */
export async function locate(
  log: Log,
  position: LogPosition,
  current: number | undefined,
  ownRecords: AlignOrder["ownRecords"],
): Promise<Located> {
  const { consumed, lastCopy } = position;
  const next = position.next === "none" ? undefined : position.next;
  if (next?.origin) {
    const index = await originalOf(log, next.origin, next.publishedMs);
    return { index: index ?? 0, lacksNext: index === undefined };
  }

  const areOwnConsumed = ownRecords === "none" || (ownRecords === "copied" && position.next === "none");
  const lastOwn = lastCopy && (await originalOf(log, lastCopy.origin, lastCopy.publishedMs));
  const untilMs = position.publishedMs ?? next?.publishedMs ?? 0;
  async function isConsumed(index: number): Promise<boolean> {
    // A cluster's own markers say nothing about consumption, so each counts as the entry before it does.
    const entry = await log.findLast(index + 1, MOST_MARKERS_IN_A_ROW, (it) => it.isRecord || it.origin !== undefined);
    if (!entry) return index < MOST_MARKERS_IN_A_ROW;
    if (entry.origin) return compareIds(entry.origin, consumed) <= 0;
    if (ownRecords === "copied" && position.next === "none") return true;
    return lastOwn === undefined ? entry.publishedMs <= untilMs : compareIds(entry.id, log.idAt(lastOwn)) <= 0;
  }

  const byCopies = await firstUnconsumed(log.size, current ?? log.size, isConsumed);
  const lacksNext = next !== undefined && position.isCopied === true && (await lacksCopy(log, byCopies, next.id));
  if (areOwnConsumed) return { index: byCopies, lacksNext };
  // Copies show how far the peer has consumed, but this cluster's own records may lie between them unconsumed. So the
  // result stops at the first own record after the last one known to be consumed, or where the search for it gave up.
  const trusted = current ?? byCopies;
  const from = lastOwn === undefined ? trusted : lastOwn + 1;
  const own = await log.find(from, Math.min(MOST_SCANNED, byCopies - from), (it) => it.isRecord && !it.origin);
  const index = typeof own === "object" ? log.indexAfter(own.id) - 1 : Math.max(trusted, from + MOST_SCANNED);
  return { index: Math.min(index, byCopies), lacksNext };
}

async function lacksCopy(log: Log, from: number, id: EntryId): Promise<boolean> {
  const copy = await log.find(from, MOST_SCANNED, ({ origin }) => origin !== undefined && compareIds(origin, id) >= 0);
  return copy === "none" || (copy?.origin !== undefined && compareIds(copy.origin, id) > 0);
}
