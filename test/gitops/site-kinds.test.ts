import { expect, test } from "vitest";
import { planKind } from "../../crds/schema/plan.ts";
import { pathIn } from "../../kube/paths.ts";
import { objectKey } from "../../operator/decide/model/site-objects.ts";
import { SiteProbe } from "../../operator/observe/site/probe.ts";
import { clientOf, mockApi, reply } from "../kube/mock-api.ts";

const workload = { apiVersion: "example.com/v1", kind: "Proxy", name: "edge" };
const PATH = "/apis/example.com/v1/namespaces/shop/proxies/edge";
const SCALABLE = [
  { name: "proxies/status", kind: "Proxy" },
  { name: "proxies", kind: "Proxy" },
  { name: "proxies/scale", kind: "Scale" },
];

async function observe(served: Record<string, object>, allowed = true) {
  const api = await mockApi(({ method, url }, response) => {
    const body = method === "POST" ? { status: { allowed } } : served[url.pathname];
    reply(response, body ?? {}, body ? 200 : 404);
  });
  const facts = await new SiteProbe(clientOf(api.url), "shop").observe([
    { clusters: [], objects: [workload], autoscalers: true },
  ]);
  return { ...facts, object: facts.objects.get(objectKey(workload)), why: facts.unusable?.get(objectKey(workload)) };
}

test.each([
  [{ spec: { containers: [] } }, true],
  [{ pod: {} }, false],
])(
  "a kind is found by discovery and read through its scale; the template %j restarts it: %s",
  async (template, restarts) => {
    const { object } = await observe({
      "/apis/example.com/v1": { resources: SCALABLE },
      [PATH]: { metadata: { uid: "1" }, spec: { replicas: 7, template } },
      [`${PATH}/scale`]: { spec: {}, status: { replicas: 1 } },
    });
    expect([object?.spec?.replicas, object?.status?.replicas, Boolean(object?.spec?.template)]).toEqual([
      0,
      1,
      restarts,
    ]);
  },
);

test("a kind without a scale is named, and not taken for absent", async () => {
  const { object, why } = await observe({ "/apis/example.com/v1": { resources: SCALABLE.slice(0, 2) } });
  expect([object, why]).toEqual([undefined, expect.stringContaining("no scale subresource")]);
});

test("a site without a kind has none of it, and one that may not be listed names the rule", async () => {
  const resources = [{ name: "horizontalpodautoscalers", kind: "HorizontalPodAutoscaler" }];
  const { object, autoscalers } = await observe({ "/apis/autoscaling/v2": { resources } }, false);
  expect([object, autoscalers?.ScaledObject]).toEqual([null, { value: [] }]);
  expect(autoscalers?.HorizontalPodAutoscaler.unknown).toContain(
    "{apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}",
  );
});

test("text stays text in a path", () => {
  expect(pathIn("a/b?/v1", "c#", "shop", "d/e")).toBe("/apis/a%2Fb%3F/v1/namespaces/shop/c%23/d%2Fe");
  expect(() => pathIn("../v1", "pods", "shop")).toThrow("cannot be part of a path");
  const accepts = (apiVersion: string) =>
    planKind.spec.safeParse({ links: ["x"], active: "a", epoch: 1, consumers: [{ ...workload, apiVersion }] }).success;
  expect(["v1", "argoproj.io/v1alpha1", "../v1", "apps/v1?x"].map(accepts)).toEqual([true, true, false, false]);
});

test("a kind of another group is not mistaken for its namesake", () => {
  const keys = [undefined, "apps/v1", "apps.kruise.io/v1beta1"].map((apiVersion) =>
    objectKey({ apiVersion, kind: "StatefulSet", name: "x" }),
  );
  expect(keys).toEqual(["StatefulSet/x", "StatefulSet/x", "StatefulSet.apps.kruise.io/x"]);
});
