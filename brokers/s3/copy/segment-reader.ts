import type { Chunk, Format } from "../../api/model/chunk.ts";
import type { Span } from "../../api/model/offsets.ts";
import type { Ref } from "../format/documents.ts";
import { refKey } from "../format/keys.ts";
import { type BlockBytes, RECORD_CODECS, within } from "../format/records.ts";
import { BLOCK_BYTES, type Block, decodeHead, isSound } from "../format/segment.ts";
import type { Partition } from "../partition.ts";
import type { Store } from "../store/store.ts";

/**
 * Reads one segment with range requests. Between chunks it caches the segment's index, and the last range that it
 * fetched while part of that range is unread.
 */
export class SegmentReader {
  readonly key: string;
  readonly #store: Store;
  readonly #ref: Ref;
  readonly #format: Format;
  #index: Block[] | undefined;
  #cached: { at: number; bytes: Buffer } | undefined;

  constructor({ store, folder }: Partition, ref: Ref, format: Format) {
    this.key = refKey(folder, ref);
    this.#store = store;
    this.#ref = ref;
    this.#format = format;
  }

  /** Undefined if the segment is missing, or is damaged at the start of `span`. */
  async read(span: Span, maxBytes: number): Promise<Chunk | undefined> {
    const ahead = (await this.#blocks(maxBytes))?.filter(({ from, next }) => next > span.from && from < span.to) ?? [];
    const inMemory = ahead.filter((block) => this.#isCached(block.at, block.bytes));
    const wanted = inMemory[0] === ahead[0] ? inMemory : ahead;
    const blocks = await this.#load(within(wanted, ({ bytes }) => bytes, maxBytes));
    if (blocks.length === 0) return this.#damaged();
    const taken = await RECORD_CODECS[this.#format].take(blocks, span, maxBytes);
    const unfinished = ahead.find(({ next }) => next > taken.next);
    if (!unfinished || !this.#isCached(unfinished.at, unfinished.bytes)) this.#cached = undefined;
    return taken.records > 0 ? { ...taken, from: span.from, dropped: 0 } : this.#damaged();
  }

  /** Undefined if the head is damaged or missing. */
  index(): Promise<Block[] | undefined> {
    return this.#blocks(0);
  }

  /** The timestamps of the block's records, in order. Undefined if the block is damaged. */
  async timestamps(block: Block): Promise<number[] | undefined> {
    const [bytes] = await this.#load([block]);
    return bytes && RECORD_CODECS[this.#format].timestamps(bytes);
  }

  /** Reads the index. A small segment is fetched whole with its head, which saves a request. */
  async #blocks(maxBytes: number): Promise<Block[] | undefined> {
    const { bytes, headBytes, level } = this.#ref;
    if (this.#index || level > 0) return this.#index;
    const start = await this.#range(0, bytes - headBytes <= Math.max(maxBytes, BLOCK_BYTES) ? bytes : headBytes);
    this.#index = decodeHead(start.subarray(0, headBytes), this.#ref, this.#format, this.#store.urlOf(this.key));
    return this.#index;
  }

  /** Fetches these neighbouring blocks, and returns the ones before the first damaged block. */
  async #load(blocks: Block[]): Promise<BlockBytes[]> {
    const [first, last] = [blocks[0], blocks.at(-1)];
    if (!first || !last) return [];
    const all = await this.#range(first.at, last.at + last.bytes - first.at);
    const sound: BlockBytes[] = [];
    for (const block of blocks) {
      const bytes = all.subarray(block.at - first.at, block.at - first.at + block.bytes);
      if (!isSound(block, bytes)) break;
      // A sink rewrites a Kafka batch's header in place. It gets a copy, or a second read of the block would look
      // damaged.
      sound.push({ from: block.from, bytes: this.#format === "kafkaBatches" ? Buffer.from(bytes) : bytes });
    }
    return sound;
  }

  async #range(at: number, length: number): Promise<Buffer> {
    const cached = this.#isCached(at, length) ? this.#cached : undefined;
    if (cached) return cached.bytes.subarray(at - cached.at, at - cached.at + length);
    const bytes = await this.#store.getRange(this.key, at, length);
    this.#cached = { at, bytes };
    return bytes;
  }

  #isCached(at: number, length: number): boolean {
    return (
      this.#cached !== undefined && at >= this.#cached.at && at + length <= this.#cached.at + this.#cached.bytes.length
    );
  }

  /** Drops the cache, so that the next read notices if the object has been put back. */
  #damaged(): undefined {
    [this.#index, this.#cached] = [undefined, undefined];
    return undefined;
  }
}
