import type { KafkaBatch } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { PartitionId, Span } from "../../api/model/offsets.ts";
import type { Batch } from "../../records/batch.ts";
import { batchOf, sizeOf } from "../../records/batches.ts";
import { decode, MAX_RECORDS, MAX_UNPACKED_BYTES } from "../../records/decode.ts";
import type { Fetched } from "../client/fetcher.ts";
import { abortedBatches } from "./aborted.ts";

/** The batches to copy out of one fetch, and the source offset at which the next fetch begins. */
export interface Selection {
  batches: KafkaBatch[];
  next: number;
  /** The leader epoch of the last batch that was passed. */
  leaderEpoch: number | undefined;
  /** Set if compaction has removed any of the offsets that were passed. */
  gaps?: true;
}

/**
 * Selects what a `read_committed` consumer would get from a fetch within `span`, less the link's own writes. A batch
 * is passed on undecoded wherever it can be.
 */
export async function selectCommitted(
  id: PartitionId,
  { batches, aborted, highWatermark }: Fetched,
  span: Span,
  isOwnWrite: (producerId: bigint) => boolean,
): Promise<Selection> {
  const selection: Selection = { batches: [], next: span.from, leaderEpoch: undefined };
  const isAborted = abortedBatches(aborted);
  const decoded = { bytes: 0, records: 0 };
  let passed = 0;
  for (const batch of batches) {
    const flaw = batch.flaw() ?? misplacement(batch, passed, Math.max(selection.next, highWatermark));
    // The sound batches before a flawed one are copied first. The next fetch begins at the flaw, and reports it.
    if (flaw && selection.next > span.from) break;
    if (flaw) throw new BrokerError("refused", `The batch at offset ${span.from} of ${id} ${flaw}.`);
    if (batch.offset > selection.next || batch.count < batch.next - batch.offset) selection.gaps = true;
    if (batch.offset >= span.to) return { ...selection, next: span.to };
    passed = batch.next;

    const unwanted = isAborted(batch) || batch.is("control") || isOwnWrite(batch.producerId);
    if (!unwanted && batch.count > 0) {
      const kept = asItIs(batch, span) ?? (await encodedAgain(batch, span, decoded));
      if (kept) selection.batches.push(kept);
    }
    selection.next = Math.max(selection.next, Math.min(span.to, batch.next));
    selection.leaderEpoch = batch.leaderEpoch;
    // A small fetch can unpack to a great deal, so decoding stops at a limit. The rest is fetched again.
    if (selection.next > span.from && (decoded.bytes > MAX_UNPACKED_BYTES || decoded.records > MAX_RECORDS)) break;
  }
  return selection;
}

/** No checksum covers a batch's offset, and a wrong one would move the checkpoint past records that were not copied. */
function misplacement({ offset, next, count }: Batch, least: number, most: number): string | undefined {
  const fits = offset >= least && offset <= most && Number.isSafeInteger(next) && count >= 0 && count <= next - offset;
  return fits ? undefined : "has impossible offsets";
}

/**
 * The batch unchanged, if it can be sent so. A broker takes no batch with holes, and a batch with an append time
 * still contains its producer's timestamps, which the target would show instead.
 */
function asItIs(batch: Batch, { from, to }: Span): KafkaBatch | undefined {
  const { offset, next } = batch;
  const fits = offset >= from && next <= to && next - offset === batch.count && !batch.is("appendTime");
  return fits ? { bytes: batch.bytes, offsets: [{ from: offset, to: next }] } : undefined;
}

async function encodedAgain(
  batch: Batch,
  { from, to }: Span,
  decoded: { bytes: number; records: number },
): Promise<KafkaBatch | undefined> {
  const all = await decode(batch);
  decoded.bytes += sizeOf(all);
  decoded.records += all.length;
  const records = all.filter((record) => record.offset >= from && record.offset < to);
  return records.length > 0 ? batchOf(records, batch.codec) : undefined;
}
