// A pod of a flow that has ended may still be running somewhere, with the login of its direction. So when that
// direction runs again, its grants wait for users that no such pod knows, and the Remote makes those at once.
import { mayCopy } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import type { Credentials } from "./logins.ts";

/** The record's `retiredUsers` once its present flow has ended. */
export function retiringUsers(
  { generation }: Credentials,
  { flow, retiredUsers }: LinkRecord,
): LinkRecord["retiredUsers"] {
  return generation ? { ...retiredUsers, [flow.from]: generation.id } : retiredUsers;
}

/** Whether the flow waits for a rotation. A given login cannot be replaced, so nothing waits for that. */
export function awaitsNewUsers({ generation, given }: Credentials, record: LinkRecord): boolean {
  const { flow, retiredUsers } = record;
  return (
    mayCopy(record) && !given.has(flow.to) && generation !== undefined && retiredUsers?.[flow.from] === generation.id
  );
}
