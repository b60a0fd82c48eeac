import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { coveredBy } from "../../../common/patterns.ts";
import type { PulsarClient } from "../client.ts";
import {
  fullName,
  isSystemTopic,
  namespacesOf,
  namesTopics,
  segments,
  spansNamespaces,
  topicPath,
  withoutPartition,
} from "../names.ts";
import { listNamespaces, namesSchema } from "./namespaces.ts";

export interface ListedTopic {
  name: string;
  partitioned: boolean;
}

const metadataSchema = z.object({ partitions: z.int() });

/**
 * Two lists for a namespace: its partitioned topics, and its other topics together with all partitions. Both are
 * undefined if there is no such namespace.
 */
export function namesIn(client: PulsarClient, namespace: string): Promise<(string[] | undefined)[]> {
  const names = async (rest: string): Promise<string[] | undefined> =>
    (await client.find(`persistent/${segments(namespace)}${rest}`, namesSchema))?.map(fullName);
  return Promise.all([names("/partitioned"), names("")]);
}

/** The applications' topics in one namespace. */
export async function topicsIn(client: PulsarClient, namespace: string): Promise<ListedTopic[]> {
  const [partitioned = [], logs = []] = await namesIn(client, namespace);
  return [
    ...partitioned.map((name) => ({ name, partitioned: true })),
    ...logs.filter((name) => withoutPartition(name) === name).map((name) => ({ name, partitioned: false })),
  ].filter(({ name }) => !isSystemTopic(name));
}

/** The applications' topics in every namespace that the patterns reach, whether or not the topics match. */
export async function topicsNear(client: PulsarClient, patterns: readonly string[]): Promise<ListedTopic[]> {
  const all = patterns.some(spansNamespaces) ? await listNamespaces(client) : [];
  return (await allOf(client.limit, namespacesOf(patterns, all), (namespace) => topicsIn(client, namespace))).flat();
}

export function matching(patterns: readonly string[], topics: ListedTopic[]): ListedTopic[] {
  const usable = patterns.filter(namesTopics);
  return topics.filter(({ name }) => coveredBy(usable, name));
}

/** The applications' topics that match. */
export async function listTopics(client: PulsarClient, patterns: readonly string[]): Promise<ListedTopic[]> {
  return matching(patterns, await topicsNear(client, patterns));
}

/** Zero for a topic that is not partitioned, and undefined if the topic does not exist. */
export async function partitionCount(client: PulsarClient, topic: string): Promise<number | undefined> {
  // The topic is listed first, because older releases answer zero for a topic that does not exist.
  const [found] = await listTopics(client, [topic]);
  if (!found?.partitioned) return found && 0;
  return (await client.get(topicPath(topic, "/partitions?checkAllowAutoCreation=false"), metadataSchema)).partitions;
}

/** The clusters between which a topic is replicated, by its own policy or else by its namespace's. */
export function replicationClusters(client: PulsarClient, topic: string): Promise<string[]> {
  return client.get(topicPath(topic, "/replication?applied=true"), namesSchema);
}
