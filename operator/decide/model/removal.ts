import { reasonSet } from "../../../crds/reasons.ts";
import type { Resource } from "../../../crds/schema/common.ts";
import type { Side } from "./side.ts";

/** `kubectl delete -f` deletes a manifest's resources one after another, the Clusters first. */
const REST_OF_MANIFEST_MS = 5000;

const NEEDS_CREATING = reasonSet("ClusterMissing", "SecretMissing", "TopicMissing");

/** The dependants that a deleted resource stays for, because they need it to clean up. Never for longer than `mostMs`. */
export function awaitedDependants(dependants: Resource[], deletingForMs: number, mostMs: number): string[] {
  return dependants
    .filter(({ metadata }) => deletingForMs < (metadata.deletionTimestamp ? mostMs : REST_OF_MANIFEST_MS))
    .map(({ metadata }) => metadata.name);
}

/** Whether a deletion that cannot see this side has reason to wait. A typo in its Cluster does not heal. */
export function mayAnswerSoon({ problem }: Side): boolean {
  return problem?.state === "waiting" && !NEEDS_CREATING.has(problem.reason);
}
