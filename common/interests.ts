import { getOrCreate } from "./collections.ts";

/** An index from a subject, which is anything that can change, to the keys that take an interest in it. */
export class Interests {
  readonly #keys = new Map<string, Set<string>>();
  readonly #subjects = new Map<string, ReadonlySet<string>>();

  /** Replaces the key's subjects. */
  set(key: string, subjects: ReadonlySet<string>): void {
    for (const subject of this.#subjects.get(key) ?? []) {
      if (subjects.has(subject)) continue;
      const keys = this.#keys.get(subject);
      if (keys?.delete(key) && keys.size === 0) this.#keys.delete(subject);
    }
    for (const subject of subjects) getOrCreate(this.#keys, subject, () => new Set<string>()).add(key);
    if (subjects.size > 0) this.#subjects.set(key, subjects);
    else this.#subjects.delete(key);
  }

  delete(key: string): void {
    this.set(key, new Set());
  }

  keysOf(subject: string): string[] {
    return [...(this.#keys.get(subject) ?? [])];
  }
}
