import { crc32 } from "node:zlib";
import { type PartitionId, splitPartitionId } from "../brokers/api/offsets.ts";
import type { Flow } from "../pod-contract/link-record.ts";
import { cursorsAhead, type FlowProgress, mergeProgress, type Snapshot } from "../pod-contract/progress.ts";

/** A topic's partitions go round the pods in turn. Adding a topic moves none of the others. */
export function podOf(partition: PartitionId, replicas: number): number {
  const { topic, index } = splitPartitionId(partition);
  return (crc32(topic) + index) % replicas;
}

/** The checkpoints in `former` that no other pod has taken up. Dropping one early would restart its partition. */
export function awaitingPickUp(
  flow: Flow,
  snapshots: Snapshot[],
  ordinal: number,
  former: Snapshot | undefined,
): FlowProgress {
  const own = mergeProgress(flow, former ? [former] : []);
  const others = mergeProgress(
    flow,
    snapshots.filter((snapshot) => snapshot.ordinal !== ordinal),
  );
  return {
    partitions: cursorsAhead(own.partitions, others.partitions),
    recoveries: cursorsAhead(own.recoveries, others.recoveries),
  };
}
