import pLimit from "p-limit";
import { memoize } from "../../../common/memoize.ts";
import { messageOf } from "../../../common/text.ts";
import { isLinkJournalTopic } from "../../api/journal.ts";
import type { KafkaClient } from "../client/client.ts";
import { METADATA, REASSIGN } from "../protocol/apis.ts";
import { check, isOutOfReach } from "../protocol/errors.ts";
import { controllerOf } from "./every-broker.ts";

/** Enough replicas to survive the loss of one broker under the usual `min.insync.replicas` of 2. */
const JOURNAL_REPLICAS = 3;
const TIMEOUT_MS = 4000;
const LOOK_EVERY_MS = 10_000;
/** A cluster that refuses one link's journal more replicas will refuse every other's too. */
const REFUSED_LINK_RETRY_MS = 600_000;

interface Candidate {
  nodeId: number;
  rack?: string | null | undefined;
}

/**
 * `replicas`, followed by as many of `brokers` as a journal lacks. Brokers in racks that have no replica come first.
 */
export function withMoreReplicas(replicas: readonly number[], brokers: readonly Candidate[]): number[] {
  const chosen = [...replicas];
  while (chosen.length < JOURNAL_REPLICAS) {
    const racks = brokers.filter(({ nodeId }) => chosen.includes(nodeId)).map(({ rack }) => rack);
    const free = brokers.filter(({ nodeId }) => !chosen.includes(nodeId));
    const next = free.find(({ rack }) => !racks.includes(rack)) ?? free[0];
    if (!next) break;
    chosen.push(next.nodeId);
  }
  return chosen;
}

/** What the journals of one cluster share, so that a thousand links' journals cost no more requests at once than one. */
const sharedBy = memoize((client: KafkaClient) => {
  let last: { atMs: number; count: Promise<number> } | undefined;
  return {
    oneAtATime: pLimit(1),
    brokerCount(): Promise<number> {
      if (!last || performance.now() - last.atMs >= LOOK_EVERY_MS)
        last = { atMs: performance.now(), count: client.layout([]).then(({ brokers }) => brokers.length) };
      return last.count;
    },
  };
});

/** Adds replicas to a journal that was created while few brokers were up. It never removes one. */
export class JournalReplicas {
  /** Set while the journal has one replica among several brokers, and the cluster refuses to add any. */
  weakness: string | undefined;
  readonly #client: KafkaClient;
  readonly #name: string;
  #tryAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: KafkaClient, name: string) {
    this.#client = client;
    this.#name = name;
  }

  /** Adds the replicas that are missing. It goes by the cached layout, so it can be called after every read. */
  async raise(): Promise<void> {
    const { oneAtATime, brokerCount } = sharedBy(this.#client);
    const { replicas } = await this.#client.topic({ name: this.#name });
    const isShort = replicas < JOURNAL_REPLICAS && replicas < (await brokerCount());
    if (!isShort || replicas > 1) this.weakness = undefined;
    if (!isShort || performance.now() < this.#tryAtMs) return;
    this.#tryAtMs = performance.now() + LOOK_EVERY_MS;
    // An observation waits for the control journal's upkeep, which therefore does not queue behind the links' journals.
    await (isLinkJournalTopic(this.#name) ? oneAtATime(() => this.#add()) : this.#add());
  }

  async #add(): Promise<void> {
    const name = this.#name;
    const { brokers, topics } = await this.#client.anyBroker((session) => session.call(METADATA, [name], false, false));
    const current = topics[0]?.partitions[0]?.replicaNodes ?? [];
    const wanted = withMoreReplicas(current, brokers);
    try {
      if (current.length > 0 && wanted.length > current.length) await this.#reassign(wanted);
      this.weakness = undefined;
    } catch (error) {
      if (isOutOfReach(error)) throw error;
      if (isLinkJournalTopic(name)) this.#tryAtMs = performance.now() + REFUSED_LINK_RETRY_MS;
      const cure = "Allow the administrator Alter on the cluster, or add replicas with kafka-reassign-partitions.sh.";
      const message = `${name} has one replica, so the loss of one broker could block a move. ${messageOf(error)} ${cure}`;
      this.weakness = current.length === 1 ? message : undefined;
    }
  }

  async #reassign(replicas: number[]): Promise<void> {
    const controller = this.#client.session(await controllerOf(this.#client));
    const topic = { name: this.#name, partitions: [{ partitionIndex: 0, replicas }] };
    const reply = await controller.call(REASSIGN, TIMEOUT_MS, true, [topic]);
    check([reply, ...reply.responses.flatMap(({ partitions }) => partitions)], `add replicas to ${this.#name}`);
  }
}
