// Helpers for a `KafkaBatch`: an encoded batch together with the source offsets of its records. It is never empty.
import { required } from "../../common/required.ts";
import type { KafkaBatch } from "../api/model/chunk.ts";
import type { Span } from "../api/model/offsets.ts";
import { Batch } from "./batch.ts";
import { decode } from "./decode.ts";
import { encodeRecords, type KafkaRecord } from "./records.ts";

export function countOf({ offsets }: KafkaBatch): number {
  let count = 0;
  for (const { from, to } of offsets) count += to - from;
  return count;
}

export function firstOffset({ offsets }: KafkaBatch): number {
  return required(offsets[0], "a batch's first offset").from;
}

export function nextOffset({ offsets }: KafkaBatch): number {
  return required(offsets.at(-1), "a batch's last offset").to;
}

export function codecOf({ bytes }: KafkaBatch): number {
  return new Batch(bytes).codec;
}

export function sizeOf(records: readonly KafkaRecord[]): number {
  return records.reduce((bytes, { body }) => bytes + body.length, 0);
}

/** Decodes the batch's records, and gives them their source offsets. */
export async function recordsOf(batch: KafkaBatch): Promise<KafkaRecord[]> {
  const records = await decode(new Batch(batch.bytes));
  let index = 0;
  for (const { from, to } of batch.offsets) {
    for (let offset = from; offset < to; offset++) (records[index++] as KafkaRecord).offset = offset;
  }
  return records;
}

/**
 * Encodes records as a new batch. This is the slow path, for a batch that has holes, is split, or must
 * change its codec or its kind of timestamp.
 */
export async function batchOf(records: readonly KafkaRecord[], codec: number): Promise<KafkaBatch> {
  const offsets: Span[] = [];
  for (const { offset } of records) {
    const last = offsets.at(-1);
    if (last?.to === offset) last.to++;
    else offsets.push({ from: offset, to: offset + 1 });
  }
  return { bytes: (await encodeRecords(records, codec)).bytes, offsets };
}

export async function halvesOf(batch: KafkaBatch): Promise<KafkaBatch[]> {
  const records = await recordsOf(batch);
  const middle = Math.ceil(records.length / 2);
  return Promise.all([records.slice(0, middle), records.slice(middle)].map((half) => batchOf(half, codecOf(batch))));
}
