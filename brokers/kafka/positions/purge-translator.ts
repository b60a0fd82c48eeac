import { contentOf } from "../../api/model/chunk.ts";
import type { PartitionId, Span } from "../../api/model/offsets.ts";
import type { PurgeTranslator } from "../../api/pipe/purging.ts";
import type { Source } from "../../api/pipe/source.ts";
import { recordsOf } from "../../records/batches.ts";
import type { KafkaClient } from "../client/client.ts";
import { firstSince } from "../client/offsets.ts";
import { copiesIn, type TargetLog } from "../client/target-log.ts";
import type { CopiedPartition } from "./copied-partition.ts";
import { locate } from "./locate.ts";
import { type OffsetMap, parseSegments, type Segment } from "./offset-map.ts";

/** Limits the search for the newest timestamp. Timestamps nearly always rise, and then one look-up is enough. */
const MAX_TIME_LOOKUPS = 8;

/**
 * Translates the source's log start through the offset maps, so that a purge of the source can be repeated on the
 * target. Deleting cannot be undone, so wherever the answer is in doubt, it is the one that keeps more records.
 */
export class KafkaPurgeTranslator implements PurgeTranslator {
  readonly #client: KafkaClient;
  readonly #source: Source;
  readonly #partitions: ReadonlyMap<PartitionId, CopiedPartition>;
  /** By partition, the result of the last search for a log start that the map was unsure of. */
  readonly #located = new Map<PartitionId, { query: string; target: number }>();

  constructor(client: KafkaClient, source: Source, partitions: ReadonlyMap<PartitionId, CopiedPartition>) {
    this.#client = client;
    this.#source = source;
    this.#partitions = partitions;
  }

  async translate(partition: PartitionId, logStart: number, keep: readonly Span[]): Promise<number | undefined> {
    const copied = this.#partitions.get(partition);
    if (!copied) return undefined;
    const { state, logs } = copied;
    const firstCopy = state.map.lookUp(0).target;
    const { target, unsure } = state.map.lookUp(logStart);
    const onlyHere = [...keep, ...state.unreplicated].map(({ from }) => from);
    const known = Math.min(target, state.mappedBelow, ...onlyHere);
    const below = Math.min(known, await this.#locateAll(logs.into, unsure, logStart));
    // Records before the first copy are not the link's, so no purge of the source applies to them.
    return below > firstCopy ? below : undefined;
  }

  async newestBelow(partition: PartitionId, below: number): Promise<number | undefined> {
    const copied = this.#partitions.get(partition);
    if (!copied) return undefined;
    const log = copied.logs.into;
    // Repairs and diverted records can follow the last copy. They were never on the source, so they cannot have
    // expired there, and their timestamps are left out.
    const offset = endOfCopiesBelow(copied.state.map, below);
    if (offset === 0) return undefined;
    let newestMs = await lastTimestampBelow(log, offset);
    for (let lookups = 0; lookups < MAX_TIME_LOOKUPS; lookups++) {
      const newer = await firstSince(this.#client, log.topic, log.index, Math.max(0, (newestMs ?? -1) + 1));
      if (!newer || newer.offset >= offset) break;
      newestMs = newer.timestampMs;
    }
    return newestMs;
  }

  async #locateAll(log: TargetLog, segments: Segment[], logStart: number): Promise<number> {
    // The key leaves out the segments' ends, which grow as the map is thinned and change no answer.
    const query = [logStart, ...segments.map(({ target }) => target)].join();
    const known = this.#located.get(log.id);
    if (known?.query === query) return known.target;
    let target = Number.POSITIVE_INFINITY;
    for (const segment of segments) target = Math.min(target, await this.#locate(log, segment, logStart));
    this.#located.set(log.id, { query, target });
    return target;
  }

  /**
   * The records that the source has deleted cannot be counted, so the first record that it still has is looked for by
   * content. Its copy cannot lie before the target's first record with as late a timestamp, and starting there saves
   * reading the whole segment.
   */
  async #locate(log: TargetLog, segment: Segment, logStart: number): Promise<number> {
    const chunk = await this.#source.read(log.id, logStart, { to: segment.sourceEnd, bytes: 1, withOwnWrites: true });
    const [batch] = contentOf(chunk, "kafkaBatches").batches;
    const [first] = batch ? await recordsOf(batch) : [];
    const timestampMs = Number(first?.timestamp ?? -1);
    const asLate = timestampMs < 0 ? undefined : await firstSince(this.#client, log.topic, log.index, timestampMs);
    const rest = { ...segment, source: logStart, target: Math.max(segment.target, asLate?.offset ?? 0) };
    return (await locate(this.#source, log, rest, logStart))?.target ?? segment.target;
  }
}

/** The target offset just past the last copy below `below`, or 0 if there is none. */
function endOfCopiesBelow(map: OffsetMap, below: number): number {
  return parseSegments(map.stored(Number.POSITIVE_INFINITY))
    .filter(({ target }) => target < below)
    .reduce((end, { targetEnd }) => Math.max(end, Math.min(targetEnd, below)), 0);
}

async function lastTimestampBelow(log: TargetLog, offset: number): Promise<number | undefined> {
  for await (const batch of log.batches(offset - 1)) {
    if (batch.next <= offset) return Number(batch.maxTimestamp);
    const last = (await copiesIn(batch)).findLast((copy) => copy.offset < offset);
    return last && Number(last.timestamp ?? batch.maxTimestamp);
  }
  return undefined;
}
