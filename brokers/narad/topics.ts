import { crc32 } from "node:zlib";
import { z } from "zod";
import { FOREVER_MS } from "../../common/duration.ts";
import { sameJson } from "../../common/json.ts";
import { BrokerError, hasCode } from "../api/model/errors.ts";
import type { Bounds, Parent, Topic, TopicRef, TopicSpec } from "../api/model/topics.ts";
import { listChildren } from "./child-listing.ts";
import { type NaradClient, parseReply, topicPath } from "./client.ts";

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
  parent: z.string().optional(),
  attach_epoch: z.string().optional(),
  fanout_delay_ms: z.number().optional(),
  partition_stats: z.array(
    z.object({
      index: z.int(),
      oldest_offset: z.int(),
      high_watermark: z.int(),
      next_offset: z.int().optional(),
      size_bytes: z.number(),
      segments: z.int().optional(),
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

/** The cluster answers, but cannot describe a topic because one of the topic's partitions has no owner that does. */
export class OwnerDown extends BrokerError {
  constructor(topic: string) {
    super("unavailable", `A partition of ${topic} has no owner that answers. If a node is down, bring it back.`);
  }
}

/** Where a partition really ends. What a crashed node hides may have been copied, or fed to a child, before the crash. */
export function trueEnd({ end, hiddenEnd = end }: Bounds): number {
  return hiddenEnd;
}

export async function readTopic(client: NaradClient, ref: TopicRef): Promise<NaradTopic> {
  const reply = await client.expect({ method: "GET", path: topicPath(ref.name) }, 200, 404, 421);
  if (reply.status === 404) throw new BrokerError("topicMissing", `Topic ${ref.name} does not exist.`);
  if (reply.status === 421) throw new OwnerDown(ref.name);
  const topic = parseReply(reply, definitionSchema);
  const id = topic.id ?? String(topic.created_at);
  if (ref.id !== undefined && id !== ref.id) {
    throw new BrokerError("topicReplaced", `Topic ${ref.name} was deleted and created again.`);
  }
  // A partition without a live owner is reported with zeros, which must not pass for an empty log.
  // In 2.0 so is one whose owner is changing, under that owner's name. A real log there always has a segment.
  const revealsSchema = topic.schema_version !== undefined;
  const stats = topic.partition_stats
    .filter((row) => row.owner_node && row.status !== "owner_unavailable" && (revealsSchema || row.segments !== 0))
    .toSorted((left, right) => left.index - right.index);
  if (stats.length !== topic.partitions) throw new OwnerDown(ref.name);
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
      // A child takes its parent's schema.
      ...(topic.schema != null && !topic.parent && { schema: topic.schema }),
    },
    fixedSettings: { visibility_timeout_ms: topic.visibility_timeout_ms },
    purging: { oldestRecordMs: segmentTimes.length > 0 ? 1000 * Math.min(...segmentTimes) : undefined },
    parent: topic.parent
      ? { name: topic.parent, delayMs: topic.fanout_delay_ms ?? 0, attachment: topic.attach_epoch ?? "" }
      : undefined,
    // In 2.0 a partition's new owner feeds the children from the partition's end, and so skips what was pending.
    placement: revealsSchema ? undefined : crc32(stats.map((row) => row.owner_node).join()).toString(16),
    bounds: stats.map((row) => ({
      oldest: row.oldest_offset,
      end: row.high_watermark,
      // A node that crashed hides its last few seconds of records until the partition is next written to.
      ...((row.next_offset ?? 0) > row.high_watermark && { hiddenEnd: row.next_offset }),
      sizeBytes: row.size_bytes,
      owner: row.owner_node ?? "",
    })),
    hasChildren: Boolean(topic.children?.length),
    revealsSchema,
  };
}

/** A topic with the names of its children. Only their listing tells the remote ones from the rest. */
export async function readWithChildren(client: NaradClient, name: string): Promise<NaradTopic> {
  const topic = await readTopic(client, { name });
  if (!topic.hasChildren) return topic;
  const listed = await listChildren(client, name);
  const [children, remoteChildren] = [false, true].map((isRemote) => {
    const names = listed.filter((child) => child.isRemote === isRemote).map((child) => child.name);
    return names.length > 0 ? names.sort() : undefined;
  });
  return { ...topic, children, remoteChildren };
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
  const { name, partitions, attachTo } = spec;
  const settings = { ...spec.settings, retention_ms: spec.retentionMs };
  // Narad places a child away from its parent's nodes only if it is created as a child.
  const asChild = attachTo && { parent: attachTo.name, fanout_delay_ms: attachTo.delayMs };
  const body = { name, partitions, ...settings, ...spec.fixedSettings, ...asChild };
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
  if (attachTo !== undefined) await attach(client, current, attachTo);
}

/** A child's delay cannot be changed, so a child with another delay is detached first. */
async function attach(client: NaradClient, { name, parent }: Topic, wanted: Parent | null): Promise<void> {
  if (parent?.name === wanted?.name && parent?.delayMs === wanted?.delayMs) return;
  if (parent) {
    const path = topicPath(parent.name, `/children/${encodeURIComponent(name)}`);
    await client.expect({ method: "DELETE", path }, 204, 404);
  }
  if (!wanted) return;
  const body = { child: name, delay_ms: wanted.delayMs };
  await client.expect({ method: "POST", path: topicPath(wanted.name, "/children"), body }, 200, 201);
}
