// Record batches of format 2. This shares no code with brokers/records, so that each checks the other.
import { crc32c } from "@node-rs/crc32";
import { compressionsAlgorithms } from "@platformatic/kafka";
import { decompress as unzstd } from "fzstd";
import { required } from "../../../common/required.ts";
import { Refusal } from "../refusal.ts";

export const CODECS = ["uncompressed", "gzip", "snappy", "lz4", "zstd"] as const;
export type Codec = (typeof CODECS)[number];

export const NO_PRODUCER = -1n;
const HEADER_BYTES = 61;
/** The checksum covers everything from here on. */
const ATTRIBUTES_AT = 21;
const FLAG = { appendTime: 8, transactional: 16, control: 32, deleteHorizon: 64 };

export interface LogRecord {
  offset: number;
  timestampMs: number;
  key: Buffer | null;
  value: Buffer | null;
  /** As they are encoded, with their count. */
  headers: Buffer;
}

export const NO_HEADERS = Buffer.from([0]);

export interface Batch {
  offset: number;
  /** The offset after the batch, which compaction does not change. */
  next: number;
  leaderEpoch: number;
  codec: Codec;
  hasAppendTime: boolean;
  isTransactional: boolean;
  isControl: boolean;
  /** When the cleaner may remove the batch's tombstones or its marker. It is stored in place of the first timestamp. */
  deleteHorizonMs: number | undefined;
  maxTimestampMs: number;
  producerId: bigint;
  producerEpoch: number;
  sequence: number;
  records: LogRecord[];
}

export interface StoredBatch extends Batch {
  bytes: Buffer;
}

/** A batch as a producer makes it, with offsets from 0. */
export function newBatch(records: Omit<LogRecord, "offset">[], header: Partial<Batch> = {}): StoredBatch {
  return encodeBatch({
    offset: 0,
    next: records.length,
    leaderEpoch: -1,
    codec: "uncompressed",
    hasAppendTime: false,
    isTransactional: false,
    isControl: false,
    deleteHorizonMs: undefined,
    maxTimestampMs: latestIn(records),
    producerId: NO_PRODUCER,
    producerEpoch: -1,
    sequence: -1,
    records: records.map((record, offset) => ({ ...record, offset })),
    ...header,
  });
}

export function latestIn(records: readonly { timestampMs: number }[]): number {
  return records.reduce((latest, { timestampMs }) => Math.max(latest, timestampMs), -1);
}

/** Gives a producer's batch its place in a log. The checksum does not cover these fields. */
export function placed(batch: StoredBatch, offset: number, leaderEpoch: number): StoredBatch {
  const bytes = Buffer.from(batch.bytes);
  bytes.writeBigInt64BE(BigInt(offset), 0);
  bytes.writeInt32BE(leaderEpoch, 12);
  const records = batch.records.map((record) => ({ ...record, offset: offset + record.offset }));
  return { ...batch, bytes, records, offset, next: offset + batch.next, leaderEpoch };
}

/** There is no zstd compressor that works at once on Node 20, so a zstd batch that is rewritten loses its codec. */
export function encodeBatch(batch: Batch): StoredBatch {
  const { offset, records, deleteHorizonMs } = batch;
  const codec = batch.codec === "zstd" || records.length === 0 ? "uncompressed" : batch.codec;
  const baseTimestampMs = deleteHorizonMs ?? records[0]?.timestampMs ?? -1;
  const plain = Buffer.concat(
    records.flatMap((it) => {
      const deltas = [varint(it.timestampMs - baseTimestampMs), varint(it.offset - offset)];
      const body = Buffer.concat([Buffer.alloc(1), ...deltas, ...sized(it.key), ...sized(it.value), it.headers]);
      return [varint(body.length), body];
    }),
  );
  const payload = codec === "uncompressed" ? plain : compressionsAlgorithms[codec].compressSync(plain);
  const attributes =
    CODECS.indexOf(codec) |
    (batch.hasAppendTime ? FLAG.appendTime : 0) |
    (batch.isTransactional ? FLAG.transactional : 0) |
    (batch.isControl ? FLAG.control : 0) |
    (deleteHorizonMs === undefined ? 0 : FLAG.deleteHorizon);

  const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES), payload]);
  let at = bytes.writeBigInt64BE(BigInt(offset));
  at = bytes.writeInt32BE(bytes.length - at - 4, at);
  at = bytes.writeInt32BE(batch.leaderEpoch, at);
  const checksumAt = bytes.writeInt8(2, at);
  at = bytes.writeInt16BE(attributes, ATTRIBUTES_AT);
  at = bytes.writeInt32BE(batch.next - offset - 1, at);
  at = bytes.writeBigInt64BE(BigInt(baseTimestampMs), at);
  at = bytes.writeBigInt64BE(BigInt(batch.maxTimestampMs), at);
  at = bytes.writeBigInt64BE(batch.producerId, at);
  at = bytes.writeInt16BE(batch.producerEpoch, at);
  at = bytes.writeInt32BE(batch.sequence, at);
  bytes.writeInt32BE(records.length, at);
  bytes.writeUInt32BE(crc32c(bytes.subarray(ATTRIBUTES_AT)), checksumAt);
  return { ...batch, codec, bytes };
}

