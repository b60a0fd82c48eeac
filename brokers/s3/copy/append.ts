import { randomBytes } from "node:crypto";
import { required } from "../../../common/required.ts";
import type { Arrival, Chunk, Format } from "../../api/model/chunk.ts";
import { onStoreClock } from "../format/arrivals.ts";
import type { Manifest, Ref } from "../format/documents.ts";
import { manifestKey, refKey } from "../format/keys.ts";
import { appended, storedBelow, type Writer } from "../format/manifest.ts";
import { RECORD_CODECS } from "../format/records.ts";
import { encodeSegment, type Piece } from "../format/segment.ts";
import type { Partition } from "../partition.ts";
import { contended, MAX_SWAPS } from "../topics.ts";

/**
 * Stores one run of chunks in a partition: first the segment, then any pages that it completes, then the manifest. The
 * records count as stored only once the manifest names them, so an append can be retried any number of times.
 */
export class Append {
  readonly chunks: readonly Chunk[];
  readonly #writer: Writer;
  /** The segment from the last attempt. A retry reuses it if it would contain the same records at the same offsets. */
  #uploaded: { ref: Ref; sourceFrom: number } | undefined;

  constructor(writer: Writer, chunks: readonly Chunk[]) {
    this.#writer = writer;
    this.chunks = chunks;
  }

  /**
   * Returns once the manifest names every record, whoever stored it. The result is the source offset below which this
   * writer's records are now stored. `known` is that offset as the manifest last showed it. If the manifest has fallen
   * behind `known`, an older version was put back: nothing is stored, and the result is undefined.
   */
  async to(partition: Partition, format: Format, known: number): Promise<number | undefined> {
    const { store, folder } = partition;
    const next = required(this.chunks.at(-1), "a chunk to append").next;
    for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
      const before = await partition.manifest(Number.POSITIVE_INFINITY);
      const stored = storedBelow(before.value, this.#writer);
      if (stored < known) {
        // The cached manifest may only be stale.
        const fresh = await partition.manifest(0);
        return storedBelow(fresh.value, this.#writer) < known ? undefined : this.to(partition, format, known);
      }
      const segment = await this.#segment(partition, format, before.value, stored);
      if (!segment) return stored;
      const { manifest, pages } = appended(before.value, { ...segment, originNext: next }, { ...this.#writer, next });
      for (const { ref, bytes } of pages) await store.put(refKey(folder, ref), bytes);
      if (await partition.swap(before, manifest)) return next;
    }
    throw contended(store.urlOf(manifestKey(folder)));
  }

  /** Uploads the records from `sourceFrom` on as one segment. Undefined if no record is left to store. */
  async #segment(partition: Partition, format: Format, before: Manifest, sourceFrom: number): Promise<Ref | undefined> {
    const from = before.end;
    if (this.#uploaded?.ref.from === from && this.#uploaded.sourceFrom === sourceFrom) return this.#uploaded.ref;
    const pieces: Piece[][] = [];
    const clockOffsetMs = partition.store.nowMs() - performance.now();
    // A pod that has just started did not see its first records arrive, but they arrived after the stored records.
    const notBeforeMs = before.refs.at(-1)?.arrivedAfterMs;
    for (const chunk of this.chunks) {
      const arrivalOf = (offset: number): Arrival | undefined => {
        const observed = chunk.arrivalOf?.(offset);
        return observed && onStoreClock(observed, clockOffsetMs, notBeforeMs);
      };
      pieces.push(await RECORD_CODECS[format].pieces(chunk, sourceFrom, arrivalOf));
    }
    if (pieces.every(({ length }) => length === 0)) return undefined;
    const segment = encodeSegment(format, from, pieces.flat());
    const named = { ...segment.ref, id: randomBytes(8).toString("hex") };
    await partition.store.put(refKey(partition.folder, named), segment.bytes);
    this.#uploaded = { ref: { ...named, storedAtMs: partition.store.nowMs() }, sourceFrom };
    return this.#uploaded.ref;
  }
}
