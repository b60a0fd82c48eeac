import { z } from "zod";
import { contentOf } from "../../api/model/chunk.ts";
import { offsetSchema, type PartitionId, type Span, spanSchema, splitPartitionId } from "../../api/model/offsets.ts";
import type { Bounds } from "../../api/model/topics.ts";
import type { Source } from "../../api/pipe/source.ts";
import type { NaradClient } from "../client.ts";
import { replay, replayEach } from "../replay.ts";
import { fingerprint, possibleOriginals, type SentRecords, stampOf } from "./fingerprints.ts";
import { type LateCopies, lateCopiesSchema } from "./gaps.ts";

const BLOCK = 1000;
const SEARCH_STEP = 250;
export const SEARCH_BYTES = 1024 * 1024;
/** How far from a known copy's original the search goes. Lanes reorder, and a restart repeats, fewer records. */
export const SEARCH_RADIUS = 10_000;
const MAX_UNREPLICATED_SPANS = 200;

export interface AuditIo {
  client: NaradClient;
  source: Source;
  sent: SentRecords;
}

export const auditStateSchema = z.object({
  /** The source offset of the last copy that was found. The next copy's original is near it. */
  matched: offsetSchema.optional(),
  /** The copies of all records below this source offset have been checked, so no unchecked record is such a copy. */
  settled: offsetSchema.optional(),
  /**
   * Covers the records whose originals may have expired. Nobody can tell whether they are copies, so they are neither
   * acknowledged nor recovered.
   */
  unverified: spanSchema.optional(),
  late: lateCopiesSchema.optional(),
  /** The stamp of the last record that was checked. */
  stamp: z.number().optional(),
});
type AuditState = z.infer<typeof auditStateSchema>;

interface TargetRecord {
  offset: number;
  prints: string[];
}

/**
 * Tells copies from unreplicated writes in one target partition, such as a late record from a node's ingress log or a
 * superuser's record. Only a copy may be acknowledged on the standby, since any other record exists nowhere else.
 *
 * Narad's records carry no writer id, so the audit compares fingerprints: first with the records that this process has
 * sent, then with the source's records.
 */
export class Audit {
  checked: number;
  unreplicated: Span[];
  /** The target partition's oldest offset at the last call of `advance`. */
  oldest = 0;
  /** How many of the records that the target had at that call are not checked yet. */
  remaining = 0;
  unverified: Span | undefined;
  late: LateCopies | undefined;
  #matched: number | undefined;
  #settled: number;
  #stamp: number | undefined;
  readonly #io: AuditIo;
  readonly #partition: PartitionId;
  readonly #resumedAt: number;
  /** The fingerprints of the source's records, by search step. Cached until a whole block is found among those sent. */
  readonly #searched = new Map<number, { to: number; prints: Map<string, number> }>();

  constructor(
    io: AuditIo,
    partition: PartitionId,
    saved: AuditState & { checked: number; unreplicated: Span[]; next: number },
  ) {
    this.#io = io;
    this.#partition = partition;
    this.checked = saved.checked;
    this.unreplicated = saved.unreplicated;
    this.unverified = saved.unverified;
    this.late = saved.late;
    this.#matched = saved.matched;
    this.#settled = saved.settled ?? 0;
    this.#stamp = saved.stamp;
    this.#resumedAt = saved.next;
  }

