const REST_PER_MS_WASTED = 3;
const LONGEST_REST_MS = 15_000;

interface Standing {
  lastTurn: number;
  /** By kind of action, while its last attempt has failed. */
  restsUntilMs: Map<string, number>;
}

/** Shares a monitor among its owners, so that one with many changes, or with changes that hang, holds up no other. */
export class FairQueue {
  readonly #owners = new Map<string, Standing>();
  #count = 0;

  /** Call the result with whether it worked. A second failure in a row costs that kind of action a rest. */
  begin(owner: string, kind: string): (worked: boolean) => void {
    const { restsUntilMs = new Map<string, number>() } = this.#owners.get(owner) ?? {};
    this.#owners.set(owner, { lastTurn: ++this.#count, restsUntilMs });
    const begunMs = performance.now();
    return (worked) => {
      const nowMs = performance.now();
      const restMs = restsUntilMs.has(kind) ? Math.min(LONGEST_REST_MS, REST_PER_MS_WASTED * (nowMs - begunMs)) : 0;
      if (worked) restsUntilMs.delete(kind);
      else restsUntilMs.set(kind, nowMs + restMs);
    };
  }

  mustWait(owner: string, kind: string): boolean {
    return performance.now() < (this.#owners.get(owner)?.restsUntilMs.get(kind) ?? 0);
  }

  /** Lower for the owner that has waited longer. */
  lastOf(owner: string): number {
    return this.#owners.get(owner)?.lastTurn ?? 0;
  }

  forget(owner: string): void {
    this.#owners.delete(owner);
  }
}
