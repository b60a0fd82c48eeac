import type { Chunk } from "../../brokers/api/model/chunk.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { TopicRef } from "../../brokers/api/model/topics.ts";
import type { ChunkWriter, EarlierWriting, OnRefusal, Writing } from "../../brokers/api/pipe/sink.ts";
import type { RangeSorter, Written } from "../../brokers/api/pipe/sorting.ts";
import { type Cursor, NAMED_OVERTAKEN } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";

/** What a range's cursor says of the range's two destinations, as of the offset `next`. */
type Checkpoint = Pick<Cursor, "next" | "driverState" | "diversion" | "overtaken" | "unsuperseded"> & {
  diverted: number;
};

export interface Diverting {
  /** Writes to the serving side. */
  sink: ChunkWriter;
  /** The application's partition. */
  partition: PartitionId;
  delivering: Writing;
  /** The writers that may already have diverted some of the records to `divertedTo`. */
  diverters: EarlierWriting[];
  /** Without a sorter, every record is diverted. */
  sorter: RangeSorter | undefined;
  /**
   * The topic for diverted records. Absent until the operator has made it, which the operator does only for a range
   * that needs it.
   */
  divertedTo: (TopicRef & { id: string }) | undefined;
}

/**
 * Writes each record of one stranded range either to its own topic or to the topic for diverted records. The sink takes
 * one chunk at a time, so that a checkpoint is true of both topics.
 */
export class DivertingSink implements ChunkWriter {
  /** Set when a chunk was refused for want of `divertedTo`. */
  needsTopic = false;
  readonly #run: Run;
  readonly #route: Diverting;
  readonly #opened: Record<"delivering" | "diverting", { driverState(): unknown } | undefined>;
  /**
   * The last two checkpoints. The copy's cursor moves a moment after the newer one is taken, so either may be the
   * current one.
   */
  #checkpoints: [Checkpoint, Checkpoint];

  constructor(run: Run, route: Diverting, cursor: Cursor) {
    const { next, driverState, diverted = 0, diversion, overtaken, unsuperseded } = cursor;
    const { sink, partition, sorter, divertedTo } = route;
    // A person may have deleted the topic that the driver state is about.
    const isStale = divertedTo !== undefined && diversion?.topicId !== divertedTo.id;
    const first = { next, driverState, diverted, diversion: isStale ? undefined : diversion, overtaken, unsuperseded };
    this.#run = run;
    this.#route = route;
    this.#checkpoints = [first, first];
    const { delivering, diverting } = this.#written();
    this.#opened = {
      delivering: sorter && sink.open(partition, delivering),
      diverting: diverting && sink.open(this.#partitionOf(diverting.topic), diverting.writing),
    };
  }

  /** The copy's `cursor`, with the fields that only this sink knows. */
  completed(cursor: Cursor): Cursor {
    const [older, newer] = this.#checkpoints;
    return { ...cursor, ...(cursor.next === newer.next ? newer : older), needsTopic: this.needsTopic || undefined };
  }

  open(): { driverState(): unknown } {
    return { driverState: () => undefined };
  }

  async write(_: PartitionId, chunk: Chunk, onRefusal: OnRefusal): Promise<number> {
    const { sink, partition, sorter, divertedTo } = this.#route;
    const { deliver, divert, unsuperseded } = sorter
      ? await this.#retrying(() => sorter.split(chunk, this.#written()))
      : { deliver: undefined, divert: chunk, unsuperseded: false };
    this.needsTopic = divert.records > 0 && !divertedTo;
    if (this.needsTopic) throw new Error("There is no topic to divert to yet.");

    const alreadyCopied = deliver ? await sink.write(partition, deliver, onRefusal) : 0;
    const diverted = divertedTo ? await this.#divert(divertedTo, divert, onRefusal) : 0;
    const driverState = this.#opened.delivering?.driverState();
    const delivering = { ...this.#written().delivering, driverState };
    const overtaken = sorter && deliver?.records ? await this.#retrying(() => sorter.overtaken(delivering)) : [];

    const [, before] = this.#checkpoints;
    const after: Checkpoint = {
      next: chunk.next,
      driverState,
      diverted: before.diverted + diverted,
      diversion: divertedTo
        ? { topicId: divertedTo.id, driverState: this.#opened.diverting?.driverState() }
        : before.diversion,
      overtaken: withOvertaken(before.overtaken, overtaken),
      unsuperseded: unsuperseded ? true : before.unsuperseded,
    };
    this.#checkpoints = [before, after];
    if (overtaken.length > 0)
      this.#run.log.warn({ partition, count: overtaken.length }, "newer records got ahead of delivered ones");
    return alreadyCopied;
  }

  chunksAhead(): number {
    return 1;
  }

  /** Writes a chunk to the topic for diverted records, and gives the number of records that were stored. */
  async #divert(topic: TopicRef, chunk: Chunk, onRefusal: OnRefusal): Promise<number> {
    let skipped = 0;
    await this.#route.sink.write(this.#partitionOf(topic), chunk, async (refusal) => {
      const answer = await onRefusal(refusal);
      if (answer === "skip") skipped++;
      return answer;
    });
    return chunk.records - skipped;
  }

  #written(): Written {
    const { delivering, diverters, divertedTo: topic } = this.#route;
    const [, { next: from, driverState, diversion }] = this.#checkpoints;
    const writing = { ...delivering, from, after: 0, driverState: diversion?.driverState, predecessors: diverters };
    return { delivering: { ...delivering, from, driverState }, diverting: topic && { topic, writing } };
  }

  #partitionOf({ name }: TopicRef): PartitionId {
    return partitionId(name, splitPartitionId(this.#route.partition).index);
  }

  async #retrying<T>(attempt: () => Promise<T>): Promise<T> {
    const run = this.#run;
    const result = await run.troubles.retrying(`sort ${this.#route.partition}`, "source", run, attempt);
    if (result === undefined) throw new Error("Stopped while sorting.");
    return result;
  }
}

function withOvertaken(before: Cursor["overtaken"], offsets: number[]): Cursor["overtaken"] {
  if (offsets.length === 0) return before;
  return {
    count: (before?.count ?? 0) + offsets.length,
    offsets: [...(before?.offsets ?? []), ...offsets].slice(-NAMED_OVERTAKEN),
  };
}
