import { isDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { partitionId, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { groupBy, range as numbers, unlessEmpty } from "../../../../common/collections.ts";
import type { FlowTopic, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { Cursor, FlowProgress } from "../../../../pod-contract/progress.ts";
import type { RecoveredTopic } from "../../../../pod-contract/recovered-topics.ts";
import { recoversStranded, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../model/side.ts";
import { groupsOn, groupsReading } from "../groups/groups.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { divertedBy } from "./totals.ts";

/**
 * The link record, with `recoveredTopics` brought up to date. A stranded range is noted as soon as it is listed, while
 * the flow still has the partition count from when the sides parted. Call this before finished ranges are closed,
 * because their cursors say what was diverted.
 */
export function withRecoveredTopics(input: PairedLink, record: LinkRecord): LinkRecord {
  if (!sideNamed(input.pair, record.flow.to).broker?.traits.keepsConsumedRecords) return record;
  const noted = noteRanges(record, flowProgress(input, record));
  const recoveredTopics = noted.flatMap((recovered) => stillRelevant(input, record, recovered) ?? []);
  return { ...record, recoveredTopics: unlessEmpty(recoveredTopics) };
}

function noteRanges({ flow, stranded, recoveredTopics = [] }: LinkRecord, progress: FlowProgress): RecoveredTopic[] {
  const rangesByTopic = groupBy(stranded.filter(recoversStranded), topicOfRange);
  const noted = new Map(recoveredTopics.map((it) => [`${it.on}/${it.topicId}/${it.topic}`, it]));
  for (const linked of flow.topics) {
    const { name: topic, targetId: topicId, partitions } = linked;
    if (isDivertedTopic(topic)) continue;
    const key = `${flow.to}/${topicId}/${topic}`;
    const blank = { on: flow.to, topic, topicId, partitions, ends: [], diverted: [], unsuperseded: [] };
    for (const range of rangesByTopic.get(topic) ?? [])
      noted.set(key, withRange(noted.get(key) ?? blank, linked, range, progress.recoveries[range.id]));
  }
  return [...noted.values()];
}

/** `cursor` is absent until a pod has begun to recover the range. */
function withRange(before: RecoveredTopic, linked: FlowTopic, range: Stranded, cursor?: Cursor): RecoveredTopic {
  const { index } = splitPartitionId(range.partition);
  const ends = numbers(0, Math.max(before.ends.length, index + 1)).map((it) => before.ends[it] ?? 0);
  ends[index] = Math.max(ends[index] ?? 0, range.to);
  const hasDiverted = cursor !== undefined && divertedBy({ ...cursor, range }) > 0;
  const isUnsuperseded = hasDiverted && !areSuperseded(linked, range, cursor);
  const including = (indexes: number[]): number[] => (indexes.includes(index) ? indexes : [...indexes, index]);
  return {
    ...before,
    partitions: Math.min(before.partitions, range.inOrder?.partitions ?? linked.partitions),
    ends,
    diverted: hasDiverted ? including(before.diverted) : before.diverted,
    unsuperseded: isUnsuperseded ? including(before.unsuperseded) : before.unsuperseded,
  };
}

/** Whether each record that the range diverted is followed, in its own partition, by its key's value on the serving side. */
function areSuperseded({ deleteRetentionMs }: FlowTopic, { inOrder }: Stranded, cursor: Cursor): boolean {
  const isRepaired = deleteRetentionMs !== undefined;
  // Without `inOrder`, nothing has compared the keys.
  return isRepaired || (inOrder !== undefined && !cursor.unsuperseded);
}

/** The part of `recovered` that a later move could still make a group read again, if there is any. */
function stillRelevant(input: PairedLink, record: LinkRecord, recovered: RecoveredTopic): RecoveredTopic | undefined {
  const isBlocked = record.blockedTopics?.some(({ topic }) => topic.name === recovered.topic);
  if (!isBlocked && !record.flow.topics.some(({ name }) => name === recovered.topic)) return undefined;
  const topic = sideNamed(input.pair, recovered.on).facts?.topics.get(recovered.topic)?.value;
  if (!topic) return recovered;
  if (topic.id !== recovered.topicId || haveGroupsMovedOn(input, record, recovered)) return undefined;

  const ends = recovered.ends.map((end, index) => (end > (topic.bounds[index]?.oldest ?? 0) ? end : 0));
  const remains = (index: number): boolean => ends[index] !== 0;
  const [diverted, unsuperseded] = [recovered.diverted.filter(remains), recovered.unsuperseded.filter(remains)];
  return ends.some((end) => end > 0) ? { ...recovered, ends, diverted, unsuperseded } : undefined;
}

/**
 * Whether the side with the records serves again, and every group there has passed the point of that failback. From
 * that point on both sides have the same records in the same order, so no move takes a group back before it.
 */
function haveGroupsMovedOn({ pair }: PairedLink, { flow }: LinkRecord, { on, topic, ends }: RecoveredTopic): boolean {
  const side = sideNamed(pair, on);
  if (on !== flow.from || !groupsOn(side)) return false;
  return groupsReading(side, [topic]).every(({ positions }) =>
    ends.every((end, index) => {
      const id = partitionId(topic, index);
      return end === 0 || (positions[id] ?? 0) >= Math.max(end, flow.sourceStartOffsets[id] ?? 0);
    }),
  );
}
