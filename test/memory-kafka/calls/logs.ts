// The calls about a log's offsets, producers and size.
import {
  DELETE_RECORDS,
  DESCRIBE_DISKS,
  DESCRIBE_LOG_DIRS,
  DESCRIBE_PRODUCERS,
  END_OF_EPOCH,
} from "../../../brokers/kafka/protocol/apis.ts";
import { LIST_OFFSETS, type ListedOffset, type OffsetQuery } from "../../../brokers/kafka/protocol/list-offsets.ts";
import { sum } from "../../../common/collections.ts";
import { attempt, outcomeOf, Refusal } from "../refusal.ts";
import { bytesIn, type Log } from "../storage/log.ts";
import { sequenceAfter } from "../storage/producer-states.ts";
import { type Caller, checkLeaderEpoch, ledPartition, serve, UNTHROTTLED } from "./call.ts";

type Found = Pick<ListedOffset, "offset" | "timestampMs" | "leaderEpoch">;

const NOT_FOUND: Found = { offset: -1, timestampMs: -1, leaderEpoch: -1 };
const CONSUMER = -1;
const DISK_BYTES = 2n ** 40n;

function lookUp(log: Log, { replicaId, isolation, timestamp }: OffsetQuery): Found {
  const consumersEnd = isolation === 1 ? log.lastStableOffset : log.highWatermark;
  const end = replicaId === CONSUMER ? consumersEnd : log.end;
  if (timestamp === -1n) return { offset: end, timestampMs: -1, leaderEpoch: log.leaderEpoch };
  if (timestamp === -2n) return { offset: log.start, timestampMs: -1, leaderEpoch: log.epochs.earliest };
  for (const { records, leaderEpoch } of log.batches) {
    const found = records.find(({ offset, timestampMs }) => offset >= log.start && timestampMs >= timestamp);
    if (found && found.offset < end) return { offset: found.offset, timestampMs: found.timestampMs, leaderEpoch };
  }
  return NOT_FOUND;
}

const listOffsets = serve(LIST_OFFSETS, (caller, query, topics) =>
  [...topics].flatMap(([topic, indexes]) =>
    indexes.map((index) => {
      const found = attempt(NOT_FOUND, () => lookUp(ledPartition(caller, "DESCRIBE", topic, index).log, query));
      const { errorCode, offset, timestampMs, leaderEpoch } = found;
      return { topic, index, errorCode, offset, timestampMs, leaderEpoch };
    }),
  ),
);

const endOfEpoch = serve(END_OF_EPOCH, (caller, _replicaId, topics) => ({
  ...UNTHROTTLED,
  topics: topics.map(({ name: topic, partitions }) => ({
    topic,
    partitions: partitions.map(({ partitionIndex: partition, currentLeaderEpoch, leaderEpoch }) => ({
      partition,
      ...attempt({ leaderEpoch: -1, endOffset: -1n }, () => {
        const { log } = ledPartition(caller, "DESCRIBE", topic, partition);
        checkLeaderEpoch(log, currentLeaderEpoch);
        const { epoch, offset } = log.epochs.endOf(leaderEpoch, log.end);
        return { leaderEpoch: epoch, endOffset: BigInt(offset) };
      }),
    })),
  })),
}));

/** -1 stands for the high watermark. Returns the log's new start. */
export function purge(caller: Caller, topic: string, index: number, below: number): number {
  const { log } = ledPartition(caller, "DELETE", topic, index);
  if (!log.settings.hasPolicy("delete")) throw new Refusal("POLICY_VIOLATION");
  const from = log.start;
  log.advanceStart(below === -1 ? log.highWatermark : below);
  if (log.start > from) caller.state.audit({ is: "purged", user: caller.user, topic, index, from });
  return log.start;
}

const deleteRecords = serve(DELETE_RECORDS, (caller, topics) => ({
  ...UNTHROTTLED,
  topics: topics.map(({ name, partitions }) => ({
    name,
    partitions: partitions.map(({ partitionIndex, offset }) => ({
      partitionIndex,
      ...attempt({ lowWatermark: -1n }, () => ({
        lowWatermark: BigInt(purge(caller, name, partitionIndex, Number(offset))),
      })),
    })),
  })),
}));

function activeProducersIn({ producers }: Log) {
  return [...producers.byId].map(([producerId, { epoch, batches, lastTimestampMs, transactionFrom }]) => ({
    producerId,
    producerEpoch: epoch,
    lastSequence: (batches.map(sequenceAfter).at(-1) ?? 0) - 1,
    lastTimestamp: BigInt(lastTimestampMs),
    coordinatorEpoch: -1,
    currentTxnStartOffset: BigInt(transactionFrom ?? -1),
  }));
}

const describeProducers = serve(DESCRIBE_PRODUCERS, (caller, topics) => ({
  ...UNTHROTTLED,
  topics: topics.map(({ name, partitionIndexes }) => ({
    name,
    partitions: partitionIndexes.map((partitionIndex) => ({
      partitionIndex,
      ...attempt({ activeProducers: [] as ReturnType<typeof activeProducersIn> }, () => ({
        activeProducers: activeProducersIn(ledPartition(caller, "READ", name, partitionIndex).log),
      })),
    })),
  })),
}));

function describeLogDirs({ state, broker, user }: Caller, asked?: { name: string; partitions: number[] }[] | null) {
  const { errorCode } = outcomeOf(() => state.acls.require(user, "DESCRIBE", "CLUSTER"));
  const stored = [...state.topics.byName.values()].map(({ name, partitions }) => ({
    name,
    partitions: partitions.flatMap(({ log, replicas }, partitionIndex) => {
      const partitionSize = BigInt(sum(log.segments.map(bytesIn)));
      return replicas.includes(broker) ? [{ partitionIndex, partitionSize, offsetLag: 0n, isFutureKey: false }] : [];
    }),
  }));
  const usedBytes = sum(stored.flatMap(({ partitions }) => partitions.map((it) => Number(it.partitionSize))));
  const topics = stored.flatMap(({ name, partitions: all }) => {
    const wanted = asked?.find((it) => it.name === name)?.partitions;
    const partitions = asked ? all.filter(({ partitionIndex }) => wanted?.includes(partitionIndex)) : all;
    return partitions.length > 0 ? [{ name, partitions }] : [];
  });
  const disk = { logDir: "/data", totalBytes: DISK_BYTES, usableBytes: DISK_BYTES - BigInt(usedBytes) };
  return { ...UNTHROTTLED, errorCode, results: errorCode === 0 ? [{ errorCode, topics, ...disk }] : [] };
}

export const LOG_CALLS = [
  listOffsets,
  endOfEpoch,
  deleteRecords,
  describeProducers,
  serve(DESCRIBE_LOG_DIRS, describeLogDirs),
  serve(DESCRIBE_DISKS, describeLogDirs),
];
