import type { Admin } from "../../../brokers/api/broker.ts";
import type { Clock } from "../../../common/clock.ts";
import { sum, unique } from "../../../common/collections.ts";
import { coveredBy, isPattern } from "../../../common/patterns.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";
import type { BrokerFacts } from "../../decide/model/side.ts";

/** The pause between two polls grows with the cluster, so that polling costs about the same at any size. */
const REST_MS = { perTopic: 15, perPartition: 1, least: 900, most: 12_000 };

export type PolledTopics = Pick<BrokerFacts, "patterns" | "topics">;

/** One broker's topics. They are polled all together, and those of active resources are also read in between. */
export class TopicPoll {
  partitionsLastRead = 0;
  readonly #broker: Pick<Admin, "topics">;
  readonly #clock: Clock;
  #latest: PolledTopics = { patterns: [], topics: new Map() };
  #polled: { atMs: number; restMs: number } | undefined;

  constructor(broker: Pick<Admin, "topics">, clock: Clock) {
    this.#broker = broker;
    this.#clock = clock;
  }

  get latest(): PolledTopics {
    return this.#latest;
  }

  /** A move puts the poll off by one pause, which is longer than a move usually takes. */
  isDue(isMoving: boolean): boolean {
    const polled = this.#polled;
    return !polled || this.#clock.monotonicMs() - polled.atMs >= polled.restMs * (isMoving ? 2 : 1);
  }

  /** Makes the poll due. */
  expire(): void {
    this.#polled = undefined;
  }

  async poll(readRequests: ReadRequest[]): Promise<void> {
    const patterns = patternsOf(readRequests);
    const topics = await this.#read(patterns);
    const costMs = topics.size * REST_MS.perTopic + this.partitionsLastRead * REST_MS.perPartition;
    this.#polled = { atMs: this.#clock.monotonicMs(), restMs: Math.min(REST_MS.most, Math.max(REST_MS.least, costMs)) };
    this.#latest = { patterns, topics };
  }

  /** Reads these requests' topics, and keeps the others as they were. */
  async refresh(readRequests: ReadRequest[]): Promise<void> {
    const asked = patternsOf(readRequests);
    if (asked.length === 0) return;
    const found = await this.#read(asked);
    const topics = new Map(this.#latest.topics);
    const wild = asked.filter(isPattern);
    const matched = wild.length > 0 ? [...topics.keys()].filter((name) => coveredBy(wild, name)) : [];
    for (const name of [...asked, ...matched]) if (!found.has(name)) topics.delete(name);
    for (const [name, topic] of found) topics.set(name, topic);
    const patterns = unique([...this.#latest.patterns, ...asked]);
    // The same array is kept while it is complete, so that whatever is memoized on it stays valid.
    this.#latest = {
      patterns: patterns.length > this.#latest.patterns.length ? patterns : this.#latest.patterns,
      topics,
    };
  }

  async #read(patterns: string[]): Promise<PolledTopics["topics"]> {
    const topics = await this.#broker.topics(patterns);
    this.partitionsLastRead = sum([...topics.values()].map(({ value }) => value?.partitions ?? 0));
    return topics;
  }
}

function patternsOf(readRequests: ReadRequest[]): string[] {
  return unique(readRequests.flatMap(({ topics = [] }) => topics));
}
