import { type Clock, sleepOn } from "../../common/clock.ts";

const MAX_BACKOFF_MS = 30_000;

/**
 * How long a key of each priority lets more pressing ones go first. The wait has an end, so that a queue that is never
 * empty starves no key.
 */
const YIELDS_MS = { urgent: 0, changed: 10_000, periodic: 20_000 };
export type Priority = keyof typeof YIELDS_MS;
const PRIORITIES = Object.keys(YIELDS_MS) as Priority[];

/** Returns how long to wait before handling the key again, or undefined for never. A handler that throws is retried. */
export type Handler = (key: string) => Promise<number | undefined> | number | undefined;

export interface WorkQueueOptions {
  handler: Handler;
  onError(key: string, error: unknown): void;
  workers: number;
  clock: Clock;
}

/** A priority queue that merges duplicate keys, gives a key to one worker at a time, and backs off a key that fails. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  /** For each priority its keys, oldest first, with when each has yielded long enough. */
  readonly #due: Record<Priority, Map<string, number>> = { urgent: new Map(), changed: new Map(), periodic: new Map() };
  readonly #working = new Set<string>();
  readonly #workers = new Set<Promise<void>>();
  readonly #cancelTimer = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
  }

  /** Has the key handled soon, unless it is backing off after a failure. */
  add(key: string, priority: Priority = "changed"): void {
    if (!(this.#failures.has(key) && this.#cancelTimer.has(key))) this.#makeDue(key, priority);
  }

  /** If the key is due, has `handler` handle it before this returns, in place of the queue's own handler. */
  handleIfDue(key: string, handler: Handler): void {
    if (this.#isDue(key) && !this.#working.has(key)) void this.#handle(key, handler);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const cancel of this.#cancelTimer.values()) cancel();
    await Promise.all(this.#workers);
  }

  #makeDue(key: string, priority: Priority): void {
    this.#cancelTimer.get(key)?.();
    this.#cancelTimer.delete(key);
    const due = this.#due[priority];
    if (!due.has(key)) due.set(key, this.#options.clock.monotonicMs() + YIELDS_MS[priority]);
    this.#dispatch();
  }

  #dispatch(): void {
    if (this.#stopped || this.#workers.size >= this.#options.workers || this.#next() === undefined) return;
    const worker = this.#work().finally(() => {
      this.#workers.delete(worker);
      this.#dispatch();
    });
    this.#workers.add(worker);
  }

  #next(): string | undefined {
    let next: { key: string; atMs: number } | undefined;
    for (const priority of PRIORITIES) {
      for (const [key, atMs] of this.#due[priority]) {
        if (this.#working.has(key)) continue;
        if (!next || atMs < next.atMs) next = { key, atMs };
        break;
      }
    }
    return next?.key;
  }

  async #work(): Promise<void> {
    const { clock, handler } = this.#options;
    // Lets the changes of one burst arrive first, and keeps a busy queue from starving I/O.
    await sleepOn(clock, 0);
    const key = this.#next();
    if (key !== undefined && !this.#stopped) await this.#handle(key, handler);
  }

  async #handle(key: string, handler: Handler): Promise<void> {
    const { clock, onError } = this.#options;
    this.#remove(key);
    this.#working.add(key);
    let delayMs: number | undefined;
    try {
      delayMs = await handler(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.#remove(key);
      delayMs = Math.min(MAX_BACKOFF_MS, 100 * 2 ** failures);
      onError(key, error);
    }
    this.#working.delete(key);
    if (delayMs === undefined || this.#stopped || this.#isDue(key)) return;
    const cancel = clock.after(delayMs, () => this.#makeDue(key, "periodic"));
    this.#cancelTimer.set(key, cancel);
  }

  #isDue(key: string): boolean {
    return PRIORITIES.some((priority) => this.#due[priority].has(key));
  }

  #remove(key: string): void {
    for (const priority of PRIORITIES) this.#due[priority].delete(key);
  }
}
