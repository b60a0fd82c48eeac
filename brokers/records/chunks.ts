import { sum } from "../../common/collections.ts";
import type { Chunk, KafkaBatch } from "../api/model/chunk.ts";
import { batchOf, codecOf, countOf, recordsOf } from "./batches.ts";
import { type KafkaRecord, keyAndValueIn } from "./records.ts";

/** One record of a chunk, whatever its format. The buffers are views, which last until the chunk is freed. */
export interface KeyedRecord {
  offset: number;
  key: Buffer | null;
  /** Null for a tombstone. */
  value: Buffer | null;
}

function keyed({ offset, body }: KafkaRecord): KeyedRecord {
  return { offset, ...keyAndValueIn(body) };
}

/** A chunk's records in order, a batch at a time, since a whole chunk can unpack to more than a pod's memory. */
export async function* recordsIn({ content }: Chunk): AsyncGenerator<KeyedRecord[]> {
  if (content.format === "queueRecords")
    yield content.records.map(({ offset, key, payload }) => ({ offset, key: key ?? null, value: payload }));
  else for (const batch of content.batches) yield (await recordsOf(batch)).map(keyed);
}

/**
 * The chunk with only the records that `keep` accepts, over the same offsets. `keep` sees each record once, in order.
 * The result shares memory with `chunk`, so free neither until both are no longer needed.
 */
export async function filterChunk(chunk: Chunk, keep: (record: KeyedRecord) => boolean): Promise<Chunk> {
  const { content } = chunk;
  if (content.format === "queueRecords") {
    const records = content.records.filter(({ offset, key, payload }) =>
      keep({ offset, key: key ?? null, value: payload }),
    );
    const bytes = sum(records.map(({ payload }) => payload.length));
    return { ...chunk, bytes, records: records.length, content: { ...content, records } };
  }
  const batches: KafkaBatch[] = [];
  for (const batch of content.batches) {
    const kept = (await recordsOf(batch)).filter((record) => keep(keyed(record)));
    if (kept.length === countOf(batch)) batches.push(batch);
    else if (kept.length > 0) batches.push(await batchOf(kept, codecOf(batch)));
  }
  const bytes = sum(batches.map((batch) => batch.bytes.length));
  return { ...chunk, bytes, records: sum(batches.map(countOf)), content: { ...content, batches } };
}
