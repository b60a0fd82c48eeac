import { sum } from "../../common/collections.ts";

/** How much a monitor reads for owners at rest, in topics or in objects. */
export interface Pace {
  /** Up to this much, every observation is of everything. */
  small: number;
  perSecond: number;
  mostAtOnce: number;
}

export interface Member {
  load: number;
  /** Whether someone waits on it, or it is being changed. */
  busy: boolean;
  urgent: boolean;
  /** The owners whose topics and objects its own decision reads. */
  needs: readonly string[];
  /** When it was last covered. Undefined if what it now asks for has not been. */
  coveredAtMs: number | undefined;
}

export interface Round {
  covered: Set<string>;
  /** Those of them that should be decided on at once. */
  prompt: Set<string>;
}

/** How long a move may keep the others waiting. One that takes longer is waiting itself. */
const YIELD_MS = 10_000;
/** An owner is read again after this long whatever the pace, since facts count as unknown once they are 30 s old. */
export const REREAD_AFTER_MS = 20_000;

/**
 * Chooses the owners that an observation is for. Busy ones are in each, and the rest take turns at a set pace, so
 * that the time of a move does not grow with the number of links.
 */
export class PollSchedule {
  readonly #pace: Pace;
  #dueMs = Number.NEGATIVE_INFINITY;
  #urgentSinceMs: number | undefined;

  constructor(pace: Pace) {
    this.#pace = pace;
  }

  next(members: ReadonlyMap<string, Member>, nowMs: number): Round {
    const { small, perSecond, mostAtOnce } = this.#pace;
    const all = [...members];
    const groupOf = (owner: string): string[] => [owner, ...(members.get(owner)?.needs ?? [])];
    const busy = all.filter(([, it]) => it.busy).flatMap(([owner]) => groupOf(owner));
    const fresh = all.filter(([, it]) => it.coveredAtMs === undefined).map(([owner]) => owner);
    if (sum(all.map(([, { load }]) => load)) <= small)
      return { covered: new Set(members.keys()), prompt: new Set([...busy, ...fresh]) };

    const covered = new Set(busy);
    this.#urgentSinceMs = all.some(([, it]) => it.urgent) ? (this.#urgentSinceMs ?? nowMs) : undefined;
    const isDue = nowMs >= Math.max(this.#dueMs, (this.#urgentSinceMs ?? Number.NEGATIVE_INFINITY) + YIELD_MS);
    const longestWaiting = all
      .filter(([, it]) => isDue || it.coveredAtMs === undefined || nowMs - it.coveredAtMs >= REREAD_AFTER_MS)
      // An owner that needs others brings them along, so it goes first and they are not read twice.
      .sort(([, a], [, b]) => (a.coveredAtMs ?? -1) - (b.coveredAtMs ?? -1) || b.needs.length - a.needs.length);
    let load = 0;
    for (const [owner] of longestWaiting) {
      if (load >= mostAtOnce) break;
      for (const joining of groupOf(owner).filter((it) => !covered.has(it))) {
        covered.add(joining);
        load += members.get(joining)?.load ?? 0;
      }
    }
    if (isDue) this.#dueMs = nowMs + (1000 * load) / perSecond;
    // These cost nothing once the journals and the rights are being read anyway.
    for (const [owner, it] of covered.size > 0 ? all : [])
      if (it.load === 0 && it.needs.length === 0) covered.add(owner);
    return { covered, prompt: new Set([...busy, ...fresh.filter((owner) => covered.has(owner))]) };
  }
}
