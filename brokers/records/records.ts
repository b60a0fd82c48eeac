import { gzipSync } from "node:zlib";
import { compressionsAlgorithms, Writer } from "@platformatic/kafka";
import { Batch } from "./batch.ts";
import { loadPackZstd } from "./codecs/zstd.ts";
import { free } from "./memory.ts";
import { MAX_HEAD_BYTES } from "./record-heads.ts";
import { VarintReader, writeVarint } from "./varints.ts";

export const CODEC = { none: 0, gzip: 1, snappy: 2, lz4: 3, zstd: 4 };

const { snappy, lz4 } = compressionsAlgorithms;

type Pack = (bytes: Buffer) => Buffer;

/** By codec number. */
const PACK: Pack[] = [(bytes) => bytes, (bytes) => gzipSync(bytes), snappy.compressSync, lz4.compressSync];

export async function packerOf(codec: number): Promise<Pack> {
  return codec === CODEC.zstd ? loadPackZstd() : (PACK[codec] as Pack);
}

export interface KafkaRecord {
  offset: number;
  timestamp: bigint;
  /** The key, the value and the headers, as they are encoded. Copying never looks inside. */
  body: Buffer;
}

/** Encodes and compresses records as one batch, with consecutive offsets from 0. */
export async function encodeRecords(records: readonly Omit<KafkaRecord, "offset">[], codec: number): Promise<Batch> {
  const baseTimestamp = records[0]?.timestamp ?? 0n;
  let maxTimestamp = baseTimestamp;
  const head = Buffer.allocUnsafe(MAX_HEAD_BYTES);
  const bytes = Buffer.allocUnsafe(records.reduce((total, { body }) => total + MAX_HEAD_BYTES + body.length, 0));
  let at = 0;
  for (const [index, { timestamp, body }] of records.entries()) {
    if (timestamp > maxTimestamp) maxTimestamp = timestamp;
    head[0] = 0;
    const headBytes = writeVarint(head, writeVarint(head, 1, timestamp - baseTimestamp), index);
    at = writeVarint(bytes, at, headBytes + body.length);
    for (let from = 0; from < headBytes; from++) bytes[at++] = head[from] as number;
    bytes.set(body, at);
    at += body.length;
  }
  const payload = (await packerOf(codec))(bytes.subarray(0, at));
  const batch = Batch.of(payload, { codec, count: records.length, baseTimestamp, maxTimestamp });
  for (const spent of [payload, bytes]) free(spent);
  return batch;
}

/** Encodes a record's body, with no headers. A null value makes a tombstone. */
export function bodyOf(key: Buffer, value: Buffer | null): Buffer {
  return Writer.create().appendVarIntBytes(key).appendVarIntBytes(value).appendVarInt(0).buffer;
}

/** A record's key and value, as views into `body`. A null key or value is not the same as an empty one. */
export function keyAndValueIn(body: Buffer): { key: Buffer | null; value: Buffer | null } {
  const reader = new VarintReader(body);
  const field = (): Buffer | null => {
    const length = Number(reader.read());
    if (length < 0) return null;
    reader.at += length;
    return body.subarray(reader.at - length, reader.at);
  };
  return { key: field(), value: field() };
}

export function valueIn(body: Buffer): Buffer | null {
  return keyAndValueIn(body).value;
}
