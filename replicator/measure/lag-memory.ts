import type { Offsets, PartitionId } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { Snapshot, Uncopied } from "../../pod-contract/progress.ts";

/** The lag is the age of the oldest uncopied record, so only the partitions that are furthest behind need remembering. */
const MAX_PARTITIONS = 16;
/** A link that keeps up has nothing to remember. */
const LEAST_SECONDS = 1;

/**
 * Carries the age of the lag from one pipeline to the next, through the progress journal. A source knows when a record
 * arrived only if the source was watching then, so a restart would otherwise make an old lag read as a new one.
 */
export class LagMemory {
  /** For the pod's next snapshot. */
  report: Snapshot["uncopied"];
  readonly #inherited: Record<PartitionId, Uncopied> = {};

  /** `snapshots` are those of the current flow, and `topicIds` has the pod's own partitions. */
  constructor(snapshots: readonly Snapshot[], topicIds: ReadonlyMap<PartitionId, string>) {
    for (const { uncopied = {}, partitions } of snapshots) {
      for (const [id, reported] of Object.entries(uncopied)) {
        const isOwn = topicIds.has(id) && partitions[id]?.topicIds === topicIds.get(id);
        const other = this.#inherited[id];
        if (isOwn && (!other || other.measuredMs <= reported.measuredMs)) this.#inherited[id] = reported;
      }
    }
    this.report = orAbsent(Object.entries(this.#inherited));
  }

  /** The least that the age of an uncopied record can be, by what an earlier pipeline measured. */
  leastAgeSeconds(id: PartitionId, offset: number): number {
    const uncopied = this.#inherited[id];
    if (!uncopied || offset >= uncopied.to) return 0;
    const arrivedByMs = offset <= uncopied.from ? uncopied.sinceMs : uncopied.measuredMs;
    return (Date.now() - arrivedByMs) / 1000;
  }

  /** `ages` are in seconds. Each is that of the record at the checkpoint or, if that has expired, at the log's start. */
  note(ages: ReadonlyMap<PartitionId, number>, checkpoints: Offsets, bounds: Record<PartitionId, Bounds>): void {
    const measuredMs = Date.now();
    const behind = [...ages].filter(([, seconds]) => seconds >= LEAST_SECONDS);
    const oldest = behind.sort(([, left], [, right]) => right - left).slice(0, MAX_PARTITIONS);
    const entries = oldest.flatMap(([id, seconds]): [PartitionId, Uncopied][] => {
      const [checkpoint, log] = [checkpoints[id], bounds[id]];
      if (checkpoint === undefined || log === undefined) return [];
      const from = Math.max(checkpoint, log.oldest);
      return [[id, { from, to: log.end, sinceMs: Math.round(measuredMs - seconds * 1000), measuredMs }]];
    });
    this.report = orAbsent(entries);
  }
}

function orAbsent(entries: [PartitionId, Uncopied][]): Snapshot["uncopied"] {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
