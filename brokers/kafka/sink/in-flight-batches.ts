import { required } from "../../../common/required.ts";
import type { KafkaBatch } from "../../api/model/chunk.ts";
import { countOf } from "../../records/batches.ts";

export interface Sent {
  batch: KafkaBatch;
  /** Absent until the broker has answered. */
  reply?: { offset: number } | { error: unknown };
}

/** One partition's batches in flight, oldest first. */
export class InFlightBatches {
  readonly #sent: Sent[] = [];
  #wake: (() => void) | undefined;
  #records = 0;

  get size(): number {
    return this.#sent.length;
  }

  get records(): number {
    return this.#records;
  }

  get oldest(): Sent | undefined {
    return this.#sent[0];
  }

  add(batch: KafkaBatch, offset: Promise<number>): void {
    const sent: Sent = { batch, reply: undefined };
    offset.then(
      (at) => this.#answer(sent, { offset: at }),
      (error: unknown) => this.#answer(sent, { error }),
    );
    this.#sent.push(sent);
    this.#records += countOf(batch);
  }

  removeOldest(): void {
    this.#records -= countOf(required(this.#sent.shift(), "the oldest batch in flight").batch);
  }

  /** Waits for the reply to every batch in flight, and forgets them all. */
  async clear(): Promise<void> {
    const sent = this.#sent.splice(0);
    while (sent.some(({ reply }) => !reply)) await this.nextReply();
    this.#records = 0;
  }

  /** Resolves at the next reply, or at `wake`. Only one caller, the partition's writer, may wait at a time. */
  nextReply(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  #answer(sent: Sent, reply: Sent["reply"]): void {
    sent.reply = reply;
    this.wake();
  }
}
