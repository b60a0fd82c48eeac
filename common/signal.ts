import { type Clock, systemClock } from "./clock.ts";

/**
 * A sleep that can be ended early. `ring` wakes only those who are already waiting, so callers check their condition
 * first.
 */
export class Signal {
  readonly #sleepers = new Set<() => void>();
  readonly #clock: Clock;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
  }

  wait(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        this.#sleepers.delete(wake);
        resolve();
      };
      const cancel = this.#clock.after(Math.max(1, timeoutMs), wake);
      this.#sleepers.add(wake);
    });
  }

  ring(): void {
    for (const wake of [...this.#sleepers]) wake();
  }
}
