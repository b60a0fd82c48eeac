import { timeOf } from "../../../../../common/time.ts";
import type { Verification } from "../../../../../crds/schema/verification.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { ANNOUNCED, type Ownership, ownershipOf } from "../../../model/ownership.ts";
import type { PairedLink } from "../../model/input.ts";
import type { Inspection } from "../request.ts";
import { givenUp } from "./ending.ts";
import { stopVerifier, verifierObjects } from "./pod.ts";
import { removeUsers } from "./users.ts";

/** An action that was under way at the end may still make a pod or a user, so they are looked for at least this long. */
const LEAST_CLEANUP_MS = 5000;
const FIRST_TERM = ANNOUNCED + 1;

function ownershipFor({ link, pair, install }: PairedLink): Ownership {
  return ownershipOf(pair, link.metadata.namespace, install);
}

/** Removes the pod and the users of a verification that has ended, for as long as its status says that any may be left. */
export function cleaningUp(input: PairedLink, status: Verification): Inspection<Verification> {
  if (!status.needsCleanup) return findLeftovers(input, status);
  const { link, pair, goal, now, deletingForMs } = input;
  const isInCharge = ownershipFor(input).state === "ours";
  const pod = stopVerifier(input, isInCharge);
  const users = isInCharge ? removeUsers(pair, keyOf(link)) : [];
  const isGone = pod.isKnown && pair.every(({ facts }) => facts) && pod.actions.length + users.length === 0;
  if (isGone && now.ms - Date.parse(status.endTime ?? "") >= LEAST_CLEANUP_MS)
    return { status: { ...status, needsCleanup: undefined } };
  // A broker's rights are changed one request at a time, and deleting a user waits for every node. A move goes first.
  const givesWay = goal?.awaitsPromote && deletingForMs === undefined;
  const actions = [...pod.actions, ...(givesWay ? [] : users)];
  return { status, actions, readRequest: { objects: verifierObjects(input) } };
}

/**
 * Begins a cleanup for a verifier that the status does not tell of, as after a takeover or a status that was never
 * written. Its user gives it away, so no site is read for it, unless a former install may have run one without a user.
 */
export function findLeftovers(input: PairedLink, status: Verification | undefined): Inspection<Verification> {
  const { link, pair, credentials, now } = input;
  const hasUser = removeUsers(pair, keyOf(link)).length > 0;
  const needsNoUser = pair.every(({ name, broker }) => credentials.given.has(name) && broker?.traits.hasLogReader);
  const ownership = hasUser || needsNoUser ? ownershipFor(input) : undefined;
  if (ownership?.state !== "ours" || (!hasUser && ownership.owner.term === FIRST_TERM)) return { status };
  const readRequest = { objects: verifierObjects(input) };
  if (!hasUser && stopVerifier(input, true).actions.length === 0) return { status, readRequest };
  const why = "It was begun by another install, or its status was lost.";
  const ended = status ?? givenUp({ request: "", startTime: timeOf(now.ms) }, now, why);
  return { status: { ...ended, needsCleanup: true }, readRequest };
}
