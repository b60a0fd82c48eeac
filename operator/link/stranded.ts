import { type PartitionId, type Span, splitPartitionId } from "../../brokers/offsets.ts";
import { sum } from "../../common/collections.ts";
import { type Flow, type LinkRecord, pairOf, type Stranded, type Totals } from "../../replicator/link-record.ts";
import type { Cursor, FlowProgress } from "../../replicator/progress.ts";
import type { BrokerFacts } from "../side.ts";
import { compactionCounts } from "./repairs.ts";

/** Keeps the journal entry small. The rest wait, unacked, for their turn. */
const MAX_RANGES = 1000;

export type StrandedPolicy = "inOrder" | "deliver" | "divert";

export function divertedTopic(topic: string): string {
  return `${topic}.stranded`;
}

/** `serving` is the side that the records go to. */
export function strandedRange(
  flow: Flow,
  { partition, from, to }: Span & { partition: PartitionId },
  policy: StrandedPolicy,
  serving: BrokerFacts,
): Stranded {
  const { topic, index } = splitPartitionId(partition);
  const { join, compacted } = flow.topics.find(({ name }) => name === topic) ?? {};
  // Delivered late, an old value would take the place of a newer one.
  const into = policy === "divert" || compacted ? divertedTopic(topic) : topic;
  const after = serving.topics.get(into)?.value?.bounds[index]?.end;
  return { id: `${flow.id}.${join}:${partition}@${from}`, partition, from, to, into, maybeConsumed: false, after };
}

export function sizeOf(spans: Span[]): number {
  return sum(spans.map(({ from, to }) => to - from));
}

/** The part of each range that is still to be delivered. */
export function undelivered(record: LinkRecord, progress: FlowProgress): Stranded[] {
  return record.stranded
    .map((range) => ({ ...range, from: progress.recoveries[range.id]?.next ?? range.from }))
    .filter(({ from, to }) => from < to);
}

/** The foreign records that the pods have found and that are in no range yet. */
export function unclaimed({ flow }: LinkRecord, progress: FlowProgress): (Span & { partition: PartitionId })[] {
  return Object.entries(progress.partitions).flatMap(([partition, { standby }]) =>
    standby.foreign
      .map(({ from, to }) => ({ partition, from: Math.max(from, flow.claimed[partition] ?? 0), to }))
      .filter(({ from, to }) => from < to),
  );
}

/** `totals` with the counts of these cursors of the flow, and of these ranges, added. */
export function counting(totals: Totals, flow: Cursor[], ranges: Stranded[], progress: FlowProgress): Totals {
  const recoveries = ranges.flatMap(({ id, from }) => {
    const cursor = progress.recoveries[id];
    return cursor ? [{ ...cursor, passed: cursor.next - from - (cursor.vacant ?? 0) }] : [];
  });
  const all = [...flow, ...recoveries];
  return {
    ...totals,
    // A range is listed by its offsets, and only reading it shows which of them hold nothing to deliver.
    stranded: totals.stranded - sum(recoveries.map(({ vacant = 0 }) => vacant)),
    recovered: totals.recovered + sum(recoveries.map(({ copied }) => copied)),
    alreadyConsumed:
      totals.alreadyConsumed + sum(recoveries.map((it) => it.passed - it.copied - it.dropped - it.skipped)),
    dropped: totals.dropped + sum(all.map(({ dropped }) => dropped)),
    skipped: totals.skipped + sum(all.map(({ skipped }) => skipped)),
    ...compactionCounts(totals, flow),
  };
}

/** Closes the ranges that are delivered and, given a plan's policy, opens one for each foreign record found since. */
export function updateStranded(
  record: LinkRecord,
  progress: FlowProgress,
  policy: StrandedPolicy | undefined,
  serving: BrokerFacts,
): LinkRecord {
  const open = new Set(undelivered(record, progress).map(({ id }) => id));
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
  const claimed = { ...record.flow.claimed, ...Object.fromEntries(spans.map(({ partition, to }) => [partition, to])) };
  return { ...record, flow: { ...record.flow, claimed } };
}

/** The record with `flow`, keeping the counts of the topics that have left it or start afresh. `lost` are those given up. */
export function withFlow(record: LinkRecord, flow: Flow, progress: FlowProgress, lost: string[]): LinkRecord {
  const after = new Map(flow.topics.map((topic) => [topic.name, pairOf(topic)]));
  const staying = new Set(record.flow.topics.filter((it) => after.get(it.name) === pairOf(it)).map(({ name }) => name));
  const stays = (partition: PartitionId): boolean => staying.has(splitPartitionId(partition).topic);
  const cursors = Object.entries(progress.partitions).flatMap(([id, cursor]) => (stays(id) ? [] : [cursor]));
  const abandoned = record.stranded.filter(({ partition }) => !stays(partition));
  const totals = counting(record.totals, cursors, abandoned, progress);
  totals.dropped += sizeOf(undelivered({ ...record, stranded: abandoned }, progress));
  totals.replacedTopics += lost.length;
  return { ...record, flow, totals, stranded: record.stranded.filter(({ partition }) => stays(partition)) };
}
