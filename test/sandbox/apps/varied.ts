import type { Broker } from "../driver.ts";
import { kafkaClient } from "../kafka/client.ts";
import type { ShopNames } from "./names.ts";

/** Short enough for the cleaner to run many times in a demo. */
const COMPACTED = { "cleanup.policy": "compact", "segment.ms": 10_000, "min.cleanable.dirty.ratio": 0.01 };

/** Gives a shop on Kafka its compacted topic, and the rights for transactions and for further groups. */
export async function admitVariedShop({ directUrl, admin }: Broker, names: ShopNames): Promise<void> {
  const { user, compactedTopic, group } = names;
  const client = kafkaClient(directUrl.split(","), admin);
  try {
    await client.createTopic(compactedTopic, { partitions: 2, configs: COMPACTED });
    await client.createAcls([
      { user, resource: "topic", name: compactedTopic, operation: "write" },
      { user, resource: "topic", name: compactedTopic, operation: "read" },
      { user, resource: "transactionalId", name: `${user}-site-`, pattern: "prefixed", operation: "write" },
      { user, resource: "group", name: `${group}-late-`, pattern: "prefixed", operation: "read" },
    ]);
  } finally {
    await client.close();
  }
}
