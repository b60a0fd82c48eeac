import { splitPartitionId } from "../../brokers/api/model/offsets.ts";
import { type PositionSyncer, standbyStateOf } from "../../brokers/api/pipe/position-sync.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import type { FlowCopies, FlowCopy } from "../copy/flow-copies.ts";
import type { Run } from "../run/run.ts";
import type { Shard } from "../sharding.ts";

/**
 * Undefined unless the target is a standby, or an archive of a source with groups. `replaced` is
 * the syncer from before the pod's topics changed.
 */
export function openPositionSyncer(
  run: Run,
  { source, sink }: { source: Source; sink: Sink },
  { former }: Shard,
  { partitions }: FlowCopies,
  replaced: { positionSyncer: PositionSyncer | undefined; copies: ReadonlySet<FlowCopy> } | undefined,
): PositionSyncer | undefined {
  const { mode, flow, settings } = run.record;
  const archivesGroups = sink.gathering !== undefined && source.availablePositions !== undefined;
  if (mode !== undefined && !archivesGroups) return undefined;
  const inheritances = new Map(flow.topics.map(({ name, inheritance }) => [name, inheritance]));
  const starts = Array.from(partitions, ([id, it]) => {
    const state = replaced?.copies.has(it) ? replaced.positionSyncer?.state(id) : undefined;
    const { topic, index } = splitPartitionId(id);
    const inheritance = inheritances.get(topic)?.[index] ?? undefined;
    return [id, { next: it.copy.next, standby: state ? standbyStateOf(state) : it.first.standby, inheritance }];
  });
  return sink.positionSyncer?.(source, {
    partitions: Object.fromEntries(starts),
    sourceStartOffsets: flow.sourceStartOffsets,
    targetStartOffsets: flow.targetStartOffsets,
    driverState: former?.driverState,
    groups: settings.groups,
    isStandbyFenced: () => run.record.settings.standbyFenced === true,
  });
}
