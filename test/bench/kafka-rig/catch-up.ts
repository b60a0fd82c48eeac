import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "../../../common/collections.ts";
import type { RunningProcess } from "../../sandbox/process.ts";
import { cpuSeconds } from "../measure.ts";
import type { BenchTopic, Filling } from "./load.ts";
import { type PeerTuning, startMirrorMaker } from "./mirror-maker.ts";
import type { Rig } from "./rig.ts";

const PARTITIONS = 12;
/** A copier that is short of heap may go on at a crawl, and so never quite stall. */
const MOST_SECONDS = 120;

/** A running process that copies a topic of its own. */
export interface Copier {
  name: string;
  topic: BenchTopic;
  process: RunningProcess;
}

export interface CatchUp {
  recordsPerSecond: number;
  recordsPerCpuSecond: number;
  /** Of both brokers together. Where they share the copier's cores, this bounds the rate of any copier. */
  recordsPerBrokerCpuSecond: number;
}

export function startUnderstudy(rig: Rig, label: string): Promise<Copier> {
  return startCopier(rig, "Understudy", `${label}-ours`, async (topic) => (await rig.orderLink(topic)).startPod());
}

export function startPeer(rig: Rig, label: string, tuning: PeerTuning): Promise<Copier> {
  const { heapMiB } = tuning;
  return startCopier(rig, `MirrorMaker 2 with ${heapMiB} MiB`, `${label}-peer-${heapMiB}`, (topic) =>
    startMirrorMaker(rig, topic.name, tuning),
  );
}

/** Resolves once the copier has copied a first few records, so that its start is not measured. */
async function startCopier(
  rig: Rig,
  name: string,
  topicName: string,
  start: (topic: BenchTopic) => Promise<RunningProcess>,
): Promise<Copier> {
  const topic = await rig.createTopic(topicName, PARTITIONS);
  const copier = { name, topic, process: await start(topic) };
  await catchUp(rig, copier, { records: PARTITIONS, codec: "none" });
  return copier;
}

export async function stopCopiers(rig: Rig, copiers: Copier[]): Promise<void> {
  for (const { process, topic } of copiers) {
    await process.stop(1000);
    await rig.deleteTopic(topic);
  }
}

/** Timed from when a whole backlog becomes visible until the target holds it. The copy is then verified. */
export async function catchUp(rig: Rig, copier: Copier, filling: Filling): Promise<CatchUp> {
  const { topic, process } = copier;
  const { load, a, b } = rig;
  const brokersCpu = (): number => sum([...a.brokers, ...b.brokers].map((broker) => cpuSeconds(broker.pid())));
  const before = sum(await b.ends(topic));
  await load.hold(topic);
  const records = await load.fill(topic, filling);
  const began = { atMs: performance.now(), cpu: cpuSeconds(process.pid), brokersCpu: brokersCpu() };
  await Promise.all([load.release(), unlessStalled(copier, rig.untilCopied(topic, before + records))]);
  const [seconds, cpu] = [(performance.now() - began.atMs) / 1000, cpuSeconds(process.pid) - began.cpu];
  const recordsPerBrokerCpuSecond = records / (brokersCpu() - began.brokersCpu);
  const verified = await load.verify(topic);
  if (verified !== records) throw new Error(`${topic.name} holds ${verified} new records, not ${records}.`);
  return { recordsPerSecond: records / seconds, recordsPerCpuSecond: records / cpu, recordsPerBrokerCpuSecond };
}

/** Waits for the copy, and throws if the copier ends or takes too long. */
async function unlessStalled({ name, topic, process }: Copier, copied: Promise<void>): Promise<void> {
  const failure = await Promise.race([
    copied,
    process.exited.then((code) => `ended with code ${code}`),
    sleep(MOST_SECONDS * 1000, `has not caught up in ${MOST_SECONDS} s`, { ref: false }),
  ]);
  if (failure) throw new Error(`${name} ${failure}. See the log of ${topic.name}; it may be short of heap.`);
}
