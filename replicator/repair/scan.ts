import type { Bounds } from "../../brokers/broker.ts";
import { filterChunk, type KeyedRecord, recordsIn } from "../../brokers/chunks.ts";
import type { Chunk, Source } from "../../brokers/copying.ts";
import { BrokerError } from "../../brokers/errors.ts";
import { type PartitionId, type Span, splitPartitionId } from "../../brokers/offsets.ts";

const READ_BYTES = 1024 * 1024;

/** Reads one side of a partition as a consumer would see it, copies and repairs included. */
export class Scanner {
  readonly #source: Source;
  readonly #id: PartitionId;
  readonly #afterRead: (bytes: number) => Promise<void>;

  /** `afterRead` may slow the scan down, or end it by throwing. */
  constructor(source: Source, id: PartitionId, afterRead: (bytes: number) => Promise<void>) {
    this.#source = source;
    this.#id = id;
    this.#afterRead = afterRead;
  }

  async bounds(): Promise<Bounds> {
    const bounds = (await this.#source.bounds(splitPartitionId(this.#id).topic))[this.#id];
    if (!bounds) throw new BrokerError("unavailable", `${this.#id} is not listed.`);
    return bounds;
  }

  /** Returns only once all of the span has been read. */
  async forEach({ from, to }: Span, visit: (record: KeyedRecord) => void): Promise<void> {
    let stamp: Chunk["stamp"];
    for (let next = from; next < to; ) {
      const chunk = await this.#read({ from: next, to }, stamp);
      for await (const records of recordsIn(chunk)) for (const record of records) visit(record);
      ({ next, stamp } = chunk);
      chunk.free?.();
    }
  }

  /** The records at these rising offsets, less any that the cleaner has removed. A chunk lasts until the next. */
  async *at(offsets: readonly number[]): AsyncGenerator<Chunk> {
    const wanted = new Set(offsets);
    const to = (offsets.at(-1) ?? 0) + 1;
    let next = 0;
    for (const from of offsets) {
      if (from < next) continue;
      const chunk = await this.#read({ from, to }, undefined);
      next = chunk.next;
      yield await filterChunk(chunk, ({ offset }) => wanted.has(offset));
      chunk.free?.();
    }
  }

  async #read({ from, to }: Span, stamp: Chunk["stamp"]): Promise<Chunk> {
    const chunk = await this.#source.read(this.#id, from, { to, bytes: READ_BYTES, stamp, withEchoes: true });
    await this.#afterRead(chunk.bytes);
    if (chunk.next > from) return chunk;
    const message = `${this.#id} cannot be compared past offset ${from} yet. A transaction may be open there.`;
    throw new BrokerError("unavailable", message);
  }
}
