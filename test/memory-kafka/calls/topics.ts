// The calls that describe, create, grow and delete topics.
import { AclOperations, type metadataV12 } from "@platformatic/kafka";
import {
  CREATE_PARTITIONS,
  CREATE_TOPICS,
  DELETE_TOPICS,
  LIST_REASSIGNMENTS,
  METADATA,
  REASSIGN,
} from "../../../brokers/kafka/protocol/apis.ts";
import { sum } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { codeOf, outcomeOf, Refusal } from "../refusal.ts";
import { CLUSTER_NAME, type Operation } from "../state/acls.ts";
import type { BrokerNode } from "../state/brokers.ts";
import { isLegalName } from "../state/topics.ts";
import { type Caller, NOT_ASKED, serve, UNTHROTTLED } from "./call.ts";

const NO_ID = "00000000-0000-0000-0000-000000000000";
const TOPIC_OPERATIONS: Operation[] = [
  "READ",
  "WRITE",
  "CREATE",
  "DELETE",
  "ALTER",
  "DESCRIBE",
  "DESCRIBE_CONFIGS",
  "ALTER_CONFIGS",
];

const idsOf = (brokers: BrokerNode[]): number[] => brokers.map(({ id }) => id);

function describeTopic({ state, user }: Caller, name: string, withRights: boolean): metadataV12.MetadataResponseTopic {
  const may = (operation: Operation): boolean => state.acls.allows(user, operation, "TOPIC", name);
  const topic = may("DESCRIBE") ? state.topics.byName.get(name) : undefined;
  const absence = isLegalName(name) ? "UNKNOWN_TOPIC_OR_PARTITION" : "INVALID_TOPIC_EXCEPTION";
  const rights = withRights && may("DESCRIBE") && TOPIC_OPERATIONS.filter(may).map((it) => 1 << AclOperations[it]);
  return {
    name,
    errorCode: topic ? 0 : codeOf(may("DESCRIBE") ? absence : "TOPIC_AUTHORIZATION_FAILED"),
    topicId: topic?.id ?? NO_ID,
    isInternal: false,
    topicAuthorizedOperations: rights ? sum(rights) : NOT_ASKED,
    partitions: (topic?.partitions ?? []).map(({ leader, log, replicas, inSync }, partitionIndex) => ({
      partitionIndex,
      errorCode: leader ? 0 : codeOf("LEADER_NOT_AVAILABLE"),
      leaderId: leader?.id ?? -1,
      leaderEpoch: log.leaderEpoch,
      replicaNodes: idsOf(replicas),
      isrNodes: idsOf(inSync),
      offlineReplicas: idsOf(replicas.filter(({ isUp }) => !isUp)),
    })),
  };
}

const metadata = serve(METADATA, (caller, asked, _mayCreate, withRights = false) => {
  const { state, broker, user } = caller;
  const names =
    asked?.map((it) => (typeof it === "string" ? it : required(it.name ?? undefined, "a topic's name"))) ??
    [...state.topics.byName.keys()].filter((name) => state.acls.allows(user, "DESCRIBE", "TOPIC", name));
  return {
    ...UNTHROTTLED,
    clusterId: state.id,
    // A KRaft cluster names any broker, which passes changes on to the controller.
    controllerId: broker.id,
    brokers: state.brokers
      .filter(({ isUp }) => isUp)
      .map(({ id, address, rack }) => ({ nodeId: id, ...address, rack })),
    topics: [...new Set(names)].map((name) => describeTopic(caller, name, withRights)),
  };
});

/** A right on the cluster stands for the same right on every topic, when topics are created or deleted. */
function requireOnTopicOrCluster({ state: { acls }, user }: Caller, operation: Operation, topic: string): void {
  if (!acls.allows(user, operation, "CLUSTER", CLUSTER_NAME)) acls.require(user, operation, "TOPIC", topic);
}

const createTopics = serve(CREATE_TOPICS, (caller, topics) => ({
  ...UNTHROTTLED,
  topics: topics.map(({ name, numPartitions, replicationFactor, configs }) => ({
    // This version of the reply has none of these fields, and the library fills them in.
    ...{ topicId: NO_ID, numPartitions: -1, replicationFactor: -1, configs: null },
    name,
    ...outcomeOf(() => {
      requireOnTopicOrCluster(caller, "CREATE", name);
      caller.state.topics.create(name, {
        partitions: numPartitions === -1 ? 1 : numPartitions,
        replicas: replicationFactor === -1 ? undefined : replicationFactor,
        settings: Object.fromEntries(configs.map((it) => [it.name, it.value ?? null])),
      });
    }),
  })),
}));

const createPartitions = serve(CREATE_PARTITIONS, ({ state, user }, topics) => ({
  ...UNTHROTTLED,
  results: topics.map(({ name, count }) => ({
    name,
    ...outcomeOf(() => {
      state.acls.require(user, "ALTER", "TOPIC", name);
      state.topics.grow(name, count);
    }),
  })),
}));

const deleteTopics = serve(DELETE_TOPICS, (caller, topics) => ({
  ...UNTHROTTLED,
  responses: topics.map((asked) => {
    const name = required(asked.name ?? undefined, "a topic's name");
    const topicId = caller.state.topics.byName.get(name)?.id ?? NO_ID;
    const outcome = outcomeOf(() => {
      requireOnTopicOrCluster(caller, "DELETE", name);
      caller.state.deleteTopic(name);
      caller.state.audit({ is: "topicDeleted", user: caller.user, topic: name });
    });
    return { name, topicId, ...outcome };
  }),
}));

/** A reassignment ends at once, since the replicas share one log. */
const reassign = serve(REASSIGN, ({ state, user }, _timeoutMs, allowReplicationFactorChange, topics) => {
  const outcome = outcomeOf(() => state.acls.require(user, "ALTER", "CLUSTER"));
  const move = (name: string, index: number, ids: number[]): void => {
    const partition = state.topics.partition(name, index);
    const replicas = ids.flatMap((id) => state.brokers.find((broker) => broker.id === id) ?? []);
    if (ids.length === 0 || new Set(replicas).size < ids.length) throw new Refusal("INVALID_REPLICA_ASSIGNMENT");
    partition.replicas = replicas;
    if (!partition.leader || !replicas.includes(partition.leader)) partition.elect();
  };
  const responses = (outcome.errorCode === 0 ? topics : []).map(({ name, partitions }) => ({
    name,
    partitions: partitions.map(({ partitionIndex, replicas }) => ({
      partitionIndex,
      ...outcomeOf(() => move(name, partitionIndex, replicas ?? [])),
    })),
  }));
  return { ...UNTHROTTLED, ...outcome, allowReplicationFactorChange, responses };
});

const listReassignments = serve(LIST_REASSIGNMENTS, ({ state, user }) => ({
  ...UNTHROTTLED,
  ...outcomeOf(() => state.acls.require(user, "DESCRIBE", "CLUSTER")),
  topics: [],
}));

export const TOPIC_CALLS = [metadata, createTopics, createPartitions, deleteTopics, reassign, listReassignments];