/** Refuses bytes that are not exactly one sound batch. */
export function parseBatch(bytes: Buffer): StoredBatch {
  const isWhole = bytes.length >= HEADER_BYTES && bytes.readInt32BE(8) === bytes.length - 12;
  if (!isWhole || bytes.readUInt32BE(17) !== crc32c(bytes.subarray(ATTRIBUTES_AT)))
    throw new Refusal("CORRUPT_MESSAGE");
  const attributes = bytes.readInt16BE(ATTRIBUTES_AT);
  const codec = required(CODECS[attributes & 7], "a batch's codec");
  const [offset, baseTimestampMs] = [Number(bytes.readBigInt64BE(0)), Number(bytes.readBigInt64BE(27))];
  const records = parseRecords(unpack(codec, bytes.subarray(HEADER_BYTES)), offset, baseTimestampMs);
  if (records.length !== bytes.readInt32BE(57)) throw new Refusal("INVALID_RECORD", "The record count is wrong.");
  return {
    bytes,
    records,
    codec,
    offset,
    next: offset + bytes.readInt32BE(23) + 1,
    leaderEpoch: bytes.readInt32BE(12),
    hasAppendTime: (attributes & FLAG.appendTime) !== 0,
    isTransactional: (attributes & FLAG.transactional) !== 0,
    isControl: (attributes & FLAG.control) !== 0,
    deleteHorizonMs: attributes & FLAG.deleteHorizon ? baseTimestampMs : undefined,
    maxTimestampMs: Number(bytes.readBigInt64BE(35)),
    producerId: bytes.readBigInt64BE(43),
    producerEpoch: bytes.readInt16BE(51),
    sequence: bytes.readInt32BE(53),
  };
}

function unpack(codec: Codec, payload: Buffer): Buffer {
  if (codec === "uncompressed") return payload;
  return codec === "zstd" ? Buffer.from(unzstd(payload)) : compressionsAlgorithms[codec].decompressSync(payload);
}

function parseRecords(bytes: Buffer, baseOffset: number, baseTimestampMs: number): LogRecord[] {
  let at = 0;
  const number = (): number => {
    let zigzag = 0;
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
      byte = bytes.readUInt8(at++);
      zigzag += (byte & 127) * weight;
    }
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  };
  const field = (): Buffer | null => {
    const length = number();
    if (length < 0) return null;
    at += length;
    return bytes.subarray(at - length, at);
  };
  const records: LogRecord[] = [];
  while (at < bytes.length) {
    const end = number() + at;
    // A record's attributes are unused.
    at++;
    const [timestampMs, offset, key, value] = [baseTimestampMs + number(), baseOffset + number(), field(), field()];
    records.push({ offset, timestampMs, key, value, headers: bytes.subarray(at, end) });
    at = end;
  }
  return records;
}

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return Buffer.from([...bytes, rest]);
}

function sized(bytes: Buffer | null): Buffer[] {
  return bytes ? [varint(bytes.length), bytes] : [varint(-1)];
}
