import pLimit from "p-limit";
import type { Broker } from "../../brokers/api/broker.ts";
import type { Connection } from "../../brokers/api/model/connection.ts";
import {
  type Offsets,
  type PartitionId,
  partitionId,
  type Span,
  splitPartitionId,
} from "../../brokers/api/model/offsets.ts";
import type { Pipe } from "../../brokers/api/pipe/pipe.ts";
import type { Sink, SinkOptions, Writing } from "../../brokers/api/pipe/sink.ts";
import type { RangeSorter } from "../../brokers/api/pipe/sorting.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { connectPipe } from "../../brokers/drivers.ts";
import { groupBy } from "../../common/collections.ts";
import { isRepartitionTopic } from "../../common/streams-topics.ts";
import type { Flow, FlowTopic, Stranded } from "../../pod-contract/link-record.ts";
import type { Cursor } from "../../pod-contract/progress.ts";
import {
  divertedTo,
  mayDivert,
  readPartition,
  recoversStranded,
  topicOfRange,
} from "../../pod-contract/stranded-ranges.ts";
import { PartitionCopy } from "../copy/copy.ts";
import { consumedOffsets } from "../copy/start.ts";
import { earlierWritings, recoveryWriting, topicOf, topicRef } from "../copy/writers.ts";
import type { Run } from "../run/run.ts";
import { DivertingSink } from "./diverting-sink.ts";

const RANGES_AT_ONCE = 8;
/** Each round may keep a window of keys in memory. */
const ROUNDS_AT_ONCE = 4;
/** The wait after a round that made no progress, as while a transaction is open on the standby. */
const IDLE_MS = 1000;
const RECHECK_MS = 250;

/** By partition, the stranded ranges that are not wholly delivered or diverted. */
export function unrecovered(ranges: Stranded[], cursors: Record<string, Cursor>): Record<PartitionId, Span[]> {
  const open = ranges.filter((range) => recoversStranded(range) && (cursors[range.id]?.next ?? range.from) < range.to);
  return Object.fromEntries(groupBy(open, ({ partition }) => partition));
}

interface Serving {
  broker: Broker & Pipe;
  sink: Sink;
}

/** A range in one round. */
interface Task {
  range: Stranded;
  cursor: Cursor;
  source: Source;
  writing: Writing;
}

/**
 * Recovers stranded records, by copying bounded ranges from the link's target back to its source. Recovery works in
 * rounds. A round takes the ranges of one topic, and copies as much of them as the serving side can sort at once.
 */
export class Recovery {
  readonly #run: Run;
  readonly #standby: Pipe;
  /** By range, how to read its cursor. */
  readonly #cursors: Map<string, () => Cursor>;
  readonly #rounds = new Set<Promise<void>>();
  /**
   * The partitions that a round is writing to. One round at a time keeps a partition's ranges in order, and keeps its
   * partition writer to one range.
   */
  readonly #busy = new Set<PartitionId>();
  readonly #fewRanges = pLimit(RANGES_AT_ONCE);
  readonly #fewRounds = pLimit(ROUNDS_AT_ONCE);
  #ranges: Stranded[] = [];
  #serving: Serving | undefined;

  constructor(run: Run, standby: Pipe, saved: Record<string, Cursor>) {
    this.#run = run;
    this.#standby = standby;
    this.#cursors = new Map(Object.entries(saved).map(([id, cursor]) => [id, () => cursor]));
  }