  driverState(): AuditState {
    const { unverified, late } = this;
    return { matched: this.#matched, settled: this.#settled, unverified, late, stamp: this.#stamp };
  }

  /**
   * Whether the partition still has the records that were checked. One that has lost some lacks copies that nothing
   * would send again, and gives their offsets to other records.
   */
  async isIntact(target: Bounds): Promise<boolean> {
    if (this.#stamp === undefined || this.checked <= target.oldest) return true;
    if (target.end < this.checked) return (target.hiddenEnd ?? 0) >= this.checked;
    const { topic, index } = splitPartitionId(this.#partition);
    const last = await replay(this.#io.client, topic, index, this.checked - 1);
    return !last || stampOf(last) === this.#stamp;
  }

  /**
   * Checks the next block of target records. `target` contains the copies of all records below the source offset
   * `copied`. `hasRoom` is false if no more unreplicated writes can be listed. The copies of all records below
   * `expected` were due before the block.
   */
  async advance(
    target: Bounds,
    copied: number,
    hasRoom: boolean,
    expected: number,
  ): Promise<{ more: boolean; unverified: number }> {
    const { topic, index } = splitPartitionId(this.#partition);
    this.oldest = target.oldest;
    if (this.unverified && this.unverified.to <= target.oldest) this.unverified = undefined;
    // A record that expired unchecked may have existed only here. Listing it as unreplicated counts it as lost.
    if (this.checked < target.oldest) this.#addUnreplicated({ from: this.checked, to: target.oldest });
    const from = Math.max(this.checked, target.oldest);
    if (from > this.checked) this.#stamp = undefined;
    this.checked = from;
    this.remaining = Math.max(0, target.end - from);
    if (!hasRoom || this.unreplicated.length >= MAX_UNREPLICATED_SPANS) return { more: false, unverified: 0 };
    const to = Math.max(from, Math.min(target.end, from + BLOCK));
    const arrived = await replayEach(this.#io.client, { topic, index, from, to }, (message) => ({
      offset: message.offset,
      prints: possibleOriginals(topic, message),
      stamp: message.offset === to - 1 ? stampOf(message) : undefined,
    }));

    const noteOriginal = ({ offset }: TargetRecord, original: number): void => {
      if (original >= Math.max(this.#settled, expected)) return;
      const { late = { original, below: 0 } } = this;
      this.late = { original: Math.min(original, late.original), below: Math.max(offset + 1, late.below) };
    };
    const unknown: TargetRecord[] = [];
    let lastSent: number | undefined;
    for (const arrival of arrived) {
      const origin = this.#io.sent.take(arrival.prints);
      if (!origin) unknown.push(arrival);
      else if (origin.partition === this.#partition) {
        lastSent = origin.offset;
        noteOriginal(arrival, origin.offset);
      }
      // The search starts from `#matched`. A copy that follows an unknown record may come from far ahead, and must not
      // lead the search away from the unknown record's original.
      if (unknown.length === 0) this.#matched = lastSent ?? this.#matched;
    }
    if (unknown.length === 0 && arrived.length > 0) this.#searched.clear();

    const earliest = Math.max(this.#settled, (this.#matched ?? 0) - SEARCH_RADIUS);
    const missing = await this.#notOnSource(unknown, noteOriginal);
    // The source's bounds are read after the search, because more records may have expired during it.
    const expired = missing.length > 0 && (await this.#sourceBounds()).oldest > earliest;
    for (const { offset } of missing) {
      if (expired) this.unverified = { from: this.unverified?.from ?? offset, to: offset + 1 };
      else this.#addUnreplicated({ from: offset, to: offset + 1 });
    }
    this.#matched = lastSent ?? this.#matched;
    if (to > from) this.#stamp = arrived.at(-1)?.stamp;
    this.checked = to;
    this.remaining = Math.max(0, target.end - to);
    if (this.remaining === 0) this.#settled = Math.max(this.#settled, this.#resumedAt, copied);
    return { more: this.remaining > 0, unverified: expired ? missing.length : 0 };
  }

  #addUnreplicated(span: Span): void {
    const last = this.unreplicated.at(-1);
    if (last?.to === span.from)
      this.unreplicated = [...this.unreplicated.slice(0, -1), { from: last.from, to: span.to }];
    else this.unreplicated = [...this.unreplicated, span];
  }

  async #sourceBounds(): Promise<Bounds> {
    const { topic } = splitPartitionId(this.#partition);
    return (await this.#io.source.bounds(topic))[this.#partition] ?? { oldest: 0, end: 0 };
  }

  /**
   * Returns the records that have no original on the source. Records that this process did not send may still be
   * copies, sent by an earlier process or by another pod. The search begins at the likeliest offsets and widens.
   */
  async #notOnSource(
    arrivals: TargetRecord[],
    onFound: (copy: TargetRecord, original: number) => void,
  ): Promise<TargetRecord[]> {
    if (arrivals.length === 0) return arrivals;
    const { oldest, end } = await this.#sourceBounds();
    this.#matched ??= await this.#locate(arrivals, oldest, Math.min(end, this.#resumedAt));
    const anchors = [Math.max(this.#matched, oldest), this.#resumedAt].map((offset) =>
      Math.floor(offset / SEARCH_STEP),
    );
    const steps = new Set<number>();
    for (let distance = 0; distance <= SEARCH_RADIUS / SEARCH_STEP; distance++) {
      for (const anchor of anchors) steps.add(anchor + distance).add(anchor - distance);
    }
    for (const step of this.#searched.keys()) if (!steps.has(step)) this.#searched.delete(step);

    const found: number[] = [];
    let missing = arrivals;
    for (const step of steps) {
      const from = Math.max(oldest, step * SEARCH_STEP);
      const to = Math.min(end, (step + 1) * SEARCH_STEP);
      if (from >= to) continue;
      const known = await this.#sourcePrints(step, from, to);
      for (const copy of missing) {
        for (const original of copy.prints.flatMap((print) => known.get(print) ?? [])) {
          found.push(original);
          onFound(copy, original);
        }
      }
      missing = missing.filter(({ prints }) => !prints.some((print) => known.has(print)));
      if (missing.length === 0) break;
    }
    if (found.length > 0) this.#matched = Math.max(...found);
    return missing;
  }

  /**
   * Scans the source for the original of any of these records. After a lost checkpoint, the original may be any
   * distance before the offset at which copying resumed.
   */
  async #locate(arrivals: TargetRecord[], from: number, to: number): Promise<number> {
    const { topic } = splitPartitionId(this.#partition);
    const prints = new Set(arrivals.flatMap((arrival) => arrival.prints));
    for (let next = from; next < to; ) {
      const chunk = await this.#io.source.read(this.#partition, next, { to, bytes: SEARCH_BYTES });
      const original = contentOf(chunk, "queueRecords").records.find((record) =>
        prints.has(fingerprint(topic, record)),
      );
      if (original) return original.offset;
      next = chunk.next;
    }
    // No original was found. If the originals may have expired, the next copies are of the source's oldest records.
    return from > this.#settled ? from : this.#resumedAt;
  }

  async #sourcePrints(step: number, from: number, to: number): Promise<Map<string, number>> {
    const { topic } = splitPartitionId(this.#partition);
    const known = this.#searched.get(step) ?? { to: from, prints: new Map<string, number>() };
    this.#searched.set(step, known);
    while (known.to < to) {
      const chunk = await this.#io.source.read(this.#partition, known.to, { to, bytes: SEARCH_BYTES });
      for (const record of contentOf(chunk, "queueRecords").records)
        known.prints.set(fingerprint(topic, record), record.offset);
      known.to = chunk.next;
    }
    return known.prints;
  }
}
