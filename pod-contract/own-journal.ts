import type { JournalScope } from "../brokers/api/journal.ts";
import { DAY_MS } from "../common/duration.ts";
import { isSealed } from "./link-phase.ts";
import type { LinkRecord } from "./link-record.ts";
import { progressKey } from "./progress.ts";

/** A link that is applied again within this time carries on from its checkpoints. */
export const KEPT_AFTER_DELETION_MS = 7 * DAY_MS;

/** A link has at most 32 pods, and each has a key for its heartbeat and one for its last whole snapshot. */
const PROGRESS_KEY = /^progress\/[^/]{1,63}\/[^/]{1,260}\/([12]?\d|3[01])(?:\.base)?$/;

/** The pod that writes under this key. Undefined for a key that no pod writes. */
export function ordinalOfKey(key: string): number | undefined {
  const digits = PROGRESS_KEY.exec(key)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** A link's entries in the journal that all links share. */
export function sharedScope(link: string): JournalScope {
  const prefix = progressKey(link, "");
  return { prefix, keeps: (key) => key.startsWith(prefix) && ordinalOfKey(key) !== undefined };
}

/** A link's entries in its own journal or, if its record names none, in the shared one. */
export function ownScope(link: string, { ownJournal }: LinkRecord): JournalScope {
  return { ...sharedScope(link), topic: ownJournal?.topic };
}

/** Whether the link's entries on this side may still be in the shared journal. A link without pods has none. */
export function usesSharedJournal({ mode, ownJournal }: LinkRecord, side: string): boolean {
  return mode !== "metadataOnly" && !ownJournal?.onlyOn.includes(side);
}

/**
 * How long a link's progress outlasts the link. A later restore of the same name begins afresh, so a restore's
 * checkpoints are of no use to it. While a move has left work for a link, its checkpoints are all that tells the stranded
 * records from the copied ones, so they stay.
 */
export function keptAfterDeletionMs(record: LinkRecord): number {
  const { restore, stranded, blockedTopics = [] } = record;
  if (isSealed(record) || stranded.length + blockedTopics.length > 0) return Number.POSITIVE_INFINITY;
  return restore ? 0 : KEPT_AFTER_DELETION_MS;
}

/** Whether a deleted link's progress is to be removed. */
export function hasExpired(record: LinkRecord, nowMs: number): boolean {
  return record.deletedAtMs !== undefined && nowMs >= record.deletedAtMs + keptAfterDeletionMs(record);
}
