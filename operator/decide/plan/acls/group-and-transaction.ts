import type { Grant } from "../../../../brokers/api/broker.ts";
import { unique } from "../../../../common/collections.ts";
import { coveredBy, isNameOrPrefix } from "../../../../common/patterns.ts";
import { groupsOn } from "../../link/groups/groups.ts";
import { cutDown, denies, EVERYONE, grantsExcept } from "../../model/grants.ts";
import { type Side, writerGrants } from "../../model/side.ts";
import { joinedLinks, type PlanView } from "../view.ts";

/**
 * The rights that must move with those on topics: on groups, transactional ids and the cluster.
 * `moving` are the grants to read or write that move, and `grants` those of `side` that are not on topics.
 */
export function groupAndTransactionGrants(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): Grant[] {
  const users = new Set(moving.map(({ user }) => user));
  // Any other right on the cluster is an administrator's, and no part of the application.
  const needed = grants.filter(
    (grant) => grant.kind !== "cluster" || grantsExcept([grant], writerGrants(side, grant.user)).length === 0,
  );
  const [own, others] = [needed.filter(({ user }) => users.has(user)), needed.filter(({ user }) => !users.has(user))];
  const allowed = [...own, ...forUnnamedUsers(view, side, moving, others)].filter((grant) => !denies(grant));
  const mirroredGrants = [
    ...allowed,
    ...own.filter((grant) => denies(grant) && grant.user !== EVERYONE),
    ...needed.filter(denies).flatMap((denial) => limiting(denial, allowed)),
  ];
  // Everyone on the standby is not everyone here, so what these users have as everyone goes in their own names.
  const shared = grantsExcept(
    needed.filter(({ user }) => user === EVERYONE),
    mirroredGrants,
  );
  users.delete(EVERYONE);
  return [...mirroredGrants, ...[...users].flatMap((user) => shared.map((grant) => ({ ...grant, user })))];
}

/** Where everyone may use the topics, only a user's other rights show that it does. */
function forUnnamedUsers(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): Grant[] {
  const open = moving.filter(({ user }) => user === EVERYONE);
  const writes = open.some(({ right }) => right === "write");
  // A grant to do anything shows as a write with a detail.
  const reads = open.some(({ right, detail }) => right === "read" || detail !== undefined);
  const groups = reads ? planGroups(view, side, moving, grants) : [];
  return grants.flatMap((grant) => (grant.kind === "group" ? cutDown(groups, grant) : writes ? [grant] : []));
}

/** A missing link's groups are known only from what was carried for them. */
function planGroups(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): string[] {
  const mirroredGrants = view.record.mirroredGrants
    .filter((grant) => grant.kind === "group" && !denies(grant) && !moving.some(({ user }) => user === grant.user))
    .map(({ resource }) => resource);
  const patterns = joinedLinks(view).flatMap(({ seen }) => seen.link.spec.groups);
  const unnameable = patterns.filter((pattern) => !isNameOrPrefix(pattern));
  // No grant can name such a pattern, so it stands for the groups and the grants that it matches.
  const candidates = (): string[] => [
    ...(groupsOn(side)?.map(({ name }) => name) ?? mirroredGrants),
    ...grants.filter(({ kind }) => kind === "group").map(({ resource }) => resource),
  ];
  return unique([
    ...patterns.filter(isNameOrPrefix),
    ...(unnameable.length > 0 ? candidates().filter((name) => coveredBy(unnameable, name)) : []),
    ...(view.absent.length > 0 ? mirroredGrants : []),
  ]);
}

/** Just as much of a denial as limits these grants, so that it locks out nobody else. */
function limiting(denial: Grant, allowed: Grant[]): Grant[] {
  return allowed
    .filter(
      ({ kind, user }) => kind === denial.kind && (user === denial.user || [user, denial.user].includes(EVERYONE)),
    )
    .flatMap(({ user, resource }) => cutDown([resource], denial.user === EVERYONE ? { ...denial, user } : denial));
}
