import { z } from "zod";
import { withStoredKeys } from "../../../common/stored-keys.ts";
import type { KafkaBatch } from "../../api/model/chunk.ts";
import type { LogMark } from "../../api/model/log-versions.ts";
import { offsetSchema, type Span } from "../../api/model/offsets.ts";
import type { EarlierWriting, Writing } from "../../api/pipe/sink.ts";
import type { Numbering } from "../../records/batch.ts";
import { countOf, nextOffset } from "../../records/batches.ts";
import { IN_ORDER, inverted, OffsetMap, parseSegments, type Segment, segmentsSchema } from "../positions/offset-map.ts";
import { producerIdOf } from "../protocol/producer-ids.ts";
import { parseSearches, type Search, searchesSchema, storedSearches } from "./searches.ts";
import type { ScanResult } from "./target-scanner.ts";

/** Kafka's producer epoch has 16 bits, and its sequence numbers wrap round at 31. */
const MAX_EPOCH = 32_767;
const SEQUENCES = 2 ** 31;

/** A writer's state as it is journalled with each checkpoint. `WriterState` describes the fields. */
const driverStateSchema = withStoredKeys(
  z.object({
    sourceNext: offsetSchema,
    targetNext: offsetSchema,
    epoch: z.int(),
    sequence: z.int(),
    repairs: z.int().optional(),
    searches: searchesSchema.optional(),
    /** The first release's only search, which was for the earlier flow's copies: how far it had got on the target. */
    earlierTargetNext: offsetSchema.optional(),
    map: segmentsSchema,
  }),
  { sourceNext: "next", targetNext: "tail", earlierTargetNext: "earlierTail" },
);
type WriterDriverState = z.infer<typeof driverStateSchema>;

/** Undefined for a writer that has no checkpoint yet. */
function parseDriverState(driverState: unknown): WriterDriverState | undefined {
  return driverStateSchema.safeParse(driverState).data;
}

/** The offset map within a writer's journalled state. Empty if there is no such state. */
export function segmentsIn(driverState: unknown): Segment[] {
  return parseSegments(parseDriverState(driverState)?.map ?? []);
}

/**
 * How far one writer has got on one partition: what it has copied, where the copies are, and how its next batch must
 * be numbered. The state is journalled with each checkpoint, and a new process resumes from it.
 *
 * Every method is synchronous and leaves these invariants true, so the state can be journalled at any moment:
 * - Every source record below `sourceNext` is on the target, unless it was left out on purpose (aborted, skipped or
 *   without a key).
 * - Every target record from where the writer began up to `targetNext` is accounted for. It is this writer's, or a
 *   repair, or it was noted in `unreplicated`. The writer's own are in `map`, unless they were diverted.
 * - The state may lag behind the target, and never runs ahead of it. Copies at or past `targetNext` may exist, after a
 *   crash or a lost reply, and `CatchUp` finds them before anything is sent.
 * - Within one producer epoch, a sequence number always stands for the same source record. The broker therefore
 *   rejects or ignores a record that a second process sends again. Whatever would break this rule, such as leaving a
 *   record out, must set `renumber`.
 */
export class WriterState {
  readonly producerId: bigint;
  readonly map: OffsetMap;
  sourceNext: number;
  targetNext: number;
  /**
   * The records below `targetNext` that others, such as an application, wrote straight to the target. They are not lag:
   * the source does not have them. Spans are in order and do not overlap.
   */
  unreplicated: Span[] = [];
  /** `targetNext` at the last survey, with the target's leader epoch then. A later leader must have that much. */
  mark: LogMark | undefined;
  /** How many of the target's records below `targetNext` are repairs. */
  repairs: number;
  /** What is left to find of the predecessors' copies, oldest first. */
  searches: Search[];
  /** Whether the next batch must begin a new producer epoch. */
  renumber: boolean;
  /**
   * Set if two processes might not send the very same records: the source may be compacted between their reads, or they
   * may choose different stranded records to deliver. A sequence number could then stand for two records, so this
   * process never continues an epoch that another began.
   */
  readonly #needsOwnEpoch: boolean;
  readonly #mostUnreplicated: number;
  #epoch: number;
  #sequence: number;

  /** `mostSegments` and `mostUnreplicated` bound the memory of `map` and `unreplicated`. */
  constructor(writing: Writing, mostSegments: number, mostUnreplicated: number) {
    const { selective = false, origin, from, after } = writing;
    const saved = parseDriverState(writing.driverState);
    // A writer without a checkpoint begins at `from` on the source, and at the target's end as it was then (`after`).
    const start = saved ?? { sourceNext: from, targetNext: after, epoch: 0, sequence: 0 };
    this.producerId = producerIdOf(writing);
    this.sourceNext = start.sourceNext;
    this.targetNext = start.targetNext;
    this.#epoch = start.epoch;
    this.#sequence = start.sequence;
    // A count of zero is not stored.
    this.repairs = saved?.repairs ?? 0;
    this.#mostUnreplicated = mostUnreplicated;
    this.#needsOwnEpoch = origin.compacted || selective;
    this.renumber = this.#needsOwnEpoch;
    this.map = new OffsetMap(saved ? parseSegments(saved.map) : inheritedSegments(writing), mostSegments);
    this.searches = saved ? resumedSearches(writing, saved) : inheritedSearches(writing);
  }

  /** No copy that `map` lacks can be below this target offset. */
  get mappedBelow(): number {
    return Math.min(this.targetNext, ...this.searches.map(({ targetNext }) => targetNext));
  }

