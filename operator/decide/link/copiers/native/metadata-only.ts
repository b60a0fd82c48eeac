import type { AlignOrder } from "../../../../../brokers/api/native.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import type { Action } from "../../../model/decision.ts";
import { sideNamed } from "../../../model/side.ts";
import type { Copier } from "../../model/copier.ts";
import type { PairedLink } from "../../model/input.ts";
import type { Risk } from "../../model/risk.ts";
import { nothing } from "../none/copier.ts";
import { groupsLeftOut } from "./risks.ts";
import { type NativeTopic, nativeTopics, ownName } from "./topic.ts";

function missingOnTarget(
  input: PairedLink,
  record: LinkRecord,
  { linked, source, target, isComparable }: NativeTopic,
): AlignOrder[] {
  if (!isComparable || !source) return [];
  return [...source.groups].flatMap(([group, { partitions }]): AlignOrder[] => {
    const missing = [...partitions.keys()].filter((index) => !target?.groups.get(group)?.partitions.has(index));
    if (missing.length === 0 || !coveredBy(input.link.spec.groups, group)) return [];
    const peer = ownName(sideNamed(input.pair, record.flow.from));
    const atStart = missing.map((index) => ({ index, position: "start" as const }));
    return [{ kind: "align", topic: linked.name, peer, group, partitions: atStart, ownRecords: "uncopied" }];
  });
}

function makeMissingGroups(input: PairedLink, record: LinkRecord): Action[] {
  return nativeTopics(input, record)
    .flatMap((topic) => missingOnTarget(input, record, topic))
    .map((order) => ({ do: "upkeep", on: record.flow.to, order }));
}

function missingGroupRisks(input: PairedLink, record: LinkRecord): Risk[] {
  const { flow } = record;
  return (isSealed(record) ? [] : nativeTopics(input, record)).flatMap((topic) => [
    ...groupsLeftOut(input, flow, topic),
    ...missingOnTarget(input, record, topic).map(
      ({ group }): Risk => ({
        reason: "PositionMissing",
        subject: group,
        message: `${group} has no position in ${topic.linked.name} on ${flow.to} yet. Wait for the link to make it.`,
      }),
    ),
  ]);
}

/**
 * The copier of a metadata-only link between brokers on which a group belongs to its topic. It creates the source's
 * groups on the target. A group that its consumer created there would start at the end, and skip what was written
 * between the move and that consumer's start.
 */
export const nativeMetadataOnly: Copier = {
  ...nothing,
  start: makeMissingGroups,
  report: (input, record, problems) => ({
    ...nothing.report(input, record, problems),
    risks: missingGroupRisks(input, record),
  }),
};
