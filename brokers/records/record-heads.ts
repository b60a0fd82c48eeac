import type { Batch } from "./batch.ts";
import { MAX_VARINT_BYTES, VarintReader, varintBytes, writeVarint } from "./varints.ts";

/** The most bytes that a record's head can take: its length, attributes, timestamp and offset. */
export const MAX_HEAD_BYTES = 1 + 3 * MAX_VARINT_BYTES;
/** Within this, sums and differences of timestamps are exact as numbers. It is some thousands of years. */
const MAX_TIMESTAMP_MS = 2 ** 47;

/**
 * Moves records from several batches into one. A record's head gives its timestamp and offset relative to its batch,
 * so each head is read from the old batch and written anew for the new one.
 */
export class RecordHeads {
  /** Where the key of the record that was last read begins, and where that record ends. */
  bodyStart = 0;
  recordEnd = 0;
  #timestampMs = 0;
  #baseMs = 0;
  #maxMs = 0;
  #count = 0;

  /** Reads the head of the batch's record `index`, at `from` in `bytes`. Throws if the record cannot be moved. */
  read(batch: Batch, index: number, bytes: Buffer, from: number): void {
    const reader = new VarintReader(bytes);
    reader.at = from;
    const length = Number(reader.read());
    this.recordEnd = reader.at + length;
    // The attributes, which no client uses.
    reader.at++;
    const { baseTimestampMs } = batch;
    this.#timestampMs = baseTimestampMs + Number(reader.read());
    const isInPlace = reader.read() === index && reader.at <= this.recordEnd;
    const isExact = Math.max(Math.abs(baseTimestampMs), Math.abs(this.#timestampMs)) < MAX_TIMESTAMP_MS;
    if (!isInPlace || !isExact || batch.is("appendTime")) throw new RangeError("A record cannot be moved.");
    this.bodyStart = reader.at;
  }

  /** Writes the head of the record that was last read, as the new batch's next. Returns the position after it. */
  write(bytes: Buffer, from: number): number {
    const index = this.#count++;
    if (index === 0) this.#baseMs = this.#timestampMs;
    if (index === 0 || this.#timestampMs > this.#maxMs) this.#maxMs = this.#timestampMs;
    const deltaMs = this.#timestampMs - this.#baseMs;
    const length = 1 + varintBytes(deltaMs) + varintBytes(index) + this.recordEnd - this.bodyStart;
    const at = writeVarint(bytes, from, length);
    bytes[at] = 0;
    return writeVarint(bytes, writeVarint(bytes, at + 1, deltaMs), index);
  }

  /** What the new batch's header must say of the records that were written. */
  summary(): { count: number; baseTimestamp: bigint; maxTimestamp: bigint } {
    return { count: this.#count, baseTimestamp: BigInt(this.#baseMs), maxTimestamp: BigInt(this.#maxMs) };
  }
}
