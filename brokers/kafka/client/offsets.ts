import { BrokerError } from "../../api/model/errors.ts";
import { type Offsets, type PartitionId, partitionId } from "../../api/model/offsets.ts";
import type { Bounds, TopicRef } from "../../api/model/topics.ts";
import { check, isOutOfReach, kafkaError } from "../protocol/errors.ts";
import { LIST_OFFSETS, type ListedOffset } from "../protocol/list-offsets.ts";
import type { Channel, KafkaClient } from "./client.ts";
import { byLeader, type LedBy, type TopicLayout } from "./layout.ts";

const CONSUMER = -1;
/** The replica id of a tool that inspects a broker. Such a caller is shown the log past the high watermark. */
const INSPECTOR = -2;

const QUERIES = {
  oldest: { timestamp: -2n, isolation: 0, replicaId: CONSUMER },
  /** The first record that has a timestamp. */
  first: { timestamp: 0n, isolation: 0, replicaId: CONSUMER },
  /** The high watermark. */
  end: { timestamp: -1n, isolation: 0, replicaId: CONSUMER },
  /** The high watermark, or the start of the oldest open transaction. */
  stable: { timestamp: -1n, isolation: 1, replicaId: CONSUMER },
  /** The leader's own end, with the records that its followers have yet to fetch. */
  written: { timestamp: -1n, isolation: 0, replicaId: INSPECTOR },
};

interface Listed {
  offsets: Offsets;
  /** The timestamps of the records at those offsets, for a query that finds a record. */
  timestamps: Record<PartitionId, number>;
  /** The leader epochs at those offsets, where the broker tells them. At a log's end that is the present leader's. */
  epochs: Record<PartitionId, number>;
  /** By topic, why one of its partitions is missing. */
  failures: Map<string, unknown>;
}

/** What one observation reads of a partition. A leader epoch is that at the log's end, where the broker tells it. */
export interface LogEnds extends Bounds {
  stable: number | undefined;
  leaderEpoch: number | undefined;
}

/**
 * Asks for one kind of offset of every partition, with one request to each leader, and hands on the answers that are no
 * errors. A leader answers the queries on one channel in the order in which they were made. Resolves with the failures.
 */
async function askLeaders(
  client: KafkaClient,
  { leaders, leaderless }: ReturnType<typeof byLeader>,
  which: keyof typeof QUERIES,
  channel: Channel,
  take: (answer: ListedOffset) => void,
): Promise<Listed["failures"]> {
  const failures = new Map(leaderless);
  const ask = async ({ leader, indexes }: LedBy): Promise<void> => {
    for (const answer of await client.session(leader, channel).call(LIST_OFFSETS, QUERIES[which], indexes)) {
      const { topic, index, errorCode } = answer;
      if (errorCode === 0) take(answer);
      else failures.set(topic, kafkaError(errorCode, `list the offsets of ${partitionId(topic, index)}`));
    }
  };
  await Promise.all(
    leaders.map((led) =>
      ask(led).catch((error: unknown) => {
        for (const name of led.indexes.keys()) failures.set(name, error);
      }),
    ),
  );
  if (failures.size > 0) client.forgetLayout();
  return failures;
}

/** Lists one kind of offset for every partition. */
export async function listOffsets(
  client: KafkaClient,
  topics: readonly TopicLayout[],
  which: keyof typeof QUERIES,
  channel: Channel = "admin",
): Promise<Listed> {
  const listed: Omit<Listed, "failures"> = { offsets: {}, timestamps: {}, epochs: {} };
  const failures = await askLeaders(client, byLeader(topics), which, channel, (answer) => {
    const id = partitionId(answer.topic, answer.index);
    listed.offsets[id] = answer.offset;
    if (answer.timestampMs >= 0) listed.timestamps[id] = answer.timestampMs;
    if (answer.leaderEpoch >= 0) listed.epochs[id] = answer.leaderEpoch;
  });
  return { ...listed, failures };
}

