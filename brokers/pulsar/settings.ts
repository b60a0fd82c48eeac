import { z } from "zod";
import { FOREVER_MS } from "../../common/duration.ts";
import { sameJson } from "../../common/json.ts";
import type { Settings, TopicSpec } from "../broker.ts";
import { BrokerError } from "../errors.ts";
import type { Call, PulsarClient } from "./client.ts";
import { segments, topicPath } from "./names.ts";

const MINUTE_MS = 60_000;
const UNLIMITED = -1;

/** The topic policies that are kept in step, by the last part of their path. Those about schemas go before the schemas. */
const POLICIES = [
  "messageTTL",
  "deduplicationEnabled",
  "maxMessageSize",
  "compactionThreshold",
  "schemaCompatibilityStrategy",
  "schemaValidationEnforced",
];

const policySchema = z.union([z.number(), z.boolean(), z.string(), z.null()]);
const retentionSchema = z.object({ retentionTimeInMinutes: z.number(), retentionSizeInMB: z.number() });
const schemasSchema = z.array(
  z.object({ type: z.string(), data: z.string(), properties: z.record(z.string(), z.string()).default({}) }),
);
const versionsSchema = z.object({ getSchemaResponses: schemasSchema });

export type Kept = Pick<TopicSpec, "retentionMs" | "settings">;

/** As they apply, whether the topic, its namespace or the broker sets them. */
export async function readSettings(client: PulsarClient, topic: string): Promise<Kept> {
  const applied = (policy: string): string => topicPath(topic, `/${policy}?applied=true`);
  const [retention, versions, ...values] = await Promise.all([
    client.get(applied("retention"), retentionSchema),
    client.find(`schemas/${segments(topic)}/schemas`, versionsSchema),
    ...POLICIES.map((policy) => client.get(applied(policy), policySchema)),
  ]);
  const { retentionTimeInMinutes: minutes, retentionSizeInMB: size } = retention;
  return {
    retentionMs: size === 0 ? 0 : minutes < 0 ? FOREVER_MS : minutes * MINUTE_MS,
    settings: {
      ...Object.fromEntries(POLICIES.map((policy, index) => [policy, values[index]])),
      // Zero only ever goes with a time of zero, and would forbid a longer one on the standby.
      retentionSizeInMB: size || UNLIMITED,
      schemas: versions?.getSchemaResponses ?? [],
    },
  };
}

function schemasOf(settings: Settings | undefined): z.infer<typeof schemasSchema> {
  return schemasSchema.parse(settings?.schemas ?? []);
}

/** A standby keeps its own schemas in their order, since none can be removed, and gains those that it lacks. */
export function standbySettings(source: Settings, target: Settings | undefined): Settings {
  if (!source.schemas) return source;
  const own = schemasOf(target);
  // Pulsar takes two versions that differ only in their properties for one.
  const lacking = schemasOf(source).filter(({ type, data }) => !own.some((it) => it.type === type && it.data === data));
  return { ...source, schemas: [...own, ...lacking] };
}

/** The calls, in order, that turn what a topic has into what is wanted. All are local to its cluster. */
export function settingChanges(topic: string, wanted: Kept, actual: Kept): Call[] {
  const differs = (name: string): boolean =>
    name in wanted.settings && !sameJson(wanted.settings[name], actual.settings[name]);
  const policies = POLICIES.filter(differs).map((policy): Call => {
    const [path, value] = [topicPath(topic, `/${policy}`), wanted.settings[policy]];
    if (value === null) return { method: "DELETE", path };
    if (policy === "messageTTL") return { method: "POST", path: `${path}?messageTTL=${Number(value)}` };
    return { method: policy === "schemaCompatibilityStrategy" ? "PUT" : "POST", path, body: value };
  });

  const retentionMs = wanted.retentionMs ?? actual.retentionMs ?? 0;
  const size = wanted.settings.retentionSizeInMB ?? actual.settings.retentionSizeInMB;
  if (retentionMs !== actual.retentionMs || differs("retentionSizeInMB"))
    policies.push({ method: "POST", path: topicPath(topic, "/retention"), body: retentionOf(retentionMs, size) });

  // Every version, oldest first: a replicator registers each record's, and an old one may not be accepted after a new one.
  const schemas = schemasOf(standbySettings(wanted.settings, actual.settings)).slice(schemasOf(actual.settings).length);
  const path = `schemas/${segments(topic)}/schema`;
  return [
    ...policies,
    ...schemas.map(({ data, ...rest }): Call => ({ method: "POST", path, body: { ...rest, schema: data } })),
  ];
}

function retentionOf(retentionMs: number, size: unknown): object {
  if (retentionMs % MINUTE_MS !== 0)
    throw new BrokerError(
      "refused",
      "Pulsar counts retention in minutes. Make spec.targetRetention a whole number of them.",
    );
  return {
    retentionTimeInMinutes: retentionMs >= FOREVER_MS ? UNLIMITED : retentionMs / MINUTE_MS,
    retentionSizeInMB: retentionMs === 0 ? 0 : size,
  };
}
