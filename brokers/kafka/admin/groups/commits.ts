// Reads and commits groups' offsets, on a session with the groups' coordinator.
import { groupBy, unique } from "../../../../common/collections.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../../api/model/offsets.ts";
import type { Committed } from "../../../api/pipe/source.ts";
import type { Session } from "../../connection/session.ts";
import { COMMIT_OFFSETS, FETCH_GROUPS_OFFSETS, FETCH_ONE_GROUPS_OFFSETS } from "../../protocol/apis.ts";
import { check, isKafkaError } from "../../protocol/errors.ts";

/** The answer for a group that was deleted meanwhile, or that keeps no offsets, as those of Kafka Connect do not. */
export const NO_SUCH_GROUP = "GROUP_ID_NOT_FOUND";
const GROUP_IS_LIVE = ["UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION", "REBALANCE_IN_PROGRESS", "STALE_MEMBER_EPOCH"];

export type Commits = Record<PartitionId, Committed>;

export function topicsOf(commits: Record<PartitionId, unknown>): string[] {
  return unique(Object.keys(commits).map((id) => splitPartitionId(id).topic));
}

export interface FetchedCommits {
  commits: Map<string, Commits>;
  /** The error for each group that is missing from `commits`. */
  failures: Map<string, unknown>;
}

/**
 * The groups' offsets in the `wanted` topics. With `stable`, a group fails while a transaction is about to change one
 * of them.
 */
export async function fetchCommits(
  session: Session,
  names: string[],
  wanted: (topic: string) => boolean,
  stable: boolean,
): Promise<FetchedCommits> {
  const fetched: FetchedCommits = { commits: new Map(), failures: new Map() };
  if (names.length === 0) return fetched;
  // Asking for all of a group's offsets gives a smaller reply than asking for every partition of the link.
  const asks = names.map((groupId) => ({ groupId, memberEpoch: -1, topics: null }));
  const askOne = async (ask: (typeof asks)[number]): Promise<(typeof together)[number]> => ({
    ...(await session.call(FETCH_ONE_GROUPS_OFFSETS, [ask], stable)),
    groupId: ask.groupId,
  });
  const batched = await session.pick(FETCH_GROUPS_OFFSETS);
  const together = batched ? (await session.call(FETCH_GROUPS_OFFSETS, asks, stable)).groups : [];
  for (const group of batched ? together : await Promise.all(asks.map(askOne))) {
    const topics = group.topics.filter(({ name }) => wanted(name));
    try {
      const results = [group, ...topics.flatMap(({ partitions }) => partitions)];
      check(results, `fetch the offsets of group ${group.groupId}`, NO_SUCH_GROUP);
    } catch (error) {
      fetched.failures.set(group.groupId, error);
      continue;
    }
    const own: Commits = {};
    for (const { name, partitions } of topics) {
      for (const { partitionIndex, committedOffset, metadata } of partitions) {
        if (committedOffset >= 0n)
          own[partitionId(name, partitionIndex)] = { offset: Number(committedOffset), metadata: metadata ?? null };
      }
    }
    fetched.commits.set(group.groupId, own);
  }
  return fetched;
}

interface TopicCommits {
  name: string;
  partitions: {
    partitionIndex: number;
    committedOffset: bigint;
    committedLeaderEpoch: number;
    committedMetadata: string | null;
  }[];
}

/** Puts commits in the form that OffsetCommit and TxnOffsetCommit take. */
export function byTopic(commits: Commits): TopicCommits[] {
  const partitions = Object.entries(commits).map(([id, { offset, metadata }]) => {
    const { topic, index } = splitPartitionId(id);
    const position = { committedOffset: BigInt(offset), committedLeaderEpoch: -1, committedMetadata: metadata };
    return { topic, partitionIndex: index, ...position };
  });
  return [...groupBy(partitions, ({ topic }) => topic)].map(([name, all]) => ({ name, partitions: all }));
}

/** Commits as a non-member, which the broker refuses while the group has members. */
export async function commit(session: Session, group: string, commits: Commits): Promise<void> {
  const reply = await session.call(COMMIT_OFFSETS, group, -1, "", null, byTopic(commits));
  check(
    reply.topics.flatMap((topic) => topic.partitions),
    `commit the offsets of group ${group}`,
  );
}

/** Whether `commit` failed because the group has members. */
export function isRefusedAsLive(error: unknown): boolean {
  return isKafkaError(error, ...GROUP_IS_LIVE);
}
