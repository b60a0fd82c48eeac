import { parentPort, workerData } from "node:worker_threads";
import type { Outcome, Share } from "../worker.ts";
import { BY_CHANCE, FAULTS, play } from "./history.ts";
import { LIMITS } from "./promises/checker.ts";
import { narrate } from "./transcript.ts";

async function playShare({
  first,
  last,
  stride,
  mostFailures,
  untilMs = Number.POSITIVE_INFINITY,
  promise,
}: Share): Promise<Outcome> {
  const names = [...FAULTS.map(({ name }) => name), ...LIMITS.map((limit) => `excused: ${limit}`)];
  const occurred = Object.fromEntries(names.map((name) => [name, 0]));
  const outcome: Outcome = { seeds: 0, ticks: 0, occurred, failures: [] };
  for (let seed = first; seed <= last && outcome.failures.length < mostFailures; seed += stride) {
    if (Date.now() > untilMs) break;
    const seen = new Set<string>();
    const { breach, excused, steps } = await play(seed, BY_CHANCE, ({ listeners }) =>
      listeners.add((event) => event.is === "fault" && seen.add(event.name)),
    );
    outcome.seeds++;
    outcome.ticks += steps;
    if (breach && breach.promise === (promise ?? breach.promise)) outcome.failures.push({ seed, ...breach });
    for (const limit of excused) seen.add(`excused: ${limit}`);
    for (const name of seen) if (name in occurred) occurred[name] = (occurred[name] ?? 0) + 1;
  }
  const told = first === last ? first : outcome.failures[0]?.seed;
  if (told === undefined) return outcome;
  // A seed always plays the same, so words are spent only on the one that is read.
  const lines: string[] = [];
  await play(told, BY_CHANCE, (world) => narrate(world, lines));
  return { ...outcome, transcript: lines.join("\n") };
}

void playShare(workerData).then((outcome) => parentPort?.postMessage(outcome));
