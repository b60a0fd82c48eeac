import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { EPOCH_ANNOTATION, PAUSED_ANNOTATION, PAUSED_BY_ANNOTATION } from "../../operator/decide/model/site-objects.ts";
import { inRepository } from "../sandbox/repository.ts";

const recipe = (name: string) => loadAll(readFileSync(inRepository(`docs/examples/gitops/${name}.yaml`), "utf8"));
const pointerTo = (annotation: string) => `/metadata/annotations/${annotation.replace("/", "~1")}`;

test("the Argo CD recipe ignores every field that the operator writes on a workload, in a sync too", () => {
  const jsonPointers = ["/spec/replicas", `/spec/template${pointerTo(EPOCH_ANNOTATION)}`];
  expect(recipe("argocd")).toMatchObject([
    {
      spec: {
        syncPolicy: { syncOptions: ["RespectIgnoreDifferences=true"] },
        ignoreDifferences: [
          { kind: "Deployment", jsonPointers },
          { kind: "StatefulSet", jsonPointers },
          { kind: "ScaledObject", jsonPointers: [PAUSED_ANNOTATION, PAUSED_BY_ANNOTATION].map(pointerTo) },
        ],
      },
    },
    { spec: { syncPolicy: { automated: { prune: false, selfHeal: false } } } },
  ]);
});

test("the Flux recipe never deletes a plan, nor recreates one whose stale edit is refused", () => {
  expect(recipe("flux")[1]).toMatchObject({ spec: { prune: false, force: false } });
});
