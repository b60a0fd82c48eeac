import { parentPort, workerData } from "node:worker_threads";
import type { CaseName } from "./real/cases.ts";
import { type Failure, simulate } from "./simulate.ts";
import { NOTABLE, observer } from "./tally.ts";
import { narrator } from "./transcript.ts";

export interface Share {
  first: number;
  last: number;
  /** Every so many seeds are this worker's. */
  stride: number;
  /** It stops after this many failures. */
  mostFailures: number;
  /** It begins no seed after this time of day. */
  untilMs?: number | undefined;
  /** If set, only a breach of this promise counts as one. */
  promise?: string | undefined;
  /** In the real code's world, a case to play. The seeds then choose only its timing and its records. */
  scripted?: CaseName | undefined;
}

export interface Outcome {
  seeds: number;
  ticks: number;
  /** In how many seeds each fault and notable state occurred. */
  occurred: Record<string, number>;
  failures: Failure[];
  /** Of the first failure, or of the only seed. */
  transcript?: string;
}

function play({ first, last, stride, mostFailures, untilMs = Number.POSITIVE_INFINITY, promise }: Share): Outcome {
  const occurred = Object.fromEntries(NOTABLE.map((name) => [name, 0]));
  const outcome: Outcome = { seeds: 0, ticks: 0, occurred, failures: [] };
  for (let seed = first; seed <= last && outcome.failures.length < mostFailures; seed += stride) {
    if (Date.now() > untilMs) break;
    const seen = new Set<string>();
    const failure = simulate(seed, (world) => {
      world.listeners.push(() => outcome.ticks++);
      return observer(world, seen);
    });
    outcome.seeds++;
    if (failure && failure.promise === (promise ?? failure.promise)) outcome.failures.push(failure);
    for (const name of seen) if (name in occurred) occurred[name] = (occurred[name] ?? 0) + 1;
  }
  const told = first === last ? first : outcome.failures[0]?.seed;
  if (told === undefined) return outcome;
  // A seed always plays the same, so words are spent only on the one that is read.
  const lines: string[] = [];
  simulate(told, (world) => narrator(world, lines));
  return { ...outcome, transcript: lines.join("\n") };
}

parentPort?.postMessage(play(workerData));
