import type { Written } from "../../api/pipe/sorting.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { copiesIn, isCopyOf, type StoredCopy, type TargetLog } from "../client/target-log.ts";
import { Predecessors } from "../sink/predecessors.ts";
import { WriterState } from "../sink/writer-state.ts";

/** Whether a stranded record goes to its own topic, or to the topic of diverted records. */
export type Destination = "deliver" | "divert";

/** A writer's state as of its checkpoint. It is only read, so it needs no room for a map. */
export function stateOf(writing: Written["delivering"]): WriterState {
  return new WriterState(writing, 1, 1);
}

/** The records that one writer, or a predecessor of it, has stored past its checkpoint. */
class Unjournalled {
  readonly #state: WriterState;
  readonly #predecessors: Predecessors;
  readonly #copies: AsyncGenerator<StoredCopy>;
  #first: Promise<IteratorResult<StoredCopy>> | undefined;

  constructor(log: TargetLog, state: WriterState) {
    const { producerId, targetNext } = state;
    this.#state = state;
    this.#predecessors = new Predecessors(state, log);
    this.#copies = (async function* (): AsyncGenerator<StoredCopy> {
      for await (const batch of log.batches(targetNext))
        if (batch.producerId === producerId)
          yield* (await copiesIn(batch)).filter(({ offset }) => offset >= targetNext);
    })();
  }

  async first(): Promise<StoredCopy | undefined> {
    this.#first ??= this.#copies.next();
    return (await this.#first).value;
  }

  async isExhausted(): Promise<boolean> {
    return this.#state.searches.length === 0 && !(await this.first());
  }

  /** Moves past this record's copy, if that is the next of any of the writers. */
  async take(record: KafkaRecord): Promise<boolean> {
    if (await this.#predecessors.find(record)) return true;
    const first = await this.first();
    if (!first || !isCopyOf(first, record)) return false;
    this.#first = undefined;
    return true;
  }
}

/**
 * What the serving side already has of a stranded range past its checkpoint: the last copies of its predecessors, and
 * whatever a process wrote before it died. A record that is there keeps its destination, whatever applications have
 * written since, so that no record is both delivered and diverted.
 */
export class AlreadyWritten {
  readonly #delivered: Unjournalled;
  readonly #diverted: Unjournalled | undefined;

  constructor({ delivering, diverting }: Written, own: TargetLog, diversion: TargetLog | undefined) {
    this.#delivered = new Unjournalled(own, stateOf(delivering));
    this.#diverted = diverting && diversion && new Unjournalled(diversion, stateOf(diverting.writing));
  }

  /** Call for each record in source order. Undefined for a record that is still to be judged. */
  async destinationOf(record: KafkaRecord): Promise<Destination | undefined> {
    if (await this.#delivered.take(record)) return "deliver";
    if (await this.#diverted?.take(record)) return "divert";
    // If a later record has been delivered, this one was passed over, and so was meant to be diverted.
    return (await this.#delivered.first()) ? "divert" : undefined;
  }

  /** Whether every record that was already written has been accounted for. */
  async isExhausted(): Promise<boolean> {
    return (await this.#delivered.isExhausted()) && (this.#diverted?.isExhausted() ?? true);
  }
}
