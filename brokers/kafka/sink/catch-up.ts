import type { KafkaRecord } from "../../records/records.ts";
import type { TargetLog } from "../client/target-log.ts";
import { TargetScanner } from "./target-scanner.ts";
import type { WriterState } from "./writer-state.ts";

/**
 * How far to search for the earlier flow's last copies. That flow was sealed before applications began to write, so
 * its copies cannot be far among their records.
 */
const EARLIER_PATIENCE_BYTES = 16 * 1024 * 1024;

export interface Logs {
  /** The partition that is written to. */
  into: TargetLog;
  /** The partition that the earlier flow wrote to. It differs from `into` when stranded records are diverted. */
  original: TargetLog;
}

/**
 * After a start or any failure, the target may have more copies than were acknowledged. A catch-up looks for the
 * pending records there, in order and by content, and advances the writer's state past each one that it finds. The
 * first record that is missing, and all after it, must be sent.
 */
export class CatchUp {
  readonly #state: WriterState;
  readonly #logs: Logs;
  readonly #own: TargetScanner;
  readonly #earlier: TargetScanner | undefined;

  constructor(state: WriterState, logs: Logs) {
    const { earlier } = state;
    this.#state = state;
    this.#logs = logs;
    this.#own = new TargetScanner(logs.into, state.producerId, state.targetNext);
    this.#earlier =
      earlier && new TargetScanner(logs.original, earlier.producerId, earlier.targetNext, EARLIER_PATIENCE_BYTES);
  }

  /** False if the target has no further copies, which spares the caller decoding a batch. */
  async mayFindMore(): Promise<boolean> {
    return this.#state.earlier !== undefined || this.lookAhead();
  }

  /** Notes what others have written, up to this writer's next record. True if there is such a record. */
  async lookAhead(): Promise<boolean> {
    const passed = await this.#own.peek();
    this.#state.passed(passed);
    return passed.more;
  }

  /** Forgets the earlier flow if it has no further copies, without waiting for a record that it lacks. */
  async lookForEarlier(): Promise<void> {
    const { earlier, sourceNext } = this.#state;
    if (!earlier || !this.#earlier || sourceNext < earlier.sourceNext) return;
    if (!(await this.#earlier.peek()).more) this.#state.earlier = undefined;
  }

  /** Which writer has stored this record: the earlier flow's, this one, or neither. */
  async find(record: KafkaRecord): Promise<"earlier" | "own" | undefined> {
    if (await this.wasCopiedEarlier(record)) return "earlier";
    const { found, ...passed } = await this.#own.find(record);
    this.#state.passed(passed);
    if (found === undefined) return undefined;
    const isDiverted = this.#logs.into !== this.#logs.original;
    this.#advancePast(record, isDiverted ? undefined : found);
    return "own";
  }

  /** Whether the earlier flow stored this record. After the first record that it lacks, that flow is forgotten. */
  async wasCopiedEarlier(record: KafkaRecord): Promise<boolean> {
    const { earlier } = this.#state;
    if (!earlier || !this.#earlier) return false;
    if (record.offset < earlier.sourceNext) {
      this.#advancePast(record, undefined);
      return true;
    }
    const { found, offset } = await this.#earlier.find(record);
    this.#state.earlier = found === undefined ? undefined : { ...earlier, targetNext: offset };
    if (found !== undefined) this.#advancePast(record, found);
    return found !== undefined;
  }

  /** `target` is the offset of the record's copy, or undefined if the map is not to learn of it. */
  #advancePast(record: KafkaRecord, target: number | undefined): void {
    if (target !== undefined) this.#state.map.noteCopied(record.offset, target, 1);
    this.#state.sourceNext = record.offset + 1;
  }
}
