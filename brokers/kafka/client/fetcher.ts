import { setTimeout as sleep } from "node:timers/promises";
import { getOrCreate, sum } from "../../../common/collections.ts";
import type { Address } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type PartitionId, partitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import { RoundTrips } from "../../net/round-trips.ts";
import { type Batch, batchSizeAt, splitBatches } from "../../records/batch.ts";
import { kafkaError } from "../protocol/errors.ts";
import { type AskedPartition, FETCH, type FetchedPartition, type FetchReply } from "../protocol/fetch.ts";
import type { Channel, KafkaClient } from "./client.ts";
import { nameOf } from "./layout.ts";
import { SizeLimit } from "./size-limit.ts";
import { Throttle } from "./throttle.ts";
import { QuietPoll, type Waiter } from "./watch/quiet-poll.ts";

/** How long a broker may keep one long poll open. */
const POLL_MS = 100;
/** How long a fetch with `wait` goes on polling at the end of a log. */
const WAIT_MS = 1000;
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
const MAX_BATCH_BYTES = 128 * 1024 * 1024;
/** The most that a partition asks for on the guess that its next batch is larger than what it asked for before. */
const MAX_GUESSED_BYTES = 1024 * 1024;

export interface Fetched extends Pick<FetchedPartition, "highWatermark" | "aborted"> {
  /** The memory that `batches` are views of. */
  records: Buffer;
  /** The first batch may begin before the offset that was asked for. */
  batches: Batch[];
  /** When the request began, on `performance.now()`'s clock. */
  askedAtMs: number;
}

export interface FetchRequest {
  topic: TopicRef;
  index: number;
  from: number;
  /** The most bytes to return. A batch that is larger by itself is still returned. */
  bytes: number;
  /** Whether to wait a moment at the end of the log. */
  wait?: boolean;
  /** With `wait`, goes on waiting after that moment, until there are records or this is aborted. */
  until?: AbortSignal | undefined;
}

interface PendingFetch extends FetchRequest {
  id: PartitionId;
  untilMs: number;
  /** A broker that has become a follower still serves fetches, so a `QuietPoll` names the epoch of its leadership. */
  leaderEpoch: number | undefined;
  uuid: string | undefined;
  /** Present once the fetch has been offered to its leader's `QuietPoll`. */
  waiter?: Waiter | undefined;
  /** Set once the fetch has ended or a `QuietPoll` has taken it over. The queues then pass it over. */
  isTaken?: true | undefined;
  resolve(fetched: Fetched): void;
  reject(error: unknown): void;
}

/** The fetches that wait for one broker, either for a long poll or for a request that is answered at once. */
interface LeaderQueue {
  leader: Address;
  polls: boolean;
  wants: PendingFetch[];
  state: "idle" | "gathering" | "asking";
}

/**
 * Reads many partitions with one request to each leader. Partitions that are at the end of their logs share a long
 * poll, on a connection of its own, so that they never delay a partition that is behind. Those that stay quiet move on
 * to a `QuietPoll`, so that neither side goes through them all each time that a busy partition gets a record.
 */
export class Fetcher {
  readonly roundTrips = new RoundTrips();
  readonly #client: KafkaClient;
  readonly #committed: boolean;
  readonly #channel: Channel;
  readonly #queues = new Map<string, LeaderQueue>();
  readonly #quietPolls = new Map<string, QuietPoll>();
  /** Where each partition's log ended at its last fetch. */
  readonly #ends = new Map<PartitionId, number>();
  readonly #replyBytes = new SizeLimit(MAX_REPLY_BYTES);
  readonly #throttle = new Throttle("consumer_byte_rate");

  constructor(client: KafkaClient, { committed, channel }: { committed: boolean; channel: Channel }) {
    this.#client = client;
    this.#committed = committed;
    this.#channel = channel;
  }

