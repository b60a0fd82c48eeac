import { parentPort, workerData } from "node:worker_threads";
import { BY_CHANCE, FAULTS } from "./by-chance.ts";
import { CASES, type CaseName } from "./cases.ts";
import { play } from "./history.ts";
import type { Breach } from "./world/world.ts";

export interface Share {
  first: number;
  last: number;
  /** Every so many seeds are this worker's. */
  stride: number;
  /** It stops after this many failures. */
  mostFailures: number;
  /** It begins no seed after this time of day. */
  untilMs?: number | undefined;
  /** A case to play. The seeds then choose only its timing and its records. */
  scripted?: CaseName | undefined;
}

export interface Failure extends Breach {
  seed: number;
  transcript: string;
}

export interface Outcome {
  seeds: number;
  steps: number;
  /** In how many seeds each fault occurred. */
  occurred: Record<string, number>;
  failures: Failure[];
  /** Present if only one seed was played. */
  transcript?: string | undefined;
}

async function playShare(share: Share): Promise<Outcome> {
  const { first, last, stride, mostFailures, untilMs = Number.POSITIVE_INFINITY, scripted } = share;
  const occurred = Object.fromEntries(FAULTS.map(({ name }) => [name, 0]));
  const outcome: Outcome = { seeds: 0, steps: 0, occurred, failures: [] };
  for (let seed = first; seed <= last && outcome.failures.length < mostFailures; seed += stride) {
    if (Date.now() > untilMs) break;
    const { breach, faults, steps, transcript } = await play(seed, scripted ? CASES[scripted] : BY_CHANCE);
    outcome.seeds++;
    outcome.steps += steps;
    if (breach) outcome.failures.push({ seed, ...breach, transcript });
    if (first === last) outcome.transcript = transcript;
    for (const name of faults) if (name in occurred) occurred[name] = (occurred[name] ?? 0) + 1;
  }
  return outcome;
}

void playShare(workerData).then((outcome) => parentPort?.postMessage(outcome));
