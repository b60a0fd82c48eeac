import type { KafkaRecord } from "../../records/records.ts";
import type { TargetLog } from "../client/target-log.ts";
import { Predecessors } from "./predecessors.ts";
import { TargetScanner } from "./target-scanner.ts";
import type { WriterState } from "./writer-state.ts";

export interface Logs {
  /** The partition that is written to. */
  into: TargetLog;
  /** The partition of the records' own topic. It differs from `into` when stranded records are diverted. */
  original: TargetLog;
}

/**
 * After a start or any failure, the target may have more copies than were acknowledged. A catch-up looks for the
 * pending records there, in order and by content, and advances the writer's state past each one that it finds. The
 * first record that is missing must be sent, and so must all after it that no predecessor has stored.
 */
export class CatchUp {
  readonly predecessors: Predecessors;
  readonly #state: WriterState;
  readonly #isDiverted: boolean;
  readonly #own: TargetScanner;

  constructor(state: WriterState, { into, original }: Logs) {
    this.#state = state;
    this.#isDiverted = into !== original;
    this.#own = new TargetScanner(into, state.producerId, state.targetNext);
    this.predecessors = new Predecessors(state, into);
  }

  /** False if the target has no further copies, which spares the caller decoding a batch. */
  async mayFindMore(): Promise<boolean> {
    return this.#state.searches.length > 0 || this.lookAhead();
  }

  /** Notes what others have written, up to this writer's next record. True if there is such a record. */
  async lookAhead(): Promise<boolean> {
    const passed = await this.#own.peek();
    this.#state.passed(passed);
    return passed.more;
  }

  /** Which writer has stored this record: a predecessor, this one, or neither. */
  async find(record: KafkaRecord): Promise<"predecessor" | "own" | undefined> {
    const earlier = await this.predecessors.find(record);
    if (earlier) {
      this.#advancePast(record, earlier.offset);
      return "predecessor";
    }
    const { found, ...passed } = await this.#own.find(record);
    this.#state.passed(passed);
    if (found === undefined) return undefined;
    this.#advancePast(record, found);
    return "own";
  }

  /** `target` is the offset of the record's copy, or undefined if the map has it already. */
  #advancePast(record: KafkaRecord, target: number | undefined): void {
    if (target !== undefined && !this.#isDiverted) this.#state.map.noteCopied(record.offset, target, 1);
    this.#state.sourceNext = record.offset + 1;
  }
}
