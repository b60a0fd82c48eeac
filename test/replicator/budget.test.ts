import { pino } from "pino";
import { expect, test, vi } from "vitest";
import type { Chunk } from "../../brokers/api/model/chunk.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { range, sum } from "../../common/collections.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import { PartitionCopy } from "../../replicator/copy/copy.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { Run } from "../../replicator/run/run.ts";
import { MIB } from "../support/copying.ts";

test("batches far over a partition's share are held within the budget, and a stuck topic starves no other", async () => {
  const record = { settings: { lanes: 5, replicas: 1, skip: [] } } as unknown as LinkRecord;
  const partitions = [...range(0, 1999).map((index) => `stuck/${index}`), "moving/0"];
  const run = new Run(record, partitions.length, pino({ level: "silent" }), new ReplicatorMetrics());
  const source = {
    read: async (_, from) => ({ from, next: from + 1, bytes: MIB, records: 1, dropped: 0 }) as Chunk,
  } as Source;
  const held: { bytes: number; release(alreadyCopied: number): void }[] = [];
  let stuck = true;
  const sink = {
    chunksAhead: (_: string) => 6,
    open: (_, __) => ({ driverState: () => undefined }),
    write: (partition, { bytes }, _) =>
      new Promise((release) => (stuck && partition.startsWith("stuck") ? held.push({ bytes, release }) : release(0))),
  } as Sink;
  const writing = { writer: "", origin: { topic: "", compacted: false }, after: 0 };
  const copies = partitions.map((partition) => {
    const route = { source, sink, readSide: "source", partition, into: partition, to: 3, writing } as const;
    return new PartitionCopy(run, route, { next: 0, copied: 0, dropped: 0, skipped: 0 });
  });
  const ended = Promise.all(copies.map((copy) => copy.run()));

  await vi.waitFor(() => expect(copies.at(-1)?.next).toBe(3), 30_000);
  expect(sum(held.map(({ bytes }) => bytes))).toBeLessThanOrEqual(64 * MIB);
  stuck = false;
  for (const { release } of held) release(0);
  await ended;
  expect(copies.filter(({ next }) => next !== 3)).toEqual([]);
});
