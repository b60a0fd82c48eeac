import { isDefined } from "../../../common/collections.ts";
import { DISPUTED, WATCHING } from "../../../crds/schema/common.ts";
import { type Outcome, stalled, suspended, waiting } from "./conditions.ts";
import type { Action, Decision } from "./decision.ts";
import { clustersOfOwnerKey, type OwnerRecord, ownerIn, ownerKey, ownerPrefix } from "./owner-record.ts";
import { journalSides, type Pair } from "./side.ts";

/** One installation of the operator, however many replicas it has. */
export interface Install {
  id: string;
  region?: string | undefined;
}

/**
 * Whether this install may change a pair of clusters. Only one install may, so that an operator in each region can run
 * without the two undoing each other's work. `key` is the journal key of the pair's owner record.
 *
 * `neighbour` is the key of another install's owner record for the same namespace on one of the two brokers.
 */
export type Ownership = { key: string } & (
  | { state: "ours" | "theirs" | "disputed"; owner: OwnerRecord }
  | { state: "unclaimed"; owner: OwnerRecord | undefined; neighbour?: string | undefined }
);

/**
 * The term of a first claim, which counts only once both journals have it. Whichever side survives can then say which
 * install is in charge.
 */
export const ANNOUNCED = 0;

const TAKE_OVER = "kubectl understudy takeover";

/** Reads the owner record from both journals. The highest term wins, and two installs in one term are a dispute. */
export function ownershipOf(pair: Pair, namespace: string, install: Install): Ownership {
  const key = ownerKey(namespace, pair);
  const copies = journalSides(pair).flatMap(({ facts }) => (facts ? [ownerIn(facts.control, key)] : []));
  const [owner, second] = copies.filter(isDefined).sort((left, right) => right.term - left.term);
  if (!owner) return { key, state: "unclaimed", owner, neighbour: neighbourOf(pair, namespace, install) };
  if (second?.term === owner.term && second.install !== owner.install) return { key, state: "disputed", owner };
  if (owner.install !== install.id) return { key, state: "theirs", owner };
  return { key, state: owner.term > ANNOUNCED ? "ours" : "unclaimed", owner };
}

/**
 * Finds another install that runs this namespace on one of these brokers. That install may be running the same two
 * clusters under other names, so this one must not claim them.
 */
function neighbourOf(pair: Pair, namespace: string, install: Install): string | undefined {
  for (const { facts } of journalSides(pair)) {
    if (!facts) continue;
    const isAnothers = (key: string): boolean =>
      key.startsWith(ownerPrefix(namespace)) && ownerIn(facts.control, key)?.install !== install.id;
    const found = [...facts.control.keys()].find(isAnothers);
    if (found !== undefined) return found;
  }
  return undefined;
}

/**
 * Cuts a decision down to what this install may carry out. An install that is not in charge of the pair performs only
 * the `allowed` actions, tries no logins, and says in its outcome why.
 */
export function underOwnership<Status>(
  ownership: Ownership,
  decision: Decision<Status>,
  allowed: Action[] = [],
): Decision<Status> {
  const { readRequest } = decision;
  if (ownership.state === "ours") {
    const { install, term } = ownership.owner;
    return { ...decision, readRequest: { ...readRequest, ownershipTerm: { key: ownership.key, install, term } } };
  }
  return {
    ...decision,
    outcome: watchingOutcome(ownership, decision.outcome),
    readRequest: { ...readRequest, logins: undefined, peers: undefined, readers: undefined, urgent: undefined },
    actions: allowed,
    secret: undefined,
    deletionMessage: isWatching(ownership) ? watchersDeletionMessage(decision, allowed) : decision.deletionMessage,
  };
}

/**
 * A watching install lets a deleted resource go once its `allowed` actions are done, or when the install in charge
 * would give up.
 */
function watchersDeletionMessage(
  { outcome, deletionMessage }: Decision<unknown>,
  allowed: Action[],
): string | undefined {
  if (outcome.reason !== "Deleting") return undefined;
  return allowed.length === 0 || deletionMessage ? LEFT_TO_OWNER : undefined;
}

function watchingOutcome(ownership: Ownership, outcome: Outcome): Outcome {
  const { state, owner } = ownership;
  if (state === "unclaimed" && ownership.neighbour) {
    const names = clustersOfOwnerKey(ownership.neighbour).join(" and ");
    const message = `Another install runs this namespace on one of these brokers, with Clusters named ${names}. To watch it or take over, use those names. For anything else, use another namespace.`;
    return stalled("OtherInstall", message);
  }
  if (state === "unclaimed")
    return outcome.state === "ready" ? waiting("Claiming", "The journals do not yet name this install.") : outcome;
  if (state === "disputed") {
    const message = `The two journals name different installs, so neither acts. On the one that should, run: ${TAKE_OVER}`;
    return stalled(DISPUTED, message);
  }
  const where = owner.region ? ` in ${owner.region}` : "";
  const fault = outcome.state === "stalled" ? ` ${outcome.message}` : "";
  const message = `Another install${where} is in charge, and this one only watches. If that one is lost, run "${TAKE_OVER}".${fault}`;
  return suspended(WATCHING, message);
}

/** The deletion message of a resource that is deleted from a watching install. */
const LEFT_TO_OWNER = "Another install is in charge, so the brokers and its pods are left to it.";

export function isWatching({ state }: Ownership): boolean {
  return state === "theirs" || state === "disputed";
}
