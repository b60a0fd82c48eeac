import type { Grant } from "../../../../brokers/api/access.ts";
import { unique } from "../../../../common/collections.ts";
import { coveredBy, isNameOrPrefix } from "../../../../common/patterns.ts";
import { groupsOn } from "../../link/groups/groups.ts";
import { cutDown, denies, EVERYONE, grantsExcept } from "../../model/rights/grants.ts";
import { type Side, writerGrants } from "../../model/side.ts";
import { joinedLinks, type PlanView } from "../view.ts";

/**
 * The grants on groups, transactional ids and the cluster that must be mirrored along with those on topics.
 * `moving` are the grants to read or write topics that are mirrored, and `grants` are those of `side` that are not on topics.
 */
export function groupAndTransactionGrants(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): Grant[] {
  const users = new Set(moving.map(({ user }) => user));
  // A grant on the cluster that a writer does not need is an administrator's, and no part of the application.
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
  // A grant to everyone would let other people in on the standby, so it is mirrored in the name of each user that moves.
  const shared = grantsExcept(
    needed.filter(({ user }) => user === EVERYONE),
    mirroredGrants,
  );
  users.delete(EVERYONE);
  return [...mirroredGrants, ...[...users].flatMap((user) => shared.map((grant) => ({ ...grant, user })))];
}

/**
 * Where everyone may use the topics, no grant on a topic names the application's users. The grants on the links'
 * groups are then mirrored for whoever has them and, if everyone may write, so are all those on transactional ids.
 */
function forUnnamedUsers(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): Grant[] {
  const open = moving.filter(({ user }) => user === EVERYONE);
  const writes = open.some(({ right }) => right === "write");
  // A grant to do anything shows as a write with a detail.
  const reads = open.some(({ right, detail }) => right === "read" || detail !== undefined);
  const groups = reads ? planGroups(view, side, moving, grants) : [];
  return grants.flatMap((grant) => {
    if (grant.kind === "group") return cutDown(groups, grant);
    return writes ? [grant] : [];
  });
}

/** The names and prefixes of the links' groups. An absent link's are known only from the grants mirrored for them. */
function planGroups(view: PlanView, side: Side, moving: Grant[], grants: Grant[]): string[] {
  const mirroredGroups = view.record.mirroredGrants
    .filter((grant) => grant.kind === "group" && !denies(grant) && !moving.some(({ user }) => user === grant.user))
    .map(({ resource }) => resource);
  const patterns = joinedLinks(view).flatMap(({ link }) => link.spec.groups);
  const unnameable = patterns.filter((pattern) => !isNameOrPrefix(pattern));
  // No grant can name a pattern such as `web-*-eu`, so the pattern stands for the groups and grants that it matches.
  const candidates = (): string[] => [
    ...(groupsOn(side)?.map(({ name }) => name) ?? mirroredGroups),
    ...grants.filter(({ kind }) => kind === "group").map(({ resource }) => resource),
  ];
  return unique([
    ...patterns.filter(isNameOrPrefix),
    ...(unnameable.length > 0 ? candidates().filter((name) => coveredBy(unnameable, name)) : []),
    ...(view.absent.length > 0 ? mirroredGroups : []),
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
