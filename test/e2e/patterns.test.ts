import { expect, test } from "vitest";
import { planControls } from "../demo/plan.ts";
import { numbers } from "../replicator/harness.ts";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import { naradClient } from "../sandbox/narad/client.ts";
import { resource, secret, useSandbox } from "./world.ts";

const world = useSandbox();
const login = { username: "writer", password: "a-long-enough-password" };

async function mayWrite(on: "a" | "b", topic: string): Promise<boolean> {
  const client = naradClient(world().sandbox.regions[on].directUrl, login);
  return (await client.produce(topic, { n: 9 }).finally(client.close)) === 202;
}

test("on a queue, a star works anywhere, and an excluded topic is neither copied nor fenced", async () => {
  const { sandbox, a, b } = world();
  for (const topic of ["app-orders", "app-tmp", "eu.events", "eu.audit"]) await a.createTopic(topic);
  await a.createUser(login.username, login.password, [{ action: "produce", patterns: ["app-*", "eu.events"] }]);
  for (const topic of ["app-orders", "app-tmp", "eu.events"]) await a.produce(topic, { n: 1 });
  const spec = { remote: "a-b", source: "a", topics: ["app-*", "*.events"], exclude: ["*-tmp"] };
  const clients = [{ user: login.username, passwordSecretRef: { name: "writer" } }];
  await sandbox.apply(pairManifest(sandbox));
  await sandbox.apply([
    secret("writer", { password: login.password }),
    resource("ReplicationLink", "app", spec),
    resource("FailoverPlan", "app", { links: ["app"], active: "a", epoch: 1, clients }),
  ]);
  const plan = planControls(sandbox, "app");
  await plan.untilProtected();
  await plan.move({ active: "b", epoch: 2, presumeLost: null });

  for (const topic of ["app-orders", "eu.events"]) {
    expect(numbers(await b.readAll(topic))).toEqual([1]);
    expect([await mayWrite("a", topic), await mayWrite("b", topic)]).toEqual([false, true]);
  }
  expect(await mayWrite("a", "app-tmp")).toBe(true);
  expect([await b.topic("app-tmp"), await b.topic("eu.audit")]).toEqual([undefined, undefined]);
});
