import { expect } from "vitest";
import { formatChaosReport } from "../chaos/report.ts";
import { runChaos } from "../chaos/run.ts";
import type { Round } from "../chaos/schedule.ts";
import type { Shop } from "../sandbox/apps/shop.ts";
import type { World } from "./world.ts";

export const CHAOS_STORY = "a few rounds of chaos lose nothing, and one side takes writes at a time";

/** Chosen to be quick, to end on a, and to hold no fault whose outcome depends on the machine's speed. */
const ROUNDS: Round[] = [
  {
    arrival: "group",
    fault: { name: "kill operator" },
    holdMs: 0,
    move: { kind: "planned", to: "b", strike: "Drain" },
    rests: false,
  },
  {
    fault: { name: "cut paths", side: "b" },
    holdMs: 2000,
    move: { kind: "forced", to: "a", strike: "before" },
    // The move leaves a transaction to time out on b. If that falls while b's only broker is starting, Kafka finds no
    // leader for the abort marker and drops it, and the transaction hangs until a person aborts it.
    rests: true,
  },
  { fault: { name: "kill broker", side: "b" }, holdMs: 0, rests: true, sampleMs: 1 },
];

/** Needs a shop that is protected and serves on a. */
export async function expectChaosToLoseNothing({ sandbox }: World<unknown>, shop: Shop): Promise<void> {
  await shop.startProducers();
  const report = await runChaos(sandbox, shop, ROUNDS, console.log);
  console.log(formatChaosReport(report));
  expect(report.failures).toEqual([]);
  if (sandbox.driver.name === "kafka") expect(report.verified).toMatchObject({ result: "same", findings: [] });
  expect(report.moves.map(({ kind }) => kind)).toEqual(["planned", "forced"]);
  expect(report.samples.map(({ role }) => role)).toEqual(["operator", "replicator"]);
  const skipped = report.faults.filter((it) => it.skipped).map(({ fault }) => fault.name);
  expect(skipped).toEqual(sandbox.regions.b.process ? [] : ["kill broker"]);
}
