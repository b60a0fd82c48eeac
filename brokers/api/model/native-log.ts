import { z } from "zod";

/** An entry's ledger and entry number in one cluster's log. The other cluster has its copy under another id. */
export const entryIdSchema = z.tuple([z.int(), z.int()]);
export type EntryId = z.infer<typeof entryIdSchema>;

export function compareIds(left: EntryId, right: EntryId): number {
  return left[0] - right[0] || left[1] - right[1];
}

const recordSchema = z.object({
  id: entryIdSchema,
  /** Set on a copy, to the id of its original on the other cluster. */
  origin: entryIdSchema.optional(),
  publishedMs: z.number(),
});

/** How far a group has got in one cluster's log, with what the other cluster needs to find that position in its own. */
export const logPositionSchema = z.object({
  /** Every entry up to this one is consumed. */
  consumed: entryIdSchema,
  /** When the `consumed` entry was published. Absent if the log no longer contains it. */
  publishedMs: z.number().optional(),
  /** The last consumed copy, if one is near. */
  lastCopy: recordSchema.required().optional(),
  /** The first record that is not consumed. Absent if that is not known. */
  next: z.union([recordSchema, z.literal("none")]).optional(),
  /**
   * Whether the broker's replicator has passed `next` (or `consumed`, if there is no `next`). If so, the other cluster
   * either has that entry now or never will.
   */
  isCopied: z.boolean().optional(),
});
export type LogPosition = z.infer<typeof logPositionSchema>;

/** What a group has not acknowledged. */
export interface GroupBacklog {
  entries: number;
  /** Absent if there are too many to count. */
  records?: number | undefined;
}

/** Where to move a group: to the position that it has on the other cluster, or to the start of the log. */
export interface Placement {
  position: LogPosition | "start";
  /** An entry of this cluster's log, after which nothing counts as consumed. */
  notPast?: EntryId | undefined;
  /** The group's backlog on the other cluster. If it is given, the repeats are counted. */
  backlog?: GroupBacklog | undefined;
}

/** The outcome of moving a group to the position that it has on the other cluster. */
export interface Alignment extends Placement {
  /** By `performance.now()`. */
  atMs: number;
  /** False once the group has moved on from the aligned position. */
  isCurrent: boolean;
  /** `missing` if this cluster lacks the group's next record, and `unknown` if its copies do not name their origin. */
  nextRecord: "present" | "missing" | "unknown";
  /** The records that the group has acknowledged on the other cluster and would get again here. */
  repeats?: number | undefined;
}

/** One group on one partition. The times are `performance.now()`, so those of two clusters can be compared. */
export interface GroupCursor {
  position: LogPosition;
  /** The group was at `position` by this time. */
  sinceMs: number;
  /** The group was still at `position` after this time. */
  untilMs: number;
  /** Whether the latest observation found it there. */
  isCurrent: boolean;
  /** Counted only while one unacknowledged record blocks the group, and the group has acknowledged later records. */
  backlog?: GroupBacklog | undefined;
  alignment?: Alignment | undefined;
}

/** The keys of a compacted partition for which a stranded record arrived after a newer value. */
export interface KeyComparison {
  /** The order's `parted.consumed`: where the clusters diverged. It tells one outage's comparison from another's. */
  parted: EntryId;
  /** `unknown` if the records are gone, unreadable or too many. */
  state: "reading" | "read" | "unknown";
  readTo: EntryId;
  /** By `performance.now()`. */
  atMs: number;
  overwritten: number;
  /** A few of the records with the newer values. */
  examples: EntryId[];
}

/** One partition of a topic that is copied to exactly one other cluster. */
export interface PartitionLog {
  /** By `performance.now()`, when the reading began. */
  readAtMs: number;
  /** No entry before this one is left in the log, though compaction may have kept some aside. */
  start: EntryId;
  end: EntryId;
  cursors: Map<string, GroupCursor>;
  /**
   * The broker's replicator. Its `next` is the first record written here that the other cluster has not acknowledged.
   */
  replicator?: LogPosition | undefined;
  /** The oldest record that retention or compaction keeps for readers, once the replicator has passed it. */
  oldestKept?: { id: EntryId; sinceMs: number } | undefined;
  /** The origin of the oldest copy that a reader gets. Absent if that is not known. */
  firstCopy?: EntryId | "none" | undefined;
  keys?: KeyComparison | undefined;
}
