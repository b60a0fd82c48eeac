import { isDivertedTopic, legacyDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import type { TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { sum } from "../../../../common/collections.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";

/** Within these two limits, a link record and a pod's checkpoints each fit in one journal entry. */
export const MAX_PARTITIONS = 2000;
export const MAX_NAME_CHARACTERS = 128_000;
/** Every broker allows names of 200 characters, and the first release appended `.stranded` to a topic's name. */
export const MAX_TOPIC_NAME = 191;

type Sized = Pick<TopicSpec, "name" | "partitions">;

/** Counts a link's topics against its limits, as the topics are decided one by one. */
export class LinkLimits {
  #partitions: number;
  #characters: number;

  readonly #legacy: Set<string>;

  readonly #mostTopics: number;
  #topics: number;

  /** `mostTopics` is the driver's own limit. A topic that is linked already stays, however many there are. */
  constructor(linked: readonly Sized[], mostTopics = Number.POSITIVE_INFINITY) {
    this.#legacy = new Set(linked.map(({ name }) => legacyDivertedTopic(name)));
    const topics = linked.filter(({ name }) => !this.#isDiverted(name));
    this.#mostTopics = mostTopics;
    this.#topics = topics.length;
    this.#partitions = MAX_PARTITIONS - sum(topics.map(({ partitions }) => partitions));
    this.#characters = MAX_NAME_CHARACTERS - sum(topics.map(({ name }) => name.length));
  }

  /** Counts a topic in, or says which limit it would pass. `linked` is as much of the topic as is counted already. */
  take({ name, partitions }: Sized, linked: Sized | undefined): Outcome | undefined {
    if (this.#isDiverted(name)) return undefined;
    const [added, characters] = [partitions - (linked?.partitions ?? 0), linked ? 0 : name.length];
    if (characters > MAX_TOPIC_NAME) {
      const message = `The name of ${name} has over ${MAX_TOPIC_NAME} characters, the most that a link takes. Leave it out of spec.topics.`;
      return stalled("TopicNameTooLong", message);
    }
    if (added > Math.max(0, this.#partitions))
      return stalled(
        "TooManyPartitions",
        `With ${name} the link would pass ${MAX_PARTITIONS} partitions. Split it in two.`,
      );
    if (characters > Math.max(0, this.#characters)) {
      const message = `With ${name} the names of the link's topics would pass ${MAX_NAME_CHARACTERS} characters. Split it in two.`;
      return stalled("TooManyTopics", message);
    }
    if (!linked && this.#topics >= this.#mostTopics) {
      const message = `With ${name} the link would pass ${this.#mostTopics} topics, the most that it takes on these brokers. Split it in two.`;
      return stalled("TooManyTopics", message);
    }
    if (!linked) this.#topics++;
    this.#partitions -= added;
    this.#characters -= characters;
    return undefined;
  }

  /** Topics of diverted records do not count against the limits. */
  #isDiverted(name: string): boolean {
    return isDivertedTopic(name) || this.#legacy.has(name);
  }
}
