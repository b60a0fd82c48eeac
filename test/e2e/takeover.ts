import type { V1StatefulSet } from "@kubernetes/client-node";
import { expect, onTestFinished } from "vitest";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import { planControls } from "../demo/plan.ts";
import { installShop, type Shop } from "../sandbox/apps/shop.ts";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { waitFor } from "../sandbox/process.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { acrossBoth, givenSecrets, SITE_B, startSecondRegion } from "./second-region.ts";
import { helpers, type World } from "./world.ts";

export const TAKEOVER_STORY =
  "a second install takes over from a lost one and fails over, the first stands down, and a rebuilt cluster is accepted";

export interface BrokerControls {
  hasRights(user: string): Promise<boolean>;
  /** Deletes region b's topics, journals included. */
  emptyB(): Promise<void>;
}

function plugin({ kubeconfig }: Sandbox, line: string): Promise<string> {
  const program = [process.execPath, inRepository("dist/cmd/kubectl-understudy.js")];
  return run([...program, ...line.split(" ")], { env: { KUBECONFIG: kubeconfig } });
}

const usersOf = (remote: Remote | undefined) => remote?.status?.directions?.flatMap(({ user }) => user ?? []) ?? [];

/** The first install runs in region a, beside the broker that serves, and is lost with it. */
export async function takeoverStory(first: World<unknown>, brokers: BrokerControls): Promise<void> {
  const { sandbox } = first;
  const second = helpers(await startSecondRegion(sandbox), () => undefined);
  onTestFinished(second.sandbox.stop, 60_000);
  const shop = await installShop(acrossBoth(sandbox, second.sandbox), { rate: 10 });
  const { ledger, names } = shop;
  const site = `{kubeconfigSecretRef: {name: us-east-kubeconfig}, namespace: ${SITE_B}}`;
  const manifest = shop.manifest.replace("region: us-east", `region: us-east\n  site: ${site}`);
  const password = await sandbox.get("Secret", names.passwordSecret, "shop");
  await sandbox.apply([{ ...password, metadata: { name: names.passwordSecret } }]);
  await sandbox.apply(manifest);
  await planControls(sandbox, names.plan).untilProtected();
  const oldUsers = usersOf(await sandbox.get<Remote>("Remote", "a-b"));

  await second.sandbox.apply(await givenSecrets(sandbox));
  await second.sandbox.apply(manifest);
  await second.until<Link>("ReplicationLink", names.link, ({ status }) => status?.state === "running");
  await second.untilCondition("FailoverPlan", names.plan, "Ready", "Watching");
  await expect(plugin(second.sandbox, "failover --force --yes")).rejects.toThrow(/not in charge.*takeover/);
  expect(second.sandbox.node.logs(OPERATOR_NAMESPACE, "")).not.toContain('"did ');

  const strand = sandbox.node.freeze(({ metadata }) => metadata?.labels?.app !== names.producer);
  const strandedFrom = Date.now();
  await waitFor("orders that nothing copies", () => ledger.acknowledged({ from: strandedFrom + 500 }).length > 20);
  sandbox.cut("a");
  sandbox.apiServer.signal("SIGSTOP");
  const lostAt = Date.now();
  expect(await plugin(second.sandbox, "takeover --yes")).toContain("This install is in charge.");
  expect(await plugin(second.sandbox, "failover --force --yes")).toContain("b is serving");
  await waitFor("b to serve", () => ledger.firstServedAt("b", lostAt));
  expect(ledger.stranded("a", lostAt, Date.now()).length).toBeGreaterThan(0);

  sandbox.apiServer.signal("SIGCONT");
  sandbox.heal("a");
  strand();
  const standingDown = await first.untilCondition("FailoverPlan", names.plan, "Ready", "Watching");
  expect(standingDown.message).toContain("Another install in us-east is in charge");
  await planControls(second.sandbox, names.plan).untilProtected();
  await second.untilCondition("Remote", "a-b", "Ready", "CredentialsWork");
  await waitFor(
    "a's replicator to go",
    async () => (await sandbox.list<V1StatefulSet>("StatefulSet", "shop")).length === 0,
  );
  expect(await Promise.all(oldUsers.map(brokers.hasRights))).toEqual([false, false]);
  await shop.stopProducers();
  await waitFor("every order to be processed", () => ledger.lost().length === 0, 120_000);

  expect(await plugin(sandbox, "takeover --yes")).toContain("The manifest here is at epoch 1, and will stall.");
  await first.untilCondition("FailoverPlan", names.plan, "Ready", "StaleManifest");
  await second.untilCondition("FailoverPlan", names.plan, "Ready", "Watching");
  await planControls(sandbox, names.plan).move({ active: "b", epoch: 2, presumeLost: null });
  await planControls(sandbox, names.plan).untilProtected();
  await rebuildStory(first, shop, brokers);
}

async function rebuildStory(world: World<unknown>, { names }: Shop, brokers: BrokerControls): Promise<void> {
  const { sandbox, until, untilCondition } = world;
  const plan = planControls(sandbox, names.plan);
  sandbox.blackHole("b");
  await plan.move({ active: "a", epoch: 3, presumeLost: "b" });
  await brokers.emptyB();
  sandbox.heal("b");
  const { message } = await untilCondition("Cluster", "b", "Ready", "ClusterReplaced");
  const acceptReplaced = /acceptReplaced to "(.+?)"/.exec(message)?.[1];
  await sandbox.patch("Cluster", "b", { spec: { acceptReplaced } });
  await until<Cluster>("Cluster", "b", ({ status }) => status?.identity !== acceptReplaced);
  await plan.untilProtected();

  const link = await until<Link>("ReplicationLink", names.link, ({ status }) => status?.lagRecords === 0);
  expect(link.status?.rebuilds).toMatchObject([{ cluster: "b", lost: expect.stringContaining("had acknowledged") }]);
  await untilCondition("ReplicationLink", names.link, "NothingLost", "ClusterReplaced");
  const history = (await sandbox.get<Plan>("FailoverPlan", names.plan))?.status?.history;
  expect(history?.[0]?.records).toEqual({ stranded: 0, recovered: 0, replacedTopics: 1 });
}
