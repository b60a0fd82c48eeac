import { expect } from "vitest";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { runDemo } from "../demo/run.ts";
import type { Shop } from "../sandbox/apps/shop.ts";
import type { World } from "./world.ts";

export const DEMO_STORY = "a region loss, a forced failover, the region's return and a planned failback lose nothing";

export async function expectDemoToLoseNothing(
  { sandbox, until }: World<unknown>,
  shop: Shop,
  steadyMs: number,
): Promise<void> {
  const report = await runDemo(sandbox, {
    records: 0,
    shop,
    steadyMs,
    betweenStagesMs: 3000,
    narrate: () => undefined,
  });
  expect(report.failures).toEqual([]);
  expect(report.lost).toBe(0);
  expect(report.stranded).toBeGreaterThan(0);
  // Without the consumers' position, each move would repeat all that came before it.
  expect(report.repeated).toBeLessThan(report.acknowledged / 2);

  const link = await until<Link>("ReplicationLink", "orders-dr", ({ status }) => status?.lagRecords === 0);
  expect(link.status).toMatchObject({ direction: "a -> b", records: { waiting: 0, dropped: 0, skipped: 0 } });
  expect(link.status?.records?.recovered).toBeGreaterThanOrEqual(report.stranded);
  const plan = await sandbox.get<Plan>("FailoverPlan", "orders");
  expect(plan?.status?.history).toMatchObject([
    { epoch: 3, kind: "planned", outcome: "completed" },
    { epoch: 2, kind: "forced", outcome: "completed" },
  ]);
}
