import { z } from "zod";
import { contentOf } from "../../api/model/chunk.ts";
import type { Bounds } from "../../api/model/topics.ts";
import { offsetSchema, type PartitionId, type Span, spanSchema, splitPartitionId } from "../../api/offsets.ts";
import type { Source } from "../../api/pipe/source.ts";
import type { NaradClient } from "../client.ts";
import { fingerprint, possibleOriginals, type SentRecords } from "./fingerprints.ts";
import { replayEach } from "./replay.ts";

const BLOCK = 1000;
const SEARCH_STEP = 250;
const SEARCH_BYTES = 1024 * 1024;
/** Further than lanes can reorder, and than a restart can repeat. */
const SEARCH_RADIUS = 10_000;
const MAX_FOREIGN_SPANS = 200;

export interface AuditIo {
  client: NaradClient;
  source: Source;
  sent: SentRecords;
}

export const auditMemoSchema = z.object({
  /** The source offset of the last copy found. The next is near it. */
  matched: offsetSchema.optional(),
  /** The copies of all below this source offset are checked, so no record still to check can be one. */
  settled: offsetSchema.optional(),
  /** Covers the records whose originals may have expired. They can be neither acked nor delivered. */
  unverified: spanSchema.optional(),
});
type AuditMemo = z.infer<typeof auditMemoSchema>;

interface Arrival {
  offset: number;
  prints: string[];
}

/**
 * Tells copies from records that someone else wrote to one target partition: a late one from a node's ingress log,
 * or a superuser's. Following acks is safe only over copies.
 */
export class Audit {
  checked: number;
  unreplicated: Span[];
  /** The target partition's oldest offset, when last looked at. */
  oldest = 0;
  /** The records that were on the target then, and are not checked yet. */
  remaining = 0;
  unverified: Span | undefined;
  #matched: number | undefined;
  #settled: number;
  readonly #io: AuditIo;
  readonly #partition: PartitionId;
  readonly #resumedAt: number;
  /** Fingerprints of the source by step, kept while records keep missing. */
  readonly #searched = new Map<number, { to: number; prints: Map<string, number> }>();

  constructor(
    io: AuditIo,
    partition: PartitionId,
    saved: AuditMemo & { checked: number; unreplicated: Span[]; next: number },
  ) {
    this.#io = io;
    this.#partition = partition;
    this.checked = saved.checked;
    this.unreplicated = saved.unreplicated;
    this.unverified = saved.unverified;
    this.#matched = saved.matched;
    this.#settled = saved.settled ?? 0;
    this.#resumedAt = saved.next;
  }

  driverState(): AuditMemo {
    return { matched: this.#matched, settled: this.#settled, unverified: this.unverified };
  }

  /** Checks one block. `target` holds the copies of all below the source offset `copied`. */
  async advance(target: Bounds, copied: number, hasRoom: boolean): Promise<{ more: boolean; unverified: number }> {
    const { topic, index } = splitPartitionId(this.#partition);
    this.oldest = target.oldest;
    if (this.unverified && this.unverified.to <= target.oldest) this.unverified = undefined;
    // What expired unchecked may have existed only here. Listed as foreign, it is counted as lost.
    if (this.checked < target.oldest) this.#addForeign({ from: this.checked, to: target.oldest });
    const from = Math.max(this.checked, target.oldest);
    this.checked = from;
    this.remaining = Math.max(0, target.end - from);
    if (!hasRoom || this.unreplicated.length >= MAX_FOREIGN_SPANS) return { more: false, unverified: 0 };
    const to = Math.max(from, Math.min(target.end, from + BLOCK));
    const arrived = await replayEach(this.#io.client, { topic, index, from, to }, (message) => ({
      offset: message.offset,
      prints: possibleOriginals(topic, message),
    }));

    const unknown: Arrival[] = [];
    let lastSent: number | undefined;
    for (const arrival of arrived) {
      const origin = this.#io.sent.take(arrival.prints);
      if (!origin) unknown.push(arrival);
      else if (origin.partition === this.#partition) lastSent = origin.offset;
      // A later copy may be from far ahead, and must not lead the search away from an earlier one.
      if (unknown.length === 0) this.#matched = lastSent ?? this.#matched;
    }
    if (unknown.length === 0 && arrived.length > 0) this.#searched.clear();

    const earliest = Math.max(this.#settled, (this.#matched ?? 0) - SEARCH_RADIUS);
    const missing = await this.#notOnSource(unknown);
    // Read after the search, during which more may have expired.
    const expired = missing.length > 0 && (await this.#sourceBounds()).oldest > earliest;
    for (const { offset } of missing) {
      if (expired) this.unverified = { from: this.unverified?.from ?? offset, to: offset + 1 };
      else this.#addForeign({ from: offset, to: offset + 1 });
    }
    this.#matched = lastSent ?? this.#matched;
    this.checked = to;
    this.remaining = Math.max(0, target.end - to);
    if (this.remaining === 0) this.#settled = Math.max(this.#settled, this.#resumedAt, copied);
    return { more: this.remaining > 0, unverified: expired ? missing.length : 0 };
  }

  #addForeign(span: Span): void {
    const last = this.unreplicated.at(-1);
    if (last?.to === span.from)
      this.unreplicated = [...this.unreplicated.slice(0, -1), { from: last.from, to: span.to }];
    else this.unreplicated = [...this.unreplicated, span];
  }

  async #sourceBounds(): Promise<Bounds> {
    const { topic } = splitPartitionId(this.#partition);
    return (await this.#io.source.bounds(topic))[this.#partition] ?? { oldest: 0, end: 0 };
  }

  /** An earlier process, or a pod that had the partition before, may have sent them. Looks nearest first. */
  async #notOnSource(arrivals: Arrival[]): Promise<Arrival[]> {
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
      found.push(...missing.flatMap(({ prints }) => prints.flatMap((print) => known.get(print) ?? [])));
      missing = missing.filter(({ prints }) => !prints.some((print) => known.has(print)));
      if (missing.length === 0) break;
    }
    if (found.length > 0) this.#matched = Math.max(...found);
    return missing;
  }

  /** After a lost checkpoint, the oldest copies may be of records any distance before where copying resumed. */
  async #locate(arrivals: Arrival[], from: number, to: number): Promise<number> {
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
    // If their originals have expired, the next copies that can be found are of the oldest records.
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
