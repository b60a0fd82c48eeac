import { type Chunk, contentOf, type Source } from "../../api/copying.ts";
import { BrokerError } from "../../api/errors.ts";
import { recordsOf, sizeOf } from "../../records/batches.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { copiesIn, isCopyOf, type StoredCopy, type TargetLog } from "../client/target-log.ts";
import type { Segment } from "./offset-map.ts";

const READ_BYTES = 1024 * 1024;
const MAX_CANDIDATES = 256;
const CANDIDATE_BYTES = 16 * 1024 * 1024;

/**
 * Where on the target the first record at or past `offset` is, within a segment whose gaps are forgotten. It counts
 * the source's records up to there, and believes the count only if the same record is found at or after it.
 * Infinity if the segment has no such record, and undefined if its copy cannot be found.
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
    // What has left the source may still be on the target, where its consumer can yet read it.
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
  // The target has compacted it away, or the count took in records that were never copied.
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
