import type { Traits } from "../../../../brokers/api/broker.ts";
import { divertedTopic, isDivertedTopic } from "../../../../brokers/api/diverted-topics.ts";
import { type PartitionId, type Span, splitPartitionId } from "../../../../brokers/api/offsets.ts";
import { sum } from "../../../../common/collections.ts";
import { isStreamsInternalTopic } from "../../../../common/streams-topics.ts";
import {
  type Flow,
  type LinkRecord,
  type Stranded,
  type Totals,
  topicIdsOf,
} from "../../../../pod-contract/link-record.ts";
import { addLosses } from "../../../../pod-contract/losses.ts";
import { type Cursor, type FlowProgress, NAMED_OVERTAKEN } from "../../../../pod-contract/progress.ts";
import { isOwed, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { compactionCounts } from "../risks/repairs.ts";

/** Keeps the journal entry small. The rest wait, unacked, for their turn. */
const MAX_RANGES = 1000;

export type StrandedPolicy = "inOrder" | "deliver" | "divert";

/** A queue promises no order, so a late record breaks none. */
export function policyFor(asked: StrandedPolicy | undefined, { log, defaultStranded }: Traits): StrandedPolicy {
  return asked === "inOrder" && !log ? "deliver" : (asked ?? defaultStranded);
}

function policyOfTopic(policy: StrandedPolicy, topic: string, compacted: boolean | undefined): StrandedPolicy {
  if (isDivertedTopic(topic)) return "deliver";
  // Delivered late, an old value would take the place of a newer one.
  if (compacted) return "divert";
  // An application has rebuilt its state without these records, and makes them again from its input.
  return policy === "inOrder" && isStreamsInternalTopic(topic) ? "divert" : policy;
}

/** `serving` is the side that the records go to. `partitions` is how many the topic had when the sides parted. */
export function strandedRange(
  flow: Flow,
  { partition, from, to }: Span & { partition: PartitionId },
  asked: StrandedPolicy,
  serving: BrokerFacts,
  partitions?: number,
): Stranded {
  const { topic, index } = splitPartitionId(partition);
  const pinned = flow.topics.find(({ name }) => name === topic);
  const found = serving.topics.get(topic)?.value;
  const policy = policyOfTopic(asked, topic, pinned?.compacted);
  return {
    id: `${flow.id}.${pinned?.generation}:${partition}@${from}`,
    partition,
    from,
    to,
    into: policy === "deliver" ? topic : divertedTopic(topic),
    ...(policy === "inOrder" && { inOrder: { partitions: partitions ?? pinned?.partitions ?? 0 } }),
    maybeConsumed: false,
    after: found?.bounds[index]?.end,
    ...(found?.capped && { capped: true }),
  };
}

export function sizeOf(spans: Span[]): number {
  return sum(spans.map(({ from, to }) => to - from));
}

/** The part of each stranded range that is still to be delivered or diverted. */
export function undelivered(record: LinkRecord, progress: FlowProgress): Stranded[] {
  return unfinished(record.stranded.filter(isOwed), progress);
}

function unfinished(ranges: Stranded[], progress: FlowProgress): Stranded[] {
  return ranges
    .map((range) => ({ ...range, from: progress.recoveries[range.id]?.next ?? range.from }))
    .filter(({ from, to }) => from < to);
}

/** The foreign records that the pods have found and that are in no range yet. */
export function unclaimed({ flow }: LinkRecord, progress: FlowProgress): (Span & { partition: PartitionId })[] {
  return Object.entries(progress.partitions).flatMap(([partition, { standby }]) =>
    standby.unreplicated
      .map(({ from, to }) => ({ partition, from: Math.max(from, flow.strandedListedUpTo[partition] ?? 0), to }))
      .filter(({ from, to }) => from < to),
  );
}

/** `totals` with the counts of these partitions of the flow, and of these ranges, added. */
export function counting(totals: Totals, flow: PartitionId[], ranges: Stranded[], progress: FlowProgress): Totals {
  const begun = ranges.flatMap((range) => {
    const cursor = progress.recoveries[range.id];
    return cursor ? [{ ...cursor, range }] : [];
  });
  const recoveries = begun.filter(({ range }) => isOwed(range));
  const total = (of: (recovery: (typeof begun)[number]) => number): number => sum(recoveries.map(of));
  const losses = [
    ...flow.map((id) => ({ ...progress.partitions[id], topic: splitPartitionId(id).topic })),
    ...begun.map((cursor) => ({ ...cursor, topic: topicOfRange(cursor.range) })),
  ];
  return {
    ...totals,
    // A range is listed by its offsets, and only reading it shows which of them hold nothing to deliver.
    stranded: totals.stranded - total(({ emptyOffsets = 0 }) => emptyOffsets),
    recovered: totals.recovered + total(({ copied }) => copied),
    diverted: added(totals.diverted, total(divertedBy)),
    overtaken: added(
      totals.overtaken,
      total(({ overtaken }) => overtaken?.count ?? 0),
    ),
    alreadyConsumed:
      totals.alreadyConsumed +
      total(
        ({ range, next, emptyOffsets = 0, copied, dropped, skipped }) =>
          next - range.from - emptyOffsets - copied - dropped - skipped,
      ),
    dropped: totals.dropped + sum(losses.map(({ dropped = 0 }) => dropped)),
    skipped: totals.skipped + sum(losses.map(({ skipped = 0 }) => skipped)),
    losses: addLosses(totals.losses, losses),
    ...compactionCounts(
      totals,
      flow.flatMap((id) => progress.partitions[id] ?? []),
    ),
  };
}

function divertedBy({ range, diverted, copied }: Cursor & { range: Stranded }): number {
  return diverted ?? (range.into === topicOfRange(range) ? 0 : copied);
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

/** The record's last few overtaken records, with those of these ranges. */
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

/** Closes the ranges that are delivered and, given a plan's policy, opens one for each foreign record found since. */
export function updateStranded(
  record: LinkRecord,
  progress: FlowProgress,
  policy: StrandedPolicy | undefined,
  serving: BrokerFacts,
): LinkRecord {
  const open = new Set(unfinished(record.stranded, progress).map(({ id }) => id));
  const closed = record.stranded.filter(({ id }) => !open.has(id));
  const found = policy
    ? unclaimed(record, progress)
        .slice(0, Math.max(0, MAX_RANGES - open.size))
        .map((span) => strandedRange(record.flow, span, policy, serving))
    : [];
  const totals = counting(record.totals, [], closed, progress);
  return {
    ...claiming(record, found),
    stranded: [...record.stranded.filter(({ id }) => open.has(id)), ...found],
    overtaken: overtakenAfter(record, closed, progress),
    totals: { ...totals, stranded: totals.stranded + sizeOf(found) },
  };
}

/** Without a plan nobody delivers foreign records, so the pods may forget those that have expired on the target. */
export function forgettingExpired(record: LinkRecord, progress: FlowProgress, target: BrokerFacts): LinkRecord {
  const expired = unclaimed(record, progress).filter(({ partition, to }) => to <= oldestOn(target, partition));
  return claiming(record, expired);
}

export function oldestOn({ topics }: BrokerFacts, partition: PartitionId): number {
  const { topic, index } = splitPartitionId(partition);
  return topics.get(topic)?.value?.bounds[index]?.oldest ?? 0;
}

function claiming(record: LinkRecord, spans: (Span & { partition: PartitionId })[]): LinkRecord {
  const strandedListedUpTo = {
    ...record.flow.strandedListedUpTo,
    ...Object.fromEntries(spans.map(({ partition, to }) => [partition, to])),
  };
  return { ...record, flow: { ...record.flow, strandedListedUpTo } };
}

/** The record with `flow`, keeping the counts of the topics that have left it or start afresh. `lost` are those given up. */
export function withFlow(record: LinkRecord, flow: Flow, progress: FlowProgress, lost: string[]): LinkRecord {
  const after = new Map(flow.topics.map((topic) => [topic.name, topicIdsOf(topic)]));
  const staying = new Set(
    record.flow.topics.filter((it) => after.get(it.name) === topicIdsOf(it)).map(({ name }) => name),
  );
  const stays = (partition: PartitionId): boolean => staying.has(splitPartitionId(partition).topic);
  const left = Object.keys(progress.partitions).filter((id) => !stays(id));
  const abandoned = record.stranded.filter(({ partition }) => !stays(partition));
  const counted = counting(record.totals, left, abandoned, progress);
  const totals = givingUp(dropping(counted, undelivered({ ...record, stranded: abandoned }, progress)), lost);
  return { ...record, flow, totals, stranded: record.stranded.filter(({ partition }) => stays(partition)) };
}
