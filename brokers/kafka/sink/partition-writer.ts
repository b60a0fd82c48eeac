import { required } from "../../../common/required.ts";
import { Signal } from "../../../common/signal.ts";
import { retryDelayMs } from "../../api/model/backoff.ts";
import { type Chunk, contentOf, type KafkaBatch } from "../../api/model/chunk.ts";
import type { Address } from "../../api/model/connection.ts";
import { asBrokerError, BrokerError } from "../../api/model/errors.ts";
import type { OnRefusal, Refusal } from "../../api/pipe/sink.ts";
import { Batch } from "../../records/batch.ts";
import { countOf, firstOffset, nextOffset, recordsOf } from "../../records/batches.ts";
import type { KafkaRecord } from "../../records/records.ts";
import type { KafkaClient } from "../client/client.ts";
import type { Producer } from "../client/producer.ts";
import { isKafkaError, type KafkaError, UNKNOWN_PRODUCER, WRONG_CODEC } from "../protocol/errors.ts";
import { CatchUp, type Logs } from "./catch-up.ts";
import { InFlightBatches } from "./in-flight-batches.ts";
import { PendingBatches } from "./pending-batches.ts";
import { Predecessors } from "./predecessors.ts";
import type { WriterState } from "./writer-state.ts";

/**
 * A broker that has forgotten a producer accepts any sequence number, so a batch could be stored ahead of one that is
 * refused. A broker forgets a producer once its last batch's timestamp is `producerExpiryMs` old. So after a lull, and
 * while copying records of over half that age, only one batch is in flight at a time.
 */
const LULL_MS = 60_000;
/**
 * How long a rejected sequence number is retried before a new epoch begins. It is longer than a write can wait for
 * its replicas, during which the broker counts the write although it cannot be read yet.
 */
const GIVE_UP_NUMBERING_MS = 60_000;
/** How often the topic's id is checked again while batches keep coming. */
const RECHECK_MS = 100;

/** What all the partition writers of one sink share. */
export interface PartitionWriterIo {
  client: KafkaClient;
  producer: Producer;
  /** The most batches that one partition may have in flight. */
  lanes: number;
  /** The writers that have batches to write. */
  busy: Set<PartitionWriter>;
  producerExpiryMs(): number;
  onStored(records: number): void;
  /** Called with each failure that the writer will retry, and with undefined when the writer works again. */
  onTrouble(writer: PartitionWriter, error: BrokerError | undefined): void;
}

/** A call of `write` that has not resolved yet. */
interface PendingWrite {
  /** The offset after its chunk. */
  next: number;
  onRefusal: OnRefusal;
  onKeyless: ((offset: number) => void) | undefined;
  alreadyCopied: number;
  resolve(alreadyCopied: number): void;
  reject(error: unknown): void;
}

/**
 * Writes one partition in order, and each record once. A single loop, `#work`, alternates between two modes. At the
 * start and after every failure it catches up: it reads the target back and drops the pending records that are
 * already there. Otherwise it sends. No batch is ever sent again without that check, so no failure needs to be told
 * apart from a lost reply.
 */
export class PartitionWriter {
  readonly state: WriterState;
  readonly logs: Logs;
  /** Rises at each sign that another process is writing under this writer's producer id. */
  intrusions = 0;
  readonly #io: PartitionWriterIo;
  readonly #needsKeys: boolean;
  readonly #pending = new PendingBatches();
  readonly #writes: PendingWrite[] = [];
  readonly #inFlight = new InFlightBatches();
  readonly #retry = new Signal();
  /** Present while the target may have copies that `state` does not know of. */
  #catchUp: CatchUp | undefined;
  /**
   * The source offsets at which records were deleted before they were copied. Another process may have copied them,
   * and would then number the later records differently, so a new epoch begins at each.
   */
  #gaps: number[] = [];
  /** Until when the broker is sure to remember this producer, going by the last batch that it stored. */
  #knownUntilMs = Number.NEGATIVE_INFINITY;
  #failing: { count: number; misnumberedSinceMs?: number | undefined; wasUnknown?: true } = { count: 0 };
  /**
   * The target's end at the last survey. Copies that appear beyond it and that this writer did not send are
   * intrusions. Undefined until a survey has found no copies left over from an earlier process.
   */
  #explainedTo: number | undefined;
  #busy = false;
  #closed = false;

