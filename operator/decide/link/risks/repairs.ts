import type { PartitionId, Span } from "../../../../brokers/api/offsets.ts";
import { groupBy, sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import {
  type Flow,
  type FlowTopic,
  type LinkRecord,
  partitionsOf,
  type Stranded,
  type Totals,
} from "../../../../pod-contract/link-record.ts";
import type { Cursor, FlowProgress } from "../../../../pod-contract/progress.ts";
import { isRepairOwed } from "../../../../pod-contract/repair-state.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../input.ts";
import type { ReversalInput } from "../reversal/reverse.ts";
import { isWaived, type Risk } from "./risk.ts";

/**
 * The new flow, with the partitions of this compacted topic that a turn leaves in doubt. Only a drain with nothing owed
 * shows that the sides agree: after a forced move, the old flow's last seconds are in no journal.
 */
export function withDivergence(seen: ReversalInput, flow: Flow, name: string, stranded: Stranded[]): Flow {
  const { record, progress, listsStranded } = seen;
  const topic = flow.topics.find((it) => it.name === name);
  if (!listsStranded || topic?.deleteRetentionMs === undefined) return flow;
  const old = record.flow;
  const drains = progress.snapshots.filter(({ drained }) => drained === record.epoch);
  const wasDrained = drains.length >= record.settings.replicas && flow.from === old.to;
  // The side that now serves kept keys that were purged from the other.
  const keptPurged = record.purges?.some((it) => it.topic === name) ?? false;
  const ranges = groupBy(stranded, ({ partition }) => partition);
  const diverged: Record<PartitionId, Span[]> = { ...flow.diverged };
  for (const id of partitionsOf(topic)) {
    const checkpoint = progress.partitions[id];
    const wasOwed = isRepairOwed(old, id, checkpoint) || (checkpoint?.standby.unreplicated.length ?? 0) > 0;
    if (wasDrained && !keptPurged && !wasOwed && !ranges.has(id)) continue;
    const unrepaired = wasOwed && topic.earlier && flow.to === old.to ? (old.diverged?.[id] ?? []) : [];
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
export function owedRepairs(flow: Flow, { partitions }: FlowProgress): FlowTopic[] {
  return flow.topics.filter(
    (topic) =>
      topic.deleteRetentionMs !== undefined && partitionsOf(topic).some((id) => isRepairOwed(flow, id, partitions[id])),
  );
}

/** The totals of repairs and of records without a key, with these cursors' added. Each is absent while it is zero. */
export function compactionCounts(totals: Totals, cursors: Cursor[]): Pick<Totals, "repaired" | "keyless"> {
  const repaired = (totals.repaired ?? 0) + sum(cursors.map((it) => it.repaired ?? 0));
  const keyless = (totals.keyless ?? 0) + sum(cursors.map((it) => it.keyless?.count ?? 0));
  return { ...(repaired > 0 && { repaired }), ...(keyless > 0 && { keyless }) };
}

export function repairRisks(seen: PairedLink, record: LinkRecord): Risk[] {
  const { flow, sealedBy } = record;
  // Nothing can be appended to an archive out of turn.
  if (sealedBy !== undefined || sideNamed(seen.pair, flow.to).broker?.traits.copying !== "pods") return [];
  return owedRepairs(flow, flowProgress(seen, record)).map(({ name }) => ({
    reason: "RepairOwed",
    subject: name,
    message: `Keys of the compacted topic ${name} may have other values on ${flow.to} than on ${flow.from}. The link compares the two and repairs ${flow.to} once it has caught up; keep it running.`,
  }));
}

/** A drain can pass over a gap itself, after the move's checks. */
export function awaitsRepair(seen: PairedLink, record: LinkRecord): boolean {
  return repairRisks(seen, record).some((risk) => !isWaived(seen.plan, risk));
}

/** A compacted topic takes no record without a key, so those exist only on the source until its cleaner drops them. */
export function keylessRisks(seen: PairedLink, record: LinkRecord): Risk[] {
  const { flow, sealedBy } = record;
  if (sealedBy !== undefined) return [];
  const { partitions } = flowProgress(seen, record);
  return flow.topics.flatMap((topic) => {
    const unread = topic.compacted ? partitionsOf(topic).filter((id) => partitions[id]?.keylessUnread) : [];
    if (unread.length === 0) return [];
    const records = counted(sum(unread.map((id) => partitions[id]?.keyless?.count ?? 0)), "record");
    const message = `${topic.name} is compacted, so ${flow.to} cannot take its ${records} without a key, and a group has not read past them on ${flow.from}. Let it catch up.`;
    return [{ reason: "KeylessRecords", subject: topic.name, message }];
  });
}
