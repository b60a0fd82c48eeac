import type { LogBounds, LogReader, LogRecord } from "../../brokers/api/log-reader.ts";
import type { TopicRef } from "../../brokers/api/model/topics.ts";

/** One cluster, as the verifier reads it. */
export interface Cluster {
  name: string;
  reader: LogReader;
  /** Is told of each piece that was read. The reading goes on when it resolves. */
  pace(records: number, bytes: number): Promise<void>;
}

/** One partition on one side. Its ends stay as they were when the comparison began, and its start can be read again. */
export class PartitionLog {
  readonly cluster: Cluster;
  readonly stable: number;
  readonly end: number;
  oldest: number;
  /** Whether compaction has removed any of the offsets that were read. */
  hasGaps = false;
  readonly #topic: TopicRef;
  readonly #index: number;

  constructor(cluster: Cluster, topic: TopicRef, index: number, { oldest, stable, end }: LogBounds) {
    this.cluster = cluster;
    this.#topic = topic;
    this.#index = index;
    this.oldest = oldest;
    this.stable = stable;
    this.end = end;
  }

  /** Opens a partition with its present bounds. Undefined if the topic has no such partition. */
  static async open(cluster: Cluster, topic: TopicRef, index: number): Promise<PartitionLog | undefined> {
    const found = (await cluster.reader.bounds([topic])).get(topic.name);
    if (!found?.value) throw new Error(`${topic.name} cannot be read on ${cluster.name}: ${found?.unknown}`);
    const bounds = found.value[index];
    return bounds && new PartitionLog(cluster, topic, index, bounds);
  }

  /** Reads the log's start again, and returns how far the log can be read by now. */
  async refresh(): Promise<number> {
    const { oldest, stable } = (await PartitionLog.open(this.cluster, this.#topic, this.#index)) ?? this;
    this.oldest = oldest;
    return stable;
  }

  /** Reads from `from` up to `to` or, without `to`, for as long as there is anything to read. */
  cursor(from: number, to = Number.POSITIVE_INFINITY): Cursor {
    const cursor: Cursor = {
      next: Math.max(from, this.oldest),
      read: async () => {
        if (cursor.next >= to) return undefined;
        const { records, next, bytes, hasGaps } = await this.cluster.reader.read(this.#topic, this.#index, cursor.next);
        if (next === cursor.next && Number.isFinite(to))
          throw new Error(`It cannot be read past offset ${next} on ${this.cluster.name}, though it ended at ${to}.`);
        if (next === cursor.next) return undefined;
        this.hasGaps ||= hasGaps;
        cursor.next = Math.min(next, to);
        const wanted = next > to ? records.filter(({ offset }) => offset < to) : records;
        await this.cluster.pace(wanted.length, bytes);
        return wanted;
      },
    };
    return cursor;
  }

  async *pieces(from: number, to?: number): AsyncGenerator<LogRecord[]> {
    const cursor = this.cursor(from, to);
    for (let records = await cursor.read(); records; records = await cursor.read()) yield records;
  }

  /** The first few records from `from` on. Empty if the log had none there. */
  async firstRecords(from: number): Promise<LogRecord[]> {
    for await (const records of this.pieces(from, this.stable)) if (records.length > 0) return records;
    return [];
  }

  /** An offset below which every record is older than `timestampMs`. */
  async offsetSince(timestampMs: number): Promise<number> {
    const offset = await this.cluster.reader.offsetSince(this.#topic, this.#index, timestampMs);
    return Math.min(offset ?? this.stable, this.stable);
  }
}

export interface Cursor {
  next: number;
  /** Undefined at the end. */
  read(): Promise<LogRecord[] | undefined>;
}
