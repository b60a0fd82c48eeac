import { asBrokerError } from "../../brokers/api/model/errors.ts";
import type { Offsets } from "../../brokers/api/model/offsets.ts";
import type { Consumed } from "../../brokers/api/pipe/source.ts";
import type { Measures } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";
import type { Meter } from "./meter.ts";

const MEASURE_EVERY_MS = 2000;
const MEASURES_LAST_MS = 10_000;

export interface MeasuringIo {
  meter: Meter;
  /** The checkpoints of the partitions that the pod is copying. */
  checkpoints(): Offsets;
  /** False if some of the pod's partitions are not being copied yet, so that any lag measured would be too low. */
  isComplete: boolean;
  consumed(): Consumed | undefined;
  /** Whether a refused record or a recovery slows the pod down, so that its rate says nothing of its capacity. */
  isHindered(): boolean;
}

/** Measures a pod's lag and rates at intervals, and keeps the last result for as long as that can be trusted. */
export class Measuring {
  readonly #run: Run;
  readonly #io: MeasuringIo;
  #last: { atMs: number; measures: Measures } | undefined;

  constructor(run: Run, io: MeasuringIo) {
    this.#run = run;
    this.#io = io;
  }

  /** Undefined while the lag is unknown. */
  latest(): Measures | undefined {
    if (!this.#last) return undefined;
    return performance.now() - this.#last.atMs < MEASURES_LAST_MS ? this.#last.measures : undefined;
  }

  async run(): Promise<void> {
    const run = this.#run;
    const { meter, checkpoints, isComplete, consumed, isHindered } = this.#io;
    while (!run.stopped()) {
      const hindered = isHindered() || run.paused() || run.troubles.worst() !== undefined;
      const atMs = performance.now();
      try {
        const measures = await meter.measure(checkpoints, consumed(), hindered);
        this.#last = isComplete ? { atMs, measures } : undefined;
        run.troubles.note("measure", "source", undefined);
      } catch (error) {
        if (run.stopped()) return;
        this.#last = undefined;
        run.troubles.note("measure", "source", asBrokerError(error));
      }
      await run.wait(MEASURE_EVERY_MS);
    }
  }
}
