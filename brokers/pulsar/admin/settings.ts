import { z } from "zod";
import { FOREVER_MS } from "../../../common/duration.ts";
import { sameJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/errors.ts";
import type { Settings, TopicSpec } from "../../api/model/topics.ts";
import type { Call, PulsarClient } from "../client.ts";
import { segments, topicPath } from "../names.ts";
import {
  followNamespace,
  type NamespaceSettings,
  namespaceChanges,
  namespaceSettingsSchema,
} from "./namespace-policies.ts";

const MINUTE_MS = 60_000;
const UNLIMITED = -1;
const STANDBY_COMPACTION_BYTES = 100 * 2 ** 20;
export const CONFLICT = 409;
/** What a topic answers for a policy that it does not set, where that is not an empty reply. */
const UNSET: Settings = { schemaValidationEnforced: false };

/** The topic policies that are kept in step, by the last part of their path. Those about schemas go before the schemas. */
const POLICIES = [
  "messageTTL",
  "deduplicationEnabled",
  "maxMessageSize",
  "compactionThreshold",
  "schemaCompatibilityStrategy",
  "schemaValidationEnforced",
];

const retentionSchema = z.object({ retentionTimeInMinutes: z.number(), retentionSizeInMB: z.number() });
const policySchema = z.union([z.number(), z.boolean(), z.string(), retentionSchema, z.null()]);
const schemasSchema = z.array(
  z.object({ type: z.string(), data: z.string(), properties: z.record(z.string(), z.string()).default({}) }),
);
const versionsSchema = z.object({ getSchemaResponses: schemasSchema });

export type Kept = Pick<TopicSpec, "retentionMs" | "settings">;

/** Where a topic's settings come from. It travels among them, under this name. */
const originsSchema = z.object({
  /** The policies that neither the topic nor its namespace sets, with the broker's values. */
  defaults: z.record(z.string(), z.unknown()),
  namespace: namespaceSettingsSchema,
});
type Origins = z.infer<typeof originsSchema>;

function originsOf(settings: Settings | undefined): Origins | undefined {
  return originsSchema.optional().parse(settings?.origins);
}

function retentionIn(policy: unknown): { retentionMs: number; retentionSizeInMB: number } {
  const { retentionTimeInMinutes: minutes, retentionSizeInMB: size } = retentionSchema.parse(policy);
  return {
    retentionMs: size === 0 ? 0 : minutes < 0 ? FOREVER_MS : minutes * MINUTE_MS,
    // Zero only ever goes with a time of zero, and would forbid a longer one on the standby.
    retentionSizeInMB: size || UNLIMITED,
  };
}

/** As they apply, whether the topic, its namespace or the broker sets them. */
export async function readSettings(client: PulsarClient, topic: string, namespace: NamespaceSettings): Promise<Kept> {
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

function schemasOf(settings: Settings | undefined): z.infer<typeof schemasSchema> {
  return schemasSchema.parse(settings?.schemas ?? []);
}

/** A standby keeps its own schemas in their order, since none can be removed, and gains those that it lacks. */
function withSchemas(source: Settings, target: Settings | undefined): Settings {
  if (!source.schemas) return source;
  const own = schemasOf(target);
  // Pulsar takes two versions that differ only in their properties for one.
  const lacking = schemasOf(source).filter(({ type, data }) => !own.some((it) => it.type === type && it.data === data));
  return { ...source, schemas: [...own, ...lacking] };
}

/**
 * The policies of the target's namespace that stand, because the source has only its broker's default for them. A TTL
 * never does: the standby would expire records that a group has yet to consume. Nor does a shorter retention, which
 * would drop records that readers still get on the source.
 */
function standingPolicies(source: Settings, target: Settings | undefined): Settings {
  const [from, to] = [originsOf(source), originsOf(target)];
  if (!from || !to) return {};
  const { policies } = followNamespace(from.namespace, to.namespace);
  const keepsLess = (name: string, policy: unknown): boolean =>
    name === "messageTTL" ||
    (name === "retention" && retentionIn(policy).retentionMs < retentionIn(from.defaults.retention).retentionMs);
  return Object.fromEntries(
    Object.entries(policies).filter(([name, policy]) => name in from.defaults && !keepsLess(name, policy)),
  );
}

function withPolicies(source: Settings, target: Settings | undefined): Settings {
  const [from, to] = [originsOf(source), originsOf(target)];
  if (!from || !to) return source;
  const { retention, ...standing } = standingPolicies(source, target);
  const size = retention !== undefined && { retentionSizeInMB: retentionIn(retention).retentionSizeInMB };
  const namespace = followNamespace(from.namespace, to.namespace);
  const isDropped = (name: string): boolean => name in to.namespace.policies && !(name in namespace.policies);
  // What is a policy on the source must be one here, or it would count as a default once this side serves.
  const defaults = Object.entries({ ...from.defaults, ...to.defaults }).filter(
    ([name]) => name in from.defaults && (name in to.defaults || isDropped(name)),
  );
  const origins: Origins = { defaults: Object.fromEntries(defaults), namespace };
  return { ...source, ...standing, ...size, origins };
}

export function standbySettings(source: Settings, target: Settings | undefined): Settings {
  if (!target) return source;
  const { isCompactedByHand, ...settings } = withPolicies(withSchemas(source, target), target);
  // Nobody compacts a standby by hand, and without compaction it would drop each key once it was consumed.
  if (!isCompactedByHand) return settings;
  return { ...settings, compactionThreshold: Number(target.compactionThreshold) || STANDBY_COMPACTION_BYTES };
}

export function standbyRetentionMs(source: Kept, target: Kept | undefined): number | undefined {
  const { retention } = standingPolicies(source.settings, target?.settings);
  return retention === undefined ? source.retentionMs : retentionIn(retention).retentionMs;
}

/** The calls, in order, that turn what a topic has into what is wanted. All are local to its cluster. */
export function settingChanges(topic: string, given: Kept, actual: Kept): Call[] {
  // A topic that is being made was ordered before anything was known of its namespace.
  const settings = standbySettings(given.settings, actual.settings);
  const defaultRetention = originsOf(given.settings)?.defaults.retention;
  const isDefault = defaultRetention !== undefined && retentionIn(defaultRetention).retentionMs === given.retentionMs;
  const retentionMs = (isDefault ? standbyRetentionMs(given, actual) : given.retentionMs) ?? actual.retentionMs ?? 0;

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

  // Every version, oldest first: a replicator registers each record's, and an old one may not be accepted after a new one.
  const schemas = schemasOf(settings).slice(schemasOf(actual.settings).length);
  const path = `schemas/${segments(topic)}/schema`;
  // A replicator whose schema was refused tries again only once it has reconnected, which an unload makes both do.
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

/** The calls that bring the namespace of a topic with these settings in step. */
export function namespaceSettingChanges(namespace: string, wanted: Settings, actual: NamespaceSettings): Call[] {
  const source = originsOf(wanted)?.namespace;
  return source ? namespaceChanges(namespace, followNamespace(source, actual), actual) : [];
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
