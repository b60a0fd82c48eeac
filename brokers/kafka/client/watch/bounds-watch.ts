import { sum } from "../../../../common/collections.ts";
import { sameJson } from "../../../../common/json.ts";
import type { Address } from "../../../api/model/connection.ts";
import { type PartitionId, partitionId } from "../../../api/model/offsets.ts";
import type { Bounds } from "../../../api/model/topics.ts";
import { FETCH } from "../../protocol/fetch.ts";
import type { KafkaClient } from "../client.ts";
import { byLeader, nameOf, type TopicLayout } from "../layout.ts";
import { listBounds, orThrow } from "../offsets.ts";
import { FetchSession } from "./fetch-session.ts";

/** With fewer partitions a listing costs no more than a session's reply, which can carry a whole batch. */
export const WATCH_FROM_PARTITIONS = 256;
/** How often the bounds are listed afresh, and the layout read, although no leader has reported an error. */
const LIST_EVERY_MS = 30_000;

export interface BoundsReading {
  topics: readonly TopicLayout[];
  /** While the logs are watched, this object and each of its values stay the same until they differ. */
  bounds: Record<PartitionId, Bounds>;
  /** The present leaders' epochs, where the broker tells them. */
  epochs: Record<PartitionId, number>;
}

function partitionsIn(topics: readonly TopicLayout[]): number {
  return sum(topics.map(({ leaders }) => leaders.length));
}

/**
 * Reads the bounds of the same topics again and again. After one listing, it fetches no bytes from each log's end in a
 * fetch session, so that each leader names only the logs whose bounds have moved. Every reading asks every leader. On
 * any error, which a new leader or a deleted topic gives, it lists afresh, and the listing says what is wrong.
 */
export class BoundsWatch {
  readonly #client: KafkaClient;
  readonly #readLayouts: () => Promise<TopicLayout[]>;
  readonly #sessions = new Map<string, FetchSession>();
  #leaders: { leader: Address; session: FetchSession }[] = [];
  #last: BoundsReading | undefined;
  #listAtMs = 0;

  constructor(client: KafkaClient, readLayouts: () => Promise<TopicLayout[]>) {
    this.#client = client;
    this.#readLayouts = readLayouts;
  }

  /** Has the next reading list afresh. Call when the topics have changed. */
  reset(): void {
    this.#listAtMs = 0;
  }

  /** Makes sure that the next reading has the partitions that were added to the topics, which no session shows. */
  async checkLayouts(): Promise<void> {
    const last = this.#last;
    if (
      !last ||
      performance.now() >= this.#listAtMs ||
      partitionsIn(await this.#readLayouts()) !== partitionsIn(last.topics)
    )
      this.reset();
  }

  /** Only one call may be under way at a time. */
  async read(): Promise<BoundsReading> {
    const last = performance.now() < this.#listAtMs ? this.#last : undefined;
    const updated = last && (await this.#update(last));
    this.#last = updated;
    this.#last ??= await this.#list();
    return this.#last;
  }

  async #list(): Promise<BoundsReading> {
    this.#listAtMs = performance.now() + LIST_EVERY_MS;
    const topics = await this.#readLayouts();
    const { bounds, epochs } = orThrow(await listBounds(this.#client, topics));
    const isWorthIt = partitionsIn(topics) >= WATCH_FROM_PARTITIONS;
    if (!isWorthIt) this.reset();
    const uuids = new Map(topics.map(({ name, uuid }) => [name, uuid]));
    this.#leaders = (isWorthIt ? byLeader(topics).leaders : []).map(({ leader, indexes }) => {
      const session = new FetchSession(this.#sessions.get(nameOf(leader)));
      this.#sessions.set(nameOf(leader), session);
      for (const [topic, all] of indexes) {
        for (const index of all) {
          const id = partitionId(topic, index);
          const from = bounds[id]?.end ?? 0;
          session.set(id, { topic, index, from, bytes: 0, leaderEpoch: epochs[id], uuid: uuids.get(topic) });
        }
      }
      return { leader, session };
    });
    return { topics, bounds, epochs };
  }

  /** A broker that is cut off from its cluster goes on answering as the leader, with ends that no longer move. */
  async #areLeadersListed(): Promise<boolean> {
    const listed = new Set((await this.#client.layout([])).brokers.map(nameOf));
    return this.#leaders.every(({ leader }) => listed.has(nameOf(leader)));
  }

  /** Undefined unless every leader has answered for all of its partitions. */
  async #update(last: BoundsReading): Promise<BoundsReading | undefined> {
    const moved: Record<PartitionId, Bounds> = {};
    const ask = async (leader: Address, session: FetchSession): Promise<boolean> => {
      const connection = this.#client.session(leader, "bounds");
      // An older version cannot have a new leader refuse the request.
      if (((await connection.pick(FETCH))?.version ?? 0) < 9) return false;
      const reply = await session.fetch(connection, { waitMs: 0, bytes: 1, committed: false });
      for (const { topic, index, errorCode, logStart, highWatermark: end } of reply.partitions) {
        const id = partitionId(topic, index);
        if (errorCode !== 0 || logStart < 0 || end < (last.bounds[id]?.end ?? Number.POSITIVE_INFINITY)) return false;
        if (sameJson(last.bounds[id], { oldest: logStart, end })) continue;
        moved[id] = { oldest: logStart, end };
        session.moveTo(id, end);
      }
      return reply.throttleTimeMs <= 0;
    };
    const asking = [this.#areLeadersListed(), ...this.#leaders.map((it) => ask(it.leader, it.session))];
    const answered = await Promise.all(asking.map((it) => it.catch(() => false)));
    if (!answered.every(Boolean)) {
      this.#client.forgetLayout();
      return undefined;
    }
    return Object.keys(moved).length === 0 ? last : { ...last, bounds: { ...last.bounds, ...moved } };
  }
}
