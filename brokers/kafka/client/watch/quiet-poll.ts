import { setTimeout as sleep } from "node:timers/promises";
import { type PartitionId, partitionId } from "../../../api/model/offsets.ts";
import type { Session } from "../../connection/session.ts";
import type { AskedPartition, FetchedPartition } from "../../protocol/fetch.ts";
import { FetchSession } from "./fetch-session.ts";

const POLL_MS = 500;
/** A broker looks at every partition of a session in each poll, so a large session rests between polls. */
const REST_MS_PER_PARTITION = 0.01;
const MAX_REPLY_BYTES = 4 * 1024 * 1024;

/** A fetch that waits at the end of a log. */
export interface Waiter {
  id: PartitionId;
  asked: AskedPartition;
  /** Called when a poll that includes the partition is about to be sent. */
  onWatched(): void;
  /** Called once, with the partition's records or error, or with nothing if the poll as a whole has failed. */
  onNews(news: FetchedPartition | undefined, askedAtMs: number): void;
}

/** Watches one leader's quiet partitions for records. A partition costs nothing here while it stays quiet. */
export class QuietPoll {
  readonly #connect: () => Session;
  readonly #committed: boolean;
  readonly #session = new FetchSession();
  readonly #joining = new Map<PartitionId, Waiter>();
  readonly #watched = new Map<PartitionId, Waiter>();
  #isRunning = false;

  constructor(connect: () => Session, committed: boolean) {
    this.#connect = connect;
    this.#committed = committed;
  }

  /** Has the next poll include the partition, unless it has a waiter already. */
  add(waiter: Waiter): void {
    if (this.#watched.has(waiter.id)) return;
    this.#joining.set(waiter.id, waiter);
    if (!this.#isRunning) void this.#run();
  }

  remove(waiter: Waiter): void {
    if (this.#joining.get(waiter.id) === waiter) this.#joining.delete(waiter.id);
    if (this.#watched.get(waiter.id) !== waiter) return;
    this.#watched.delete(waiter.id);
    this.#session.delete(waiter.id);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    await new Promise(setImmediate);
    while (this.#joining.size + this.#watched.size > 0) {
      for (const [id, waiter] of this.#joining) {
        this.#watched.set(id, waiter);
        this.#session.set(id, waiter.asked);
        waiter.onWatched();
      }
      this.#joining.clear();
      const askedAtMs = performance.now();
      const restMs = await this.#poll(askedAtMs).catch(() => {
        for (const waiter of this.#watched.values()) this.#wake(waiter, undefined, askedAtMs);
        return POLL_MS;
      });
      const leftMs = askedAtMs + restMs - performance.now();
      if (leftMs >= 1) await sleep(leftMs);
    }
    this.#isRunning = false;
  }

  /** Resolves with the least time from this poll's start to the next one's. */
  async #poll(askedAtMs: number): Promise<number> {
    const ask = { waitMs: POLL_MS, bytes: MAX_REPLY_BYTES, committed: this.#committed };
    const { partitions, throttleTimeMs } = await this.#session.fetch(this.#connect(), ask);
    // The waiters fetch for themselves, which reports a quota that lasts.
    if (throttleTimeMs > 0 && partitions.length === 0) throw new Error("The poll was throttled.");
    const watchedBefore = this.#watched.size;
    for (const news of partitions) {
      const waiter = this.#watched.get(partitionId(news.topic, news.index));
      const end = this.#committed ? news.stableEnd : news.highWatermark;
      if (waiter && (news.errorCode !== 0 || news.records.length > 0 || end !== waiter.asked.from))
        this.#wake(waiter, news, askedAtMs);
    }
    // A broker that answers at once, with nothing, must not be asked in a tight loop.
    return Math.max(this.#watched.size * REST_MS_PER_PARTITION, this.#watched.size === watchedBefore ? 100 : 0);
  }

  #wake(waiter: Waiter, news: FetchedPartition | undefined, askedAtMs: number): void {
    this.remove(waiter);
    waiter.onNews(news, askedAtMs);
  }
}
