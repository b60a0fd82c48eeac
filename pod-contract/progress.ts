import { z } from "zod";
import { type Entries, type Entry, entryValue, newerFormatError } from "../brokers/api/journal.ts";
import { BROKER_ERROR_CODES, type BrokerError } from "../brokers/api/model/errors.ts";
import { logMarkSchema } from "../brokers/api/model/log-versions.ts";
import { type Offsets, offsetSchema, type PartitionId } from "../brokers/api/model/offsets.ts";
import { standbyStateSchema } from "../brokers/api/pipe/position-sync.ts";
import { REFUSAL_REASONS } from "../brokers/api/pipe/sink.ts";
import { mapValues } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import { memoize, memoizePair } from "../common/memoize.ts";
import { withStoredKeys } from "../common/stored-keys.ts";
import { type Flow, partitionsOf, topicIdsOf } from "./link-record.ts";
import { goneFromSourceSchema } from "./purges.ts";
import { repairStateSchema } from "./repair-state.ts";

/** Of the delivered records that a newer one overtook, only the last few are kept by offset. */
export const NAMED_OVERTAKEN = 10;
/** A link has enough capacity if it could copy this many times as fast as records arrive. */
export const SPARE_CAPACITY_FACTOR = 2;
const BASE_SUFFIX = ".base";

/** How far the copying of one partition, or the recovery of one stranded range, has got. */
const cursorFields = z.object({
  /** The checkpoint. Every record below this offset is on the other side, or is counted here as dropped or skipped. */
  next: offsetSchema,
  copied: offsetSchema,
  dropped: offsetSchema,
  skipped: offsetSchema,
  /**
   * Offsets that had nothing to copy: markers, aborted or compacted records, and records that the other side already
   * has.
   */
  emptyOffsets: offsetSchema.optional(),
  /** Records without a key that a compacted target could not take, and the offset after the last. */
  keyless: z.object({ count: offsetSchema, to: offsetSchema }).optional(),
  /** Values and tombstones written so that a compacted target agrees with its source. */
  repaired: offsetSchema.optional(),
  /** The source's log version and the sink's driver state at the checkpoint. Only the driver interprets them. */
  logVersion: z.number().optional(),
  driverState: z.unknown().optional(),
  /** Where the source's last few log versions began, oldest first. */
  versionStarts: z.array(logMarkSchema).optional(),
  /** For a stranded range: how many of `copied` were diverted, and the driver state of the topic that took them. */
  diverted: offsetSchema.optional(),
  diversion: withStoredKeys(z.object({ topicId: z.string(), driverState: z.unknown().optional() }), {
    driverState: "memo",
  }).optional(),
  /** Set once the range has diverted a record that is not known to be followed in its partition by its key's newest value. */
  unsuperseded: z.literal(true).optional(),
  /** Set while the range has a record to divert, and no topic for it. */
  needsTopic: z.literal(true).optional(),
  /**
   * The records that were delivered just after a newer record of the same key. `offsets` are the last few, on the
   * serving side.
   */
  overtaken: z.object({ count: offsetSchema, offsets: z.array(offsetSchema) }).optional(),
  blocked: z.object({ offset: offsetSchema, reason: z.enum(REFUSAL_REASONS) }).optional(),
});
const CURSOR_KEYS = { emptyOffsets: "vacant", logVersion: "stamp", driverState: "memo" };
const cursorSchema = withStoredKeys(cursorFields, CURSOR_KEYS);
export type Cursor = z.infer<typeof cursorSchema>;

const partitionProgressSchema = withStoredKeys(
  cursorFields.extend({
    topicIds: z.string(),
    standby: standbyStateSchema,
    /** Present for a compacted topic. */
    repair: repairStateSchema.optional(),
    /** Set while a group has not read past the `keyless` records. */
    keylessUnread: z.literal(true).optional(),
    /** Set once a restore has copied all of the partition. */
    ended: z.literal(true).optional(),
    /** Set if only producers' timestamps could tell where a restore's `until` falls in the partition. */
    cutByTimestamps: z.literal(true).optional(),
    /** When the last record that a restore takes from the partition was archived. Absent if it takes none. */
    lastArchivedMs: z.number().optional(),
  }),
  { ...CURSOR_KEYS, topicIds: "pair" },
);
export type PartitionProgress = z.infer<typeof partitionProgressSchema>;

