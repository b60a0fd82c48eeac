import { groupBy } from "../../../common/collections.ts";
import type { Benchmark, Figures } from "../benchmark.ts";
import { type CatchUp, type Copier, catchUp, startPeer, startUnderstudy, stopCopiers } from "../kafka-rig/catch-up.ts";
import type { Filling } from "../kafka-rig/load.ts";
import { PEER_HEAP_MIB } from "../kafka-rig/mirror-maker.ts";
import { type Rig, withRig } from "../kafka-rig/rig.ts";
import { median, peakRssMiB } from "../measure.ts";

/** Records of 1 KiB. */
const GIB = 1024 * 1024;
const ROUNDS = 3;
/** The first variant of a codec meets new processes, and Java takes a while to compile itself. */
const NEW_PROCESS_WARM_UPS = 2;
const PEER_LINGER_MS = 100;
/** The variant whose figures' names have no prefix. */
const HEADLINE = "lz4";

interface Variant extends Filling {
  name: string;
  /** Rounds that are not counted, for a variant that takes code which those before it have not. */
  warmUps?: number;
}

interface Summary extends CatchUp {
  rssMiB: number;
}

/** The headline is not first, because new brokers spend a third of their time compiling themselves. */
const VARIANTS: Variant[] = [
  { name: "zstd", codec: "zstd", records: GIB / 4 },
  { name: HEADLINE, codec: "lz4", records: GIB / 2 },
  { name: "largeBatches", codec: "lz4", records: GIB / 2, batchBytes: 256 * 1024 },
  { name: "transactional", codec: "lz4", records: GIB / 4, perTransaction: 1000 },
  { name: "oneRecordBatches", codec: "lz4", records: GIB / 8, batchBytes: 0, warmUps: 1 },
  { name: "uncompressed", codec: "none", records: GIB / 4 },
];

const named = (prefix: string, name: string): string =>
  prefix === HEADLINE ? name : `${prefix}${name.charAt(0).toUpperCase()}${name.slice(1)}`;

const prefixed = (prefix: string, figures: object): Figures =>
  Object.fromEntries(Object.entries(figures).map(([name, value]) => [named(prefix, name), value]));

export const benchmark: Benchmark = {
  variants: VARIANTS.map(({ name }) => name),

  targets: [
    { figure: "recordsPerCpuSecondVsPeer", atLeast: 6 },
    { figure: "throughputVsPeer", atLeast: 2.5 },
    { figure: "memoryVsPeer", atMost: 0.22 },
    // Below this, the lean peer has too little heap to be the measure of memory.
    { figure: "leanPeerShareOfPeerThroughput", atLeast: 0.9 },
    ...VARIANTS.filter(({ name }) => name !== HEADLINE).map(({ name }) => ({
      figure: named(name, "throughputVsPeer"),
      atLeast: 1.2,
    })),
  ],

  run: (context) =>
    withRig(context, async (rig) => {
      const chosen = VARIANTS.filter(({ name }) => rig.only?.includes(name) ?? true);
      const figures: Figures = {};
      for (const [codec, variants] of groupBy(chosen, (it) => it.codec)) {
        const peerWith = async (heapMiB: number): Promise<Copier[]> =>
          rig.alone ? [] : [await startPeer(rig, codec, { codec, lingerMs: PEER_LINGER_MS, heapMiB })];
        const copiers = [await startUnderstudy(rig, codec), ...(await peerWith(PEER_HEAP_MIB.fastest))];
        for (const [index, variant] of variants.entries()) {
          const lean = variant.name === HEADLINE ? await peerWith(PEER_HEAP_MIB.lean) : [];
          const warmUps = index === 0 ? NEW_PROCESS_WARM_UPS : variant.warmUps;
          const summaries = await alternate(rig, [...copiers, ...lean], { ...variant, warmUps });
          Object.assign(figures, prefixed(variant.name, figuresOf(summaries)));
          await stopCopiers(rig, lean);
        }
        await stopCopiers(rig, copiers);
      }
      return figures;
    }),
};

/** Has the copiers catch up in turn, round after round, and gives each one's medians. */
async function alternate(rig: Rig, copiers: Copier[], variant: Variant): Promise<Summary[]> {
  const filling = rig.quick ? { ...variant, records: variant.records / 64 } : variant;
  const [first, rounds] = rig.quick ? [0, 1] : [-(variant.warmUps ?? 0), ROUNDS];
  const results = copiers.map((copier) => ({ copier, runs: [] as CatchUp[] }));
  for (let round = first; round < rounds; round++) {
    for (const { copier, runs } of results) {
      const run = await catchUp(rig, copier, filling);
      if (round >= 0) runs.push(run);
      const [own, brokers] = [run.recordsPerCpuSecond, run.recordsPerBrokerCpuSecond].map(Math.round);
      const rates = `${Math.round(run.recordsPerSecond)} records/s, ${own} per CPU second, ${brokers} per brokers' CPU second`;
      rig.narrate(`${variant.name}, ${copier.name}: ${rates}${round < 0 ? " (warming up)" : ""}`);
    }
  }
  return results.map(({ copier, runs }) => ({
    recordsPerSecond: median(runs.map((it) => it.recordsPerSecond)),
    recordsPerCpuSecond: median(runs.map((it) => it.recordsPerCpuSecond)),
    recordsPerBrokerCpuSecond: median(runs.map((it) => it.recordsPerBrokerCpuSecond)),
    rssMiB: peakRssMiB(copier.process.pid),
  }));
}

/** Speed is compared with the peer at its fastest, and memory with the lean peer. */
function figuresOf([ours, peer, lean]: Summary[]): Figures {
  if (!ours || !peer) return prefixed("replicator", { ...ours });
  return {
    recordsPerCpuSecondVsPeer: ours.recordsPerCpuSecond / peer.recordsPerCpuSecond,
    throughputVsPeer: ours.recordsPerSecond / peer.recordsPerSecond,
    ...(lean && {
      memoryVsPeer: ours.rssMiB / lean.rssMiB,
      leanPeerShareOfPeerThroughput: lean.recordsPerSecond / peer.recordsPerSecond,
      leanPeerRssMiB: lean.rssMiB,
    }),
    ...prefixed("replicator", ours),
    ...prefixed("peer", peer),
  };
}
