import { unique } from "../../../common/collections.ts";
import { isRepartitionTopic } from "../../../common/streams-topics.ts";
import { type Offsets, partitionId } from "../../api/model/offsets.ts";
import type { Bounds, PurgeFacts } from "../../api/model/topics.ts";
import type { KafkaClient } from "../client/client.ts";
import { byLeader, type TopicLayout } from "../client/layout.ts";
import { listOffsets } from "../client/offsets.ts";
import { DESCRIBE_LOG_DIRS } from "../protocol/apis.ts";
import { isOutOfReach } from "../protocol/errors.ts";

/**
 * A topic that is not observed for this long is forgotten. It is longer than a large install takes to observe every
 * topic.
 */
const FORGET_TOPIC_MS = 600_000;
/** A purged partition keeps its size until the broker next looks for segments to delete, by default within 5 minutes. */
const SHRINKS_WITHIN_MS = 360_000;
const SIZES_MAX_AGE_MS = 5000;

export interface ObservedTopic {
  layout: TopicLayout;
  bounds: Bounds[];
  capBytes: number | undefined;
}

interface Remembered extends Pick<PurgeFacts, "sizes" | "oldestRecordMs"> {
  /** The topic's id, cap and log starts when the facts were read. The facts are read again when this changes. */
  state: string;
  /** Whether `oldestRecordMs` has been looked up for this state. */
  isDated: boolean;
  seenAtMs: number;
  changedAtMs: number;
  sizedAtMs: number;
}

/**
 * Keeps each topic's sizes and the time of its oldest record, from which the operator tells a purge from retention.
 * Both are costly to read, so they are read again only after a log's start or the topic's size cap has changed.
 */
export class LogStarts {
  readonly #client: KafkaClient;
  readonly #known = new Map<string, Remembered>();
  #isDating = false;

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  factsOf(name: string): Pick<PurgeFacts, "sizes" | "oldestRecordMs"> {
    const { sizes, oldestRecordMs } = this.#known.get(name) ?? {};
    return { sizes, oldestRecordMs };
  }

  async note(observed: ObservedTopic[]): Promise<void> {
    // Streams purges its repartition topics all the time, and those purges are repeated whatever their reason.
    const topics = observed.filter(({ layout }) => !isRepartitionTopic(layout.name));
    const changed = topics.filter((topic) => this.#known.get(topic.layout.name)?.state !== stateOf(topic));
    const sized = unique([...changed.filter(needsSizes), ...topics.filter((topic) => this.#mayHaveShrunk(topic))]);
    const sizes = await this.#sizes(sized.map(({ layout }) => layout));

    const seenAtMs = performance.now();
    for (const topic of changed) {
      const { name } = topic.layout;
      const hasRecords = topic.bounds.some(({ oldest, end }) => oldest < end);
      this.#known.set(name, {
        state: stateOf(topic),
        isDated: !hasRecords,
        seenAtMs,
        changedAtMs: seenAtMs,
        sizedAtMs: seenAtMs,
        oldestRecordMs: hasRecords ? (this.#known.get(name)?.oldestRecordMs ?? "soon") : undefined,
      });
    }
    for (const { layout, bounds } of sized) {
      const known = this.#known.get(layout.name);
      if (!known) continue;
      known.sizes = bounds.map((_, index) => sizes[partitionId(layout.name, index)]);
      known.sizedAtMs = seenAtMs;
    }
    for (const known of topics.flatMap(({ layout }) => this.#known.get(layout.name) ?? [])) known.seenAtMs = seenAtMs;
    for (const [name, known] of this.#known) if (seenAtMs - known.seenAtMs > FORGET_TOPIC_MS) this.#known.delete(name);
    const undated = topics.map(({ layout }) => layout).filter(({ name }) => !this.#known.get(name)?.isDated);
    if (undated.length > 0 && !this.#isDating) void this.#date(undated);
  }

  /**
   * Whether to read the sizes again after a recent change. Only the size of a topic that has a cap decides anything.
   */
  #mayHaveShrunk({ layout, capBytes }: ObservedTopic): boolean {
    const known = this.#known.get(layout.name);
    if (!known || capBytes === undefined) return false;
    const isSettled = known.sizedAtMs - known.changedAtMs > SHRINKS_WITHIN_MS;
    return !isSettled && performance.now() - known.sizedAtMs > SIZES_MAX_AGE_MS;
  }

  /**
   * Looks up the time of each topic's oldest record. That may read a disk or remote storage, so no observation waits
   * for it.
   */
  async #date(topics: TopicLayout[]): Promise<void> {
    this.#isDating = true;
    const asked = topics.map((topic) => ({ topic, known: this.#known.get(topic.name) }));
    const { timestamps, failures } = await listOffsets(this.#client, topics, "first", "lookup");
    for (const { topic, known } of asked) {
      // A leader that did not answer is asked again next time, and a leader that refused is not.
      if (!known || isOutOfReach(failures.get(topic.name))) continue;
      const times = topic.leaders.flatMap((_, index) => timestamps[partitionId(topic.name, index)] ?? []);
      known.oldestRecordMs = times.length > 0 ? Math.min(...times) : undefined;
      known.isDated = true;
    }
    this.#isDating = false;
  }

  /** Each partition's size in bytes on its leader. Empty if the user lacks the right to describe the cluster. */
  async #sizes(topics: TopicLayout[]): Promise<Offsets> {
    const asking = byLeader(topics).leaders.map(async ({ leader, indexes }) => {
      const session = this.#client.session(leader);
      if (!(await session.pick(DESCRIBE_LOG_DIRS))) return [];
      const asked = [...indexes].map(([name, partitions]) => ({ name, partitions }));
      return (await session.call(DESCRIBE_LOG_DIRS, asked)).results.flatMap((directory) => directory.topics);
    });
    const answers = (await Promise.allSettled(asking)).flatMap((it) => (it.status === "fulfilled" ? it.value : []));
    return Object.fromEntries(
      answers.flatMap(({ name, partitions }) =>
        partitions
          .filter(({ isFutureKey }) => !isFutureKey)
          .map(({ partitionIndex, partitionSize }) => [partitionId(name, partitionIndex), Number(partitionSize)]),
      ),
    );
  }
}

function stateOf({ layout, bounds, capBytes }: ObservedTopic): string {
  return [layout.id, capBytes, ...bounds.map(({ oldest, end }) => `${oldest} ${oldest < end}`)].join();
}

function needsSizes({ bounds, capBytes }: ObservedTopic): boolean {
  return capBytes !== undefined || bounds.some(({ oldest }) => oldest > 0);
}
