import type { BenchContext, Benchmark, Figures } from "../benchmark.ts";
import { type Rig, withRig } from "../kafka-rig/rig.ts";
import { statusAccuracy } from "./drill.ts";
import { kafkaPath } from "./kafka.ts";
import { manyPartitions } from "./many-partitions.ts";
import { type NaradLoad, withNarad } from "./narad.ts";
import { ROUND_TRIP_MS } from "./path.ts";
import { backlogRate } from "./share.ts";

const NARAD_LANES = [1, 2, 4, 8];
const KAFKA_LANES = 5;
const KAFKA_BATCH_RECORDS = { large: 128, small: 16 };
/** Narad is read one record a request, so 8 lanes of 3.2's batches would measure the CPU. Those of 3.1 do not. */
const FULL_BY_COUNT: NaradLoad = { release: "3.1", recordsPerRequest: 100, recordBytes: 200 };
const FULL_BY_SIZE: NaradLoad = { release: "3.2", recordsPerRequest: 1000, recordBytes: 32_000 };

const runs = ({ only }: BenchContext, name: "share" | "status"): boolean => only?.includes(name) ?? true;

async function onNarad(context: BenchContext): Promise<Figures> {
  context.narrate("Narad is the stand-in, not the real broker");
  const cases = [
    ...NARAD_LANES.map((lanes) => ({ name: `wanStandInLanes${lanes}`, load: FULL_BY_COUNT, lanes })),
    { name: "wanStandInLargeRecords", load: FULL_BY_SIZE, lanes: 1 },
  ];
  const figures: Figures = {};
  for (const { name, load, lanes } of runs(context, "share") ? cases : []) {
    const topic = `narad-${load.release}-lanes-${lanes}`;
    const { rate, share } = await withNarad(context.dir, load, (path) => backlogRate(context, path, topic, lanes));
    figures[`${name}RecordsPerSecond`] = rate;
    figures[`${name}Share`] = share;
  }
  if (!runs(context, "status")) return figures;
  const said = await withNarad(context.dir, FULL_BY_COUNT, (path) => statusAccuracy(context, path, "narad-drill"));
  return { ...figures, wanStandInCapacityVsActual: said.capacity, wanStandInCatchUpVsActual: said.catchUp };
}

async function onKafka(rig: Rig): Promise<Figures> {
  const [large, small] = [kafkaPath(rig, KAFKA_BATCH_RECORDS.large), kafkaPath(rig, KAFKA_BATCH_RECORDS.small)];
  const { proxies } = rig.b;
  // The brokers compile themselves as they work, and at first add tens of milliseconds to every round trip.
  proxies[0]?.delay(0);
  if (!rig.quick) await backlogRate(rig, large, "kafka-warm-up", KAFKA_LANES);
  proxies[0]?.delay(ROUND_TRIP_MS);
  const figures: Figures = {};
  if (runs(rig, "share")) {
    Object.assign(figures, await manyPartitions(rig));
    for (const [name, path] of Object.entries({ wanKafka: large, wanKafkaMerged: small })) {
      const { rate, share } = await backlogRate(rig, path, name, KAFKA_LANES);
      figures[`${name}RecordsPerSecond`] = rate;
      figures[`${name}Share`] = share;
    }
  }
  if (!runs(rig, "status")) return figures;
  const said = await statusAccuracy(rig, small, "kafka-drill");
  return { ...figures, wanKafkaCapacityVsActual: said.capacity, wanKafkaCatchUpVsActual: said.catchUp };
}

/** How much of its window a link fills over a round trip of 100 ms, and how well its status foretells a catch-up. */
export const benchmark: Benchmark = {
  variants: ["share", "status"],

  targets: [
    { figure: "shareOfRoundTripBound", atLeast: 0.92 },
    { figure: "wanKafkaManyPartitionsVsOneConnection", atLeast: 2 },
    ...["wanStandIn", "wanKafka"]
      .flatMap((broker) => [`${broker}CapacityVsActual`, `${broker}CatchUpVsActual`])
      .map((figure) => ({ figure, atLeast: 0.8, atMost: 1.2 })),
  ],

  async run(context) {
    const figures = { ...(await onNarad(context)), ...(await withRig(context, onKafka, { proxied: ["b"] })) };
    const shares = Object.entries(figures).flatMap(([name, value]) => (name.endsWith("Share") ? [value] : []));
    return shares.length > 0 ? { shareOfRoundTripBound: Math.min(...shares), ...figures } : figures;
  },
};
