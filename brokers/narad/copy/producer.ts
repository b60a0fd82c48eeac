import { required } from "../../../common/required.ts";
import type { QueueRecord } from "../../api/model/chunk.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import { type PartitionId, splitPartitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { Refusal, SinkOptions } from "../../api/pipe/sink.ts";
import { RoundTrips } from "../../net/round-trips.ts";
import { listChildren } from "../child-listing.ts";
import { type Call, type NaradClient, topicPath } from "../client.ts";
import { probe } from "../replay.ts";
import { OwnerDown, readTopic } from "../topics.ts";
import { type BatchLimit, ChunkSize, compressed, encodeBatch, probeBatchLimit } from "./batch.ts";

const TIMEOUT_MS = 30_000;
/** A topic's check is renewed before it expires, so that busy lanes do not stop for a round trip. */
const TOPIC_CHECK_MS = { renewAfter: 1400, validFor: 2000 };
const REPROBE_MS = 60_000;
const REFUSALS: Record<number, Refusal["reason"]> = {
  400: "rejectedRecord",
  409: "rejectedRecord",
  413: "recordTooLarge",
  414: "recordTooLarge",
  431: "recordTooLarge",
};

export type SendResult = { stored: number } | { retryWithAtMost: number } | { refused: Refusal["reason"] };

/** The records that are queued in one lane. */
export interface Waiting {
  first(count: number): QueueRecord[];
  /** Called just before the first `count` records are sent. */
  onSend(count: number): void;
}

interface TopicCheck {
  atMs: number;
  passed: Promise<void>;
  renewal?: TopicCheck;
}

/**
 * Makes one produce request at a time for its caller, as large as the target's release and the network path allow. It
 * first checks that the topic is still the incarnation that the link copies to.
 */
