// One pass of the log cleaner, by the rules of Kafka's `LogCleaner`. The dirty ratio only decides when Kafka makes a
// pass, so it is left to the caller.
import { type Batch, encodeBatch, type LogRecord, latestIn, type StoredBatch } from "./batch-format.ts";
import type { Log, Segment } from "./log.ts";
import { newestIn } from "./retention.ts";

export function compact(log: Log, nowMs: number): void {
  if (!log.settings.hasPolicy("compact")) return;
  const segments = cleanable(log, nowMs);
  const batches = segments.flatMap((segment) => segment.batches);
  const latest = new Map<string | undefined, number>();
  for (const batch of batches.filter((it) => !it.isControl && !log.isAborted(it)))
    for (const { key, offset } of batch.records) latest.set(key?.toString("latin1"), offset);

  /** The producers that have a batch in the log since their last marker. */
  const inTransaction = new Set<bigint>();
  const clean = (batch: StoredBatch): StoredBatch[] => {
    const isPastHorizon = nowMs >= (batch.deleteHorizonMs ?? Number.POSITIVE_INFINITY);
    const isSpentMarker = batch.isControl && !inTransaction.delete(batch.producerId);
    if (batch.isTransactional && !batch.isControl) inTransaction.add(batch.producerId);
    const isKept = ({ key, value, offset }: LogRecord): boolean => {
      if (batch.isControl) return !(isSpentMarker && isPastHorizon);
      return key !== null && latest.get(key.toString("latin1")) === offset && (value !== null || !isPastHorizon);
    };
    const records = batch.records.filter(isKept);
    if (records.length === 0) {
      const staysEmpty = batch === batches.at(-1) || isLastOfProducer(log, batch);
      return staysEmpty ? [encodeBatch({ ...batch, records, deleteHorizonMs: undefined })] : [];
    }
    const needsHorizon = isSpentMarker || records.some(({ value }) => value === null);
    const deleteHorizonMs =
      batch.deleteHorizonMs ?? (needsHorizon ? nowMs + log.settings.number("delete.retention.ms") : undefined);
    if (records.length === batch.records.length && deleteHorizonMs === batch.deleteHorizonMs) return [batch];
    return [encodeBatch({ ...batch, records, deleteHorizonMs, maxTimestampMs: latestIn(records) })];
  };
  for (const segment of segments) segment.batches = segment.batches.flatMap(clean);
}

/** The segments before the first that is active, too young, or not wholly stable. */
function cleanable(log: Log, nowMs: number): Segment[] {
  const { settings, segments, lastStableOffset } = log;
  const lagMs = settings.number("min.compaction.lag.ms");
  const isSpared = (segment: Segment, index: number): boolean =>
    (segments[index + 1]?.offset ?? Number.POSITIVE_INFINITY) > lastStableOffset ||
    (lagMs > 0 && newestIn(segment) > nowMs - lagMs);
  return segments.slice(0, segments.findIndex(isSpared));
}

/** Such a batch keeps its header, from which a restarted broker learns the producer's epoch and sequence. */
function isLastOfProducer(log: Log, batch: Batch): boolean {
  const state = log.producers.byId.get(batch.producerId);
  const last = state?.batches.at(-1);
  return last ? last.next === batch.next : batch.isControl && batch.producerEpoch === state?.epoch;
}
