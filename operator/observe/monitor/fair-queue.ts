const REST_PER_MS_WASTED = 3;
const LONGEST_REST_MS = 15_000;

interface ResourceHistory {
  lastSlot: number;
  /** For each kind of action whose last attempt failed, when it may be tried again. */
  restsUntilMs: Map<string, number>;
}

/** Shares a monitor among resources, so that one with many actions, or with actions that hang, delays no other. */
export class FairQueue {
  readonly #resources = new Map<string, ResourceHistory>();
  #count = 0;

  /**
   * Notes that an action begins. Call the result with whether it worked. After a second failure in a row, the
   * resource's actions of that kind rest for a multiple of the time that was wasted.
   */
  begin(resourceKey: string, kind: string): (worked: boolean) => void {
    const { restsUntilMs = new Map<string, number>() } = this.#resources.get(resourceKey) ?? {};
    this.#resources.set(resourceKey, { lastSlot: ++this.#count, restsUntilMs });
    const begunMs = performance.now();
    return (worked) => {
      const nowMs = performance.now();
      const restMs = restsUntilMs.has(kind) ? Math.min(LONGEST_REST_MS, REST_PER_MS_WASTED * (nowMs - begunMs)) : 0;
      if (worked) restsUntilMs.delete(kind);
      else restsUntilMs.set(kind, nowMs + restMs);
    };
  }

  mustWait(resourceKey: string, kind: string): boolean {
    return performance.now() < (this.#resources.get(resourceKey)?.restsUntilMs.get(kind) ?? 0);
  }

  /** A number that is lower for the resource that has waited longer. */
  lastOf(resourceKey: string): number {
    return this.#resources.get(resourceKey)?.lastSlot ?? 0;
  }

  forget(resourceKey: string): void {
    this.#resources.delete(resourceKey);
  }
}
