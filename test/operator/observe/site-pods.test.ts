import { expect, test } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { SiteProbe } from "../../../operator/observe/site/probe.ts";
import { clientOf, mockApi, reply } from "../../kube/mock-api.ts";

const workload = { kind: "Deployment", name: "checkout" };
const selector = {
  matchLabels: { app: "shop" },
  matchExpressions: [{ key: "tier", operator: "In", values: ["a", "b"] }],
};
const pod = (name: string, phase: string, deletionTimestamp?: string) => ({
  metadata: { name, deletionTimestamp, labels: { "understudy.dev/replicator": "r" } },
  status: { phase },
});

/** A site with a Deployment at zero. Without `pods`, its Role does not allow listing them. */
async function site(state: { pods?: object[]; status?: object; generation?: number }) {
  const api = await mockApi(({ url }, response) => {
    if (url.pathname.endsWith("/pods")) return reply(response, { items: state.pods }, state.pods ? 200 : 403);
    const spec = { replicas: 0, selector, template: { spec: { terminationGracePeriodSeconds: 90 } } };
    reply(response, { metadata: { uid: "1", generation: state.generation }, spec, status: state.status });
  });
  let nowMs = 0;
  const probe = new SiteProbe(clientOf(api.url), "shop", { ...systemClock, monotonicMs: () => nowMs });
  const terminating = async (awaitsPods = true, afterMs = 1000) => {
    nowMs += afterMs;
    const facts = await probe.observe([{ clusters: [], objects: [workload], awaitsPods }]);
    return facts.terminating?.get("Deployment/checkout");
  };
  return { api, terminating };
}

test("a Deployment at zero is not stopped while one of its pods is terminating", async () => {
  const others = [pod("evicted", "Failed", "then"), pod("another-workloads", "Running")];
  const state = { pods: [...others, pod("checkout-1", "Running", "now")] };
  const { api, terminating } = await site(state);
  expect([await terminating(false), api.calls.length]).toEqual([undefined, 1]);
  expect(await terminating()).toBe("pod checkout-1 is terminating");
  expect(api.calls.at(-1)?.url.searchParams.get("labelSelector")).toBe("app=shop,tier in (a,b)");
  state.pods = others;
  expect(await terminating()).toBeUndefined();
});

test("where pods cannot be listed, the Deployment's own count of them is believed", async () => {
  const state = { status: { terminatingReplicas: 1 } };
  const { terminating } = await site(state);
  expect(await terminating()).toBe("checkout has terminating pods");
  state.status.terminatingReplicas = 0;
  expect(await terminating()).toBeUndefined();
});

test("where nothing tells, the grace period is waited out, from each time that it is first seen at zero", async () => {
  const state = { generation: 1 };
  const { terminating } = await site(state);
  await terminating(false);
  expect(await terminating(true, 89_000)).toContain("grace period of 90s");
  expect(await terminating()).toBeUndefined();
  state.generation = 3;
  expect(await terminating()).toContain("grace period of 90s");
});

test("the pods of replicators are listed only while one of them is not ready", async () => {
  const status = { readyReplicas: 2 };
  const api = await mockApi(({ url }, response) => {
    if (url.pathname.endsWith("/pods"))
      return reply(response, { items: [pod("r-1", "Running", "1970-01-01T00:01:00Z")] });
    reply(response, {
      metadata: { uid: "1", labels: { "understudy.dev/replicator": "r" } },
      spec: { replicas: 2 },
      status,
    });
  });
  let nowMs = 0;
  const probe = new SiteProbe(clientOf(api.url), "shop", { ...systemClock, monotonicMs: () => nowMs });
  const terminating = async () => {
    nowMs += probe.intervalMs.resting;
    const { objects } = await probe.observe([{ clusters: [], objects: [{ kind: "StatefulSet", name: "r" }] }]);
    return objects.get("StatefulSet/r")?.terminatingPods;
  };
  expect([await terminating(), api.calls.length]).toEqual([undefined, 1]);
  status.readyReplicas = 1;
  expect(await terminating()).toEqual([{ name: "r-1", graceEndsMs: 60_000 }]);
  expect(api.calls.at(-1)?.url.searchParams.get("labelSelector")).toBe("understudy.dev/replicator");
});

test("removing a pod spares its replacement, and a refusal names the rule to add", async () => {
  let code = 409;
  const api = await mockApi((_, response) => reply(response, {}, code));
  const remove = () => new SiteProbe(clientOf(api.url), "shop").perform({ do: "forceDelete", pod: "r-1", uid: "old" });
  await remove();
  expect(api.calls).toMatchObject([
    { method: "DELETE", body: { gracePeriodSeconds: 0, preconditions: { uid: "old" } } },
  ]);
  code = 403;
  await expect(remove()).rejects.toThrow('{apiGroups: [""], resources: [pods], verbs: [delete]}');
});
