import type { KafkaRecord } from "../../records/records.ts";
import type { TargetLog } from "../client/target-log.ts";
import { TargetScanner } from "./target-scanner.ts";
import type { WriterState } from "./writer-state.ts";

/** The earlier flow was sealed before applications wrote, so its last copies are not far among their records. */
const EARLIER_PATIENCE_BYTES = 16 * 1024 * 1024;

export interface Logs {
  into: TargetLog;
  /** Where the earlier flow wrote. It differs from `into` when stranded records are diverted. */
  original: TargetLog;
}

/**
 * After a start or any failure, the target may hold more than was acknowledged. This finds the waiting records
 * there, by content, until one is missing; from that one on, they must be sent.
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

  /** False if there is nothing left to find, which spares decoding a batch. */
  async mayFindMore(): Promise<boolean> {
    return this.#state.earlier !== undefined || this.lookAhead();
  }

  /** Notes what others have written, up to this writer's next record. True if there is one. */
  async lookAhead(): Promise<boolean> {
    const passed = await this.#own.peek();
    this.#state.passed(passed);
    return passed.more;
  }

  /** Who stored this record, if anyone has. */
  async find(record: KafkaRecord): Promise<"earlier" | "own" | undefined> {
    if (await this.wasCopiedEarlier(record)) return "earlier";
    const { found, ...passed } = await this.#own.find(record);
    this.#state.passed(passed);
    if (found === undefined) return undefined;
    return this.#found(record, this.#logs.into === this.#logs.original ? found : undefined, "own");
  }

  /** Whether the earlier flow stored this record. Once it has not stored one, it has stored no later one. */
  async wasCopiedEarlier(record: KafkaRecord): Promise<boolean> {
    const { earlier } = this.#state;
    if (!earlier || !this.#earlier) return false;
    if (record.offset < earlier.sourceNext) return this.#found(record, undefined, true);
    const { found, offset } = await this.#earlier.find(record);
    this.#state.earlier = found === undefined ? undefined : { ...earlier, targetNext: offset };
    return found !== undefined && this.#found(record, found, true);
  }

  #found<T>(record: KafkaRecord, target: number | undefined, by: T): T {
    if (target !== undefined) this.#state.map.noteCopied(record.offset, target, 1);
    this.#state.sourceNext = record.offset + 1;
    return by;
  }
}
