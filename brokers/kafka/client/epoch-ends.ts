import { mapValues } from "../../../common/collections.ts";
import type { LogMark } from "../../api/model/log-versions.ts";
import { type Offsets, type PartitionId, partitionId } from "../../api/model/offsets.ts";
import { END_OF_EPOCH } from "../protocol/apis.ts";
import { errorId, kafkaError } from "../protocol/errors.ts";
import type { KafkaClient } from "./client.ts";
import { byLeader, type LedBy, type TopicLayout } from "./layout.ts";
import { orThrow } from "./offsets.ts";

/** The errors with which a broker says that it will never answer. After any other, the question is still open. */
const NO_ANSWER = /^(UNSUPPORTED_|INVALID_REQUEST|UNKNOWN_SERVER_ERROR|CLUSTER_AUTHORIZATION_FAILED)/;

interface EpochEnds {
  /** `version` is the latest epoch in the log that is no later than the one that was asked about. */
  ends: Record<PartitionId, LogMark>;
  /** By topic, why one of its leaders is to be asked again. */
  failures: Map<string, unknown>;
}

/**
 * Asks where these leader epochs end, with one request to each leader. A leader epoch is Kafka's log version. A broker
 * that only imitates Kafka may have no answer, and its partitions are left out.
 */
export async function findEpochEnds(
  client: KafkaClient,
  topics: readonly TopicLayout[],
  epochs: Record<PartitionId, number>,
): Promise<EpochEnds> {
  const { leaders, leaderless } = byLeader(topics, (name, index) => partitionId(name, index) in epochs);
  const found: EpochEnds = { ends: {}, failures: leaderless };
  const ask = async ({ leader, indexes }: LedBy): Promise<void> => {
    const session = client.session(leader);
    if (!(await session.pick(END_OF_EPOCH))) return;
    const asked = [...indexes].map(([name, all]) => ({
      name,
      partitions: all.map((partitionIndex) => ({
        partitionIndex,
        currentLeaderEpoch: -1,
        leaderEpoch: epochs[partitionId(name, partitionIndex)] as number,
      })),
    }));
    for (const { topic, partitions } of (await session.call(END_OF_EPOCH, -1, asked)).topics) {
      for (const { partition, errorCode, leaderEpoch, endOffset } of partitions) {
        const id = partitionId(topic, partition);
        if (errorCode === 0 && endOffset >= 0n) found.ends[id] = { version: leaderEpoch, offset: Number(endOffset) };
        else if (errorCode !== 0 && !NO_ANSWER.test(errorId(errorCode)))
          found.failures.set(topic, kafkaError(errorCode, `find where a leader epoch of ${id} ends`));
      }
    }
  };
  await Promise.all(
    leaders.map((led) =>
      ask(led).catch((error: unknown) => {
        for (const name of led.indexes.keys()) found.failures.set(name, error);
      }),
    ),
  );
  if (found.failures.size > 0) client.forgetLayout();
  return found;
}

/** For each log that has lost records from below its mark, the offset from which it lost them. */
export async function findCuts(
  client: KafkaClient,
  topics: readonly TopicLayout[],
  marks: Record<PartitionId, LogMark>,
): Promise<Offsets> {
  const { ends } = orThrow(
    await findEpochEnds(
      client,
      topics,
      mapValues(marks, ({ version }) => version),
    ),
  );
  const cuts = Object.entries(marks).filter(([id, { offset }]) => (ends[id]?.offset ?? offset) < offset);
  return Object.fromEntries(cuts.map(([id]) => [id, (ends[id] as LogMark).offset]));
}
