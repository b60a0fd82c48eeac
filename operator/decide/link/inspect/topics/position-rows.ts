import { partitionId } from "../../../../../brokers/api/model/offsets.ts";
import type { ReplicatedGroup } from "../../../../../brokers/api/model/replication.ts";
import { sum } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import type { Position, PositionRow, TopicReportRequest } from "../../../../../crds/schema/topic-report.ts";
import { otherSide, type Side, sideNamed } from "../../../model/side.ts";
import type { Assessment } from "../../assess.ts";
import { groupNamed, groupsOn } from "../../groups/groups.ts";
import { consumedTopics, readersOn } from "../../groups/link-readers.ts";
import { modeOf } from "../../modes/modes.ts";

const NONE = -1;

/** Problems come first, then the groups that would have most to read after a move. */
export function byUnread(left: PositionRow, right: PositionRow): number {
  const unread = ({ source, target }: PositionRow): number => Math.max(source.unread ?? 0, target.unread ?? 0);
  const hasProblem = ({ problem }: PositionRow): number => Number(problem !== undefined);
  const byName = left.group === right.group ? left.topic < right.topic : left.group < right.group;
  return hasProblem(right) - hasProblem(left) || unread(right) - unread(left) || (byName ? -1 : 1);
}

/** A row for each group whose positions the link keeps, and each topic that it reads on the serving side. */
export function positionRows({ input, journal }: Assessment, asked: TopicReportRequest): PositionRow[] {
  const { link, pair } = input;
  const { record } = journal;
  if (!record || !modeOf(link).syncsPositions) return [];
  const { topics = ["*"], groups = ["*"] } = asked;
  const [serving, standby] = [sideNamed(pair, record.serving), otherSide(pair, record.serving)];
  const listed = readersOn(serving, link, record).flatMap((it) =>
    it.topics.map((topic) => ({ group: it.group, topic })),
  );
  const replicated = consumedTopics(record).flatMap((topic) =>
    [...(replicatedGroups(serving, topic)?.keys() ?? [])]
      .filter((group) => coveredBy(link.spec.groups, group))
      .map((group) => ({ group, topic })),
  );
  return [...listed, ...replicated]
    .filter(({ group, topic }) => coveredBy(groups, group) && coveredBy(topics, topic))
    .map(({ group, topic }) => {
      const [source, target] = [positionOn(serving, group, topic), positionOn(standby, group, topic)];
      return { group, topic, source, target, problem: problemOf(standby, group, source, target) };
    });
}

function replicatedGroups({ facts }: Side, topic: string): Map<string, ReplicatedGroup> | undefined {
  return facts?.topics.get(topic)?.value?.replication?.groups;
}

function positionOn(side: Side, group: string, topic: string): Position {
  const replicated = replicatedGroups(side, topic)?.get(group);
  if (replicated) return { unread: sum([...replicated.partitions.values()].map(({ backlog }) => backlog)) };
  const bounds = side.facts?.topics.get(topic)?.value?.bounds;
  if (!bounds || !groupsOn(side)) return {};
  const positions = groupNamed(side, group)?.positions;
  const offsets = bounds.map((_, index) => positions?.[partitionId(topic, index)] ?? NONE);
  const unread = bounds.map(({ oldest, end }, index) => Math.max(0, end - Math.max(oldest, offsets[index] ?? NONE)));
  return { unread: sum(unread), offsets };
}

function problemOf(standby: Side, group: string, source: Position, target: Position): string | undefined {
  if (target.unread === undefined) return `Its position on ${standby.name} is not known.`;
  if (groupNamed(standby, group)?.hasMembers) return `It has members on ${standby.name}.`;
  const lacksOne = source.offsets?.some(
    (offset, index) => offset !== NONE && (target.offsets?.[index] ?? NONE) === NONE,
  );
  return lacksOne ? `It lacks a position on ${standby.name}.` : undefined;
}