/**
 * By topic and partition index, where each log starts and ends. Records keyed by thousands of partitions would cost an
 * observation more than all else. The stable offsets are read last, and a topic does not fail for the lack of them.
 */
export async function listLogEnds(
  client: KafkaClient,
  topics: readonly TopicLayout[],
): Promise<{ logs: Map<string, LogEnds[]> } & Pick<Listed, "failures">> {
  const unread = (): LogEnds => ({ oldest: 0, end: -1, stable: undefined, leaderEpoch: undefined });
  const logs = new Map(topics.map(({ name, leaders }) => [name, leaders.map(unread)]));
  const led = byLeader(topics);
  const list = (which: "oldest" | "end" | "stable"): Promise<Listed["failures"]> =>
    askLeaders(client, led, which, "admin", ({ topic, index, offset, leaderEpoch }) => {
      const log = logs.get(topic)?.[index];
      if (log) log[which] = offset;
      if (log && which === "end" && leaderEpoch >= 0) log.leaderEpoch = leaderEpoch;
    });
  const [oldest, end] = await Promise.all([list("oldest"), list("end"), list("stable")]);
  const failures = new Map([...oldest, ...end]);
  for (const [name, partitions] of logs)
    if (!failures.has(name) && partitions.some((it) => it.end < 0))
      failures.set(name, new BrokerError("unavailable", `Kafka did not list the offsets of ${name}.`));
  return { logs, failures };
}

/**
 * The leaders' own log ends. A broker that only imitates Kafka may refuse the query, and its partitions are left out.
 */
export async function writtenEnds(client: KafkaClient, topics: readonly TopicLayout[]): Promise<Offsets> {
  const { offsets, failures } = await listOffsets(client, topics, "written");
  for (const failure of failures.values()) if (isOutOfReach(failure)) throw failure;
  return offsets;
}

/** A partition's first record whose timestamp is this or later. Undefined if there is none. */
export async function firstSince(
  client: KafkaClient,
  topic: TopicRef,
  index: number,
  timestampMs: number,
): Promise<{ offset: number; timestampMs: number } | undefined> {
  const query = { ...QUERIES.first, timestamp: BigInt(timestampMs) };
  const session = client.session(await client.leader(topic, index), "lookup");
  const answers = await session.call(LIST_OFFSETS, query, new Map([[topic.name, [index]]]));
  check(answers, `look up a timestamp in ${partitionId(topic.name, index)}`);
  const found = answers.find(({ offset }) => offset >= 0);
  return found && { offset: found.offset, timestampMs: found.timestampMs };
}

/**
 * One partition's bounds, out of a complete reading of its topic. The partition is missing if the topic was created
 * again with fewer partitions, and it then counts as empty: whatever was known of its log has gone.
 */
export function boundsIn(bounds: Record<PartitionId, Bounds>, id: PartitionId): Bounds {
  return bounds[id] ?? { oldest: 0, end: 0 };
}

/** The bounds of the topics that could be read, with the leader epochs at their ends, and why the others could not. */
export async function listBounds(
  client: KafkaClient,
  topics: readonly TopicLayout[],
): Promise<{ bounds: Record<PartitionId, Bounds> } & Pick<Listed, "epochs" | "failures">> {
  const [oldest, end] = await Promise.all([listOffsets(client, topics, "oldest"), listOffsets(client, topics, "end")]);
  // If only a partition's start could not be read, its topic is among the failures, and no log starts below 0.
  const bounds = Object.entries(end.offsets).map(([id, at]) => [id, { oldest: oldest.offsets[id] ?? 0, end: at }]);
  return {
    bounds: Object.fromEntries(bounds),
    epochs: end.epochs,
    failures: new Map([...oldest.failures, ...end.failures]),
  };
}

/** Returns a reading that is complete, and otherwise throws its first failure. */
export function orThrow<T extends { failures: Map<string, unknown> }>(listed: T): T {
  for (const failure of listed.failures.values()) throw failure;
  return listed;
}
