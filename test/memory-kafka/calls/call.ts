import type { Api, Versions } from "../../../brokers/kafka/protocol/api.ts";
import type { Clock } from "../../../common/clock.ts";
import { Refusal } from "../refusal.ts";
import type { Operation } from "../state/acls.ts";
import { type BrokerNode, coordinatorOf } from "../state/brokers.ts";
import type { ClusterState } from "../state/cluster-state.ts";
import type { Partition } from "../state/topics.ts";
import type { Log } from "../storage/log.ts";

/** Who asks, and whom. */
export interface Caller {
  state: ClusterState;
  broker: BrokerNode;
  user: string;
}

/** How brokers answer one version of one call. A reply shares no object with the cluster's state. */
export interface Served {
  api: Pick<Api<never, unknown>, "key" | "version">;
  answer(caller: Caller, ...args: unknown[]): unknown;
}

/** Serves the version that the driver prefers. */
export function serve<Args extends unknown[], Reply>(
  [api]: Versions<Args, Reply>,
  answer: NoInfer<(caller: Caller, ...args: Args) => Reply | Promise<Reply>>,
): Served {
  return { api, answer: answer as Served["answer"] };
}

export const UNTHROTTLED = { throttleTimeMs: 0 };
/** What Kafka gives for the authorized operations when they were not asked for. */
export const NOT_ASKED = -(2 ** 31);

/** Throws unless the user may do this to the partition, and the broker that is asked leads it. */
export function ledPartition(caller: Caller, operation: Operation, topic: string, index: number): Partition {
  caller.state.acls.require(caller.user, operation, "TOPIC", topic);
  const partition = caller.state.topics.partition(topic, index);
  if (partition.leader !== caller.broker) throw new Refusal("NOT_LEADER_OR_FOLLOWER");
  return partition;
}

export function checkLeaderEpoch({ leaderEpoch }: Log, expected = -1): void {
  if (expected >= 0 && expected !== leaderEpoch)
    throw new Refusal(expected < leaderEpoch ? "FENCED_LEADER_EPOCH" : "UNKNOWN_LEADER_EPOCH");
}

/** Throws unless the user may do this to the group or the transactional id, and the broker coordinates it. */
export function checkCoordinated(
  { state, broker, user }: Caller,
  operation: Operation,
  type: "GROUP" | "TRANSACTIONAL_ID",
  key: string,
): void {
  state.acls.require(user, operation, type, key);
  if (coordinatorOf(state.brokers, key) !== broker) throw new Refusal("NOT_COORDINATOR");
}

/** Waits until `isReady` holds after a change to one of the logs, or for `ms`, as a request in Kafka's purgatory does. */
export function untilReady(clock: Clock, ms: number, logs: Log[], isReady: () => boolean): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      cancel();
      for (const { watchers } of logs) watchers.delete(look);
      resolve();
    };
    const look = (): void => {
      if (isReady()) end();
    };
    const cancel = clock.after(ms, end);
    for (const { watchers } of logs) watchers.add(look);
  });
}
