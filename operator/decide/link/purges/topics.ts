import { type PartitionId, partitionId, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { groupBy, unique } from "../../../../common/collections.ts";
import { memoize, memoizePair } from "../../../../common/memoize.ts";
import { isRepartitionTopic } from "../../../../common/streams-topics.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, topicIdsOf } from "../../../../pod-contract/link-record.ts";
import type { GoneFromSource, TopicPurges } from "../../../../pod-contract/purges.ts";
import { topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";
import { unlistedWrites, unrecoveredRanges } from "../stranded/ranges.ts";

/** One topic of a flow, as both clusters and the replicators show it now. */
export interface PurgeTopic {
  linked: FlowTopic;
  source: Topic;
  target: Topic;
  /**
   * By partition, the copies on the target whose originals are gone. Each stops short of any record that only the
   * target has.
   */
  gone: (GoneFromSource | undefined)[];
  /** Whether the target has stranded records in this topic that are still to be recovered. */
  hasStranded: boolean;
  /** The topic's pending purges in the link record. */
  known: TopicPurges | undefined;
}

/**
 * Whether the link follows purges at all. An archive exists to outlast them, and each side of a two-way link has
 * records of its own among the copies.
 */
export function followsPurges({ link, pair }: PairedLink, { restore }: LinkRecord): boolean {
  const areBrokers = pair.every((side) => side.broker?.traits.servesApplications);
  return areBrokers && !restore && !modeOf(link).twoWay;
}

export function journalledPurges({ purges }: LinkRecord, { name, generation }: FlowTopic): TopicPurges | undefined {
  return purges?.find((it) => it.topic === name && it.generation === generation);
}

const topicsIn = memoize((gone: Record<PartitionId, GoneFromSource>) =>
  unique(Object.keys(gone).map((id) => splitPartitionId(id).topic)),
);

/** The flow's topics that can be read on both sides and still have the topic ids that the flow began with. */
export const purgeTopics = memoizePair((input: PairedLink, record: LinkRecord): PurgeTopic[] => {
  if (!followsPurges(input, record) || isSealed(record)) return [];
  const { flow } = record;
  const [from, to] = [flow.from, flow.to].map((name) => sideNamed(input.pair, name).facts);
  const progress = flowProgress(input, record);
  const reporters = progress.snapshots.filter(({ ordinal }) => ordinal < record.settings.replicas);
  const reported = new Set(reporters.flatMap(({ goneFromSource }) => (goneFromSource ? topicsIn(goneFromSource) : [])));
  const stranded = unrecoveredRanges(record, progress);
  const withStranded = new Set(stranded.map(topicOfRange));
  const onlyOnTarget = groupBy([...stranded, ...unlistedWrites(record, progress)], (it) => it.partition);

  const goneFrom = (id: string, topicIds: string, oldest: number): GoneFromSource | undefined => {
    // A report from before the topic was copied afresh is about other offsets.
    const reporter = reporters.find((it) => it.goneFromSource?.[id] && it.partitions[id]?.topicIds === topicIds);
    const report = reporter?.goneFromSource?.[id];
    if (!report) return undefined;
    const below = Math.min(report.below, ...(onlyOnTarget.get(id) ?? []).map((span) => span.from));
    return below > oldest ? { ...report, below } : undefined;
  };

  return flow.topics.flatMap((linked): PurgeTopic[] => {
    const { name } = linked;
    const [source, target] = [from?.topics.get(name)?.value, to?.topics.get(name)?.value];
    if (source?.id !== linked.sourceId || target?.id !== linked.targetId) return [];
    const gone = reported.has(name)
      ? target.bounds.map(({ oldest }, index) => goneFrom(partitionId(name, index), topicIdsOf(linked), oldest))
      : target.bounds.map(() => undefined);
    const hasStranded = withStranded.has(name);
    return [{ linked, source, target, gone, hasStranded, known: journalledPurges(record, linked) }];
  });
});

/**
 * Whether the topic's purges are followed without delay. Kafka Streams has no more use for what it purges, so nothing
 * is gained by waiting.
 */
export function followsAtOnce({ linked }: PurgeTopic): boolean {
  return isRepartitionTopic(linked.name);
}

/** Whether the topic has neither a pending purge nor a copy whose original is gone, as is true of most. */
export function isUnpurged({ known, gone }: PurgeTopic): boolean {
  return !known && !gone.some(Boolean);
}

/** By partition, how much of `below` can be deleted on the target now. Zero stands for nothing. */
export function deletable({ gone }: PurgeTopic, below: readonly number[]): number[] {
  return gone.map((it, index) => Math.min(it?.below ?? 0, below[index] ?? 0));
}

/** How many of the target's offsets lie below these. */
export function offsetsBelow({ target }: PurgeTopic, below: readonly number[]): number {
  return target.bounds.reduce((total, { oldest }, index) => total + Math.max(0, (below[index] ?? 0) - oldest), 0);
}
