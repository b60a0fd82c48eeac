import { expect, test } from "vitest";
import type { SiteObject } from "../../operator/decide/model/site-objects.ts";
import { ADOPTED_ANNOTATION } from "../../operator/decide/plan/alias/adoption.ts";
import { Model } from "./model.ts";

const SPEC = { type: "ClusterIP", selector: { app: "kafka" }, ports: [{ port: 9093 }] };

function adopting(prepare?: (model: Model, service: Required<Pick<SiteObject, "metadata" | "spec">>) => void): Model {
  const model = new Model();
  model.playLog();
  const service = { metadata: { uid: "theirs" }, spec: { ...SPEC, clusterIP: "10.96.0.9" } };
  model.a.objects.set("Service/broker", service);
  for (const region of [model.a, model.b]) region.certified = ["broker.shop.svc"];
  model.edit({ alias: { name: "broker", adopt: true } });
  prepare?.(model, service);
  model.run();
  return model;
}

const service = ({ a }: Model, name = "broker") => a.objects.get(`Service/${name}`);

test("an adopted Service follows a move, remembers what it was, and the old side keeps a name", () => {
  const model = adopting();
  expect(model.transcript()).toMatch(
    /apply Service broker-a at the site of a[\s\S]*adopt Service broker at the site of a/,
  );
  expect(service(model)?.spec).toMatchObject({ type: "ExternalName", externalName: "a.example.com", selector: null });
  model.settle({ active: "b", epoch: 2 });
  expect([service(model), service(model, "broker-a")].map((it) => it?.spec?.externalName)).toEqual([
    "b.example.com",
    "a.example.com",
  ]);
  expect(JSON.parse(service(model)?.metadata.annotations?.[ADOPTED_ANNOTATION] ?? "")).toEqual(SPEC);
  expect(model.transcript()).not.toContain("adopt Service");
});

test("it is not touched while the sides' own names cannot be made, or in a dry run", () => {
  const hindered = adopting((it) =>
    Object.assign(it, { lets: (action) => action.do !== "apply" } satisfies Partial<Model>),
  );
  const dry = adopting((it) => it.edit({ dryRun: true }));
  expect([hindered, dry].map((it) => service(it)?.spec?.type)).toEqual(["ClusterIP", "ClusterIP"]);
  expect(dry.plan.status?.wouldChange).toContain("adopt Service broker at the site of a");
});

test.each<[string, Parameters<typeof adopting>[0]]>([
  ["is headless", (_, it) => Object.assign(it.spec, { clusterIP: "None" })],
  ["has an outside address", (_, it) => Object.assign(it.spec, { type: "LoadBalancer" })],
  ["has port 9092", (_, it) => Object.assign(it.spec, { ports: [{ port: 9093 }, { port: 9092 }] })],
  [
    "belongs to Kafka",
    (_, it) => Object.assign(it.metadata, { ownerReferences: [{ kind: "Kafka", controller: true }] }),
  ],
  ["Cluster a is reached through the alias", ({ a }) => Object.assign(a, { endpoints: ["broker.shop.svc:9093"] })],
  ["what its brokers advertise", ({ a }) => Object.assign(a, { advertisedHosts: ["broker.shop"] })],
  ["cannot point at an IP address", ({ b }) => Object.assign(b, { endpoints: ["192.0.2.1:9093"] })],
  ["The certificate of a does not cover broker", ({ a }) => Object.assign(a, { certified: [] })],
])("adoption is refused: %s", (message, spoil) => {
  const model = adopting(spoil);
  expect(model.outcome).toMatchObject({ state: "stalled", message: expect.stringContaining(message) });
  expect(service(model)?.metadata.uid).toBe("theirs");
});

test("a running plan refuses too, when it is told to adopt later", () => {
  const model = Model.protectingLog();
  model.a.advertisedHosts = ["kafka.shop.svc"];
  model.a.objects.set("Service/kafka", { metadata: { uid: "theirs" }, spec: SPEC });
  model.settle({ alias: { name: "kafka", adopt: true } });
  expect([model.outcome?.reason, service(model, "kafka")?.spec]).toEqual(["EndpointIsAlias", SPEC]);
});

test.each<[string, object]>([
  ["The certificate of b does not cover broker.shop.svc", { certified: ["broker"] }],
  ["a listens on 9093 and b on 9094", { endpoints: ["b.example.com:9094"] }],
])("%s: a failure where clients use the Service, and otherwise a caveat", (text, change) => {
  const model = adopting(({ b }) => Object.assign(b, change));
  const message = expect.stringContaining(text);
  expect(model.failoverReady).toMatchObject({ holds: false, message });
  const plain = Model.protectingLog((it) => [
    Object.assign(it.a, { certified: ["broker.shop.svc"] }),
    Object.assign(it.b, change),
  ]);
  expect([plain.failoverReady?.holds, plain.caveats]).toEqual([true, message]);
});

test("clients that verify no name need no certificate", () => {
  const model = adopting((it) => {
    for (const region of [it.a, it.b]) region.certified = [];
    it.edit({ alias: { name: "broker", adopt: true, hostNames: [] } });
  });
  expect([service(model)?.spec?.type, model.failoverReady?.holds]).toEqual(["ExternalName", true]);
});

test("no move is ready while the Service could not be adopted", () => {
  const model = adopting((it) =>
    Object.assign(it, { lets: (action) => action.do !== "adopt" } satisfies Partial<Model>),
  );
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "AliasNotAdopted" });
});

test("it is not adopted while the standby cannot say which names it advertises", () => {
  const model = Model.protectingLog();
  model.b.advertisedHosts = ["kafka.shop.svc"];
  model.b.objects.set("Service/kafka", { metadata: { uid: "theirs" }, spec: SPEC });
  model.b.brokerUp = false;
  model.settle({ presumeLost: "b", alias: { name: "kafka", adopt: true } });
  expect(model.b.objects.get("Service/kafka")?.spec).toEqual(SPEC);
});
