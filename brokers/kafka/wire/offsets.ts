import { getOrCreate } from "../../../common/collections.ts";
import type { Address, Bounds } from "../../broker.ts";
import { BrokerError } from "../../errors.ts";
import { type Offsets, type PartitionId, partitionId } from "../../offsets.ts";
import { LIST_OFFSETS } from "./apis.ts";
import type { KafkaClient } from "./client.ts";
import { kafkaError } from "./errors.ts";
import { nameOf, type TopicLayout } from "./layout.ts";

/** `stable` is the end, or the start of the oldest open transaction. */
const QUERIES = {
  oldest: { timestamp: -2n, isolation: 0 },
  end: { timestamp: -1n, isolation: 0 },
  stable: { timestamp: -1n, isolation: 1 },
};

interface Listed {
  offsets: Offsets;
  /** By topic, why one of its partitions is missing. */
  failures: Map<string, unknown>;
}

/** One request to each leader. */
export async function listOffsets(
  client: KafkaClient,
  topics: readonly TopicLayout[],
  which: keyof typeof QUERIES,
): Promise<Listed> {
  const { timestamp, isolation } = QUERIES[which];
  const listed: Listed = { offsets: {}, failures: new Map() };
  const byLeader = new Map<string, { leader: Address; indexes: Map<string, number[]> }>();
  for (const { name, leaders } of topics) {
    for (const [index, leader] of leaders.entries()) {
      if (!leader) listed.failures.set(name, new BrokerError("unavailable", `${name}/${index} has no leader.`));
      else {
        const { indexes } = getOrCreate(byLeader, nameOf(leader), () => ({ leader, indexes: new Map() }));
        getOrCreate(indexes, name, (): number[] => []).push(index);
      }
    }
  }
  const ask = async (leader: Address, indexes: Map<string, number[]>): Promise<void> => {
    const asked = [...indexes].map(([name, all]) => ({
      name,
      partitions: all.map((partitionIndex) => ({ partitionIndex, currentLeaderEpoch: -1, timestamp })),
    }));
    for (const { name, partitions } of (await client.session(leader).call(LIST_OFFSETS, -1, isolation, asked)).topics) {
      for (const { partitionIndex, errorCode, offset } of partitions) {
        const id = partitionId(name, partitionIndex);
        if (errorCode === 0) listed.offsets[id] = Number(offset);
        else listed.failures.set(name, kafkaError(errorCode, `list the offsets of ${id}`));
      }
    }
  };
  await Promise.all(
    [...byLeader.values()].map(({ leader, indexes }) =>
      ask(leader, indexes).catch((error: unknown) => {
        for (const name of indexes.keys()) listed.failures.set(name, error);
      }),
    ),
  );
  if (listed.failures.size > 0) client.forgetLayout();
  return listed;
}

/** The bounds of the topics that could be read, and why the others could not. */
export async function listBounds(
  client: KafkaClient,
  topics: readonly TopicLayout[],
): Promise<{ bounds: Record<PartitionId, Bounds>; failures: Map<string, unknown> }> {
  const [oldest, end] = await Promise.all([listOffsets(client, topics, "oldest"), listOffsets(client, topics, "end")]);
  const bounds = Object.entries(end.offsets).map(([id, at]) => [id, { oldest: oldest.offsets[id] ?? 0, end: at }]);
  return { bounds: Object.fromEntries(bounds), failures: new Map([...oldest.failures, ...end.failures]) };
}

/** Throws the first failure, if there is one. */
export function whole<T extends { failures: Map<string, unknown> }>(listed: T): T {
  for (const failure of listed.failures.values()) throw failure;
  return listed;
}
