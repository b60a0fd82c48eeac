import { divertedTopic, isDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { type PartitionId, type Span, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { memoize } from "../../../../common/memoize.ts";
import { isStreamsInternalTopic } from "../../../../common/streams-topics.ts";
import { type Flow, type LinkRecord, type Stranded, topicIdsOf } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { recoversStranded } from "../../../../pod-contract/stranded-ranges.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { counting, dropping, givingUp, overtakenAfter, sizeOf } from "./totals.ts";

/**
 * Keeps the link record small. Further unreplicated writes stay unconsumed on the target until a range has been closed.
 */
const MAX_RANGES = 1000;

export type StrandedPolicy = "inOrder" | "deliver" | "divert";

/** The policy in force. A broker that keeps no order cannot have it broken, so there `inOrder` delivers everything. */
export function policyFor(asked: StrandedPolicy | undefined, { keepsOrder, defaultStranded }: Traits): StrandedPolicy {
  return asked === "inOrder" && !keepsOrder ? "deliver" : (asked ?? defaultStranded);
}

function policyOfTopic(policy: StrandedPolicy, topic: string, compacted: boolean | undefined): StrandedPolicy {
  if (isDivertedTopic(topic)) return "deliver";
  // Delivered late, an old value would take the place of a newer one.
  if (compacted) return "divert";
  // An application has rebuilt its state without these records, and makes them again from its input.
  return policy === "inOrder" && isStreamsInternalTopic(topic) ? "divert" : policy;
}

/**
 * A new stranded range, with the topic that its records go to. `serving` is the side that receives them, and
 * `partitions` is how many the topic had when the sides parted.
 */
export function strandedRange(
  flow: Flow,
  { partition, from, to }: Span & { partition: PartitionId },
  asked: StrandedPolicy,
  serving: BrokerFacts,
  partitions?: number,
): Stranded {
  const { topic, index } = splitPartitionId(partition);
  const linked = flow.topics.find(({ name }) => name === topic);
  const found = serving.topics.get(topic)?.value;
  const policy = policyOfTopic(asked, topic, linked?.compacted);
  return {
    id: `${flow.id}.${linked?.generation}:${partition}@${from}`,
    partition,
    from,
    to,
    into: policy === "deliver" ? topic : divertedTopic(topic),
    ...(policy === "inOrder" && { inOrder: { partitions: partitions ?? linked?.partitions ?? 0 } }),
    maybeConsumed: false,
    after: found?.bounds[index]?.end,
    ...(found?.capped && { capped: true }),
  };
}

/** The part of each stranded range that is still to be delivered or diverted. */
export function unrecoveredRanges(record: LinkRecord, progress: FlowProgress): Stranded[] {
  return unfinished(record.stranded.filter(recoversStranded), progress);
}

function unfinished(ranges: Stranded[], progress: FlowProgress): Stranded[] {
  return ranges
    .map((range) => ({ ...range, from: progress.recoveries[range.id]?.next ?? range.from }))
    .filter(({ from, to }) => from < to);
}

const withUnreplicated = memoize((partitions: FlowProgress["partitions"]) =>
  Object.entries(partitions).filter(([, { standby }]) => standby.unreplicated.length > 0),
);

/** The unreplicated writes that the pods have found on the target, and that are not listed as stranded yet. */
export function unlistedWrites({ flow }: LinkRecord, progress: FlowProgress): (Span & { partition: PartitionId })[] {
  return withUnreplicated(progress.partitions).flatMap(([partition, { standby }]) =>
    standby.unreplicated
      .map(({ from, to }) => ({ partition, from: Math.max(from, flow.strandedListedUpTo[partition] ?? 0), to }))
      .filter(({ from, to }) => from < to),
  );
}

/** Closes the finished ranges and, given a plan's policy, lists the unreplicated writes found since as stranded. */
export function updateStranded(
  record: LinkRecord,
  progress: FlowProgress,
  policy: StrandedPolicy | undefined,
  serving: BrokerFacts,
): LinkRecord {
  const open = new Set(unfinished(record.stranded, progress).map(({ id }) => id));
  const closed = record.stranded.filter(({ id }) => !open.has(id));
  const found = policy
    ? unlistedWrites(record, progress)
        .slice(0, Math.max(0, MAX_RANGES - open.size))
        .map((span) => strandedRange(record.flow, span, policy, serving))
    : [];
  const totals = counting(record.totals, [], closed, progress);
  return {
    ...markingListed(record, found),
    stranded: [...record.stranded.filter(({ id }) => open.has(id)), ...found],
    overtaken: overtakenAfter(record, closed, progress),
    totals: { ...totals, stranded: totals.stranded + sizeOf(found) },
  };
}

/** Without a plan nobody recovers unreplicated writes, so the pods may forget those that have expired on the target. */
export function forgettingExpired(record: LinkRecord, progress: FlowProgress, target: BrokerFacts): LinkRecord {
  const expired = unlistedWrites(record, progress).filter(({ partition, to }) => to <= oldestOn(target, partition));
  return markingListed(record, expired);
}

/** A partition's log start. A partition that cannot be read gives 0, so that none of its records counts as expired. */
export function oldestOn({ topics }: BrokerFacts, partition: PartitionId): number {
  const { topic, index } = splitPartitionId(partition);
  return topics.get(topic)?.value?.bounds[index]?.oldest ?? 0;
}

function markingListed(record: LinkRecord, spans: (Span & { partition: PartitionId })[]): LinkRecord {
  if (spans.length === 0) return record;
  const strandedListedUpTo = {
    ...record.flow.strandedListedUpTo,
    ...Object.fromEntries(spans.map(({ partition, to }) => [partition, to])),
  };
  return { ...record, flow: { ...record.flow, strandedListedUpTo } };
}

/**
 * The link record with a changed `flow`. The counts of topics that have left the flow or start afresh move into the
 * totals, and their unrecovered records count as lost, unless `relisted` has them. `lost` names the topics that were
 * given up.
 */
export function withFlow(
  record: LinkRecord,
  flow: Flow,
  progress: FlowProgress,
  lost: string[],
  relisted: Stranded[] = [],
): LinkRecord {
  const after = new Map(flow.topics.map((topic) => [topic.name, topicIdsOf(topic)]));
  const staying = new Set(
    record.flow.topics.filter((it) => after.get(it.name) === topicIdsOf(it)).map(({ name }) => name),
  );
  const stays = (partition: PartitionId): boolean => staying.has(splitPartitionId(partition).topic);
  const left =
    staying.size < record.flow.topics.length ? Object.keys(progress.partitions).filter((id) => !stays(id)) : [];
  const abandoned = record.stranded.filter(({ partition }) => !stays(partition));
  const counted = counting(record.totals, left, abandoned, progress);
  const unrecovered = unrecoveredRanges({ ...record, stranded: abandoned }, progress);
  const neverRecovered = unrecovered.flatMap((range) => {
    const again = relisted.find(
      (it) => it.partition === range.partition && it.from <= range.from && range.from < it.to,
    );
    const from = again?.to ?? range.from;
    return from < range.to ? [{ ...range, from }] : [];
  });
  const stranded = counted.stranded - sizeOf(unrecovered) + sizeOf(neverRecovered) + sizeOf(relisted);
  const totals = givingUp(dropping({ ...counted, stranded }, neverRecovered), lost);
  const staysStranded = record.stranded.filter(({ partition }) => stays(partition));
  return { ...record, flow, totals, stranded: [...staysStranded, ...relisted] };
}
