import { Refusal } from "../refusal.ts";
import { type Codec, encodeBatch, latestIn, NO_PRODUCER, type StoredBatch } from "./batch-format.ts";
import type { TopicSettings } from "./settings.ts";

/** A client's batch as the topic stores it, by the rules of Kafka's `LogValidator`. Throws if the topic refuses it. */
export function validated(batch: StoredBatch, settings: TopicSettings, nowMs: number): StoredBatch {
  const { records } = batch;
  const isWellFormed =
    batch.offset === 0 &&
    records.length === batch.next &&
    records.length > 0 &&
    records.every(({ offset }, index) => offset === index) &&
    !batch.isControl &&
    (batch.producerId === NO_PRODUCER || batch.sequence >= 0);
  if (!isWellFormed) throw new Refusal("INVALID_RECORD");
  checkSize(batch, settings);
  if (settings.hasPolicy("compact") && records.some(({ key }) => key === null))
    throw new Refusal("INVALID_RECORD", "A compacted topic takes no record without a key.");

  const hasAppendTime = settings.text("message.timestamp.type") === "LogAppendTime";
  const earliestMs = nowMs - settings.number("message.timestamp.before.max.ms");
  const latestMs = nowMs + settings.number("message.timestamp.after.max.ms");
  const isOutOfRange = records.some(({ timestampMs: ms }) => ms !== -1 && (ms < earliestMs || ms > latestMs));
  if (batch.hasAppendTime || (!hasAppendTime && isOutOfRange)) throw new Refusal("INVALID_TIMESTAMP");

  const wanted = settings.text("compression.type");
  const codec = wanted === "producer" ? batch.codec : (wanted as Codec);
  const maxTimestampMs = hasAppendTime ? nowMs : latestIn(records);
  if (!hasAppendTime && codec === batch.codec && maxTimestampMs === batch.maxTimestampMs) return batch;
  const rewritten = encodeBatch({ ...batch, codec, hasAppendTime, maxTimestampMs });
  checkSize(rewritten, settings);
  // A consumer gives each record the batch's append time.
  return hasAppendTime ? { ...rewritten, records: records.map((it) => ({ ...it, timestampMs: nowMs })) } : rewritten;
}

function checkSize({ bytes }: StoredBatch, settings: TopicSettings): void {
  if (bytes.length > settings.number("max.message.bytes")) throw new Refusal("MESSAGE_TOO_LARGE");
}
