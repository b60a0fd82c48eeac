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
import { InFlightBatches } from "./in-flight-batches.ts";
import { PendingBatches } from "./pending-batches.ts";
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
  onTrouble(writer: PartitionWriter, error: BrokerError | undefined): void;
}

interface PendingWrite {
  chunk: Chunk;
  onRefusal: OnRefusal;
  onKeyless: ((offset: number) => void) | undefined;
  alreadyCopied: number;
  resolve(alreadyCopied: number): void;
  reject(error: unknown): void;
}

/** Writes one partition, in order, each record once. It recovers from every failure by reading the target back. */
export class PartitionWriter {
  readonly state: WriterState;
  readonly logs: Logs;
  /** Rises at each sign that another process is writing under this lane's producer id. */
  intrusions = 0;
  readonly #io: PartitionWriterIo;
  readonly #needsKeys: boolean;
  readonly #pending = new PendingBatches();
  readonly #writes: PendingWrite[] = [];
  readonly #inFlight = new InFlightBatches();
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
  constructor(io: PartitionWriterIo, state: WriterState, logs: Logs, needsKeys: boolean) {
    this.#io = io;
    this.#needsKeys = needsKeys;
    this.state = state;
    this.logs = logs;
    this.#catchUp = new CatchUp(state, logs);
  }

  write(chunk: Chunk, onRefusal: OnRefusal, onKeyless?: (offset: number) => void): Promise<number> {
    return new Promise((resolve, reject) => {
      for (const batch of contentOf(chunk, "kafkaBatches").batches) this.#pending.batches.push(batch);
      if (chunk.dropped > 0) this.#gaps.push(chunk.next);
      this.#writes.push({ chunk, onRefusal, onKeyless, alreadyCopied: 0, resolve, reject });
      this.#inFlight.wake();
      void this.#work();
    });
  }

