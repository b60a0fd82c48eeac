import { getOrCreate, range, sum } from "../../../common/collections.ts";
import type { Address } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../api/model/offsets.ts";
import { RoundTrips } from "../../net/round-trips.ts";
import { Quickest } from "../connection/quickest.ts";
import { kafkaError } from "../protocol/errors.ts";
import { MAX_LANES } from "../protocol/limits.ts";
import { PRODUCE, type ProducedTopic } from "../protocol/record-apis.ts";
import { type Channel, type KafkaClient, MAX_CONNECTIONS } from "./client.ts";
import { nameOf } from "./layout.ts";
import { SizeLimit } from "./size-limit.ts";
import { Throttle } from "./throttle.ts";

/** How long a leader may wait for its followers before it fails a write. */
const REPLICATE_WITHIN_MS = 10_000;
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
/** About how long a healthy leader waits for its followers. */
const USUAL_REPLICATION_MS = 10;
/**
 * A broker handles a connection's requests one by one, so on a short path more requests would only make each smaller.
 */
const NEAR_IN_FLIGHT = 5;
/** On a short path, a second connection gives a broker work while it waits for its followers. More only cost CPU. */
const NEAR_CONNECTIONS = 2;
/** A broker that stores a write this quickly waits for nothing, and a second connection would only halve each request. */
const PROMPT_MS = 2;
/** A connection with less than this unanswered takes further partitions, so light traffic opens no second one. */
const BUSY_BYTES = 100 * 1024;
const LEFT_OUT = new BrokerError("unavailable", "A reply left out a partition that was written to.");

interface Sending {
  id: PartitionId;
  batch: Buffer;
  records: number;
  resolve(baseOffset: number): void;
  reject(error: unknown): void;
}

/** The batches of one connection to a broker. */
interface ConnectionQueue {
  nth: number;
  waiting: Sending[];
  /** How many requests await their replies. */
  inFlight: number;
  /** The size of the batches that are waiting or in flight. */
  bytes: number;
}

/** The batches for one broker. */
interface LeaderQueue {
  leader: Address;
  connections: ConnectionQueue[];
  /** The partitions that have unanswered batches. Each keeps to one connection meanwhile, which keeps them in order. */
  unanswered: Map<PartitionId, { connection: ConnectionQueue; batches: number }>;
  gathering: boolean;
}

/**
 * Packs batches into Produce requests, with at most one batch of a partition in each. A partition's batches are sent
 * in the order in which they were given. Nothing is retried, since only the caller can tell what a failure left
 * behind.
 *
 * Busy partitions are spread over several connections to their leader. A broker handles one connection's requests one
 * by one, and over a long path a connection carries no more than its TCP window in each round trip.
 */
export class Producer {
  readonly roundTrips = new RoundTrips();
  readonly requestBytes = new SizeLimit(MAX_REQUEST_BYTES);
  readonly throttle = new Throttle("producer_byte_rate");
  readonly #client: KafkaClient;
  readonly #channel: Channel;
  readonly #maxInFlight: number;
  readonly #queues = new Map<string, LeaderQueue>();
  readonly #quickest = new Quickest();
  #answers = 0;

  /** `maxInFlight` limits the requests to each broker, so that a dead broker does not use up the others' share. */
  constructor(client: KafkaClient, channel: Channel, maxInFlight: number) {
    this.#client = client;
    this.#channel = channel;
    this.#maxInFlight = maxInFlight;
  }

  /** The time of the quickest recent write, which leaves out queueing. 0 until a few writes have been answered. */
  get quickestMs(): number {
    return this.#answers < 3 ? 0 : this.#quickest.ms;
  }

