import { z } from "zod";
import { sameJson } from "../../../common/json.ts";
import type { Settings } from "../../api/model/topics.ts";
import type { Call, PulsarClient } from "../client.ts";
import type { ExpiringCache } from "../expiring-cache.ts";
import { namespacePath, topicPath } from "../names.ts";
import { type NamespaceSettings, valuesSchema } from "../standby-settings.ts";
import { replicationClusters, topicsIn } from "./listing.ts";

/** The namespace policies that a link copies. Where a topic has a matching setting, the key is that setting's name. */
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

/** The namespace property that records the policies that a link last copied to the namespace. */
const COPIED = "understudy.copiedPolicies";

export const inactivitySchema = z.object({ deleteWhileInactive: z.boolean() }).nullable();
const replySchema = z.looseObject({ properties: z.record(z.string(), z.string()).default({}) });

/** `linked` remembers the topics that a link manages. Without it, setting up each topic would read all the others. */
export async function readNamespaceSettings(
  client: PulsarClient,
  namespace: string,
  linked: ExpiringCache<boolean>,
): Promise<NamespaceSettings> {
  const reply = await client.get(namespacePath(namespace), replySchema);
  const set = Object.entries(POLICIES)
    .filter(([, { field, unset }]) => (reply[field] ?? unset) !== unset)
    .map(([name, { field }]) => [name, reply[field]]);
  const policies = Object.fromEntries(set);
  for (const { name } of await topicsIn(client, namespace)) {
    if (await linked.get(name, () => isLinked(client, name))) continue;
    linked.forget(name);
    return { policies };
  }
  return { policies, copied: valuesSchema.parse(JSON.parse(reply.properties[COPIED] ?? "{}")) };
}

/**
 * Whether a link manages the topic. One that a link has created, and does not replicate yet, is recognised by its policy
 * of never being deleted as inactive.
 */
async function isLinked(client: PulsarClient, topic: string): Promise<boolean> {
  if ((await replicationClusters(client, topic)).length > 1) return true;
  const inactivity = await client.find(topicPath(topic, "/inactiveTopicPolicies"), inactivitySchema);
  return inactivity?.deleteWhileInactive === false;
}

/** The calls, in order, that give a namespace the policies that `withCopiedPolicies` chose. */
export function namespaceChanges(namespace: string, wanted: NamespaceSettings, actual: NamespaceSettings): Call[] {
  if (!wanted.copied) return [];
  const changes = Object.entries(POLICIES)
    .filter(([name]) => !sameJson(wanted.policies[name], actual.policies[name]))
    .map(([name, { path: last = name, method = "POST" as const, unset }]): Call => {
      const [path, body] = [namespacePath(namespace, `/${last}`), wanted.policies[name] ?? unset];
      return body === undefined ? { method: "DELETE", path } : { method, path, body };
    });
  // Any write to a namespace makes its brokers go over all of its topics.
  if (changes.length === 0 && sameJson(wanted.copied, actual.copied)) return [];
  const note = (copied: Settings): Call => ({
    method: "PUT",
    path: namespacePath(namespace, "/properties"),
    body: { [COPIED]: JSON.stringify(copied) },
  });
  // A new policy is recorded before it is set. Otherwise a crash between the two would make it look like a person's.
  const first = changes.length > 0 ? [note({ ...wanted.copied, ...actual.copied })] : [];
  return [...first, ...changes, note(wanted.copied)];
}
