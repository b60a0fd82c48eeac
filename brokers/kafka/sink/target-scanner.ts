import type { Span } from "../../api/offsets.ts";
import type { Batch } from "../../records/batch.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { copiesIn, isCopyOf, type StoredCopy, type TargetLog } from "../client/target-log.ts";
import { isRepairId } from "../protocol/producer-ids.ts";

/** What reading on has shown, apart from the copy that was looked for. */
export interface ScanResult {
  /** The offset that has been read up to. */
  offset: number;
  /** Records of other writers. */
  unreplicated: Span[];
  /** How many records were repairs, which are neither copies nor foreign. */
  repairs: number;
  /** The writer's newest batch. */
  last: Batch | undefined;
  /** Whether one of its records was the copy of nothing that was asked for. */
  unmatched: boolean;
}

/** What one writer has stored past its checkpoint, read in step with the source so that none of it is sent again. */
export class TargetScanner {
  readonly #batches: AsyncGenerator<Batch>;
  readonly #producerId: bigint;
  readonly #patienceBytes: number;
  #offset: number;
  /** The rest of the batch that is being read, last first. */
  #copies: StoredCopy[] = [];

  /** With `patienceBytes`, that much from other writers counts as the end. */
  constructor(log: TargetLog, producerId: bigint, from: number, patienceBytes = Number.POSITIVE_INFINITY) {
    this.#batches = log.batches(from);
    this.#producerId = producerId;
    this.#offset = from;
    this.#patienceBytes = patienceBytes;
  }

  /** Reads on to the writer's next record, without passing it. `more` is false at the end. */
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

  /** Reads on past this record's copy, or to the end if there is none. */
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
        if (last) last.to = batch.next;
        else if (!batch.is("control")) passed.unreplicated.push({ from, to: batch.next });
      }
      if (this.#copies.length === 0) this.#offset = batch.next;
    }
    return true;
  }
}
