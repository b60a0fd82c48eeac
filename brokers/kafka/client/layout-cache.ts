import type { Layout } from "./layout.ts";

const AGE_MS = { renewWithOthers: 750, renew: 1500, most: 2000 };

interface Reading {
  atMs: number;
  layout: Promise<Layout>;
}

/**
 * Shares recent readings of topics' layouts. A reading covers only the topics that are in use, so that one busy topic
 * does not have thousands of quiet ones described again and again. It is renewed before it expires, so that copying
 * does not stop for the round trip.
 */
export class LayoutCache {
  readonly #read: (topics: string[]) => Promise<Layout>;
  #readings = new Map<string, Reading>();
  /** The topics that were asked about since their last reading began. */
  readonly #used = new Set<string>();
  /** The reading that is about to be asked for, which all the callers in this tick share. */
  #next: { layout: Promise<Layout>; topics: Set<string> } | undefined;
  #isRenewing = false;

  constructor(read: (topics: string[]) => Promise<Layout>) {
    this.#read = read;
  }

  /** A layout that covers this topic, and is at most two seconds old. */
  covering(topic: string): Promise<Layout> {
    const known = this.#readings.get(topic);
    const ageMs = known ? performance.now() - known.atMs : Number.POSITIVE_INFINITY;
    if (known && ageMs <= AGE_MS.most) {
      this.#used.add(topic);
      if (ageMs > AGE_MS.renew && !this.#isRenewing) void this.#renew();
      return known.layout;
    }
    this.#next ??= this.#begin();
    this.#next.topics.add(topic);
    return this.#next.layout;
  }

  clear(): void {
    this.#readings = new Map();
  }

  #begin(): { layout: Promise<Layout>; topics: Set<string> } {
    const topics = new Set<string>();
    const layout: Promise<Layout> = Promise.resolve().then(() => {
      this.#next = undefined;
      const reading = { atMs: performance.now(), layout };
      for (const topic of topics) this.#readings.set(topic, reading);
      return this.#read([...topics]);
    });
    layout.catch(() => this.clear());
    return { layout, topics };
  }

  /** Renews the busy topics together, or each would come to need a request of its own. */
  async #renew(): Promise<void> {
    const [readings, atMs] = [this.#readings, performance.now()];
    const topics = [...this.#used].filter((topic) => atMs - (readings.get(topic)?.atMs ?? 0) > AGE_MS.renewWithOthers);
    for (const topic of topics) this.#used.delete(topic);
    this.#isRenewing = true;
    const layout = this.#read(topics);
    // After a failure the old readings expire, and the next caller meets the failure for itself.
    if (await layout.catch(() => undefined)) for (const topic of topics) readings.set(topic, { atMs, layout });
    this.#isRenewing = false;
  }
}
