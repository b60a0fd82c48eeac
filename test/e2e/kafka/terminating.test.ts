import { expect, test } from "vitest";
import type { Plan } from "../../../crds/schema/plan.ts";
import { planControls } from "../../demo/plan.ts";
import { waitFor } from "../../sandbox/process.ts";
import { useSharedSandbox } from "../shared.ts";
import { conditionOf, resource } from "../world.ts";

const world = useSharedSandbox();
const NAME = "lingering";
const PRODUCER = "slow-to-exit";

/** Its pod takes no notice of SIGTERM, and so runs for all of its grace period. */
function lingeringProducer() {
  const labels = { app: NAME };
  const command = [process.execPath, "-e", "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)"];
  const spec = { terminationGracePeriodSeconds: 15, containers: [{ name: NAME, image: "sandbox-app", command }] };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: PRODUCER },
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

test("a fence by workloads lasts until the producer's terminating pod has gone", async () => {
  const { sandbox, a, until, podNames } = world();
  const { namespace } = sandbox.regions.a;
  await a.createTopic(NAME);
  await sandbox.apply([lingeringProducer()], namespace);
  const producers = [{ kind: "Deployment", name: PRODUCER, cluster: "a" }];
  await sandbox.apply([
    resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: [NAME] }),
    resource("FailoverPlan", NAME, { links: [NAME], active: "a", epoch: 1, fence: "workloads", producers }),
  ]);
  const plan = planControls(sandbox, NAME);
  await plan.untilProtected();
  const [pod] = await waitFor("the pod", async () => {
    const names = await podNames(namespace, PRODUCER);
    return names.length > 0 ? names : undefined;
  });

  await plan.edit({ active: "b", epoch: 2, presumeLost: null });
  await until<Plan>("FailoverPlan", NAME, (it) =>
    conditionOf(it, "Ready")?.message.includes(`pod ${pod} is terminating`),
  );
  await until<Plan>(
    "FailoverPlan",
    NAME,
    ({ status }) => status?.active === "b" || status?.move?.steps.at(-1)?.name !== "Fence",
  );
  expect(await podNames(namespace, PRODUCER)).not.toContain(pod);
  await plan.untilServing({ active: "b", epoch: 2 });
});
