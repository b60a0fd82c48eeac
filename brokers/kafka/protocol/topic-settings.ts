// Which of a topic's settings are copied, and how a standby's must differ from its source's.
import { FOREVER_MS, HOUR_MS } from "../../../common/duration.ts";
import { memoize, memoizePair } from "../../../common/memoize.ts";
import type { Settings } from "../../api/model/topics.ts";

export const NO_LIMIT = "9223372036854775807";
/** Redpanda keeps a duration in nanoseconds, and cuts a longer one to this many milliseconds: 292 years. */
const LONGEST_MS = 9_223_372_036_854;
const UNLIMITED_BY_DEFAULT = /^(message\.timestamp\.\w+\.max|max\.compaction\.lag)\.ms$/;
/** The target accepts every record that the source did, as long as these limits are no tighter there. */
const LIMITS = ["max.message.bytes", "message.timestamp.after.max.ms"];

/** With these settings a topic stores a batch unchanged: with its own timestamps, however old, and its own codec. */
const AS_IT_COMES: Settings = {
  "compression.type": "producer",
  "message.timestamp.type": "CreateTime",
  "message.timestamp.before.max.ms": NO_LIMIT,
  "message.timestamp.difference.max.ms": NO_LIMIT,
};

/** The settings that an application would notice. The rest, such as replication and tiering, belong to each cluster. */
export const COPIED_SETTINGS = [
  "cleanup.policy",
  "retention.ms",
  "retention.bytes",
  "delete.retention.ms",
  "min.compaction.lag.ms",
  "max.compaction.lag.ms",
  "min.cleanable.dirty.ratio",
  "segment.ms",
  ...LIMITS,
  ...Object.keys(AS_IT_COMES),
];

/** A setting's value, with each broker's way of saying "no limit" turned into one that every broker takes. */
export function normalized(name: string, value: string): string {
  const isEndless = Number(value) >= LONGEST_MS;
  // Kafka refuses Redpanda's -1, and adds this setting to the time, which `NO_LIMIT` would overflow.
  if (name === "delete.retention.ms") return isEndless || Number(value) < 0 ? String(LONGEST_MS) : value;
  return isEndless && UNLIMITED_BY_DEFAULT.test(name) ? NO_LIMIT : value;
}

/**
 * The settings for a topic that takes copies. Leaves out those that the target's release lacks, and never lowers a
 * limit. The result must not be changed, since every decision asks again for every topic and is given the same one.
 */
export function standbySettings(source: Settings, target: Settings | undefined): Settings {
  return target ? forExistingTopic(source, target) : forNewTopic(source);
}

const forNewTopic = memoize((source: Settings): Settings => ({ ...source, ...AS_IT_COMES }));

const forExistingTopic = memoizePair((source: Settings, target: Settings): Settings => {
  const wanted = { ...source, ...AS_IT_COMES };
  for (const limit of LIMITS) if (Number(target[limit]) > Number(source[limit])) wanted[limit] = target[limit];
  return Object.fromEntries(Object.entries(wanted).filter(([name]) => name in target));
});

/**
 * How long a compacted topic keeps a tombstone, which is a day by default. Undefined unless it is known to be
 * compacted.
 */
export function deleteRetentionMs(settings: Settings): number | undefined {
  if (!String(settings["cleanup.policy"]).includes("compact")) return undefined;
  return Math.min(Number(settings["delete.retention.ms"] ?? 24 * HOUR_MS), FOREVER_MS);
}

/** Whether the topic deletes records for their age or its size, which is Kafka's default. */
export function expires(settings: Settings): boolean {
  return String(settings["cleanup.policy"] ?? "delete").includes("delete");
}
