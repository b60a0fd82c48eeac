import type { Replication } from "../../../../../brokers/api/model/replication.ts";
import { unique } from "../../../../../common/collections.ts";
import { listed } from "../../../../../common/text.ts";
import type { Flow, LinkRecord } from "../../../../../pod-contract/link-record.ts";
import type { DecidedCondition } from "../../../model/conditions.ts";
import { condition } from "../../../model/conditions.ts";
import type { PairedLink } from "../../input.ts";
import { cursorPairs, isInexact, isUnsafe } from "./alignment.ts";
import { isHistoryInDoubt } from "./history.ts";
import { hasGap, keepsGroups, type Mirrored, topicNames } from "./mirrored.ts";

const failing = (message: string): DecidedCondition => condition("FollowingAcks", false, "PositionsFailing", message);

export function describeOccupied({ from, to }: Flow, { pinned, occupied }: Mirrored): string {
  return `${to} has consumers of ${listed(occupied.map(({ name }) => name))} on ${pinned.name}, and what they acknowledge is passed over on ${from} too. Stop them, or give them a subscription of another name.`;
}

function describeGaps({ to }: Flow, gaps: Mirrored[]): string {
  return `${to} lacks what ${listed(topicNames(gaps))} held when this copy began, and a move would skip any of it that is still unconsumed.`;
}

/** `FollowingAcks`, where the brokers carry the positions. */
export function positionsCondition({ link }: PairedLink, { flow }: LinkRecord, topics: Mirrored[]): DecidedCondition {
  if (topics.some(({ source, target }) => !source || !target))
    return condition("FollowingAcks", undefined, "NotReported", "The groups cannot be compared now.");
  const used = topics.find(({ occupied }) => occupied.length > 0);
  if (used) return failing(describeOccupied(flow, used));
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
  const shared = topics.filter(({ thirds }) => thirds.length > 0);
  if (shared.length === 0)
    return condition(
      "FollowingAcks",
      true,
      "Following",
      `What is consumed on ${flow.from} is marked consumed on ${flow.to}.`,
    );
  const others = listed(unique(shared.flatMap(({ thirds }) => thirds)));
  const message = `The positions in ${listed(topicNames(shared))} move only while ${others} copies back too, which cannot be input from here.`;
  return condition("FollowingAcks", undefined, "OtherClusters", message);
}

export function havePositions({ source, target, groups }: Mirrored): boolean {
  const backlogOf = (of: Replication | undefined, name: string, index: number): number =>
    of?.groups.get(name)?.partitions.get(index)?.backlog ?? Number.NaN;
  return groups.every(({ name, partitions }) =>
    partitions.every((index) => backlogOf(target, name, index) <= backlogOf(source, name, index)),
  );
}

export function caveatsOf({ flow }: LinkRecord, topics: Mirrored[]): string[] {
  const gaps = topics.filter(hasGap);
  const inexact = topics.filter((it) => it.forth && it.back && it.groups.length > 0 && isInexact(it));
  const rough = `Only the brokers carry the positions in ${listed(topicNames(inexact))}, so even a planned move can repeat records, and a group that was moved back would skip some.`;
  return [...(gaps.length > 0 ? [describeGaps(flow, gaps)] : []), ...(inexact.length > 0 ? [rough] : [])];
}
