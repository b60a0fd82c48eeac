import { contentOf, type Source } from "../../api/copying.ts";
import type { PartitionId, Span } from "../../api/offsets.ts";
import type { PurgeTranslator } from "../../api/purging.ts";
import { recordsOf } from "../../records/batches.ts";
import type { KafkaClient } from "../client/client.ts";
import { firstSince } from "../client/offsets.ts";
import { copiesIn, type TargetLog } from "../client/target-log.ts";
import type { CopiedPartition } from "./copied-partition.ts";
import { locate } from "./locate.ts";
import { type OffsetMap, parseSegments, type Segment } from "./offset-map.ts";

/** Timestamps nearly always rise, and then the first look-up finds nothing newer. */
const MAX_TIME_LOOKUPS = 8;

/** Translates the source's log start through the offset maps. Wherever it is unsure, it errs towards keeping records. */
export class KafkaPurgeTranslator implements PurgeTranslator {
  readonly #client: KafkaClient;
  readonly #source: Source;
  readonly #partitions: ReadonlyMap<PartitionId, CopiedPartition>;
  /** By partition, what the brokers last told of a log start that the map was unsure of. */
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
    // What lies before the first copy is not the link's, and no purge of the source has touched it.
    return below > firstCopy ? below : undefined;
  }

  async newestBelow(partition: PartitionId, below: number): Promise<number | undefined> {
    const copied = this.#partitions.get(partition);
    if (!copied) return undefined;
    const log = copied.logs.into;
    // Repairs and diverted records can follow the last copy. They were never on the source, so cannot have expired there.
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
    // A segment's end grows as the map is thinned, which changes no answer.
    const query = [logStart, ...segments.map(({ target }) => target)].join();
    const known = this.#located.get(log.id);
    if (known?.query === query) return known.target;
    let target = Number.POSITIVE_INFINITY;
    for (const segment of segments) target = Math.min(target, await this.#locate(log, segment, logStart));
    this.#located.set(log.id, { query, target });
    return target;
  }

  /**
   * The records that the source has lost cannot be counted, so the first one that it still has is looked for by its
   * content. Its copy cannot lie before the first record that is as late, which saves reading the whole segment.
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
