import type { SandboxDriver } from "../driver.ts";
import { kafkaClient } from "./client.ts";
import { startKafka } from "./start.ts";

/** Kafka 4.4 can forget every SCRAM user if it restarts with no metadata snapshot and one user has been deleted. */
const EARLY_SNAPSHOTS = { "metadata.log.max.snapshot.interval.ms": 10_000 };

export const kafka: SandboxDriver = {
  name: "kafka",

  async startBroker(options) {
    const { description, endpoints, admin, proxies, brokers, stop } = await startKafka({
      ...options,
      racks: [`${options.name}-1`],
      properties: EARLY_SNAPSHOTS,
    });
    const [url, directUrl] = [endpoints.tls.join(), endpoints.direct.join()];
    return { description, url, directUrl, admin, proxies, process: brokers[0], stop };
  },

  async admitShop({ directUrl, admin }, { topic, partitions, retentionMs, group, username: user, password }) {
    const client = kafkaClient(directUrl.split(","), admin);
    try {
      await client.createTopic(topic, { partitions, configs: { "retention.ms": retentionMs } });
      await client.createUser(user, password);
      await client.createAcls([
        { user, resource: "topic", name: topic, operation: "write" },
        { user, resource: "topic", name: topic, operation: "read" },
        { user, resource: "group", name: group, operation: "read" },
      ]);
      // Without a position the consumer starts at the end, and would miss the orders placed before it joins.
      await client.commitOffsets(group, topic, { ...Array(partitions).fill(0) });
    } finally {
      await client.close();
    }
  },
};
