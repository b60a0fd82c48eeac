import { type Chunk, contentOf } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Source } from "../../api/pipe/source.ts";
import { recordsOf, sizeOf } from "../../records/batches.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { copiesIn, isCopyOf, type StoredCopy, type TargetLog } from "../client/target-log.ts";
import type { Segment } from "./offset-map.ts";

const READ_BYTES = 1024 * 1024;
/** Limits on the records after `offset` whose copies are looked for if the first one's is not found. */
const MAX_CANDIDATES = 256;
const CANDIDATE_BYTES = 16 * 1024 * 1024;

/**
 * Finds the copy of the first source record at or past `offset`, within a segment whose gaps are forgotten. It counts
 * the source's records from the segment's start, since at least that many copies come first, and searches by content
 * from there. `exact` is set if that search succeeds.
 *
 * The target is Infinity if the segment has no such record. The result is undefined if the copy cannot be found, and
 * the caller must then use the segment's start.
 */
export async function locate(
  source: Source,
  target: TargetLog,
  segment: Segment,
  offset: number,
): Promise<{ target: number; exact: boolean } | undefined> {
  let passed = 0;
  for await (const chunk of chunksOf(source, target.id, segment.source, offset)) passed += chunk.records;
  let upcoming: KafkaRecord[] = [];
  for await (const chunk of chunksOf(source, target.id, offset, segment.sourceEnd)) {
    // Records that the source has deleted may still be on the target, where the group has yet to read them.
    if (chunk.dropped > 0) return undefined;
    for (const batch of contentOf(chunk, "kafkaBatches").batches) {
      upcoming = upcoming.concat(await recordsOf(batch)).slice(0, MAX_CANDIDATES);
      if (upcoming.length === MAX_CANDIDATES || sizeOf(upcoming) > CANDIDATE_BYTES) break;
    }
    if (upcoming.length > 0) break;
  }
  const [first] = upcoming;
  if (!first) return { target: Number.POSITIVE_INFINITY, exact: false };

  const counted = await search(target, segment.target + passed, segment.targetEnd, (copy) => isCopyOf(copy, first));
  if (counted !== undefined) return { target: counted, exact: true };
  // Either the target has compacted the copy away, or the count included records that were never copied.
  const isUpcoming = (copy: StoredCopy): boolean => upcoming.some((record) => isCopyOf(copy, record));
  const nearest = await search(target, segment.target, segment.targetEnd, isUpcoming);
  return nearest === undefined ? undefined : { target: nearest, exact: false };
}

async function* chunksOf(source: Source, partition: string, from: number, to: number): AsyncGenerator<Chunk> {
  for (let next = from; next < to; ) {
    const chunk = await source.read(partition, next, { to, bytes: READ_BYTES, withOwnWrites: true });
    if (chunk.next === next)
      throw new BrokerError("unavailable", `${partition} cannot be read past offset ${next} yet.`);
    yield chunk;
    next = chunk.next;
  }
}

/** The offset of the first copy in [from, to) that is `wanted`. */
async function search(
  log: TargetLog,
  from: number,
  to: number,
  wanted: (copy: StoredCopy) => boolean,
): Promise<number | undefined> {
  if (from >= to) return undefined;
  for await (const batch of log.batches(from)) {
    if (batch.offset >= to) break;
    const copies = batch.is("control") ? [] : await copiesIn(batch);
    const found = copies.find((copy) => copy.offset >= from && copy.offset < to && wanted(copy));
    if (found) return found.offset;
  }
  return undefined;
}