  async fetch(ask: FetchRequest): Promise<Fetched> {
    const layout = ask.until && (await this.#client.topic(ask.topic));
    const [leaderEpoch, uuid] = [layout?.epochs[ask.index], layout?.uuid];
    const leader = await this.#client.leader(ask.topic, ask.index);
    const id = partitionId(ask.topic.name, ask.index);
    const atEnd = ask.wait === true && ask.from >= (this.#ends.get(id) ?? Number.POSITIVE_INFINITY);
    // A partition does not wait behind a long poll that has already been sent without it.
    const joinsPoll = atEnd && this.#queue(leader, true).state !== "asking";
    const queue = this.#queue(leader, joinsPoll);
    const untilMs = ask.wait ? performance.now() + WAIT_MS : 0;
    return new Promise((resolve, reject) =>
      this.#enqueue(queue, { ...ask, id, untilMs, leaderEpoch, uuid, resolve, reject }),
    );
  }

  #queue(leader: Address, polls: boolean): LeaderQueue {
    const key = `${leader.host}:${leader.port} ${polls}`;
    return getOrCreate(this.#queues, key, () => ({ leader, polls, wants: [], state: "idle" }));
  }

  #enqueue(queue: LeaderQueue, want: PendingFetch): void {
    queue.wants.push(want);
    if (queue.state === "idle") void this.#serve(queue);
  }

  async #serve(queue: LeaderQueue): Promise<void> {
    while (queue.wants.length > 0) {
      queue.state = "gathering";
      await new Promise(setImmediate);
      queue.state = "asking";
      // A request may name a partition only once, so a second fetch of it waits for the next request.
      const asked = new Map<PartitionId, PendingFetch>();
      for (const want of queue.wants.splice(0)) {
        if (want.isTaken) continue;
        if (asked.has(want.id)) queue.wants.push(want);
        else asked.set(want.id, want);
      }
      if (asked.size === 0) break;
      try {
        const askedAtMs = performance.now();
        this.#answer(queue, asked, await this.#request(queue, [...asked.values()]), askedAtMs);
      } catch (error) {
        this.#client.forgetLayout();
        for (const want of asked.values()) if (!want.isTaken) want.reject(error);
      }
    }
    queue.state = "idle";
  }

  /** Over a quota, a broker answers with no partitions at all. A brief delay is waited out, and a longer one is thrown. */
  async #request(queue: LeaderQueue, wants: PendingFetch[]): Promise<FetchedPartition[]> {
    for (;;) {
      const { throttleTimeMs, partitions } = await this.#requestOnce(queue, wants);
      if (partitions.length > 0 || throttleTimeMs <= 0) return partitions;
      this.#throttle.note(throttleTimeMs, this.#client.login.username);
      if (this.#throttle.error) throw this.#throttle.error;
      await sleep(throttleTimeMs);
    }
  }

  async #requestOnce({ leader, polls }: LeaderQueue, wants: PendingFetch[]): Promise<FetchReply> {
    const session = this.#client.session(leader, polls ? "poll" : this.#channel);
    await session.pick(FETCH);
    const startedMs = performance.now();
    const { bytes } = this.#replyBytes;
    const ask = { waitMs: polls ? POLL_MS : 0, bytes, committed: this.#committed, partitions: wants.map(askedOf) };
    const reply = await session.call(FETCH, ask).catch((error: unknown) => {
      this.#replyBytes.failed(bytes);
      throw error;
    });
    if (!polls) this.roundTrips.note(startedMs, 1);
    return reply;
  }

