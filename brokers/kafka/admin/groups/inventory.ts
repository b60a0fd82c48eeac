import { getOrCreate, mapValues, unique } from "../../../../common/collections.ts";
import { isRepartitionTopic, isStreamsInternalTopic } from "../../../../common/streams-topics.ts";
import type { Group } from "../../../api/groups.ts";
import type { KafkaClient } from "../../client/client.ts";
import { orThrow } from "../../client/offsets.ts";
import type { Session } from "../../connection/session.ts";
import { check } from "../../protocol/errors.ts";
import { DESCRIBE_SHARE_OFFSETS } from "../../protocol/group-apis.ts";
import { type Commits, fetchCommits, NO_SUCH_GROUP, topicsOf } from "./commits.ts";
import { atEachCoordinator } from "./coordinators.ts";
import { describeMembers, type ListedGroup, type Membership } from "./members.ts";

/**
 * Kafka Streams commits each offset with base64 metadata: a version byte, then its stream time in milliseconds, or
 * -1.
 */
const STREAMS_METADATA = { versions: [1, 2], leastBytes: 9, latestTimeMs: 2n ** 48n };

/** `namesItsState` is set for a Streams application whose internal topics can only be told by their names. */
type FoundGroup = Group & { namesItsState: boolean };

/** Every group of the cluster, in a few requests to each broker however many there are. */
export async function listAllGroups(client: KafkaClient): Promise<Group[]> {
  // The audit channel keeps a long reply from delaying any step of a move.
  const found = await atEachCoordinator(client, "audit", readGroups);
  const needsNames = found.some(({ namesItsState }) => namesItsState);
  const topics = needsNames ? [...(await client.layout(null)).topics.keys()] : [];
  const applications = found.filter((it) => it.namesItsState || it.stateTopics.length > 0).map(({ name }) => name);
  const state = stateTopicsOf(applications, topics);
  return found.map(({ namesItsState, ...group }) =>
    namesItsState ? { ...group, stateTopics: state.get(group.name) ?? [] } : group,
  );
}

async function readGroups(session: Session, groups: ListedGroup[]): Promise<FoundGroup[]> {
  const names = (isShare: boolean): string[] =>
    groups.filter(({ protocol }) => (protocol === "share") === isShare).map(({ name }) => name);
  const [members, fetched, shared] = await Promise.all([
    describeMembers(session, groups),
    fetchCommits(session, names(false), () => true, false),
    shareTopics(session, names(true)),
  ]);
  const { commits } = orThrow(fetched);
  return groups.map(({ name, protocol }) => {
    const [membership, own] = [members.get(name), commits.get(name) ?? {}];
    const stateTopics = membership?.stateTopics ?? [];
    return {
      name,
      isShare: protocol === "share",
      hasMembers: membership?.hasMembers ?? false,
      topics: unique([...topicsOf(own), ...(membership?.topics ?? []), ...(shared.get(name) ?? [])]).sort(),
      positions: mapValues(own, ({ offset }) => offset),
      stateTopics,
      namesItsState: stateTopics.length === 0 && isStreamsApplication(name, membership, own),
    };
  });
}

/** By share group, the topics for which the group has delivery state, whether or not it has members. */
async function shareTopics(session: Session, names: string[]): Promise<Map<string, string[]>> {
  if (names.length === 0 || !(await session.pick(DESCRIBE_SHARE_OFFSETS))) return new Map();
  const groups = await session.call(DESCRIBE_SHARE_OFFSETS, names);
  check(groups, "describe the share groups", NO_SUCH_GROUP);
  return new Map(groups.map(({ groupId, topics }) => [groupId, topics]));
}

/** A topic's name alone is no proof: a plain group `orders` may have nothing to do with `orders-db-changelog`. */
function isStreamsApplication(name: string, membership: Membership | undefined, commits: Commits): boolean {
  const readsOwnRepartition = topicsOf(commits).some((it) => it.startsWith(`${name}-`) && isRepartitionTopic(it));
  const hasStreamTime = Object.values(commits).some(({ metadata }) => isStreamsMetadata(metadata));
  return membership?.isStreams === true || readsOwnRepartition || hasStreamTime;
}

function isStreamsMetadata(metadata: string | null): boolean {
  if (!metadata) return false;
  const bytes = Buffer.from(metadata, "base64");
  const { versions, leastBytes, latestTimeMs } = STREAMS_METADATA;
  if (bytes.length < leastBytes || !versions.includes(bytes.readUInt8(0))) return false;
  const streamTime = bytes.readBigInt64BE(1);
  return streamTime >= -1n && streamTime < latestTimeMs;
}

/**
 * Each application's internal topics. The longest id wins: `app-v2-counts-changelog` belongs to `app-v2`, not to
 * `app`.
 */
function stateTopicsOf(applications: string[], topics: string[]): Map<string, string[]> {
  const longestFirst = applications.toSorted((left, right) => right.length - left.length);
  const byApplication = new Map<string, string[]>();
  for (const topic of topics.filter(isStreamsInternalTopic).sort()) {
    const application = longestFirst.find((id) => topic.startsWith(`${id}-`));
    if (application !== undefined) getOrCreate(byApplication, application, (): string[] => []).push(topic);
  }
  return byApplication;
}
