import { divertedTopic } from "../brokers/api/model/diverted-topics.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../brokers/api/model/offsets.ts";
import type { TopicRef } from "../brokers/api/model/topics.ts";
import type { LinkRecord, Stranded } from "./link-record.ts";

/** The application's topic that a range belongs to. */
export function topicOfRange({ partition }: Pick<Stranded, "partition">): string {
  return splitPartitionId(partition).topic;
}

/** The partition that a range's offsets are in. */
export function readPartition({ partition, reads }: Stranded): PartitionId {
  return reads ? partitionId(reads.topic, splitPartitionId(partition).index) : partition;
}

/**
 * Whether the range recovers stranded records. False for a range that copies diverted records, which have been counted
 * as recovered already.
 */
export function recoversStranded({ reads }: Stranded): boolean {
  return reads === undefined;
}

/** Whether some or all of a range's records go to the topic for diverted records. */
export function mayDivert(range: Stranded): boolean {
  return range.into === divertedTopic(topicOfRange(range));
}

/**
 * The topic for the range's diverted records, once that topic takes records. The topic has joined the flow by then, so
 * that whatever is put there is copied.
 */
export function divertedTo({ flow, diverted }: LinkRecord, range: Stranded): (TopicRef & { id: string }) | undefined {
  const { topic, index } = splitPartitionId(range.partition);
  const linked = flow.topics.find(({ name }) => name === range.into);
  const takesRecords = diverted?.some((it) => it.topic === topic && it.state === "held");
  return linked && takesRecords && index < linked.partitions ? { name: linked.name, id: linked.sourceId } : undefined;
}
