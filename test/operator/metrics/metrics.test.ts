import { expect, test } from "vitest";
import { operatorMetrics, type Replica } from "../../../operator/metrics/registry.ts";
import { cachesOf, moveIn, type Scene, timeAt } from "../../monitoring/scene.ts";

const LINK = 'namespace="dr",name="orders-dr"';
const PLAN = 'namespace="dr",name="orders"';
const LEADER: Replica = { leading: () => true, settled: () => true, region: undefined, nowMs: () => 120_000 };

async function scrape(scene: Scene, replica: Partial<Replica> = {}): Promise<string[]> {
  const page = await operatorMetrics(cachesOf({ dr: scene }), { ...LEADER, ...replica }).metrics();
  return page.split("\n").filter((line) => line.startsWith("understudy_"));
}

test("a lag of zero has a series, which goes when the lag becomes unknown", async () => {
  const caches = cachesOf({ dr: {} });
  const registry = operatorMetrics(caches, LEADER);
  expect(await registry.metrics()).toContain(`understudy_link_lag_records{${LINK}} 0`);
  for (const link of caches.links.list()) link.status = {};
  expect(await registry.metrics()).not.toMatch(/^understudy_link_(lag|silent)/m);
  expect(await registry.metrics()).toContain(`understudy_link_state{${LINK},state="unknown"} 1`);
});

test("headroom is in seconds, and one that is unknown costs only its own series", async () => {
  const withHeadroom = (retentionHeadroomMs?: number) => scrape({ figures: { retentionHeadroomMs } });
  expect(await withHeadroom(5_400_900)).toContain(`understudy_link_retention_headroom_seconds{${LINK}} 5400`);
  expect(await withHeadroom(-1000)).toContain(`understudy_link_retention_headroom_seconds{${LINK}} 0`);
  const others = (await withHeadroom(0)).filter((line) => !line.includes("_headroom_"));
  expect(await withHeadroom(undefined)).toEqual(others);
});

test("a silence is counted from its start", async () => {
  expect(await scrape({ link: { silentSince: timeAt(1) } })).toContain(`understudy_link_silent_seconds{${LINK}} 60`);
});

test("a condition has a series for its current status", async () => {
  expect(await scrape({ unready: true })).toContain(
    `understudy_condition{${PLAN},kind="FailoverPlan",type="FailoverReady",status="False"} 1`,
  );
});

test.each([
  ["a", "eu-west", 1],
  ["b", "eu-west", 0],
  ["a", undefined, 0],
  ["b", undefined, 1],
])("with %s serving and --region=%s, the operator's being there is %i", async (active, region, value) => {
  const line = `understudy_plan_operator_in_active_region{${PLAN}} ${value}`;
  expect(await scrape({ plan: { active } }, { region })).toContain(line);
});

test("a forced move whose debts cannot be read counts as unfenced", async () => {
  const scene = { plan: { move: moveIn("Protect", "forced") } };
  expect(await scrape(scene)).toContain(`understudy_plan_old_side_unfenced{${PLAN}} 1`);
});

test("a replica that does not lead, or has only just begun to, says only that", async () => {
  expect(await scrape({}, { leading: () => false })).toEqual(["understudy_leader 0", "understudy_reporting 0"]);
  expect(await scrape({}, { settled: () => false })).toEqual(["understudy_leader 1", "understudy_reporting 0"]);
});

test("an install that only watches exports nothing that an alert could fire on twice", async () => {
  const caches = cachesOf({ dr: { unready: true } });
  for (const { status } of [...caches.remotes.list(), ...caches.links.list(), ...caches.plans.list()])
    Object.assign(status ?? {}, { conditions: [{ type: "Ready", status: "False", reason: "Watching" }] });
  const page = await operatorMetrics(caches, LEADER).metrics();
  expect(page).toMatch(/^understudy_remote_watched\{.*\} 1$/m);
  expect(page).not.toMatch(/^understudy_(link_|plan_|remote_credential|condition.*FailoverPlan)/m);
});