  /**
   * Like `quickestMs`, but capped, so that a broker that is slow because it is busy does not pass for a distant one.
   */
  delayMs(leader: Address): number {
    return Math.min(this.quickestMs, this.#client.distanceMs(leader) + USUAL_REPLICATION_MS);
  }

  /** Resolves with the batch's offset once every in-sync replica has the batch. */
  send(leader: Address, id: PartitionId, batch: Buffer, records: number): Promise<number> {
    const queue = getOrCreate(this.#queues, nameOf(leader), () => this.#newQueue(leader));
    const partition = getOrCreate(queue.unanswered, id, () => ({ connection: this.#choose(queue), batches: 0 }));
    partition.batches++;
    partition.connection.bytes += batch.length;
    return new Promise((resolve, reject) => {
      partition.connection.waiting.push({ id, batch, records, resolve, reject });
      this.#gather(queue);
    });
  }

  /** There are only as many connections as can each have a request in flight for every lane. */
  #newQueue(leader: Address): LeaderQueue {
    const count = Math.max(1, Math.min(MAX_CONNECTIONS, Math.floor(this.#maxInFlight / MAX_LANES)));
    const connections = range(0, count).map((nth) => ({ nth, waiting: [], inFlight: 0, bytes: 0 }));
    return { leader, connections, unanswered: new Map(), gathering: false };
  }

  #choose({ connections }: LeaderQueue): ConnectionQueue {
    const whenNear = this.#quickest.ms < PROMPT_MS ? 1 : NEAR_CONNECTIONS;
    const usable = this.#client.isNear() ? connections.slice(0, whenNear) : connections;
    return usable.reduce((best, next) => (best.bytes < BUSY_BYTES || best.bytes <= next.bytes ? best : next));
  }

  /** Sends what is waiting at the end of this tick, so that batches which arrive together share a request. */
  #gather(queue: LeaderQueue): void {
    if (queue.gathering) return;
    queue.gathering = true;
    setImmediate(() => {
      queue.gathering = false;
      const inUse = queue.connections.filter(({ bytes }) => bytes > 0);
      const share = Math.floor(this.#maxInFlight / inUse.length);
      const most = this.#client.isNear() ? Math.min(NEAR_IN_FLIGHT, share) : share;
      let spare = this.#maxInFlight - sum(inUse.map(({ inFlight }) => inFlight));
      for (const connection of inUse) {
        for (; connection.waiting.length > 0 && connection.inFlight < most && spare > 0; spare--)
          void this.#request(queue, connection);
      }
    });
  }

  async #request(queue: LeaderQueue, connection: ConnectionQueue): Promise<void> {
    const taken = new Map<PartitionId, Sending>();
    const passed = new Set<PartitionId>();
    const most = this.requestBytes.bytes;
    let [bytes, records] = [0, 0];
    connection.waiting = connection.waiting.filter((sending) => {
      const fits = !passed.has(sending.id) && (bytes === 0 || bytes + sending.batch.length <= most);
      passed.add(sending.id);
      if (!fits) return true;
      taken.set(sending.id, sending);
      bytes += sending.batch.length;
      records += sending.records;
      return false;
    });

    const ids = [...taken.keys()];
    connection.inFlight++;
    let failure: unknown = LEFT_OUT;
    try {
      const session = this.#client.session(queue.leader, this.#channel, connection.nth);
      await session.pick(PRODUCE);
      const startedMs = performance.now();
      const reply = await session.call(PRODUCE, REPLICATE_WITHIN_MS, byTopic(taken)).catch((error: unknown) => {
        this.requestBytes.failed(bytes);
        throw error;
      });
      this.requestBytes.succeeded(bytes);
      this.roundTrips.note(startedMs, bytes / records);
      this.#quickest.note(startedMs);
      this.#answers++;
      this.throttle.note(reply.throttleTimeMs, this.#client.login.username);
      for (const { topic, index, errorCode, offset } of reply.partitions) {
        const id = partitionId(topic, index);
        const sending = taken.get(id);
        taken.delete(id);
        if (errorCode === 0) sending?.resolve(offset);
        else {
          this.#client.forgetLayout();
          sending?.reject(kafkaError(errorCode, `write to ${id}`));
        }
      }
    } catch (error) {
      this.#client.forgetLayout();
      failure = error;
    }
    for (const { reject } of taken.values()) reject(failure);
    for (const id of ids) {
      const partition = queue.unanswered.get(id);
      if (partition && --partition.batches === 0) queue.unanswered.delete(id);
    }
    connection.bytes -= bytes;
    connection.inFlight--;
    this.#gather(queue);
  }
}

function byTopic(taken: Map<PartitionId, Sending>): ProducedTopic[] {
  const topics = new Map<string, ProducedTopic>();
  for (const { id, batch } of taken.values()) {
    const { topic: name, index } = splitPartitionId(id);
    getOrCreate(topics, name, (): ProducedTopic => ({ name, partitions: [] })).partitions.push({ index, batch });
  }
  return [...topics.values()];
}
