import { z } from "zod";
import { FOREVER_MS } from "../../common/duration.ts";
import { sameJson } from "../../common/json.ts";
import { BrokerError, hasCode } from "../api/model/errors.ts";
import type { Bounds, Topic, TopicRef, TopicSpec } from "../api/model/topics.ts";
import { type NaradClient, topicPath } from "./client.ts";

const definitionSchema = z.object({
  name: z.string(),
  id: z.string().optional(),
  created_at: z.number(),
  partitions: z.int(),
  retention_ms: z.number(),
  visibility_timeout_ms: z.number(),
  max_in_flight_per_partition: z.number(),
  max_acked_ahead_per_partition: z.number(),
  schema: z.unknown().optional(),
  schema_version: z.number().optional(),
  children: z.array(z.unknown()).nullish(),
  partition_stats: z.array(
    z.object({
      index: z.int(),
      oldest_offset: z.int(),
      high_watermark: z.int(),
      size_bytes: z.number(),
      /** When the oldest segment was last written to, in seconds. Narad's retention counts from then. */
      oldest_segment_at: z.number().optional(),
      owner_node: z.string().optional(),
      status: z.string().optional(),
    }),
  ),
});
const pageSchema = z.object({
  topics: z.array(z.object({ name: z.string() })).nullish(),
  next_page_token: z.string().optional(),
});
const childrenSchema = z.object({ children: z.array(z.object({ remote: z.unknown().optional() })).nullish() });

export interface PartitionStats extends Bounds {
  sizeBytes: number;
  owner: string;
}

export interface NaradTopic extends Topic {
  bounds: PartitionStats[];
  hasChildren: boolean;
  /** Whether the release reports a topic's schema, as Narad does since 2.2. */
  revealsSchema: boolean;
}

export async function readTopic(client: NaradClient, ref: TopicRef): Promise<NaradTopic> {
  const topic = await client.get(topicPath(ref.name), definitionSchema).catch((error: unknown) => {
    throw hasCode(error, "topicMissing") ? new BrokerError("topicMissing", `Topic ${ref.name} does not exist.`) : error;
  });
  const id = topic.id ?? String(topic.created_at);
  if (ref.id !== undefined && id !== ref.id) {
    throw new BrokerError("topicReplaced", `Topic ${ref.name} was deleted and created again.`);
  }
  // A partition without a live owner is reported with zeros, which must not pass for an empty log.
  const stats = topic.partition_stats.filter((row) => row.owner_node && row.status !== "owner_unavailable");
  if (stats.length !== topic.partitions) {
    throw new BrokerError("unavailable", `A partition of ${ref.name} has no owner that answers.`);
  }
  const segmentTimes = stats
    .filter((row) => row.oldest_offset < row.high_watermark)
    .flatMap((row) => row.oldest_segment_at ?? []);
  return {
    name: topic.name,
    id,
    partitions: topic.partitions,
    // Zero means for ever since 3.1, but the default before. So "for ever" becomes a long time that every release
    // keeps.
    retentionMs: topic.retention_ms || FOREVER_MS,
    settings: {
      max_in_flight_per_partition: topic.max_in_flight_per_partition,
      max_acked_ahead_per_partition: topic.max_acked_ahead_per_partition,
      ...(topic.schema != null && { schema: topic.schema }),
    },
    fixedSettings: { visibility_timeout_ms: topic.visibility_timeout_ms },
    purging: { oldestRecordMs: segmentTimes.length > 0 ? 1000 * Math.min(...segmentTimes) : undefined },
    bounds: stats
      .toSorted((left, right) => left.index - right.index)
      .map((row) => ({
        oldest: row.oldest_offset,
        end: row.high_watermark,
        sizeBytes: row.size_bytes,
        owner: row.owner_node ?? "",
      })),
    hasChildren: Boolean(topic.children?.length),
    revealsSchema: topic.schema_version !== undefined,
  };
}

export async function hasRemoteChild(client: NaradClient, topic: NaradTopic): Promise<boolean> {
  if (!topic.hasChildren) return false;
  const { children } = await client.get(topicPath(topic.name, "/children"), childrenSchema);
  return children?.some((child) => child.remote) ?? false;
}

/** Does nothing unless the topic of this name has this id. */
export async function deleteTopic(client: NaradClient, name: string, id: string): Promise<void> {
  try {
    await readTopic(client, { name, id });
  } catch (error) {
    if (hasCode(error, "topicMissing") || hasCode(error, "topicReplaced")) return;
    throw error;
  }
  await client.expect({ method: "DELETE", path: topicPath(name) }, 204, 404);
}

export async function listNames(client: NaradClient): Promise<string[]> {
  const names: string[] = [];
  let token = "";
  do {
    const page = await client.get(`/v1/topics?limit=1000&page_token=${encodeURIComponent(token)}`, pageSchema);
    names.push(...(page.topics ?? []).map((topic) => topic.name));
    token = page.next_page_token ?? "";
  } while (token !== "");
  return names;
}

export async function ensureTopic(client: NaradClient, spec: TopicSpec): Promise<void> {
  const { name, partitions } = spec;
  const settings = { ...spec.settings, retention_ms: spec.retentionMs };
  const body = { name, partitions, ...settings, ...spec.fixedSettings };
  const created = await client.expect({ method: "POST", path: "/v1/topics", body }, 201, 409);
  if (created.status === 201) return;

  const current = await readTopic(client, { name });
  const actual: Record<string, unknown> = { ...current.settings, retention_ms: current.retentionMs };
  const changes = Object.entries(settings).filter(([setting, value]) => !sameJson(actual[setting], value));
  // Settings change one at a time, partitions first, so that a refused schema does not block what copying needs.
  if (partitions > current.partitions) changes.unshift(["partitions", partitions]);
  for (const [setting, value] of changes) {
    await client.expect({ method: "PATCH", path: topicPath(name), body: { [setting]: value } }, 200);
  }
}
