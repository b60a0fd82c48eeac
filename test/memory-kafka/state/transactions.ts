import type { Clock } from "../../../common/clock.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { Refusal } from "../refusal.ts";
import type { Log } from "../storage/log.ts";
import { type Ending, newMarker } from "../storage/markers.ts";
import type { Groups } from "./groups.ts";

const MAX_TIMEOUT_MS = 900_000;

export interface ProducerIdentity {
  producerId: bigint;
  producerEpoch: number;
}

interface Open {
  startMs: number;
  logs: Set<Log>;
  groups: Set<string>;
  cancelTimeout(): void;
}

export interface TransactionalProducer extends ProducerIdentity {
  timeoutMs: number;
  open?: Open | undefined;
  lastEnding?: Ending | undefined;
}

/**
 * The state of the transaction coordinators, under the first transaction protocol: an epoch rises only when a producer
 * is replaced or times out. Markers are written at once.
 */
export class Transactions {
  readonly byId = new Map<string, TransactionalProducer>();
  readonly #clock: Clock;
  readonly #groups: Groups;
  #nextProducerId = 0n;

  constructor(clock: Clock, groups: Groups) {
    this.#clock = clock;
    this.#groups = groups;
  }

  /** For a producer that is only idempotent. */
  newProducer(): ProducerIdentity {
    return { producerId: this.#nextProducerId++, producerEpoch: 0 };
  }

  /** Fences the id's last producer. If that had a transaction open, it is aborted and the caller must ask again. */
  init(id: string, timeoutMs: number): ProducerIdentity {
    if (timeoutMs <= 0 || timeoutMs > MAX_TIMEOUT_MS) throw new Refusal("INVALID_TRANSACTION_TIMEOUT");
    const producer = getOrCreate<string, TransactionalProducer>(this.byId, id, () => ({
      ...this.newProducer(),
      producerEpoch: -1,
      timeoutMs,
    }));
    if (producer.open) {
      this.#fence(producer);
      throw new Refusal("CONCURRENT_TRANSACTIONS");
    }
    Object.assign(producer, { timeoutMs, lastEnding: undefined });
    return { producerId: producer.producerId, producerEpoch: ++producer.producerEpoch };
  }

  /** The producer's open transaction, which begins now if there is none. The caller adds logs and groups to it. */
  begin(id: string, identity: ProducerIdentity): Open {
    const producer = this.current(id, identity);
    producer.open ??= {
      startMs: this.#clock.wallMs(),
      logs: new Set(),
      groups: new Set(),
      cancelTimeout: this.#clock.after(producer.timeoutMs, () => this.#fence(producer)),
    };
    return producer.open;
  }

  end(id: string, identity: ProducerIdentity, ending: Ending): void {
    const producer = this.current(id, identity);
    if (!producer.open && producer.lastEnding !== ending) throw new Refusal("INVALID_TXN_STATE");
    this.#end(producer, ending);
  }

  /** Throws unless this is the id's present producer. */
  current(id: string, { producerId, producerEpoch }: ProducerIdentity): TransactionalProducer {
    const producer = this.byId.get(id);
    if (producer?.producerId !== producerId) throw new Refusal("INVALID_PRODUCER_ID_MAPPING");
    if (producer.producerEpoch !== producerEpoch) throw new Refusal("INVALID_PRODUCER_EPOCH");
    return producer;
  }

  cancelTimeouts(): void {
    for (const { open } of this.byId.values()) open?.cancelTimeout();
  }

  #fence(producer: TransactionalProducer): void {
    producer.producerEpoch++;
    this.#end(producer, "abort");
  }

  #end(producer: TransactionalProducer, ending: Ending): void {
    const { producerId, producerEpoch, open } = producer;
    open?.cancelTimeout();
    for (const log of open?.logs ?? []) log.append(newMarker(producerId, producerEpoch, ending, this.#clock.wallMs()));
    this.#groups.endTransaction(producerId, ending);
    producer.open = undefined;
    producer.lastEnding = ending;
  }
}
