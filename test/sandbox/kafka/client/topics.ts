import { waitFor } from "../../process.ts";
import kafkajs from "../kafkajs.mjs";
import type { Session } from "./connect.ts";
import { askLeader } from "./leader.ts";
import { type Offsets, offsetList } from "./records.ts";

type Configs = Record<string, string | number>;

export interface TopicOptions {
  partitions?: number;
  /** Omitted: the cluster's default, which is every broker up to three. */
  replicas?: number;
  /** The brokers of one partition, in place of `partitions` and `replicas`. */
  on?: number[];
  configs?: Configs;
}

const { TOPIC } = kafkajs.ConfigResourceTypes;

const entries = (configs: Configs) => Object.entries(configs).map(([name, value]) => ({ name, value: String(value) }));

/** Changes resolve once they show, since brokers learn of them a moment after the controller. */
export function topicCalls(session: Session) {
  const { admin } = session;
  const topics = async () => (await admin()).listTopics();

  async function partitions(topic: string) {
    const metadata = await (await admin()).fetchTopicMetadata({ topics: [topic] });
    return (metadata.topics[0]?.partitions ?? [])
      .map(({ partitionId, leader, replicas, isr }) => ({ partition: partitionId, leader, replicas, isr }))
      .sort((x, y) => x.partition - y.partition);
  }

  async function untilServed(topic: string, count: number): Promise<void> {
    await waitFor(`topic ${topic} to have ${count} partitions`, async () => (await partitions(topic)).length === count);
    for (let partition = 0; partition < count; partition++) {
      const topics = [{ topic, partitions: [{ partition, timestamp: -1 }] }];
      await askLeader(session, topic, partition, (leader) => leader.listOffsets({ topics }));
    }
  }

  /** Only what is set on the topic itself. */
  async function topicConfigs(topic: string): Promise<Record<string, string>> {
    const request = { resources: [{ type: TOPIC, name: topic }], includeSynonyms: false };
    const all = (await (await admin()).describeConfigs(request)).resources[0]?.configEntries ?? [];
    const own = all.filter(({ configSource }) => configSource === kafkajs.ConfigSource.TOPIC_CONFIG);
    return Object.fromEntries(own.map(({ configName, configValue }) => [configName, configValue]));
  }

  return {
    topics,
    partitions,
    topicConfigs,

    async createTopic(
      topic: string,
      { partitions = 1, replicas = -1, on, configs = {} }: TopicOptions = {},
    ): Promise<void> {
      const placement = on
        ? { replicaAssignment: [{ partition: 0, replicas: on }] }
        : { numPartitions: partitions, replicationFactor: replicas };
      const wanted = { topic, ...placement, configEntries: entries(configs) };
      const isNew = await (await admin()).createTopics({ topics: [wanted], waitForLeaders: false });
      if (!isNew) throw new Error(`Topic ${topic} exists already.`);
      await untilServed(topic, partitions);
    },

    async deleteTopic(topic: string): Promise<void> {
      await (await admin()).deleteTopics({ topics: [topic] });
      await waitFor(`topic ${topic} to go`, async () => !(await topics()).includes(topic));
    },

    /** Leaves the other configs as they are. Null removes one. */
    async alterTopic(topic: string, changes: Record<string, string | number | null>): Promise<void> {
      const merged = Object.entries({ ...(await topicConfigs(topic)), ...changes }).filter(
        ([, value]) => value !== null,
      );
      const configEntries = entries(Object.fromEntries(merged) as Configs);
      const before = JSON.stringify(await topicConfigs(topic));
      await (await admin()).alterConfigs({
        validateOnly: false,
        resources: [{ type: TOPIC, name: topic, configEntries }],
      });
      await waitFor(`the configs of ${topic} to change`, async () => {
        const now = await topicConfigs(topic);
        const isAsAsked = Object.entries(changes).every(([name, value]) => now[name] === value?.toString());
        return isAsAsked || JSON.stringify(now) !== before; // Kafka may spell a value differently.
      });
    },

    async growTopic(topic: string, totalPartitions: number): Promise<void> {
      await (await admin()).createPartitions({ topicPartitions: [{ topic, count: totalPartitions }] });
      await untilServed(topic, totalPartitions);
    },

    /** Deletes what lies before each offset. */
    async deleteRecords(topic: string, before: Offsets): Promise<void> {
      for (const bound of offsetList(before)) {
        const topics = [{ topic, partitions: [bound] }];
        await askLeader(session, topic, bound.partition, (leader) => leader.deleteRecords({ topics }));
      }
    },
  };
}