  /** `needsKeys` is set if both the source topic and the topic that is written to are compacted. */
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
      this.#writes.push({ next: chunk.next, onRefusal, onKeyless, alreadyCopied: 0, resolve, reject });
      this.#inFlight.wake();
      void this.#work();
    });
  }

  /**
   * Checks whether the target has been truncated, or written to by others. A write that is under way shows the latter
   * by itself. `targetNext` must be the state's value from before the target's `end` was read.
   */
  async survey(end: number, targetNext: number): Promise<void> {
    const truncated = end < targetNext ? this.logs.into.truncated(end, targetNext) : undefined;
    if (!this.#busy) this.#io.onTrouble(this, truncated);
    if (truncated) throw truncated;
    if (this.#busy) return;
    // No position passes `mappedBelow`, so on an idle partition a search would keep every group there.
    if (end <= this.state.targetNext && end <= this.state.mappedBelow) {
      this.#explainedTo = end;
      return;
    }
    this.#busy = true;
    try {
      const catchUp = new CatchUp(this.state, this.logs);
      await catchUp.predecessors.dropFinished();
      const hasUnsentCopies = await catchUp.lookAhead();
      if (hasUnsentCopies && end > (this.#explainedTo ?? end)) this.intrusions++;
      if (!hasUnsentCopies || this.#explainedTo !== undefined) this.#explainedTo = end;
    } finally {
      this.#catchUp = new CatchUp(this.state, this.logs);
      this.#busy = false;
      void this.#work();
    }
  }

  /** Call after appending a repair, which the next write would otherwise take for an unreplicated write. */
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
        else if (this.state.searches.length > 0) await this.#sendUpToPredecessors();
        else await this.#send();
      } catch (thrown) {
        const error = asBrokerError(thrown);
        await this.#startOver();
        if (this.#closed) break;
        this.#io.onTrouble(this, error);
        await this.#retry.wait(retryDelayMs(error, ++this.#failing.count));
      }
    }
    if (this.#closed) for (const { reject } of this.#writes.splice(0)) reject(new Error("The sink is closed."));
    this.#io.busy.delete(this);
    this.#busy = false;
  }

  /** Resolves the writes whose records have all been stored or left out. True if other writes remain. */
  #resolveFinished(): boolean {
    const first = this.#pending.batches[0];
    const waiting = first ? firstOffset(first) : Number.POSITIVE_INFINITY;
    for (let write = this.#writes[0]; write && write.next <= waiting; write = this.#writes[0]) {
      this.#writes.shift();
      this.state.sourceNext = Math.max(this.state.sourceNext, write.next);
      write.resolve(write.alreadyCopied);
    }
    return this.#writes.length > 0;
  }

  #writeOf(offset: number): PendingWrite {
    const write = this.#writes.find(({ next }) => offset < next);
    return required(write, "the write of a pending record");
  }

  #progressed(records: number): void {
    this.#io.onStored(records);
    if (this.#failing.count > 0) this.#io.onTrouble(this, undefined);
    this.#failing = { count: 0 };
  }

  /**
   * Removes from the first pending batch the records that the target already has, and ends the catch-up at the first
   * record that it lacks.
   */
  async #skipStored(catchUp: CatchUp): Promise<void> {
    const batch = this.#pending.batches[0] as KafkaBatch;
    if (firstOffset(batch) >= this.state.sourceNext) {
      if (!(await catchUp.mayFindMore())) this.#catchUp = undefined;
      // Keyless records go first, since searching for one that was never sent would pass over the copies after it.
      else if (await this.#leaveOutKeyless(1)) return;
      for (const record of this.#catchUp ? await recordsOf(batch) : []) {
        const by = await catchUp.find(record);
        if (!by) {
          this.#catchUp = undefined;
          break;
        }
        if (by === "predecessor") this.#writeOf(record.offset).alreadyCopied++;
        this.#progressed(1);
      }
    } else await this.#leaveOutKeyless(1);
    await this.#pending.trimBelow(this.state.sourceNext);
  }

  /**
   * Drops the records without a key from the first `batches` pending batches, and returns true if there were any. A
   * compacted topic refuses such records. The source has some if it became compacted later, until its cleaner removes
   * them.
   */
  async #leaveOutKeyless(batches: number): Promise<boolean> {
    if (!this.#needsKeys) return false;
    const hadAny = await this.#pending.dropKeyless(batches, (offset) => this.#writeOf(offset).onKeyless?.(offset));
    this.state.renumber ||= hadAny;
    return hadAny;
  }

  /**
   * A recovery leaves gaps where it diverts, so a predecessor may have later records although it lacks the first. This
   * sends the records before the next such one, at most a batch, and goes back to catching up.
   */
  async #sendUpToPredecessors(): Promise<void> {
    const predecessors = new Predecessors(this.state, this.logs.into);
    const [, ...later] = await recordsOf(this.#pending.batches[0] as KafkaBatch);
    let next = 0;
    while (later[next] && !(await predecessors.mayHave(later[next] as KafkaRecord))) next++;
    await this.#pending.endFirstBefore(later[next]?.offset);
    await this.#send({ onlyFirst: true });
    this.#catchUp = new CatchUp(this.state, this.logs);
  }

  /** Keeps as many batches in flight as is allowed, until none is pending or the target refuses one. */
  async #send({ onlyFirst = false } = {}): Promise<void> {
    const { client, producer, busy } = this.#io;
    const { into } = this.logs;
    const [inFlight, pending] = [this.#inFlight, this.#pending];
    const leader = await client.leader(into.topic, into.index);
    for (let checkAtMs = performance.now() + RECHECK_MS; pending.batches.length > 0 && !this.#closed; ) {
      const { oldest } = inFlight;
      if (oldest?.reply) {
        if ("error" in oldest.reply) return this.#handleRefusal(oldest.batch, oldest.reply.error);
        this.#stored(oldest.batch, oldest.reply.offset);
        if (onlyFirst) return;
        continue;
      }
      const nowMs = performance.now();
      const brokerKnowsProducer = nowMs < this.#knownUntilMs;
      const allowed = brokerKnowsProducer && !onlyFirst && this.#gaps.length === 0 ? this.#io.lanes : 1;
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
        const batch = pending.asItIs(inFlight.size, path) ?? (await pending.shape(inFlight.size, path));
        // Older Redpanda refuses a batch within which the sequence wraps, but takes a wrap between two batches.
        if (countOf(batch) > this.state.roomBeforeWrap(inFlight.records)) await pending.halve(inFlight.size);
        else this.#dispatch(leader, batch);
      }
    }
  }

  /** A batch that crosses a gap begins a new epoch, so it waits until nothing is in flight. */
  #dispatch(leader: Address, batch: KafkaBatch): void {
    if (this.#gaps.some((gap) => gap < nextOffset(batch))) {
      if (this.#inFlight.size > 0) return;
      this.#gaps = this.#gaps.filter((gap) => gap >= nextOffset(batch));
      this.state.renumber = true;
    }
    const bytes = new Batch(batch.bytes).ready(this.state.numberNextBatch(this.#inFlight.records));
    this.#inFlight.add(batch, this.#io.producer.send(leader, this.logs.into.id, bytes, countOf(batch)));
  }

  #stored(batch: KafkaBatch, offset: number): void {
    const { into, original } = this.logs;
    if (offset < this.state.targetNext) throw into.truncated(offset, this.state.targetNext);
    this.state.stored(batch, offset, into === original);
    const ageMs = Date.now() - new Batch(batch.bytes).maxTimestampMs;
    this.#inFlight.removeOldest();
    this.#pending.removeStored();
    this.#knownUntilMs = performance.now() + Math.min(LULL_MS, this.#io.producerExpiryMs() / 2 - Math.max(0, ageMs));
    this.#progressed(countOf(batch));
    this.#resolveFinished();
  }

  /** Goes back to catching up, because the batches that were in flight may or may not have been stored. */
  async #startOver(): Promise<void> {
    await this.#inFlight.clear();
    this.#catchUp = new CatchUp(this.state, this.logs);
    this.#knownUntilMs = Number.NEGATIVE_INFINITY;
  }

  /** Returns if the pending batches have been changed so that another try may succeed at once, and otherwise throws. */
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
    if (isKafkaError(error, ...UNKNOWN_PRODUCER)) return this.#introduceAgain(error);
    if (isKafkaError(error, "OUT_OF_ORDER_SEQUENCE_NUMBER", "DUPLICATE_SEQUENCE_NUMBER", "INVALID_PRODUCER_EPOCH")) {
      this.intrusions++;
      this.#failing.misnumberedSinceMs ??= performance.now();
      this.state.renumber ||= performance.now() - this.#failing.misnumberedSinceMs > GIVE_UP_NUMBERING_MS;
    }
    throw error;
  }

  /** A broker that has forgotten this producer may take it from the start of a new epoch. Throws if that has failed too. */
  #introduceAgain({ message }: KafkaError): void {
    if (this.#failing.wasUnknown) {
      const cause = "It no longer takes a producer id that it did not hand out, even in a new epoch.";
      throw new BrokerError(
        "refused",
        `${message} ${cause} Ask its provider to allow that, or copy to another cluster.`,
      );
    }
    this.#failing.wasUnknown = true;
    this.state.renumber = true;
  }

  /** Halves a refused batch. Once the refused record stands alone, asks whether to retry or skip it. */
  async #narrowDown(batch: KafkaBatch, reason: Refusal["reason"]): Promise<void> {
    if (await this.#pending.halve(0)) return;
    const offset = firstOffset(batch);
    if ((await this.#writeOf(offset).onRefusal({ offset, reason })) === "retry") return;
    this.#pending.batches.shift();
    this.state.sourceNext = offset + 1;
    this.state.renumber = true;
  }
}