  /**
   * Gives the producer id, epoch and sequence for the batch that follows `unacknowledged` records in flight. If
   * `renumber` is set, this first begins a new epoch, and clears `renumber`.
   */
  numberNextBatch(unacknowledged: number): Numbering {
    if (this.renumber && this.#epoch < MAX_EPOCH) {
      this.#epoch++;
      this.#sequence = 0;
    }
    this.renumber = false;
    return { producerId: this.producerId, epoch: this.#epoch, sequence: (this.#sequence + unacknowledged) % SEQUENCES };
  }

  /** How many records can follow `unacknowledged` records in flight before the sequence wraps round to zero. */
  roomBeforeWrap(unacknowledged: number): number {
    return SEQUENCES - ((this.#sequence + unacknowledged) % SEQUENCES);
  }

  /** Notes that the target has stored `batch` at `offset`. `mapped` is false for copies that go to a diverted topic. */
  stored(batch: KafkaBatch, offset: number, mapped: boolean): void {
    // Someone else wrote whatever lies between the writer's last batch and this one.
    if (offset > this.targetNext) this.#noteUnreplicated([{ from: this.targetNext, to: offset }]);
    this.targetNext = offset;
    for (const { from, to } of batch.offsets) {
      if (mapped) this.map.noteCopied(from, this.targetNext, to - from);
      this.targetNext += to - from;
    }
    this.sourceNext = nextOffset(batch);
    this.#sequence = (this.#sequence + countOf(batch)) % SEQUENCES;
  }

  /**
   * Advances `targetNext` over a stretch of the target that a `TargetScanner` has read, and counts the repairs and
   * unreplicated writes in that stretch. If the stretch has batches of this writer, the numbering continues from the last.
   */
  passed({ offset, unreplicated, repairs, last, unmatched }: ScanResult): void {
    this.repairs += repairs;
    this.#noteUnreplicated(unreplicated);
    this.targetNext = offset;
    this.renumber ||= unmatched;
    if (!last) return;
    const { epoch, sequence } = last.numbering;
    if (epoch < this.#epoch) return;
    if (epoch > this.#epoch && this.#needsOwnEpoch) this.renumber = true;
    this.#epoch = epoch;
    this.#sequence = (sequence + last.next - last.offset) % SEQUENCES;
  }

  /** The state to journal, with the map thinned to about `mostSegments`. */
  driverState(mostSegments: number): Record<string, unknown> {
    // Written under the stored keys directly, since `z.encode` is too slow for thousands of partitions.
    return {
      next: this.sourceNext,
      tail: this.targetNext,
      epoch: this.#epoch,
      sequence: this.#sequence,
      repairs: this.repairs || undefined,
      searches: storedSearches(this.searches),
      map: this.map.stored(mostSegments),
    };
  }

  /**
   * At the limit, the last span grows instead of a new one being added. It then takes in some of the writer's own
   * records, which is harmless: whoever reads the span passes over the link's own writes.
   */
  #noteUnreplicated(spans: Span[]): void {
    for (const { from, to } of spans.filter((span) => span.from < span.to)) {
      const last = this.unreplicated.at(-1);
      const extendsLast = last && (last.to === from || this.unreplicated.length >= this.#mostUnreplicated);
      this.unreplicated = extendsLast
        ? [...this.unreplicated.slice(0, -1), { from: last.from, to }]
        : [...this.unreplicated, { from, to }];
    }
  }
}

/**
 * The map with which a writer begins, so that positions in older records can still be translated. A flow has the
 * earlier flow's. Any writer has those of the ranges that it goes on with, and what an earlier flow copied past `from`.
 */
function inheritedSegments({ earlier, predecessors = [], part, from, after }: Writing): Segment[] {
  const passedOver = predecessors.flatMap(({ range, driverState }) =>
    segmentsIn(driverState).filter(({ sourceEnd }) => range || sourceEnd > from),
  );
  if (!earlier || part !== undefined) return passedOver;
  const earlierSaved = parseDriverState(earlier.driverState);
  // Without the earlier map, all that is known is that the records before each side's start are in the same order.
  if (!earlierSaved)
    return [{ source: 0, sourceEnd: from, target: 0, targetEnd: after, kind: IN_ORDER }, ...passedOver];
  const segments = parseSegments(earlierSaved.map);
  return [...(earlier.reversed ? inverted(segments) : segments), ...passedOver];
}

/** A predecessor that has no checkpoint is not known to have copied anything, and began at its own `after`. */
function searchFor({ writer, part, range, after, driverState }: EarlierWriting, { idLayout }: Writing): Search {
  const { sourceNext = 0, targetNext = after } = parseDriverState(driverState) ?? {};
  return {
    producerId: producerIdOf({ writer, ...(part !== undefined && { part }), idLayout }),
    sourceNext,
    targetNext,
    range,
  };
}

function inheritedSearches(writing: Writing): Search[] {
  return (writing.predecessors ?? []).flatMap((predecessor) => [
    ...parseSearches(parseDriverState(predecessor.driverState)?.searches),
    searchFor(predecessor, writing),
  ]);
}

function resumedSearches(writing: Writing, { searches, earlierTargetNext }: WriterDriverState): Search[] {
  const earlierFlow = writing.predecessors?.at(-1);
  if (!earlierFlow || earlierTargetNext === undefined) return parseSearches(searches);
  return [{ ...searchFor(earlierFlow, writing), targetNext: earlierTargetNext }];
}
