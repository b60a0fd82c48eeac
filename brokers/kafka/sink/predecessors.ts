import { getOrCreate } from "../../../common/collections.ts";
import type { KafkaRecord } from "../../records/records.ts";
import type { TargetLog } from "../client/target-log.ts";
import { covers, hasPassed, type Search } from "./searches.ts";
import { TargetScanner } from "./target-scanner.ts";
import type { WriterState } from "./writer-state.ts";

/**
 * How far to search for a flow's last copies. A flow is sealed before applications begin to write, so its copies cannot
 * be far among their records. Recovered records can be anywhere among them.
 */
const FLOW_PATIENCE_BYTES = 16 * 1024 * 1024;

/**
 * Carries out a writer's searches for what its predecessors stored and did not journal, and drops each search from the
 * writer's state once it can find nothing more. Ask for records in source order.
 */
export class Predecessors {
  readonly #state: WriterState;
  readonly #log: TargetLog;
  readonly #scanners = new Map<Search, TargetScanner>();

  constructor(state: WriterState, log: TargetLog) {
    this.#state = state;
    this.#log = log;
  }

  /** Whether a predecessor stored this record, and where, if its offset map does not say. */
  async find(record: KafkaRecord): Promise<{ offset?: number } | undefined> {
    const { searches } = this.#state;
    if (searches.some((it) => hasPassed(it, record.offset))) return {};
    // The oldest is asked first, because each later writer passed over what the ones before it had stored.
    for (const search of searches) {
      if (search.range && record.offset >= search.range.to) this.#drop(search);
      if (!covers(search, record.offset)) continue;
      const scanner = this.#scannerOf(search);
      // A flow copies every record, so it has none after one that it lacks. A recovery diverts some, and goes on.
      const mayHave = !search.range || (await scanner.isNext(record));
      const offset = mayHave ? (await scanner.find(record)).found : undefined;
      const { more, offset: searchedTo } = await scanner.peek();
      search.targetNext = searchedTo;
      if (!more) this.#drop(search);
      if (offset !== undefined) return { offset };
    }
    return undefined;
  }

  /** Whether `find` may succeed for this record, were it to fail for all that come before it. */
  async mayHave(record: KafkaRecord): Promise<boolean> {
    for (const search of this.#state.searches.filter((it) => covers(it, record.offset)))
      if (hasPassed(search, record.offset) || (await this.#scannerOf(search).isNext(record))) return true;
    return false;
  }

  /** Drops the searches that have nothing left to find, without waiting for a record that shows it. */
  async dropFinished(): Promise<void> {
    const { searches, sourceNext } = this.#state;
    for (const search of searches) {
      const { from = 0, to = Number.POSITIVE_INFINITY } = search.range ?? {};
      if (Math.max(from, sourceNext) < search.sourceNext) continue;
      if (sourceNext >= to || !(await this.#scannerOf(search).peek()).more) this.#drop(search);
    }
  }

  #scannerOf(search: Search): TargetScanner {
    const patience = search.range ? undefined : FLOW_PATIENCE_BYTES;
    const open = (): TargetScanner => new TargetScanner(this.#log, search.producerId, search.targetNext, patience);
    return getOrCreate(this.#scanners, search, open);
  }

  #drop(search: Search): void {
    this.#state.searches = this.#state.searches.filter((it) => it !== search);
  }
}
