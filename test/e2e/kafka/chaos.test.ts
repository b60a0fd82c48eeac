import { test } from "vitest";
import { planControls } from "../../demo/plan.ts";
import { installShop } from "../../sandbox/apps/shop.ts";
import { CHAOS_STORY, expectChaosToLoseNothing } from "../chaos.ts";
import { useSharedSandbox } from "../shared.ts";

const world = useSharedSandbox();

test(CHAOS_STORY, async () => {
  const { sandbox } = world();
  const shop = await installShop(sandbox, { prefix: "chaos-", rate: 15, varied: true });
  await sandbox.apply(shop.manifest);
  await planControls(sandbox, shop.names.plan).untilProtected();
  await expectChaosToLoseNothing(world(), shop);
});