/** What one pod has measured of its own partitions. */
const measuresSchema = z.object({
  lagRecords: z.number(),
  lagSeconds: z.number(),
  /** By topic, the age of the oldest record that the source's consumers have not finished with. */
  unconsumed: z.array(z.object({ topic: z.string(), ageSeconds: z.number() })).optional(),
  backlog: z.object({ records: z.number(), nodes: z.int() }).optional(),
  produceRate: z.number().optional(),
  capacity: z.object({ recordsPerSecond: z.number(), measured: z.boolean() }).optional(),
});
export type Measures = z.infer<typeof measuresSchema>;

/**
 * The source offsets `from` to `to` of one partition, which were still to be copied at `measuredMs`. The record at
 * `from` had been waiting since `sinceMs`. Both times are on the measuring pod's wall clock.
 */
const uncopiedSchema = z.object({ from: offsetSchema, to: offsetSchema, sinceMs: z.number(), measuredMs: z.number() });
export type Uncopied = z.infer<typeof uncopiedSchema>;

const troubleSchema = z.object({
  side: z.enum(["source", "target"]),
  code: z.enum(BROKER_ERROR_CODES),
  message: z.string(),
  /** Set when only giving this topic up can help. */
  topic: z.string().optional(),
});
export type Trouble = z.infer<typeof troubleSchema>;

/** One pod's entry in the target's progress journal. */
export const snapshotSchema = withStoredKeys(
  z.object({
    flow: z.int(),
    ordinal: z.int(),
    /** The pod's user on the target. It tells the operator when the user of the generation before can be deleted. */
    user: z.string(),
    sourceUser: z.string().optional(),
    /**
     * Set in an entry that has only what changed since the pod's base of this version. It then lacks the unchanged
     * `partitions` and `goneFromSource`, and an unchanged `driverState`.
     */
    base: z.int().optional(),
    partitions: z.record(z.string(), partitionProgressSchema),
    /** The cursors of the pod's stranded ranges, by range id. */
    recoveries: z.record(z.string(), cursorSchema),
    trouble: troubleSchema.optional(),
    /** Absent while the source cannot be read. */
    measures: measuresSchema.optional(),
    /** For the few partitions that are furthest behind, so that the next pipeline knows how old the lag is. */
    uncopied: z.record(z.string(), uncopiedSchema).optional(),
    chunkBytes: z.number().optional(),
    /** By partition, the copies whose originals have left the source. Absent where purges are not followed. */
    goneFromSource: z.record(z.string(), goneFromSourceSchema).optional(),
    /** The sum of the source's log starts that `goneFromSource` answers for, leaving out repartition topics. */
    logStarts: z.number().optional(),
    /** How the last round of syncing positions went. Absent until the first round has ended. */
    positionSync: withStoredKeys(
      z.object({
        ok: z.boolean(),
        problem: z.string().optional(),
        /** Target records still to be audited, or to be acked up to the position that is due. */
        behind: z.number().optional(),
        /** Set when a step failed, as opposed to the source not telling what is consumed. */
        failed: z.boolean().optional(),
        /** Set while a position waits for a partition to be copied. */
        waiting: z.object({ seconds: z.number(), by: z.string() }).optional(),
        groups: z.int().optional(),
        /** The first few of `groups` by name, once a restore has set their positions. */
        groupNames: z.array(z.string()).optional(),
      }),
      { waiting: "held" },
    ).optional(),
    /** The epochs for which this pod has copied to the very end, and then set the final positions. */
    drained: z.int().optional(),
    positioned: z.int().optional(),
    driverState: z.unknown().optional(),
    /** The signer and the signature are added as the entry is written. */
    signer: z.string().optional(),
    signature: z.string().optional(),
  }),
  { positionSync: "following", driverState: "memo" },
);
export type Snapshot = z.infer<typeof snapshotSchema>;

