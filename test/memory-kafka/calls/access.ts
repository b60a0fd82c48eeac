// The calls about ACLs and SCRAM users.
import type { ScramMechanismValue } from "@platformatic/kafka";
import {
  ALTER_USERS,
  CREATE_ACLS,
  DELETE_ACLS,
  DESCRIBE_ACLS,
  DESCRIBE_USERS,
} from "../../../brokers/kafka/protocol/apis.ts";
import { codeOf, type Outcome, outcomeOf, SUCCESS } from "../refusal.ts";
import type { Operation } from "../state/acls.ts";
import { type Caller, serve, UNTHROTTLED } from "./call.ts";

/** Does `work` if the user may do this to the cluster. */
function onCluster({ state, user }: Caller, operation: Operation, work = (): unknown => undefined): Outcome {
  return outcomeOf(() => {
    state.acls.require(user, operation, "CLUSTER");
    work();
  });
}

const auditAcls = ({ state, user }: Caller): void => state.audit({ is: "aclsChanged", user });

const describeAcls = serve(DESCRIBE_ACLS, (caller, filter) => {
  const outcome = onCluster(caller, "DESCRIBE");
  const resources = (outcome.errorCode === 0 ? caller.state.acls.matching(filter) : []).map(
    ({ resourceType, resourceName, resourcePatternType, principal, host, operation, permissionType }) => ({
      resourceType,
      resourceName,
      resourcePatternType,
      acls: [{ principal, host, operation, permissionType }],
    }),
  );
  return { ...UNTHROTTLED, ...outcome, resources };
});

const createAcls = serve(CREATE_ACLS, (caller, acls) => {
  const results = acls.map((acl) => onCluster(caller, "ALTER", () => caller.state.acls.create(acl)));
  auditAcls(caller);
  return { ...UNTHROTTLED, results };
});

const deleteAcls = serve(DELETE_ACLS, (caller, filters) => {
  const outcome = onCluster(caller, "ALTER");
  const filterResults = filters.map((filter) => {
    const deleted = outcome.errorCode === 0 ? caller.state.acls.delete(filter) : [];
    return { ...outcome, matchingAcls: deleted.map((acl) => ({ ...SUCCESS, ...acl })) };
  });
  auditAcls(caller);
  return { ...UNTHROTTLED, filterResults };
});

const describeUsers = serve(DESCRIBE_USERS, (caller, asked) => {
  const outcome = onCluster(caller, "DESCRIBE");
  const { credentials } = caller.state.users;
  const names = asked?.length ? asked.map(({ name }) => name) : [...credentials.keys()];
  const results = (outcome.errorCode === 0 ? names : []).map((user) => ({
    user,
    errorCode: credentials.has(user) ? 0 : codeOf("RESOURCE_NOT_FOUND"),
    errorMessage: null,
    credentialInfos: [...(credentials.get(user) ?? [])].map(([mechanism, { iterations }]) => ({
      mechanism: mechanism as ScramMechanismValue,
      iterations,
    })),
  }));
  return { ...UNTHROTTLED, ...outcome, results };
});

const alterUsers = serve(ALTER_USERS, (caller, deletions, upsertions) => {
  const { users } = caller.state;
  const alter = (user: string, work: () => void) => ({ user, ...onCluster(caller, "ALTER", work) });
  const results = [
    ...deletions.map(({ name, mechanism }) => alter(name, () => users.delete(name, mechanism))),
    ...upsertions.map((salted) => alter(salted.name, () => users.upsert(salted.name, salted))),
  ];
  return { ...UNTHROTTLED, results };
});

export const ACCESS_CALLS = [describeAcls, createAcls, deleteAcls, describeUsers, alterUsers];
