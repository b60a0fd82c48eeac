import { parentPort, workerData } from "node:worker_threads";
import type { Outcome, Share } from "../worker.ts";
import { BY_CHANCE, FAULTS } from "./by-chance.ts";
import { CASES } from "./cases.ts";
import { play } from "./history.ts";

async function playShare(share: Share): Promise<Outcome> {
  const { first, last, stride, mostFailures, untilMs = Number.POSITIVE_INFINITY, promise, scripted } = share;
  const occurred = Object.fromEntries(FAULTS.map(({ name }) => [name, 0]));
  const outcome: Outcome = { seeds: 0, ticks: 0, occurred, failures: [] };
  for (let seed = first; seed <= last && outcome.failures.length < mostFailures; seed += stride) {
    if (Date.now() > untilMs) break;
    const { breach, faults, steps, transcript } = await play(seed, scripted ? CASES[scripted] : BY_CHANCE);
    const hasFailed = breach && breach.promise === (promise ?? breach.promise);
    outcome.seeds++;
    outcome.ticks += steps;
    if (hasFailed) outcome.failures.push({ seed, ...breach });
    if (hasFailed || first === last) outcome.transcript ??= transcript;
    for (const name of faults) if (name in occurred) occurred[name] = (occurred[name] ?? 0) + 1;
  }
  return outcome;
}

void playShare(workerData).then((outcome) => parentPort?.postMessage(outcome));
