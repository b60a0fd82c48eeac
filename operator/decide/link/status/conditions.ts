import { formatDuration, parseDuration } from "../../../../common/duration.ts";
import { listed } from "../../../../common/text.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Finding, Outcome } from "../../model/conditions.ts";
import { sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../input.ts";
import { missedDeletions } from "../risks/missed-deletions.ts";
import { repairRisks } from "../risks/repairs.ts";

export type Verdict = [holds: boolean | undefined, reason: string, message: string];

export function findingsOf(verdicts: Record<string, Verdict>): Finding[] {
  return Object.entries(verdicts).map(([type, [holds, reason, message]]) => ({ type, holds, reason, message }));
}

export function recoveryPointVerdict(input: PairedLink, lagSeconds: number | undefined): Verdict {
  const objective = input.link.spec.recoveryPointObjective;
  if (lagSeconds === undefined) return [undefined, "LagUnknown", "The lag cannot be measured."];
  if (lagSeconds * 1000 <= parseDuration(objective))
    return [true, "WithinObjective", `The lag is within ${objective}.`];
  return [false, "Lagging", `The lag is ${formatDuration(lagSeconds * 1000)}, over the objective of ${objective}.`];
}

export function topicsVerdict(input: PairedLink, record: LinkRecord, [problem]: Outcome[]): Verdict {
  if (problem) return [false, problem.reason, problem.message];
  if (isSealed(record) || input.pair.some(({ facts }) => !facts))
    return [undefined, "NotCompared", "The topics cannot be compared now."];
  const [owed] = repairRisks(input, record);
  if (owed) return [false, owed.reason, owed.message];
  const undeleted = missedDeletions(input, record);
  if (undeleted) return [false, "DeletionsMissed", undeleted];
  const replicas = (side: string, name: string) =>
    sideNamed(input.pair, side).facts?.topics.get(name)?.value?.replicas ?? 0;
  const { from, to, topics } = record.flow;
  const single = topics.map(({ name }) => name).filter((it) => replicas(to, it) === 1 && replicas(from, it) > 1);
  if (single.length > 0) {
    const message = `${to} keeps one replica of ${listed(single)}, and ${from} more. Add replicas on ${to} by reassigning the partitions, and raise its default replication factor for later topics.`;
    return [false, "TargetNotReplicated", message];
  }
  if (sideNamed(input.pair, record.flow.to).facts?.info.cannotManage?.settings)
    return [
      undefined,
      "NotCompared",
      `Partitions match. Settings cannot be changed on ${record.flow.to}; set them there yourself.`,
    ];
  const hidden = sideNamed(input.pair, record.flow.from).facts?.info.hiddenSettings ?? [];
  const caveat =
    hidden.length > 0
      ? ` ${record.flow.from} does not reveal a topic's ${listed(hidden)}; set that on ${record.flow.to} yourself.`
      : "";
  return [true, "InSync", `Partitions and settings match.${caveat}`];
}
