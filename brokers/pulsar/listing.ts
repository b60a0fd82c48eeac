import { z } from "zod";
import { allOf } from "../../common/all-of.ts";
import { isDefined, unique } from "../../common/collections.ts";
import { coveredBy } from "../../common/patterns.ts";
import type { PulsarClient } from "./client.ts";
import { fullName, isSystemTopic, namespaceOf, segments, topicPath, withoutPartition } from "./names.ts";
import { namesSchema } from "./namespaces.ts";

export interface Listed {
  name: string;
  partitioned: boolean;
}

const metadataSchema = z.object({ partitions: z.int() });

/** Its partitioned topics, and its other topics with all partitions. Undefined if there is no such namespace. */
export function namesIn(client: PulsarClient, namespace: string): Promise<(string[] | undefined)[]> {
  const names = async (rest: string): Promise<string[] | undefined> =>
    (await client.find(`persistent/${segments(namespace)}${rest}`, namesSchema))?.map(fullName);
  return Promise.all([names("/partitioned"), names("")]);
}

/** The applications' topics that match. */
export async function listTopics(client: PulsarClient, patterns: readonly string[]): Promise<Listed[]> {
  const namespaces = unique(patterns.map(namespaceOf).filter(isDefined));
  const found = await allOf(client.limit, namespaces, async (namespace) => {
    const [partitioned = [], logs = []] = await namesIn(client, namespace);
    return [
      ...partitioned.map((name) => ({ name, partitioned: true })),
      ...logs.filter((name) => withoutPartition(name) === name).map((name) => ({ name, partitioned: false })),
    ];
  });
  const usable = patterns.filter((pattern) => namespaceOf(pattern));
  return found.flat().filter(({ name }) => coveredBy(usable, name) && !isSystemTopic(name));
}

/** Zero for a topic that is not partitioned, and undefined for none. */
export async function partitionCount(client: PulsarClient, topic: string): Promise<number | undefined> {
  // Older releases answer zero for a topic that does not exist.
  const [found] = await listTopics(client, [topic]);
  if (!found?.partitioned) return found && 0;
  return (await client.get(topicPath(topic, "/partitions?checkAllowAutoCreation=false"), metadataSchema)).partitions;
}

/** The clusters that a topic is copied between, by its own policy or else its namespace's. */
export function replicationClusters(client: PulsarClient, topic: string): Promise<string[]> {
  return client.get(topicPath(topic, "/replication?applied=true"), namesSchema);
}
