import { apiVersionOf } from "../../../kube/paths.ts";
import type { Secret } from "../../../kube/secrets.ts";
import type { Manifest } from "../model/decision.ts";

/**
 * A Secret that the operator keeps beside a resource, and that is deleted with it. It has the version of the Secret that
 * it replaces, so a write based on a stale read fails.
 */
export function ownedSecret(
  kind: "Cluster" | "Remote",
  { name, uid }: { name: string; uid: string },
  secret: { name: string; data: Record<string, string>; replaces: Secret | undefined },
): Manifest {
  return {
    kind: "Secret",
    metadata: {
      name: secret.name,
      resourceVersion: secret.replaces?.metadata.resourceVersion,
      labels: { "app.kubernetes.io/managed-by": "understudy" },
      ownerReferences: [{ apiVersion: apiVersionOf(kind), kind, name, uid }],
    },
    data: secret.data,
  };
}
