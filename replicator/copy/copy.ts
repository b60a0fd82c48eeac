import pLimit from "p-limit";
import { STALL_RETRY_MS } from "../../brokers/api/model/backoff.ts";
import type { Chunk } from "../../brokers/api/model/chunk.ts";
import { type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Repairer } from "../../brokers/api/pipe/repairing.ts";
import type { ChunkWriter, OpenedPartition, Refusal, Writing } from "../../brokers/api/pipe/sink.ts";
import type { ChunkReader } from "../../brokers/api/pipe/source.ts";
import type { Cursor, Trouble } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";

/** An unclean election loses the versions of the leaders that came and went while the elected node was behind. */
const VERSIONS_KEPT = 4;
/** The most that a partition which is behind reads at once, however small its share of the budget is. */
const BACKLOG_CHUNK_BYTES = 1024 * 1024;

/** What a `PartitionCopy` reads, and where it writes. */
export interface CopyRoute {
  source: ChunkReader;
  sink: ChunkWriter;
  /** Which of the link's sides is read. A recovery reads the link's target. */
  readSide: Trouble["side"];
  partition: PartitionId;
  into: PartitionId;
  /** The offset to stop at. Infinity for a flow, unless the link is a restore. */
  to: number;
  writing: Omit<Writing, "from" | "driverState">;
  /** Called each time that the checkpoint has moved. */
  onAdvance?(): void;
}

/**
 * Copies one partition, for a flow or for a stranded range. It reads chunks within the memory budget, writes them, and
 * advances the checkpoint past what the other side has acknowledged. The checkpoint never passes a chunk that is not
 * stored.
 */
export class PartitionCopy {
  readonly #run: Run;
  readonly #route: CopyRoute;
  readonly #cursor: Cursor;
  readonly #opened: OpenedPartition;
  /** Keeps a chunk from starting during the work of `betweenChunks`. */
  readonly #oneAtATime = pLimit(1);
  #watcher: ((chunk: Chunk) => Promise<void>) | undefined;
  readonly #refusals = new Map<number, Refusal>();
  /**
   * The writes under way, oldest first. Each resolves to true once its chunk and all before it are checkpointed, and to
   * false once they cannot be.
   */
  readonly #inFlight: Promise<boolean>[] = [];
  /**
   * The size of the last chunk, if that was more than the partition's share of the budget. The next chunk is likely to
   * be as large.
   */
  #oversize = 0;
  /** The size of the last chunk. One that filled its limit shows that more is waiting. */
  #lastBytes = 0;
  readonly #waiting = new AbortController();

  constructor(
    run: Run,
    route: CopyRoute,
    { next, copied, dropped, skipped, emptyOffsets, keyless, logVersion, versionStarts, driverState }: Cursor,
  ) {
    this.#run = run;
    this.#route = route;
    this.#cursor = { next, copied, dropped, skipped, emptyOffsets, keyless, logVersion, versionStarts };
    this.#opened = route.sink.open(route.into, { ...route.writing, from: next, driverState });
  }

  get next(): number {
    return this.#cursor.next;
  }

  get ended(): boolean {
    return this.#cursor.next >= this.#route.to;
  }

