import { compareIds, type EntryId, type PartitionLog } from "../../../../../brokers/api/model/native-log.ts";
import type { NativeRecord } from "../../../../../pod-contract/native-record.ts";
import type { NativeTopic } from "./topic.ts";

/**
 * The id on the source below which the target seems to have no copies. Undefined unless a reader on the source can
 * still get such records.
 */
function gapEnd(source: PartitionLog, { firstCopy }: PartitionLog): EntryId | undefined {
  const { oldestKept, replicator } = source;
  if (!oldestKept || !replicator || !firstCopy) return undefined;
  const [ledger, entry] = replicator.consumed;
  const end: EntryId = firstCopy === "none" ? [ledger, entry + 1] : firstCopy;
  return compareIds(oldestKept.id, end) < 0 ? end : undefined;
}

interface SuspectedGap {
  index: number;
  end: EntryId;
  isCertain: boolean;
}

function suspectedGaps({ linked, source, target, hadRecords, keepsAsLong }: NativeTopic): SuspectedGap[] {
  // A target that has served has its oldest records as originals, so a lack of copies shows nothing. Nor does it if the
  // target expires records sooner.
  if (hadRecords || !(keepsAsLong || linked.compacted)) return [];
  return (source?.logs ?? []).flatMap((from, index) => {
    const to = target?.logs?.[index];
    const end = to && gapEnd(from, to);
    // The gap is not certain if the source's oldest record may have arrived after the target was read.
    return end ? [{ index, end, isCertain: (from.oldestKept?.sinceMs ?? Number.POSITIVE_INFINITY) < to.readAtMs }] : [];
  });
}

/** Whether the next reading of the target is needed to tell if it has what readers get on the source. */
export function isHistoryInDoubt(topic: NativeTopic): boolean {
  return suspectedGaps(topic).some(({ index, isCertain }) => !isCertain && !topic.linked.native?.lacksBefore?.[index]);
}

/**
 * The gaps to keep in the link record. A gap is journalled because it can no longer be seen once the target has been
 * compacted. It is forgotten once the source keeps no record within it.
 */
export function noteGaps(topic: NativeTopic): NativeRecord["lacksBefore"] {
  const before = topic.linked.native?.lacksBefore;
  if (!topic.isComparable) return before;
  const found = suspectedGaps(topic).flatMap(({ index, end, isCertain }) => (isCertain ? [[index, end] as const] : []));
  const open = Object.entries<EntryId>({ ...Object.fromEntries(found), ...before }).filter(([index, end]) => {
    const log = topic.source?.logs?.[Number(index)];
    return !log || (log.oldestKept !== undefined && compareIds(log.oldestKept.id, end) < 0);
  });
  return open.length > 0 ? Object.fromEntries(open) : undefined;
}
