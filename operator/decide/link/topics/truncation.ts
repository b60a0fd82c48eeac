// Finds the logs that have lost records which a flow had read or written, as after an unclean election.
import {
  cutBelow,
  firstMissingVersion,
  type LogMark,
  type LogVersions,
} from "../../../../brokers/api/model/log-versions.ts";
import { type Offsets, type PartitionId, partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { howToAccept } from "./identity.ts";

/** One side of a linked topic. */
export interface LinkedLog {
  flow: Flow;
  progress: FlowProgress;
  linked: FlowTopic;
  role: "Source" | "Target";
  facts: BrokerFacts;
}

function topicOf({ linked, role, facts }: LinkedLog): Topic | undefined {
  const topic = facts.topics.get(linked.name)?.value;
  return topic?.id === (role === "Source" ? linked.sourceId : linked.targetId) ? topic : undefined;
}

function markOf({ flow, progress, linked, role }: LinkedLog, index: number): LogMark | undefined {
  const id = partitionId(linked.name, index);
  const checkpoint = progress.partitions[id];
  if (role === "Target") return checkpoint?.standby.mark;
  const version = checkpoint ? checkpoint.logVersion : linked.startVersions?.[index];
  const offset = checkpoint ? checkpoint.next : flow.sourceStartOffsets[id];
  return version === undefined || offset === undefined ? undefined : { version, offset };
}

function cutOf(log: LinkedLog, index: number, versions: LogVersions): number | undefined {
  const { progress, linked, role } = log;
  const mark = markOf(log, index);
  const cut = mark && cutBelow(mark, versions);
  // Compaction can remove a whole version, so on a compacted topic a missing one is no proof by itself.
  if (role === "Target" || (cut === undefined && linked.compacted)) return cut;
  const starts = progress.partitions[partitionId(linked.name, index)]?.versionStarts ?? [];
  const missingFrom = firstMissingVersion(starts, versions);
  return missingFrom === undefined ? cut : Math.min(missingFrom, cut ?? missingFrom);
}

/**
 * By partition, the offset from which the log has lost records, whatever it has taken since. Where a version ended
 * stays true, so this holds even if the checkpoints are newer than the facts.
 */
export function cutsOf(log: LinkedLog): Offsets {
  const cuts: Offsets = {};
  topicOf(log)?.logVersions?.forEach((versions, index) => {
    const cut = versions.ended.length > 0 ? cutOf(log, index, versions) : undefined;
    if (cut !== undefined) cuts[partitionId(log.linked.name, index)] = cut;
  });
  return cuts;
}

/** The partitions that end before their checkpoints. That shows a loss only if the facts are the newer of the two. */
export function endingShort(log: LinkedLog): PartitionId[] {
  return (topicOf(log)?.bounds ?? []).flatMap(({ end, hiddenEnd = end }, index) => {
    const id = partitionId(log.linked.name, index);
    const checkpoint = log.progress.partitions[id];
    const reached = log.role === "Source" ? checkpoint?.next : checkpoint?.standby.checked;
    return reached !== undefined && hiddenEnd < reached ? [id] : [];
  });
}

/** `truncated` are the partitions of `log`, which is on the cluster `on`, that have lost records. */
export function truncationProblem(
  { linked, role }: LinkedLog,
  on: string,
  truncated: PartitionId[],
): Outcome | undefined {
  const [id] = truncated;
  if (id === undefined) return undefined;
  return stalled(`${role}Replaced`, `${id} on ${on} has lost records that had been copied. ${howToAccept(linked)}`);
}
