import {
  type Acl,
  type AclFilter,
  AclOperations,
  AclPermissionTypes,
  ResourcePatternTypes,
  ResourceTypes,
} from "@platformatic/kafka";
import { Refusal } from "../refusal.ts";

export type Operation = keyof typeof AclOperations;
export type ResourceType = "TOPIC" | "GROUP" | "CLUSTER" | "TRANSACTIONAL_ID";

export const CLUSTER_NAME = "kafka-cluster";
/** Each enumeration in a filter has this value for "any". */
const ANY = 1;

const { READ, WRITE, DELETE, ALTER, ALTER_CONFIGS, ALL } = AclOperations;
/** Being allowed one of these allows the operation too. Being denied one does not deny it. */
const IMPLIED_BY: Partial<Record<Operation, number[]>> = {
  DESCRIBE: [READ, WRITE, DELETE, ALTER],
  DESCRIBE_CONFIGS: [ALTER_CONFIGS],
};

/** Kafka's `StandardAuthorizer`, which denies whatever no ACL allows. Clients have no address that an ACL could name. */
export class Acls {
  readonly #superuser: string;
  #all: Acl[] = [];

  constructor(superuser: string) {
    this.#superuser = superuser;
  }

  matching(filter: AclFilter): Acl[] {
    return this.#all.filter((acl) => matches(filter, acl));
  }

  create(acl: Acl): void {
    const isSound =
      acl.resourceName !== "" &&
      acl.principal.includes(":") &&
      (acl.resourceType !== ResourceTypes.CLUSTER || acl.resourceName === CLUSTER_NAME) &&
      [acl.resourceType, acl.resourcePatternType, acl.operation, acl.permissionType].every((it) => it > ANY);
    if (!isSound) throw new Refusal("INVALID_REQUEST");
    if (this.matching(acl).length === 0) this.#all.push({ ...acl });
  }

  delete(filter: AclFilter): Acl[] {
    const deleted = this.matching(filter);
    this.#all = this.#all.filter((acl) => !deleted.includes(acl));
    return deleted;
  }

  allows(user: string, operation: Operation, type: ResourceType, name: string): boolean {
    if (user === this.#superuser) return true;
    const principal = `User:${user}`;
    let isAllowed = false;
    for (const acl of this.#all) {
      if (acl.resourceType !== ResourceTypes[type] || acl.host !== "*") continue;
      if ((acl.principal !== principal && acl.principal !== "User:*") || !covers(acl, name)) continue;
      const isNamed = acl.operation === ALL || acl.operation === AclOperations[operation];
      if (acl.permissionType === AclPermissionTypes.ALLOW)
        isAllowed ||= isNamed || IMPLIED_BY[operation]?.includes(acl.operation) === true;
      else if (isNamed) return false;
    }
    return isAllowed;
  }

  /** Throws unless the user is allowed. */
  require(user: string, operation: Operation, type: ResourceType, name = CLUSTER_NAME): void {
    if (!this.allows(user, operation, type, name)) throw new Refusal(`${type}_AUTHORIZATION_FAILED`);
  }
}

function covers({ resourcePatternType, resourceName }: Acl, name: string): boolean {
  if (resourcePatternType === ResourcePatternTypes.PREFIXED) return name.startsWith(resourceName);
  return resourceName === name || resourceName === "*";
}

function matches(filter: AclFilter, acl: Acl): boolean {
  const enumerated = ["resourceType", "resourcePatternType", "operation", "permissionType"] as const;
  const named = ["resourceName", "principal", "host"] as const;
  return (
    enumerated.every((field) => filter[field] === ANY || filter[field] === acl[field]) &&
    named.every((field) => (filter[field] ?? acl[field]) === acl[field])
  );
}