  /**
   * Takes the pod's current ranges, and starts rounds for them. `serving` has the recovery login, and is absent until
   * the pod has been given one.
   */
  update(ranges: Stranded[], serving: Connection | undefined, options: SinkOptions): void {
    const listed = new Set(this.#run.record.stranded.map(({ id }) => id));
    for (const id of this.#cursors.keys()) if (!listed.has(id)) this.#cursors.delete(id);
    this.#ranges = ranges;
    if (!serving || this.#run.stopped()) return;
    if (!this.#serving) {
      const broker = connectPipe(serving);
      this.#serving = { broker, sink: broker.sink([], options) };
    }
    this.#serving.broker.useLogin(serving.login);
    this.#startRounds(this.#serving);
  }

  /**
   * Resolves once appending a copy to this partition of the standby can remove no unrecovered record. Compaction would
   * remove a stranded record that has the copy's key, and a cap on size would remove the oldest.
   */
  async untilSafeToAppend(partition: PartitionId): Promise<void> {
    const run = this.#run;
    const atRisk = run.record.stranded
      .filter((range) => range.partition === partition && recoversStranded(range))
      .filter(({ capped }) => capped || topicOf(run.record, partition)?.compacted);
    const isOpen = (range: Stranded): boolean =>
      !this.#isDone(range) && run.record.stranded.some(({ id }) => id === range.id);
    while (atRisk.some(isOpen) && !run.stopped()) await run.wait(RECHECK_MS);
  }

  retryNow(): void {
    this.#serving?.sink.retryNow();
  }

  cursors(ranges: Stranded[]): Record<string, Cursor> {
    return Object.fromEntries(
      ranges.flatMap(({ id }) => {
        const cursor = this.#cursorOf(id);
        return cursor ? [[id, cursor]] : [];
      }),
    );
  }

  async ended(): Promise<void> {
    await Promise.all(this.#rounds);
  }

  async close(): Promise<void> {
    this.#serving?.sink.close();
    await this.#serving?.broker.close();
  }

  #cursorOf(id: string): Cursor | undefined {
    return this.#cursors.get(id)?.();
  }

  #isDone({ id, to }: Stranded): boolean {
    return (this.#cursorOf(id)?.next ?? Number.NEGATIVE_INFINITY) >= to;
  }

  #awaitsTopic(range: Stranded): boolean {
    return this.#cursorOf(range.id)?.needsTopic === true && !divertedTo(this.#run.record, range);
  }

  /** Whether a round can take these ranges, which are the unfinished ranges of one partition, in order. */
  #isReady(ofPartition: Stranded[]): boolean {
    const [first] = ofPartition;
    return (
      first !== undefined &&
      !this.#awaitsTopic(first) &&
      !ofPartition.flatMap(writtenBy).some((it) => this.#busy.has(it))
    );
  }

  #startRounds(serving: Serving): void {
    if (this.#run.stopped() || this.#run.paused()) return;
    const open = this.#ranges.filter((range) => !this.#isDone(range));
    for (const [name, ofTopic] of groupBy(open, topicOfRange)) {
      const ranges = [...groupBy(ofTopic, ({ partition }) => partition).values()]
        .filter((it) => this.#isReady(it))
        .flat();
      const topic = this.#run.record.flow.topics.find((it) => it.name === name);
      if (!topic || ranges.length === 0) continue;
      const written = ranges.flatMap(writtenBy);
      for (const partition of written) this.#busy.add(partition);
      const work = (): Promise<void> => this.#round(serving, topic, ranges);
      const round = (ranges.some(({ inOrder }) => inOrder) ? this.#fewRounds(work) : work()).then(() => {
        this.#rounds.delete(round);
        for (const partition of written) this.#busy.delete(partition);
        this.#startRounds(serving);
      });
      this.#rounds.add(round);
    }
  }

  async #round(serving: Serving, topic: FlowTopic, ranges: Stranded[]): Promise<void> {
    const run = this.#run;
    const standby = this.#standby.source([topicRef(run.record, topic, "target")]);
    const tasks = await this.#prepare(serving, topic, standby, ranges);
    const sorters = tasks && (await this.#sort(serving, topic, standby, tasks));
    if (!tasks || !sorters) return;
    await Promise.all(
      [...groupBy(tasks, ({ range }) => range.partition).values()].map(async (ofPartition) => {
        for (const task of ofPartition) {
          await this.#fewRanges(() => this.#copy(serving.sink, task, sorters.get(task)));
          if (!this.#isDone(task.range)) return;
        }
      }),
    );
    if (tasks.every(({ range, cursor }) => this.#cursorOf(range.id)?.next === cursor.next)) await run.wait(IDLE_MS);
  }

  /** Gives each range its first cursor, if it has none. Undefined if the run stops first. */
  async #prepare(serving: Serving, topic: FlowTopic, standby: Source, ranges: Stranded[]): Promise<Task[] | undefined> {
    const run = this.#run;
    const tasks: Task[] = [];
    for (const together of groupBy(ranges, ({ reads }) => `${reads?.side}/${reads?.topic}`).values()) {
      const { side = "target", topic: name = topic.name, id } = together[0]?.reads ?? {};
      const broker = side === "source" ? serving.broker : this.#standby;
      const source = id === undefined ? standby : broker.source([{ name, id }]);
      const unbegun = together.filter((range) => !this.#cursors.has(range.id));
      const begin = async (): Promise<void> => {
        const consumed = unbegun.some((it) => it.maybeConsumed) ? await consumedOffsets(run, source) : {};
        const bounds = await source.bounds(name);
        for (const range of unbegun) {
          const partition = readPartition(range);
          const cursor = firstCursor(range, bounds[partition]?.oldest ?? 0, consumed[partition] ?? 0);
          this.#cursors.set(range.id, () => cursor);
        }
      };
      if (unbegun.length > 0) await this.#fewRanges(() => run.troubles.retrying(`recover ${name}`, side, run, begin));
      for (const range of together) {
        const cursor = this.#cursorOf(range.id);
        if (!cursor || run.stopped()) return undefined;
        const writing = {
          ...recoveryWriting(run.record, topic, range),
          from: cursor.next,
          driverState: cursor.driverState,
        };
        tasks.push({ range, cursor, source, writing });
      }
    }
    return tasks;
  }

  /**
   * The sorter of each range. A range with nothing to sort, or on a broker that cannot sort, has none. Undefined if the
   * run stops first.
   */
  async #sort(
    { broker }: Serving,
    topic: FlowTopic,
    source: Source,
    tasks: Task[],
  ): Promise<Map<Task, RangeSorter | undefined> | undefined> {
    const run = this.#run;
    const toSort = tasks.filter(({ range }) => recoversStranded(range) && mayDivert(range));
    const ranges = toSort.map(({ range: { partition, to, inOrder }, cursor, writing }) => {
      return { partition, from: cursor.next, to, inOrder, delivering: writing };
    });
    const { ownWriters } = topicRef(run.record, topic, "target");
    const request = {
      topic: { name: topic.name, id: topic.sourceId, ownWriters },
      since: partedAt(
        run.record.flow,
        toSort.map(({ range }) => range),
      ),
      source,
    };
    const sort = async (): Promise<RangeSorter[]> =>
      ranges.length > 0 && broker.sortStranded ? broker.sortStranded({ ...request, ranges }) : [];
    const sorters = await run.troubles.retrying(`sort ${topic.name}`, "source", run, sort);
    return sorters && new Map(toSort.map((task, index) => [task, sorters[index]]));
  }

  async #copy(sink: Sink, { range, cursor, source, writing }: Task, sorter: RangeSorter | undefined): Promise<void> {
    const run = this.#run;
    const to = sorter?.to ?? range.to;
    if (run.stopped() || cursor.next >= to) return;
    const { partition } = range;
    const topic = divertedTo(run.record, range);
    // A person may have deleted the topic that an earlier writer diverted to.
    const diverters = (range.diverters ?? []).filter(({ topicId }) => topicId === undefined || topicId === topic?.id);
    const route = {
      sink,
      partition,
      delivering: writing,
      diverters: earlierWritings(run.record, diverters),
      sorter,
      divertedTo: topic,
    };
    const diverting = mayDivert(range) ? new DivertingSink(run, route, cursor) : undefined;
    const copy = new PartitionCopy(
      run,
      {
        source,
        sink: diverting ?? sink,
        readSide: range.reads?.side ?? "target",
        partition: readPartition(range),
        into: partitionId(range.into, splitPartitionId(partition).index),
        writing,
        /** A range that lacks its topic ends at once, so that the others need not wait with it. */
        get to(): number {
          return diverting?.needsTopic ? cursor.next : to;
        },
      },
      cursor,
    );
    const current = (): Cursor => diverting?.completed(copy.cursor()) ?? copy.cursor();
    this.#cursors.set(range.id, current);
    await copy.run();
    const last = current();
    // The driver state of a finished diversion would only fill the journal entry.
    this.#cursors.set(range.id, () => (last.next < range.to ? last : { ...last, diversion: undefined }));
  }
}

/** By partition, the offset from which the serving side's records may be newer than those of these ranges. */
function partedAt({ sourceStartOffsets }: Flow, ranges: Stranded[]): Offsets {
  const offsets = { ...sourceStartOffsets };
  for (const { partition, since } of ranges)
    if (since !== undefined) offsets[partition] = Math.min(since, offsets[partition] ?? 0);
  return offsets;
}

/** The partitions of the serving side that a range may write to. */
function writtenBy({ partition, into }: Stranded): PartitionId[] {
  return [partition, partitionId(into, splitPartitionId(partition).index)];
}

function firstCursor(range: Stranded, oldest: number, consumed: number): Cursor {
  const { from, to, maybeConsumed, resumes } = range;
  const gone = Math.max(0, Math.min(to, oldest) - from);
  const next = Math.min(to, Math.max(from, oldest, maybeConsumed ? consumed : 0));
  const cursor = {
    next,
    copied: 0,
    dropped: 0,
    skipped: 0,
    logVersion: next === from ? resumes?.logVersion : undefined,
  };
  // Kafka Streams purges what it has processed. Any other record that has gone may not have been consumed first, and is
  // lost.
  const wasPurged = !maybeConsumed && recoversStranded(range) && isRepartitionTopic(topicOfRange(range));
  return wasPurged ? { ...cursor, emptyOffsets: gone } : { ...cursor, dropped: gone };
}
