import { Signal } from "../../../common/signal.ts";
import { retryDelayMs } from "../../api/model/backoff.ts";
import type { Chunk } from "../../api/model/chunk.ts";
import { asBrokerError, type BrokerError } from "../../api/model/errors.ts";
import type { Writer } from "../format/manifest.ts";
import type { SegmentLimits } from "../location.ts";
import { Append } from "./append.ts";

export interface UploaderIo {
  limits: SegmentLimits;
  upload(append: Append): Promise<void>;
  onTrouble(error: BrokerError | undefined): void;
}

interface Waiter {
  chunk: Chunk;
  /** When the chunk has waited for the segment's maximum age, and must be uploaded. */
  dueAtMs: number;
  resolve(alreadyCopied: number): void;
  reject(error: unknown): void;
}

/** Gathers one partition's chunks into segments, and stores the segments in order. */
export class Uploader {
  readonly #io: UploaderIo;
  readonly #writer: Writer;
  readonly #waiters: Waiter[] = [];
  readonly #due = new Signal();
  readonly #retry = new Signal();
  #bytes = 0;
  #busy = false;
  #closed = false;

  constructor(io: UploaderIo, writer: Writer) {
    this.#io = io;
    this.#writer = writer;
  }

  write(chunk: Chunk): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#waiters.push({ chunk, dueAtMs: performance.now() + this.#io.limits.ageMs, resolve, reject });
      this.#bytes += chunk.bytes;
      if (this.#bytes >= this.#io.limits.bytes) this.#due.ring();
      void this.#work();
    });
  }

  flush(): void {
    for (const waiter of this.#waiters) waiter.dueAtMs = 0;
    this.#due.ring();
  }

  retryNow(): void {
    this.#retry.ring();
  }

  close(): void {
    this.#closed = true;
    this.#due.ring();
    this.#retry.ring();
    void this.#work();
  }

  async #work(): Promise<void> {
    if (this.#closed) for (const { reject } of this.#waiters.splice(0)) reject(new Error("The sink is closed."));
    if (this.#busy) return;
    this.#busy = true;
    for (let first = this.#waiters[0]; first; first = this.#waiters[0]) {
      const waitMs = first.dueAtMs - performance.now();
      if (first.chunk.records === 0) this.#settle(1);
      else if (waitMs > 0 && this.#bytes < this.#io.limits.bytes) await this.#due.wait(waitMs);
      else await this.#store(new Append(this.#writer, this.#nextSegment()));
    }
    this.#busy = false;
  }

  #nextSegment(): Chunk[] {
    const chunks: Chunk[] = [];
    let bytes = 0;
    for (const { chunk } of this.#waiters) {
      if (bytes >= this.#io.limits.bytes) break;
      chunks.push(chunk);
      bytes += chunk.bytes;
    }
    return chunks;
  }

  async #store(append: Append): Promise<void> {
    for (let failures = 0; !this.#closed; ) {
      try {
        await this.#io.upload(append);
        if (failures > 0) this.#io.onTrouble(undefined);
        return this.#settle(append.chunks.length);
      } catch (thrown) {
        if (this.#closed) return;
        const error = asBrokerError(thrown);
        this.#io.onTrouble(error);
        await this.#retry.wait(retryDelayMs(error, ++failures));
      }
    }
  }

  #settle(count: number): void {
    for (const { chunk, resolve } of this.#waiters.splice(0, count)) {
      this.#bytes -= chunk.bytes;
      resolve(0);
    }
  }
}
