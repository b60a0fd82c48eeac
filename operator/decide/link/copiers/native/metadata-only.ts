import type { AlignOrder } from "../../../../../brokers/api/native.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import type { Action } from "../../../model/decision.ts";
import { sideNamed } from "../../../model/side.ts";
import type { PairedLink } from "../../input.ts";
import type { Risk } from "../../risks/risk.ts";
import type { Copier } from "../copier.ts";
import { nothing } from "../nothing.ts";
import { type Mirrored, mirrored, ownName } from "./mirrored.ts";
import { groupsLeftOut } from "./risks.ts";

function missingOnTarget(input: PairedLink, record: LinkRecord, { pinned, source, target, isComparable }: Mirrored) {
  return [...((isComparable && source?.groups) || [])].flatMap(([group, { partitions }]): AlignOrder[] => {
    const missing = [...partitions.keys()].filter((index) => !target?.groups.get(group)?.partitions.has(index));
    if (missing.length === 0 || !coveredBy(input.link.spec.groups, group)) return [];
    const peer = ownName(sideNamed(input.pair, record.flow.from));
    const atStart = missing.map((index) => ({ index, position: "start" as const }));
    return [{ kind: "align", topic: pinned.name, peer, group, partitions: atStart, ownRecords: "uncopied" }];
  });
}

function makeMissingGroups(input: PairedLink, record: LinkRecord): Action[] {
  return mirrored(input, record)
    .flatMap((topic) => missingOnTarget(input, record, topic))
    .map((order) => ({ do: "upkeep", on: record.flow.to, order }));
}

function missingGroupRisks(input: PairedLink, record: LinkRecord): Risk[] {
  const { flow } = record;
  return (isSealed(record) ? [] : mirrored(input, record)).flatMap((topic) => [
    ...groupsLeftOut(input, flow, topic),
    ...missingOnTarget(input, record, topic).map(
      ({ group }): Risk => ({
        reason: "PositionMissing",
        subject: group,
        message: `${group} has no position in ${topic.pinned.name} on ${flow.to} yet. Wait for the link to make it.`,
      }),
    ),
  ]);
}

/**
 * Copies no records, between brokers on which a group belongs to its topic. A group that is first made by its consumer
 * starts at the end there, and would skip what was written between a move and its joining.
 */
export const nativeMetadataOnly: Copier = {
  ...nothing,
  start: makeMissingGroups,
  report: (input, record, problems) => ({
    ...nothing.report(input, record, problems),
    risks: missingGroupRisks(input, record),
  }),
};
