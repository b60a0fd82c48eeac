import type { Span } from "../../api/model/offsets.ts";
import type { Batch } from "../../records/batch.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { copiesIn, isCopyOf, type StoredCopy, type TargetLog } from "../client/target-log.ts";
import { isRepairId } from "../protocol/producer-ids.ts";

/** What one step of a scan has read past, apart from the copy that it looked for. */
export interface ScanResult {
  /** The target offset that has been read up to. */
  offset: number;
  /** The records of writers other than the link. */
  unreplicated: Span[];
  /** How many records were repairs, which are neither copies nor unreplicated writes. */
  repairs: number;
  /** The newest batch of the writer that was read, from which its numbering continues. */
  last: Batch | undefined;
  /** Whether the scan passed a record of the writer that is not the copy that was looked for. */
  unmatched: boolean;
}

/**
 * Reads a target partition onwards from a writer's checkpoint, to find the copies that the writer stored and did not
 * journal. The writer's batches are told by their producer id, and a copy is matched to its original by content,
 * since a copy does not carry its source offset.
 *
 * Invariants:
 * - A writer stores its copies in source order, so callers must ask for records in source order. The scan only moves
 *   forward, and passes each target record once.
 * - Everything that the scan passes is reported in exactly one `ScanResult`. A caller that accounts for the target
 *   must take in every result, and so cannot use `isNext`.
 * - Once `find` has failed, the scan is at the end of the log, and no later record will be found either.
 * - A scanner that has thrown, or has reached the end, sees nothing more. Make a new one from the writer's state.
 */
export class TargetScanner {
  readonly #batches: AsyncGenerator<Batch>;
  readonly #producerId: bigint;
  readonly #patienceBytes: number;
  #offset: number;
  /** The copies in the current batch that have not been passed yet, last first. */
  #copies: StoredCopy[] = [];

  /** The scan gives up, as if at the end, after `patienceBytes` in a row from other writers. */
  constructor(log: TargetLog, producerId: bigint, from: number, patienceBytes = Number.POSITIVE_INFINITY) {
    this.#batches = log.batches(from);
    this.#producerId = producerId;
    this.#offset = from;
    this.#patienceBytes = patienceBytes;
  }

  /** Reads on to the writer's next record, without passing it. `more` is false if the writer has no further record. */
  async peek(): Promise<ScanResult & { more: boolean }> {
    const passed: ScanResult = {
      offset: this.#offset,
      unreplicated: [],
      repairs: 0,
      last: undefined,
      unmatched: false,
    };
    const more = await this.#fill(passed);
    return { ...passed, offset: this.#offset, more };
  }

  /** Whether the writer's next record is this record's copy. What the scan passes on the way is not reported. */
  async isNext(original: KafkaRecord): Promise<boolean> {
    const copy = (await this.peek()).more ? this.#copies.at(-1) : undefined;
    return copy !== undefined && isCopyOf(copy, original);
  }

  /** Reads on past this record's copy, and gives the copy's offset as `found`. Without a copy, reads to the end. */
  async find(original: KafkaRecord): Promise<ScanResult & { found: number | undefined }> {
    const passed: ScanResult = {
      offset: this.#offset,
      unreplicated: [],
      repairs: 0,
      last: undefined,
      unmatched: false,
    };
    while (await this.#fill(passed)) {
      const copy = this.#copies.pop() as StoredCopy;
      this.#offset = copy.offset + 1;
      if (isCopyOf(copy, original)) return { ...passed, offset: this.#offset, found: copy.offset };
      passed.unmatched = true;
    }
    return { ...passed, offset: this.#offset, found: undefined };
  }

  /** Reads batches until one has copies of the writer, noting the others in `passed`. False at the end of the log. */
  async #fill(passed: ScanResult): Promise<boolean> {
    for (let bytes = 0; this.#copies.length === 0; ) {
      const { value: batch } = bytes < this.#patienceBytes ? await this.#batches.next() : { value: undefined };
      if (!batch) return false;
      if (batch.numbering.producerId === this.#producerId) {
        passed.last = batch;
        this.#copies = (await copiesIn(batch)).filter(({ offset }) => offset >= this.#offset).reverse();
      } else if (isRepairId(batch.producerId)) passed.repairs += batch.count;
      else {
        bytes += batch.bytes.length;
        const [from, last] = [Math.max(this.#offset, batch.offset), passed.unreplicated.at(-1)];
        // A transaction marker may extend a span, but is no record and so begins none.
        if (last) last.to = batch.next;
        else if (!batch.is("control")) passed.unreplicated.push({ from, to: batch.next });
      }
      if (this.#copies.length === 0) this.#offset = batch.next;
    }
    return true;
  }
}
