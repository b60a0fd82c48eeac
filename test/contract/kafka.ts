import type { Connection } from "../../brokers/api/model/connection.ts";
import { type KafkaClient, kafkaClient, type StoredRecord } from "../sandbox/kafka/client.ts";
import { waitFor } from "../sandbox/process.ts";
import { MIB } from "../support/copying.ts";
import { sharedKafka, startTestKafka } from "../support/kafka.ts";
import { type Cluster, groupOf, type Harness, type Seen } from "./harness.ts";

export const KAFKA_HARNESS: Harness = {
  name: "real Kafka",
  driver: "kafka",
  release: /^Kafka protocol \(Fetch 11, Produce 7\)$/,
  capabilities: ["users", "acls", "settings", "topicIds", "leaderEpochs", "zstd"],
  settings: {
    initial: { "retention.bytes": "50000000" },
    changed: { "retention.bytes": "70000000" },
    fixed: {},
  },
  pipe: {
    roomy: { "max.message.bytes": String(2 * MIB) },
    choosy: { "cleanup.policy": "compact" },
    misfit: { payload: "A compacted topic refuses a record without a key." },
    // Each is a batch of its own, with a header of 61.
    recordBytes: 77,
  },

  async start(role) {
    const kafka = await (role === "fresh" ? startTestKafka("contract") : sharedKafka(role === "main" ? "a" : "b"));
    return kafkaCluster(kafka.connection, kafka.client, kafka.stop);
  },
};

const seen = ({ partition, key, value }: StoredRecord): Seen => ({
  partition,
  key: key ?? undefined,
  payload: value ?? Buffer.alloc(0),
});

/** For any broker that speaks Kafka's protocol, with SCRAM-SHA-512 and without TLS. */
export function kafkaCluster(connection: Connection, client: KafkaClient, stop: () => Promise<void>): Cluster {
  async function consume(topic: string, partition: number, count?: number): Promise<Seen[]> {
    const from = (await client.committedOffsets(groupOf(topic), topic))[partition] ?? 0;
    const taken = (await client.read(topic, partition)).filter(({ offset }) => offset >= from).slice(0, count);
    const last = taken.at(-1);
    if (last) await client.commitOffsets(groupOf(topic), topic, { [partition]: last.offset + 1 });
    return taken.map(seen);
  }

  async function ofEachPartition<T>(topic: string, get: (partition: number) => Promise<T[]>): Promise<T[]> {
    const all: T[][] = [];
    for (const { partition } of await client.partitions(topic)) all.push(await get(partition));
    return all.flat();
  }

  return {
    connection,
    stop,
    consume,
    consumeRest: (topic) => ofEachPartition(topic, (partition) => consume(topic, partition)),
    deleteTopic: client.deleteTopic,

    read: (topic, count) =>
      waitFor(`${count} records in ${topic}`, async () => {
        const records = await ofEachPartition(topic, (partition) => client.read(topic, partition));
        return records.length >= count ? records.map(seen) : undefined;
      }),

    async produce(topic, { payload, key, partition }, login) {
      const sender = login ? kafkaClient(connection.endpoints, login) : client;
      try {
        await sender.produce(topic, [{ key, value: payload, partition }]);
        return true;
      } catch (error) {
        if (String(error).includes("Topic authorization failed")) return false;
        throw error;
      } finally {
        if (login) await sender.close();
      }
    },
  };
}
