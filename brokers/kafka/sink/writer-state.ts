import { z } from "zod";
import type { KafkaBatch, Writing } from "../../api/copying.ts";
import { offsetSchema, type Span } from "../../api/offsets.ts";
import type { Numbering } from "../../records/batch.ts";
import { countOf, nextOffset } from "../../records/batches.ts";
import { IN_ORDER, inverted, OffsetMap, parseSegments, type Segment, segmentsSchema } from "./offset-map.ts";
import type { Passed } from "./target-scanner.ts";
import { producerIdOf } from "./writers.ts";

const MAX_EPOCH = 32_767;
const SEQUENCES = 2 ** 31;

const memoSchema = z.object({
  next: offsetSchema,
  tail: offsetSchema,
  epoch: z.int(),
  sequence: z.int(),
  /** How far the earlier flow's last copies have been looked through. Absent once they all have. */
  earlierTail: offsetSchema.optional(),
  repairs: z.int().optional(),
  map: segmentsSchema,
});
type Memo = z.infer<typeof memoSchema>;

export function segmentsIn(driverState: unknown): Segment[] {
  return parseSegments(memoSchema.safeParse(driverState).data?.map ?? []);
}

/** Where one writer stands on one partition. Every change leaves it true, so it can be journalled at any moment. */
export class WriterState {
  readonly producerId: bigint;
  readonly map: OffsetMap;
  /** Every source record below this is on the target. */
  next: number;
  /** Every record of this writer below this target offset is in the map. */
  tail: number;
  /** Records below `tail` that others wrote. */
  unreplicated: Span[] = [];
  /** How many of the records below `tail` are repairs. */
  repairs: number;
  /** The flow before this one may have stored more than it journalled. `next` and `tail` are what it did journal. */
  earlier: { producerId: bigint; next: number; tail: number } | undefined;
  /** Whether the next batch must begin a new epoch. */
  renumber: boolean;
  readonly #renumbers: boolean;
  readonly #mostForeign: number;
  #epoch: number;
  #sequence: number;

  constructor(
    { writer, part, selective = false, origin, from, after, driverState, earlier }: Writing,
    mostSegments: number,
    mostForeign: number,
  ) {
    this.#mostForeign = mostForeign;
    const [saved, before] = [driverState, earlier?.driverState].map((it) => memoSchema.safeParse(it).data);
    this.producerId = producerIdOf(writer, part);
    this.next = saved?.next ?? from;
    this.tail = saved?.tail ?? after;
    this.repairs = saved?.repairs ?? 0;
    this.#epoch = saved?.epoch ?? 0;
    this.#sequence = saved?.sequence ?? 0;
    // Compaction or selection changes what the nth record is, so another process's numbering cannot be carried on.
    this.#renumbers = origin.compacted || selective;
    this.renumber = this.#renumbers;

    const earlierTail = saved ? saved.earlierTail : (before?.tail ?? earlier?.after);
    if (earlier && !earlier.reversed && earlierTail !== undefined)
      this.earlier = { producerId: producerIdOf(earlier.writer), next: before?.next ?? 0, tail: earlierTail };

    let segments = parseSegments(saved?.map ?? []);
    if (!saved && earlier && part === undefined) {
      const unknown = [{ source: 0, sourceEnd: from, target: 0, targetEnd: after, kind: IN_ORDER }];
      const known = before && parseSegments(before.map);
      segments = known ? (earlier.reversed ? inverted(known) : known) : unknown;
    }
    this.map = new OffsetMap(segments, mostSegments);
  }

  /**
   * For the batch that follows `unacknowledged` records. A sequence number stands for one source record, so the
   * broker itself keeps two processes that copy the same partition from storing a record twice.
   */
  numbering(unacknowledged: number): Numbering {
    if (this.renumber && this.#epoch < MAX_EPOCH) [this.#epoch, this.#sequence] = [this.#epoch + 1, 0];
    this.renumber = false;
    return { producerId: this.producerId, epoch: this.#epoch, sequence: (this.#sequence + unacknowledged) % SEQUENCES };
  }

  /** `mapped` is false when the copies go to another topic than the original's. */
  stored(batch: KafkaBatch, offset: number, mapped: boolean): void {
    if (offset > this.tail) this.#noteForeign([{ from: this.tail, to: offset }]);
    this.tail = offset;
    for (const { from, to } of batch.offsets) {
      if (mapped) this.map.place(from, this.tail, to - from);
      this.tail += to - from;
    }
    this.next = nextOffset(batch);
    this.#sequence = (this.#sequence + countOf(batch)) % SEQUENCES;
  }

  passed({ offset, unreplicated, repairs, last, unmatched }: Passed): void {
    this.repairs += repairs;
    this.#noteForeign(unreplicated);
    this.tail = offset;
    const { epoch = -1, sequence = 0 } = last?.numbering ?? {};
    this.renumber ||= unmatched || (this.#renumbers && epoch > this.#epoch);
    if (last && epoch >= this.#epoch)
      [this.#epoch, this.#sequence] = [epoch, (sequence + last.next - last.offset) % SEQUENCES];
  }

  driverState(mostSegments: number): Memo {
    const { next, tail } = this;
    const [epoch, sequence] = [this.#epoch, this.#sequence];
    const repairs = this.repairs || undefined;
    return {
      next,
      tail,
      epoch,
      sequence,
      repairs,
      earlierTail: this.earlier?.tail,
      map: this.map.stored(mostSegments),
    };
  }

  /** A span may take in some of the writer's own records, which whoever reads it passes over as echoes. */
  #noteForeign(spans: Span[]): void {
    for (const { from, to } of spans.filter((span) => span.from < span.to)) {
      const last = this.unreplicated.at(-1);
      const joins = last && (last.to === from || this.unreplicated.length >= this.#mostForeign);
      this.unreplicated = joins
        ? [...this.unreplicated.slice(0, -1), { from: last.from, to }]
        : [...this.unreplicated, { from, to }];
    }
  }
}
