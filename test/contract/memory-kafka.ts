import { kafkaOver } from "../../brokers/kafka/driver.ts";
import { systemClock } from "../../common/clock.ts";
import { MemoryClient } from "../memory-kafka/client.ts";
import { MemoryKafka } from "../memory-kafka/cluster.ts";
import { MemoryNetwork } from "../memory-kafka/network/network.ts";
import { Refusal } from "../memory-kafka/refusal.ts";
import type { LogRecord } from "../memory-kafka/storage/batch-format.ts";
import { waitFor } from "../sandbox/process.ts";
import { Random } from "../virtual-time/random.ts";
import { groupOf, type Harness, type Seen } from "./harness.ts";
import { KAFKA_HARNESS } from "./kafka.ts";

const seen = (partition: number, { key, value }: LogRecord): Seen => ({
  partition,
  key: key ?? undefined,
  payload: value ?? Buffer.alloc(0),
});

/** The real driver on the cluster in memory, of which all is expected that is expected of real Kafka. */
export const MEMORY_KAFKA_HARNESS: Harness = {
  ...KAFKA_HARNESS,
  name: "Kafka in memory",

  async start(role) {
    const random = new Random(role.length);
    const kafka = new MemoryKafka({ name: role, clock: systemClock, random });
    const client = new MemoryClient(kafka);
    const partitionsOf = (topic: string): number[] => [...kafka.state.topics.named(topic).partitions.keys()];

    function consume(topic: string, index: number, count?: number): Seen[] {
      const taken = client.read(topic, index, client.committed(groupOf(topic), topic, index)).slice(0, count);
      const last = taken.at(-1);
      if (last) client.commit(groupOf(topic), { topic, index, offset: last.offset + 1 });
      return taken.map((record) => seen(index, record));
    }

    return {
      connection: kafka.connection,
      connect: kafkaOver(new MemoryNetwork([kafka], systemClock, random)).connect,
      consume: async (topic, index, count) => consume(topic, index, count),
      consumeRest: async (topic) => partitionsOf(topic).flatMap((index) => consume(topic, index)),
      deleteTopic: async (topic) => kafka.state.deleteTopic(topic),
      stop: async () => kafka.stop(),

      read: (topic, count) =>
        waitFor(`${count} records in ${topic}`, () => {
          const all = partitionsOf(topic).flatMap((index) => client.read(topic, index).map((it) => seen(index, it)));
          return all.length >= count ? all : undefined;
        }),

      async produce(topic, { payload, key, partition = 0 }, login) {
        try {
          new MemoryClient(kafka, login?.username).produce(topic, partition, [{ key, value: payload }]);
          return true;
        } catch (error) {
          if (error instanceof Refusal && error.id === "TOPIC_AUTHORIZATION_FAILED") return false;
          throw error;
        }
      },
    };
  },
};
