import { expect, test } from "vitest";
import { installShop, type Shop } from "../sandbox/apps/shop.ts";
import { CHAOS_STORY, expectChaosToLoseNothing } from "./chaos.ts";
import { DEMO_STORY, expectDemoToLoseNothing } from "./demo.ts";
import { topicPerOriginStory } from "./modes.ts";
import { useSandbox } from "./world.ts";

const world = useSandbox();
let shop: Shop;

test(`on Narad, ${DEMO_STORY}`, async () => {
  const { a, b } = world();
  shop = await installShop(world().sandbox, { rate: 15 });
  await expectDemoToLoseNothing(world(), shop, 10_000);
  expect((await a.user("shop"))?.grants).toHaveLength(2);
  expect((await b.user("shop"))?.grants ?? []).toEqual([]);
});

test(`on Narad, ${CHAOS_STORY}`, () => expectChaosToLoseNothing(world(), shop));

test("on Narad, one topic per origin is copied each way, and the same topic both ways is refused", () =>
  topicPerOriginStory(world()));
