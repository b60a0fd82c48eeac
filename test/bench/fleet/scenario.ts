import { setTimeout as sleep } from "node:timers/promises";
import type { V1Deployment } from "@kubernetes/client-node";
import pLimit from "p-limit";
import { range } from "../../../common/collections.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import { waitFor } from "../../sandbox/process.ts";
import type { BenchContext, Figures } from "../benchmark.ts";
import { cpuSeconds, median, peakRssMiB } from "../measure.ts";
import { feedProgress } from "./feeder.ts";
import { linkName, PAIRS, pairOfLink, type Stage, siteOf, startStage } from "./stage.ts";

const FEW_LINKS = 20;
const PATIENCE_MS = 900_000;
/** Longer than the first observation of a black hole takes, and than the changes of status that follow it. */
const SETTLE_MS = 15_000;
/** The operator's slowest round, in which it decides every settled resource once. */
const WINDOW_MS = 60_000;
const DRIFTS = 5;
const SINGLE_MOVES = 3;
const EDITS_AT_ONCE = 8;

export interface Fleet {
  links: number;
  topicsPerLink: number;
}

function isReady(plan: Plan | undefined): boolean {
  return plan?.status?.conditions?.some((it) => it.type === "FailoverReady" && it.status === "True") ?? false;
}

async function countReady(stage: Stage): Promise<number> {
  return (await stage.list<Plan>("FailoverPlan")).filter(isReady).length;
}

/** Waits for one plan after another, because listing them all again and again would slow the API server down. */
async function untilReady(stage: Stage, wanted: number): Promise<void> {
  for (const name of range(0, wanted).map(linkName)) {
    const isSo = async () => isReady(await stage.get<Plan>("FailoverPlan", name));
    await waitFor(`${name} to be FailoverReady`, isSo, PATIENCE_MS);
  }
  await waitFor(`${wanted} plans to be FailoverReady`, async () => (await countReady(stage)) === wanted, PATIENCE_MS);
}

async function coreShare({ operator }: Stage, windowMs: number): Promise<number> {
  await sleep(Math.min(SETTLE_MS, windowMs));
  const [before, begunMs] = [cpuSeconds(operator.pid), performance.now()];
  await sleep(windowMs);
  return (cpuSeconds(operator.pid) - before) / ((performance.now() - begunMs) / 1000);
}

async function untilScaled(stage: Stage, index: number, replicas: number): Promise<void> {
  const [name, [, target]] = [`${linkName(index)}-worker`, pairOfLink(index)];
  const isSo = async () =>
    (await stage.get<V1Deployment>("Deployment", name, siteOf(target)))?.spec?.replicas === replicas;
  await waitFor(`${name} to have ${replicas} replicas`, isSo, PATIENCE_MS);
}

/** Starts a consumer on the standby, and times how long it takes to be stopped again. */
async function drift(stage: Stage, index: number): Promise<number> {
  const begunMs = performance.now();
  await stage.patch("Deployment", `${linkName(index)}-worker`, { spec: { replicas: 1 } }, siteOf(pairOfLink(index)[1]));
  await untilScaled(stage, index, 0);
  return (performance.now() - begunMs) / 1000;
}

async function order(stage: Stage, index: number): Promise<void> {
  const [source, target] = pairOfLink(index);
  await stage.patch("FailoverPlan", linkName(index), { spec: { active: target, epoch: 2, presumeLost: source } });
}

async function forceMove(stage: Stage, index: number): Promise<number> {
  const editedMs = performance.now();
  await order(stage, index);
  await untilScaled(stage, index, 2);
  const seconds = (performance.now() - editedMs) / 1000;
  await expectPromoted(stage, index);
  return seconds;
}

/** A whole region's plans, as on the day that it is lost. */
async function forceAll(stage: Stage, indexes: number[]): Promise<number> {
  const editedMs = performance.now();
  await pLimit(EDITS_AT_ONCE).map(indexes, (index) => order(stage, index));
  for (const index of indexes) await untilScaled(stage, index, 2);
  const seconds = (performance.now() - editedMs) / 1000;
  for (const index of indexes) await expectPromoted(stage, index);
  return seconds;
}

