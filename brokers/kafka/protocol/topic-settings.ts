import { FOREVER_MS, HOUR_MS } from "../../../common/duration.ts";
import type { Settings } from "../../api/broker.ts";

const NO_LIMIT = "9223372036854775807";
/** What the source took, the target takes if its limits are no tighter. */
const LIMITS = ["max.message.bytes", "message.timestamp.after.max.ms"];

/** With these, a topic stores a batch as it comes: its timestamps, however old, and its codec. */
const AS_IT_COMES: Settings = {
  "compression.type": "producer",
  "message.timestamp.type": "CreateTime",
  "message.timestamp.before.max.ms": NO_LIMIT,
  "message.timestamp.difference.max.ms": NO_LIMIT,
};

/** What an application can tell by. The rest, such as replication and tiering, belongs to each cluster. */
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

/** Leaves out what the target's release does not have, and never lowers a limit. */
export function standbySettings(source: Settings, target: Settings | undefined): Settings {
  const wanted = { ...source, ...AS_IT_COMES };
  for (const limit of LIMITS) if (Number(target?.[limit]) > Number(source[limit])) wanted[limit] = target?.[limit];
  return Object.fromEntries(Object.entries(wanted).filter(([name]) => !target || name in target));
}

/** Undefined unless the settings show that the topic is compacted. A day is Kafka's default. */
export function deleteRetentionMs(settings: Settings): number | undefined {
  if (!String(settings["cleanup.policy"]).includes("compact")) return undefined;
  return Math.min(Number(settings["delete.retention.ms"] ?? 24 * HOUR_MS), FOREVER_MS);
}

/** Whether the age of a record can remove it. */
export function expires(settings: Settings): boolean {
  return String(settings["cleanup.policy"] ?? "delete").includes("delete");
}
