import { mapValues } from "../../../common/collections.ts";
import { type Offsets, type PartitionId, partitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { OpenTransaction } from "../../api/model/topics.ts";
import type { KafkaClient } from "../client/client.ts";
import type { TopicLayout } from "../client/layout.ts";
import type { LogEnds } from "../client/offsets.ts";
import { DESCRIBE_PRODUCERS, DESCRIBE_TRANSACTIONS, LIST_TRANSACTIONS } from "../protocol/apis.ts";
import { askEveryBroker } from "./every-broker.ts";

/**
 * A transaction's id is looked up once it has been open this long. A healthy application's end sooner, and cost
 * nothing.
 */
const NAME_AFTER_MS = 1000;
const RETRY_NAMING_MS = 10_000;

interface Named {
  transactionalId: string;
  timeoutMs: number;
  /** When the transaction began, by the coordinator's clock. */
  startMs: number;
}

interface Watched {
  /** The offset of the transaction's first record, which tells one transaction from the next. */
  offset: number;
  firstSeenMs: number;
  askedAtMs?: number;
  named?: Named | undefined;
}

/**
 * Watches for transactions that stay open. Such a transaction shows as a partition whose last stable offset stands
 * still below its end. Its transactional id is looked up in the background, so that a slow coordinator never delays
 * an observation.
 */
export class OpenTransactions {
  readonly #client: KafkaClient;
  readonly #watched = new Map<PartitionId, Watched>();
  #isNaming = false;

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  /**
   * Returns the topic's open transactions. Each `stable` must have been read after its `end`, or a record that arrived
   * in between would pass for a transaction.
   */
  note(name: string, logs: LogEnds[]): OpenTransaction[] {
    return logs.flatMap(({ end, stable: offset = end }, partition) => {
      if (offset < 0 || offset >= end) {
        if (this.#watched.size > 0) this.#watched.delete(partitionId(name, partition));
        return [];
      }
      const id = partitionId(name, partition);
      const known = this.#watched.get(id);
      const watched = known?.offset === offset ? known : { offset, firstSeenMs: performance.now() };
      this.#watched.set(id, watched);
      return [{ partition, ...describe(watched) }];
    });
  }

  /** Starts to look up the transactions of these topics that have stayed open and have no name yet. */
  lookUpNames(topics: readonly TopicLayout[]): void {
    if (this.#isNaming) return;
    const nowMs = performance.now();
    const names = new Set(topics.map(({ name }) => name));
    const due = [...this.#watched].filter(
      ([id, { named, firstSeenMs, askedAtMs = Number.NEGATIVE_INFINITY }]) =>
        !named &&
        nowMs - firstSeenMs >= NAME_AFTER_MS &&
        nowMs - askedAtMs >= RETRY_NAMING_MS &&
        names.has(splitPartitionId(id).topic),
    );
    if (due.length === 0) return;
    for (const [, watched] of due) watched.askedAtMs = nowMs;
    this.#isNaming = true;
    // If the brokers will not tell, the transaction is still reported by its partition and age.
    void this.#name(Object.fromEntries(due), topics)
      .catch(() => undefined)
      .finally(() => {
        this.#isNaming = false;
      });
  }

  async #name(due: Record<PartitionId, Watched>, topics: readonly TopicLayout[]): Promise<void> {
    const producers = await this.#producersAt(
      mapValues(due, ({ offset }) => offset),
      topics,
    );
    if (producers.size === 0) return;
    const found = await askEveryBroker(this.#client, async (broker) => {
      const session = this.#client.session(broker, "audit");
      const { transactionStates } = await session.call(LIST_TRANSACTIONS, [], [...producers.values()], -1n, null);
      const ids = transactionStates.map(({ transactionalId }) => transactionalId);
      return ids.length > 0 ? (await session.call(DESCRIBE_TRANSACTIONS, ids)).transactionStates : [];
    });
    for (const [id, watched] of Object.entries(due)) {
      const state = found.flat().find((it) => it.errorCode === 0 && it.producerId === producers.get(id));
      watched.named = state && {
        transactionalId: state.transactionalId,
        timeoutMs: state.transactionTimeoutMs,
        startMs: Number(state.transactionStartTimeMs),
      };
    }
  }

  /** The producer whose open transaction starts at each of these offsets. */
  async #producersAt(offsets: Offsets, topics: readonly TopicLayout[]): Promise<Map<PartitionId, bigint>> {
    const producers = new Map<PartitionId, bigint>();
    for (const [id, offset] of Object.entries(offsets)) {
      const { topic, index } = splitPartitionId(id);
      const leader = topics.find(({ name }) => name === topic)?.leaders[index];
      if (!leader) continue;
      const session = this.#client.session(leader, "audit");
      const reply = await session.call(DESCRIBE_PRODUCERS, [{ name: topic, partitionIndexes: [index] }]);
      const active = reply.topics[0]?.partitions[0]?.activeProducers ?? [];
      const producer = active.find(({ currentTxnStartOffset }) => Number(currentTxnStartOffset) === offset);
      if (producer) producers.set(id, producer.producerId);
    }
    return producers;
  }
}

function describe({ firstSeenMs, named }: Watched): Omit<OpenTransaction, "partition"> {
  const watchedMs = performance.now() - firstSeenMs;
  if (!named) return { ageMs: watchedMs };
  const { transactionalId, timeoutMs, startMs } = named;
  // The coordinator has no start time for a transaction that hangs on the partition after it has ended there.
  return { ageMs: Math.max(watchedMs, startMs > 0 ? Date.now() - startMs : 0), transactionalId, timeoutMs };
}
