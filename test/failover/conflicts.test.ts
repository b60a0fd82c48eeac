import { expect, test } from "vitest";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const [BEFORE, LATER] = ["2029-01-01T00:00:00Z", "2031-01-01T00:00:00Z"];

function scaleAs(manager: string, region: Region, replicas: number, time = LATER): void {
  const managedFields = [{ manager, time, fieldsV1: { "f:spec": { "f:replicas": {} } } }];
  region.objects.set("Deployment/worker", { metadata: { uid: region.name, managedFields }, spec: { replicas } });
}

const conflicts = ({ plan }: Model) => plan.status?.conflicts?.map(({ message }) => message.split(".")[0]) ?? [];
const uncontested = ({ decisions }: Model) =>
  decisions.plan?.conditions?.find(({ type }) => type === "Uncontested")?.holds;

test("who scales the standby up is named, for a while after it is put right", () => {
  const model = Model.protecting();
  scaleAs("kustomize-controller", model.b, 2);
  model.run();
  expect([model.b.scaleOf("worker"), uncontested(model), model.outcome?.state]).toEqual([0, false, "ready"]);
  expect(conflicts(model)).toEqual([
    "kustomize-controller scaled up Deployment worker at the site of b, where it is kept at zero",
  ]);
  model.skip(15 * 60_000);
  model.run(2);
  expect([conflicts(model), uncontested(model)]).toEqual([[], true]);
});

test("who puts a moved consumer back to zero is named until it runs again, and is not fought", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  scaleAs("argocd-controller", model.b, 0);
  model.run();
  expect([model.b.scaleOf("worker"), ...conflicts(model)]).toEqual([
    0,
    "argocd-controller scaled Deployment worker to 0 at the site of b, which serves",
  ]);
  scaleAs("kubectl", model.b, 3);
  model.run(2);
  expect(conflicts(model)).toEqual([]);
});

test("scales that a move has yet to change are no conflict, and one set against its fence is", () => {
  const prepared = Model.protecting((it) => [scaleAs("helm", it.a, 3, BEFORE), scaleAs("helm", it.b, 0, BEFORE)]);
  const calm = prepared.copy();
  calm.edit({ active: "b", epoch: 2 });
  calm.runUntil(() => conflicts(calm).length > 0 || calm.plan.status?.history);
  expect(conflicts(calm)).toEqual([]);
  scaleAs("helm", prepared.intoDrain().a, 3);
  prepared.run(2);
  expect(conflicts(prepared)).toEqual([expect.stringMatching(/^helm scaled up .* of a/)]);
});

test("who overwrites the alias is named, and it is put back", () => {
  const model = Model.protecting();
  const alias = model.b.objects.get("ConfigMap/broker");
  Object.assign(alias?.data ?? {}, { cluster: "b" });
  Object.assign(alias?.metadata ?? {}, {
    managedFields: [{ manager: "helm", fieldsV1: { "f:data": { "f:cluster": {} } } }],
  });
  model.run();
  expect([model.b.objects.get("ConfigMap/broker")?.data?.cluster, ...conflicts(model)]).toEqual([
    "a",
    "helm overwrote the alias, ConfigMap broker at the site of b",
  ]);
});
