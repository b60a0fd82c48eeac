import { setImmediate as tick } from "node:timers/promises";
import { pino } from "pino";
import { expect, test } from "vitest";
import type { Chunk } from "../../brokers/api/model/chunk.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { range } from "../../common/collections.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import { PartitionCopy } from "../../replicator/copy/copy.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { Run } from "../../replicator/run/run.ts";
import { firstWriting } from "../support/copying.ts";

const MIB = 1024 * 1024;

/** Copies `chunks` chunks of each partition into a sink that stores nothing until it is flushed. */
async function gather(partitions: number, chunks: number, bytes: number) {
  const record = { settings: { skip: [], replicas: 1 } } as unknown as LinkRecord;
  const run = new Run(record, partitions, pino({ enabled: false }), new ReplicatorMetrics("test/link"));
  const seen = { segments: 0, reads: 0, heldBytes: 0, mostBytes: 0 };
  const source = {
    async read(_, from): Promise<Chunk> {
      seen.reads++;
      await tick();
      return { from, next: from + 1, bytes, records: 1, dropped: 0, content: { format: "queueRecords", records: [] } };
    },
  } as Source;
  const copies = range(0, partitions).map((index) => {
    const held: ((alreadyCopied: number) => void)[] = [];
    const sink = {
      open: () => ({ driverState: () => undefined }),
      chunksAhead: () => 1000,
      write() {
        seen.heldBytes += bytes;
        seen.mostBytes = Math.max(seen.mostBytes, seen.heldBytes);
        return new Promise<number>((stored) => held.push(stored));
      },
      gathering: {
        seconds: 10,
        flush() {
          seen.segments += Number(held.length > 0);
          seen.heldBytes -= held.length * bytes;
          for (const stored of held.splice(0)) stored(0);
        },
      },
    } as unknown as Sink;
    const id = `orders/${index}`;
    const route = { source, sink, partition: id, into: id, to: chunks, writing: firstWriting("orders") };
    return new PartitionCopy(run, { ...route, readSide: "source" }, { next: 0, copied: 0, dropped: 0, skipped: 0 });
  });
  await Promise.all(copies.map((copy) => copy.run()));
  return { ...seen, copied: copies.map((copy) => copy.cursor().copied) };
}

test("a trickle over many partitions is gathered into one segment each", async () => {
  expect(await gather(64, 20, 2048)).toMatchObject({ segments: 64, copied: Array(64).fill(20) });
});

test("a backlog is flushed within the budget, and no chunk is read twice", async () => {
  const { mostBytes, reads, copied } = await gather(64, 20, MIB / 2);
  expect([reads, copied]).toEqual([64 * 20, Array(64).fill(20)]);
  expect(mostBytes).toBeLessThanOrEqual(65 * MIB);
});
