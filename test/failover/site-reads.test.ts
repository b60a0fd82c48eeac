import { KubeConfig } from "@kubernetes/client-node";
import { expect, test } from "vitest";
import { KubeClient, type KubeRequest } from "../../kube/client.ts";
import { SiteProbe } from "../../operator/observe/site/probe.ts";

/** A site where only KEDA's API times out, as when its webhook is down. */
class SlowKeda extends KubeClient {
  override async call<T>({ path }: KubeRequest): Promise<T> {
    if (path.includes("keda.sh")) throw new Error("no answer within 10s");
    return { metadata: { uid: "worker" } } as T;
  }
}

test("a list of autoscalers that times out does not hide the site from a move", async () => {
  const objects = [{ kind: "Deployment", name: "worker" }];
  const probe = new SiteProbe(new SlowKeda(new KubeConfig()), "shop");
  const site = await probe.observe([{ clusters: ["b"], objects, autoscalers: true }]);
  expect(site.objects.get("Deployment/worker")).toBeTruthy();
  expect(site.autoscalers?.ScaledObject.unknown).toBe("No answer within 10s.");
});
