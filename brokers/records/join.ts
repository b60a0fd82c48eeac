// Joins batches into one. Only the few bytes that begin each record are written anew, and no object is made for a
// record, because a producer that does not linger sends hundreds of thousands of batches that all need joining.
import type { KafkaBatch } from "../api/model/chunk.ts";
import { Batch } from "./batch.ts";
import { appendBlock, beginFrame, endFrame, loneBlockIn } from "./codecs/lz4-splice.ts";
import { MAX_UNPACKED_BYTES, unpackerOf } from "./decode.ts";
import { free } from "./memory.ts";
import { MAX_HEAD_BYTES, RecordHeads } from "./record-heads.ts";
import { CODEC, packerOf } from "./records.ts";

/** Where every join is put together, without a pause. Only the pages that have been written take up memory. */
const SCRATCH = Buffer.allocUnsafeSlow(8 * 1024 * 1024);

export interface Joined {
  /** Its bytes share no memory with the batches that were joined. Undefined if fewer than two could be. */
  batch: KafkaBatch | undefined;
  /** How many of the leading batches could be joined. The next is malformed, or unpacks to too much. */
  taken: number;
}

/** Joins as many of the leading batches as it can. All must have this codec. */
export async function joinBatches(batches: readonly KafkaBatch[], codec: number): Promise<Joined> {
  const spliced = codec === CODEC.lz4 ? spliceLz4(batches) : undefined;
  if (spliced) return { batch: spliced, taken: batches.length };

  const [unpack, pack] = [await unpackerOf(codec), await packerOf(codec)];
  const heads = new RecordHeads();
  let [taken, length] = [0, 0];
  try {
    for (const batch of batches) {
      const records = unpack(new Batch(batch.bytes).payload, MAX_UNPACKED_BYTES);
      length = appendRecords(batch, records, heads, length);
      taken++;
    }
  } catch {
    // `heads` has counted a part of the failed batch, so the batches before it are joined afresh.
    return taken > 1 ? joinBatches(batches.slice(0, taken), codec) : { batch: undefined, taken };
  }
  if (taken < 2) return { batch: undefined, taken };
  const payload = pack(SCRATCH.subarray(0, length));
  const batch = batchAround(payload, codec, heads, batches);
  if (codec !== CODEC.none) free(payload);
  return { batch, taken };
}

/** Appends a batch's unpacked records to the `length` bytes in `SCRATCH`, and returns the new length. */
function appendRecords({ bytes }: KafkaBatch, records: Buffer, heads: RecordHeads, length: number): number {
  const batch = new Batch(bytes);
  const { count } = batch;
  // A copy within one buffer is the quickest, so the records are first put beyond where their new heads could reach.
  const staged = length + count * MAX_HEAD_BYTES;
  if (count < 0 || staged + records.length > SCRATCH.length) throw new RangeError("There is no room.");
  SCRATCH.set(records, staged);
  let [from, at] = [0, length];
  for (let index = 0; index < count; index++) {
    heads.read(batch, index, records, from);
    from = heads.recordEnd;
    if (from > records.length) throw new RangeError("A record is cut short.");
    at = heads.write(SCRATCH, at);
    SCRATCH.copyWithin(at, staged + heads.bodyStart, staged + from);
    at += from - heads.bodyStart;
  }
  if (from !== records.length) throw new RangeError("The count is wrong.");
  return at;
}

/**
 * Joins LZ4 batches of one record each without unpacking them: each record stays the block that its producer made,
 * with a new head. Undefined unless every batch allows that.
 */
function spliceLz4(batches: readonly KafkaBatch[]): KafkaBatch | undefined {
  const heads = new RecordHeads();
  const head = Buffer.allocUnsafe(MAX_HEAD_BYTES);
  let [at, unpackedBytes] = [beginFrame(SCRATCH), 0];
  try {
    for (const { bytes } of batches) {
      const batch = new Batch(bytes);
      const block = batch.count === 1 ? loneBlockIn(bytes, Batch.HEADER_BYTES) : undefined;
      if (!block || at + bytes.length > SCRATCH.length) return undefined;
      // The joined batch must stay small enough to be decoded, as it is when a write is checked or a batch is split.
      unpackedBytes += block.unpackedBytes;
      if (unpackedBytes > SCRATCH.length) return undefined;
      heads.read(batch, 0, bytes, block.literalsStart);
      const oldHeadBytes = heads.bodyStart - block.literalsStart;
      const isOneRecord = heads.recordEnd - block.literalsStart === block.unpackedBytes;
      if (!isOneRecord || oldHeadBytes > block.replaceableBytes) return undefined;
      at = appendBlock(SCRATCH, at, block, oldHeadBytes, head, heads.write(head, 0));
    }
  } catch {
    return undefined;
  }
  return batchAround(SCRATCH.subarray(0, endFrame(SCRATCH, at)), CODEC.lz4, heads, batches);
}

function batchAround(payload: Buffer, codec: number, heads: RecordHeads, joined: readonly KafkaBatch[]): KafkaBatch {
  const offsets: KafkaBatch["offsets"] = [];
  for (const batch of joined) {
    for (const { from, to } of batch.offsets) {
      const last = offsets.at(-1);
      if (last?.to === from) last.to = to;
      else offsets.push({ from, to });
    }
  }
  return { bytes: Batch.of(payload, { codec, ...heads.summary() }).bytes, offsets };
}
