import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { ReadRequest } from "../../../operator/decide/model/decision.ts";
import { EPOCH_ANNOTATION, objectKey } from "../../../operator/decide/model/site-objects.ts";
import { SiteProbe } from "../../../operator/observe/site/probe.ts";
import { clientOf, mockApi, reply } from "../../kube/mock-api.ts";

const workload = { kind: "Deployment", name: "billing" } as const;
const readRequest: ReadRequest = { clusters: ["a"], objects: [workload] };

test("reads an object once however many ask, and records that it is absent", async () => {
  const api = await mockApi((_, response) => reply(response, {}, 404));
  const { objects } = await new SiteProbe(clientOf(api.url), "shop").observe([readRequest, readRequest]);
  expect([...objects]).toEqual([[objectKey(workload), null]]);
  expect(api.calls).toHaveLength(1);
});

test("an object that may not be read is not taken for absent", async () => {
  const api = await mockApi((_, response) => reply(response, { message: "forbidden" }, 403));
  await expect(new SiteProbe(clientOf(api.url), "shop").observe([readRequest])).rejects.toThrow("forbidden");
});

test("applies its own objects, and only merges into the user's workloads", async () => {
  const api = await mockApi((_, response) => reply(response, {}));
  const probe = new SiteProbe(clientOf(api.url), "shop");
  await probe.perform({ do: "apply", manifest: { kind: "ConfigMap", metadata: { name: "alias" } } });
  await probe.perform({ do: "scale", workload, replicas: 0 });
  await probe.perform({ do: "restart", workload, epoch: 2 });
  const path = "/apis/apps/v1/namespaces/shop/deployments/billing";
  expect(api.calls.map(({ url, headers, body }) => [url.pathname, headers["content-type"], body])).toMatchObject([
    ["/api/v1/namespaces/shop/configmaps/alias", "application/apply-patch+yaml", { apiVersion: "v1" }],
    [`${path}/scale`, "application/merge-patch+json", { spec: { replicas: 0 } }],
    [
      path,
      "application/merge-patch+json",
      { spec: { template: { metadata: { annotations: { [EPOCH_ANNOTATION]: "2" } } } } },
    ],
  ]);
});

test("keeps its connection from one poll to the next", async () => {
  const connections = new Set<unknown>();
  const api = await mockApi((_, response) => {
    connections.add(response.socket);
    reply(response, {}, 404);
  });
  const probe = new SiteProbe(clientOf(api.url), "shop");
  await probe.observe([readRequest]);
  await sleep(probe.intervalMs.resting + 1000);
  await probe.observe([readRequest]);
  expect([api.calls.length, connections.size]).toEqual([2, 1]);
});
