import { z } from "zod";
import { sum } from "../../../common/collections.ts";
import { offsetSchema } from "../../api/offsets.ts";

/** How much is known of the records within a segment. */
const EXACT = 0;
export const IN_ORDER = 1;
const UNORDERED = 2;

/** The records of a stretch of the source are within a stretch of the target. */
export interface Segment {
  source: number;
  sourceEnd: number;
  target: number;
  targetEnd: number;
  /** `EXACT`: one for one. `IN_ORDER`: in order, with gaps on either side that are no longer remembered. */
  kind: number;
}

export const segmentsSchema = z.array(z.tuple([offsetSchema, offsetSchema, offsetSchema, offsetSchema, z.int()]));
type StoredSegments = z.infer<typeof segmentsSchema>;

export function parseSegments(stored: StoredSegments): Segment[] {
  return stored.map(([source, count, target, copies, kind]) => ({
    source,
    sourceEnd: source + count,
    target,
    targetEnd: target + copies,
    kind,
  }));
}

export function inverted(segments: readonly Segment[]): Segment[] {
  return segments.map(({ source, sourceEnd, target, targetEnd, kind }) => ({
    source: target,
    sourceEnd: targetEnd,
    target: source,
    targetEnd: sourceEnd,
    kind,
  }));
}

/**
 * Where one partition's records are on the other side, whichever way they were copied. It need not rise: stranded
 * records come before newer ones on the side that was lost, and after them on the side that took over.
 */
export class OffsetMap {
  /** By `source`. */
  #segments: Segment[];
  readonly #most: number;
  /** Source offsets that groups are at. Thinning keeps them quick to look up. */
  groupOffsets: number[] = [];

  constructor(segments: readonly Segment[], most: number) {
    this.#segments = segments.toSorted((left, right) => left.source - right.source);
    this.#most = most;
  }

  /** `count` records from `source` were stored from `target`. */
  noteCopied(source: number, target: number, count: number): void {
    const last = this.#segments.at(-1);
    if (last?.kind === EXACT && last.sourceEnd === source && last.targetEnd === target) {
      last.sourceEnd += count;
      last.targetEnd += count;
    } else this.#insert({ source, sourceEnd: source + count, target, targetEnd: target + count, kind: EXACT });
  }

  /** Adds those that it does not have yet. */
  learn(segments: readonly Segment[]): void {
    const covers = (it: Segment, other: Segment): boolean =>
      it.source <= other.source &&
      it.sourceEnd >= other.sourceEnd &&
      it.target <= other.target &&
      it.targetEnd >= other.targetEnd;
    for (const segment of segments) if (!this.#segments.some((it) => covers(it, segment))) this.#insert(segment);
  }

  /**
   * The lowest target offset of any record at or past `source`, as far as the map knows it. `unsure` are the segments
   * in which that may be lower, and only the brokers can tell.
   */
  lookUp(source: number): { target: number; unsure: Segment[] } {
    let target = Number.POSITIVE_INFINITY;
    const unsure: Segment[] = [];
    for (const segment of this.#segments) {
      if (segment.sourceEnd <= source) continue;
      if (source <= segment.source || segment.kind === UNORDERED) target = Math.min(target, segment.target);
      else if (segment.kind === EXACT) target = Math.min(target, segment.target + source - segment.source);
      else unsure.push(segment);
    }
    return { target, unsure: unsure.filter((segment) => segment.target < target) };
  }

  /** Remembers what the brokers told of one offset in an unsure segment. */
  split(segment: Segment, source: number, target: number): void {
    const index = this.#segments.indexOf(segment);
    if (index < 0) return;
    this.#segments[index] = { ...segment, sourceEnd: source, targetEnd: target };
    this.#insert({ ...segment, source, target });
  }

  forgetBelow(target: number): void {
    this.#segments = this.#segments.filter(({ targetEnd }) => targetEnd > target);
  }

  stored(most: number): StoredSegments {
    return thinned(this.#segments, most, this.groupOffsets).map(({ source, sourceEnd, target, targetEnd, kind }) => [
      source,
      sourceEnd - source,
      target,
      targetEnd - target,
      kind,
    ]);
  }

  #insert(segment: Segment): void {
    this.#segments.splice(this.#segments.findLastIndex(({ source }) => source <= segment.source) + 1, 0, segment);
    if (this.#segments.length <= this.#most) return;
    // The newest stay exact, since that is where most groups are.
    const newest = this.#segments.splice(-Math.ceil(this.#most / 2));
    this.#segments = [...thinned(this.#segments, Math.ceil(this.#most / 8), this.groupOffsets), ...newest];
  }
}

/** Joins neighbours, to about `most`. That costs reading when an offset in them is looked up, and no exactness. */
function thinned(segments: Segment[], most: number, groupOffsets: readonly number[]): Segment[] {
  if (segments.length <= most) return segments;
  const reach = (segments.at(-1)?.sourceEnd ?? 0) - (segments[0]?.source ?? 0);
  const stride = (2 * Math.max(reach, sum(segments.map((it) => it.sourceEnd - it.source)))) / most;
  const kept = groupOffsets.slice(0, most);
  const joined = joinWhere(segments, (left, right) => {
    const hasGroup = kept.some((offset) => offset >= left.sourceEnd && offset < right.sourceEnd);
    return follows(left, right) && right.sourceEnd - left.source <= stride && !hasGroup;
  });
  // Only a great many stranded ranges leave this many. The oldest then all map to their start, which repeats records.
  const surplus = joined.length - 3 * most;
  return surplus > 0 ? [...joinWhere(joined.slice(0, surplus + 1), () => true), ...joined.slice(surplus + 1)] : joined;
}

function follows(left: Segment, right: Segment): boolean {
  return (
    right.source >= left.sourceEnd && right.target >= left.targetEnd && Math.max(left.kind, right.kind) <= IN_ORDER
  );
}

function joinWhere(segments: Segment[], joins: (left: Segment, right: Segment) => boolean): Segment[] {
  const result: Segment[] = [];
  for (const right of segments) {
    const left = result.at(-1);
    if (!left || !joins(left, right)) result.push(right);
    else
      result[result.length - 1] = {
        source: left.source,
        sourceEnd: Math.max(left.sourceEnd, right.sourceEnd),
        target: Math.min(left.target, right.target),
        targetEnd: Math.max(left.targetEnd, right.targetEnd),
        kind: follows(left, right) ? IN_ORDER : UNORDERED,
      };
  }
  return result;
}