export function progressKey(link: string, ordinal: number | ""): string {
  return `progress/${link}/${ordinal}`;
}

/** The key of the whole snapshot that the heartbeats of a pod with many partitions refer to. */
export function progressBaseKey(link: string, ordinal: number): string {
  return `${progressKey(link, ordinal)}${BASE_SUFFIX}`;
}

export function linkOfProgressKey(key: string): string {
  return key.slice(key.indexOf("/") + 1, key.lastIndexOf("/"));
}

/**
 * A snapshot as a journal entry. The flow's id is the high part of the version, so that a pod left over from an earlier
 * flow can never overwrite a checkpoint.
 */
export function progressEntry(link: string, snapshot: Snapshot, previousVersion: number): Entry {
  const version = Math.max(snapshot.flow * 2 ** 32, previousVersion) + 1;
  return { key: progressKey(link, snapshot.ordinal), version, value: z.encode(snapshotSchema, snapshot) };
}

function entriesOf(entries: Entries | undefined, link: string): Entry[] {
  const prefix = progressKey(link, "");
  return [...(entries?.values() ?? [])].filter(({ key }) => key.startsWith(prefix));
}

/** Each pod's last snapshot, whole. It is the same object for as long as the pod's entries are. */
export function snapshotsOf(entries: Entries, link: string): Snapshot[] {
  return entriesOf(entries, link).flatMap((entry) => {
    const heartbeat = entry.key.endsWith(BASE_SUFFIX) ? undefined : entryValue(entry, snapshotSchema);
    if (heartbeat?.base === undefined) return heartbeat ?? [];
    const base = entries.get(`${entry.key}${BASE_SUFFIX}`);
    return (base && joined(entry, base)) ?? [];
  });
}

const joined = memoizePair((entry: Entry, baseEntry: Entry): Snapshot | undefined => {
  const [changes, base] = [entryValue(entry, snapshotSchema), entryValue(baseEntry, snapshotSchema)];
  if (!changes || !base || baseEntry.version > entry.version) return base;
  // The heartbeat's own base is lost or not readable yet. An older one has true checkpoints, and no present lag.
  if (changes.base !== baseEntry.version) return { ...base, measures: undefined };
  return {
    ...changes,
    base: undefined,
    partitions: withChanges(base, changes.partitions),
    goneFromSource: changes.goneFromSource && { ...base.goneFromSource, ...changes.goneFromSource },
    driverState: changes.driverState ?? base.driverState,
  };
});

type Checkpoints = Snapshot["partitions"];

const lastChanges = new WeakMap<Snapshot, { changed: Checkpoints; all: Checkpoints }>();

/** The same object from one heartbeat to the next while no checkpoint moves, so that what is memoized on it stays valid. */
function withChanges(base: Snapshot, changed: Checkpoints): Checkpoints {
  const last = lastChanges.get(base);
  if (last && sameJson(last.changed, changed)) return last.all;
  const all = { ...base.partitions, ...changed };
  lastChanges.set(base, { changed, all });
  return all;
}

/** `snapshot` without what `base` has too. Undefined if it lacks something of `base`'s, which such an entry cannot say. */
export function changesSince(base: Snapshot, snapshot: Snapshot): Snapshot | undefined {
  const partitions = changedIn(base.partitions, snapshot.partitions);
  const goneFromSource = snapshot.goneFromSource && changedIn(base.goneFromSource ?? {}, snapshot.goneFromSource);
  const lacksState = snapshot.driverState === undefined && base.driverState !== undefined;
  if (base.flow !== snapshot.flow || !partitions || (snapshot.goneFromSource && !goneFromSource) || lacksState)
    return undefined;
  const driverState = sameJson(base.driverState, snapshot.driverState) ? undefined : snapshot.driverState;
  return { ...snapshot, partitions, goneFromSource, driverState };
}

