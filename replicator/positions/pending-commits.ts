import { type Offsets, type PartitionId, reaches, type Span } from "../../brokers/api/model/offsets.ts";
import type { StandbyPosition } from "../../brokers/api/pipe/position-sync.ts";
import { memoizePair } from "../../common/memoize.ts";

const MAX_WAITING = 16;

/** `reaches`, remembered, since neither object is replaced while a link is idle. */
export const hasReached = memoizePair(reaches);

export interface PendingCommit {
  position: StandbyPosition;
  /**
   * The target's unreplicated writes and unrecovered records when the position was read. The position must not pass
   * them.
   */
  keep: Record<PartitionId, Span[]>;
  /** The source's ends, read after the position was worked out. */
  endsAfter: Offsets;
  /** The drain for which this is the final position. */
  finalFor: number | undefined;
  /** When the position was read, on `performance.now()`'s clock. */
  atMs: number;
}

/**
 * Keeps each position pending until the link has copied up to the source ends that were read after it. A consumer may
 * have read X, written Y and acked X. If X were marked consumed on the standby before Y arrived, a failover would lose
 * both.
 */
export class PendingCommits {
  #waiting: PendingCommit[] = [];

  /** When the list is full, the newest position is replaced, because the oldest will be due first. */
  offer(position: PendingCommit): void {
    this.#waiting = [...this.#waiting.slice(0, MAX_WAITING - 1), position];
  }

  /** The newest position that is safe to apply. It stays due until a newer one is. */
  due(copied: Offsets): PendingCommit | undefined {
    const index = this.#waiting.findLastIndex((position) => hasReached(copied, position.endsAfter));
    if (index < 0) return undefined;
    this.#waiting = this.#waiting.slice(index);
    return this.#waiting[0];
  }

  /** For how long the oldest position that is not due has waited, and a partition that it waits for. */
  longestWait(copied: Offsets): { seconds: number; by: PartitionId } | undefined {
    for (const { endsAfter, atMs } of this.#waiting) {
      if (hasReached(copied, endsAfter)) continue;
      const [by] = Object.entries(endsAfter).find(([id, end]) => (copied[id] ?? 0) < end) ?? [];
      if (by) return { seconds: Math.floor((performance.now() - atMs) / 1000), by };
    }
    return undefined;
  }
}
