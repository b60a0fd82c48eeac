import type { ClusterInfo } from "../../../../brokers/api/model/cluster-info.ts";
import { isDivertedTopic, legacyDivertedTopic, MAX_TOPIC_NAME } from "../../../../brokers/api/model/diverted-topics.ts";
import type { TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { LARGE_STORED_BYTES, MAX_STORED_BYTES } from "../../../../brokers/api/packing.ts";
import { sum } from "../../../../common/collections.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";

/** Within these two limits, a link record and a pod's checkpoints each fit in one journal entry. */
export const MAX_PARTITIONS = 2000;
export const MAX_NAME_CHARACTERS = 128_000;
const USUAL_LINK = { partitions: MAX_PARTITIONS, nameCharacters: MAX_NAME_CHARACTERS };
/** The same two limits where both sides take large entries. */
export const LARGE_LINK = { partitions: 10_000, nameCharacters: 256_000 };

type Sized = Pick<TopicSpec, "name" | "partitions">;

/** The room for the record of a link with these topics, which passed the usual limits only if both sides had more. */
export function entryBytesFor(linked: readonly Sized[]): number {
  return new LinkLimits(linked).isExceeded ? LARGE_STORED_BYTES : MAX_STORED_BYTES;
}

/** Counts a link's topics against its limits, as the topics are decided one by one. */
export class LinkLimits {
  readonly #most: typeof USUAL_LINK;
  #partitions: number;
  #characters: number;

  readonly #legacy: Set<string>;

  readonly #mostTopics: number;
  #topics: number;

  /** `mostTopics` is the driver's own limit. A topic that is linked already stays, however many there are. */
  constructor(linked: readonly Sized[], mostTopics = Number.POSITIVE_INFINITY, sides: readonly ClusterInfo[] = []) {
    this.#most = sides.length > 0 && sides.every((info) => info.takesLargeEntries) ? LARGE_LINK : USUAL_LINK;
    this.#legacy = new Set(linked.map(({ name }) => legacyDivertedTopic(name)));
    const topics = linked.filter(({ name }) => !this.#isDiverted(name));
    this.#mostTopics = mostTopics;
    this.#topics = topics.length;
    this.#partitions = this.#most.partitions - sum(topics.map(({ partitions }) => partitions));
    this.#characters = this.#most.nameCharacters - sum(topics.map(({ name }) => name.length));
  }

  get isExceeded(): boolean {
    return this.#partitions < 0 || this.#characters < 0;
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
        `With ${name} the link would pass ${this.#most.partitions} partitions. Split it in two.`,
      );
    if (characters > Math.max(0, this.#characters)) {
      const message = `With ${name} the names of the link's topics would pass ${this.#most.nameCharacters} characters. Split it in two.`;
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
