import { z } from "zod";
import { sameJson } from "../../../common/json.ts";
import type { Settings } from "../../api/model/topics.ts";
import type { Call, PulsarClient } from "../client.ts";
import { namespacePath, topicPath } from "../names.ts";
import { replicationClusters, topicsIn } from "./listing.ts";

/** The policies that follow, by the name of the topic's setting that each decides, if there is one. */
const POLICIES: Record<string, { field: string; path?: string; method?: "PUT"; unset?: unknown }> = {
  retention: { field: "retention_policies" },
  messageTTL: { field: "message_ttl_in_seconds" },
  deduplicationEnabled: { field: "deduplicationEnabled", path: "deduplication" },
  compactionThreshold: { field: "compaction_threshold", method: "PUT" },
  schemaCompatibilityStrategy: { field: "schema_compatibility_strategy", method: "PUT", unset: "UNDEFINED" },
  schemaValidationEnforced: { field: "schema_validation_enforced", unset: false },
  autoTopicCreation: { field: "autoTopicCreationOverride" },
  delayedDelivery: { field: "delayed_delivery_policies", path: "delayedDelivery" },
};

/** A namespace's property, with the policies that a link last gave it. */
const COPIED = "understudy.copiedPolicies";

export const inactivitySchema = z.object({ deleteWhileInactive: z.boolean() }).nullable();
const valuesSchema = z.record(z.string(), z.unknown());
const replySchema = z.looseObject({ properties: z.record(z.string(), z.string()).default({}) });

export const namespaceSettingsSchema = z.object({
  /** Those that are set. */
  policies: valuesSchema,
  /** Absent if the namespace holds topics that are not replicated, whose policies are not a link's to change. */
  copied: valuesSchema.optional(),
});
export type NamespaceSettings = z.infer<typeof namespaceSettingsSchema>;

export async function readNamespaceSettings(client: PulsarClient, namespace: string): Promise<NamespaceSettings> {
  const reply = await client.get(namespacePath(namespace), replySchema);
  const set = Object.entries(POLICIES)
    .filter(([, { field, unset }]) => (reply[field] ?? unset) !== unset)
    .map(([name, { field }]) => [name, reply[field]]);
  const policies = Object.fromEntries(set);
  if (await holdsOwnTopics(client, namespace)) return { policies };
  return { policies, copied: valuesSchema.parse(JSON.parse(reply.properties[COPIED] ?? "{}")) };
}

/** A topic that a link has made, and does not replicate yet, is known by its policy of never being deleted as inactive. */
async function holdsOwnTopics(client: PulsarClient, namespace: string): Promise<boolean> {
  for (const { name } of await topicsIn(client, namespace)) {
    if ((await replicationClusters(client, name)).length > 1) continue;
    const inactivity = await client.find(topicPath(name, "/inactiveTopicPolicies"), inactivitySchema);
    if (inactivity?.deleteWhileInactive !== false) return true;
  }
  return false;
}

/** The target's namespace once it has followed the source's. A policy that a person set on it stays. */
export function followNamespace(source: NamespaceSettings, target: NamespaceSettings): NamespaceSettings {
  const { copied } = target;
  if (!copied) return target;
  // A policy that has just been changed is noted with its earlier value until the last call.
  const isCopy = (name: string, value: unknown): boolean =>
    name in copied && [copied[name], source.policies[name]].some((it) => sameJson(value, it));
  const own = Object.entries(target.policies).filter(([name, value]) => !isCopy(name, value));
  const followed = Object.entries(source.policies).filter(([name]) => !own.some(([it]) => it === name));
  return { policies: Object.fromEntries([...followed, ...own]), copied: Object.fromEntries(followed) };
}

/** The calls, in order, that give a namespace the policies that `followNamespace` chose. */
export function namespaceChanges(namespace: string, wanted: NamespaceSettings, actual: NamespaceSettings): Call[] {
  if (!wanted.copied) return [];
  const changes = Object.entries(POLICIES)
    .filter(([name]) => !sameJson(wanted.policies[name], actual.policies[name]))
    .map(([name, { path: last = name, method = "POST" as const, unset }]): Call => {
      const [path, body] = [namespacePath(namespace, `/${last}`), wanted.policies[name] ?? unset];
      return body === undefined ? { method: "DELETE", path } : { method, path, body };
    });
  const note = (copied: Settings): Call => ({
    method: "PUT",
    path: namespacePath(namespace, "/properties"),
    body: { [COPIED]: JSON.stringify(copied) },
  });
  // A new policy is noted before it is set, or a crash between the two would leave it looking like a person's.
  const first = changes.length > 0 ? [note({ ...wanted.copied, ...actual.copied })] : [];
  return [...first, ...changes, note(wanted.copied)];
}
