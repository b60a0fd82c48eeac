import { METADATA, REASSIGN } from "../wire/apis.ts";
import type { KafkaClient } from "../wire/client.ts";
import { check } from "../wire/errors.ts";
import { controllerOf } from "./everywhere.ts";

/** As many as outlast the loss of one broker under the usual `min.insync.replicas` of 2. */
export const JOURNAL_REPLICAS = 3;
const TIMEOUT_MS = 4000;

interface Candidate {
  nodeId: number;
  rack?: string | null | undefined;
}

/** `replicas`, followed by as many of `brokers` as a journal lacks. Those in racks that it is not in come first. */
export function widened(replicas: readonly number[], brokers: readonly Candidate[]): number[] {
  const chosen = [...replicas];
  while (chosen.length < JOURNAL_REPLICAS) {
    const racks = brokers.filter(({ nodeId }) => chosen.includes(nodeId)).map(({ rack }) => rack);
    const free = brokers.filter(({ nodeId }) => !chosen.includes(nodeId));
    const next = free.find(({ rack }) => !racks.includes(rack)) ?? free[0];
    if (!next) break;
    chosen.push(next.nodeId);
  }
  return chosen;
}

/** A journal that was made while few brokers were up gets more replicas. None is ever taken away. */
export async function addReplicas(client: KafkaClient, name: string): Promise<void> {
  const { brokers, topics } = await client.anyBroker((session) => session.call(METADATA, [name], false, false));
  const current = topics[0]?.partitions[0]?.replicaNodes ?? [];
  const replicas = widened(current, brokers);
  if (current.length === 0 || replicas.length === current.length) return;
  const controller = client.session(await controllerOf(client));
  const reply = await controller.call(REASSIGN, TIMEOUT_MS, true, [
    { name, partitions: [{ partitionIndex: 0, replicas }] },
  ]);
  check([reply, ...reply.responses.flatMap(({ partitions }) => partitions)], `add replicas to ${name}`);
}
