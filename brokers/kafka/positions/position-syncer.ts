import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { coveredBy } from "../../../common/patterns.ts";
import { Rota } from "../../../common/rota.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import { type Offsets, type PartitionId, type Span, spansFrom, splitPartitionId } from "../../api/model/offsets.ts";
import type { Bounds } from "../../api/model/topics.ts";
import type {
  GroupSyncer,
  PositionSyncer,
  PositionSyncStart,
  StandbyPosition,
  SyncerState,
} from "../../api/pipe/position-sync.ts";
import type { Committed, Consumed, GroupReading, Source } from "../../api/pipe/source.ts";
import { type Commits, isRefusedAsLive, topicsOf } from "../admin/groups/commits.ts";
import type { KafkaClient } from "../client/client.ts";
import { orThrow } from "../client/offsets.ts";
import type { CopiedPartition } from "./copied-partition.ts";
import { type GroupRound, GroupSync } from "./group-sync.ts";
import { inverted, type Segment } from "./offset-map.ts";
import { OffsetTranslator } from "./offset-translator.ts";
import { StandbyGroups } from "./standby-groups.ts";

/**
 * How often unchanged positions are committed again, which keeps a group that has never had members on the standby
 * from expiring. Any other group's positions are restored once they have expired.
 */
const RECOMMIT_MS = 60_000;
/** High, because a planned move commits groups while writes are paused. */
const COMMITS_AT_ONCE = 128;
/**
 * A broker takes a connection's commits one by one. With more groups than this, a final round is quicker if it asks
 * which of them have members than if it finds out by committing them all.
 */
const ASK_FOR_MEMBERS_FROM = 100;
/** The driver state shares a journal entry with the checkpoints, so a larger one is left out. */
const MAX_DRIVER_STATE_BYTES = 96 * 1024;

/** Each synced group's name, with a digest of the source positions that the standby's came from. */
const driverStateSchema = z.object({ groups: z.array(z.tuple([z.string(), z.string()])) });
type SyncerDriverState = z.infer<typeof driverStateSchema>;

export interface PositionSyncerIo {
  client: KafkaClient;
  source: Source;
  partitions: ReadonlyMap<PartitionId, CopiedPartition>;
  /** Brings every partition's state up to date with the target, and resolves with the target's bounds. */
  survey(): Promise<Record<PartitionId, Bounds>>;
  /** The offset map within the driver state that a partition writer has journalled. */
  segmentsIn(driverState: unknown): Segment[];
}

interface SyncedGroup {
  group: GroupSync;
  translator: OffsetTranslator;
  committedAtMs?: number;
  /** The source positions from which the standby's were last set. */
  setFrom?: { released: Commits | undefined; latest: Commits | undefined } | undefined;
}

const topicsIn = memoize((bounds: Record<PartitionId, Bounds>) => topicsOf(bounds));

/**
 * Commits each group's position on the standby, translated through the offset maps. This class does the reading and
 * committing for all groups, and `GroupSync` decides each group's positions.
 */
export class KafkaPositionSyncer implements PositionSyncer, GroupSyncer {
  readonly #io: PositionSyncerIo;
  readonly #start: PositionSyncStart;
  readonly #standby: StandbyGroups;
  readonly #groups = new Map<string, SyncedGroup>();
  readonly #fewSearches = pLimit(4);
  readonly #rota = new Rota();
  readonly #ownTopics: Set<string>;
  #bounds: Record<PartitionId, Bounds> = {};
  /** The newest source positions that were read. `#released` are the newest whose records have all been copied. */
  #latest: GroupReading = { groups: new Map(), completeFor: [] };
  #released: GroupReading["groups"] = new Map();
  /** Whether it is known which of the standby's groups came from the source. */
  #knowsGroups: boolean;
  /**
   * Set from the start of a survey until one succeeds. Only a survey shows that the standby still has the copies that
   * the offset maps point to.
   */
  #isStandbyInDoubt = false;

