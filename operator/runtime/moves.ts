import { type Clock, sleepOn } from "../../common/clock.ts";

/** Up to `few` moves delay nothing. Each further one adds `perOtherMs` to the wait before a write. */
const GIVE_WAY = { few: 10, perOtherMs: 10, mostMs: 1000 };

/**
 * The plans that are in the part of a move that applications wait on. When a region's plans all move at once, the
 * statuses and Events of their steps would cost the operator and the API server more than the moves themselves.
 */
export class MovesUnderWay {
  readonly #resourceKeys = new Set<string>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(resourceKey: string, isMoving: boolean): void {
    if (isMoving) this.#resourceKeys.add(resourceKey);
    else this.#resourceKeys.delete(resourceKey);
  }

  /** Await before a write that only people read. */
  async giveWay(): Promise<void> {
    const { few, perOtherMs, mostMs } = GIVE_WAY;
    const others = this.#resourceKeys.size - few;
    if (others > 0) await sleepOn(this.#clock, Math.min(mostMs, others * perOtherMs));
  }
}