  get blocked(): Refusal | undefined {
    if (this.#refusals.size === 0) return undefined;
    return this.#refusals.get(Math.min(...this.#refusals.keys()));
  }

  get keyless(): Cursor["keyless"] {
    return this.#cursor.keyless;
  }

  get repairer(): Repairer | undefined {
    return this.#opened.repairer;
  }

  /** `watcher` is shown each chunk before it is written. */
  watch(watcher: (chunk: Chunk) => Promise<void>): void {
    this.#watcher = watcher;
  }

  /** Runs `work` when every chunk that the watcher has seen is stored, and starts no other until it ends. */
  betweenChunks<T>(work: () => Promise<T>): Promise<T> {
    return this.#oneAtATime(async () => {
      if (!(await this.#untilStored())) throw new Error("Stopped with a write unfinished.");
      return work();
    });
  }

  /** The checkpoint and the counts, as they are journalled. */
  cursor(): Cursor {
    return { ...this.#cursor, blocked: this.blocked, driverState: this.#opened.driverState() };
  }

  /** Returns at the route's end, or when the run has stopped and the last write has settled. */
  async run(): Promise<void> {
    const run = this.#run;
    for (let { next: from, logVersion } = this.#cursor; from < this.#route.to && !run.stopped(); ) {
      if (run.paused() || this.#refusals.size > 0) {
        await (run.paused() ? run.waitOutPause() : run.wait(250));
        continue;
      }
      const read = await this.#readWithinBudget(from, logVersion);
      if (read?.chunk.corrupt) {
        read.giveBack();
        if (await this.#giveUp(read.chunk)) [from, logVersion] = [read.chunk.next, undefined];
      } else if (read && read.chunk.next > from && (await this.#paced(read.chunk))) {
        await this.#oneAtATime(async () => {
          await this.#watcher?.(read.chunk);
          this.#start(read.chunk, read.giveBack);
        });
        [from, logVersion] = [read.chunk.next, read.chunk.logVersion];
      } else read?.giveBack();
    }
    await this.#untilStored();
  }

  /** Call once the run has stopped. Ends a read that waits for records, and has the sink store what it has gathered. */
  stopWaiting(): void {
    this.#waiting.abort();
    this.flush();
  }

  /** Has a sink that gathers chunks store those that it has. */
  flush(): void {
    this.#route.sink.gathering?.flush(this.#route.into);
  }

  async #untilStored(): Promise<boolean> {
    this.flush();
    return (await this.#inFlight.at(-1)) ?? true;
  }

  /** Blocks the partition at damaged offsets. True once they are listed in `skip`, and counted. */
  async #giveUp(chunk: Chunk): Promise<boolean> {
    if (!(await this.#untilStored())) return false;
    if ((await this.#blockOn({ offset: chunk.from, reason: "corruptSegment" }).catch(() => "retry")) === "retry")
      return false;
    const gap = { ...chunk, corrupt: undefined, records: 0, dropped: chunk.next - chunk.from };
    // To a sink, the damaged offsets are a gap like any other.
    const written = await this.#route.sink.write(this.#route.into, gap, async () => "retry").catch(() => undefined);
    if (written !== undefined) this.#advance({ ...gap, dropped: 0 }, 0, gap.dropped);
    return written !== undefined;
  }

  /**
   * Undefined if the budget has no memory to spare yet. A chunk that turns out too large for now is dropped, and read
   * again.
   */
  async #readWithinBudget(
    from: number,
    logVersion: Chunk["logVersion"],
  ): Promise<{ chunk: Chunk; giveBack(): void } | undefined> {
    const run = this.#run;
    const { budget } = run;
    const { source, sink, partition, into, to, readSide } = this.#route;
    const { topic } = splitPartitionId(partition);
    const share = this.#inFlight.length === 0 ? budget.chunkBytes : 0;
    const usual = Math.ceil(Math.min(budget.chunkBytes, run.bytesPerSecond() ?? Number.POSITIVE_INFINITY));
    let bytes = Math.max(usual, this.#oversize);
    // A sink that gathers always has a chunk in flight, and a loan for every idle read would use the pool up.
    let asked = Math.max(0, bytes - (sink.gathering ? budget.chunkBytes : share));
    if (share > 0) await budget.borrow(topic, asked);
    else if (this.#inFlight.length >= sink.chunksAhead(into) || !budget.tryBorrow(topic, asked)) {
      sink.gathering?.flush(into);
      await this.#inFlight[0];
      return undefined;
    }

    // In a large link a share is a few kilobytes, at which a busy partition would crawl.
    const more =
      Math.min(BACKLOG_CHUNK_BYTES, 2 * this.#lastBytes, run.bytesPerSecond() ?? BACKLOG_CHUNK_BYTES) - bytes;
    if (more > 0 && budget.tryBorrow(topic, more)) [bytes, asked] = [bytes + more, asked + more];

    const task = `read ${readSide} ${partition}`;
    // A read that holds a loan comes back soon, to return it.
    let until = asked === 0 && to === Number.POSITIVE_INFINITY ? this.#waiting.signal : undefined;
    const chunk = await run.troubles.retrying(task, readSide, run, () => {
      const reading = source.read(partition, from, { to, bytes, logVersion, near: sink.isNear?.(), until });
      // A failure is reported until a read returns, so a retry must not wait for an idle partition's next record.
      until = undefined;
      return reading;
    });
    this.#lastBytes = chunk?.bytes ?? 0;
    this.#oversize = chunk && chunk.bytes > budget.chunkBytes ? chunk.bytes : 0;
    const needed = Math.max(0, (chunk?.bytes ?? 0) - share);
    const fits = budget.tryBorrow(topic, needed - asked);
    budget.giveBack(topic, fits ? asked - needed : asked);
    if (!fits && sink.gathering) {
      const isShareFree = await this.#untilStored();
      if (chunk && isShareFree && this.#oversize === 0) return { chunk, giveBack: () => {} };
    }
    return chunk && fits ? { chunk, giveBack: () => budget.giveBack(topic, needed) } : undefined;
  }

  /** Waits until `maxBytesPerSecond` lets the chunk go. False if the run has stopped or paused meanwhile. */
  async #paced(chunk: Chunk): Promise<boolean> {
    const run = this.#run;
    const rate = run.bytesPerSecond();
    const atMs = run.pace.reserve(chunk.bytes, rate, performance.now());
    while (performance.now() < atMs && !run.stopped()) {
      await run.wait(atMs - performance.now());
      if (run.bytesPerSecond() !== rate) return this.#paced(chunk);
    }
    return !run.stopped() && !run.paused();
  }

  #start(chunk: Chunk, giveBack: () => void): void {
    let skipped = 0;
    const onRefusal = async (refusal: Refusal): Promise<"retry" | "skip"> => {
      const answer = await this.#blockOn(refusal);
      if (answer === "skip") skipped++;
      return answer;
    };
    const keyless = { count: 0, to: 0 };
    const onKeyless = (offset: number): void => {
      keyless.count++;
      keyless.to = Math.max(keyless.to, offset + 1);
    };
    const before = this.#inFlight.at(-1) ?? true;
    const written = this.#route.sink.write(this.#route.into, chunk, onRefusal, onKeyless).catch(() => undefined);
    // A sink may soon have merged thousands of small batches. Kept any longer, they would need a full collection.
    const { content: _, ...outline } = chunk;
    const settled = Promise.all([written, before]).then(([alreadyCopied, inOrder]) => {
      this.#inFlight.shift();
      giveBack();
      // A write fails only once the run has stopped, so nothing starts after a gap.
      if (alreadyCopied === undefined || !inOrder) return false;
      if (keyless.count > 0)
        this.#cursor.keyless = { count: (this.#cursor.keyless?.count ?? 0) + keyless.count, to: keyless.to };
      this.#advance(outline, outline.records - skipped - keyless.count - alreadyCopied, skipped);
      outline.free?.();
      return true;
    });
    this.#inFlight.push(settled);
  }

  #advance(chunk: Omit<Chunk, "content">, copied: number, skipped: number): void {
    const { log, metrics } = this.#run;
    const { partition } = this.#route;
    const dropped = chunk.processed ? 0 : chunk.dropped;
    if (dropped > 0) log.error({ partition, from: chunk.from, count: dropped }, "records are gone uncopied");
    const emptyOffsets = chunk.next - chunk.from - copied - dropped - skipped;
    if (emptyOffsets > 0) this.#cursor.emptyOffsets = (this.#cursor.emptyOffsets ?? 0) + emptyOffsets;
    this.#cursor.next = chunk.next;
    this.#cursor.logVersion = chunk.logVersion;
    if (chunk.versionStarts?.length)
      this.#cursor.versionStarts = [...(this.#cursor.versionStarts ?? []), ...chunk.versionStarts].slice(
        -VERSIONS_KEPT,
      );
    this.#cursor.copied += copied;
    this.#cursor.dropped += dropped;
    this.#cursor.skipped += skipped;
    metrics.count(partition, { copied, dropped, skipped }, chunk.bytes);
    this.#route.onAdvance?.();
  }

  /** Blocks the partition until the record is listed in `skip`, or it is time to offer the record again. */
  async #blockOn(refusal: Refusal): Promise<"retry" | "skip"> {
    const run = this.#run;
    const { partition } = this.#route;
    if (!run.skips(partition, refusal.offset)) {
      run.log.warn({ partition, ...refusal }, "a record was refused; its partition waits");
      this.#refusals.set(refusal.offset, refusal);
      await run.wait(STALL_RETRY_MS);
      if (run.stopped()) throw new Error("Stopped while blocked.");
      this.#refusals.delete(refusal.offset);
    }
    return run.skips(partition, refusal.offset) ? "skip" : "retry";
  }
}
