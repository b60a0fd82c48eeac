import type { Grant } from "../../../../brokers/api/access.ts";
import type { Action } from "../decision.ts";
import { type BrokerFacts, mayHaveUser } from "../side.ts";
import { grantsExcept, missingGrants } from "./grants.ts";

/**
 * The grants on one cluster that Understudy changes for a while and must later put right. A plan's fence and a read
 * replica suspend grants and restore them; a plan's substitutes are granted first and revoked later. Every ledger is
 * part of a journal entry, and every user of one keeps the same three rules, so that a restart loses nothing:
 *
 * 1. A grant is entered (`withEntered`), and the entry is read back, before the grant is changed on the broker.
 * 2. Only a grant that is in the ledger is suspended (`enteredAmong`), since no other could be restored.
 * 3. A grant leaves the ledger only once an observation shows it put right (`stillToRestore`, `stillToRevoke`).
 */
export type GrantLedger = readonly Grant[];

/** The ledger with these grants at its end, each once. The order is kept, since any change is a journal write. */
export function withEntered(ledger: GrantLedger, grants: readonly Grant[]): Grant[] {
  return grantsExcept([...ledger, ...grants], []);
}

/** Those of `grants` that are in the ledger. */
export function enteredAmong(ledger: GrantLedger, grants: readonly Grant[]): Grant[] {
  return grantsExcept(grants, grantsExcept(grants, ledger));
}

/**
 * The suspended grants that the broker still lacks. The grants of a user that has been deleted are given up, unless
 * the user is among `usersToCreate`. While the broker cannot be observed, every grant is still to be restored.
 */
export function stillToRestore(
  ledger: GrantLedger,
  facts: BrokerFacts | undefined,
  usersToCreate: readonly string[] = [],
): Grant[] {
  if (!facts) return [...ledger];
  // A grant that only a node that is behind still honours is listed, but the other nodes refuse it.
  const onlyStale = (facts.rights.staleNodes ?? []).flatMap(({ grants }) => enteredAmong(grants, ledger));
  const missing = withEntered(missingGrants(facts, ledger), onlyStale);
  return missing.filter(({ user }) => mayHaveUser(facts, user) || usersToCreate.includes(user));
}

/** The ledger without those of the `due` grants that the broker is seen to lack. By default every grant is due. */
export function stillToRevoke(ledger: GrantLedger, facts: BrokerFacts | undefined, due: GrantLedger = ledger): Grant[] {
  const revoked = facts ? missingGrants(facts, due) : [];
  return grantsExcept(ledger, revoked);
}

/** The action that makes these grants on a cluster, or no action if there are none. */
export function granting(on: string, grants: Grant[]): Action[] {
  return grants.length > 0 ? [{ do: "grant", on, grants }] : [];
}

/** The action that revokes these grants on a cluster, or no action if there are none. */
export function revoking(on: string, grants: Grant[]): Action[] {
  return grants.length > 0 ? [{ do: "revoke", on, grants }] : [];
}
