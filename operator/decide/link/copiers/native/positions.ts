import type { Replication } from "../../../../../brokers/api/model/replication.ts";
import { unique } from "../../../../../common/collections.ts";
import { listed } from "../../../../../common/text.ts";
import type { Flow, LinkRecord } from "../../../../../pod-contract/link-record.ts";
import type { DecidedCondition } from "../../../model/conditions.ts";
import { condition } from "../../../model/conditions.ts";
import type { PairedLink } from "../../model/input.ts";
import { cursorPairs, isInexact, isUnsafe } from "./alignment.ts";
import { isHistoryInDoubt } from "./history.ts";
import { hasGap, keepsGroups, type NativeTopic, topicNames } from "./topic.ts";

const failing = (message: string): DecidedCondition => condition("FollowingAcks", false, "PositionsFailing", message);

export function describeGroupsInUse({ from, to }: Flow, { linked, groupsInUse }: NativeTopic): string {
  return `${to} has consumers of ${listed(groupsInUse.map(({ name }) => name))} on ${linked.name}, and what they acknowledge is passed over on ${from} too. Stop them, or give them a subscription of another name.`;
}

function describeGaps({ to }: Flow, gaps: NativeTopic[]): string {
  return `${to} lacks what ${listed(topicNames(gaps))} had when this copy began, and a move would skip any of it that is still unconsumed.`;
}

/** The condition FollowingAcks, where the brokers carry the positions. */
export function positionsCondition(
  { link }: PairedLink,
  { flow }: LinkRecord,
  topics: NativeTopic[],
): DecidedCondition {
  if (topics.some(({ source, target }) => !source || !target))
    return condition("FollowingAcks", undefined, "NotReported", "The groups cannot be compared now.");
  const used = topics.find(({ groupsInUse }) => groupsInUse.length > 0);
  if (used) return failing(describeGroupsInUse(flow, used));
  const stale = topics.filter(
    ({ source, target, back, groups }) => !back?.connected || ![source, target].every((it) => keepsGroups(it, groups)),
  );
  if (stale.length > 0)
    return failing(
      `The positions in ${listed(topicNames(stale))} are not kept in step on ${flow.to} yet, which needs its brokers to reach ${flow.from} too.`,
    );
  const gaps = link.spec.from === "attach" ? [] : topics.filter(hasGap);
  if (gaps.length > 0) return failing(`${describeGaps(flow, gaps)} Let every group consume it on ${flow.from}.`);
  const unsettled = topics.filter((it) => it.isRecovering || cursorPairs(it).some(isUnsafe) || isHistoryInDoubt(it));
  if (unsettled.length > 0)
    return failing(`The positions in ${listed(topicNames(unsettled))} are being checked and set on ${flow.to}.`);
  const shared = topics.filter(({ otherPeers }) => otherPeers.length > 0);
  if (shared.length === 0)
    return condition(
      "FollowingAcks",
      true,
      "Following",
      `What is consumed on ${flow.from} is marked consumed on ${flow.to}.`,
    );
  const others = listed(unique(shared.flatMap(({ otherPeers }) => otherPeers)));
  const message = `The positions in ${listed(topicNames(shared))} move only while ${others} copies back too, which cannot be seen from here.`;
  return condition("FollowingAcks", undefined, "OtherClusters", message);
}

/** Whether no group has a longer backlog on the target than on the source. False if any backlog is unknown. */
export function havePositions({ source, target, groups }: NativeTopic): boolean {
  const backlogOf = (of: Replication | undefined, name: string, index: number): number =>
    of?.groups.get(name)?.partitions.get(index)?.backlog ?? Number.NaN;
  return groups.every(({ name, partitions }) =>
    partitions.every((index) => backlogOf(target, name, index) <= backlogOf(source, name, index)),
  );
}

export function caveatsOf({ flow }: LinkRecord, topics: NativeTopic[]): string[] {
  const gaps = topics.filter(hasGap);
  const inexact = topics.filter((it) => it.forth && it.back && it.groups.length > 0 && isInexact(it));
  const rough = `Only the brokers carry the positions in ${listed(topicNames(inexact))}, so even a planned move can repeat records, and a group that was moved back would skip some.`;
  return [...(gaps.length > 0 ? [describeGaps(flow, gaps)] : []), ...(inexact.length > 0 ? [rough] : [])];
}
