import { expect, test } from "vitest";
import { planControls } from "../demo/plan.ts";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import { installShop } from "../sandbox/apps/shop.ts";
import { once } from "../support/once.ts";
import { CHAOS_STORY, expectChaosToLoseNothing } from "./chaos.ts";
import { DEMO_STORY, expectDemoToLoseNothing } from "./demo.ts";
import { topicPerOriginStory } from "./modes.ts";
import { useSandbox } from "./world.ts";

const world = useSandbox();
const protectedShop = once(async () => {
  const { sandbox } = world();
  const shop = await installShop(sandbox, { rate: 15 });
  await sandbox.apply(shop.manifest);
  await planControls(sandbox, shop.names.plan).untilProtected();
  return shop;
});

test(`on Narad, ${DEMO_STORY}`, async () => {
  const { a, b } = world();
  await expectDemoToLoseNothing(world(), await protectedShop(), 10_000);
  expect((await a.user("shop"))?.grants).toHaveLength(2);
  expect((await b.user("shop"))?.grants ?? []).toEqual([]);
});

test(`on Narad, ${CHAOS_STORY}`, async () => expectChaosToLoseNothing(world(), await protectedShop()));

test("on Narad, one topic per origin is copied each way, and the same topic both ways is refused", async () => {
  await world().sandbox.apply(pairManifest(world().sandbox));
  await topicPerOriginStory(world());
});
