import { expect, test } from "vitest";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import { planControls } from "../demo/plan.ts";
import { installShop } from "../sandbox/apps/shop.ts";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { waitFor } from "../sandbox/process.ts";
import { once } from "../support/once.ts";
import { conditionOf, useSandbox } from "./world.ts";

// One story under steady traffic. A test that runs alone first takes the steps that it builds on.
const world = useSandbox({ helmValues: { replicas: 2 } });

const plan = () => planControls(world().sandbox, "orders");
const scaleOf = async (kind: "Deployment" | "StatefulSet", name: string, namespace: string) =>
  (await world().sandbox.get(kind, name, namespace))?.spec?.replicas;

function idleStatefulSet(replicas: number) {
  const labels = { app: "archiver" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "archiver", image: "never-started" }] } };
  const spec = {
    replicas,
    serviceName: "archiver",
    podManagementPolicy: "Parallel",
    selector: { matchLabels: labels },
    template,
  };
  return { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "archiver" }, spec };
}

const protectedShop = once(async () => {
  const { sandbox } = world();
  const shop = await installShop(sandbox, { rate: 10 });
  await sandbox.apply([idleStatefulSet(2)], "shop");
  await sandbox.apply([idleStatefulSet(0)]);
  await sandbox.apply(
    shop.manifest
      .replace("clusters: [a, b]", "clusters: [a, b]\n  compression: zstd")
      .replace("source: a", "source: a\n  lanes: 2\n  replicas: 2\n  runAt: target")
      .replace("consumers:", "consumers:\n    - {kind: StatefulSet, name: archiver}"),
  );
  await plan().untilProtected();
  return shop;
});

const movedThroughKills = once(async () => {
  const { sandbox, until, podNames } = world();
  const shop = await protectedShop();
  await sandbox.patch("FailoverPlan", "orders", { spec: { active: "b", epoch: 2, reason: "test" } });
  await until<Plan>("FailoverPlan", "orders", ({ status }) => status?.move?.steps.some(({ name }) => name === "Drain"));
  const leader = (await sandbox.get("Lease", "understudy", OPERATOR_NAMESPACE))?.spec?.holderIdentity as string;
  const [replicator = ""] = await podNames("dr", "orders-dr-from-a");
  await Promise.all([sandbox.node.kill(OPERATOR_NAMESPACE, leader), sandbox.node.kill("dr", replicator)]);

  await plan().move({ active: "b", epoch: 2, presumeLost: null });
  await waitFor("b to serve", () => shop.ledger.firstServedAt("b", 0));
  return shop;
});

const servingSideCut = once(async () => {
  const shop = await movedThroughKills();
  await plan().untilProtected();
  world().sandbox.cut("b");
  return shop;
});

test("a plan holds the standby, with two replicators at the target's site", async () => {
  const { sandbox, b, podNames } = world();
  await protectedShop();
  expect(await podNames("dr", "orders-dr-from-a")).toHaveLength(2);
  expect(await b.user("shop")).toMatchObject({ username: "shop" });
  expect((await b.user("shop"))?.grants ?? []).toEqual([]);

  await sandbox.patch("Deployment", "orders-worker", { spec: { replicas: 1 } });
  await waitFor(
    "the standby's consumer to be stopped",
    async () => (await scaleOf("Deployment", "orders-worker", "dr")) === 0,
  );
});

test("both directions' users rotate under load, and no replicator is ever refused", async () => {
  const { sandbox, a, b, until } = world();
  await protectedShop();
  const usersOf = ({ status }: Remote) => status?.directions?.map(({ user }) => user) ?? [];
  const old = usersOf(await until<Remote>("Remote", "a-b", (it) => usersOf(it).length === 2));
  await sandbox.patch("Remote", "a-b", { spec: { rotateEvery: "10s" } });
  await until<Remote>("Remote", "a-b", (it) => !usersOf(it).includes(old[0] ?? ""));
  await sandbox.patch("Remote", "a-b", { spec: { rotateEvery: "90d" } });
  const rotated = await until<Remote>("Remote", "a-b", (it) => conditionOf(it, "Ready")?.reason === "CredentialsWork");

  for (const broker of [a, b]) {
    const users = (await broker.users()).map(({ username }) => username).filter((name) => name.startsWith("repl-"));
    expect(users.sort()).toEqual(usersOf(rotated).sort());
  }
  expect(sandbox.node.logs("dr", "orders-dr-from-a")).not.toMatch(/authFailed|forbidden/);
});

