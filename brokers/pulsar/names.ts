import { isDefined, unique } from "../../common/collections.ts";
import { overlaps } from "../../common/patterns.ts";
import { printable } from "../../common/text.ts";
import { BrokerError } from "../api/errors.ts";

const SCHEME = "persistent://";
const DEFAULT_NAMESPACE = "public/default";
/** Holds the journals, and no topic. */
export const OWN_TENANT = "understudy";

/** `tenant/namespace/topic`, however it was written. What is no topic's name stays as it is. */
export function fullName(name: string): string {
  if (name.startsWith(SCHEME)) return name.slice(SCHEME.length);
  return name.includes("/") ? name : `${DEFAULT_NAMESPACE}/${name}`;
}

/** Undefined unless it is a full name, or a pattern within one namespace. */
export function namespaceOf(name: string): string | undefined {
  return /^((?!\.+\/)[-=:.\w]+\/(?!\.+\/)[-=:.\w]+)\/[^/]+$/.exec(name)?.[1];
}

/** Whether it is a full name with a `*` in its tenant or its namespace. */
export function spansNamespaces(pattern: string): boolean {
  const [tenant = "", namespace = "", ...rest] = pattern.split("/");
  const owner = `${tenant}/${namespace}`;
  return rest.length === 1 && owner.includes("*") && /^[-=:.\w*]+\/[-=:.\w*]+$/.test(owner);
}

export function namesTopics(pattern: string): boolean {
  return namespaceOf(pattern) !== undefined || spansNamespaces(pattern);
}

/** The namespaces that the patterns name, and those of `existing` that they may reach. */
export function namespacesOf(patterns: readonly string[], existing: readonly string[]): string[] {
  const wide = patterns.filter(spansNamespaces);
  const reached = existing.filter((it) => tenantOf(it) !== OWN_TENANT && overlaps(wide, `${it}/*`));
  return unique([...patterns.map(namespaceOf).filter(isDefined), ...reached]);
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

/** The topic that a partition belongs to. Any other name is its own. */
export function withoutPartition(name: string): string {
  return name.replace(/-partition-\d+$/, "");
}

/** What each holds a log of its own: the partitions, or the topic itself if it has none. */
export function partitionNames(topic: string, partitions: number): string[] {
  return partitions === 0 ? [topic] : Array.from({ length: partitions }, (_, index) => `${topic}-partition-${index}`);
}

export function isSystemTopic(name: string): boolean {
  return /^pulsar\/|\/__[^/]*$|__transaction_pending_ack$/.test(name);
}

/** A server would resolve dots, and so turn taking a permission into deleting its topic. */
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

/** Pulsar decodes a subscription's name twice, and would take a + for a space. */
export function subscriptionPath(topic: string, name: string, rest = ""): string {
  return topicPath(topic, `/subscription/${encodeURIComponent(segment(name))}${rest}`);
}

export function namespacePath(namespace: string, rest = ""): string {
  return `namespaces/${segments(namespace)}${rest}`;
}
