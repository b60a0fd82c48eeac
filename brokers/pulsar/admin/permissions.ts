import { groupBy, unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import type { Grant } from "../../api/access.ts";
import { canGrant, fullName, withoutPartition } from "../names.ts";
import type { Policies, Roles } from "./namespaces.ts";

const ACTIONS: Partial<Record<Grant["right"], string>> = { read: "consume", write: "produce" };
const RIGHTS = ["read", "write"] as const;

/**
 * One role's actions on a topic, a partition or, with no `topic`, the namespace. Writing no actions removes the role.
 */
export interface Permission {
  topic: string | undefined;
  role: string;
  actions: string[];
}

/** The roles on each topic, by its full name. Older releases grant on each partition as well as on the topic. */
function topicRoles({ auth_policies }: Policies): [string, Roles][] {
  return Object.entries(auth_policies.destination_auth)
    .filter(([url]) => url.startsWith("persistent://"))
    .map(([url, roles]) => [fullName(url), roles]);
}

/** The topics that have permissions on single partitions, with those partitions. */
export function grantedByPartition(policies: Policies): Set<string> {
  const names = topicRoles(policies).map(([name]) => name);
  return new Set(names.flatMap((name) => (withoutPartition(name) === name ? [] : [name, withoutPartition(name)])));
}

/** Drops the permissions on every topic and partition that is not in `names`. Undefined drops nothing. */
export function onlyOn(policies: Policies, names: ReadonlySet<string> | undefined): Policies {
  if (!names) return policies;
  const kept = Object.entries(policies.auth_policies.destination_auth).filter(([url]) => names.has(fullName(url)));
  return { ...policies, auth_policies: { ...policies.auth_policies, destination_auth: Object.fromEntries(kept) } };
}

/** A permission on a partition counts as a grant on its topic, so that a fence revokes it too. */
export function grantsIn(namespace: string, policies: Policies): Grant[] {
  const all: [string, Roles][] = [[`${namespace}/*`, policies.auth_policies.namespace_auth], ...topicRoles(policies)];
  const grants = all.flatMap(([name, roles]) =>
    Object.entries(roles).flatMap(([user, actions]) =>
      RIGHTS.filter((right) => actions.some((action) => action === ACTIONS[right])).map(
        (right): Grant => ({ user, right, resource: withoutPartition(name) }),
      ),
    ),
  );
  return [...new Map(grants.map((grant) => [JSON.stringify(grant), grant])).values()];
}

/** The rights that a tenant's administrators have without any permission. */
export function adminGrants(tenant: string, roles: string[]): Grant[] {
  return roles.flatMap((user) => RIGHTS.map((right) => ({ user, right, resource: `${tenant}/*` })));
}

export function isPermission({ right, kind, resource }: Grant): boolean {
  return ACTIONS[right] !== undefined && kind === undefined && canGrant(resource, true);
}

/** The writes, in order, that grant or revoke these grants in one namespace and keep every other action. */
export function changesFor(policies: Policies, grants: readonly Grant[], granted: boolean): Permission[] {
  const onTopics = groupBy(topicRoles(policies), ([name]) => withoutPartition(name));
  return [...groupBy(grants, ({ user, resource }) => JSON.stringify([user, resource])).values()].flatMap((same) => {
    const [{ user: role, resource }] = same as [Grant];
    const changed = same.flatMap(({ right }) => ACTIONS[right] ?? []);
    const topic = resource.endsWith("*") ? undefined : resource;
    const scopes = topic ? (onTopics.get(topic) ?? []) : [[undefined, policies.auth_policies.namespace_auth] as const];
    const before = scopes
      .filter(([, roles]) => Object.hasOwn(roles, role))
      .map(([name, roles]): Permission => ({ topic: name, role, actions: roles[role] ?? [] }));
    if (!granted) return revoking(before, changed, topic);
    const current = before.find((it) => it.topic === topic)?.actions ?? [];
    return changed.every((action) => current.includes(action))
      ? []
      : [{ topic, role, actions: unique([...current, ...changed]) }];
  });
}

/**
 * The writes that revoke these actions from one role. Removing the role from a topic also removes it from the topic's
 * partitions, so whatever it should keep on a partition is then written again.
 */
function revoking(before: Permission[], revoked: string[], topic: string | undefined): Permission[] {
  const after = before.map((it) => ({ ...it, actions: it.actions.filter((action) => !revoked.includes(action)) }));
  const [first] = after;
  if (!first || sameJson(before, after)) return [];
  if (after.every(({ actions }) => actions.length === 0)) return [{ ...first, topic }];
  const isEmptied = after.some((it) => it.topic === topic && it.actions.length === 0);
  if (!isEmptied) return after.filter((it, index) => !sameJson(it, before[index]));
  return [{ ...first, topic, actions: [] }, ...after.filter(({ actions }) => actions.length > 0)];
}
