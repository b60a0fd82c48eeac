import type { KindDefinition, Resource } from "../../crds/schema/common.ts";

/** In the namespace `dr`, with the defaults that the API server would fill in. */
export function resource<R extends Resource>(kind: KindDefinition, name: string, spec: object): R {
  const metadata = { name, namespace: "dr", uid: name, resourceVersion: "1", creationTimestamp: "" };
  return { metadata, spec: kind.spec.parse(spec) } as R;
}
