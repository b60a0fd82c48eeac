import { setTimeout as sleep } from "node:timers/promises";
import type { Batch } from "../../../brokers/records/batch.ts";
import { range, sum } from "../../../common/collections.ts";
import type { Benchmark, Figures } from "../benchmark.ts";
import { type Copier, catchUp, startPeer, startUnderstudy } from "../kafka-rig/catch-up.ts";
import { PEER_HEAP_MIB } from "../kafka-rig/mirror-maker.ts";
import { type Rig, withRig } from "../kafka-rig/rig.ts";
import { type Acknowledged, sampleBatches, writeSteadily } from "../kafka-rig/steady.ts";
import { median, percentile } from "../measure.ts";

const ROUNDS = 3;
const WATCH_EVERY_MS = 2;
const PATIENCE_MS = 60_000;

interface Delays {
  p50: number;
  p99: number;
}

interface Case {
  /** Begins its figures' names. */
  name: string;
  copier: Copier;
  rate: number;
  runs: Delays[];
}

interface Sighting {
  atMs: number;
  ends: number[];
}

export const benchmark: Benchmark = {
  targets: [
    { figure: "latencyAtPeerRateP99VsPeer", atMost: 0.6 },
    { figure: "latencyP99Ms", atMost: 100 },
    { figure: "latencyAtPeerRateP99Ms", atMost: 100 },
  ],

  run: (context) =>
    withRig(context, async (rig) => {
      const batches = await sampleBatches(rig);
      const ours = await startUnderstudy(rig, "latency");
      const cases: Case[] = [{ name: "latency", copier: ours, rate: (await capacityOf(rig, ours)) / 2, runs: [] }];
      if (!rig.alone) {
        const peer = await startPeer(rig, "latency", { codec: "lz4", lingerMs: 0, heapMiB: PEER_HEAP_MIB.fastest });
        const rate = (await capacityOf(rig, peer)) / 2;
        cases.push({ name: "latencyPeer", copier: peer, rate, runs: [] });
        cases.push({ name: "latencyAtPeerRate", copier: ours, rate, runs: [] });
      }
      for (const round of rig.quick ? [0] : range(-1, ROUNDS)) {
        for (const { copier, rate, runs } of cases) {
          const run = await delaysOf(rig, copier, batches, rate);
          if (round >= 0) runs.push(run);
          const shown = `p50 ${run.p50.toFixed(1)} ms, p99 ${run.p99.toFixed(1)} ms${round < 0 ? " (warming up)" : ""}`;
          rig.narrate(`${copier.name} at ${Math.round(rate)} records/s: ${shown}`);
        }
      }
      const figures: Figures = {};
      for (const { name, rate, runs } of cases) {
        figures[`${name}RecordsPerSecond`] = rate;
        figures[`${name}P50Ms`] = median(runs.map(({ p50 }) => p50));
        figures[`${name}P99Ms`] = median(runs.map(({ p99 }) => p99));
      }
      const { latencyAtPeerRateP99Ms: own, latencyPeerP99Ms: peers } = figures;
      return own === undefined || !peers ? figures : { latencyAtPeerRateP99VsPeer: own / peers, ...figures };
    }),
};

/** The rate at which it catches up, once warm. */
async function capacityOf(rig: Rig, copier: Copier): Promise<number> {
  const rates: number[] = [];
  while (rates.length < (rig.quick ? 1 : 2 + ROUNDS))
    rates.push((await catchUp(rig, copier, { records: rig.quick ? 10_000 : 250_000, codec: "lz4" })).recordsPerSecond);
  return median(rates.slice(-ROUNDS));
}

/** The target's end moves when it acknowledges, so watching that times both copiers from outside, on one clock. */
async function delaysOf(rig: Rig, { topic }: Copier, batches: Batch[], recordsPerSecond: number): Promise<Delays> {
  const before = await rig.b.ends(topic);
  const sightings: Sighting[] = [];
  const goal = { records: Number.POSITIVE_INFINITY, byMs: Number.POSITIVE_INFINITY };

  async function watch(): Promise<void> {
    for (let copied = 0; copied < goal.records; await sleep(WATCH_EVERY_MS)) {
      const ends = (await rig.b.ends(topic)).map((end, index) => end - (before[index] ?? 0));
      sightings.push({ atMs: performance.now(), ends });
      copied = sum(ends);
      if (performance.now() > goal.byMs) throw new Error(`The copy of ${topic.name} has stalled.`);
    }
  }

  async function write(): Promise<Acknowledged[]> {
    const acknowledged = await writeSteadily(rig, topic, {
      batches,
      recordsPerSecond,
      until: sleep(rig.quick ? 1000 : 6000),
    });
    Object.assign(goal, { records: sum(acknowledged.map((it) => it.records)), byMs: performance.now() + PATIENCE_MS });
    return acknowledged;
  }

  const [acknowledged] = await Promise.all([write(), watch()]);
  await rig.load.verify(topic);
  const delays = range(0, topic.partitions).flatMap((partition) => delaysIn(partition, acknowledged, sightings));
  return { p50: median(delays), p99: percentile(delays, 0.99) };
}

/** One for each batch, until its last record was seen on the target. */
function delaysIn(partition: number, acknowledged: Acknowledged[], sightings: Sighting[]): number[] {
  let [end, seen] = [0, 0];
  return acknowledged
    .filter((batch) => batch.partition === partition)
    .map(({ records, atMs }) => {
      end += records;
      while (((sightings[seen] as Sighting).ends[partition] ?? 0) < end) seen++;
      return Math.max(0, (sightings[seen] as Sighting).atMs - atMs);
    });
}
