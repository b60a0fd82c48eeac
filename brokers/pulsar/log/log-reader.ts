import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { FOREVER_MS } from "../../../common/duration.ts";
import { sameJson } from "../../../common/json.ts";
import {
  type Alignment,
  compareIds,
  type EntryId,
  type GroupCursor,
  type LogPosition,
  type PartitionLog,
} from "../../api/model/native-log.ts";
import type { Topic } from "../../api/model/topics.ts";
import type { AdminApi } from "../admin/configuration.ts";
import { topicPath } from "../names.ts";
import { countBacklog } from "./backlog.ts";
import type { KeyScan } from "./key-scan.ts";
import { describePosition } from "./locate.ts";
import { type Log, type LogEntry, readLogs, unlessOpaque } from "./log.ts";
import { groupsOf, type PartitionStats, replicatorCursor } from "./stats.ts";

/** Describing a position takes several calls, so a group that keeps moving is read only this often. */
const MOVING_KEEP_MS = 5000;
/** Shared subscriptions often acknowledge out of order. A group counts as blocked only once it stays put this long. */
const BLOCKED_AFTER_MS = 2000;
const BACKLOG_KEEP_MS = 10_000;
const OLDEST_KEEP_MS = 30_000;
/** A record this close to its expiry may be gone from one cluster and not yet from the other. */
const EXPIRY_MARGIN_MS = 60_000;
const FORGET_AFTER_MS = 3_600_000;
const MOST_LOOKED_AT = 64;

const messageIdSchema = z.object({ ledgerId: z.int(), entryId: z.int() }).nullable();

interface KnownCursor extends GroupCursor {
  /** When `position` was read, and where the log ended then. */
  read: { atMs: number; end: EntryId };
  countedAtMs?: number | undefined;
}

/** What is cached about one partition between observations. After a restart, all of it can be found again. */
export interface PartitionCache {
  usedAtMs: number;
  cursors: Map<string, KnownCursor>;
  /** Each group's last alignment, with the position at which that left the group. */
  alignments: Map<string, Omit<Alignment, "isCurrent"> & { consumed: EntryId }>;
  replicator?: LogPosition | undefined;
  oldest?: { id: EntryId | undefined; basis: unknown; atMs: number; copiedSinceMs?: number | undefined };
  firstCopy?: { origin: EntryId | undefined; start: EntryId; atMs: number };
  keys?: KeyScan | undefined;
  /** When the partition was last unloaded to wake its replicator. */
  wokenAtMs?: number;
}

export type RetentionRules = Pick<Topic, "retentionMs" | "compacted"> & { isCapped: boolean };

/**
 * Reads where the groups and the replicator are in each partition's log. Entries are read only when a cursor has moved.
 */
export class LogReader {
  readonly #admin: AdminApi;
  readonly #limit = pLimit(8);
  /** By partition, the least recently used first. */
  readonly #caches = new Map<string, PartitionCache>();

  constructor(admin: AdminApi) {
    this.#admin = admin;
  }

  cacheOf(partition: string): PartitionCache {
    const nowMs = performance.now();
    for (const [name, { usedAtMs }] of this.#caches) {
      if (nowMs - usedAtMs < FORGET_AFTER_MS) break;
      this.#caches.delete(name);
    }
    const cache = this.#caches.get(partition) ?? { usedAtMs: nowMs, cursors: new Map(), alignments: new Map() };
    cache.usedAtMs = nowMs;
    this.#caches.delete(partition);
    this.#caches.set(partition, cache);
    return cache;
  }

