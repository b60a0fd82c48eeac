import type { Priority } from "../decide/model/decision.ts";

/** How many resources of each priority are worked on at once. */
const SLOTS = 12;
/** While others wait, a slot is given up after it has been kept for `inAll`, or has gone unused for `idle`. */
const KEEP_MS = { inAll: 15_000, idle: 2000 };

export interface SlotRequest {
  /** The resource was edited, or had an action, a moment ago. */
  busy: boolean;
  /** The resource has an action now. */
  acting: boolean;
  priority: Priority;
  /** The resource neither waits for a slot nor gives one up. */
  urgent: boolean;
  /** The keys of the resources that must be worked on together with this one. */
  needs: readonly string[];
}

interface Slot {
  request: SlotRequest;
  sinceMs: number;
  actedMs: number;
}

/**
 * Limits how many resources are busy at once. A busy resource is in every observation and is decided after each.
 * Hundreds at once would slow the observations until none was fresh enough to act on, so they wait for a slot.
 */
export class ConcurrencyLimiter {
  readonly #wake: (resourceKey: string) => void;
  readonly #slots = new Map<string, Slot>();
  /** The resources that wait for a slot, in the order in which they asked. */
  readonly #queue = new Map<string, SlotRequest>();

  constructor(wake: (resourceKey: string) => void) {
    this.#wake = wake;
  }

  /** Whether the resource may be busy now. If it has to wait, it is woken when it gets a slot. */
  ask(resourceKey: string, request: SlotRequest, nowMs: number): boolean {
    const slot = this.#slots.get(resourceKey);
    if (slot) Object.assign(slot, { request, actedMs: request.acting ? nowMs : slot.actedMs });
    if (slot && (!request.busy || this.#mustYield(slot, nowMs))) this.#slots.delete(resourceKey);

    const hasYieldedIdle = slot && !request.acting;
    const waits = request.busy && !hasYieldedIdle && !this.#slots.has(resourceKey) && !this.#isNeeded(resourceKey);
    if (waits) this.#queue.set(resourceKey, request);
    else this.#queue.delete(resourceKey);
    this.#fill(nowMs, resourceKey);
    return request.busy && (this.#slots.has(resourceKey) || this.#isNeeded(resourceKey));
  }

  forget(resourceKey: string, nowMs: number): void {
    this.#slots.delete(resourceKey);
    this.#queue.delete(resourceKey);
    this.#fill(nowMs, resourceKey);
  }

  #mustYield({ request, sinceMs, actedMs }: Slot, nowMs: number): boolean {
    const isOver = nowMs - sinceMs > KEEP_MS.inAll || nowMs - actedMs > KEEP_MS.idle;
    return isOver && !request.urgent && this.#queue.size > 0;
  }

  #isNeeded(resourceKey: string): boolean {
    return [...this.#slots.values()].some(({ request }) => request.needs.includes(resourceKey));
  }

  #fill(nowMs: number, asker: string): void {
    // A resource that has kept its slot for long is waiting for something else, so it does not count against the limit.
    const counted = [...this.#slots.values()].filter(({ sinceMs }) => nowMs - sinceMs <= KEEP_MS.inAll);
    const taken: Record<Priority, number> = { forcedMoves: 0, moves: 0, upkeep: 0 };
    for (const { request } of counted) taken[request.priority]++;
    for (const [resourceKey, request] of this.#queue) {
      if (taken[request.priority] >= SLOTS && !request.urgent) continue;
      taken[request.priority]++;
      this.#queue.delete(resourceKey);
      this.#slots.set(resourceKey, { request, sinceMs: nowMs, actedMs: nowMs });
      for (const woken of [resourceKey, ...request.needs]) if (woken !== asker) this.#wake(woken);
    }
  }
}
