import pLimit, { type LimitFunction } from "p-limit";
import type { Broker, Connection } from "../brokers/broker.ts";
import type { Pipe, Sink, SinkOptions } from "../brokers/copying.ts";
import { connectPipe } from "../brokers/drivers.ts";
import { type PartitionId, partitionId, type Span, splitPartitionId } from "../brokers/offsets.ts";
import { getOrCreate, groupBy } from "../common/collections.ts";
import { Copy } from "./copy.ts";
import type { Stranded } from "./link-record.ts";
import type { Cursor } from "./progress.ts";
import type { Run } from "./run.ts";
import { consumedOffsets } from "./start.ts";
import { recoveryWriting, topicOf, topicRef } from "./writers.ts";

const RANGES_AT_ONCE = 8;

/** By partition, the ranges that are not wholly delivered. */
export function unrecovered(ranges: Stranded[], cursors: Record<string, Cursor>): Record<PartitionId, Span[]> {
  const open = ranges.filter(({ id, from, to }) => (cursors[id]?.next ?? from) < to);
  return Object.fromEntries(groupBy(open, ({ partition }) => partition));
}

/** Delivers stranded records: the same pipeline over a bounded range, from the link's target back to its source. */
export class Recovery {
  readonly #run: Run;
  readonly #standby: Pipe;
  readonly #saved: Record<string, Cursor>;
  readonly #copies = new Map<string, { copy?: Copy; ended: Promise<void> }>();
  readonly #fewAtOnce = pLimit(RANGES_AT_ONCE);
  /** A partition's ranges go one after another, which keeps their order. */
  readonly #turns = new Map<PartitionId, LimitFunction>();
  #serving: { broker: Broker; sink: Sink } | undefined;

  constructor(run: Run, standby: Pipe, saved: Record<string, Cursor>) {
    this.#run = run;
    this.#standby = standby;
    this.#saved = saved;
  }

  /** `serving` carries the recovery login, once the pod has been given one. */
  update(ranges: Stranded[], serving: Connection | undefined, options: SinkOptions): void {
    for (const id of this.#copies.keys()) if (!ranges.some((range) => range.id === id)) this.#copies.delete(id);
    if (!serving || this.#run.stopped()) return;
    if (!this.#serving) {
      const broker = connectPipe(serving);
      this.#serving = { broker, sink: broker.sink([], options) };
    }
    const { broker, sink } = this.#serving;
    broker.useLogin(serving.login);
    for (const range of ranges.filter(({ id }) => !this.#copies.has(id))) {
      const inTurn = getOrCreate(this.#turns, range.partition, () => pLimit(1));
      this.#copies.set(range.id, { ended: inTurn(() => this.#fewAtOnce(() => this.#recover(range, sink))) });
    }
  }

  retryNow(): void {
    this.#serving?.sink.retryNow();
  }

  cursors(ranges: Stranded[]): Record<string, Cursor> {
    return Object.fromEntries(
      ranges.flatMap(({ id }) => {
        const cursor = this.#copies.get(id)?.copy?.cursor() ?? this.#saved[id];
        return cursor ? [[id, cursor]] : [];
      }),
    );
  }

  async ended(): Promise<void> {
    await Promise.all([...this.#copies.values()].map(({ ended }) => ended));
  }

  async close(): Promise<void> {
    this.#serving?.sink.close();
    await this.#serving?.broker.close();
  }

  async #recover(range: Stranded, sink: Sink): Promise<void> {
    const run = this.#run;
    const { partition, from, to } = range;
    const { topic, index } = splitPartitionId(partition);
    const pinned = topicOf(run.record, partition);
    if (!pinned) return;
    const source = this.#standby.source([topicRef(run.record, pinned, "target")]);
    const begin = async (): Promise<Cursor> => {
      const consumed = range.maybeConsumed ? ((await consumedOffsets(run, source))[partition] ?? 0) : 0;
      const oldest = (await source.bounds(topic))[partition]?.oldest ?? 0;
      // What has aged out may not have been consumed first, so it counts as lost.
      const dropped = Math.max(0, Math.min(to, oldest) - from);
      const next = Math.min(to, Math.max(from, oldest, consumed));
      return { next, copied: 0, dropped, skipped: 0, stamp: next === from ? range.resumes?.stamp : undefined };
    };
    const cursor = this.#saved[range.id] ?? (await run.troubles.retrying(`recover ${range.id}`, "target", run, begin));
    const entry = this.#copies.get(range.id);
    if (!cursor || !entry || run.stopped()) return;
    const into = partitionId(range.into, index);
    const writing = recoveryWriting(run.record, pinned, range);
    entry.copy = new Copy(run, { source, sink, readSide: "target", partition, into, to, writing }, cursor);
    await entry.copy.run();
  }
}
