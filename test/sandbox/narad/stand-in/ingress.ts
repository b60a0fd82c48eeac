import type { Audited } from "./audit.ts";
import type { Partition } from "./partition.ts";
import type { Topic } from "./topic.ts";

const DISPATCH_DELAY_MS = 3;

export interface Accepted {
  user: string;
  topic: Topic;
  partition: Partition;
  key: Buffer;
  payload: Buffer;
}

/** Records answered with 202 that no partition shows yet. */
export class Ingress {
  #due: Accepted[] = [];
  #held: Accepted[] = [];
  readonly #stillToHold = new Map<string, number>();
  readonly #audit: (change: Audited) => void;

  constructor(audit: (change: Audited) => void) {
    this.#audit = audit;
  }

  get waiting(): Accepted[] {
    return [...this.#held, ...this.#due];
  }

  get backlog(): number {
    return this.#due.length + this.#held.length;
  }

  accept(record: Accepted): void {
    const { user, topic, partition, payload } = record;
    this.#audit({ is: "accepted", user, topic: topic.name, index: partition.index, payload });
    const toHold = this.#stillToHold.get(topic.name) ?? 0;
    if (toHold > 0) {
      this.#stillToHold.set(topic.name, toHold - 1);
      this.#held.push(record);
    } else if (this.#due.push(record) === 1) {
      setTimeout(() => this.#dispatch(), DISPATCH_DELAY_MS).unref();
    }
  }

  hold(topic: string, count: number): void {
    this.#stillToHold.set(topic, count);
  }

  release(topic: string): void {
    this.#stillToHold.delete(topic);
    this.#due = [...this.#held.filter((record) => record.topic.name === topic), ...this.#due];
    this.#held = this.#held.filter((record) => record.topic.name !== topic);
    this.#dispatch();
  }

  #dispatch(): void {
    const records = this.#due.splice(0);
    const stored = records.map(({ user, topic, partition, key, payload }) => ({
      user,
      topic: topic.name,
      record: partition.append(key, payload),
    }));
    for (const change of stored) this.#audit({ is: "dispatched", ...change });
    for (const topic of new Set(records.map((record) => record.topic))) topic.activity.emit("change");
  }
}
