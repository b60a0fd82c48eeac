import { writeFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, inject } from "vitest";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import { type KafkaClient, kafkaClient } from "../sandbox/kafka/client.ts";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { type Sandbox, startSandbox } from "../sandbox/sandbox.ts";
import { once } from "../support/once.ts";
import { helpers, type World } from "./world.ts";

/** For the users that tests create. No log, status or Event may hold it. */
export const PASSWORD = "PASSWORD-MARKER";

// The files in test/e2e/kafka run one after another in one process, and the sandbox ends with that process.
const sharedWorld = once(async () => {
  const sandbox = await startSandbox({ driver: "kafka", dir: inject("sharedSandbox").dir });
  return helpers(sandbox, ({ directUrl, admin }) => kafkaClient(directUrl.split(","), admin));
});

/**
 * The Kafka sandbox that the files in test/e2e/kafka share, with Clusters a and b and Remote a-b applied.
 * A file's plans, links and pods are removed after it. Its topics, groups and users stay, so their names must be its own.
 */
export function useSharedSandbox(): () => World<KafkaClient> {
  let world: World<KafkaClient>;
  beforeAll(async () => {
    world = await sharedWorld();
    await world.sandbox.apply(pairManifest(world.sandbox));
  });
  afterEach(({ task }) => {
    if (task.result?.state === "fail") writeFileSync(inject("sharedSandbox").failedMark, "");
  });
  afterAll(async () => {
    if (!world) return;
    const { sandbox } = world;
    for (const region of ["a", "b"] as const) sandbox.heal(region);
    await expectNoPasswordShown(sandbox).finally(() => clear(sandbox));
  });
  return () => world;
}

export async function expectNoPasswordShown(sandbox: Sandbox): Promise<void> {
  const logs = [OPERATOR_NAMESPACE, "dr", "shop"].map((namespace) => sandbox.node.logs(namespace, ""));
  const shown = [...logs, await sandbox.kubectl(["get", "dr,events", "-o", "yaml"])].join("\n");
  const admins = Object.values(sandbox.regions).map(({ admin }) => admin.password);
  for (const password of [PASSWORD, ...admins]) expect(shown).not.toContain(password);
}

async function clear(sandbox: Sandbox): Promise<void> {
  await sandbox.kubectl(["delete", "drplan,drlink", "--all", "--timeout=150s"]);
  for (const { namespace } of Object.values(sandbox.regions))
    await sandbox.kubectl(["delete", "deployments", "--all", `--namespace=${namespace}`]);
}
