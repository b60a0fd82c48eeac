import type { PartitionId, Span } from "../../../../brokers/api/model/offsets.ts";
import { groupBy, sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import {
  type Flow,
  type FlowTopic,
  type LinkRecord,
  partitionsOf,
  type Stranded,
} from "../../../../pod-contract/link-record.ts";
import { type FlowProgress, isDrained, type Snapshot } from "../../../../pod-contract/progress.ts";
import { isRepairPending } from "../../../../pod-contract/repair-state.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { isWaived, type Risk } from "../model/risk.ts";

/** The flow that a reversal is about to replace. */
interface EndingFlow {
  record: LinkRecord;
  progress: FlowProgress & { snapshots: Snapshot[] };
  /** False where no replicator copies, and so none repairs. */
  listsStranded: boolean;
}

/**
 * The new flow, with the partitions of this compacted topic whose values may differ between the sides after a reversal.
 * Only a drain with nothing pending shows that the sides agree: after a forced move, the old flow's last seconds are in
 * no journal.
 */
export function withDivergence(ending: EndingFlow, flow: Flow, name: string, stranded: Stranded[]): Flow {
  const { record, progress, listsStranded } = ending;
  const topic = flow.topics.find((it) => it.name === name);
  if (!listsStranded || topic?.deleteRetentionMs === undefined) return flow;
  const old = record.flow;
  const wasDrained = flow.from === old.to && isDrained(progress.snapshots, record.epoch, record.settings.replicas);
  // The side that now serves kept keys that were purged from the other.
  const keptPurged = record.purges?.some((it) => it.topic === name) ?? false;
  const ranges = groupBy(stranded, ({ partition }) => partition);
  const diverged: Record<PartitionId, Span[]> = { ...flow.diverged };
  for (const id of partitionsOf(topic)) {
    const checkpoint = progress.partitions[id];
    const wasPending = isRepairPending(old, id, checkpoint) || (checkpoint?.standby.unreplicated.length ?? 0) > 0;
    const sidesAgree = wasDrained && !keptPurged && !wasPending && !ranges.has(id);
    if (sidesAgree) continue;
    // The old flow's spans are offsets on its target, so they still apply only if that side is the target again.
    const hasSameTarget = topic.earlier !== undefined && flow.to === old.to;
    const unrepaired = wasPending && hasSameTarget ? (old.diverged?.[id] ?? []) : [];
    diverged[id] = [...unrepaired, ...(ranges.get(id) ?? []).map(({ from, to }) => ({ from, to }))];
  }
  const drainedAtMs = wasDrained && topic.earlier ? drainSeenAtMs(topic, progress) : undefined;
  return {
    ...flow,
    topics: flow.topics.map((it) => (it === topic && drainedAtMs !== undefined ? { ...it, drainedAtMs } : it)),
    ...(Object.keys(diverged).length > 0 && { diverged }),
  };
}

function drainSeenAtMs(topic: FlowTopic, { partitions }: FlowProgress): number | undefined {
  const times = partitionsOf(topic).flatMap((id) => partitions[id]?.repair?.drainSeenAtMs ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** The compacted topics whose keys may have other values on the flow's target than on its source. */
export function pendingRepairs(flow: Flow, { partitions }: FlowProgress): FlowTopic[] {
  return flow.topics.filter(
    (topic) =>
      topic.deleteRetentionMs !== undefined &&
      partitionsOf(topic).some((id) => isRepairPending(flow, id, partitions[id])),
  );
}

export function repairRisks(input: PairedLink, record: LinkRecord): Risk[] {
  const { flow } = record;
  const traits = sideNamed(input.pair, flow.to).broker?.traits;
  // An archive keeps the source's offsets, so no repair can be appended to it.
  const takesRepairs = traits?.usesReplicatorPods && traits.servesApplications;
  if (isSealed(record) || !takesRepairs) return [];
  return pendingRepairs(flow, flowProgress(input, record)).map(({ name }) => ({
    reason: "RepairOwed",
    subject: name,
    message: `Keys of the compacted topic ${name} may have other values on ${flow.to} than on ${flow.from}. The link compares the two and repairs ${flow.to} once it has caught up; keep it running.`,
  }));
}

/**
 * Whether a drain must wait for a repair. The drain itself can pass over a gap that calls for one, after the move's
 * checks.
 */
export function awaitsRepair(input: PairedLink, record: LinkRecord): boolean {
  return repairRisks(input, record).some((risk) => !isWaived(input.goal, risk));
}

/**
 * The compacted topics with records that a group has yet to read and the target lacks. A compacted topic takes no
 * record without a key, so such records exist only on the source, until its cleaner drops them.
 */
export function keylessRisks(input: PairedLink, record: LinkRecord): Risk[] {
  const { flow } = record;
  if (isSealed(record)) return [];
  const { partitions } = flowProgress(input, record);
  return flow.topics.flatMap((topic) => {
    const unread = topic.compacted ? partitionsOf(topic).filter((id) => partitions[id]?.keylessUnread) : [];
    if (unread.length === 0) return [];
    const records = counted(sum(unread.map((id) => partitions[id]?.keyless?.count ?? 0)), "record");
    const message = `${topic.name} is compacted, so ${flow.to} cannot take its ${records} without a key, and a group has not read past them on ${flow.from}. Let it catch up.`;
    return [{ reason: "KeylessRecords", subject: topic.name, message }];
  });
}
