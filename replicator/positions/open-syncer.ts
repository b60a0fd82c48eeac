import type { PositionSyncer } from "../../brokers/api/pipe/position-sync.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { mapValues } from "../../common/collections.ts";
import type { FlowCopies } from "../copy/flow-copies.ts";
import type { Run } from "../run/run.ts";
import type { Shard } from "../sharding.ts";

/** Undefined unless the target is a standby, since only there do consumers take over from the source's. */
export function openPositionSyncer(
  run: Run,
  { source, sink }: { source: Source; sink: Sink },
  { former }: Shard,
  { partitions }: FlowCopies,
): PositionSyncer | undefined {
  const { mode, flow, settings } = run.record;
  if (mode !== undefined) return undefined;
  return sink.positionSyncer?.(source, {
    partitions: mapValues(partitions, ({ first }) => first),
    sourceStartOffsets: flow.sourceStartOffsets,
    targetStartOffsets: flow.targetStartOffsets,
    driverState: former?.driverState,
    groups: settings.groups,
    isStandbyFenced: () => run.record.settings.standbyFenced === true,
  });
}
