import { range } from "../../../common/collections.ts";
import type { SandboxDriver } from "../../sandbox/driver.ts";
import { openSession } from "../../sandbox/kafka/client/connect.ts";
import { kafkaClient } from "../../sandbox/kafka/client.ts";
import { AS_DEPLOYED } from "../../sandbox/kafka/config.ts";
import { kafka } from "../../sandbox/kafka/driver.ts";
import { startKafka } from "../../sandbox/kafka/start.ts";
import { waitFor } from "../../sandbox/process.ts";
import { inBatches, PARTITIONS_PER_TOPIC, PREFIX } from "./application.ts";

export const APP = { username: "app", password: "a-long-enough-password" };

/** Kafka maps two index files of this size for each log, and its default is 10 MiB. */
const PROPERTIES = { ...AS_DEPLOYED, "log.index.size.max.bytes": 65_536 };

/** Brokers that have these topics, empty, and the application's user. Only a's lets that user in. */
export function brokersWith(topics: string[]): SandboxDriver {
  return {
    ...kafka,
    async startBroker(options) {
      const running = await startKafka({
        ...options,
        properties: PROPERTIES,
        fullSpeed: true,
        heapMiB: 512 + topics.length,
      });
      const { description, endpoints, admin, proxies, stop } = running;
      const client = kafkaClient(endpoints.direct, admin);
      const session = openSession(endpoints.direct, admin);
      try {
        await (await session.cluster()).refreshMetadata();
        await client.createUser(APP.username, APP.password);
        const rights = [
          ["topic", "write"],
          ["topic", "read"],
          ["group", "read"],
        ] as const;
        const grant = { user: APP.username, name: PREFIX, pattern: "prefixed" } as const;
        if (options.name === "a")
          await client.createAcls(rights.map(([resource, operation]) => ({ ...grant, resource, operation })));
        for (const some of inBatches(topics)) {
          const wanted = some.map((topic) => ({ topic, numPartitions: PARTITIONS_PER_TOPIC }));
          await (await client.admin()).createTopics({ topics: wanted, waitForLeaders: false, timeout: 60_000 });
          // Without this wait the broker would be too busy making logs to answer anything in time.
          const partitions = range(0, PARTITIONS_PER_TOPIC).map((partition) => ({ partition, timestamp: -1 }));
          const asked = { topics: some.map((topic) => ({ topic, partitions })) };
          await waitFor("the new logs", async () =>
            (await (await session.cluster()).findControllerBroker()).listOffsets(asked),
          );
        }
      } catch (error) {
        await stop();
        throw error;
      } finally {
        await Promise.all([client.close(), session.close()]);
      }
      return { description, url: endpoints.tls.join(), directUrl: endpoints.direct.join(), admin, proxies, stop };
    },
  };
}
