import { setTimeout as sleep } from "node:timers/promises";
import { partitionId } from "../../../brokers/api/model/offsets.ts";
import { Fetcher } from "../../../brokers/kafka/client/fetcher.ts";
import { Producer } from "../../../brokers/kafka/client/producer.ts";
import { Batch } from "../../../brokers/records/batch.ts";
import type { BenchTopic } from "./load.ts";
import type { Rig } from "./rig.ts";

const TICK_MS = 2;
const SAMPLE_RECORDS = 10_000;
const UNNUMBERED = { producerId: -1n, epoch: -1, sequence: -1 };

export interface Acknowledged {
  partition: number;
  records: number;
  /** On `performance.now()`'s clock. */
  atMs: number;
}

/** Lz4 batches from Kafka's own producer. Sending them again leaves the CPU to what is measured. */
export async function sampleBatches(rig: Rig): Promise<Batch[]> {
  const topic = await rig.createTopic("sample", 1);
  await rig.load.fill(topic, { records: SAMPLE_RECORDS, codec: "lz4" });
  const fetcher = new Fetcher(rig.a.wire, { committed: true, channel: "fetch" });
  const { batches } = await fetcher.fetch({ topic: { name: topic.name }, index: 0, from: 0, bytes: 2 ** 24 });
  return batches.map(({ bytes }) => new Batch(new Batch(Buffer.from(bytes)).ready(UNNUMBERED)));
}

/** Writes to each partition in turn, on a schedule that no slow answer holds up. Gives the answers in order. */
export async function writeSteadily(
  { a }: Rig,
  { name, partitions }: BenchTopic,
  { batches, recordsPerSecond, until }: { batches: Batch[]; recordsPerSecond: number; until: Promise<unknown> },
): Promise<Acknowledged[]> {
  const producer = new Producer(a.wire, "produce", 5);
  const leader = await a.wire.leader({ name }, 0);
  const acknowledged: Acknowledged[] = [];
  const writes: Promise<unknown>[] = [];
  const state: { stopped: boolean; failure?: unknown } = { stopped: false };
  const stop = (failure?: unknown): void =>
    void Object.assign(state, { stopped: true, failure: state.failure ?? failure });
  until.then(() => stop(), stop);
  for (let [sent, beganMs] = [0, performance.now()]; !state.stopped; await sleep(TICK_MS)) {
    while (sent < ((performance.now() - beganMs) / 1000) * recordsPerSecond) {
      const { bytes, count: records } = batches[writes.length % batches.length] as Batch;
      const partition = writes.length % partitions;
      const write = producer.send(leader, partitionId(name, partition), bytes, records);
      writes.push(write.then(() => acknowledged.push({ partition, records, atMs: performance.now() }), stop));
      sent += records;
    }
  }
  await Promise.all(writes);
  if (state.failure) throw state.failure;
  return acknowledged;
}
