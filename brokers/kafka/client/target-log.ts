import { BrokerError } from "../../api/model/errors.ts";
import { partitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { Batch } from "../../records/batch.ts";
import { decode } from "../../records/decode.ts";
import type { KafkaRecord } from "../../records/records.ts";
import { isRepairId } from "../protocol/producer-ids.ts";
import type { KafkaClient } from "./client.ts";
import type { Fetcher } from "./fetcher.ts";
import { explainOutOfRange } from "./out-of-range.ts";

const FETCH_BYTES = 1024 * 1024;

/** A record as it is read back from the target. */
export interface StoredCopy extends Omit<KafkaRecord, "timestamp"> {
  /** Undefined if the target has replaced the timestamp with its own append time. */
  timestamp: bigint | undefined;
}

/**
 * A batch's records. A batch of repairs gives none: a repair looks like the copy of its original, but is out of
 * order.
 */
export async function copiesIn(batch: Batch): Promise<StoredCopy[]> {
  if (isRepairId(batch.producerId)) return [];
  const records = await decode(batch);
  return batch.is("appendTime") ? records.map((record) => ({ ...record, timestamp: undefined })) : records;
}

export function isCopyOf(copy: StoredCopy, original: KafkaRecord): boolean {
  return (copy.timestamp ?? original.timestamp) === original.timestamp && copy.body.equals(original.body);
}

/** Reads back one partition of a link's target. */
export class TargetLog {
  readonly topic: TopicRef;
  readonly index: number;
  readonly id: string;
  readonly #client: KafkaClient;
  readonly #fetcher: Fetcher;

  constructor(client: KafkaClient, fetcher: Fetcher, topic: TopicRef, index: number) {
    this.topic = topic;
    this.index = index;
    this.id = partitionId(topic.name, index);
    this.#client = client;
    this.#fetcher = fetcher;
  }

  /**
   * The batches from the one that contains `from` to the log's end. Begins at the oldest if `from` has been deleted.
   */
  async *batches(from: number): AsyncGenerator<Batch> {
    for (let next = from; ; ) {
      const ask = { topic: this.topic, index: this.index, from: next, bytes: FETCH_BYTES };
      const fetched = await this.#fetcher.fetch(ask).catch(async (error: unknown) => {
        const outOfRange = await explainOutOfRange(this.#client, ask, error);
        if (outOfRange.cause === "truncated") throw this.truncated(outOfRange.end, next);
        next = outOfRange.oldest;
      });
      if (!fetched) continue;
      if (fetched.batches.length === 0) {
        if (next === fetched.highWatermark) return;
        throw new BrokerError("unavailable", `${this.id} cannot be read to its end yet.`);
      }
      for (const batch of fetched.batches) {
        if (batch.flaw())
          throw new BrokerError("refused", `The batch at offset ${next} of ${this.id} ${batch.flaw()}.`);
        yield batch;
        next = batch.next;
      }
      if (next >= fetched.highWatermark) return;
    }
  }

  /** The error for a log that now ends at `end`, although it was known to reach `known`. */
  truncated(end: number, known: number): BrokerError {
    const message = `${this.id} was truncated to offset ${end} after it had taken copies up to ${known}.`;
    return new BrokerError("topicReplaced", message, undefined, this.topic.name);
  }
}
