import { type PartitionId, type Span, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { sum } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { LinkRecord, Stranded, Totals } from "../../../../pod-contract/link-record.ts";
import { addLosses } from "../../../../pod-contract/losses.ts";
import { type Cursor, type FlowProgress, NAMED_OVERTAKEN } from "../../../../pod-contract/progress.ts";
import { recoversStranded, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";

/**
 * A link's counts are kept in two places: the pods count in their cursors, and the link record has the totals of
 * cursors that no longer exist. The functions here add the first to the second.
 */

type RangeCursor = Cursor & { range: Stranded };

export function sizeOf(spans: Span[]): number {
  return sum(spans.map(({ from, to }) => to - from));
}

/** The few checkpoints that add to any total. A decision asks several times, and a link can have thousands. */
const withCounts = memoize((partitions: FlowProgress["partitions"]) =>
  Object.entries(partitions)
    .filter(([, { dropped, skipped, repaired, keyless }]) => dropped > 0 || skipped > 0 || repaired || keyless)
    .map(([id, checkpoint]) => ({ ...checkpoint, id, topic: splitPartitionId(id).topic })),
);

/** `totals` with the counts of these partitions of the flow, and of these ranges, added. */
export function counting(totals: Totals, flow: PartitionId[], ranges: Stranded[], progress: FlowProgress): Totals {
  const begun = ranges.flatMap((range): RangeCursor[] => {
    const cursor = progress.recoveries[range.id];
    return cursor ? [{ ...cursor, range }] : [];
  });
  const recoveries = begun.filter(({ range }) => recoversStranded(range));
  const total = (of: (recovery: RangeCursor) => number): number => sum(recoveries.map(of));
  const counted = withCounts(progress.partitions);
  const wanted = new Set(counted.length > 0 ? flow : []);
  const checkpoints = counted.filter(({ id }) => wanted.has(id));
  const losses = [...checkpoints, ...begun.map((cursor) => ({ ...cursor, topic: topicOfRange(cursor.range) }))];
  const overtaken = total((cursor) => cursor.overtaken?.count ?? 0);
  const repaired = added(totals.repaired, sum(checkpoints.map((it) => it.repaired ?? 0)));
  const keyless = added(totals.keyless, sum(checkpoints.map((it) => it.keyless?.count ?? 0)));
  return {
    ...totals,
    // A range is listed by its offsets, and only reading the range shows which offsets have no record to recover.
    stranded: totals.stranded - total(({ emptyOffsets = 0 }) => emptyOffsets),
    recovered: totals.recovered + total(({ copied }) => copied),
    diverted: added(totals.diverted, total(divertedBy)),
    overtaken: added(totals.overtaken, overtaken),
    alreadyConsumed: totals.alreadyConsumed + total(alreadyConsumedIn),
    dropped: totals.dropped + sum(losses.map(({ dropped = 0 }) => dropped)),
    skipped: totals.skipped + sum(losses.map(({ skipped = 0 }) => skipped)),
    losses: addLosses(totals.losses, losses),
    ...(repaired !== undefined && { repaired }),
    ...(keyless !== undefined && { keyless }),
  };
}

/** The record's totals with the counts of its whole flow, and of all its ranges, added. */
export function countingAll({ totals, stranded }: LinkRecord, progress: FlowProgress): Totals {
  const counted = withCounts(progress.partitions).map(({ id }) => id);
  return counting(totals, counted, stranded, progress);
}

/** A cursor of the first release has no `diverted`. Its range went wholly to one topic. */
export function divertedBy({ range, diverted, copied }: RangeCursor): number {
  return diverted ?? (range.into === topicOfRange(range) ? 0 : copied);
}

/** Offsets that the cursor has passed and counted as nothing else were left out because a consumer had finished with them. */
function alreadyConsumedIn({ range, next, emptyOffsets = 0, copied, dropped, skipped }: RangeCursor): number {
  return next - range.from - emptyOffsets - copied - dropped - skipped;
}

/** An absent count stays absent while it is zero, so that an unchanged record is not journalled again. */
function added(count: number | undefined, more: number): number | undefined {
  return more === 0 ? count : (count ?? 0) + more;
}

/** `totals` with these spans counted as lost. */
export function dropping(totals: Totals, spans: (Span & { partition: PartitionId })[]): Totals {
  const losses = spans.map((span) => ({ topic: topicOfRange(span), dropped: sizeOf([span]) }));
  return { ...totals, dropped: totals.dropped + sizeOf(spans), losses: addLosses(totals.losses, losses) };
}

/** `totals` with these topics given up, each with an unknown number of records. */
export function givingUp(totals: Totals, topics: string[]): Totals {
  const losses = topics.map((topic) => ({ topic, replacedTopics: 1 }));
  return { ...totals, replacedTopics: totals.replacedTopics + topics.length, losses: addLosses(totals.losses, losses) };
}

/** The last few overtaken records, from the link record and from the cursors of these ranges. */
export function overtakenAfter(
  record: LinkRecord,
  ranges: Stranded[],
  progress: FlowProgress,
): LinkRecord["overtaken"] {
  const more = ranges.flatMap(({ id, partition }) =>
    (progress.recoveries[id]?.overtaken?.offsets ?? []).map((offset) => ({
      cluster: record.flow.from,
      partition,
      offset,
    })),
  );
  return more.length === 0 ? record.overtaken : [...(record.overtaken ?? []), ...more].slice(-NAMED_OVERTAKEN);
}
