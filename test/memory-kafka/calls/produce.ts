import { PRODUCE } from "../../../brokers/kafka/protocol/record-apis.ts";
import { attempt, codeOf, Refusal } from "../refusal.ts";
import type { Partition } from "../state/topics.ts";
import { type Batch, parseBatch, type StoredBatch } from "../storage/batch-format.ts";
import { validated } from "../storage/validation.ts";
import { type Caller, ledPartition, serve, UNTHROTTLED, untilReady } from "./call.ts";

interface Write {
  topic: string;
  index: number;
  acks: 1 | "all";
  transactionalId?: string | undefined;
}

interface Appended {
  partition: Partition;
  stored: Batch;
  leaderEpoch: number;
}

/** Appends a client's batch on the leader, and does not wait for the followers. */
export function append(caller: Caller, { topic, index, acks, transactionalId }: Write, batch: StoredBatch): Appended {
  const { state, user } = caller;
  const partition = ledPartition(caller, "WRITE", topic, index);
  const { log, inSync, replicas } = partition;
  if (batch.isTransactional) {
    if (transactionalId === undefined) throw new Refusal("TRANSACTIONAL_ID_AUTHORIZATION_FAILED");
    state.acls.require(user, "WRITE", "TRANSACTIONAL_ID", transactionalId);
    if (!state.transactions.current(transactionalId, batch).open?.logs.has(log)) throw new Refusal("INVALID_TXN_STATE");
  }
  if (acks === "all" && inSync.length < Math.min(replicas.length, log.settings.number("min.insync.replicas")))
    throw new Refusal("NOT_ENOUGH_REPLICAS");
  const { end } = log;
  const stored = log.appendFromClient(validated(batch, log.settings, state.clock.wallMs()));
  if (log.end > end) state.audit({ is: "appended", user, topic, index, batch: stored });
  return { partition, stored, leaderEpoch: log.leaderEpoch };
}

/** The error code for a write with `acks=all`, or undefined while it must still wait. It stays in the log either way. */
function replicationOf({ partition: { leader, log }, stored, leaderEpoch }: Appended): number | undefined {
  if (!leader || log.leaderEpoch !== leaderEpoch) return codeOf("NOT_LEADER_OR_FOLLOWER");
  return log.highWatermark >= stored.next ? 0 : undefined;
}

export const produce = serve(PRODUCE, async (caller, timeoutMs, topics) => {
  const writes = topics.flatMap(({ name: topic, partitions }) =>
    partitions.map(({ index, batch }) => ({
      topic,
      index,
      ...attempt<{ appended?: Appended }>({}, () => ({
        appended: append(caller, { topic, index, acks: "all" }, parseBatch(batch)),
      })),
    })),
  );
  const waiting = writes.flatMap(({ appended }) => appended ?? []);
  const isSettled = (): boolean => waiting.every((it) => replicationOf(it) !== undefined);
  const logs = waiting.map(({ partition }) => partition.log);
  if (!isSettled()) await untilReady(caller.state.clock, timeoutMs, logs, isSettled);
  const partitions = writes.map(({ topic, index, errorCode, appended }) => ({
    topic,
    index,
    errorCode: appended ? (replicationOf(appended) ?? codeOf("REQUEST_TIMED_OUT")) : errorCode,
    offset: appended?.stored.offset ?? -1,
  }));
  return { ...UNTHROTTLED, partitions };
});
