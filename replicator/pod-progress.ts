import type { Offsets, PartitionId, Span } from "../brokers/api/model/offsets.ts";

/** How far a pod has got, for the jobs that must not run ahead of copying and recovery. Each call gives the present. */
export interface PodProgress {
  /** The pod's own partitions. */
  own: readonly PartitionId[];
  /** The checkpoints of the whole flow: the pod's own as they are now, and the other pods' as journalled. */
  copied(): Offsets;
  /** The stranded records on the pod's partitions of the target that are not recovered yet. */
  unrecovered(): Record<PartitionId, Span[]>;
}
