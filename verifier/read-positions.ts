import { isDivertedTopic } from "../brokers/api/model/diverted-topics.ts";
import type { PartitionId } from "../brokers/api/model/offsets.ts";
import { getOrCreate } from "../common/collections.ts";
import { listed, messageOf } from "../common/text.ts";
import type { VerifierOrders } from "../pod-contract/verification.ts";
import type { Cluster } from "./logs/partition-log.ts";
import type { Both } from "./logs/sides.ts";
import type { GroupPositions } from "./positions.ts";

export interface Positions {
  byPartition: Map<PartitionId, GroupPositions[]>;
  /** Why some or all of the positions could not be read. */
  problem?: string | undefined;
}

/** Reads the source's positions, lets the link sync them during `settle`, and reads the target's and the source's. */
export async function readPositions(
  { groups, expectedGroups, topics }: VerifierOrders,
  { source, target }: Both<Cluster>,
  settle: () => Promise<void>,
): Promise<Positions> {
  const byPartition = new Map<PartitionId, GroupPositions[]>();
  if (groups.length === 0) return { byPartition };
  const names = new Set(topics.map(({ name }) => name).filter((name) => !isDivertedTopic(name)));
  try {
    const first = await source.reader.positions(groups, names);
    if ([...first.values()].some((offsets) => Object.keys(offsets).length > 0)) await settle();
    const onTarget = await target.reader.positions(groups, names);
    const last = await source.reader.positions(groups, names);
    for (const [group, offsets] of first) {
      for (const [id, before] of Object.entries(offsets)) {
        const after = last.get(group)?.[id];
        if (after === undefined) continue;
        const positions = { group, before, onTarget: onTarget.get(group)?.[id], after };
        getOrCreate(byPartition, id, (): GroupPositions[] => []).push(positions);
      }
    }
    const hidden = expectedGroups.filter((group) => !first.has(group));
    const problem = `${source.name} did not list group ${listed(hidden)}. Unless that was just deleted, let the login describe it.`;
    return { byPartition, problem: hidden.length > 0 ? problem : undefined };
  } catch (error) {
    return { byPartition, problem: messageOf(error) };
  }
}
