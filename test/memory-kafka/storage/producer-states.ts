import { Refusal } from "../refusal.ts";
import { type Batch, NO_PRODUCER } from "./batch-format.ts";
import { endingIn } from "./markers.ts";

const REMEMBERED_BATCHES = 5;
const SEQUENCES = 2 ** 31;

export interface ProducerState {
  epoch: number;
  /** The last batches of this epoch, oldest first. */
  batches: Batch[];
  lastTimestampMs: number;
  /** The first offset of the transaction that the producer has open on this partition. */
  transactionFrom: number | undefined;
}

export interface EndedTransaction {
  producerId: bigint;
  firstOffset: number;
  markerOffset: number;
  isAborted: boolean;
}

export const sequenceAfter = ({ sequence, offset, next }: Batch): number => (sequence + next - offset) % SEQUENCES;

/** What one partition remembers of its idempotent producers, by the rules of Kafka's `ProducerStateManager`. */
export class ProducerStates {
  readonly byId = new Map<bigint, ProducerState>();
  ended: EndedTransaction[] = [];

  /** The stored batch that has the same numbers, if it is still remembered. Its records are not compared. */
  duplicateOf(batch: Batch): Batch | undefined {
    const state = this.byId.get(batch.producerId);
    if (state?.epoch !== batch.producerEpoch) return undefined;
    return state.batches.find((it) => it.sequence === batch.sequence && sequenceAfter(it) === sequenceAfter(batch));
  }

  /** Throws unless a client may append this batch. A producer that is not remembered may begin at any sequence. */
  check(batch: Batch): void {
    const state = this.byId.get(batch.producerId);
    if (!state) return;
    if (batch.producerEpoch < state.epoch) throw new Refusal("INVALID_PRODUCER_EPOCH");
    const last = batch.producerEpoch === state.epoch ? state.batches.at(-1) : undefined;
    if (batch.sequence !== (last ? sequenceAfter(last) : 0)) throw new Refusal("OUT_OF_ORDER_SEQUENCE_NUMBER");
    if (state.transactionFrom !== undefined && !batch.isTransactional) throw new Refusal("INVALID_TXN_STATE");
  }

  note(batch: Batch): void {
    const { producerId, producerEpoch: epoch, offset } = batch;
    if (producerId === NO_PRODUCER) return;
    const before = this.byId.get(producerId);
    const kept = before?.epoch === epoch ? before.batches : [];
    const batches = batch.isControl ? kept : [...kept.slice(1 - REMEMBERED_BATCHES), batch];
    const firstOffset = before?.transactionFrom;
    if (batch.isControl && firstOffset !== undefined)
      this.ended.push({ producerId, firstOffset, markerOffset: offset, isAborted: endingIn(batch) === "abort" });
    const transactionFrom = batch.isTransactional && !batch.isControl ? (firstOffset ?? offset) : undefined;
    this.byId.set(producerId, { epoch, batches, lastTimestampMs: batch.maxTimestampMs, transactionFrom });
  }

  /** Where the oldest transaction begins that is open, or whose marker the followers lack. Infinite if there is none. */
  firstUnstableOffset(highWatermark: number): number {
    let first = Number.POSITIVE_INFINITY;
    for (const { transactionFrom = first } of this.byId.values()) first = Math.min(first, transactionFrom);
    const unreplicated = this.ended.slice(this.ended.findLastIndex((it) => it.markerOffset < highWatermark) + 1);
    return Math.min(first, ...unreplicated.map(({ firstOffset }) => firstOffset));
  }

  /** A producer's age goes by its last batch's own timestamp, so one that writes old records is forgotten at once. */
  forgetUpTo(timestampMs: number): void {
    for (const [id, { transactionFrom, lastTimestampMs }] of this.byId)
      if (transactionFrom === undefined && lastTimestampMs <= timestampMs) this.byId.delete(id);
  }
}
