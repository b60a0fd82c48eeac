import { sum } from "../../../common/collections.ts";
import type { Arrival } from "../../api/model/chunk.ts";
import { type Chunk, contentOf, type Format, type KafkaBatch, type QueueRecord } from "../../api/model/chunk.ts";
import type { Span } from "../../api/model/offsets.ts";
import { Batch, splitBatches, UNNUMBERED } from "../../records/batch.ts";
import { batchOf, codecOf, countOf, firstOffset, nextOffset, recordsOf } from "../../records/batches.ts";
import type { Piece } from "./segment.ts";

export interface BlockBytes {
  from: number;
  bytes: Buffer;
}

type Taken = Pick<Chunk, "next" | "bytes" | "records" | "content">;

/** How the records of one format are laid out in a segment's blocks. */
interface RecordCodec {
  /** Encodes the chunk's records from the source offset `from` on. */
  pieces(chunk: Chunk, from: number, arrivalOf?: (offset: number) => Arrival | undefined): Promise<Piece[]>;
  /** Decodes the first records of `span`: at most `maxBytes`, but at least one piece. */
  take(blocks: BlockBytes[], span: Span, maxBytes: number): Promise<Taken>;
  /** The timestamps of the block's records, in order. */
  timestamps(block: BlockBytes): Promise<number[]>;
}

/** The byte positions of the fields in front of a queue record's key and payload. */
const RECORD = { flags: 0, timestamp: 1, keyLength: 9, payloadLength: 13, bytes: 17 };
const FLAGS = { json: 1, key: 2 };

const queue: RecordCodec = {
  pieces: async (chunk, from) =>
    contentOf(chunk, "queueRecords")
      .records.filter(({ offset }) => offset >= from)
      .map(queuePiece),

  async take(blocks, { from, to }, maxBytes) {
    const sizeOf = ({ key, payload }: QueueRecord): number => (key?.length ?? 0) + payload.length;
    const wanted = blocks.flatMap(queueRecordsIn).filter(({ offset }) => offset >= from && offset < to);
    const records = within(wanted, sizeOf, maxBytes);
    const content = { format: "queueRecords", records } as const;
    return { next: from + records.length, bytes: sum(records.map(sizeOf)), records: records.length, content };
  },

  timestamps: async (block) => queueRecordsIn(block).map(({ timestampMs }) => timestampMs),
};

const kafka: RecordCodec = {
  async pieces(chunk, from, arrivalOf) {
    const wanted = contentOf(chunk, "kafkaBatches").batches.filter((batch) => nextOffset(batch) > from);
    const batches = await trimTo(wanted, { from, to: chunk.next });
    return batches.map((batch) => ({ ...kafkaPiece(batch), arrival: arrivalOf?.(firstOffset(batch)) }));
  },

  async take(blocks, { from, to }, maxBytes) {
    const sizeOf = ({ bytes }: KafkaBatch): number => bytes.length;
    const wanted = blocks.flatMap(batchesIn).filter((batch) => nextOffset(batch) > from && firstOffset(batch) < to);
    const batches = await trimTo(within(wanted, sizeOf, maxBytes), { from, to });
    const records = sum(batches.map(countOf));
    const content = { format: "kafkaBatches", batches } as const;
    return { next: from + records, bytes: sum(batches.map(sizeOf)), records, content };
  },

  async timestamps(block) {
    const byBatch: number[][] = [];
    for (const batch of batchesIn(block)) byBatch.push((await recordsOf(batch)).map((it) => Number(it.timestamp)));
    return byBatch.flat();
  },
};

export const RECORD_CODECS: Record<Format, RecordCodec> = { queueRecords: queue, kafkaBatches: kafka };

export function emptyChunk(format: Format, from: number, next: number): Chunk {
  const content = format === "kafkaBatches" ? { format, batches: [] } : { format, records: [] };
  return { from, next, bytes: 0, records: 0, dropped: 0, content };
}

/** The first of `items` that fit in `maxBytes`, and at least one. */
export function within<T>(items: T[], sizeOf: (item: T) => number, maxBytes: number): T[] {
  let bytes = 0;
  const over = items.findIndex((item) => {
    bytes += sizeOf(item);
    return bytes > maxBytes;
  });
  return over < 0 ? items : items.slice(0, Math.max(1, over));
}

function queuePiece({ key, payload, json, timestampMs }: QueueRecord): Piece {
  const head = Buffer.allocUnsafe(RECORD.bytes);
  const wholeMs = Math.trunc(timestampMs);
  head.writeUInt8((json ? FLAGS.json : 0) | (key ? FLAGS.key : 0), RECORD.flags);
  head.writeBigInt64BE(BigInt(wholeMs), RECORD.timestamp);
  head.writeUInt32BE(key?.length ?? 0, RECORD.keyLength);
  head.writeUInt32BE(payload.length, RECORD.payloadLength);
  const parts = key ? [head, key, payload] : [head, payload];
  const bytes = sum(parts.map(({ length }) => length));
  return { parts, bytes, records: 1, firstTimestampMs: wholeMs, maxTimestampMs: wholeMs };
}

function queueRecordsIn({ from, bytes }: BlockBytes): QueueRecord[] {
  const records: QueueRecord[] = [];
  for (let at = 0; at < bytes.length; ) {
    const flags = bytes.readUInt8(at + RECORD.flags);
    const payloadAt = at + RECORD.bytes + bytes.readUInt32BE(at + RECORD.keyLength);
    const end = payloadAt + bytes.readUInt32BE(at + RECORD.payloadLength);
    records.push({
      offset: from + records.length,
      key: flags & FLAGS.key ? bytes.subarray(at + RECORD.bytes, payloadAt) : undefined,
      payload: bytes.subarray(payloadAt, end),
      json: (flags & FLAGS.json) !== 0,
      timestampMs: Number(bytes.readBigInt64BE(at + RECORD.timestamp)),
    });
    at = end;
  }
  return records;
}

/** Only the batch's header changes: it loses its producer id and its transaction, as in any copy. */
function kafkaPiece(source: KafkaBatch): Piece {
  const batch = new Batch(source.bytes);
  return {
    parts: [batch.ready(UNNUMBERED)],
    bytes: source.bytes.length,
    records: batch.count,
    firstTimestampMs: Number(batch.baseTimestamp),
    maxTimestampMs: Number(batch.maxTimestamp),
  };
}

function batchesIn({ from, bytes }: BlockBytes): KafkaBatch[] {
  let next = from;
  return splitBatches(bytes).map((batch) => {
    next += batch.count;
    return { bytes: batch.bytes, offsets: [{ from: next - batch.count, to: next }] };
  });
}

/** Trims the batches to the span. Only a batch that reaches outside the span is encoded again. */
async function trimTo(batches: KafkaBatch[], { from, to }: Span): Promise<KafkaBatch[]> {
  const trimmed: KafkaBatch[] = [];
  for (const batch of batches) {
    if (firstOffset(batch) >= from && nextOffset(batch) <= to) trimmed.push(batch);
    else {
      const inside = (await recordsOf(batch)).filter(({ offset }) => offset >= from && offset < to);
      trimmed.push(await batchOf(inside, codecOf(batch)));
    }
  }
  return trimmed;
}
