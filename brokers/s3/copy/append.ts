import { randomBytes } from "node:crypto";
import type { Arrival, Chunk, Format } from "../../api/model/chunk.ts";
import { onStoreClock } from "../format/arrivals.ts";
import type { Manifest, Ref } from "../format/documents.ts";
import { manifestKey, refKey } from "../format/keys.ts";
import { appended, storedBelow, type Writer } from "../format/manifest.ts";
import { RECORD_CODECS } from "../format/records.ts";
import { encodeSegment, type Piece } from "../format/segment.ts";
import type { Partition } from "../partition.ts";
import { contended, MAX_SWAPS } from "../topics.ts";

/** The write protocol for one run of chunks: segment, then pages, then manifest. It may be tried any number of times. */
export class Append {
  readonly chunks: readonly Chunk[];
  readonly #writer: Writer;
  /** Serves again while it would still hold the same records at the same offsets. */
  #uploaded: { ref: Ref; sourceFrom: number } | undefined;

  constructor(writer: Writer, chunks: readonly Chunk[]) {
    this.#writer = writer;
    this.chunks = chunks;
  }

  /**
   * Returns once the manifest names every record, whoever stored it, with the writer's place in it. Undefined, with
   * nothing stored, if the manifest has lost what it had told of that place: `known`.
   */
  async to(partition: Partition, format: Format, known: number): Promise<number | undefined> {
    const { store, folder } = partition;
    const next = this.chunks.at(-1)?.next ?? 0;
    for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
      const before = await partition.manifest(Number.POSITIVE_INFINITY);
      const stored = storedBelow(before.value, this.#writer);
      if (stored < known)
        return storedBelow((await partition.manifest(0)).value, this.#writer) < known
          ? undefined
          : this.to(partition, format, known);
      const segment = await this.#segment(partition, format, before.value, stored);
      if (!segment) return stored;
      const { manifest, pages } = appended(before.value, segment, { ...this.#writer, next });
      for (const { ref, bytes } of pages) await store.put(refKey(folder, ref), bytes);
      if (await partition.swap(before, manifest)) return next;
    }
    throw contended(store.urlOf(manifestKey(folder)));
  }

  /** Undefined if nothing is left to store. */
  async #segment(partition: Partition, format: Format, before: Manifest, sourceFrom: number): Promise<Ref | undefined> {
    const from = before.end;
    if (this.#uploaded?.ref.from === from && this.#uploaded.sourceFrom === sourceFrom) return this.#uploaded.ref;
    const pieces: Piece[][] = [];
    const clockOffsetMs = partition.store.nowMs() - performance.now();
    // A pod that has just started did not see its first records arrive, but they came after those that are stored.
    const notBeforeMs = before.refs.at(-1)?.arrivedAfterMs;
    for (const chunk of this.chunks) {
      const arrivalOf = (offset: number): Arrival | undefined => {
        const seen = chunk.arrivalOf?.(offset);
        return seen && onStoreClock(seen, clockOffsetMs, notBeforeMs);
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
