import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { range } from "../../common/collections.ts";
import { bundle, type Mutation } from "./bundle.ts";
import type { CaseName } from "./cases.ts";
import type { Played } from "./history.ts";
import type { Driver } from "./world/broker.ts";
import type { Breach } from "./world/world.ts";

export interface RunOptions {
  first: number;
  last: number;
  workers: number;
  /** No seed is begun after this many failures. */
  mostFailures: number;
  /** No seed is begun after this time of day. */
  untilMs?: number | undefined;
  /** A case to play. The seeds then choose only its timing and its records. */
  scripted?: CaseName | undefined;
  /** Omitted: each seed chooses. */
  driver?: Driver | undefined;
  mutation?: Mutation;
  onPlayed?(seed: number, played: Played): void;
}

export interface Failure extends Breach {
  seed: number;
  transcript: string;
}

export interface Report {
  seeds: number;
  /** In how many seeds each fault occurred. */
  occurred: Map<string, number>;
  failures: Failure[];
  cpuMs: number;
}

/** Plays seeds in rising order, so a run that ends early has played every seed from `first` up to some number. */
export async function run(options: RunOptions): Promise<Report> {
  const {
    first,
    last,
    workers,
    mostFailures,
    untilMs = Number.POSITIVE_INFINITY,
    scripted,
    driver,
    mutation,
  } = options;
  const script = await bundle(mutation);
  const before = process.cpuUsage();
  const [occurred, failures] = [new Map<string, number>(), [] as Failure[]];
  let next = first;

  async function work(): Promise<void> {
    // Nearly all that a decision allocates dies young.
    const resourceLimits = { maxYoungGenerationSizeMb: 192 };
    const worker = new Worker(script, { eval: true, execArgv: [], workerData: { scripted, driver }, resourceLimits });
    while (next <= last && failures.length < mostFailures && Date.now() <= untilMs) {
      const seed = next++;
      worker.postMessage(seed);
      const [played] = (await once(worker, "message")) as [Played];
      if (played.breach) failures.push({ seed, ...played.breach, transcript: played.transcript });
      for (const name of played.faults) occurred.set(name, (occurred.get(name) ?? 0) + 1);
      options.onPlayed?.(seed, played);
    }
    await worker.terminate();
  }

  await Promise.all(range(0, Math.min(workers, last - first + 1)).map(work));
  const { user, system } = process.cpuUsage(before);
  return { seeds: next - first, occurred, failures, cpuMs: (user + system) / 1000 };
}

export function describeBreach(seed: number, { promise, why }: Breach): string {
  return `Seed ${seed} breaks "${promise}": ${why}`;
}

export function describeFailures({ failures }: Report): string {
  return failures.map((it) => `${it.transcript}\n${describeBreach(it.seed, it)}`).join("\n\n");
}

export function describeRun({ seeds, occurred, failures, cpuMs }: Report): string {
  const counts = [...occurred].sort().map(([name, count]) => `${String(count).padStart(8)}  ${name}`);
  const total = `${seeds} seeds, ${failures.length} failed, ${Math.round(cpuMs / seeds)} ms of CPU a seed`;
  return [...(seeds > 1 ? ["   Seeds  in which it occurred", ...counts] : []), total].join("\n");
}
