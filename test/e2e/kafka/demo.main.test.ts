import { expect, test } from "vitest";
import type { Remote } from "../../../crds/schema/remote.ts";
import { planControls } from "../../demo/plan.ts";
import { recordsOf, valuesOf } from "../../kafka/harness.ts";
import { installShop } from "../../sandbox/apps/shop.ts";
import { waitFor } from "../../sandbox/process.ts";
import { once } from "../../support/once.ts";
import { DEMO_STORY, expectDemoToLoseNothing } from "../demo.ts";
import { monitoringStory } from "../monitoring.ts";
import { expectNoPasswordShown, useSharedSandbox } from "../shared.ts";
import { conditionOf } from "../world.ts";

const world = useSharedSandbox();

const protectedShop = once(async () => {
  const { sandbox } = world();
  const shop = await installShop(sandbox, { rate: 15, varied: true });
  await sandbox.apply(shop.manifest);
  await planControls(sandbox, shop.names.plan).untilProtected();
  return shop;
});
const playedDemo = once(async () => expectDemoToLoseNothing(world(), await protectedShop(), 3000));

test(DEMO_STORY, async () => {
  const { a, b } = world();
  await playedDemo();
  const writes = { user: "shop", resource: "topic", operation: "write", permission: "allow" } as const;
  expect((await a.acls(writes)).map(({ name }) => name).sort()).toEqual(["customers", "orders"]);
  expect(await b.acls(writes)).toEqual([]);
});

test("a real Prometheus scrapes the pods, and answers every query of the dashboard", async (context) => {
  await playedDemo();
  await monitoringStory(world(), context);
});

test("users rotate with their ACLs, and no replicator is ever refused", async () => {
  const { sandbox, a, b, until } = world();
  await protectedShop();
  const usersOf = ({ status }: Remote) => status?.directions?.map(({ user }) => user) ?? [];
  const old = usersOf(await until<Remote>("Remote", "a-b", (it) => usersOf(it).length === 2));
  const logged = sandbox.node.logs("shop", "orders-dr-from-a").length;
  await sandbox.patch("Remote", "a-b", { spec: { rotateEvery: "10s" } });
  await until<Remote>("Remote", "a-b", (it) => !usersOf(it).includes(old[0] ?? ""));
  await sandbox.patch("Remote", "a-b", { spec: { rotateEvery: "90d" } });
  await until<Remote>("Remote", "a-b", (it) => conditionOf(it, "Ready")?.reason === "CredentialsWork");
  for (const side of [a, b]) expect((await side.acls()).filter(({ user }) => old.includes(user))).toEqual([]);
  await a.produce("orders", recordsOf(['"after the rotation"']));
  await waitFor("the copy", async () => valuesOf(await b.read("orders")).includes('"after the rotation"'));
  expect(sandbox.node.logs("shop", "orders-dr-from-a").slice(logged)).not.toMatch(/authFailed|forbidden/);
});

test("no password has reached a log, a status or an Event", async () => {
  await protectedShop();
  await expectNoPasswordShown(world().sandbox);
});
