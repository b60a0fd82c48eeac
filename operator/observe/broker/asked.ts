import { unique } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";

/** What all the resources together ask of a broker. It is worked out once, since a fleet at rest asks the same each second. */
export const askedIn = memoize((readRequests: ReadRequest[]) => ({
  inCharge: readRequests.some(({ ownershipTerm }) => ownershipTerm),
  isMoving: readRequests.some(({ urgent }) => urgent),
  groups: readRequests.some(({ groups }) => groups),
  logins: readRequests.flatMap(({ logins = [] }) => logins),
  deletedLinks: readRequests.flatMap(({ deletedLinks = [] }) => deletedLinks),
  audited: unique(readRequests.flatMap(({ audited = [] }) => audited)),
  hostNames: readRequests.flatMap(({ hostNames = [] }) => hostNames),
}));
