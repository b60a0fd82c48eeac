import { isDefined, mapValues } from "../../../common/collections.ts";
import type { LogVersions } from "../../api/model/log-versions.ts";
import { type PartitionId, partitionId } from "../../api/model/offsets.ts";
import type { KafkaClient } from "../client/client.ts";
import { findEpochEnds } from "../client/epoch-ends.ts";
import type { TopicLayout } from "../client/layout.ts";
import type { LogEnds } from "../client/offsets.ts";

/** Each costs a request to the leader. A rolling restart uses up two, and an epoch that took no write uses up none. */
const MOST_EPOCHS = 8;
/** Longer than a large install takes to observe every topic. */
const FORGET_TOPIC_MS = 600_000;

interface Remembered {
  id: string;
  seenAtMs: number;
  partitions: (LogVersions | undefined)[];
}

/**
 * Keeps where each partition's last leader epochs end, from which the operator tells that a log has lost records even
 * after it has grown past their offsets. The ends change only with the leader, so they are read again only then.
 */
export class LeaderEpochs {
  readonly #client: KafkaClient;
  readonly #known = new Map<string, Remembered>();

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  /** By partition index. Undefined if the broker has no leader epochs. */
  of({ name, leaders }: TopicLayout): LogVersions[] | undefined {
    const partitions = this.#known.get(name)?.partitions;
    return partitions?.length === leaders.length && partitions.every(isDefined) ? partitions : undefined;
  }

  /** Resolves with why a topic could not be read, by topic. */
  async note(topics: readonly TopicLayout[], logs: Map<string, LogEnds[]>): Promise<Map<string, unknown>> {
    const seenAtMs = performance.now();
    const changed: Record<PartitionId, LogVersions> = {};
    const next = topics.map(({ name, id }): [string, Remembered] => {
      const known = this.#known.get(name);
      const before = known?.id === id ? known.partitions : [];
      const partitions = (logs.get(name) ?? []).map(({ leaderEpoch }, index) => {
        if (leaderEpoch === undefined || leaderEpoch === before[index]?.current) return before[index];
        const versions = { current: leaderEpoch, ended: [] };
        changed[partitionId(name, index)] = versions;
        return versions;
      });
      return [name, { id, seenAtMs, partitions }];
    });
    const failures = await this.#readEnds(topics, changed);
    for (const [name, remembered] of next) if (!failures.has(name)) this.#known.set(name, remembered);
    for (const [name, known] of this.#known) if (seenAtMs - known.seenAtMs > FORGET_TOPIC_MS) this.#known.delete(name);
    return failures;
  }

  /** Fills each `ended`, going back an epoch with each request. */
  async #readEnds(
    topics: readonly TopicLayout[],
    logs: Record<PartitionId, LogVersions>,
  ): Promise<Map<string, unknown>> {
    const failures = new Map<string, unknown>();
    let asking = Object.entries(mapValues(logs, ({ current }) => current - 1)).filter(([, epoch]) => epoch >= 0);
    for (let turn = 0; turn < MOST_EPOCHS && asking.length > 0; turn++) {
      const found = await findEpochEnds(this.#client, topics, Object.fromEntries(asking));
      for (const [name, failure] of found.failures) failures.set(name, failure);
      asking = asking.flatMap(([id, version]): [PartitionId, number][] => {
        const [end, { ended }] = [found.ends[id], logs[id] as LogVersions];
        // Every epoch from before the log's start is said to end at that start.
        if (!end || end.offset === ended.at(-1)?.offset) return [];
        ended.push({ version, offset: end.offset, lastPresent: end.version });
        return end.version > 0 && end.offset > 0 ? [[id, end.version - 1]] : [];
      });
    }
    return failures;
  }
}