async function expectPromoted(stage: Stage, index: number): Promise<void> {
  const { client } = stage.clusters[pairOfLink(index)[1]];
  const writers = await client.acls({ name: `${linkName(index)}.topic-0`, operation: "write" });
  if (writers.map(({ user }) => user).join() !== "app") throw new Error(`${linkName(index)} was not promoted.`);
}

async function measure(stage: Stage, fleet: Fleet, { quick, narrate }: BenchContext): Promise<Figures> {
  const [links, windowMs] = quick ? [2 * FEW_LINKS, WINDOW_MS / 12] : [fleet.links, WINDOW_MS];
  let applyingSeconds = 0;
  async function restAt(from: number, to: number, forMs: number): Promise<number> {
    const begunMs = performance.now();
    await stage.addLinks(from, to, fleet.topicsPerLink);
    await untilReady(stage, to);
    applyingSeconds = (performance.now() - begunMs) / 1000;
    narrate(`${to} plans are FailoverReady`);
    const share = await coreShare(stage, forMs);
    // An operator that is cheap because it has lost track of its links would not count.
    if ((await countReady(stage)) !== to) throw new Error("Some plans did not stay FailoverReady at rest.");
    narrate(`${share.toFixed(3)} of a core`);
    return share;
  }
  const few = await restAt(0, FEW_LINKS, windowMs / 6);
  const healthy = await restAt(FEW_LINKS, links, windowMs);
  const drifts: number[] = [];
  for (const index of range(FEW_LINKS, FEW_LINKS + DRIFTS)) drifts.push(await drift(stage, index));
  narrate(`Drift was undone in ${shown(drifts)} s`);

  for (const [source] of PAIRS) for (const path of stage.clusters[source].paths) path.cut();
  narrate("The sources and their sites are black-holed");
  const atOnce = await forceMove(stage, links - 1);
  const blackHoled = await coreShare(stage, windowMs);
  if ((await countReady(stage)) !== 0) throw new Error("Some plans still read FailoverReady.");
  const moves: number[] = [];
  for (const index of range(0, SINGLE_MOVES)) {
    moves.push(await forceMove(stage, index));
    await sleep(1000);
  }
  const operatorRssMiB = peakRssMiB(stage.operator.pid);
  narrate(`${blackHoled.toFixed(3)} of a core; forced moves took ${shown([atOnce, ...moves])} s`);
  const rest = range(SINGLE_MOVES, links - 1);
  const cpuBefore = cpuSeconds(stage.operator.pid);
  const forcingAllSeconds = await forceAll(stage, rest);
  return {
    links,
    topics: links * fleet.topicsPerLink,
    operatorCoreShare: Math.max(healthy, blackHoled),
    operatorCoreShareHealthy: healthy,
    operatorCoreShareBlackHoled: blackHoled,
    operatorCoreShareAt20Links: few,
    costGrowthVsLinear: healthy / few / (links / FEW_LINKS),
    driftNoticedSeconds: Math.max(...drifts),
    forcedMoveSeconds: median(moves),
    forcedMoveAtOnceSeconds: atOnce,
    forcedTogether: rest.length,
    forcingAllSeconds,
    forcingAllCpuSeconds: cpuSeconds(stage.operator.pid) - cpuBefore,
    applyingSeconds,
    operatorRssMiB,
    operatorRssForcingAllMiB: peakRssMiB(stage.operator.pid),
  };
}

function shown(seconds: number[]): string {
  return seconds.map((it) => it.toFixed(1)).join(", ");
}

export async function measureFleet(fleet: Fleet, context: BenchContext): Promise<Figures> {
  const cleanUp: (() => Promise<unknown>)[] = [];
  try {
    const stage = await startStage(context, cleanUp);
    cleanUp.push(feedProgress(stage));
    return await measure(stage, fleet, context);
  } finally {
    for (const step of cleanUp.reverse()) await step();
  }
}