  constructor(io: PositionSyncerIo, start: PositionSyncStart) {
    this.#io = io;
    this.#start = start;
    this.#standby = new StandbyGroups(io.client);
    this.#ownTopics = new Set([...io.partitions.keys()].map((id) => splitPartitionId(id).topic));
    for (const [id, { state }] of io.partitions) {
      const standby = start.partitions[id]?.standby;
      state.unreplicated = standby?.unreplicated ?? [];
      state.mark = standby?.mark;
    }
    const driverState = driverStateSchema.safeParse(start.driverState).data;
    this.#knowsGroups = driverState !== undefined;
    for (const [name, digest] of driverState?.groups ?? []) if (this.#isInLink(name)) this.#synced(name, digest);
  }

  async survey(): Promise<boolean> {
    this.#isStandbyInDoubt = true;
    this.#bounds = await this.#io.survey();
    this.#isStandbyInDoubt = false;
    // Every group on a fenced standby is the application's, as after a move. On an unfenced standby, a group may be
    // someone else's, and is left alone.
    if (!this.#knowsGroups && this.#start.isStandbyFenced?.())
      for (const name of await this.#groupsOnStandby()) this.#synced(name);
    this.#knowsGroups = true;
    return false;
  }

  groups(): string[] {
    return [...this.#groups.keys()];
  }

  /**
   * The positions are translated only when they are applied, since by then every record before them has been copied.
   */
  position(consumed: Consumed | undefined): StandbyPosition {
    const groups = consumed?.groups;
    if (groups) this.#latest = { groups, completeFor: topicsIn(consumed.bounds) };
    return {
      apply: async (keep, final) => {
        if (!groups) return true;
        if (groups !== this.#released) this.#keepExact(groups);
        this.#released = groups;
        await this.#setPositions(keep, final);
        return true;
      },
    };
  }

  keepSafe(keep: Record<PartitionId, Span[]>, reading?: GroupReading): Promise<void> {
    this.#latest = reading ?? this.#latest;
    return this.#setPositions(keep, false);
  }

  recovered(partition: PartitionId, driverState: unknown): void {
    this.#io.partitions.get(partition)?.state.map.learn(inverted(this.#io.segmentsIn(driverState)));
  }

  release(offsets: Offsets): void {
    for (const [id, { state }] of this.#io.partitions)
      if (state.unreplicated.length > 0) state.unreplicated = spansFrom(state.unreplicated, offsets[id] ?? 0);
  }

  state(partition: PartitionId): SyncerState | undefined {
    const state = this.#io.partitions.get(partition)?.state;
    return state && { checked: state.targetNext, mark: state.mark, unreplicated: state.unreplicated };
  }

  /** Undefined if the groups are unknown or too many. The next pod then asks the standby for its groups. */
  driverState(): SyncerDriverState | undefined {
    const groups = [...this.#groups].map(([name, { group }]): [string, string] => [name, group.driverState()]);
    return this.#knowsGroups && JSON.stringify(groups).length <= MAX_DRIVER_STATE_BYTES ? { groups } : undefined;
  }

  #isInLink(group: string): boolean {
    return coveredBy(this.#start.groups ?? [], group);
  }

  #synced(name: string, digest?: string): SyncedGroup {
    return getOrCreate(this.#groups, name, () => ({
      group: new GroupSync(digest),
      translator: new OffsetTranslator(this.#io.source, this.#fewSearches),
    }));
  }

  #forget(name: string): void {
    this.#groups.delete(name);
    this.#standby.forget(name);
  }

  /** Tells the offset maps where the groups are now, in the partitions of the groups that have moved. */
  #keepExact(groups: GroupReading["groups"]): void {
    const moved = [...groups, ...this.#released].filter(([name]) => groups.get(name) !== this.#released.get(name));
    const offsets = new Map(moved.flatMap(([, commits]) => Object.keys(commits)).map((id) => [id, new Set<number>()]));
    for (const commits of groups.values())
      for (const id in commits) offsets.get(id)?.add((commits[id] as Committed).offset);
    for (const [id, at] of offsets) {
      const map = this.#io.partitions.get(id)?.state.map;
      if (map) map.groupOffsets = [...at];
    }
  }

  async #groupsOnStandby(): Promise<string[]> {
    const topics = this.#ownTopics;
    const names = (await this.#standby.names()).filter((name) => this.#isInLink(name));
    const { commits } = orThrow(await this.#standby.read(names, (topic) => topics.has(topic)));
    return [...commits].filter(([, own]) => Object.keys(own).length > 0).map(([name]) => name);
  }

  /**
   * Sets the positions of the groups that have moved on the source. The others take turns, since their positions can
   * expire or be changed on the standby. A final round takes every group.
   */
  async #setPositions(keep: Record<PartitionId, Span[]>, final: boolean): Promise<void> {
    const { partitions } = this.#io;
    const isOwn = (id: PartitionId): boolean => partitions.has(id);
    for (const [name, commits] of this.#latest.groups)
      if (!this.#groups.has(name) && Object.keys(commits).some(isOwn)) this.#synced(name);
    const [topics, complete] = [this.#ownTopics, new Set(this.#latest.completeFor)];
    const hasTurn = this.#rota.next(this.#groups.size);
    const isDue = ([name, { setFrom }]: [string, SyncedGroup]): boolean =>
      !setFrom ||
      setFrom.released !== this.#released.get(name) ||
      setFrom.latest !== this.#latest.groups.get(name) ||
      hasTurn(name);
    const due = [...this.#groups].filter((group) => final || isDue(group));
    for (const [, synced] of due) synced.setFrom = undefined;
    const [onStandby, isCommitDue] = await Promise.all([
      this.#standby.read(
        due.map(([name]) => name),
        (topic) => topics.has(topic),
      ),
      this.#commitsDue(final),
    ]);
    await allOf(pLimit(COMMITS_AT_ONCE), onStandby.commits, async ([name, standby]) => {
      const synced = this.#synced(name);
      const from = { released: this.#released.get(name), latest: this.#latest.groups.get(name) };
      const round: GroupRound = {
        released: from.released ?? {},
        latest: from.latest ?? {},
        standby,
        isOwn,
        isComplete: (id) => complete.has(splitPartitionId(id).topic),
        // Before the first survey, 0 is a lower bound, and a position that is too low is raised in the next round.
        logStart: (id) => this.#bounds[id]?.oldest ?? 0,
        firstUnread: (id, offset) =>
          firstUnread(synced.translator, partitions.get(id) as CopiedPartition, offset, keep[id] ?? []),
        isStandbyInDoubt: this.#isStandbyInDoubt,
        mayAdvance: !final && !this.#start.isStandbyFenced?.(),
      };
      await synced.group.sync(round, async (wanted) => {
        const isCurrent = Object.entries(wanted).every(([id, position]) => isSamePosition(position, standby[id]));
        if (!isCurrent || isCommitDue(name)) await this.#commit(name, synced, wanted);
      });
      synced.setFrom = from;
      if (synced.group.isGone()) this.#forget(name);
    });
    // A grant on a single group is revoked when the group or its topics leave the link, perhaps while no pod was
    // running. Such a group is forgotten.
    for (const [name, error] of onStandby.failures)
      if (hasCode(error, "forbidden") && !this.#latest.groups.has(name)) this.#forget(name);
    orThrow(onStandby);
  }

  /**
   * Gives a test of whether a group is committed in this round although the standby has its positions already. A final
   * round must be refused by any group that has members there, and puts off the renewals that are barely due.
   */
  async #commitsDue(final: boolean): Promise<(name: string) => boolean> {
    const isOlderThan = (ms: number, name: string): boolean =>
      performance.now() - (this.#synced(name).committedAtMs ?? Number.NEGATIVE_INFINITY) >= ms;
    if (!final) return (name) => isOlderThan(RECOMMIT_MS, name);
    const isWorthAsking = this.#groups.size > ASK_FOR_MEMBERS_FROM;
    const empty = isWorthAsking ? await this.#standby.withoutMembers().catch(() => undefined) : undefined;
    return (name) => !empty?.has(name) || isOlderThan(2 * RECOMMIT_MS, name);
  }

  async #commit(name: string, synced: SyncedGroup, wanted: Commits): Promise<void> {
    if (Object.keys(wanted).length === 0) return;
    try {
      await this.#standby.commit(name, wanted);
      synced.committedAtMs = performance.now();
    } catch (error) {
      if (!isRefusedAsLive(error)) throw error;
      // A group that runs only on the standby is not the link's concern.
      if (!this.#latest.groups.has(name)) return;
      const cure = "Stop them, or leave the group out of spec.groups.";
      throw new BrokerError(
        "refused",
        `Group ${name} has members on the standby, so its position is left alone. ${cure}`,
      );
    }
  }
}

/** Kafka gives null metadata back as an empty string. */
function isSamePosition(wanted: Committed, actual: Committed | undefined): boolean {
  return actual?.offset === wanted.offset && (actual.metadata ?? "") === (wanted.metadata ?? "");
}

/** The first standby offset that a group has not read. Records that exist only on the standby count as unread. */
async function firstUnread(
  translator: OffsetTranslator,
  copied: CopiedPartition,
  source: number,
  keep: Span[],
): Promise<number> {
  const onlyHere = [...keep, ...copied.state.unreplicated].map(({ from }) => from);
  return Math.min(await translator.translate(copied, source), ...onlyHere);
}
