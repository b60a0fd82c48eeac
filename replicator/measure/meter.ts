import { type Offsets, type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Consumed, Source } from "../../brokers/api/pipe/source.ts";
import { isDefined, mapValues, sum } from "../../common/collections.ts";
import { messageOf } from "../../common/text.ts";
import type { Flow } from "../../pod-contract/link-record.ts";
import type { Measures } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";
import type { LagMemory } from "./lag-memory.ts";
import { Rates } from "./rates.ts";

/** A partition counts as behind from this age on, which is more than polling and whole-second timestamps explain. */
const BEHIND_SECONDS = 4;
/** The lag is unknown until every age has been looked up, so a large link looks up more of them at once. */
const LOOK_UPS = { atOnce: 16, mostTurns: 64 };

/** Unless `withNewPartitions` is set, a partition that the flow does not have yet may be missing. */
export function sourceBounds(
  source: Source,
  flow: Flow,
  withNewPartitions = false,
): Promise<Record<PartitionId, Bounds>> {
  return source.allBounds?.(withNewPartitions) ?? source.bounds(...flow.topics.map(({ name }) => name));
}

/** Measures one pod's partitions against the source. */
export class Meter {
  readonly #run: Run;
  readonly #source: Source;
  readonly #sink: Sink;
  readonly #stops: Offsets;
  readonly #memory: LagMemory;
  readonly #rates: Rates;

  /** `stops` are the offsets past which nothing is to be copied, which only a restore has. */
  constructor(run: Run, source: Source, sink: Sink, stops: Offsets, memory: LagMemory) {
    this.#memory = memory;
    this.#stops = stops;
    this.#run = run;
    this.#source = source;
    this.#sink = sink;
    this.#rates = new Rates(sink.packsBacklog);
  }

  async measure(checkpoints: () => Offsets, consumed: Consumed | undefined, hindered: boolean): Promise<Measures> {
    const bounds = this.#withinStops(await sourceBounds(this.#source, this.#run.record.flow));
    const next = checkpoints();
    const own = Object.keys(next);
    const lagging = own.filter((id) => (bounds[id]?.end ?? 0) > (next[id] ?? 0));
    const lagRecords = sum(lagging.map((id) => (bounds[id]?.end ?? 0) - (next[id] ?? 0)));
    const ages = await this.#lagAges(lagging, next, bounds);
    const lagSeconds = Math.max(0, ...ages.values());
    const behindFrom = BEHIND_SECONDS + (this.#sink.gathering?.seconds ?? 0);
    const behind = lagging.filter((id) => (ages.get(id) ?? 0) >= behindFrom);
    const isWaiting = await this.#waitsForTransaction(behind, next);
    this.#rates.note({
      atMs: performance.now(),
      produced: sum(own.map((id) => bounds[id]?.end ?? 0)),
      copied: this.#sink.stored(),
      busyMs: performance.eventLoopUtilization().active,
      hindered: hindered || isWaiting,
      behind: behind.length > 0,
    });
    const limits = [this.#source.capacity(), this.#sink.capacity(this.#run.bytesPerSecond())];
    return {
      lagRecords,
      lagSeconds,
      unconsumed: consumed && (await this.#unconsumed(own, consumed, bounds)),
      backlog: (await this.#source.backlog?.())?.value,
      produceRate: this.#rates.produceRate(),
      capacity: this.#rates.capacity(limits.every(isDefined) ? Math.min(...limits) : undefined),
    };
  }

  #withinStops(bounds: Record<PartitionId, Bounds>): Record<PartitionId, Bounds> {
    if (!this.#run.record.restore) return bounds;
    return mapValues(bounds, ({ oldest, end }, id) => ({ oldest, end: Math.min(end, this.#stops[id] ?? end) }));
  }

  /** By partition, the age in seconds of the oldest uncopied record, which may be older than this pipeline. */
  async #lagAges(
    lagging: PartitionId[],
    checkpoints: Offsets,
    bounds: Record<PartitionId, Bounds>,
  ): Promise<Map<PartitionId, number>> {
    const ages = await this.#ages(lagging, checkpoints, bounds);
    for (const id of lagging) {
      const { oldest = 0, end = 0 } = bounds[id] ?? {};
      const first = Math.max(oldest, checkpoints[id] ?? 0);
      if (first < end) ages.set(id, Math.max(ages.get(id) ?? 0, this.#memory.leastAgeSeconds(id, first)));
    }
    this.#memory.note(ages, checkpoints, bounds);
    return ages;
  }

  /** A partition that is behind because it may not be read yet says nothing of how fast the link can copy. */
  async #waitsForTransaction(behind: PartitionId[], next: Offsets): Promise<boolean> {
    const stable = behind.length > 0 ? await this.#source.stableEnds?.() : undefined;
    return behind.some((id) => (stable?.[id] ?? Number.POSITIVE_INFINITY) <= (next[id] ?? 0));
  }

  /**
   * The ages of the oldest unconsumed records. The lag does not depend on them, so a failure here must not make the lag
   * unknown.
   */
  async #unconsumed(
    own: PartitionId[],
    consumed: Consumed,
    bounds: Record<PartitionId, Bounds>,
  ): Promise<Measures["unconsumed"]> {
    try {
      const unread = own.filter((id) => (consumed.offsets[id] ?? 0) < (bounds[id]?.end ?? 0));
      return oldestByTopic(own, await this.#ages(unread, consumed.offsets, bounds));
    } catch (error) {
      this.#run.log.debug(`the oldest unconsumed record has no age: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** By partition, the age in seconds of the first record at or past its offset, or 0 if there is no such record. */
  async #ages(
    own: PartitionId[],
    offsets: Offsets,
    bounds: Record<PartitionId, Bounds>,
  ): Promise<Map<PartitionId, number>> {
    const age = async (id: PartitionId): Promise<number> => {
      const { oldest = 0, end = 0 } = bounds[id] ?? {};
      // An unreadable record has no age; the next one stands in for it.
      for (let offset = Math.max(oldest, offsets[id] ?? 0), tries = 0; offset < end; offset++, tries++) {
        if (tries === 16) throw new Error(`The age of the oldest waiting record of ${id} cannot be read.`);
        const seconds = await this.#source.ageSeconds(id, offset);
        if (seconds !== undefined) return seconds;
      }
      return 0;
    };
    // A few loops share one iterator, because a queued task for each of thousands of partitions costs more than its work.
    const [ages, waiting] = [new Map<PartitionId, number>(), own.values()];
    const work = async (): Promise<void> => {
      for (const id of waiting) ages.set(id, await age(id));
    };
    await Promise.all(Array.from({ length: Math.max(LOOK_UPS.atOnce, own.length / LOOK_UPS.mostTurns) }, work));
    return ages;
  }
}

function oldestByTopic(own: PartitionId[], ages: Map<PartitionId, number>): { topic: string; ageSeconds: number }[] {
  const oldest = new Map<string, number>();
  for (const id of own) {
    const { topic } = splitPartitionId(id);
    oldest.set(topic, Math.max(Math.round(1000 * (ages.get(id) ?? 0)) / 1000, oldest.get(topic) ?? 0));
  }
  return [...oldest].map(([topic, ageSeconds]) => ({ topic, ageSeconds }));
}
