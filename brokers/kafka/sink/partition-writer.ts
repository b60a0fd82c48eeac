import { HOUR_MS } from "../../../common/duration.ts";
import { Signal } from "../../../common/signal.ts";
import { retryDelayMs } from "../../api/backoff.ts";
import type { Address } from "../../api/broker.ts";
import { type Chunk, contentOf, type KafkaBatch, type OnRefusal, type Refusal } from "../../api/copying.ts";
import { asBrokerError, type BrokerError } from "../../api/errors.ts";
import { Batch } from "../../records/batch.ts";
import { countOf, firstOffset, nextOffset, recordsOf } from "../../records/batches.ts";
import type { KafkaClient } from "../client/client.ts";
import type { Producer } from "../client/producer.ts";
import { isKafkaError, WRONG_CODEC } from "../protocol/errors.ts";
import { CatchUp, type Logs } from "./catch-up.ts";
import { PendingBatches } from "./pending-batches.ts";
import { Window } from "./window.ts";
import type { WriterState } from "./writer-state.ts";

/**
 * A broker that has forgotten a producer takes any sequence, so a batch could pass one that is refused. It forgets a
 * day after the last batch's timestamp. After a lull, and while copying old records, one batch goes at a time.
 */
const LULL_MS = 60_000;
const OLD_MS = 12 * HOUR_MS;
/** Longer than a write can wait for its replicas, during which it is in the broker's count and cannot be read. */
const GIVE_UP_NUMBERING_MS = 60_000;
/** The topic's identity is checked again this often, even if the outbox never empties. */
const RECHECK_MS = 100;

export interface PartitionWriterIo {
  client: KafkaClient;
  producer: Producer;
  /** Batches in flight. */
  lanes: number;
  /** The lanes that have batches to write. */
  busy: Set<PartitionWriter>;
  onStored(records: number): void;
  onTrouble(lane: PartitionWriter, error: BrokerError | undefined): void;
}

interface Waiter {
  chunk: Chunk;
  onRefusal: OnRefusal;
  onKeyless: ((offset: number) => void) | undefined;
  alreadyCopied: number;
  resolve(alreadyCopied: number): void;
  reject(error: unknown): void;
}

/** Writes one partition, in order, each record once. It recovers from every failure by reading the target back. */
export class PartitionWriter {
  readonly place: WriterState;
  readonly logs: Logs;
  /** Rises at each sign that another process is writing under this lane's producer id. */
  intrusions = 0;
  readonly #io: PartitionWriterIo;
  readonly #needsKeys: boolean;
  readonly #outbox = new PendingBatches();
  readonly #waiters: Waiter[] = [];
  readonly #window = new Window();
  readonly #retry = new Signal();
  /** Present while the target may hold more than `place` knows of. */
  #catchUp: CatchUp | undefined;
  /** The source offsets at which records went missing, so that the nth record is no longer the same for everyone. */
  #gaps: number[] = [];
  #confirmedAtMs = Number.NEGATIVE_INFINITY;
  #failing: { count: number; misnumberedSinceMs?: number | undefined } = { count: 0 };
  /** The target's end when all of it was last accounted for, or found not to be. Absent until the first catch-up ends. */
  #explainedTo: number | undefined;
  #busy = false;
  #closed = false;

  /** `needsKeys` if both the original's topic and this one are compacted. */
  constructor(io: PartitionWriterIo, place: WriterState, logs: Logs, needsKeys: boolean) {
    this.#io = io;
    this.#needsKeys = needsKeys;
    this.place = place;
    this.logs = logs;
    this.#catchUp = new CatchUp(place, logs);
  }

  write(chunk: Chunk, onRefusal: OnRefusal, onKeyless?: (offset: number) => void): Promise<number> {
    return new Promise((resolve, reject) => {
      for (const batch of contentOf(chunk, "kafkaBatches").batches) this.#outbox.batches.push(batch);
      if (chunk.dropped > 0) this.#gaps.push(chunk.next);
      this.#waiters.push({ chunk, onRefusal, onKeyless, alreadyCopied: 0, resolve, reject });
      this.#window.wake();
      void this.#work();
    });
  }

