import type { Chunk } from "../../brokers/api/model/chunk.ts";
import { BrokerError } from "../../brokers/api/model/errors.ts";
import { type PartitionId, type Span, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { filterChunk, type KeyedRecord, recordsIn } from "../../brokers/records/chunks.ts";

const READ_BYTES = 1024 * 1024;

export interface ScanControl {
  /** Makes one request of the broker, with any retries. */
  attempt<T>(request: () => Promise<T>): Promise<T>;
  /** May slow the scan down, or end it by throwing. */
  afterRead(bytes: number): Promise<void>;
}

/** Reads one side of a partition as a consumer would see it, copies and repairs included. */
export class Scanner {
  readonly #source: Source;
  readonly #id: PartitionId;
  readonly #control: ScanControl;

  constructor(source: Source, id: PartitionId, control: ScanControl) {
    this.#source = source;
    this.#id = id;
    this.#control = control;
  }

  async bounds(): Promise<Bounds> {
    const { topic } = splitPartitionId(this.#id);
    const bounds = (await this.#control.attempt(() => this.#source.bounds(topic)))[this.#id];
    if (!bounds) throw new BrokerError("unavailable", `${this.#id} is not listed.`);
    return bounds;
  }

  /** Returns only once all of the span has been read. */
  async forEach({ from, to }: Span, visit: (record: KeyedRecord) => void): Promise<void> {
    let logVersion: Chunk["logVersion"];
    for (let next = from; next < to; ) {
      const chunk = await this.#read({ from: next, to }, logVersion);
      for await (const records of recordsIn(chunk)) for (const record of records) visit(record);
      ({ next, logVersion } = chunk);
      chunk.free?.();
    }
  }

  /**
   * The records at these rising offsets, less any that the cleaner has removed. Each chunk is freed when the next is
   * asked for.
   */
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

  async #read({ from, to }: Span, logVersion: Chunk["logVersion"]): Promise<Chunk> {
    const chunk = await this.#control.attempt(async () => {
      const read = await this.#source.read(this.#id, from, { to, bytes: READ_BYTES, logVersion, withOwnWrites: true });
      if (read.next > from && !read.corrupt) return read;
      const cause = read.corrupt ? "The records there are damaged." : "A transaction may be open there.";
      throw new BrokerError("unavailable", `${this.#id} cannot be compared past offset ${from}. ${cause}`);
    });
    await this.#control.afterRead(chunk.bytes);
    return chunk;
  }
}
