import { reasonSet } from "../../../crds/reasons.ts";
import type { Resource } from "../../../crds/schema/common.ts";
import type { Side } from "./side.ts";

/**
 * How long to wait for a dependant's own deletion. `kubectl delete -f` deletes one resource after another, the Clusters
 * first.
 */
const REST_OF_MANIFEST_MS = 5000;

/** Problems that do not end by themselves, although their outcome is `waiting`. */
const NEVER_HEALS = reasonSet("ClusterMissing", "SecretMissing", "TopicMissing");

/**
 * The names of the dependants that a deleted resource still waits for, because they need it in order to clean up. A
 * dependant that is being deleted is awaited for up to `mostMs`, and any other only briefly.
 */
export function awaitedDependants(dependants: Resource[], deletingForMs: number, mostMs: number): string[] {
  return dependants
    .filter(({ metadata }) => deletingForMs < (metadata.deletionTimestamp ? mostMs : REST_OF_MANIFEST_MS))
    .map(({ metadata }) => metadata.name);
}

/** Whether a deletion that cannot read this side should wait for it. A mistyped name in its Cluster will not heal. */
export function mayAnswerSoon({ problem }: Side): boolean {
  return problem?.state === "waiting" && !NEVER_HEALS.has(problem.reason);
}
