import { z } from "zod";
import type { Broker } from "./broker.ts";
import { attach, childrenOf } from "./children.ts";
import { type Call, type Handler, integerParameter, invalid, json, Refusal, readJson } from "./http.ts";
import type { Features } from "./release.ts";
import { Topic } from "./topic.ts";

const HOUR_MS = 3_600_000;
const DEFAULT_CAP = 1024;

const amount = z.int().nonnegative().optional();
const alterable = z.strictObject({
  partitions: amount,
  retention_ms: amount,
  max_in_flight_per_partition: amount,
  max_acked_ahead_per_partition: amount,
  schema: z.unknown().optional(),
});
const guardedAlterable = alterable.extend({ schema_base_version: amount });
const newTopic = alterable.extend({
  name: z.string(),
  visibility_timeout_ms: amount,
  owner: z.string().optional(),
  parent: z.string().optional(),
  fanout_delay_ms: amount,
});

function retention(asked: number | undefined, { v3 }: Features): number {
  if (asked === 0 && v3) return 0;
  if (!asked) return 7 * 24 * HOUR_MS;
  if (asked < HOUR_MS) throw invalid(`retention_ms (${asked}) is below the minimum of ${HOUR_MS} (1 hour)`);
  return asked;
}

function partitionCount(asked: number, least: number): number {
  if (asked < least || asked > 108) throw invalid(`partitions must be from ${least} to 108`);
  return asked;
}

function view(topic: Topic, broker: Broker) {
  const { v3 } = broker.features;
  const { feed } = topic;
  const children = [...childrenOf(broker, topic), ...topic.remoteChildren].map((child) => child.name);
  return {
    name: topic.name,
    id: v3 ? topic.id : undefined,
    partitions: topic.partitions.length,
    ...topic.settings,
    created_at: topic.createdAt,
    owner: topic.owner,
    ...(children.length > 0 && { role: "parent", children }),
    ...(feed && {
      role: "child",
      parent: feed.parent.name,
      attach_epoch: feed.epoch,
      fanout_delay_ms: feed.delayMs || undefined,
    }),
  };
}

/** Reads fill in the role that the answer to a write leaves out. */
const readView = (topic: Topic, broker: Broker) => ({ role: "standalone", ...view(topic, broker) });

function managed({ broker, caller, name }: Call): Topic {
  const topic = broker.topic(name);
  if (caller.isAdmin || topic.owner === caller.username) return topic;
  throw new Refusal(403, "only the topic owner or an admin may modify this topic");
}

function readable({ broker, caller, name }: Call): Topic {
  const granted = (["produce", "consume", "create"] as const).some((action) => caller.may(action, name));
  if (!broker.features.v3 || granted || broker.topics.get(name)?.owner === caller.username) return broker.topic(name);
  throw new Refusal(403, "no grant on this topic");
}

export const createTopic: Handler = async (call) => {
  const { broker, caller } = call;
  const asked = await readJson(call, newTopic);
  caller.require("create", asked.name);
  const parent = asked.parent ? managed({ ...call, name: asked.parent }) : undefined;
  if (!/^(?!\.\.?$)[\w.-]+$/.test(asked.name) || asked.name.length > broker.features.maxNameLength) {
    throw invalid("bad topic name");
  }
  const topic = new Topic(asked.name, caller.username, {
    retention_ms: retention(asked.retention_ms, broker.features),
    visibility_timeout_ms: asked.visibility_timeout_ms || 30_000,
    max_in_flight_per_partition: asked.max_in_flight_per_partition || DEFAULT_CAP,
    max_acked_ahead_per_partition: asked.max_acked_ahead_per_partition || DEFAULT_CAP,
  });
  topic.growTo(partitionCount(asked.partitions || parent?.partitions.length || 3, 3));
  if (asked.schema !== undefined) topic.addSchema(asked.schema);
  if (broker.topics.has(topic.name)) throw new Refusal(409, "topic already exists");
  if (parent) attach(broker, parent, topic, asked.fanout_delay_ms ?? 0);
  broker.topics.set(topic.name, topic);
  return json(201, view(topic, broker));
};