  #answer(
    queue: LeaderQueue,
    asked: Map<PartitionId, PendingFetch>,
    reply: FetchedPartition[],
    askedAtMs: number,
  ): void {
    const replyBytes = sum(reply.map(({ records }) => records.length));
    const again: PendingFetch[] = [];
    for (const { topic, index, errorCode, records, highWatermark, stableEnd, aborted } of reply) {
      const want = asked.get(partitionId(topic, index));
      if (!want) continue;
      asked.delete(want.id);
      if (want.isTaken) continue;
      if (errorCode !== 0) {
        this.#client.forgetLayout();
        want.reject(kafkaError(errorCode, `fetch ${want.id} at offset ${want.from}`));
        continue;
      }
      const end = this.#committed ? stableEnd : highWatermark;
      this.#ends.set(want.id, end);
      const fetched = { records, batches: splitBatches(records), highWatermark, aborted, askedAtMs };
      // A reply can end within its first batch, whose header then tells how much to ask for.
      const needed = Math.min(MAX_BATCH_BYTES, batchSizeAt(records, 0) ?? 0);
      if (fetched.batches.length > 0) want.resolve(fetched);
      else if (needed > want.bytes) again.push(Object.assign(want, { bytes: needed }));
      // Only the first partition of a request is sure to get a batch that is larger than it asked for, so a partition
      // that was crowded out asks again at the head of the next request. If the reply had room, it also asks for more,
      // or many such partitions would need a request each.
      else if (want.from < end && replyBytes > 0 && asked.size + 1 < reply.length) {
        if (replyBytes < this.#replyBytes.bytes / 2 && 2 * want.bytes <= MAX_GUESSED_BYTES) want.bytes *= 2;
        again.push(want);
      } else if (want.from < end || want.until?.aborted) want.resolve(fetched);
      else if (performance.now() < want.untilMs) this.#enqueue(this.#queue(queue.leader, true), want);
      else if (want.from === end && want.until) this.#quieten(queue.leader, want, fetched);
      else want.resolve(fetched);
    }
    queue.wants = again.concat(queue.wants);
    for (const { id, reject } of asked.values()) reject(new BrokerError("unavailable", `A fetch left out ${id}.`));
  }

  /**
   * Hands a fetch to its leader's `QuietPoll`. It stays in the ordinary poll until that has begun to watch it, so that
   * no record waits in between. `empty` is the answer to give if the caller stops waiting.
   */
  #quieten(leader: Address, want: PendingFetch, empty: Fetched): void {
    const connect = (): ReturnType<KafkaClient["session"]> => this.#client.session(leader, "quiet");
    const poll = getOrCreate(this.#quietPolls, nameOf(leader), () => new QuietPoll(connect, this.#committed));
    want.waiter ??= this.#waiterFor(poll, want, empty);
    poll.add(want.waiter);
    this.#enqueue(this.#queue(leader, true), want);
  }

  #waiterFor(poll: QuietPoll, want: PendingFetch, empty: Fetched): Waiter {
    const { topic, index, from, bytes, until, leaderEpoch, uuid, resolve, reject } = want;
    const leave = (): void => {
      want.isTaken = true;
      poll.remove(waiter);
      until?.removeEventListener("abort", giveUp);
    };
    const giveUp = (): void => want.resolve(empty);
    const waiter: Waiter = {
      id: want.id,
      asked: { ...askedOf(want), leaderEpoch, uuid },
      onWatched: () => {
        want.isTaken = true;
      },
      onNews: (news, askedAtMs) => {
        leave();
        const batches = news?.errorCode === 0 ? splitBatches(news.records) : [];
        if (news && batches.length > 0) {
          this.#ends.set(want.id, this.#committed ? news.stableEnd : news.highWatermark);
          resolve({ ...news, batches, askedAtMs });
          return;
        }
        // An ordinary fetch finds out what is the matter, from whichever broker leads the partition by now.
        if (news?.errorCode !== 0) this.#client.forgetLayout();
        this.fetch({ topic, index, from, bytes, wait: true, until }).then(resolve, reject);
      },
    };
    want.resolve = (fetched) => {
      leave();
      resolve(fetched);
    };
    want.reject = (error) => {
      leave();
      reject(error);
    };
    until?.addEventListener("abort", giveUp);
    return waiter;
  }
}

function askedOf({ topic, index, from, bytes }: FetchRequest): AskedPartition {
  return { topic: topic.name, index, from, bytes };
}
