import { setTimeout as sleep } from "node:timers/promises";
import { alterClientQuotasV1 } from "@platformatic/kafka";
import { flexible } from "../../../brokers/kafka/protocol/api.ts";
import { sum } from "../../../common/collections.ts";
import type { Benchmark } from "../benchmark.ts";
import { type Rig, withRig } from "../kafka-rig/rig.ts";
import { median, peakRssMiB, rssMiB } from "../measure.ts";

const USUAL = { records: 1024 * 1024, partitions: 12 };
const TARGET_BYTES_PER_SECOND = 60_000_000;
const SAMPLE_EVERY_MS = 250;
const STALLED_MS = 120_000;

interface Sample {
  atMs: number;
  rssMiB: number;
  ends: number[];
}

export const benchmark: Benchmark = {
  targets: [
    { figure: "backlogRssMiB", atMost: 512 },
    { figure: "backlogRssGrowth", atMost: 1.1 },
    { figure: "backlogSlowestPartitionShare", atLeast: 0.5 },
  ],

  run: (context) =>
    withRig(context, async (rig) => {
      await throttleTarget(rig);
      const [usual, tenfold] = [await copyBacklog(rig, 1), await copyBacklog(rig, 10)];
      const { samples, records } = tenfold;
      const third = Math.ceil(samples.length / 3);
      const usualRss = (some: Sample[]): number => median(some.map((it) => it.rssMiB));
      const { ends } = samples.find((it) => sum(it.ends) >= records / 2) as Sample;
      return {
        backlogRssMiB: tenfold.peakMiB,
        backlogUsualRssMiB: usual.peakMiB,
        backlogRssGrowth: usualRss(samples.slice(-third)) / usualRss(samples.slice(0, third)),
        // Of the mean, half-way through.
        backlogSlowestPartitionShare: Math.min(...ends) / (sum(ends) / ends.length),
        backlogLongestPauseSeconds: Math.max(...ends.map((_, partition) => longestPauseMs(samples, partition))) / 1000,
        backlogRecordsPerSecond: records / tenfold.seconds,
      };
    }),
};

/** By Kafka's own quota, which holds a connection's requests back. */
async function throttleTarget({ b }: Rig): Promise<void> {
  const entry = {
    entities: [{ entityType: "user" as const, entityName: b.admin.username }],
    ops: [{ key: "producer_byte_rate", value: TARGET_BYTES_PER_SECOND, remove: false as const }],
  };
  const { entries } = await b.wire.anyBroker((session) =>
    session.call([flexible(alterClientQuotasV1)], [entry], false),
  );
  if (entries[0]?.errorCode !== 0) throw new Error(`The target refuses a quota: ${entries[0]?.errorMessage}`);
}

async function copyBacklog(
  rig: Rig,
  times: number,
): Promise<{ samples: Sample[]; records: number; seconds: number; peakMiB: number }> {
  const topic = await rig.createTopic(`backlog-${times}`, USUAL.partitions * times);
  const records = await rig.load.fill(topic, {
    records: (USUAL.records * times) / (rig.quick ? 128 : 1),
    codec: "lz4",
  });
  rig.narrate(`copying ${records} records on ${topic.partitions} partitions`);
  const pod = await (await rig.orderLink(topic)).startPod();
  await rig.untilCopied(topic, 1);
  const samples: Sample[] = [];
  const beganMs = performance.now();
  for (let [copied, movedAtMs] = [0, beganMs]; copied < records; await sleep(SAMPLE_EVERY_MS)) {
    const [ends, atMs] = [await rig.b.ends(topic), performance.now()];
    samples.push({ atMs, rssMiB: rssMiB(pod.pid), ends });
    if (sum(ends) > copied) [copied, movedAtMs] = [sum(ends), atMs];
    if (atMs - movedAtMs > STALLED_MS) throw new Error(`The copy has stalled at ${copied} of ${records} records.`);
  }
  const [seconds, peakMiB] = [(performance.now() - beganMs) / 1000, peakRssMiB(pod.pid)];
  await pod.stop();
  await rig.load.verify(topic);
  await rig.deleteTopic(topic);
  return { samples, records, seconds, peakMiB };
}

/** The longest that a partition stood still before it was whole. */
function longestPauseMs(samples: Sample[], partition: number): number {
  const moves = samples.filter(({ ends }, index) => ends[partition] !== samples[index - 1]?.ends[partition]);
  return Math.max(0, ...moves.map(({ atMs }, index) => atMs - (moves[index - 1]?.atMs ?? atMs)));
}