function changedIn<T>(before: Record<string, T>, now: Record<string, T>): Record<string, T> | undefined {
  for (const key in before) if (now[key] === undefined) return undefined;
  const changed: Record<string, T> = {};
  for (const key in now) if (!sameJson(before[key], now[key])) changed[key] = now[key] as T;
  return changed;
}

/**
 * The error to report if a newer release has written the link's checkpoints, which can then be neither used nor
 * overwritten.
 */
export function newerProgress(entries: Entries | undefined, link: string): BrokerError | undefined {
  const entry = entriesOf(entries, link).find(({ newer }) => newer);
  return entry?.newer && newerFormatError(entry.newer.format, `The progress of ${link}`);
}

export interface FlowProgress {
  partitions: Record<PartitionId, PartitionProgress>;
  recoveries: Record<string, Cursor>;
}

const topicIdsIn = memoize(
  ({ topics }: Flow) =>
    new Map(
      topics.flatMap((topic) => {
        const ids = topicIdsOf(topic);
        return partitionsOf(topic).map((id) => [id, ids] as const);
      }),
    ),
);

/** By flow, the last merge. A decision, like a pod's round, asks far more often than a pod reports. */
const lastMerges = new WeakMap<Flow, { snapshots: readonly Snapshot[]; merged: FlowProgress }>();

/**
 * The progress of a whole flow, which must not be changed. Partitions move between pods when the number of pods changes, so the furthest
 * checkpoint counts, whichever pod wrote it.
 */
export function mergeProgress(flow: Flow, snapshots: readonly Snapshot[]): FlowProgress {
  const current = snapshots.filter((it) => it.flow === flow.id);
  const last = lastMerges.get(flow);
  const isAsBefore = ({ partitions, recoveries }: Snapshot, index: number): boolean =>
    partitions === last?.snapshots[index]?.partitions && sameJson(recoveries, last.snapshots[index].recoveries);
  if (last?.snapshots.length === current.length && current.every(isAsBefore)) return last.merged;
  const topicIds = topicIdsIn(flow);
  const merged: FlowProgress = { partitions: {}, recoveries: {} };
  lastMerges.set(flow, { snapshots: current, merged });
  for (const snapshot of current) {
    for (const id in snapshot.partitions) {
      const [progress, best] = [snapshot.partitions[id] as PartitionProgress, merged.partitions[id]];
      const lead = best ? leadOver(best, progress) : 0;
      if (progress.topicIds === topicIds.get(id) && lead >= 0) merged.partitions[id] = progress;
    }
    for (const [id, cursor] of Object.entries(snapshot.recoveries)) {
      if (cursor.next >= (merged.recoveries[id]?.next ?? 0)) merged.recoveries[id] = cursor;
    }
  }
  return merged;
}

/**
 * Positive if `it` is the later of two reports on a partition. At the same checkpoint, what a removed pod left behind
 * must not hide what the partition's new pod has found.
 */
function leadOver(other: PartitionProgress, it: PartitionProgress): number {
  return (
    it.next - other.next ||
    (it.repair?.revision ?? -1) - (other.repair?.revision ?? -1) ||
    it.standby.checked - other.standby.checked ||
    it.standby.expired - other.standby.expired ||
    Number(it.blocked !== undefined) - Number(other.blocked !== undefined)
  );
}

/** Whether every one of a flow's pods has copied to the very end for the move of this epoch. */
export function isDrained(snapshots: readonly Snapshot[], epoch: number, replicas: number): boolean {
  return snapshots.filter(({ drained }) => drained === epoch).length >= replicas;
}

export function checkpointsOf(progress: FlowProgress): Offsets {
  return mapValues(progress.partitions, ({ next }) => next);
}

/** The entries of `cursors` that are further than the cursor of the same id in `others`, or have none there. */
export function cursorsAhead<T extends Cursor>(
  cursors: Record<string, T>,
  others: Record<string, T>,
): Record<string, T> {
  return Object.fromEntries(Object.entries(cursors).filter(([id, { next }]) => next > (others[id]?.next ?? -1)));
}
