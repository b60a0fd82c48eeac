import type { Entries } from "../../../brokers/api/journal.ts";
import { isDefined } from "../../../common/collections.ts";
import { DISPUTED, WATCHING } from "../../../crds/schema/common.ts";
import { type Outcome, stalled, suspended, waiting } from "./conditions.ts";
import type { Action, Decision } from "./decision.ts";
import { type OwnerRecord, ownerIn, ownerKey, ownerPrefix } from "./owner-record.ts";
import { journalSides, type Pair } from "./side.ts";

/** One installation of the operator, however many replicas it has. */
export interface Install {
  id: string;
  region?: string | undefined;
}

/** Whether this install may change a pair of clusters. A `neighbour` is another's entry about one of the two. */
export type Ownership = { key: string } & (
  | { state: "ours" | "theirs" | "disputed"; owner: OwnerRecord }
  | { state: "unclaimed"; owner: OwnerRecord | undefined; neighbour?: string | undefined }
);

/** A first claim counts only once both journals hold it, so that whichever survives can say whose the pair is. */
export const ANNOUNCED = 0;

const TAKE_OVER = "kubectl understudy takeover";

/** The highest term wins. */
export function ownershipOf(pair: Pair, namespace: string, install: Install): Ownership {
  const key = ownerKey(namespace, pair);
  const copies = journalSides(pair).flatMap(({ facts }) => (facts ? [ownerIn(facts.control, key)] : []));
  const [owner, second] = copies.filter(isDefined).sort((left, right) => right.term - left.term);
  if (!owner) return { key, state: "unclaimed", owner, neighbour: neighbourOf(pair, namespace, install) };
  if (second?.term === owner.term && second.install !== owner.install) return { key, state: "disputed", owner };
  if (owner.install !== install.id) return { key, state: "theirs", owner };
  return { key, state: owner.term > ANNOUNCED ? "ours" : "unclaimed", owner };
}

/** Another install that runs this namespace on one of these brokers may only have named the Clusters differently. */
function neighbourOf(pair: Pair, namespace: string, install: Install): string | undefined {
  const belongsToEarlierLink = (control: Entries, key: string): boolean =>
    key.startsWith(ownerPrefix(namespace)) && ownerIn(control, key)?.install !== install.id;
  return journalSides(pair).flatMap(({ facts }) =>
    facts ? [...facts.control.keys()].filter((key) => belongsToEarlierLink(facts.control, key)) : [],
  )[0];
}

/** A decision as this install may carry it out. One that does not own the pair does only what is `allowed`. */
export function underOwnership<Status>(
  ownership: Ownership,
  decision: Decision<Status>,
  allowed: Action[] = [],
): Decision<Status> {
  const { readRequest } = decision;
  if (ownership.state === "ours") {
    const { install, term } = ownership.owner;
    return { ...decision, readRequest: { ...readRequest, tenure: { key: ownership.key, install, term } } };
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

/** It has only its `allowed` actions to wait for, and gives up on those when an owner would. */
function watchersDeletionMessage(
  { outcome, deletionMessage }: Decision<unknown>,
  allowed: Action[],
): string | undefined {
  return outcome.reason === "Deleting" && (allowed.length === 0 || deletionMessage) ? LEFT_TO_OWNER : undefined;
}

function watchingOutcome(ownership: Ownership, outcome: Outcome): Outcome {
  const { state, owner } = ownership;
  if (state === "unclaimed" && ownership.neighbour) {
    const names = ownership.neighbour.split("/").slice(2).join(" and ");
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

/** What a resource that is deleted from a watching install says. */
const LEFT_TO_OWNER = "Another install is in charge, so the brokers and its pods are left to it.";

export function isWatching({ state }: Ownership): boolean {
  return state === "theirs" || state === "disputed";
}
