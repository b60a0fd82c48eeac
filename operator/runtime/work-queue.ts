const MAX_BACKOFF_MS = 30_000;

/** Returns how long to wait before handling the key again, or undefined for never. A handler that throws is retried. */
export type Handler = (key: string) => Promise<number | undefined> | number | undefined;

/** Merges duplicate keys, gives a key to one worker at a time, and backs off a key that fails. */
export class WorkQueue {
  readonly #handler: Handler;
  readonly #onError: (key: string, error: unknown) => void;
  readonly #workers: number;
  readonly #due = new Set<string>();
  readonly #working = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #stopped = false;

  constructor(handler: Handler, onError: (key: string, error: unknown) => void, workers = 4) {
    this.#handler = handler;
    this.#onError = onError;
    this.#workers = workers;
  }

  /** Has the key handled soon, unless it is backing off after a failure. */
  add(key: string): void {
    if (!(this.#failures.has(key) && this.#timers.has(key))) this.#makeDue(key);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#working.values());
  }

  #makeDue(key: string): void {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    this.#due.add(key);
    this.#dispatch();
  }

  #dispatch(): void {
    for (const key of this.#due) {
      if (this.#stopped || this.#working.size >= this.#workers) return;
      if (!this.#working.has(key)) this.#working.set(key, this.#work(key));
    }
  }

  async #work(key: string): Promise<void> {
    // Lets the changes of one burst arrive first, and keeps a busy queue from starving I/O.
    await new Promise(setImmediate);
    this.#due.delete(key);
    let delayMs: number | undefined;
    try {
      delayMs = await this.#handler(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.#due.delete(key);
      delayMs = Math.min(MAX_BACKOFF_MS, 100 * 2 ** failures);
      this.#onError(key, error);
    }
    this.#working.delete(key);
    if (delayMs !== undefined && !this.#due.has(key) && !this.#stopped) {
      this.#timers.set(
        key,
        setTimeout(() => this.#makeDue(key), delayMs),
      );
    }
    this.#dispatch();
  }
}
