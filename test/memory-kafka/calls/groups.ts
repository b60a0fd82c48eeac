// The calls about coordinators, groups and their offsets.
import assert from "node:assert/strict";
import { type describeGroupsV4, type offsetCommitV7, type offsetFetchV8, Writer } from "@platformatic/kafka";
import {
  COMMIT_OFFSETS,
  DESCRIBE_GROUPS,
  FETCH_GROUPS_OFFSETS,
  FIND_COORDINATOR,
  FIND_COORDINATORS,
  LIST_GROUPS,
} from "../../../brokers/kafka/protocol/apis.ts";
import { groupBy } from "../../../common/collections.ts";
import { attempt, codeOf, outcomeOf } from "../refusal.ts";
import { CLUSTER_NAME } from "../state/acls.ts";
import { coordinatorOf } from "../state/brokers.ts";
import type { Group, Position } from "../state/groups.ts";
import { type Caller, checkCoordinated, NOT_ASKED, serve, UNTHROTTLED } from "./call.ts";

function findCoordinators({ state, user }: Caller, keyType: number, keys: string[]) {
  const coordinators = keys.map((key) => ({
    key,
    ...attempt({ nodeId: -1, host: "", port: -1 }, () => {
      state.acls.require(user, "DESCRIBE", keyType === 0 ? "GROUP" : "TRANSACTIONAL_ID", key);
      const { id, address } = coordinatorOf(state.brokers, key);
      return { nodeId: id, ...address };
    }),
  }));
  return { ...UNTHROTTLED, coordinators };
}

const protocolTypeOf = (group: Group | undefined): string =>
  group?.membersChangedAtMs === undefined ? "" : "consumer";

const listGroups = serve(LIST_GROUPS, ({ state: { acls, groups, brokers }, broker, user }) => {
  const seesAll = acls.allows(user, "DESCRIBE", "CLUSTER", CLUSTER_NAME);
  const listed = [...groups.byName]
    .filter(([name]) => coordinatorOf(brokers, name) === broker)
    .filter(([name]) => seesAll || acls.allows(user, "DESCRIBE", "GROUP", name))
    .map(([groupId, group]) => ({ groupId, protocolType: protocolTypeOf(group), groupState: "", groupType: "" }));
  return { ...UNTHROTTLED, errorCode: 0, groups: listed };
});

type Described = Pick<
  describeGroupsV4.DescribeGroupsResponseGroup,
  "groupState" | "protocolType" | "protocolData" | "members"
>;

function describeGroup(group: Group | undefined): Described {
  const members = [...(group?.members ?? [])].map(([memberId, topics]) => {
    const subscription = Writer.create().appendInt16(0).appendInt32(topics.length);
    for (const topic of topics) subscription.appendString(topic, false);
    const memberMetadata = subscription.appendInt32(-1).buffer;
    const client = { clientId: memberId, clientHost: "", groupInstanceId: null };
    return { memberId, ...client, memberMetadata, memberAssignment: Buffer.alloc(0) };
  });
  const protocolType = protocolTypeOf(group);
  if (members.length > 0) return { groupState: "Stable", protocolType, protocolData: "range", members };
  return { groupState: group ? "Empty" : "Dead", protocolType, protocolData: "", members };
}

const describeGroups = serve(DESCRIBE_GROUPS, (caller, names) => ({
  ...UNTHROTTLED,
  groups: names.map((groupId) => ({
    groupId,
    authorizedOperations: NOT_ASKED,
    ...attempt({ ...describeGroup(undefined), groupState: "" }, () => {
      checkCoordinated(caller, "DESCRIBE", "GROUP", groupId);
      return describeGroup(caller.state.groups.byName.get(groupId));
    }),
  })),
}));

type FetchedTopic = offsetFetchV8.OffsetFetchResponseTopic;

/** The topics that the user may not describe are left out, without an error. */
function offsetsOf(caller: Caller, name: string, mustBeStable: boolean): FetchedTopic[] {
  checkCoordinated(caller, "DESCRIBE", "GROUP", name);
  const group = caller.state.groups.byName.get(name);
  return [...groupBy(group?.commits.values() ?? [], ({ topic }) => topic)]
    .filter(([topic]) => caller.state.acls.allows(caller.user, "DESCRIBE", "TOPIC", topic))
    .map(([topic, commits]) => ({
      name: topic,
      partitions: commits.map((commit) => {
        const isUnstable = mustBeStable && group?.isPending(commit);
        return {
          partitionIndex: commit.index,
          committedOffset: isUnstable ? -1n : BigInt(commit.offset),
          committedLeaderEpoch: -1,
          metadata: isUnstable ? "" : commit.metadata,
          errorCode: isUnstable ? codeOf("UNSTABLE_OFFSET_COMMIT") : 0,
        };
      }),
    }));
}

const fetchOffsets = serve(FETCH_GROUPS_OFFSETS, (caller, groups, mustBeStable) => ({
  ...UNTHROTTLED,
  groups: groups.map(({ groupId, topics }) => {
    assert(!topics, "Only a request for all of a group's offsets is modelled.");
    const found = attempt({ topics: [] as FetchedTopic[] }, () => ({
      topics: offsetsOf(caller, groupId, mustBeStable),
    }));
    return { groupId, errorCode: found.errorCode, topics: found.topics };
  }),
}));

/** Throws unless the user may commit this position for the group. */
export function checkCommit(caller: Caller, group: string, { topic, index }: Position): void {
  checkCoordinated(caller, "READ", "GROUP", group);
  caller.state.acls.require(caller.user, "READ", "TOPIC", topic);
  caller.state.topics.partition(topic, index);
}

/** The reply to a commit, in a transaction or not. Each partition succeeds or fails by itself. */
export function commitEach(
  topics: offsetCommitV7.OffsetCommitRequestTopic[],
  commit: (position: Position) => void,
): offsetCommitV7.OffsetCommitResponse {
  const answered = topics.map(({ name, partitions }) => ({
    name,
    partitions: partitions.map(({ partitionIndex, committedOffset, committedMetadata }) => {
      const [offset, metadata] = [Number(committedOffset), committedMetadata ?? ""];
      const { errorCode } = outcomeOf(() => commit({ topic: name, index: partitionIndex, offset, metadata }));
      return { partitionIndex, errorCode };
    }),
  }));
  return { ...UNTHROTTLED, topics: answered };
}

const commitOffsets = serve(COMMIT_OFFSETS, (caller, group, generation, memberId, _instanceId, topics) =>
  commitEach(topics, (position) => {
    checkCommit(caller, group, position);
    caller.state.groups.commit(group, { generation, memberId }, position);
    caller.state.audit({ is: "committed", user: caller.user, group, position });
  }),
);

export const GROUP_CALLS = [
  serve(FIND_COORDINATOR, findCoordinators),
  serve(FIND_COORDINATORS, findCoordinators),
  listGroups,
  describeGroups,
  fetchOffsets,
  commitOffsets,
];
