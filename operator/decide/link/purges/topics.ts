import type { Topic } from "../../../../brokers/api/broker.ts";
import { partitionId } from "../../../../brokers/api/offsets.ts";
import { groupBy } from "../../../../common/collections.ts";
import { memoizePair } from "../../../../common/memoize.ts";
import { isRepartitionTopic } from "../../../../common/streams-topics.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, topicIdsOf } from "../../../../pod-contract/link-record.ts";
import type { GoneFromSource, TopicPurges } from "../../../../pod-contract/purges.ts";
import { topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { isArchive, sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../input.ts";
import { modeOf } from "../modes/modes.ts";
import { unclaimed, undelivered } from "../stranded/ranges.ts";

/** One topic of a flow, as both clusters and the replicators show it now. */
export interface PurgeTopic {
  linked: FlowTopic;
  source: Topic;
  target: Topic;
  /** By partition: the copies on the target whose originals are gone. It stops short of what exists nowhere else. */
  gone: (GoneFromSource | undefined)[];
  /** Whether the target has stranded records of it that are still to be recovered. */
  hasStranded: boolean;
  /** What the record already holds of it. */
  known: TopicPurges | undefined;
}

/** An archive is kept against purges, and each side of a two-way link holds records of its own among the copies. */
export function followsPurges({ link, pair }: PairedLink, { restore }: LinkRecord): boolean {
  const areLogs = pair.every((side) => side.broker?.traits.log && !isArchive(side));
  return areLogs && !restore && !modeOf(link).twoWay;
}

export function journalledPurges({ purges }: LinkRecord, { name, generation }: FlowTopic): TopicPurges | undefined {
  return purges?.find((it) => it.topic === name && it.generation === generation);
}

/** Those that can be read on both sides, and are still the topics that the flow pinned. */
export const purgeTopics = memoizePair((input: PairedLink, record: LinkRecord): PurgeTopic[] => {
  if (!followsPurges(input, record) || isSealed(record)) return [];
  const { flow } = record;
  const [from, to] = [flow.from, flow.to].map((name) => sideNamed(input.pair, name).facts);
  const progress = flowProgress(input, record);
  const reporters = progress.snapshots.filter(({ ordinal }) => ordinal < record.settings.replicas);
  const stranded = undelivered(record, progress);
  const withStranded = new Set(stranded.map(topicOfRange));
  const onlyOnTarget = groupBy([...stranded, ...unclaimed(record, progress)], (it) => it.partition);

  const goneFrom = (id: string, pair: string, oldest: number): GoneFromSource | undefined => {
    // A report from before the topic was copied afresh is about other offsets.
    const reporter = reporters.find((it) => it.goneFromSource?.[id] && it.partitions[id]?.topicIds === pair);
    const report = reporter?.goneFromSource?.[id];
    if (!report) return undefined;
    const below = Math.min(report.below, ...(onlyOnTarget.get(id) ?? []).map((span) => span.from));
    return below > oldest ? { ...report, below } : undefined;
  };

  return flow.topics.flatMap((linked): PurgeTopic[] => {
    const [source, target] = [from, to].map((facts) => facts?.topics.get(linked.name)?.value);
    if (source?.id !== linked.sourceId || target?.id !== linked.targetId) return [];
    const pair = topicIdsOf(linked);
    const gone = target.bounds.map(({ oldest }, index) => goneFrom(partitionId(linked.name, index), pair, oldest));
    const hasStranded = withStranded.has(linked.name);
    return [{ linked, source, target, gone, hasStranded, known: journalledPurges(record, linked) }];
  });
});

/** Streams has no more use for what it purges, so nothing is gained by waiting. */
export function followsAtOnce({ linked }: PurgeTopic): boolean {
  return isRepartitionTopic(linked.name);
}

/** Of the offsets `below`, those that can be deleted now and are not yet. Zero stands for nothing. */
export function deletable({ gone }: PurgeTopic, below: readonly number[]): number[] {
  return gone.map((it, index) => Math.min(it?.below ?? 0, below[index] ?? 0));
}

/** How many of the target's offsets lie below these. */
export function offsetsBelow({ target }: PurgeTopic, below: readonly number[]): number {
  return target.bounds.reduce((total, { oldest }, index) => total + Math.max(0, (below[index] ?? 0) - oldest), 0);
}
