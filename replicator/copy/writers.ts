import { type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { TopicRef } from "../../brokers/api/model/topics.ts";
import type { EarlierWriting, Writing } from "../../brokers/api/pipe/sink.ts";
import {
  carriedChildren,
  type FlowTopic,
  type LinkRecord,
  type Predecessor,
  type Stranded,
} from "../../pod-contract/link-record.ts";
import { flowPredecessors, rangePredecessors } from "../../pod-contract/predecessors.ts";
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
 * A linked topic on one side, with the link's own writers there. Whatever this flow or an earlier one wrote to either
 * side came from the other side, and must not be copied back.
 */
export function topicRef(record: LinkRecord, topic: FlowTopic, side: "source" | "target"): TopicRef {
  const { earlier } = topic;
  const isCopiedBack = earlier?.copyBack && side === "source";
  const before = earlier && !isCopiedBack ? [earlier.generation, ...(earlier.older ?? [])] : [];
  const ownWriters =
    record.mode === "activeActive"
      ? [originOf(record, topic, side === "source" ? "target" : "source")]
      : [topic.generation, ...before].map((generation) => writerOf(record, { generation }));
  return {
    name: topic.name,
    archivedAs: side === "source" ? topic.name.slice(record.restore?.prefix?.length) : undefined,
    id: side === "source" ? topic.sourceId : topic.targetId,
    ownWriters,
    children: carriedChildren(topic),
  };
}

export function flowWriting(record: LinkRecord, topic: FlowTopic, partition: PartitionId): Unbegun {
  const { earlier } = topic;
  const writer = writerOf(record, topic);
  return {
    ...(record.mode === "activeActive" ? { writer: originOf(record, topic, "source"), part: writer } : { writer }),
    idLayout: record.idLayout,
    origin: { topic: topic.name, id: topic.sourceId, compacted: topic.compacted ?? false },
    after: record.flow.targetStartOffsets[partition] ?? 0,
    earlier: earlier && { reversed: earlier.reversed, driverState: record.flow.earlier?.[partition]?.driverState },
    predecessors: earlierWritings(record, flowPredecessors(record.flow, topic, partition)),
  };
}

/** The writer that recovers a stranded range. */
export function recoveryWriting(record: LinkRecord, topic: FlowTopic, range: Stranded): Unbegun {
  const { earlier: _, predecessors: __, ...writing } = flowWriting(record, topic, range.partition);
  const begun = { ...writing, part: range.id, after: range.after ?? 0 };
  if (range.reads) {
    // Records that a person has delivered are copied like the application's, so their writer is not among the link's
    // own.
    const origin = { topic: range.reads.topic, id: range.reads.id, compacted: false };
    return { ...begun, writer: redeliveryWriter(record.writerSeed), origin };
  }
  const predecessors = earlierWritings(record, rangePredecessors(record.flow, topic, range));
  return { ...begun, predecessors, selective: range.inOrder !== undefined };
}

export function earlierWritings(record: LinkRecord, predecessors: Predecessor[]): EarlierWriting[] {
  return predecessors.map(({ generation, range, after, driverState }) => ({
    writer: writerOf(record, { generation }),
    ...(range && { part: range.id, range: { from: range.from, to: range.to } }),
    after,
    driverState,
  }));
}
