import { sum } from "../../common/collections.ts";
import { HOUR_MS } from "../../common/duration.ts";
import { SPARE_CAPACITY_FACTOR } from "../../pod-contract/progress.ts";

const PRODUCE_WINDOW_MS = 60_000;
/** A stretch in which the pod is behind and unhindered measures its capacity, if the stretch lasts this long. */
const FLAT_OUT_MS = { least: 6000, most: 30_000 };
/**
 * How many intervals the cost of a record is averaged over. Only intervals in which records were copied count, however
 * long ago.
 */
const COSTED_INTERVALS = 5;
/** Below this many records a second, a sink that packs a backlog spends its time on requests and not on records. */
const TRICKLE_PER_SECOND = 10_000;

export interface Reading {
  atMs: number;
  produced: number;
  copied: number;
  /** How long the process has had work to do, whether or not it was given a core. */
  busyMs: number;
  /** Whether a pause, a fault or a refused record slows the pod down. */
  hindered: boolean;
  behind: boolean;
}

export interface Capacity {
  recordsPerSecond: number;
  measured: boolean;
}

/** Derives the produce rate and the pod's capacity, in records per second, from readings of running totals. */
export class Rates {
  #readings: Reading[] = [];
  #costs: { records: number; busyMs: number }[] = [];
  #catchUp: { atMs: number; rate: number } | undefined;
  readonly #packsBacklog: boolean;

  /** `packsBacklog` is the sink's. */
  constructor(packsBacklog = false) {
    this.#packsBacklog = packsBacklog;
  }

  note(now: Reading): void {
    const last = this.#readings.at(-1);
    if (last && now.copied > last.copied && !now.hindered) {
      const cost = { records: now.copied - last.copied, busyMs: now.busyMs - last.busyMs };
      this.#costs = [...this.#costs, cost].slice(-COSTED_INTERVALS);
    }
    this.#readings = [...this.#readings.filter(({ atMs }) => now.atMs - atMs <= PRODUCE_WINDOW_MS), now];
    const eased = this.#readings.findLastIndex(
      ({ behind, hindered, atMs }) => !behind || hindered || now.atMs - atMs > FLAT_OUT_MS.most,
    );
    const rate = this.#rateSince(this.#readings[eased + 1], "copied", FLAT_OUT_MS.least);
    if (rate) this.#catchUp = { atMs: now.atMs, rate };
  }

  produceRate(): number | undefined {
    return this.#rateSince(this.#readings[0], "produced", 1000);
  }

  /** `pathBound` is what round trips allow now. A path that has become slower overrules an earlier measurement. */
  capacity(pathBound: number | undefined): Capacity | undefined {
    const { atMs = Number.NEGATIVE_INFINITY, rate = 0 } = this.#catchUp ?? {};
    if ((this.#readings.at(-1)?.atMs ?? 0) - atMs < HOUR_MS) {
      const recordsPerSecond = Math.min(rate, pathBound ?? rate);
      return { recordsPerSecond, measured: recordsPerSecond === rate };
    }
    // A trickle costs more for each record than a backlog does, so an old catch-up may know better.
    const coreBound = Math.max(rate, this.#rateOfABusyCore());
    if (pathBound === undefined || coreBound === 0) return undefined;
    // A trickle over many partitions can keep a pod busy that would copy a backlog a hundred times as fast. The cost of
    // such a trickle can show that there is enough capacity, but never that there is too little.
    const produceRate = this.produceRate() ?? 0;
    const wanted = SPARE_CAPACITY_FACTOR * produceRate;
    if (this.#packsBacklog && produceRate < TRICKLE_PER_SECOND && coreBound < wanted && wanted <= pathBound)
      return undefined;
    return { recordsPerSecond: Math.min(pathBound, coreBound), measured: false };
  }

  #rateOfABusyCore(): number {
    const busyMs = sum(this.#costs.map((it) => it.busyMs));
    return busyMs > 0 ? (sum(this.#costs.map((it) => it.records)) * 1000) / busyMs : 0;
  }

  #rateSince(then: Reading | undefined, total: "produced" | "copied", leastMs: number): number | undefined {
    const now = this.#readings.at(-1);
    if (!now || !then || now.atMs - then.atMs < leastMs) return undefined;
    return ((now[total] - then[total]) * 1000) / (now.atMs - then.atMs);
  }
}
