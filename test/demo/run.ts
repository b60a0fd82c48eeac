import { setTimeout as sleep } from "node:timers/promises";
import type { Entry } from "../sandbox/apps/ledger.ts";
import { installShop, type Shop, type ShopOptions } from "../sandbox/apps/shop.ts";
import { waitFor } from "../sandbox/process.ts";
import type { RegionName } from "../sandbox/region.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { audit } from "./audit.ts";
import { type Diversions, deliverDivertedOrders } from "./diverted.ts";
import { type Narrate, narrator } from "./narrator.ts";
import { type Position, planControls } from "./plan.ts";
import { type JudgedReport, losses, type Move, measure } from "./report.ts";

const STRANDING_MS = 2000;

export interface DemoOptions extends ShopOptions {
  /** Traffic runs on until this many records are acknowledged. */
  records?: number;
  /** Of undisturbed traffic, before the region is lost. */
  steadyMs?: number;
  betweenStagesMs?: number;
  narrate?: Narrate;
  /** Omitted: one is installed. */
  shop?: Shop;
}

/** Under steady traffic: protects a topic, loses region a, fails over, brings a back and fails back. */
export async function runDemo(sandbox: Sandbox, options: DemoOptions = {}): Promise<JudgedReport> {
  const { records = 5000, steadyMs = 20_000, betweenStagesMs = 10_000, narrate = narrator() } = options;
  const broker = sandbox.regions.a.description;
  narrate(`Each region's broker is ${broker}.`);

  const shop = options.shop ?? (await installShop(sandbox, { varied: true, ...options }));
  const { ledger, names, arrivals } = shop;
  const plan = planControls(sandbox, names.plan);
  const showResources = async () => narrate(`kubectl get dr\n\n${await sandbox.kubectl(["get", "dr"])}`);

  async function move(position: Position, lost?: { broker: string; lostAt: number }): Promise<Move> {
    const editedAt = Date.now();
    await plan.move({ ...position, presumeLost: lost?.broker ?? null });
    const doneAt = Date.now();
    narrate(`The plan is Ready on ${position.active}, ${((doneAt - editedAt) / 1000).toFixed(1)} s after the edit.`);
    const kind = lost ? "forced" : "planned";
    return { kind, to: position.active, beganAt: lost?.lostAt ?? editedAt, editedAt, doneAt };
  }

  async function addGroupAndPartition(serving: RegionName): Promise<void> {
    if (!arrivals) return;
    narrate(`A new group starts on ${serving}, and topic ${names.topic} gains a partition there.`);
    await arrivals.addGroup(serving);
    await arrivals.addPartition(serving);
  }

  narrate("The shop is taking orders on a. Applying the five resources that protect it.");
  await sandbox.apply(shop.manifest);
  await plan.untilProtected();
  narrate(`The plan is Ready and FailoverReady. Steady traffic for ${steadyMs / 1000} s.`);
  const steadyFrom = Date.now();
  await sleep(steadyMs);
  const steady = { from: steadyFrom, to: Date.now() };
  await showResources();
  await addGroupAndPartition("a");
  await arrivals?.untilSeenOn("b");

  narrate(`Region a is failing: for ${STRANDING_MS / 1000} s it takes orders that nothing copies or consumes.`);
  const lost = { broker: "a", lostAt: await loseRegion(sandbox, shop, "a") };
  narrate("Region a is gone: its broker, its Kubernetes API and its pods.");
  narrate("Forced failover: active: b, epoch: 2, presumeLost: a.");
  const failover = await move({ active: "b", epoch: 2 }, lost);
  await Promise.all([sleep(betweenStagesMs), addGroupAndPartition("b")]);

  const outage = { ...lost, returnedAt: Date.now() };
  sandbox.heal("a");
  narrate(`Region a is back, with ${ledger.stranded("a", outage.lostAt, outage.returnedAt).length} stranded orders.`);
  await plan.untilProtected();
  narrate("Nothing is owed any more, and a is b's standby.");
  const [diversions] = await Promise.all([deliverDivertedOrders(sandbox, shop, "b", narrate), sleep(betweenStagesMs)]);

  narrate("Planned failback: active: a, epoch: 3.");
  const failback = await move({ active: "a", epoch: 3 });
  await plan.untilProtected();
  narrate(`b is the standby again. Running on until at least ${records} orders are acknowledged.`);
  await sleep(betweenStagesMs);
  await waitFor(`${records} acknowledged orders`, () => ledger.acknowledged().length >= records, 300_000);
  await showResources();

  narrate("Stopping the producers, letting the consumers finish, and reading both brokers.");
  await shop.stopProducers();
  // Region a's consumer runs for a moment on its return, and reads stranded orders there.
  // On Kafka that must not hide one that b never delivers.
  const disregards = ({ broker, time }: Entry): boolean =>
    arrivals !== undefined && broker === "a" && time >= outage.returnedAt && time < failback.editedAt;
  const broken = await audit({ sandbox, shop, serving: "a", protectedAt: steadyFrom, disregards });
  const figures = measure(ledger, { steady, outages: [outage], moves: [failover, failback] });
  const failures = [...losses(figures), ...needlessDiversions(diversions), ...broken];
  return { broker, emulated: sandbox.emulated, ...figures, ...diversions, failures };
}

/** After one forced move the serving side's history is complete, so nothing excuses these. */
function needlessDiversions({ divertedWithOwnKey: count }: Diversions): string[] {
  return count > 0 ? [`${count} orders were diverted although no other order has their key.`] : [];
}

/** A clean cut would strand next to nothing, so everything there but the producer stops first. Gives the cut's time. */
export async function loseRegion(sandbox: Sandbox, { names }: Shop, region: RegionName): Promise<number> {
  const { namespace } = sandbox.regions[region];
  const thaw = sandbox.node.freeze(
    ({ metadata }) => metadata?.namespace === namespace && metadata.labels?.app !== names.producer,
  );
  // Brokers that copy by themselves have no pod to freeze.
  for (const { inbound } of Object.values(sandbox.regions)) inbound?.cut();
  await sleep(STRANDING_MS);
  sandbox.cut(region);
  thaw(); // The cut's own freeze holds them now, and healing lifts only that one.
  return Date.now();
}
