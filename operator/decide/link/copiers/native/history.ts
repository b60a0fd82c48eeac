import { compareIds, type EntryId, type PartitionLog } from "../../../../../brokers/api/native-log.ts";
import type { NativeRecord } from "../../../../../pod-contract/native-record.ts";
import type { Mirrored } from "./mirrored.ts";

/** The source's id below which the target seems to have no copies, if a reader on the source gets older records. */
function gapEnd(source: PartitionLog, { firstCopy }: PartitionLog): EntryId | undefined {
  const { oldestKept, replicator } = source;
  if (!oldestKept || !replicator || !firstCopy) return undefined;
  const [ledger, entry] = replicator.consumed;
  const end: EntryId = firstCopy === "none" ? [ledger, entry + 1] : firstCopy;
  return compareIds(oldestKept.id, end) < 0 ? end : undefined;
}

function suspectedGaps({ pinned, source, target, hadRecords, keepsAsLong }: Mirrored) {
  // A target that has served holds its oldest records as originals.
  if (hadRecords || !(keepsAsLong || pinned.compacted)) return [];
  return (source?.logs ?? []).flatMap((from, index) => {
    const to = target?.logs?.[index];
    const end = to && gapEnd(from, to);
    // The record may have arrived since the target was read.
    return end ? [{ index, end, isCertain: (from.oldestKept?.sinceMs ?? Number.POSITIVE_INFINITY) < to.readAtMs }] : [];
  });
}

/** Whether the next reading of the target is needed to tell if it has what readers get on the source. */
export function isHistoryInDoubt(topic: Mirrored): boolean {
  return suspectedGaps(topic).some(({ index, isCertain }) => !isCertain && !topic.pinned.native?.lacksBefore?.[index]);
}

/** A gap is journalled because it can no longer be seen once the target has been compacted. It ends when it is empty. */
export function noteGaps(topic: Mirrored): NativeRecord["lacksBefore"] {
  const before = topic.pinned.native?.lacksBefore;
  if (!topic.isComparable) return before;
  const found = suspectedGaps(topic).flatMap(({ index, end, isCertain }) => (isCertain ? [[index, end] as const] : []));
  const open = Object.entries<EntryId>({ ...Object.fromEntries(found), ...before }).filter(([index, end]) => {
    const log = topic.source?.logs?.[Number(index)];
    return !log || (log.oldestKept !== undefined && compareIds(log.oldestKept.id, end) < 0);
  });
  return open.length > 0 ? Object.fromEntries(open) : undefined;
}
