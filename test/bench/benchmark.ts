import type { Narrate } from "../demo/narrator.ts";

/** By name. The names of all benchmarks share one report. */
export type Figures = Record<string, number>;

export interface BenchContext {
  /** For brokers' data and logs. Removed afterwards, unless the run fails. */
  dir: string;
  /** A small run that shows the benchmark works. Its figures mean nothing. */
  quick: boolean;
  /** Of a benchmark that has variants, the only ones to run. */
  only?: string[] | undefined;
  /** Whether to leave out the peer, and with it every ratio. */
  alone?: boolean | undefined;
  narrate: Narrate;
}

export interface Target {
  figure: string;
  atLeast?: number;
  atMost?: number;
}

export interface Benchmark {
  targets: Target[];
  /** The names that `--variant` takes. */
  variants?: string[];
  run(context: BenchContext): Promise<Figures>;
}
