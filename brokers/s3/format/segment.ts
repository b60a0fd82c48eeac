import { crc32c } from "@node-rs/crc32";
import { sum } from "../../../common/collections.ts";
import type { Arrival, Format } from "../../api/model/chunk.ts";
import { areTogether, latestKnown, spanning } from "./arrivals.ts";
import { newerObject, type Ref } from "./documents.ts";

const MAGIC = "USEG";
/** Version 2 added the arrival times of each block's records. */
const VERSION = 2;
const RECORD_FORMATS: Record<Format, number> = { kafkaBatches: 1, queueRecords: 2 };
/** Byte positions in the header, and in each entry of the index that follows it. */
const HEADER = { version: 4, records: 6, from: 8, blocks: 16, bytes: 20 };
const ENTRY = { length: 0, records: 4, maxTimestamp: 8, crc: 16, arrivedAfter: 20, arrivedBy: 28, bytes: 36 };
const VERSION_1_ENTRY_BYTES = 20;
/** Stored in place of a time that is not known. */
const UNKNOWN = 0;
const CRC_BYTES = 4;
/**
 * The usual size of a block. Each block has its own checksum, so that a reader never needs a whole segment in memory.
 */
export const BLOCK_BYTES = 64 * 1024;

/** The unit that is never split between blocks: a Kafka batch, or a queue's record. */
export interface Piece {
  parts: Buffer[];
  bytes: number;
  records: number;
  firstTimestampMs: number;
  maxTimestampMs: number;
  /** By the store's clock. Absent where the records' timestamps are the broker's own. */
  arrival?: Arrival | undefined;
}

export interface Block {
  from: number;
  next: number;
  /** The block's byte position in the segment. */
  at: number;
  bytes: number;
  maxTimestampMs: number;
  crc: number;
  /** If no arrival time was stored, this says only that the records arrived before the upload. */
  arrival: Arrival;
}

export interface Segment {
  bytes: Buffer;
  ref: Omit<Ref, "id" | "storedAtMs">;
}

export function encodeSegment(format: Format, from: number, pieces: readonly Piece[]): Segment {
  const blocks = inBlocks(pieces);
  const headBytes = HEADER.bytes + blocks.length * ENTRY.bytes + CRC_BYTES;
  const bytes = Buffer.alloc(headBytes + sum(pieces.map((piece) => piece.bytes)));
  bytes.write(MAGIC, "latin1");
  bytes.writeUInt16BE(VERSION, HEADER.version);
  bytes.writeUInt16BE(RECORD_FORMATS[format], HEADER.records);
  bytes.writeBigUInt64BE(BigInt(from), HEADER.from);
  bytes.writeUInt32BE(blocks.length, HEADER.blocks);
  let at = headBytes;
  for (const [index, block] of blocks.entries()) {
    const [entry, start] = [bytes.subarray(HEADER.bytes + index * ENTRY.bytes), at];
    for (const { parts } of block) for (const part of parts) at += part.copy(bytes, at);
    entry.writeUInt32BE(at - start, ENTRY.length);
    entry.writeUInt32BE(recordsIn(block), ENTRY.records);
    entry.writeBigInt64BE(BigInt(latestOf(block)), ENTRY.maxTimestamp);
    entry.writeUInt32BE(crc32c(bytes.subarray(start, at)), ENTRY.crc);
    const arrival = arrivalOf(block);
    entry.writeBigInt64BE(BigInt(arrival?.afterMs ?? UNKNOWN), ENTRY.arrivedAfter);
    entry.writeBigInt64BE(BigInt(arrival?.byMs ?? UNKNOWN), ENTRY.arrivedBy);
  }
  bytes.writeUInt32BE(crc32c(bytes.subarray(0, headBytes - CRC_BYTES)), headBytes - CRC_BYTES);
  const ref = {
    level: 0,
    from,
    next: from + recordsIn(pieces),
    bytes: bytes.length,
    crc: crc32c(bytes.subarray(0, headBytes)),
    headBytes,
    firstTimestampMs: pieces[0]?.firstTimestampMs ?? 0,
    maxTimestampMs: latestOf(pieces),
    arrivedAfterMs: latestKnown(blocks.map((block) => arrivalOf(block)?.afterMs)),
  };
  return { bytes, ref };
}

/** The segment's blocks, or undefined if the head is damaged or is not the one that `ref` names. */
export function decodeHead(head: Buffer, ref: Ref, format: Format, url: string): Block[] | undefined {
  if (head.length !== ref.headBytes || head.length < HEADER.bytes || crc32c(head) !== ref.crc) return undefined;
  const version = head.readUInt16BE(HEADER.version);
  if (version > VERSION) throw newerObject(url, version, VERSION);
  const entryBytes = version === 1 ? VERSION_1_ENTRY_BYTES : ENTRY.bytes;
  const count = head.readUInt32BE(HEADER.blocks);
  if (head.length !== HEADER.bytes + count * entryBytes + CRC_BYTES) return undefined;
  if (head.readUInt16BE(HEADER.records) !== RECORD_FORMATS[format]) return undefined;
  const blocks: Block[] = [];
  let [from, at] = [Number(head.readBigUInt64BE(HEADER.from)), head.length];
  for (let index = 0; index < count; index++) {
    const entry = head.subarray(HEADER.bytes + index * entryBytes);
    const [bytes, next] = [entry.readUInt32BE(ENTRY.length), from + entry.readUInt32BE(ENTRY.records)];
    const maxTimestampMs = Number(entry.readBigInt64BE(ENTRY.maxTimestamp));
    const timeAt = (position: number): number | undefined =>
      version === 1 ? undefined : Number(entry.readBigInt64BE(position)) || undefined;
    const arrival = { afterMs: timeAt(ENTRY.arrivedAfter), byMs: timeAt(ENTRY.arrivedBy) ?? ref.storedAtMs };
    blocks.push({ from, next, at, bytes, maxTimestampMs, crc: entry.readUInt32BE(ENTRY.crc), arrival });
    [from, at] = [next, at + bytes];
  }
  return blocks[0]?.from === ref.from && from === ref.next && at === ref.bytes ? blocks : undefined;
}

export function isSound(block: Block, bytes: Buffer): boolean {
  return bytes.length === block.bytes && crc32c(bytes) === block.crc;
}

function inBlocks(pieces: readonly Piece[]): Piece[][] {
  const blocks: Piece[][] = [];
  let bytesLeft = 0;
  for (const piece of pieces) {
    if (piece.bytes > bytesLeft || !areTogether(blocks.at(-1)?.[0]?.arrival, piece.arrival)) {
      blocks.push([]);
      bytesLeft = BLOCK_BYTES;
    }
    blocks.at(-1)?.push(piece);
    bytesLeft -= piece.bytes;
  }
  return blocks;
}

function arrivalOf(block: readonly Piece[]): Arrival | undefined {
  return spanning(block[0]?.arrival, block.at(-1)?.arrival);
}

function recordsIn(pieces: readonly Piece[]): number {
  return sum(pieces.map(({ records }) => records));
}

/** The latest timestamp, capped: a producer can give any, and the greatest would overflow 64 bits once rounded. */
function latestOf(pieces: readonly Piece[]): number {
  const latest = pieces.reduce((most, { maxTimestampMs }) => Math.max(most, maxTimestampMs), -1);
  return Math.min(latest, Number.MAX_SAFE_INTEGER);
}
