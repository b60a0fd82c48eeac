import { describe, expect, test } from "vitest";
import { ANYWHERE } from "../../brokers/net/allowlist.ts";
import { type Cluster, clusterKind } from "../../crds/schema/cluster.ts";
import { linkKind } from "../../crds/schema/link.ts";
import { planKind } from "../../crds/schema/plan.ts";
import { pathOf } from "../../kube/paths.ts";
import { brokerAccess } from "../../operator/decide/cluster/access.ts";
import { eventually } from "../kube/mock-api.ts";
import { kubeconfig, LOGIN, listener, watchCluster } from "./harness.ts";

describe("a resource stays in its namespace", () => {
  test("a Secret of the same name elsewhere is not used", async () => {
    const server = await listener();
    const site = { kubeconfigSecretRef: { name: "site", key: "kubeconfig" } };
    const { outcome, seen, homeCalls } = await watchCluster(
      { driver: "narad", endpoints: [`127.0.0.1:${server.port}`], site },
      { "bank/admin": LOGIN, "bank/site": { kubeconfig: kubeconfig(`https://127.0.0.1:${server.port}`) } },
    );
    expect(outcome().reason).toBe("SecretMissing");
    expect(seen().site.unknown).toContain("does not exist");
    expect([server.dials, homeCalls]).toEqual([0, []]);
  });

  test("a site's namespace needs a kubeconfig, even if the CRD let it through", async () => {
    const { port } = await listener();
    const site = { namespace: "bank" } as Cluster["spec"]["site"];
    const spec = { driver: "narad" as const, endpoints: [`127.0.0.1:${port}`], site };
    expect(clusterKind.spec.safeParse({ ...spec, adminSecretRef: { name: "admin" } }).success).toBe(false);
    const { outcome, homeCalls } = await watchCluster(spec, {});
    outcome();
    await eventually(() => expect(homeCalls).not.toEqual([]));
    for (const { url } of homeCalls) expect(url.pathname).toContain("/namespaces/shop/");
  });

  test("a reference cannot carry a namespace or a path", () => {
    const plan = (consumer: object) =>
      planKind.spec.safeParse({ links: ["orders"], active: "a", epoch: 1, consumers: [consumer] });
    const worker = { kind: "Deployment", name: "worker" };
    expect(plan({ ...worker, namespace: "bank" }).data).toEqual(plan(worker).data);
    expect(plan(worker).success).toBe(true);
    expect(plan({ ...worker, name: "../../bank/deployments/worker" }).success).toBe(false);
    expect(plan({ ...worker, apiVersion: "apps/v1/namespaces/bank" }).success).toBe(false);
    expect(pathOf("Secret", "shop", "../../bank/secrets/x")).toMatch(/^\/api\/v1\/namespaces\/shop\/secrets\/[^/]+$/);
    expect(() => pathOf("Secret", "shop", "..")).toThrow();
  });
});

test("a link's schema has no field for an image", () => {
  const link = { remote: "r", source: "a", topics: ["t"] };
  const own = { image: "own" };
  expect(JSON.stringify(linkKind.spec.parse({ ...link, ...own, pod: own }))).not.toContain("own");
});

test("only a listed namespace may use the operator's cloud identity", () => {
  const spec = clusterKind.spec.parse({ driver: "s3", s3: { bucket: "archive" } });
  const cluster = { metadata: { namespace: "shop" }, spec } as Cluster;
  const accessWith = (namespaces: string[]) => brokerAccess(cluster, () => undefined, ANYWHERE, namespaces);
  for (const others of [[], ["bank"]]) {
    const { login, problem } = accessWith(others);
    expect([login, problem?.reason]).toEqual([undefined, "PodIdentityRefused"]);
  }
  expect(accessWith(["shop"]).login?.podIdentity).toBe(true);
});
