import type { KafkaBatch } from "../../api/model/chunk.ts";
import { batchOf, codecOf, countOf, halvesOf, recordsOf } from "../../records/batches.ts";
import { free } from "../../records/memory.ts";
import { CODEC, keyAndValueIn } from "../../records/records.ts";
import { MERGED_BYTES, type Mergeable, mergeAt, type Path, shouldMerge } from "./merge.ts";

/** A size limit that was found is tried again after this long, since someone may have raised it. */
const FORGET_LIMIT_MS = 300_000;

interface SendPath extends Path {
  maxBytes: number;
}

/**
 * The batches of one partition that have not been stored yet, in source order, with those in flight first. They are
 * split, merged or recompressed to suit the target and the path. Most are sent exactly as they were fetched.
 */
export class PendingBatches {
  readonly batches: Mergeable[] = [];
  readonly #refusedCodecs = new Set<number>();
  #limit: { bytes: number; atMs: number } | undefined;

  /**
   * The batch at `index` if it can be sent unchanged, as most can. Otherwise undefined, and the caller uses `shape`.
   */
  asItIs(index: number, path: SendPath): KafkaBatch | undefined {
    const batch = this.batches[index] as Mergeable;
    if (this.#limit || this.#refusedCodecs.size > 0) return undefined;
    if (batch.bytes.length > path.maxBytes || this.#mergingPays(index, path)) return undefined;
    batch.settled = true;
    return batch;
  }

  /** Merges, splits or recompresses the batch at `index` until it can be sent, and returns it. */
  async shape(index: number, path: SendPath): Promise<KafkaBatch> {
    if (this.#limit && performance.now() - this.#limit.atMs > FORGET_LIMIT_MS) this.#limit = undefined;
    const maxBytes = Math.min(path.maxBytes, this.#limit?.bytes ?? path.maxBytes);
    if (this.#mergingPays(index, path)) await mergeAt(this.batches, index, Math.min(MERGED_BYTES, maxBytes / 2));
    for (;;) {
      const batch = this.batches[index] as Mergeable;
      batch.settled = true;
      if (this.#refusedCodecs.has(codecOf(batch))) {
        const codec = this.#refusedCodecs.has(CODEC.gzip) ? CODEC.none : CODEC.gzip;
        this.batches[index] = await batchOf(await recordsOf(batch), codec);
      } else if (batch.bytes.length <= maxBytes || !(await this.halve(index))) return batch;
    }
  }

  /** Splits the batch at `index` in two. False if it has only one record. */
  async halve(index: number): Promise<boolean> {
    const batch = this.batches[index] as KafkaBatch;
    if (countOf(batch) === 1) return false;
    const halves: Mergeable[] = await halvesOf(batch);
    for (const half of halves) half.settled = true;
    this.batches.splice(index, 1, ...halves);
    return true;
  }

  /** Notes that the target refused this batch for its size, and keeps later batches smaller. */
  tooLarge(batch: KafkaBatch): void {
    this.#limit = { bytes: Math.floor(batch.bytes.length * 0.75), atMs: performance.now() };
  }

  /** Notes that the target refused this batch's codec. False if there is no plainer codec to try. */
  refuseCodec(batch: KafkaBatch): boolean {
    const codec = codecOf(batch);
    if (codec !== CODEC.none) this.#refusedCodecs.add(codec);
    return codec !== CODEC.none;
  }

  /** Call once the target has stored the first batch, whose bytes cannot be used afterwards. */
  removeStored(): void {
    const batch = this.batches.shift();
    if (batch?.merged) free(batch.bytes);
  }

  /** Leaves in the first batch only the records from `offset` on. */
  async trimBelow(offset: number): Promise<void> {
    const [batch] = this.batches;
    if (!batch?.offsets.some(({ from }) => from < offset)) return;
    const rest = batch.offsets.some(({ to }) => to > offset)
      ? (await recordsOf(batch)).filter((it) => it.offset >= offset)
      : [];
    if (rest.length > 0) this.batches[0] = await batchOf(rest, codecOf(batch));
    else this.batches.shift();
  }

  /** Keeps the first batch from being merged. Given the offset of one of its later records, splits it before that. */
  async endFirstBefore(offset: number | undefined): Promise<void> {
    if (offset !== undefined) {
      const batch = this.batches[0] as KafkaBatch;
      const records = await recordsOf(batch);
      const parts = [records.filter((it) => it.offset < offset), records.filter((it) => it.offset >= offset)];
      this.batches.splice(0, 1, ...(await Promise.all(parts.map((part) => batchOf(part, codecOf(batch))))));
    }
    (this.batches[0] as Mergeable).settled = true;
  }

  /** Takes the records that have no key out of the first `count` batches. True if there were any. */
  async dropKeyless(count: number, onDropped: (offset: number) => void): Promise<boolean> {
    let hadAny = false;
    for (const batch of this.batches.slice(0, count)) {
      const records = await recordsOf(batch);
      const keyed = new Set(records.filter(({ body }) => keyAndValueIn(body).key !== null));
      if (keyed.size === records.length) continue;
      const rest = keyed.size > 0 ? [await batchOf([...keyed], codecOf(batch))] : [];
      this.batches.splice(this.batches.indexOf(batch), 1, ...rest);
      for (const record of records) if (!keyed.has(record)) onDropped(record.offset);
      hadAny = true;
    }
    return hadAny;
  }

  #mergingPays(index: number, path: SendPath): boolean {
    return shouldMerge(this.batches[index] as KafkaBatch, this.batches.length - index, path);
  }
}