  async read(
    topic: string,
    partitions: PartitionStats[],
    peer: string,
    retention: RetentionRules,
  ): Promise<PartitionLog[]> {
    const configuration = await this.#admin.configuration();
    const readAtMs = performance.now();
    const logs = await readLogs(this.#admin.client, topic, partitions[0]?.name === topic ? 0 : partitions.length);
    return allOf(this.#limit, logs.entries(), async ([index, log]): Promise<PartitionLog> => {
      const partition = partitions[index] as PartitionStats;
      const cache = this.cacheOf(log.name);
      const replicator = log.cursors.get(replicatorCursor(configuration, peer));
      const copied = replicator && log.lastPassed(replicator.consumed);
      const isCopied = (id: EntryId): boolean => copied !== undefined && compareIds(id, copied) <= 0;
      const groups = groupsOf(partition, configuration).filter((group) => log.cursors.has(group));
      for (const known of [cache.cursors, cache.alignments])
        for (const group of known.keys()) if (!log.cursors.has(group)) known.delete(group);
      const cursors = new Map<string, GroupCursor>();
      for (const group of groups) {
        const known = await this.#readCursor(log, partition, group, readAtMs);
        cursors.set(group, shown(known, cache.alignments.get(group), log, group, isCopied));
      }
      const isStopped = !partition.replication[peer]?.connected;
      return {
        readAtMs,
        start: log.start,
        end: log.end,
        cursors,
        replicator: copied && (await readReplicator(log, cache, copied, isStopped)),
        oldestKept: await this.#readOldestKept(log, cache, retention, isCopied),
        firstCopy: isKept(retention) ? await this.#readFirstCopy(log, cache) : undefined,
        keys: cache.keys?.comparison(),
      };
    });
  }

  async #readCursor(log: Log, partition: PartitionStats, group: string, readAtMs: number): Promise<KnownCursor> {
    const { cursors } = this.cacheOf(log.name);
    const { consumed = log.start, hasHoles } = log.cursors.get(group) ?? {};
    const { consumers = [], msgBacklog = 0 } = partition.subscriptions[group] ?? {};
    const before = cursors.get(group);
    const nowMs = performance.now();
    const isMoving = consumers.length > 0 && partition.publishers.length > 0;
    const unmoved = before && sameJson(before.position.consumed, consumed) ? before : undefined;
    if (before && !unmoved && isMoving && nowMs - before.read.atMs < MOVING_KEEP_MS)
      return { ...before, isCurrent: false };

    const mayHaveNext = unmoved?.position.next === "none" && !sameJson(unmoved.read.end, log.end);
    const kept = mayHaveNext ? undefined : unmoved;
    const position = kept?.position ?? (await unlessOpaque(describePosition(log, consumed, { isMoving })));
    const cursor: KnownCursor = {
      position: position ?? { consumed },
      read: kept?.read ?? { atMs: nowMs, end: log.end },
      sinceMs: unmoved?.sinceMs ?? nowMs,
      untilMs: readAtMs,
      isCurrent: true,
    };
    if (hasHoles && unmoved && nowMs - unmoved.sinceMs >= BLOCKED_AFTER_MS) {
      const isFresh = unmoved.countedAtMs !== undefined && nowMs - unmoved.countedAtMs < BACKLOG_KEEP_MS;
      cursor.countedAtMs = isFresh ? unmoved.countedAtMs : nowMs;
      cursor.backlog = isFresh
        ? unmoved.backlog
        : { entries: msgBacklog, records: await countBacklog(this.#admin.client, log.name, group) };
    }
    cursors.set(group, cursor);
    return cursor;
  }

  async #readOldestKept(
    log: Log,
    cache: PartitionCache,
    retention: RetentionRules,
    isCopied: (id: EntryId) => boolean,
  ): Promise<PartitionLog["oldestKept"]> {
    if (!isKept(retention)) return undefined;
    const basis = [log.start, log.compactedLedger, log.size > 0, retention];
    const nowMs = performance.now();
    let { oldest } = cache;
    if (!oldest || !sameJson(oldest.basis, basis) || nowMs - oldest.atMs >= OLDEST_KEEP_MS) {
      // The oldest entries may be in slow storage, and a failure to read them must not fail the topic's observation.
      const id = await this.#findOldestKept(log, retention).catch(() => cache.oldest?.id);
      oldest = { id, basis, atMs: nowMs, copiedSinceMs: sameJson(id, oldest?.id) ? oldest?.copiedSinceMs : undefined };
      cache.oldest = oldest;
    }
    if (!oldest.id || !isCopied(oldest.id)) return undefined;
    oldest.copiedSinceMs ??= performance.now();
    return { id: oldest.id, sinceMs: oldest.copiedSinceMs };
  }

