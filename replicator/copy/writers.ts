import { type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { TopicRef } from "../../brokers/api/model/topics.ts";
import type { Writing } from "../../brokers/api/pipe/sink.ts";
import { carriedChildren, type FlowTopic, type LinkRecord, type Stranded } from "../../pod-contract/link-record.ts";
import { generationWriter, originWriter, redeliveryWriter } from "../../pod-contract/writer-names.ts";

type Unbegun = Omit<Writing, "from" | "driverState">;

function writerOf({ writerSeed }: LinkRecord, { generation }: { generation: number }): string {
  return generationWriter(writerSeed, generation);
}

/**
 * The writer seed of an active-active link's copies. Each direction must recognise the other's copies before the first
 * is written, so the seed names the topic that the copies came from, whose id both directions know.
 */
function originOf({ flow }: LinkRecord, topic: FlowTopic, side: "source" | "target"): string {
  return side === "source" ? originWriter(flow.from, topic.sourceId) : originWriter(flow.to, topic.targetId);
}

export function topicOf({ flow }: LinkRecord, partition: PartitionId): FlowTopic | undefined {
  return flow.topics.find(({ name }) => name === splitPartitionId(partition).topic);
}

/**
 * A linked topic on one side, with the link's own writers there. Whatever this flow or the one before wrote to either
 * side came from the other side, and must not be copied back.
 */
export function topicRef(record: LinkRecord, topic: FlowTopic, side: "source" | "target"): TopicRef {
  const { earlier } = topic;
  const generations = earlier && !(earlier.copyBack && side === "source") ? [topic, earlier] : [topic];
  const ownWriters =
    record.mode === "activeActive"
      ? [originOf(record, topic, side === "source" ? "target" : "source")]
      : generations.map((it) => writerOf(record, it));
  return {
    name: topic.name,
    archivedAs: side === "source" ? topic.name.slice(record.restore?.prefix?.length) : undefined,
    id: side === "source" ? topic.sourceId : topic.targetId,
    ownWriters,
    children: carriedChildren(topic),
  };
}

export function flowWriting(record: LinkRecord, topic: FlowTopic, partition: PartitionId): Unbegun {
  const { targetStartOffset = 0, driverState } = record.flow.earlier?.[partition] ?? {};
  const { earlier } = topic;
  const writer = writerOf(record, topic);
  return {
    ...(record.mode === "activeActive" ? { writer: originOf(record, topic, "source"), part: writer } : { writer }),
    idLayout: record.idLayout,
    origin: { topic: topic.name, id: topic.sourceId, compacted: topic.compacted ?? false },
    after: record.flow.targetStartOffsets[partition] ?? 0,
    earlier: earlier && {
      writer: writerOf(record, earlier),
      reversed: earlier.reversed,
      after: targetStartOffset,
      driverState,
    },
  };
}

/**
 * The writer that recovers a stranded range. A range is copied against its flow, and so in the same direction as an
 * earlier flow that was reversed.
 */
export function recoveryWriting(record: LinkRecord, topic: FlowTopic, range: Stranded): Unbegun {
  const { earlier, ...writing } = flowWriting(record, topic, range.partition);
  const begun = { ...writing, part: range.id, after: range.after ?? 0 };
  if (range.reads) {
    // Records that a person has delivered are copied like the application's, so their writer is not among the link's
    // own.
    const origin = { topic: range.reads.topic, id: range.reads.id, compacted: false };
    return { ...begun, writer: redeliveryWriter(record.writerSeed), origin };
  }
  const resumed = range.resumes && earlier?.reversed ? { ...earlier, reversed: false } : undefined;
  return { ...begun, earlier: resumed, selective: range.inOrder !== undefined };
}
