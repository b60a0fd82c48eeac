/** Resources that are worked on at once, in each lane. */
const PLACES = 12;
/** While others wait, a place is given up after this long, or after that long with nothing to do. */
const KEEP_MS = { inAll: 15_000, idle: 2000 };

/** No lane waits for another. */
export type Priority = "forcedMoves" | "moves" | "upkeep";

export interface SlotRequest {
  /** It was edited, or had something to do, a moment ago. */
  busy: boolean;
  /** It has something to do now. */
  acting: boolean;
  priority: Priority;
  /** It neither waits nor is interrupted. */
  urgent: boolean;
  /** The owners that must be worked on with it. */
  needs: readonly string[];
}

interface Slot {
  claim: SlotRequest;
  sinceMs: number;
  actedMs: number;
}

/**
 * A busy resource is in every observation and is decided after each. Hundreds at once would slow the observations
 * until none was fresh enough to act on, so they take turns.
 */
export class ConcurrencyLimiter {
  readonly #wake: (owner: string) => void;
  readonly #places = new Map<string, Slot>();
  /** In the order of asking. */
  readonly #queue = new Map<string, SlotRequest>();

  constructor(wake: (owner: string) => void) {
    this.#wake = wake;
  }

  /** Whether it may be busy now. If it must wait, it is woken when its turn comes. */
  ask(owner: string, claim: SlotRequest, nowMs: number): boolean {
    const place = this.#places.get(owner);
    if (place) Object.assign(place, { claim, actedMs: claim.acting ? nowMs : place.actedMs });
    if (place && (!claim.busy || this.#mustYield(place, nowMs))) this.#places.delete(owner);

    const hasYieldedIdle = place && !claim.acting;
    const waits = claim.busy && !hasYieldedIdle && !this.#places.has(owner) && !this.#isNeeded(owner);
    if (waits) this.#queue.set(owner, claim);
    else this.#queue.delete(owner);
    this.#fill(nowMs, owner);
    return claim.busy && (this.#places.has(owner) || this.#isNeeded(owner));
  }

  forget(owner: string, nowMs: number): void {
    this.#places.delete(owner);
    this.#queue.delete(owner);
    this.#fill(nowMs, owner);
  }

  #mustYield({ claim, sinceMs, actedMs }: Slot, nowMs: number): boolean {
    const isOver = nowMs - sinceMs > KEEP_MS.inAll || nowMs - actedMs > KEEP_MS.idle;
    return isOver && !claim.urgent && this.#queue.size > 0;
  }

  #isNeeded(owner: string): boolean {
    return [...this.#places.values()].some(({ claim }) => claim.needs.includes(owner));
  }

  #fill(nowMs: number, asker: string): void {
    // A move that takes long is waiting for something, and holds up no other.
    const counted = [...this.#places.values()].filter(({ sinceMs }) => nowMs - sinceMs <= KEEP_MS.inAll);
    const taken: Record<Priority, number> = { forcedMoves: 0, moves: 0, upkeep: 0 };
    for (const { claim } of counted) taken[claim.priority]++;
    for (const [owner, claim] of this.#queue) {
      if (taken[claim.priority] >= PLACES && !claim.urgent) continue;
      taken[claim.priority]++;
      this.#queue.delete(owner);
      this.#places.set(owner, { claim, sinceMs: nowMs, actedMs: nowMs });
      for (const woken of [owner, ...claim.needs]) if (woken !== asker) this.#wake(woken);
    }
  }
}