test("an idle user that is deleted behind the operator's back is put right", async () => {
  const { a } = world();
  await protectedShop();
  const idle = (await a.users()).find(({ username }) => username.startsWith("repl-from-b"))?.username ?? "";
  await a.request("DELETE", `/v1/users/${idle}`);
  await waitFor("the user to be back", async () => (await a.user(idle))?.grants?.length);
  await plan().untilProtected();
});

test("a planned move survives the death of the operator and of a replicator", async () => {
  const { sandbox } = world();
  await movedThroughKills();
  expect([await scaleOf("StatefulSet", "archiver", "shop"), await scaleOf("StatefulSet", "archiver", "dr")]).toEqual([
    0, 2,
  ]);
  for (const namespace of ["shop", "dr"]) {
    expect((await sandbox.get("ConfigMap", "orders-broker", namespace))?.data).toEqual({
      cluster: "b",
      endpoints: sandbox.regions.b.url,
    });
    expect((await sandbox.get("ConfigMap", "orders-broker-a", namespace))?.data?.endpoints).toBe(sandbox.regions.a.url);
    expect((await sandbox.get("Service", "orders-broker", namespace))?.spec).toMatchObject({
      externalName: "localhost",
    });
  }
});

test("a record that surfaces late on the old side is stranded, then delivered", async () => {
  const { a, until } = world();
  const shop = await movedThroughKills();
  await plan().untilProtected();
  // No fence holds a superuser, so this lands among the copies just as one from a node's ingress log would.
  expect(await a.produce("orders", { id: "late" })).toBe(202);
  await waitFor("the late record to be processed", () =>
    shop.ledger.consumed().some(({ id, broker }) => id === "late" && broker === "b"),
  );
  await until<Link>(
    "ReplicationLink",
    "orders-dr",
    ({ status }) => status?.records?.recovered === 1 && status.records.waiting === 0,
  );
});

test("the clients lost nothing", async () => {
  const shop = await movedThroughKills();
  await waitFor("enough orders", () => shop.ledger.acknowledged().length > 100);
  await shop.stopProducers();
  await waitFor("every order to be processed", () => shop.ledger.lost().length === 0, 90_000);
  expect(shop.ledger.acknowledged().length).toBeGreaterThan(100);
});

test("with the serving region cut off, the lag is unknown and nothing moves by itself", async () => {
  const { a, until, untilCondition } = world();
  await servingSideCut();
  const link = await until<Link>("ReplicationLink", "orders-dr", ({ status }) => status?.lagSeconds === undefined);
  expect(link.status?.dataAtRisk).toMatch(/^unknown/);
  expect(link.status?.state).not.toBe("running");
  const { message } = await untilCondition("FailoverPlan", "orders", "FailoverReady", "ActiveUnreachable");
  expect(message).toContain("active: a, epoch: 3, presumeLost: b");
  expect((await a.user("shop"))?.grants ?? []).toEqual([]);
});

test("deletion finishes with a cluster gone, moves nothing, and says what it left", async () => {
  const { sandbox, a, b, events, podNames } = world();
  const shop = await servingSideCut();
  await sandbox.kubectl(["delete", "-f", "-", "--timeout=200s"], shop.manifest);
  expect((await a.users()).map(({ username }) => username).sort()).toEqual(["admin", "shop"]);
  expect([(await a.user("shop"))?.grants?.length ?? 0, (await b.user("shop"))?.grants?.length]).toEqual([0, 2]);
  expect([
    await scaleOf("Deployment", "orders-worker", "shop"),
    await scaleOf("Deployment", "orders-worker", "dr"),
  ]).toEqual([0, 1]);
  expect((await sandbox.get("ConfigMap", "orders-broker", "shop"))?.data?.cluster).toBe("b");
  expect(await podNames("shop", "orders-dr")).toEqual([]);
  expect((await events("a-b")).find(({ reason }) => reason === "Deleted")?.message).toContain(
    "on b, which does not answer",
  );
});
