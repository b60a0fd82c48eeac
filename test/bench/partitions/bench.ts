import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { range, sum } from "../../../common/collections.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import { describeStatuses } from "../../demo/plan.ts";
import { resource } from "../../e2e/manifests.ts";
import { pairManifest } from "../../sandbox/apps/manifest.ts";
import { waitFor } from "../../sandbox/process.ts";
import { type Sandbox, startSandbox } from "../../sandbox/sandbox.ts";
import type { BenchContext, Benchmark, Figures } from "../benchmark.ts";
import { cpuSeconds, peakRssMiB } from "../measure.ts";
import { PARTITIONS_PER_TOPIC, startApplication, topicName } from "./application.ts";
import { APP, brokersWith } from "./stage.ts";

const NAME = "everything";
const FULL_SIZE = 10_000;
const PATIENCE_MS = 240_000;
/** Long enough for every partition to have been found quiet. */
const SETTLE_MS = 5000;
/** The idle window takes in one of the pods' rare listings of every partition. */
const WINDOW_MS = { idle: 30_000, trickle: 10_000 };

function pidsOf({ node }: Sandbox, program: "replicator" | "operator"): number[] {
  const pids = node.processes(({ spec }) => spec?.containers[0]?.args?.[0] === program).map(({ pid }) => pid);
  if (pids.length === 0) throw new Error(`No ${program} is running.`);
  return pids;
}

/** The share of one core that the replicators together, and the operator, use over a window. */
async function coreShares(sandbox: Sandbox, windowMs: number): Promise<[pods: number, operator: number]> {
  const [pods, operator] = [pidsOf(sandbox, "replicator"), pidsOf(sandbox, "operator")];
  const read = (): [number, number] => [sum(pods.map(cpuSeconds)), sum(operator.map(cpuSeconds))];
  const before = read();
  await sleep(windowMs);
  const after = read();
  return [(1000 * (after[0] - before[0])) / windowMs, (1000 * (after[1] - before[1])) / windowMs];
}

async function untilProtected(sandbox: Sandbox, active: string, narrate: BenchContext["narrate"]): Promise<void> {
  let last: string | undefined;
  const isSo = async (): Promise<boolean> => {
    await sleep(500);
    const { status } = (await sandbox.get<Plan>("FailoverPlan", NAME)) ?? {};
    const ready = status?.conditions?.find(({ type }) => type === "FailoverReady");
    if (ready?.status === "False" && ready.reason !== last) narrate(`${ready.reason}: ${ready.message}`);
    last = ready?.reason;
    return status?.active === active && ready?.status === "True";
  };
  await waitFor(`the plan to be protected on ${active}`, isSo, PATIENCE_MS);
}

async function measure(sandbox: Sandbox, topics: string[], { narrate }: BenchContext): Promise<Figures> {
  const { a, b } = sandbox.regions;
  const application = await startApplication({ a: a.directUrl, b: b.directUrl }, APP, topics);
  let trickle: ReturnType<typeof application.trickle> | undefined;
  try {
    await application.seed();
    narrate("Every partition has records, and every group has positions");
    const appliedMs = performance.now();
    await sandbox.apply(pairManifest(sandbox));
    await sandbox.apply([
      resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: ["*"] }),
      resource("FailoverPlan", NAME, { links: [NAME], active: "a", epoch: 1 }),
    ]);
    await untilProtected(sandbox, "a", narrate);
    const protectingSeconds = (performance.now() - appliedMs) / 1000;
    narrate("The plan is protected");

    await sleep(SETTLE_MS);
    const [idleCoreShare, idleOperatorCoreShare] = await coreShares(sandbox, WINDOW_MS.idle);
    narrate(
      `Idle: the pods use ${idleCoreShare.toFixed(3)} of a core, and the operator ${idleOperatorCoreShare.toFixed(3)}`,
    );
    trickle = application.trickle();
    const { state } = trickle;
    const [trickleCoreShare] = await coreShares(sandbox, WINDOW_MS.trickle);
    const podRssMiB = Math.max(...pidsOf(sandbox, "replicator").map(peakRssMiB));
    narrate(`Under a trickle: the pods use ${trickleCoreShare.toFixed(3)} of a core, and ${podRssMiB.toFixed(0)} MiB`);
    // Pods that are cheap because they have lost track of their partitions would not count.
    await untilProtected(sandbox, "a", narrate);

    trickle.mark();
    await sandbox.patch("FailoverPlan", NAME, { spec: { active: "b", epoch: 2 } });
    await waitFor("b to take a write", () => state.hasMoved, PATIENCE_MS);
    const plannedPauseSeconds = await trickle.stop();
    narrate(`A planned move paused writes for ${plannedPauseSeconds.toFixed(1)} s`);
    const { acknowledged, lost, repeated, skipped, reread } = await application.audit();
    if (lost + skipped > 0) throw new Error(`Of ${acknowledged} records, ${lost} are lost and ${skipped} skipped.`);
    await untilProtected(sandbox, "b", narrate);
    return {
      partitions: topics.length * PARTITIONS_PER_TOPIC,
      groups: topics.length,
      idleCoreShare,
      trickleCoreShare,
      idleOperatorCoreShare,
      podRssMiB,
      oneLinkOperatorRssMiB: Math.max(...pidsOf(sandbox, "operator").map(peakRssMiB)),
      protectingSeconds,
      plannedPauseSeconds,
      acknowledged,
      lost,
      repeated: repeated + reread,
    };
  } catch (error) {
    console.error(await describeStatuses(sandbox));
    throw error;
  } finally {
    await trickle?.stop();
    await application.close();
  }
}

async function runAt(partitions: number, context: BenchContext): Promise<Figures> {
  const topics = range(0, Math.ceil(partitions / PARTITIONS_PER_TOPIC)).map(topicName);
  context.narrate(`${partitions} partitions`);
  const dir = join(context.dir, String(partitions));
  const sandbox = await startSandbox({ dir, driver: brokersWith(topics), progress: context.narrate });
  try {
    return await measure(sandbox, topics, context);
  } finally {
    await sandbox.stop();
  }
}

export const benchmark: Benchmark = {
  targets: [
    { figure: "partitions", atLeast: FULL_SIZE },
    { figure: "groups", atLeast: FULL_SIZE / PARTITIONS_PER_TOPIC },
    { figure: "idleCoreShare", atMost: 0.25 },
    { figure: "plannedPauseSeconds", atMost: 10 },
    { figure: "lost", atMost: 0 },
  ],

  async run(context) {
    const only = process.env.BENCH_PARTITIONS;
    if (only !== undefined && !/^[1-9]\d*$/.test(only)) throw new Error("BENCH_PARTITIONS must be a whole number.");
    if (only !== undefined || context.quick) return runAt(Number(only ?? FULL_SIZE / 25), context);
    const tenth = Object.entries(await runAt(FULL_SIZE / 10, context));
    const full = await runAt(FULL_SIZE, context);
    return { ...full, ...Object.fromEntries(tenth.map(([name, value]) => [`${name}AtATenth`, value])) };
  },
};