  async #findOldestKept(log: Log, { retentionMs = 0, compacted }: RetentionRules): Promise<EntryId | undefined> {
    if (log.compactedLedger !== undefined) return this.#firstPublishedFrom(log, 1);
    const keepsAll = compacted || retentionMs >= FOREVER_MS;
    const from = keepsAll
      ? log.start
      : await this.#firstPublishedFrom(log, Date.now() - retentionMs + EXPIRY_MARGIN_MS);
    const found = from && (await log.find(log.indexOf(from) ?? log.size, MOST_LOOKED_AT, ({ isRecord }) => isRecord));
    return typeof found === "object" ? found.id : undefined;
  }

  /** The first entry published at or after `timeMs`. The broker looks among the compacted records first. */
  async #firstPublishedFrom(log: Log, timeMs: number): Promise<EntryId | undefined> {
    const found = await this.#admin.client.find(topicPath(log.name, `/messageid/${timeMs}`), messageIdSchema);
    return found ? [found.ledgerId, found.entryId] : undefined;
  }

  async #readFirstCopy(log: Log, cache: PartitionCache): Promise<PartitionLog["firstCopy"]> {
    const known = cache.firstCopy;
    const isFresh = known?.origin !== undefined || performance.now() - (known?.atMs ?? 0) < OLDEST_KEEP_MS;
    if (known && isFresh && sameJson(known.start, log.start)) return known.origin;
    const origin = await this.#findFirstCopy(log).catch(() => undefined);
    if (origin !== "none") cache.firstCopy = { origin, start: log.start, atMs: performance.now() };
    return origin;
  }

  async #findFirstCopy(log: Log): Promise<PartitionLog["firstCopy"]> {
    // Each cluster compacts in its own time, so this one may have dropped copies whose originals the peer still has.
    if (log.wasCompacted) return undefined;
    const first = await log.find(0, MOST_LOOKED_AT, (it) => it.isRecord || it.origin !== undefined);
    return first === "none" ? first : first?.origin;
  }
}

/** Whether the topic reliably keeps records that every group has consumed. Under a size limit it does not. */
function isKept({ compacted, retentionMs = 0, isCapped }: RetentionRules): boolean {
  return compacted === true || (retentionMs > 0 && !isCapped);
}

/** The replicator's position. Only a stopped replicator can have stranded records, so only then are entries read. */
async function readReplicator(
  log: Log,
  cache: PartitionCache,
  consumed: EntryId,
  isStopped: boolean,
): Promise<LogPosition> {
  if (log.indexAfter(consumed) === log.size) return { consumed, next: "none" };
  if (!isStopped) return { consumed };
  const known = cache.replicator;
  if (known && known.next !== "none" && sameJson(known.consumed, consumed)) return known;
  const isWanted = ({ isRecord, origin }: LogEntry): boolean => isRecord && !origin;
  cache.replicator = (await unlessOpaque(describePosition(log, consumed, { isWanted }))) ?? { consumed };
  return cache.replicator;
}

function shown(
  { position, sinceMs, untilMs, isCurrent, backlog }: KnownCursor,
  aligned: ReturnType<PartitionCache["alignments"]["get"]>,
  log: Log,
  group: string,
  isCopied: (id: EntryId) => boolean,
): GroupCursor {
  const needed = typeof position.next === "object" ? position.next.id : position.consumed;
  const cursor = { position: { ...position, isCopied: isCopied(needed) }, sinceMs, untilMs, isCurrent, backlog };
  if (!aligned) return cursor;
  const { consumed, ...alignment } = aligned;
  return { ...cursor, alignment: { ...alignment, isCurrent: sameJson(consumed, log.cursors.get(group)?.consumed) } };
}
