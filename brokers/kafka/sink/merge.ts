// Merges small batches into larger ones. A partition may have only a few batches in flight, so over a long round trip
// the size of its batches decides how fast it is copied.
import type { KafkaBatch } from "../../api/model/chunk.ts";
import { codecOf, countOf } from "../../records/batches.ts";
import { joinBatches } from "../../records/join.ts";
import { CODEC } from "../../records/records.ts";

/** Merging costs a recompression, so it begins only when sending the batches singly would take longer than this. */
const MERGE_BEYOND_MS = 250;
/** Roughly how fast one core merges. */
const MERGED_BYTES_PER_MS = 32 * 1024;
/** When this many batches below this size are waiting, merging them is less work than sending them, on any path. */
const TINY = { bytes: 2048, waiting: 32 };
export const MERGED_BYTES = 512 * 1024;
export const MERGED_RECORDS = 10_000;
/** Uncompressed batches need no recompression, so those below this size are merged once this much of them is waiting. */
const UNCOMPRESSED = { bytes: 64 * 1024, waitingBytes: 128 * 1024 };

/** What sending to the target costs. */
export interface Path {
  /** The least time that each further batch adds to a partition's copy. */
  msPerBatch: number;
  /** How many partitions are sending at once. One core merges for them all. */
  partitions: number;
}

export interface Mergeable extends KafkaBatch {
  /** Set once the batch has been sent, or split from one that was refused. Such a batch is never merged. */
  settled?: boolean;
  /** Set if merging made the batch. Its memory is then no chunk's, and is freed once the batch is stored. */
  merged?: true;
}

/** Whether to merge the batch with those that follow it. `waiting` counts them, and the batch itself. */
export function shouldMerge(batch: KafkaBatch, waiting: number, path: Path): boolean {
  const { length } = batch.bytes;
  const isBacklog = length < UNCOMPRESSED.bytes && waiting * length > UNCOMPRESSED.waitingBytes;
  return (isBacklog && codecOf(batch) === CODEC.none) || mergingPays(length, waiting, path);
}

/** Whether merging would get `waiting` batches of `bytes` each to the target sooner. */
export function mergingPays(bytes: number, waiting: number, path: Path): boolean {
  if (bytes < TINY.bytes && waiting > TINY.waiting) return true;
  const mergingMs = (path.partitions * bytes) / MERGED_BYTES_PER_MS;
  return waiting * path.msPerBatch > MERGE_BEYOND_MS && mergingMs < path.msPerBatch;
}

/** Replaces the batch at `index`, and as many of the following batches as fit in `maxBytes`, with one batch. */
export async function mergeAt(batches: Mergeable[], index: number, maxBytes: number): Promise<void> {
  const codec = codecOf(batches[index] as KafkaBatch);
  let [end, bytes, count] = [index, 0, 0];
  for (let batch = batches[end]; batch; batch = batches[++end]) {
    bytes += batch.bytes.length;
    count += countOf(batch);
    if (bytes > maxBytes || count > MERGED_RECORDS || codecOf(batch) !== codec || batch.settled) break;
  }
  if (end - index < 2) return;
  const { batch, taken } = await joinBatches(batches.slice(index, end), codec);
  // A batch that cannot be joined is sent unchanged, for the target to judge.
  if (batch) batches.splice(index, taken, { ...batch, merged: true });
}
