import { crc32 } from "node:zlib";
import { type PartitionId, splitPartitionId } from "../brokers/api/model/offsets.ts";
import { memoize } from "../common/memoize.ts";
import { type Flow, partitionsOf, topicIdsOf } from "../pod-contract/link-record.ts";
import {
  cursorsAhead,
  type FlowProgress,
  mergeProgress,
  type PartitionProgress,
  type Snapshot,
} from "../pod-contract/progress.ts";
import type { Orders } from "./orders.ts";

/**
 * The ordinal of the pod that copies a partition. A topic's partitions are dealt round-robin, and adding a topic moves
 * no other topic's. A topic with children in `flow` stays whole, since any of its partitions may feed any of a child's.
 */
export function podOf(partition: PartitionId, replicas: number, flow?: Flow): number {
  const { topic, index } = splitPartitionId(partition);
  return (crc32(topic) + (flow && parentsIn(flow).has(topic) ? 0 : index)) % replicas;
}

const parentsIn = memoize(({ topics }: Flow) => new Set(topics.filter((it) => it.children).map(({ name }) => name)));

/** The checkpoints in `former` that no other pod has taken up. Dropping one early would restart its partition. */
export function awaitingPickUp(
  flow: Flow,
  snapshots: Snapshot[],
  ordinal: number,
  former: Snapshot | undefined,
): FlowProgress {
  if (!former || Object.keys(former.partitions).length + Object.keys(former.recoveries).length === 0)
    return { partitions: {}, recoveries: {} };
  const own = mergeProgress(flow, [former]);
  const others = mergeProgress(
    flow,
    snapshots.filter((snapshot) => snapshot.ordinal !== ordinal),
  );
  return {
    partitions: cursorsAhead(own.partitions, others.partitions),
    recoveries: cursorsAhead(own.recoveries, others.recoveries),
  };
}

/** One pod's part of a flow, and what was journalled of that part when the pod's pipeline started. */
export interface Shard {
  /** The pod's partitions, each with its topic ids. */
  topicIds: Map<PartitionId, string>;
  /** The checkpoints of those partitions, whichever pod wrote them. A partition that is new to the flow has none. */
  resumed: Record<PartitionId, PartitionProgress>;
  /** The cursors of the flow's stranded ranges. */
  recoveries: FlowProgress["recoveries"];
  /**
   * The last snapshot of this ordinal, perhaps written under another number of replicas, with only the partitions that
   * are no longer this pod's.
   */
  former: Snapshot | undefined;
}

export function shardOf({ record: { flow, settings }, snapshots }: Orders, ordinal: number): Shard {
  const all = flow.topics.flatMap((topic) => partitionsOf(topic).map((id) => [id, topicIdsOf(topic)] as const));
  const topicIds = new Map(all.filter(([id]) => podOf(id, settings.replicas, flow) === ordinal));
  const { partitions, recoveries } = mergeProgress(flow, snapshots);
  const former = snapshots.findLast((it) => it.flow === flow.id && it.ordinal === ordinal);
  const givenUp = Object.entries(former?.partitions ?? {}).filter(([id]) => partitions[id] && !topicIds.has(id));
  return {
    topicIds,
    resumed: Object.fromEntries(Object.entries(partitions).filter(([id]) => topicIds.has(id))),
    recoveries,
    former: former && { ...former, partitions: Object.fromEntries(givenUp) },
  };
}