export class Producer {
  readonly chunkSize = new ChunkSize();
  readonly roundTrips = new RoundTrips();
  batchLimit: BatchLimit = 1;
  readonly #client: NaradClient;
  readonly #topics: readonly TopicRef[];
  readonly #compression: SinkOptions["compression"];
  /** By topic, or by partition while its topic cannot be described. */
  readonly #checks = new Map<string, TopicCheck>();
  /** The topics that have been seen to be the right incarnation. */
  readonly #identified = new Set<string>();
  #probedAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: NaradClient, topics: readonly TopicRef[], compression: SinkOptions["compression"]) {
    this.#client = client;
    this.#topics = topics;
    this.#compression = compression;
  }

  /** Sends as many of the first queued records as fit in one request. Throws if a retry may help. */
  async send(partition: PartitionId, waiting: Waiting): Promise<SendResult> {
    const { topic, index } = splitPartitionId(partition);
    await this.#checked(topic, () => this.#checkTopic(topic)).catch((error: unknown) => {
      if (!(error instanceof OwnerDown) || !this.#identified.has(topic)) throw error;
      return this.#checked(partition, () => this.#checkPartition(topic, index));
    });
    const maxBytes = this.chunkSize.bytes;
    const { call, count, bytes } = await this.#build(topic, index, waiting.first(this.batchLimit), maxBytes);
    waiting.onSend(count);

    const startedMs = performance.now();
    const reply = await this.#client.send({ ...call, timeoutMs: TIMEOUT_MS }).catch((error: unknown) => {
      if (hasCode(error, "unavailable")) this.chunkSize.failed(maxBytes);
      throw error;
    });
    if (reply.status === 202) {
      this.chunkSize.succeeded();
      this.roundTrips.note(startedMs, bytes / count);
      return { stored: count };
    }
    const reason = REFUSALS[reply.status];
    if (!reason) {
      // The node behind the endpoint may now be an older release without batches, so probe again.
      if (reply.status === 404) this.#probedAtMs = Number.NEGATIVE_INFINITY;
      throw this.#client.errorOf(reply);
    }
    if (count === 1) return { refused: reason };
    if (reason === "recordTooLarge") this.chunkSize.failed(maxBytes);
    const culprit = Number(/message (\d+):/.exec(reply.body.toString())?.[1]);
    return { retryWithAtMost: culprit < count ? Math.max(1, culprit) : Math.ceil(count / 2) };
  }

  async #build(
    topic: string,
    index: number,
    records: QueueRecord[],
    maxBytes: number,
  ): Promise<{ call: Call; count: number; bytes: number }> {
    const batch = records.length > 1 ? encodeBatch(records, index, maxBytes) : undefined;
    if (batch && batch.count > 1) {
      const usesZstd = this.#compression === "zstd" && this.batchLimit === 1000;
      const small = usesZstd ? await compressed(batch.body) : undefined;
      const content = small ? { body: small, headers: { "content-encoding": "zstd" } } : { body: batch.body };
      const call: Call = { method: "POST", path: topicPath(topic, "/produce/batch"), ...content };
      return { call, count: batch.count, bytes: batch.body.length };
    }
    // A single record is sent as the raw body, so that a record of the largest size still fits.
    const { key, payload } = required(records[0], "a record to send");
    const query = `?partition=${index}${key ? `&key=${percentEncoded(key)}` : ""}`;
    const headers = { "content-type": "application/octet-stream" };
    const call: Call = { method: "POST", path: topicPath(topic, `/produce${query}`), body: payload, headers };
    return { call, count: 1, bytes: payload.length };
  }

  /** Resolves if a recent check under this name passed. */
  #checked(name: string, run: () => Promise<void>): Promise<void> {
    const ageOf = (check: TopicCheck): number => performance.now() - check.atMs;
    const last = this.#checks.get(name);
    const check =
      [last, last?.renewal].find((it) => it && ageOf(it) <= TOPIC_CHECK_MS.validFor) ?? this.#startCheck(name, run);
    this.#checks.set(name, check);
    if (ageOf(check) > TOPIC_CHECK_MS.renewAfter) check.renewal ??= this.#startCheck(name, run);
    return check.passed;
  }

  #startCheck(name: string, run: () => Promise<void>): TopicCheck {
    const passed = run();
    passed.catch(() => this.#checks.delete(name));
    return { atMs: performance.now(), passed };
  }

  async #checkTopic(name: string): Promise<void> {
    const ref = this.#topics.find((topic) => topic.name === name) ?? { name };
    const { hasChildren } = await readTopic(this.#client, ref).catch((error: unknown) => {
      if (!hasCode(error, "unavailable")) this.#identified.delete(name);
      throw error;
    });
    this.#identified.add(name);
    if (hasChildren) await this.#checkChildren(name);
    if (performance.now() - this.#probedAtMs > REPROBE_MS) {
      this.batchLimit = await probeBatchLimit(this.#client, name);
      this.#probedAtMs = performance.now();
    }
  }

  /** Fails while the partition's own owner is down, since Narad would divert its records to a sibling partition. */
  async #checkPartition(topic: string, index: number): Promise<void> {
    await probe(this.#client, topic, index, Number.MAX_SAFE_INTEGER).catch(() => {
      throw new OwnerDown(topic);
    });
    await this.#checkChildren(topic);
  }

  async #checkChildren(name: string): Promise<void> {
    const children = await listChildren(this.#client, name);
    const remote = children.find(({ isRemote }) => isRemote);
    if (remote) {
      const message = `${name} has the remote child ${remote.name}, so copies could loop. Detach that child.`;
      throw new BrokerError("wouldLoop", message);
    }
    // A child never gets the records that arrive before Narad has begun to feed it.
    const unfed = children.find(({ pending }) => pending === undefined);
    if (unfed) throw new BrokerError("unavailable", `Narad is not yet feeding ${unfed.name} from ${name}.`);
  }
}

/**
 * Escapes a key byte by byte, since it need not be UTF-8. Needless escapes could push a long key over the URL limit.
 */
function percentEncoded(key: Buffer): string {
  return key.toString("latin1").replace(/[^\w.~-]/g, (byte) => `%${Buffer.from(byte, "latin1").toString("hex")}`);
}
