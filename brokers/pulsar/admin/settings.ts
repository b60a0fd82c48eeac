import { z } from "zod";
import { FOREVER_MS } from "../../../common/duration.ts";
import { sameJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Settings } from "../../api/model/topics.ts";
import type { Call, PulsarClient } from "../client.ts";
import { segments, topicPath } from "../names.ts";
import {
  MINUTE_MS,
  type NamespaceSettings,
  type Origins,
  originsOf,
  retentionIn,
  retentionSchema,
  schemasOf,
  schemasSchema,
  standbyRetentionMs,
  standbySettings,
  type TopicSettings,
  UNLIMITED,
  withCopiedPolicies,
} from "../standby-settings.ts";
import { namespaceChanges } from "./namespace-policies.ts";

export const CONFLICT = 409;
/** What Pulsar answers for a policy that a topic does not set, where the answer is not an empty reply. */
const UNSET: Settings = { schemaValidationEnforced: false };

/** The topic policies that are kept in step, by the last part of their path. They are set before the schemas. */
const POLICIES = [
  "messageTTL",
  "deduplicationEnabled",
  "maxMessageSize",
  "compactionThreshold",
  "schemaCompatibilityStrategy",
  "schemaValidationEnforced",
];

const policySchema = z.union([z.number(), z.boolean(), z.string(), retentionSchema, z.null()]);
const versionsSchema = z.object({ getSchemaResponses: schemasSchema });

/** The settings that apply to a topic, whether the topic, its namespace or the broker sets them. */
export async function readSettings(
  client: PulsarClient,
  topic: string,
  namespace: NamespaceSettings,
): Promise<TopicSettings> {
  const read = (policy: string, query = ""): Promise<unknown> =>
    client.get(topicPath(topic, `/${policy}${query}`), policySchema);
  const names = ["retention", ...POLICIES];
  const [versions, ...values] = await Promise.all([
    client.find(`schemas/${segments(topic)}/schemas`, versionsSchema),
    ...names.map((policy) => read(policy, "?applied=true")),
  ]);
  const { retention, ...policies } = Object.fromEntries(names.map((policy, index) => [policy, values[index]]));
  const inherited = await Promise.all(
    names.map(async (policy, index) => {
      const isSet = policy in namespace.policies || ((await read(policy)) ?? UNSET[policy]) !== UNSET[policy];
      return isSet ? [] : [[policy, values[index]] as const];
    }),
  );
  const { retentionMs, retentionSizeInMB } = retentionIn(retention);
  const origins: Origins = { defaults: Object.fromEntries(inherited.flat()), namespace };
  return {
    retentionMs,
    settings: { ...policies, retentionSizeInMB, schemas: versions?.getSchemaResponses ?? [], origins },
  };
}

/** The calls, in order, that change a topic's settings from `actual` to `given`. No call affects another cluster. */
export function settingChanges(topic: string, given: TopicSettings, actual: TopicSettings): Call[] {
  // The operator may have chosen the settings before the target's namespace existed, so they are adapted again here.
  const settings = standbySettings(given.settings, actual.settings);
  const defaultRetention = originsOf(given.settings)?.defaults.retention;
  const isDefault = defaultRetention !== undefined && retentionIn(defaultRetention).retentionMs === given.retentionMs;
  const wantedMs = isDefault ? standbyRetentionMs(given, actual) : given.retentionMs;
  const retentionMs = wantedMs ?? actual.retentionMs ?? 0;

  const [wanted, present] = [originsOf(settings), originsOf(actual.settings)];
  const mustBeSet = (name: string): boolean =>
    wanted !== undefined && present !== undefined && name in present.defaults && !(name in wanted.defaults);
  const differs = (name: string): boolean => name in settings && !sameJson(settings[name], actual.settings[name]);
  const policies = POLICIES.filter((name) => differs(name) || mustBeSet(name)).map((policy): Call => {
    const [path, value] = [topicPath(topic, `/${policy}`), settings[policy]];
    if (value === null) return { method: "DELETE", path };
    if (policy === "messageTTL") return { method: "POST", path: `${path}?messageTTL=${Number(value)}` };
    return { method: policy === "schemaCompatibilityStrategy" ? "PUT" : "POST", path, body: value };
  });

  if (retentionMs !== actual.retentionMs || differs("retentionSizeInMB") || mustBeSet("retention")) {
    const path = topicPath(topic, "/retention");
    const body = retentionOf(retentionMs, settings.retentionSizeInMB ?? actual.settings.retentionSizeInMB);
    const isInherited = sameJson(body, present?.namespace.policies.retention);
    policies.push(isInherited ? { method: "DELETE", path } : { method: "POST", path, body });
  }

  // Every missing version is added, oldest first. Pulsar's replicator registers each record's schema, and an old schema
  // may be refused after a new one.
  const schemas = schemasOf(settings).slice(schemasOf(actual.settings).length);
  const path = `schemas/${segments(topic)}/schema`;
  // A replicator whose schema was refused retries only after it reconnects. Unloading the topic makes it reconnect.
  const mayBeJammed =
    schemas.length > 0 &&
    schemasOf(actual.settings).length > 0 &&
    settings.schemaCompatibilityStrategy === "ALWAYS_COMPATIBLE";
  const unload: Call[] = mayBeJammed ? [{ method: "PUT", path: topicPath(topic, "/unload") }] : [];
  return [
    ...policies,
    ...unload,
    ...schemas.map(
      ({ data, ...rest }): Call => ({ method: "POST", path, body: { ...rest, schema: data }, tolerated: [CONFLICT] }),
    ),
  ];
}

/** The calls that copy the source namespace's policies, which `wanted` carries, to this namespace. */
export function namespaceSettingChanges(namespace: string, wanted: Settings, actual: NamespaceSettings): Call[] {
  const source = originsOf(wanted)?.namespace;
  return source ? namespaceChanges(namespace, withCopiedPolicies(source, actual), actual) : [];
}

export function schemaConflict(topic: string): BrokerError {
  const message = `Each cluster has a schema of ${topic} that the other's compatibility strategy refuses, so its records cannot be copied. Once its consumers can read both, run on the serving side: pulsar-admin topicPolicies set-schema-compatibility-strategy --strategy ALWAYS_COMPATIBLE ${topic}`;
  return new BrokerError("refused", message);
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