  /**
   * Looks for what has been lost, or written by others, unless a write is under way and will show it. `tail` is the
   * place's from before `end` was read.
   */
  async survey(end: number, targetNext: number): Promise<void> {
    const truncated = end < targetNext ? this.logs.into.truncated(end, targetNext) : undefined;
    if (!this.#busy) this.#io.onTrouble(this, truncated);
    if (truncated) throw truncated;
    if (this.#busy) return;
    if (end <= this.state.targetNext) {
      this.#explainedTo = end;
      return;
    }
    this.#busy = true;
    try {
      const hasUnsentCopies = await new CatchUp(this.state, this.logs).lookAhead();
      if (hasUnsentCopies && end > (this.#explainedTo ?? end)) this.intrusions++;
      if (!hasUnsentCopies || this.#explainedTo !== undefined) this.#explainedTo = end;
    } finally {
      this.#catchUp = new CatchUp(this.state, this.logs);
      this.#busy = false;
      void this.#work();
    }
  }

  /** For when something has been appended beside the lane, which its next write would take for foreign records. */
  readBackFirst(): void {
    this.#catchUp = new CatchUp(this.state, this.logs);
  }

  retryNow(): void {
    this.#retry.ring();
  }

  close(): void {
    this.#closed = true;
    this.#retry.ring();
    this.#inFlight.wake();
    void this.#work();
  }

  async #work(): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    this.#io.busy.add(this);
    while (this.#resolveFinished() && !this.#closed) {
      try {
        if (this.#catchUp) await this.#skipStored(this.#catchUp);
        else await this.#send();
      } catch (thrown) {
        const error = asBrokerError(thrown);
        await this.#startOver();
        if (this.#closed) break;
        this.#io.onTrouble(this, error);
        await this.#retry.wait(retryDelayMs(error, ++this.#failing.count));
      }
    }
    for (const { reject } of this.#closed ? this.#writes.splice(0) : []) reject(new Error("The sink is closed."));
    this.#io.busy.delete(this);
    this.#busy = false;
  }

  /** Answers the writes that are done. True if others remain. */
  #resolveFinished(): boolean {
    const first = this.#pending.batches[0];
    const waiting = first ? firstOffset(first) : Number.POSITIVE_INFINITY;
    for (let write = this.#writes[0]; write && write.chunk.next <= waiting; write = this.#writes[0]) {
      this.#writes.shift();
      this.state.sourceNext = Math.max(this.state.sourceNext, write.chunk.next);
      write.resolve(write.alreadyCopied);
    }
    return this.#writes.length > 0;
  }

  #writeOf(offset: number): PendingWrite {
    return this.#writes.find(({ chunk }) => offset < chunk.next) as PendingWrite;
  }

  #progressed(records: number): void {
    this.#io.onStored(records);
    if (this.#failing.count > 0) this.#io.onTrouble(this, undefined);
    this.#failing = { count: 0 };
  }

  /** Takes from the first batch what the target already has. */
  async #skipStored(catchUp: CatchUp): Promise<void> {
    const batch = this.#pending.batches[0] as KafkaBatch;
    if (firstOffset(batch) >= this.state.sourceNext) {
      if (!(await catchUp.mayFindMore())) this.#catchUp = undefined;
      // Looking for a record that was left out would pass over the copies that follow it.
      else if (await this.#leaveOutKeyless(1)) return;
      for (const record of this.#catchUp ? await recordsOf(batch) : []) {
        const by = await catchUp.find(record);
        if (!by) {
          this.#catchUp = undefined;
          break;
        }
        if (by === "earlier") this.#writeOf(record.offset).alreadyCopied++;
        this.#progressed(1);
      }
    } else await this.#leaveOutKeyless(1);
    await this.#pending.trimBelow(this.state.sourceNext);
  }

  /**
   * A compacted topic takes no record without a key. Its source holds some if it became compacted later, until its
   * cleaner drops them. True if any of the first `batches` had one.
   */
  async #leaveOutKeyless(batches: number): Promise<boolean> {
    if (!this.#needsKeys) return false;
    const hadAny = await this.#pending.dropKeyless(batches, (offset) => this.#writeOf(offset).onKeyless?.(offset));
    this.state.renumber ||= hadAny;
    return hadAny;
  }

  /** Keeps the window full until the outbox is empty, or the target turns a batch down. */
  async #send(): Promise<void> {
    const { client, producer, busy } = this.#io;
    const { into } = this.logs;
    const [inFlight, pending] = [this.#inFlight, this.#pending];
    const leader = await client.leader(into.topic, into.index);
    for (let checkAtMs = performance.now() + RECHECK_MS; pending.batches.length > 0 && !this.#closed; ) {
      const { oldest } = inFlight;
      if (oldest?.reply) {
        if ("error" in oldest.reply) return this.#handleRefusal(oldest.batch, oldest.reply.error);
        this.#stored(oldest.batch, oldest.reply.offset);
        continue;
      }
      const nowMs = performance.now();
      const allowed = nowMs - this.#confirmedAtMs < LULL_MS && this.#gaps.length === 0 ? this.#io.lanes : 1;
      if (inFlight.size >= Math.min(allowed, pending.batches.length)) await inFlight.nextReply();
      else {
        if (nowMs > checkAtMs) {
          await client.topic(into.topic);
          checkAtMs = performance.now() + RECHECK_MS;
        }
        const path = {
          msPerBatch: producer.delayMs(leader) / allowed,
          partitions: busy.size,
          maxBytes: producer.requestBytes.bytes,
        };
        this.#dispatch(leader, pending.asItIs(inFlight.size, path) ?? (await pending.shape(inFlight.size, path)));
      }
    }
  }

  #dispatch(leader: Address, batch: KafkaBatch): void {
    if (this.#gaps.some((gap) => gap < nextOffset(batch))) {
      if (this.#inFlight.size > 0) return;
      this.#gaps = this.#gaps.filter((gap) => gap >= nextOffset(batch));
      this.state.renumber = true;
    }
    const bytes = new Batch(batch.bytes).ready(this.state.numbering(this.#inFlight.records));
    this.#inFlight.add(batch, this.#io.producer.send(leader, this.logs.into.id, bytes, countOf(batch)));
  }

  #stored(batch: KafkaBatch, offset: number): void {
    const { into, original } = this.logs;
    if (offset < this.state.targetNext) throw into.truncated(offset, this.state.targetNext);
    this.state.stored(batch, offset, into === original);
    this.#pending.batches.shift();
    this.#inFlight.removeOldest();
    const old = Date.now() - Number(new Batch(batch.bytes).maxTimestamp) > OLD_MS;
    this.#confirmedAtMs = old ? Number.NEGATIVE_INFINITY : performance.now();
    this.#progressed(countOf(batch));
    this.#resolveFinished();
  }

  /** Whatever was in flight may or may not have been stored. */
  async #startOver(): Promise<void> {
    await this.#inFlight.clear();
    this.#catchUp = new CatchUp(this.state, this.logs);
    this.#confirmedAtMs = Number.NEGATIVE_INFINITY;
  }

  /** Returns if there is something else to try at once. */
  async #handleRefusal(batch: KafkaBatch, error: unknown): Promise<void> {
    await this.#startOver();
    if (isKafkaError(error, "MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE")) {
      this.#pending.tooLarge(batch);
      return this.#narrowDown(batch, "recordTooLarge");
    }
    const mayLackKey = isKafkaError(error, "INVALID_RECORD", "CORRUPT_MESSAGE");
    if (mayLackKey && (await this.#leaveOutKeyless(this.#pending.batches.length))) return;
    if (isKafkaError(error, "INVALID_RECORD", "INVALID_TIMESTAMP", "CORRUPT_MESSAGE"))
      return this.#narrowDown(batch, "rejectedRecord");
    if (isKafkaError(error, ...WRONG_CODEC) && this.#pending.refuseCodec(batch)) return;
    if (isKafkaError(error, "UNKNOWN_PRODUCER_ID")) this.state.renumber = true;
    if (isKafkaError(error, "OUT_OF_ORDER_SEQUENCE_NUMBER", "DUPLICATE_SEQUENCE_NUMBER", "INVALID_PRODUCER_EPOCH")) {
      this.intrusions++;
      this.#failing.misnumberedSinceMs ??= performance.now();
      this.state.renumber ||= performance.now() - this.#failing.misnumberedSinceMs > GIVE_UP_NUMBERING_MS;
    }
    throw error;
  }

  /** Halves the batch until the record that the target will not have stands alone. */
  async #narrowDown(batch: KafkaBatch, reason: Refusal["reason"]): Promise<void> {
    if (await this.#pending.halve(0)) return;
    const offset = firstOffset(batch);
    if ((await this.#writeOf(offset).onRefusal({ offset, reason })) === "retry") return;
    this.#pending.batches.shift();
    this.state.sourceNext = offset + 1;
    this.state.renumber = true;
  }
}
