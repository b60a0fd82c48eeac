import { sum } from "../../../common/collections.ts";

/** How much a monitor reads for idle resources, counted in topics or in objects. */
export interface ReadBudget {
  /** While all resources together ask for no more than this, every observation reads everything. */
  small: number;
  perSecond: number;
  mostAtOnce: number;
}

/** What the schedule needs to know about one resource. */
export interface PollEntry {
  load: number;
  /** Whether a person waits on the resource, or it is being changed. */
  busy: boolean;
  urgent: boolean;
  /** The keys of the resources whose topics and objects this resource's decision reads. */
  needs: readonly string[];
  /** When the resource was last read. Undefined if its current read request has never been read. */
  coveredAtMs: number | undefined;
}

export interface PollRound {
  /** The keys of the resources that this observation reads for. */
  covered: Set<string>;
  /** The covered resources that should be decided as soon as the observation ends. */
  prompt: Set<string>;
}

/** How long idle resources go unread for the sake of a move. A move that takes longer is waiting for something else. */
const YIELD_MS = 10_000;
/**
 * A resource is read again after this long whatever the budget, since facts count as unknown once they are 30 s old.
 */
export const REREAD_AFTER_MS = 20_000;

/**
 * Chooses the resources that each observation reads for. Busy resources are in every observation, and the others are
 * read in rotation within a budget, so that the time of a move does not grow with the number of links.
 */
export class PollSchedule {
  readonly #budget: ReadBudget;
  #dueMs = Number.NEGATIVE_INFINITY;
  #urgentSinceMs: number | undefined;

  constructor(budget: ReadBudget) {
    this.#budget = budget;
  }

  next(entries: ReadonlyMap<string, PollEntry>, nowMs: number): PollRound {
    const { small, perSecond, mostAtOnce } = this.#budget;
    const all = [...entries];
    const groupOf = (resourceKey: string): string[] => [resourceKey, ...(entries.get(resourceKey)?.needs ?? [])];
    const busy = all.filter(([, it]) => it.busy).flatMap(([resourceKey]) => groupOf(resourceKey));
    const fresh = all.filter(([, it]) => it.coveredAtMs === undefined).map(([resourceKey]) => resourceKey);
    if (sum(all.map(([, { load }]) => load)) <= small)
      return { covered: new Set(entries.keys()), prompt: new Set([...busy, ...fresh]) };

    const covered = new Set(busy);
    this.#urgentSinceMs = all.some(([, it]) => it.urgent) ? (this.#urgentSinceMs ?? nowMs) : undefined;
    const isDue = nowMs >= Math.max(this.#dueMs, (this.#urgentSinceMs ?? Number.NEGATIVE_INFINITY) + YIELD_MS);
    const longestWaiting = all
      .filter(([, it]) => isDue || it.coveredAtMs === undefined || nowMs - it.coveredAtMs >= REREAD_AFTER_MS)
      // A resource that needs others brings them along, so it goes first and they are not read twice.
      .sort(([, a], [, b]) => (a.coveredAtMs ?? -1) - (b.coveredAtMs ?? -1) || b.needs.length - a.needs.length);
    let load = 0;
    for (const [resourceKey] of longestWaiting) {
      if (load >= mostAtOnce) break;
      for (const joining of groupOf(resourceKey).filter((it) => !covered.has(it))) {
        covered.add(joining);
        load += entries.get(joining)?.load ?? 0;
      }
    }
    if (isDue) this.#dueMs = nowMs + (1000 * load) / perSecond;
    // Resources with no load cost nothing extra once the journals and the rights are being read anyway.
    for (const [resourceKey, it] of covered.size > 0 ? all : [])
      if (it.load === 0 && it.needs.length === 0) covered.add(resourceKey);
    return { covered, prompt: new Set([...busy, ...fresh.filter((resourceKey) => covered.has(resourceKey))]) };
  }
}
