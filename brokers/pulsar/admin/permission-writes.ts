// Writes a namespace's permissions. They are one document, so writes at the same time would conflict, and the brokers
// check every topic of the namespace again after each. A fence of many topics is therefore quick only as one call.
import { groupBy } from "../../../common/collections.ts";
import type { PulsarClient } from "../client.ts";
import { namespacePath, segment, topicPath } from "../names.ts";
import type { Policies } from "./namespaces.ts";
import { grantedByPartition, type Permission } from "./permissions.ts";

/** The broker looks up every topic of a call at once. */
const MOST_TOGETHER = 200;

export async function writePermission(
  client: PulsarClient,
  namespace: string,
  { topic, role, actions }: Permission,
): Promise<void> {
  const rest = `/permissions/${segment(role)}`;
  const path = topic ? topicPath(topic, rest) : namespacePath(namespace, rest);
  await client.send(actions.length > 0 ? { method: "POST", path, body: actions } : { method: "DELETE", path });
}

/**
 * Writes together those of the changes that can be, and returns the rest in their order. After a call that fails, all
 * that is unwritten is returned: older releases lack the call, and one missing topic fails the whole of it.
 */
export async function writeTogether(
  client: PulsarClient,
  policies: Policies,
  changes: Permission[],
): Promise<Permission[]> {
  // Unlike the call for one topic, the call for many leaves the permissions on the topic's partitions as they are.
  const byPartition = grantedByPartition(policies);
  const simple = changes.filter(({ topic }) => topic !== undefined && !byPartition.has(topic));
  const left = new Set(changes);
  for (const [verb, same] of groupBy(simple, ({ actions }) => (actions.length > 0 ? "grant" : "revoke"))) {
    while (same.length > 1) {
      const some = same.splice(0, MOST_TOGETHER);
      const body = some.map(({ topic, role, actions }) => ({
        topic: `persistent://${topic}`,
        role,
        ...(verb === "grant" && { actions }),
      }));
      try {
        await client.send({ method: "POST", path: `namespaces/${verb}PermissionsOnTopics`, body });
      } catch {
        return [...left];
      }
      for (const written of some) left.delete(written);
    }
  }
  return [...left];
}
