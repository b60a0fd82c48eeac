// Converts between Kafka's ACLs and the grants that all drivers share.
import {
  type Acl,
  AclOperations,
  AclPermissionTypes,
  type describeAclsV1,
  ResourcePatternTypes,
  ResourceTypes,
} from "@platformatic/kafka";
import { isDefined } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Grant } from "../../../api/access.ts";
import type { Session } from "../../connection/session.ts";
import { DESCRIBE_ACLS } from "../../protocol/apis.ts";
import { check } from "../../protocol/errors.ts";
import { plainDetail } from "../../protocol/grant-details.ts";

const KINDS = {
  topic: ResourceTypes.TOPIC,
  group: ResourceTypes.GROUP,
  transactionalId: ResourceTypes.TRANSACTIONAL_ID,
  cluster: ResourceTypes.CLUSTER,
};
type Kind = keyof typeof KINDS;

const RIGHT_OF: Record<string, Grant["right"]> = { READ: "read", WRITE: "write", ALL: "write", DESCRIBE: "describe" };
/**
 * Matches a principal that has a type. A grant's user lacks `User:`, unless the rest could pass for such a principal.
 */
const TYPED = /^[A-Z][A-Za-z]*:/;

const namesIn = memoize((table: object) => new Map(Object.entries(table).map(([name, value]) => [value, name])));

function nameIn<T>(table: Record<string, T>, value: T): string | undefined {
  return namesIn(table).get(value);
}

function principalOf(user: string): string {
  return TYPED.test(user) ? user : `User:${user}`;
}

/** Undefined for an ACL that grants nothing, or whose kind of resource or operation Understudy does not know. */
function grantOf(acl: Acl): Grant | undefined {
  const kind = nameIn(KINDS, acl.resourceType) as Kind | undefined;
  const [permission, operation] = [
    nameIn(AclPermissionTypes, acl.permissionType),
    nameIn(AclOperations, acl.operation),
  ];
  if (!kind || !permission || !operation) return undefined;
  const bare = acl.principal.replace(/^User:/, "");
  const right = permission === "DENY" ? "deny" : (RIGHT_OF[operation] ?? "other");
  const prefixed = acl.resourcePatternType === ResourcePatternTypes.PREFIXED;
  const starred = !prefixed && /.\*$/.test(acl.resourceName);
  // No topic has a star in its name, so such an ACL grants nothing.
  if (kind === "topic" && acl.resourceName.includes("*") && (prefixed || acl.resourceName !== "*")) return undefined;
  const detail = `${permission} ${operation} ${acl.host}${starred ? " LITERAL" : ""}`;
  const user = TYPED.test(bare) ? acl.principal : bare;
  const grant: Grant = { user, right, resource: acl.resourceName + (prefixed ? "*" : "") };
  if (kind !== "topic") grant.kind = kind;
  if (detail !== plainDetail(right)) grant.detail = detail;
  return grant;
}

export function aclOf({ user, right, resource, kind, detail = plainDetail(right) }: Grant): Acl {
  const [permission, operation, host = "*", literal] = detail.split(" ");
  const prefixed = !literal && /.\*$/.test(resource);
  return {
    principal: principalOf(user),
    host,
    operation: AclOperations[operation as keyof typeof AclOperations],
    permissionType: AclPermissionTypes[permission as keyof typeof AclPermissionTypes],
    resourceType: KINDS[kind ?? "topic"],
    resourceName: prefixed ? resource.slice(0, -1) : resource,
    resourcePatternType: prefixed ? ResourcePatternTypes.PREFIXED : ResourcePatternTypes.LITERAL,
  };
}

export const EVERY_ACL = {
  resourceType: ResourceTypes.ANY,
  resourceName: null,
  resourcePatternType: ResourcePatternTypes.ANY,
  principal: null,
  host: null,
  operation: AclOperations.ANY,
  permissionType: AclPermissionTypes.ANY,
};

/**
 * Confluent Cloud lists a service account under a number, unless it is asked for this principal. It then lists every
 * ACL, under the names that people use. Any other broker takes it for one more principal.
 */
const BY_RESOURCE_ID = "UserV2:*";

export async function listAcls(session: Session): Promise<Grant[]> {
  const grants = await describeAcls(session, null);
  if (!grants.some(({ user }) => /^\d+$/.test(user))) return grants;
  const named = await describeAcls(session, BY_RESOURCE_ID, "INVALID_REQUEST");
  const isUnderstood = named.some(({ user }) => user !== BY_RESOURCE_ID);
  return isUnderstood ? named.map((grant) => ({ ...grant, user: grant.user.replace(/^UserV2:/, "") })) : grants;
}

async function describeAcls(session: Session, principal: string | null, ...tolerated: string[]): Promise<Grant[]> {
  const reply = await session.call(DESCRIBE_ACLS, { ...EVERY_ACL, principal });
  check([reply], "list the ACLs", ...tolerated);
  return grantsIn(reply.resources);
}

const grantsIn = memoize((resources: describeAclsV1.DescribeAclsResponse["resources"]): Grant[] => {
  // The fields are listed one by one, because spreading them is several times slower and there may be thousands of
  // ACLs.
  const all = resources.flatMap(({ acls, resourceType, resourceName, resourcePatternType }) =>
    acls.map(({ principal, host, operation, permissionType }) =>
      grantOf({ resourceType, resourceName, resourcePatternType, principal, host, operation, permissionType }),
    ),
  );
  return all.filter(isDefined);
});
