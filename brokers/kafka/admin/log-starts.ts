import type { Bounds } from "../../broker.ts";
import { type Offsets, type PartitionId, partitionId } from "../../offsets.ts";
import type { PurgeFacts } from "../../purging.ts";
import { DESCRIBE_LOG_DIRS } from "../wire/apis.ts";
import type { KafkaClient } from "../wire/client.ts";
import { isOutOfReach } from "../wire/errors.ts";
import { byLeader, type TopicLayout } from "../wire/layout.ts";
import { listOffsets } from "../wire/offsets.ts";

type StartFacts = Pick<PurgeFacts, "sizes" | "oldestRecordMs">;

/** Longer than a fleet takes to show every topic once. */
const FORGET_TOPIC_MS = 600_000;

/** What is known of each topic's oldest records. It is read again only when the start of a log moves. */
export class LogStarts {
  readonly #client: KafkaClient;
  readonly #known = new Map<string, { starts: string; seenAtMs: number; facts: StartFacts }>();

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  async read(topics: TopicLayout[], bounds: Record<PartitionId, Bounds>): Promise<Map<string, StartFacts | undefined>> {
    const boundsOf = ({ name, leaders }: TopicLayout): (Bounds | undefined)[] =>
      leaders.map((_, index) => bounds[partitionId(name, index)]);
    const startsOf = (topic: TopicLayout): string =>
      [topic.id, ...boundsOf(topic).map((it) => it && `${it.oldest}${it.oldest < it.end ? "+" : ""}`)].join();
    const moved = topics.filter((topic) => this.#known.get(topic.name)?.starts !== startsOf(topic));
    const trimmed = moved.filter((topic) => boundsOf(topic).some((it) => it && it.oldest > 0));
    const [first, sizes] = await Promise.all([listOffsets(this.#client, moved, "first"), this.#sizes(trimmed)]);

    const seenAtMs = performance.now();
    for (const topic of moved) {
      const ids = topic.leaders.map((_, index) => partitionId(topic.name, index));
      const times = ids.flatMap((id) => first.timestamps[id] ?? []);
      const facts = {
        oldestRecordMs: times.length > 0 ? Math.min(...times) : undefined,
        sizes: trimmed.includes(topic) ? ids.map((id) => sizes[id]) : undefined,
      };
      // A leader that did not answer is asked again. One that refuses is not.
      const isComplete = !isOutOfReach(first.failures.get(topic.name));
      this.#known.set(topic.name, { starts: isComplete ? startsOf(topic) : "", seenAtMs, facts });
    }
    for (const known of topics.flatMap(({ name }) => this.#known.get(name) ?? [])) known.seenAtMs = seenAtMs;
    for (const [name, known] of this.#known) if (seenAtMs - known.seenAtMs > FORGET_TOPIC_MS) this.#known.delete(name);
    return new Map(topics.map(({ name }) => [name, this.#known.get(name)?.facts]));
  }

  /** In bytes, on each partition's leader. It takes the right to describe the cluster, and is left out without that. */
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
