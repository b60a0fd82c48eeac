import type { metadataV12 } from "@platformatic/kafka";
import { getOrCreate } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import type { Address } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import { errorId, kafkaError } from "../protocol/errors.ts";

const NO_ID = "00000000-0000-0000-0000-000000000000";

export interface TopicLayout {
  name: string;
  /** The topic's id. The cluster's id stands in if the broker has no topic ids. */
  id: string;
  /** The whole id as Kafka has it, which `id` abbreviates. Undefined if the broker has no topic ids. */
  uuid: string | undefined;
  internal: boolean;
  errorCode: number;
  /** The number of replicas of the partition that has the fewest. */
  replicas: number;
  /** Each partition's leader, by index. Undefined while a partition has none. */
  leaders: (Address | undefined)[];
  /** Each partition's leader epoch, by index, which rises when its leader changes. -1 if the broker has none. */
  epochs: number[];
}

/** A cluster's brokers and topics, from one Metadata reply. */
export interface Layout {
  brokers: (Address & { nodeId: number })[];
  controller: Address | undefined;
  topics: Map<string, TopicLayout>;
}

/** A broker's `host:port`. Memoized, since it is looked up for every batch. */
export const nameOf = memoize(({ host, port }: Address): string => `${host}:${port}`);

/** Throws if the topic is missing, cannot be described, or is another topic of the same name. */
export function checkedTopic(layout: Layout, { name, id }: TopicRef): TopicLayout {
  const topic = layout.topics.get(name);
  if (!topic || errorId(topic.errorCode) === "UNKNOWN_TOPIC_OR_PARTITION")
    throw new BrokerError("topicMissing", `Topic ${name} does not exist.`);
  if (topic.errorCode !== 0) throw kafkaError(topic.errorCode, `describe ${name}`);
  if (id !== undefined && topic.id !== id)
    throw new BrokerError("topicReplaced", `Topic ${name} was deleted and created again, or this is another cluster.`);
  return topic;
}

export const layoutOf = memoize(
  ({ brokers, clusterId, controllerId, topics }: metadataV12.MetadataResponse): Layout => {
    const byId = new Map(brokers.map((broker) => [broker.nodeId, broker]));
    const layouts = topics.map(({ name, topicId, isInternal, errorCode, partitions }): TopicLayout => {
      const sorted = partitions.toSorted((left, right) => left.partitionIndex - right.partitionIndex);
      const leaders = sorted.map(({ leaderId }) => byId.get(leaderId));
      const epochs = sorted.map(({ leaderEpoch }) => leaderEpoch);
      const uuid = topicId === NO_ID ? undefined : topicId;
      const id = uuid?.replaceAll("-", "").slice(0, 16) ?? clusterId ?? "";
      const replicas = Math.min(...partitions.map(({ replicaNodes }) => replicaNodes.length));
      return { name: name ?? "", id, uuid, internal: isInternal, errorCode, replicas, leaders, epochs };
    });
    return { brokers, controller: byId.get(controllerId), topics: new Map(layouts.map((it) => [it.name, it])) };
  },
);

/** The partitions that one broker leads, by topic. */
export interface LedBy {
  leader: Address;
  indexes: Map<string, number[]>;
}

/**
 * Groups the wanted partitions for one request to each leader. `leaderless` has an error for each topic that lacks a
 * leader.
 */
export function byLeader(
  topics: readonly TopicLayout[],
  isWanted: (name: string, index: number) => boolean = () => true,
): { leaders: LedBy[]; leaderless: Map<string, unknown> } {
  const grouped = new Map<string, LedBy>();
  const leaderless = new Map<string, unknown>();
  for (const { name, leaders } of topics) {
    for (const [index, leader] of leaders.entries()) {
      if (!isWanted(name, index)) continue;
      if (!leader) leaderless.set(name, new BrokerError("unavailable", `${name}/${index} has no leader.`));
      else {
        const { indexes } = getOrCreate(grouped, nameOf(leader), () => ({ leader, indexes: new Map() }));
        getOrCreate(indexes, name, (): number[] => []).push(index);
      }
    }
  }
  return { leaders: [...grouped.values()], leaderless };
}
