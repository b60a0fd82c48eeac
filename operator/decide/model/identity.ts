import { IDENTITY_KEY } from "../../../brokers/api/identity.ts";
import type { Entries } from "../../../brokers/api/journal.ts";
import { type Outcome, stalled } from "./conditions.ts";

/**
 * The random id that the operator wrote to a cluster's control journal when it first met the cluster. A cluster that
 * was wiped, or another one behind the same endpoints, has a different identity or none.
 */
export function identityOf(facts: { control: Entries } | undefined): string | undefined {
  const identity = facts?.control.get(IDENTITY_KEY)?.value;
  return typeof identity === "string" ? identity : undefined;
}

/** The outcome for a cluster that no longer shows the identity that it is expected to have. */
export function clusterReplaced(expected: string): Outcome {
  return stalled(
    "ClusterReplaced",
    `Its endpoints reach another cluster than before, or it has lost its data. Correct spec.endpoints or, to give up what only it had, set its spec.acceptReplaced to "${expected}". If it is serving, force a move first.`,
  );
}
