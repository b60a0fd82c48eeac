import { sum } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { bytesIn, type Log, type Segment } from "./log.ts";

export const newestIn = ({ batches }: Segment): number =>
  batches.reduce((newest, { maxTimestampMs }) => Math.max(newest, maxTimestampMs), -1);

/** Deletes whole segments from the log's start: those that a purge has passed, then for size, then for age. */
export function applyRetention(log: Log, nowMs: number): void {
  deleteWhile(log, (_, next) => next <= log.start);
  if (!log.settings.hasPolicy("delete")) return;
  const [mostBytes, mostMs] = [log.settings.number("retention.bytes"), log.settings.number("retention.ms")];
  if (mostBytes >= 0) deleteWhile(log, (segment) => sum(log.segments.map(bytesIn)) - bytesIn(segment) >= mostBytes);
  if (mostMs >= 0) deleteWhile(log, (segment) => nowMs - newestIn(segment) > mostMs);
}

/** The active segment can go too, and a new one then takes its place. */
function deleteWhile(log: Log, isDue: (oldest: Segment, next: number) => boolean): void {
  for (;;) {
    const oldest = required(log.segments[0], "the oldest segment");
    const next = log.segments[1]?.offset ?? log.end;
    const isActive = oldest === log.activeSegment;
    if ((isActive && oldest.batches.length === 0) || next > log.highWatermark || !isDue(oldest, next)) return;
    if (isActive) log.roll();
    log.segments.shift();
    log.advanceStart(next);
  }
}