export const listTopics: Handler = (call) => {
  const { broker, query } = call;
  const limit = Math.min(integerParameter(call, "limit") ?? 100, 1000);
  if (limit < 1) throw new Refusal(400, "limit must be a positive integer");
  const remaining = [...broker.topics.keys()].sort().filter((name) => name > (query.page_token ?? ""));
  const page = remaining.slice(0, limit);
  return json(200, {
    next_page_token: remaining.length > limit ? page.at(-1) : "",
    topics: page.map((name) => readView(broker.topic(name), broker)),
  });
};

export const getTopic: Handler = (call) => {
  const { features, nodeId } = call.broker;
  const topic = readable(call);
  const only = integerParameter(call, "partition");
  if (only !== undefined && !topic.partitions[only]) throw new Refusal(400, "invalid partition");
  for (const partition of topic.partitions) partition.opened = true;
  return json(200, {
    ...readView(topic, call.broker),
    ...(features.v3 && { schema: topic.schemas.at(-1), schema_version: topic.schemas.length }),
    partition_stats: (only === undefined ? topic.partitions : [topic.partition(only)]).map((partition) => ({
      index: partition.index,
      segments: 1,
      oldest_offset: partition.oldest,
      next_offset: partition.end,
      high_watermark: partition.end,
      size_bytes: partition.sizeBytes,
      oldest_segment_at: partition.read(partition.oldest)?.timestamp ?? topic.createdAt,
      owner_node: nodeId,
      status: features.v3 ? "ok" : undefined,
    })),
  });
};

/** Applies field by field, so that a refusal keeps what came before it, as on the real broker. */
export const patchTopic: Handler = async (call) => {
  const { features } = call.broker;
  const asked: z.infer<typeof guardedAlterable> = await readJson(call, features.v3 ? guardedAlterable : alterable);
  if (Object.keys(asked).length === 0) throw new Refusal(400, "at least one field is required");
  const topic = managed(call);
  if (asked.retention_ms !== undefined) topic.settings.retention_ms = retention(asked.retention_ms, features);
  for (const cap of ["max_in_flight_per_partition", "max_acked_ahead_per_partition"] as const) {
    if (asked[cap] !== undefined) topic.settings[cap] = asked[cap] || DEFAULT_CAP;
  }
  if (asked.partitions) topic.growTo(partitionCount(asked.partitions, topic.partitions.length + 1));
  if (asked.schema !== undefined) {
    const current = topic.schemas.length;
    if ((asked.schema_base_version ?? current) !== current) throw new Refusal(409, `schema is at version ${current}`);
    topic.addSchema(asked.schema);
  }
  return json(200, readView(topic, call.broker));
};

export const deleteTopic: Handler = (call) => {
  const topic = managed(call);
  for (const { feed } of [topic, ...childrenOf(call.broker, topic)]) feed?.detach();
  call.broker.topics.delete(topic.name);
  call.broker.audit({ is: "topicDeleted", user: call.caller.username, topic: topic.name });
  return { status: 204 };
};

export const listChildren: Handler = (call) => {
  const parent = readable(call);
  const local = childrenOf(call.broker, parent).map(({ name, feed }) => ({
    name,
    delay_ms: feed?.delayMs,
    ...feed?.lag,
  }));
  const remote = parent.remoteChildren.map((child) => ({ ...child, delay_ms: 0, lag_messages: 0, lag_complete: true }));
  return json(200, { parent: call.name, children: [...local, ...remote] });
};

export const attachChild: Handler = async (call) => {
  const { child, delay_ms = 0 } = await readJson(call, z.strictObject({ child: z.string().min(1), delay_ms: amount }));
  const parent = managed(call);
  attach(call.broker, parent, call.broker.topic(child), delay_ms);
  return json(200, readView(parent, call.broker));
};

export const detachChild =
  (child: string): Handler =>
  (call) => {
    const parent = managed(call);
    const remote = parent.remoteChildren.findIndex(({ name }) => name === child);
    const feed = call.broker.topics.get(child)?.feed;
    if (remote >= 0) parent.remoteChildren.splice(remote, 1);
    else if (feed?.parent === parent) feed.detach();
    else throw new Refusal(404, "not attached");
    return { status: 204 };
  };