  /**
   * Looks for what has been lost, or written by others, unless a write is under way and will show it. `tail` is the
   * place's from before `end` was read.
   */
  async survey(end: number, tail: number): Promise<void> {
    const cutBack = end < tail ? this.logs.into.cutBack(end, tail) : undefined;
    if (!this.#busy) this.#io.onTrouble(this, cutBack);
    if (cutBack) throw cutBack;
    if (this.#busy) return;
    if (end <= this.place.tail) {
      this.#explainedTo = end;
      return;
    }
    this.#busy = true;
    try {
      const hasUnsentCopies = await new CatchUp(this.place, this.logs).lookAhead();
      if (hasUnsentCopies && end > (this.#explainedTo ?? end)) this.intrusions++;
      if (!hasUnsentCopies || this.#explainedTo !== undefined) this.#explainedTo = end;
    } finally {
      this.#catchUp = new CatchUp(this.place, this.logs);
      this.#busy = false;
      void this.#work();
    }
  }

  /** For when something has been appended beside the lane, which its next write would take for foreign records. */
  readBackFirst(): void {
    this.#catchUp = new CatchUp(this.place, this.logs);
  }

  retryNow(): void {
    this.#retry.ring();
  }

  close(): void {
    this.#closed = true;
    this.#retry.ring();
    this.#window.wake();
    void this.#work();
  }

  async #work(): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    this.#io.busy.add(this);
    while (this.#settle() && !this.#closed) {
      try {
        if (this.#catchUp) await this.#findFirst(this.#catchUp);
        else await this.#send();
      } catch (thrown) {
        const error = asBrokerError(thrown);
        await this.#startOver();
        if (this.#closed) break;
        this.#io.onTrouble(this, error);
        await this.#retry.wait(retryDelayMs(error, ++this.#failing.count));
      }
    }
    for (const { reject } of this.#closed ? this.#waiters.splice(0) : []) reject(new Error("The sink is closed."));
    this.#io.busy.delete(this);
    this.#busy = false;
  }

  /** Answers the writes that are done. True if others remain. */
  #settle(): boolean {
    const first = this.#outbox.batches[0];
    const waiting = first ? firstOffset(first) : Number.POSITIVE_INFINITY;
    for (let waiter = this.#waiters[0]; waiter && waiter.chunk.next <= waiting; waiter = this.#waiters[0]) {
      this.#waiters.shift();
      this.place.next = Math.max(this.place.next, waiter.chunk.next);
      waiter.resolve(waiter.alreadyCopied);
    }
    return this.#waiters.length > 0;
  }

  #waiterOf(offset: number): Waiter {
    return this.#waiters.find(({ chunk }) => offset < chunk.next) as Waiter;
  }

  #progressed(records: number): void {
    this.#io.onStored(records);
    if (this.#failing.count > 0) this.#io.onTrouble(this, undefined);
    this.#failing = { count: 0 };
  }

  /** Takes from the first batch what the target already has. */
  async #findFirst(catchUp: CatchUp): Promise<void> {
    const batch = this.#outbox.batches[0] as KafkaBatch;
    if (firstOffset(batch) >= this.place.next) {
      if (!(await catchUp.mayFindMore())) this.#catchUp = undefined;
      // Looking for a record that was left out would pass over the copies that follow it.
      else if (await this.#leaveOutKeyless(1)) return;
      for (const record of this.#catchUp ? await recordsOf(batch) : []) {
        const by = await catchUp.find(record);
        if (!by) {
          this.#catchUp = undefined;
          break;
        }
        if (by === "earlier") this.#waiterOf(record.offset).alreadyCopied++;
        this.#progressed(1);
      }
    } else await this.#leaveOutKeyless(1);
    await this.#outbox.trimBelow(this.place.next);
  }

  /**
   * A compacted topic takes no record without a key. Its source holds some if it became compacted later, until its
   * cleaner drops them. True if any of the first `batches` had one.
   */
  async #leaveOutKeyless(batches: number): Promise<boolean> {
    if (!this.#needsKeys) return false;
    const hadAny = await this.#outbox.dropKeyless(batches, (offset) => this.#waiterOf(offset).onKeyless?.(offset));
    this.place.renumber ||= hadAny;
    return hadAny;
  }

  /** Keeps the window full until the outbox is empty, or the target turns a batch down. */
  async #send(): Promise<void> {
    const { client, producer, busy } = this.#io;
    const { into } = this.logs;
    const [window, outbox] = [this.#window, this.#outbox];
    const leader = await client.leader(into.topic, into.index);
    for (let checkAtMs = performance.now() + RECHECK_MS; outbox.batches.length > 0 && !this.#closed; ) {
      const { oldest } = window;
      if (oldest?.reply) {
        if ("error" in oldest.reply) return this.#turnedDown(oldest.batch, oldest.reply.error);
        this.#stored(oldest.batch, oldest.reply.offset);
        continue;
      }
      const nowMs = performance.now();
      const room = nowMs - this.#confirmedAtMs < LULL_MS && this.#gaps.length === 0 ? this.#io.lanes : 1;
      if (window.size >= Math.min(room, outbox.batches.length)) await window.news();
      else {
        if (nowMs > checkAtMs) {
          await client.topic(into.topic);
          checkAtMs = performance.now() + RECHECK_MS;
        }
        const path = {
          msPerBatch: producer.delayMs(leader) / room,
          partitions: busy.size,
          maxBytes: producer.requestBytes.bytes,
        };
        this.#dispatch(leader, outbox.asItIs(window.size, path) ?? (await outbox.shape(window.size, path)));
      }
    }
  }

  #dispatch(leader: Address, batch: KafkaBatch): void {
    if (this.#gaps.some((gap) => gap < nextOffset(batch))) {
      if (this.#window.size > 0) return;
      this.#gaps = this.#gaps.filter((gap) => gap >= nextOffset(batch));
      this.place.renumber = true;
    }
    const bytes = new Batch(batch.bytes).ready(this.place.numbering(this.#window.records));
    this.#window.add(batch, this.#io.producer.send(leader, this.logs.into.id, bytes, countOf(batch)));
  }

  #stored(batch: KafkaBatch, offset: number): void {
    const { into, original } = this.logs;
    if (offset < this.place.tail) throw into.cutBack(offset, this.place.tail);
    this.place.stored(batch, offset, into === original);
    this.#outbox.batches.shift();
    this.#window.removeOldest();
    const old = Date.now() - Number(new Batch(batch.bytes).maxTimestamp) > OLD_MS;
    this.#confirmedAtMs = old ? Number.NEGATIVE_INFINITY : performance.now();
    this.#progressed(countOf(batch));
    this.#settle();
  }

  /** Whatever was in flight may or may not have been stored. */
  async #startOver(): Promise<void> {
    await this.#window.clear();
    this.#catchUp = new CatchUp(this.place, this.logs);
    this.#confirmedAtMs = Number.NEGATIVE_INFINITY;
  }

  /** Returns if there is something else to try at once. */
  async #turnedDown(batch: KafkaBatch, error: unknown): Promise<void> {
    await this.#startOver();
    if (isKafkaError(error, "MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE")) {
      this.#outbox.tooLarge(batch);
      return this.#narrowDown(batch, "recordTooLarge");
    }
    const mayLackKey = isKafkaError(error, "INVALID_RECORD", "CORRUPT_MESSAGE");
    if (mayLackKey && (await this.#leaveOutKeyless(this.#outbox.batches.length))) return;
    if (isKafkaError(error, "INVALID_RECORD", "INVALID_TIMESTAMP", "CORRUPT_MESSAGE"))
      return this.#narrowDown(batch, "rejectedRecord");
    if (isKafkaError(error, ...WRONG_CODEC) && this.#outbox.refuseCodec(batch)) return;
    if (isKafkaError(error, "UNKNOWN_PRODUCER_ID")) this.place.renumber = true;
    if (isKafkaError(error, "OUT_OF_ORDER_SEQUENCE_NUMBER", "DUPLICATE_SEQUENCE_NUMBER", "INVALID_PRODUCER_EPOCH")) {
      this.intrusions++;
      this.#failing.misnumberedSinceMs ??= performance.now();
      this.place.renumber ||= performance.now() - this.#failing.misnumberedSinceMs > GIVE_UP_NUMBERING_MS;
    }
    throw error;
  }

  /** Halves the batch until the record that the target will not have stands alone. */
  async #narrowDown(batch: KafkaBatch, reason: Refusal["reason"]): Promise<void> {
    if (await this.#outbox.halve(0)) return;
    const offset = firstOffset(batch);
    if ((await this.#waiterOf(offset).onRefusal({ offset, reason })) === "retry") return;
    this.#outbox.batches.shift();
    this.place.next = offset + 1;
    this.place.renumber = true;
  }
}
