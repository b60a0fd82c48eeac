import { z } from "zod";
import { FOREVER_MS } from "../../common/duration.ts";
import { sameJson } from "../../common/json.ts";
import type { Settings, TopicSpec } from "../api/model/topics.ts";

export const MINUTE_MS = 60_000;
export const UNLIMITED = -1;
const STANDBY_COMPACTION_BYTES = 100 * 2 ** 20;

export const valuesSchema = z.record(z.string(), z.unknown());
export const namespaceSettingsSchema = z.object({
  /** The policies that the namespace sets. */
  policies: valuesSchema,
  /**
   * The policies that a link copied. Absent if the namespace has unlinked topics, since a link must not affect those.
   */
  copied: valuesSchema.optional(),
});
export type NamespaceSettings = z.infer<typeof namespaceSettingsSchema>;

export const retentionSchema = z.object({ retentionTimeInMinutes: z.number(), retentionSizeInMB: z.number() });
export const schemasSchema = z.array(
  z.object({ type: z.string(), data: z.string(), properties: z.record(z.string(), z.string()).default({}) }),
);

export type TopicSettings = Pick<TopicSpec, "retentionMs" | "settings">;

/** Where a topic's settings come from. This is passed among the settings themselves, under the key `origins`. */
const originsSchema = z.object({
  /** The policies that neither the topic nor its namespace sets, with the broker's values. */
  defaults: z.record(z.string(), z.unknown()),
  namespace: namespaceSettingsSchema,
});
export type Origins = z.infer<typeof originsSchema>;

export function originsOf(settings: Settings | undefined): Origins | undefined {
  return originsSchema.optional().parse(settings?.origins);
}

export function retentionIn(policy: unknown): { retentionMs: number; retentionSizeInMB: number } {
  const { retentionTimeInMinutes: minutes, retentionSizeInMB: size } = retentionSchema.parse(policy);
  const timeMs = minutes < 0 ? FOREVER_MS : minutes * MINUTE_MS;
  return {
    retentionMs: size === 0 ? 0 : timeMs,
    // A size of zero only ever goes with a time of zero, and would forbid a longer retention on the standby.
    retentionSizeInMB: size || UNLIMITED,
  };
}

/**
 * The target namespace's settings with the source's policies copied in. A policy that a person set on the target stays.
 */
export function withCopiedPolicies(source: NamespaceSettings, target: NamespaceSettings): NamespaceSettings {
  const { copied } = target;
  if (!copied) return target;
  // While a change is under way, the property still has the earlier value, so the source's value counts as a copy too.
  const isCopy = (name: string, value: unknown): boolean =>
    name in copied && [copied[name], source.policies[name]].some((it) => sameJson(value, it));
  const own = Object.entries(target.policies).filter(([name, value]) => !isCopy(name, value));
  const fromSource = Object.entries(source.policies).filter(([name]) => !own.some(([it]) => it === name));
  return { policies: Object.fromEntries([...fromSource, ...own]), copied: Object.fromEntries(fromSource) };
}

export function schemasOf(settings: Settings | undefined): z.infer<typeof schemasSchema> {
  return schemasSchema.parse(settings?.schemas ?? []);
}

/** A standby keeps its own schemas in their order, since none can be removed, and gains the source's other schemas. */
function withSchemas(source: Settings, target: Settings | undefined): Settings {
  if (!source.schemas) return source;
  const own = schemasOf(target);
  // Pulsar treats two versions that differ only in their properties as one.
  const lacking = schemasOf(source).filter(({ type, data }) => !own.some((it) => it.type === type && it.data === data));
  return { ...source, schemas: [...own, ...lacking] };
}

/**
 * The policies of the target's namespace that stay in force, because the source has only its broker's default for them.
 * A TTL never stays, since the standby would expire records that a group has yet to consume. Nor does a shorter
 * retention, which would drop records that readers still get on the source.
 */
function standingPolicies(source: Settings, target: Settings | undefined): Settings {
  const [from, to] = [originsOf(source), originsOf(target)];
  if (!from || !to) return {};
  const { policies } = withCopiedPolicies(from.namespace, to.namespace);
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
  const namespace = withCopiedPolicies(from.namespace, to.namespace);
  const isDropped = (name: string): boolean => name in to.namespace.policies && !(name in namespace.policies);
  // A policy on the source must be a policy on the target too, or it would count as a default once the target serves.
  const defaults = Object.entries({ ...from.defaults, ...to.defaults }).filter(
    ([name]) => name in from.defaults && (name in to.defaults || isDropped(name)),
  );
  const origins: Origins = { defaults: Object.fromEntries(defaults), namespace };
  return { ...source, ...standing, ...size, origins };
}

/** The settings that a target topic needs: the source's, adapted to the target's own schemas and namespace policies. */
export function standbySettings(source: Settings, target: Settings | undefined): Settings {
  if (!target) return source;
  const { isCompactedByHand, ...settings } = withPolicies(withSchemas(source, target), target);
  // Nobody compacts a standby by hand, and without compaction it would drop each key once the key was consumed.
  if (!isCompactedByHand) return settings;
  return { ...settings, compactionThreshold: Number(target.compactionThreshold) || STANDBY_COMPACTION_BYTES };
}

export function standbyRetentionMs(source: TopicSettings, target: TopicSettings | undefined): number | undefined {
  const { retention } = standingPolicies(source.settings, target?.settings);
  return retention === undefined ? source.retentionMs : retentionIn(retention).retentionMs;
}
