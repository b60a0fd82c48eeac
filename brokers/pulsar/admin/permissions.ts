import { groupBy, unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { isPattern } from "../../../common/patterns.ts";
import type { Grant } from "../../api/access.ts";
import { fullName, namespaceOf, withoutPartition } from "../names.ts";
import type { Policies, Roles } from "./namespaces.ts";

const ACTIONS: Partial<Record<Grant["right"], string>> = { read: "consume", write: "produce" };
const RIGHTS = ["read", "write"] as const;

/** One role's actions on one topic or partition, or on the namespace. None removes the role. */
export interface Permission {
  topic: string | undefined;
  role: string;
  actions: string[];
}

/** By full name. Older releases grant on each partition as well as on the topic. */
function topicRoles({ auth_policies }: Policies): [string, Roles][] {
  return Object.entries(auth_policies.destination_auth)
    .filter(([url]) => url.startsWith("persistent://"))
    .map(([url, roles]) => [fullName(url), roles]);
}

/** Without the permissions on any other topic or partition than these. Undefined keeps all. */
export function onlyOn(policies: Policies, names: ReadonlySet<string> | undefined): Policies {
  if (!names) return policies;
  const kept = Object.entries(policies.auth_policies.destination_auth).filter(([url]) => names.has(fullName(url)));
  return { ...policies, auth_policies: { ...policies.auth_policies, destination_auth: Object.fromEntries(kept) } };
}

/** A partition's permission counts as its topic's, so that a fence takes it too. */
export function grantsIn(namespace: string, policies: Policies): Grant[] {
  const all: [string, Roles][] = [[`${namespace}/*`, policies.auth_policies.namespace_auth], ...topicRoles(policies)];
  const grants = all.flatMap(([name, roles]) =>
    Object.entries(roles).flatMap(([user, actions]) =>
      RIGHTS.filter((right) => actions.includes(ACTIONS[right] ?? "")).map(
        (right): Grant => ({ user, right, resource: withoutPartition(name) }),
      ),
    ),
  );
  return [...new Map(grants.map((grant) => [JSON.stringify(grant), grant])).values()];
}

/** What a tenant's administrators may do without any permission. */
export function adminGrants(tenant: string, roles: string[]): Grant[] {
  return roles.flatMap((user) => RIGHTS.map((right) => ({ user, right, resource: `${tenant}/*` })));
}

/** A permission is on a whole namespace, or on one topic that exists. */
export function canGrant(resource: string, exists: boolean): boolean {
  const namespace = namespaceOf(resource);
  return namespace !== undefined && (isPattern(resource) ? resource === `${namespace}/*` : exists);
}

export function isPermission({ right, kind, resource }: Grant): boolean {
  return ACTIONS[right] !== undefined && kind === undefined && canGrant(resource, true);
}

/** The writes, in order, that give or take these grants in one namespace and keep every other action. */
export function changesFor(policies: Policies, grants: readonly Grant[], held: boolean): Permission[] {
  const onTopics = groupBy(topicRoles(policies), ([name]) => withoutPartition(name));
  return [...groupBy(grants, ({ user, resource }) => JSON.stringify([user, resource])).values()].flatMap((same) => {
    const [{ user: role, resource }] = same as [Grant];
    const changed = same.flatMap(({ right }) => ACTIONS[right] ?? []);
    const topic = resource.endsWith("*") ? undefined : resource;
    const places = topic ? (onTopics.get(topic) ?? []) : [[undefined, policies.auth_policies.namespace_auth] as const];
    const before = places
      .filter(([, roles]) => Object.hasOwn(roles, role))
      .map(([name, roles]): Permission => ({ topic: name, role, actions: roles[role] ?? [] }));
    if (!held) return taking(before, changed, topic);
    const has = before.find((it) => it.topic === topic)?.actions ?? [];
    return changed.every((action) => has.includes(action))
      ? []
      : [{ topic, role, actions: unique([...has, ...changed]) }];
  });
}

/** Removing a role from a topic removes it from the partitions too, so that is done only if it keeps nothing. */
function taking(before: Permission[], taken: string[], topic: string | undefined): Permission[] {
  const after = before.map((it) => ({ ...it, actions: it.actions.filter((action) => !taken.includes(action)) }));
  const [first] = after;
  if (!first || sameJson(before, after)) return [];
  if (after.every(({ actions }) => actions.length === 0)) return [{ ...first, topic }];
  const isEmptied = after.some((it) => it.topic === topic && it.actions.length === 0);
  if (!isEmptied) return after.filter((it, index) => !sameJson(it, before[index]));
  return [{ ...first, topic, actions: [] }, ...after.filter(({ actions }) => actions.length > 0)];
}
