import type { Chunk, QueueRecord } from "../../brokers/api/model/chunk.ts";
import type { PartitionId } from "../../brokers/api/model/offsets.ts";
import type { PositionSyncStart } from "../../brokers/api/pipe/position-sync.ts";
import type { OnRefusal, SinkOptions, Writing } from "../../brokers/api/pipe/sink.ts";
import type { Consumed, Source } from "../../brokers/api/pipe/source.ts";
import { sum } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";

export const MIB = 1024 * 1024;

export function sinkOptions(options: Partial<SinkOptions> = {}): SinkOptions {
  return { partitions: 3, lanes: 1, maxInFlight: 16, compression: "none", onTrouble: () => {}, ...options };
}

/** A writer's first work on an empty partition. */
export function firstWriting(topic: string): Writing {
  return { writer: topic, origin: { topic, id: topic, compacted: false }, from: 0, after: 0, driverState: undefined };
}

/** The start of a position syncer that has checked nothing yet, for a copy that resumes at `next`. */
export function syncerStart(partition: PartitionId, next = 0): PositionSyncStart {
  const standby = { checked: 0, unreplicated: [], expired: 0 };
  return {
    partitions: { [partition]: { next, standby } },
    sourceStartOffsets: {},
    targetStartOffsets: {},
    driverState: undefined,
  };
}

/** Undefined while it is not known. */
export async function consumedOf(source: Source): Promise<Consumed | undefined> {
  const consumed = await source.consumed();
  return consumed === "soon" ? undefined : consumed.value;
}

export const neverRefused: OnRefusal = ({ offset, reason }) => Promise.reject(new Error(`${reason} at ${offset}`));

/** A chunk of JSON records from offset 0. */
export function chunkOf(values: unknown[], key: (offset: number) => string | undefined = () => undefined): Chunk {
  const records = values.map((value, offset): QueueRecord => {
    const name = key(offset);
    return {
      offset,
      key: name ? Buffer.from(name) : undefined,
      payload: Buffer.from(JSON.stringify(value)),
      json: true,
      timestampMs: 0,
    };
  });
  const bytes = sum(records.map(({ payload }) => payload.length));
  const content = { format: "queueRecords", records } as const;
  return { from: 0, next: records.length, bytes, records: records.length, dropped: 0, content };
}

/** A partition's first `count` offsets, waiting for them to become visible. */
export async function readChunks(source: Source, partition: PartitionId, count: number, bytes = 8 * MIB) {
  const chunks: Chunk[] = [];
  await waitFor(`${count} records in ${partition}`, async () => {
    for (let from = chunks.at(-1)?.next ?? 0; from < count; ) {
      const chunk = await source.read(partition, from, { to: count, bytes });
      if (chunk.next === from) return false;
      chunks.push(chunk);
      from = chunk.next;
    }
    return true;
  });
  return chunks;
}
