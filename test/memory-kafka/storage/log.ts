import { sum } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { Refusal } from "../refusal.ts";
import { type Batch, type LogRecord, placed, type StoredBatch } from "./batch-format.ts";
import { LeaderEpochs } from "./leader-epochs.ts";
import { type EndedTransaction, ProducerStates } from "./producer-states.ts";
import type { TopicSettings } from "./settings.ts";

export interface Segment {
  offset: number;
  batches: StoredBatch[];
}

export const bytesIn = ({ batches }: Segment): number => sum(batches.map(({ bytes }) => bytes.length));

/** One partition's log. All of its replicas share it, and `highWatermark` says how far the followers have come. */
export class Log {
  readonly settings: TopicSettings;
  readonly epochs = new LeaderEpochs();
  /** Called after anything that a waiting fetch or write must look at. */
  readonly watchers = new Set<() => void>();
  producers = new ProducerStates();
  /** Oldest first. The last is the active one. */
  segments: Segment[] = [{ offset: 0, batches: [] }];
  leaderEpoch = -1;
  start = 0;
  highWatermark = 0;
  end = 0;
  #areFollowersStalled = false;

  constructor(settings: TopicSettings) {
    this.settings = settings;
  }

  get activeSegment(): Segment {
    return required(this.segments.at(-1), "the active segment");
  }

  get batches(): StoredBatch[] {
    return this.segments.flatMap(({ batches }) => batches);
  }

  get lastStableOffset(): number {
    const { highWatermark } = this;
    return Math.min(highWatermark, Math.max(this.start, this.producers.firstUnstableOffset(highWatermark)));
  }

  /** Stores a client's batch unless it repeats one, and returns the batch that is stored. */
  appendFromClient(batch: StoredBatch): Batch {
    const duplicate = this.producers.duplicateOf(batch);
    if (duplicate) return duplicate;
    this.producers.check(batch);
    return this.append(batch);
  }

  append(batch: StoredBatch): Batch {
    if (this.#isDueToRoll(batch)) this.roll();
    const stored = placed(batch, this.end, this.leaderEpoch);
    this.activeSegment.batches.push(stored);
    this.producers.note(stored);
    this.end = stored.next;
    this.stallFollowers(this.#areFollowersStalled);
    return stored;
  }

  roll(): void {
    if (this.activeSegment.batches.length > 0) this.segments.push({ offset: this.end, batches: [] });
  }

  /** While the followers are stalled and still count as in sync, the high watermark stands still. */
  stallFollowers(areStalled: boolean): void {
    this.#areFollowersStalled = areStalled;
    if (!areStalled) this.highWatermark = this.end;
    this.notify();
  }

  beginLeaderEpoch(): void {
    this.epochs.begin(++this.leaderEpoch, this.end);
    this.stallFollowers(false);
  }

  /** Loses the batch that has this offset and all later ones, as when a replica that lacks them is elected. */
  truncate(offset: number): void {
    const end = Math.min(this.end, this.batches.find(({ next }) => next > offset)?.offset ?? offset);
    const kept = this.segments.filter((segment) => segment.offset < end);
    for (const segment of kept) segment.batches = segment.batches.filter(({ next }) => next <= end);
    this.segments = kept.length > 0 ? kept : [{ offset: end, batches: [] }];
    this.end = end;
    this.start = Math.min(this.start, end);
    this.highWatermark = Math.min(this.highWatermark, end);
    this.epochs.dropFrom(end);
    this.producers = new ProducerStates();
    for (const batch of this.batches) this.producers.note(batch);
  }

  /** The segments before the new start stay, and count in the log's size, until retention next runs. */
  advanceStart(offset: number): void {
    if (offset < 0 || offset > this.highWatermark) throw new Refusal("OFFSET_OUT_OF_RANGE");
    if (offset <= this.start) return;
    this.start = offset;
    this.epochs.dropBefore(offset);
  }

  /** The batches from the one that has `from`, or the next one, up to `limit`. Like Kafka, it stays in one segment. */
  read(from: number, limit: number): StoredBatch[] {
    if (from < this.start || from > this.end) throw new Refusal("OFFSET_OUT_OF_RANGE");
    if (from >= limit) return [];
    const batches = this.segments.find((it) => (it.batches.at(-1)?.next ?? 0) > from)?.batches ?? [];
    return batches.slice(batches.findLastIndex(({ next }) => next <= from) + 1).filter(({ next }) => next <= limit);
  }

  abortedWithin(from: number, to: number): EndedTransaction[] {
    return this.producers.ended.filter((it) => it.isAborted && it.markerOffset >= from && it.firstOffset < to);
  }

  isAborted({ producerId, offset, next, isTransactional }: Batch): boolean {
    return isTransactional && this.abortedWithin(offset, next).some((it) => it.producerId === producerId);
  }

  /** What a `read_committed` consumer gets from this offset on. With a later `limit`, what it may yet get. */
  committedRecords(from = 0, limit = this.lastStableOffset): LogRecord[] {
    const first = Math.max(from, this.start);
    return this.batches
      .filter((it) => it.next > first && it.next <= limit && !it.isControl && !this.isAborted(it))
      .flatMap(({ records }) => records.filter(({ offset }) => offset >= first));
  }

  notify(): void {
    for (const watcher of [...this.watchers]) watcher();
  }

  /** A segment's age goes by its records' timestamps, and not by the clock. */
  #isDueToRoll({ maxTimestampMs, bytes }: StoredBatch): boolean {
    const { settings, activeSegment } = this;
    const lagMs = settings.hasPolicy("compact") ? settings.number("max.compaction.lag.ms") : Number.POSITIVE_INFINITY;
    const ageMs = maxTimestampMs - (activeSegment.batches[0]?.maxTimestampMs ?? maxTimestampMs);
    if (ageMs > Math.min(settings.number("segment.ms"), lagMs)) return true;
    return settings.isOwn("segment.bytes") && bytesIn(activeSegment) + bytes.length > settings.number("segment.bytes");
  }
}
