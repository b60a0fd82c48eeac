import { isDefined, unique } from "../../common/collections.ts";
import { isPattern, overlaps } from "../../common/patterns.ts";
import { printable } from "../../common/text.ts";
import { BrokerError } from "../api/model/errors.ts";

const SCHEME = "persistent://";
const DEFAULT_NAMESPACE = "public/default";
/** The tenant whose namespaces contain the journals. It has no topics. */
export const OWN_TENANT = "understudy";

/** A topic's name as `tenant/namespace/topic`, however it was written. Any other name with a slash is unchanged. */
export function fullName(name: string): string {
  if (name.startsWith(SCHEME)) return name.slice(SCHEME.length);
  return name.includes("/") ? name : `${DEFAULT_NAMESPACE}/${name}`;
}

/** The `tenant/namespace` of a full name, or of a pattern within one namespace. Otherwise undefined. */
export function namespaceOf(name: string): string | undefined {
  return /^((?!\.+\/)[-=:.\w]+\/(?!\.+\/)[-=:.\w]+)\/[^/]+$/.exec(name)?.[1];
}

/** Whether the pattern is a full name with a `*` in its tenant or its namespace. */
export function spansNamespaces(pattern: string): boolean {
  const [tenant = "", namespace = "", ...rest] = pattern.split("/");
  const scope = `${tenant}/${namespace}`;
  return rest.length === 1 && scope.includes("*") && /^[-=:.\w*]+\/[-=:.\w*]+$/.test(scope);
}

export function namesTopics(pattern: string): boolean {
  return namespaceOf(pattern) !== undefined || spansNamespaces(pattern);
}

/** The namespaces that the patterns name, and the `existing` namespaces that they may match. */
export function namespacesOf(patterns: readonly string[], existing: readonly string[]): string[] {
  const wide = patterns.filter(spansNamespaces);
  const reached = existing.filter((it) => tenantOf(it) !== OWN_TENANT && overlaps(wide, `${it}/*`));
  return unique([...patterns.map(namespaceOf).filter(isDefined), ...reached]);
}

/** A permission can name a whole namespace, or one topic that exists. */
export function canGrant(resource: string, exists: boolean): boolean {
  const namespace = namespaceOf(resource);
  return namespace !== undefined && (isPattern(resource) ? resource === `${namespace}/*` : exists);
}

export function notATopic(name: string): string {
  return `${printable(name, 200)} names no persistent topic. Write tenant/namespace/topic.`;
}

export function requireNamespace(name: string): string {
  const namespace = namespaceOf(name);
  if (!namespace) throw new BrokerError("refused", notATopic(name));
  return namespace;
}

export function tenantOf(name: string): string {
  return name.split("/")[0] ?? "";
}

/** The topic to which a partition belongs. Any other name is unchanged. */
export function withoutPartition(name: string): string {
  return name.replace(/-partition-\d+$/, "");
}

/** The names of a topic's logs: its partitions, or the topic itself if it is not partitioned. */
export function partitionNames(topic: string, partitions: number): string[] {
  return partitions === 0 ? [topic] : Array.from({ length: partitions }, (_, index) => `${topic}-partition-${index}`);
}

export function isSystemTopic(name: string): boolean {
  return /^pulsar\/|\/__[^/]*$|__transaction_pending_ack$/.test(name);
}

/**
 * Encodes one path segment. Dots are refused: a server would resolve them, and so turn a revocation into a topic's
 * deletion.
 */
export function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new BrokerError("refused", `"${text}" cannot be a name on Pulsar. Choose another.`);
  return encodeURIComponent(text);
}

/** A topic's, a namespace's or a tenant's name as part of a path. */
export function segments(name: string): string {
  return name.split("/").map(segment).join("/");
}

export function topicPath(topic: string, rest = ""): string {
  return `persistent/${segments(topic)}${rest}`;
}

/** The name is encoded twice, because Pulsar decodes it twice and would take a + for a space. */
export function subscriptionPath(topic: string, name: string, rest = ""): string {
  return topicPath(topic, `/subscription/${encodeURIComponent(segment(name))}${rest}`);
}

export function namespacePath(namespace: string, rest = ""): string {
  return `namespaces/${segments(namespace)}${rest}`;
}
