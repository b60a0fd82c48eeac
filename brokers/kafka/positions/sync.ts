import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { getOrCreate, unique } from "../../../common/collections.ts";
import { coveredBy } from "../../../common/patterns.ts";
import type { Bounds } from "../../api/broker.ts";
import type {
  Consumed,
  GroupReading,
  Position,
  PositionSyncer,
  PositionSyncStart,
  Source,
  StandbyState,
} from "../../api/copying.ts";
import { BrokerError, hasCode } from "../../api/errors.ts";
import { type Offsets, type PartitionId, type Span, spansFrom, splitPartitionId } from "../../api/offsets.ts";
import { type Commits, isRefusedAsLive, topicsOf } from "../admin/groups.ts";
import type { KafkaClient } from "../client/client.ts";
import { whole } from "../client/offsets.ts";
import { inverted } from "../sink/offset-map.ts";
import type { PartitionWriter } from "../sink/partition-writer.ts";
import { segmentsIn } from "../sink/writer-state.ts";
import { type GroupRound, GroupSync } from "./group-sync.ts";
import { StandbyGroups } from "./standby-groups.ts";
import { surveyLanes } from "./survey.ts";
import { Translator } from "./translate.ts";

/** Renews the offsets of a group that has never had members on the standby. Any other's are put back once they expire. */
const RECOMMIT_MS = 60_000;
/** Every group is committed once more within the write pause. */
const COMMITS_AT_ONCE = 128;
/** The memo is written with every checkpoint. */
const MEMO_BYTES = 32 * 1024;

/** Each group that is followed, with a digest of the source positions that the standby's came from. */
const memoSchema = z.object({ groups: z.array(z.tuple([z.string(), z.string()])) });
type Memo = z.infer<typeof memoSchema>;

export interface PositionSyncerIo {
  client: KafkaClient;
  source: Source;
  lanes: ReadonlyMap<PartitionId, PartitionWriter>;
}

interface Followed {
  group: GroupSync;
  translator: Translator;
  committedAtMs?: number;
}

/** Commits each group's position on the standby, translated through the offset maps. */
export class KafkaPositionSyncer implements PositionSyncer {
  readonly #io: PositionSyncerIo;
  readonly #start: PositionSyncStart;
  readonly #standby: StandbyGroups;
  readonly #groups = new Map<string, Followed>();
  readonly #fewSearches = pLimit(4);
  #bounds: Record<PartitionId, Bounds> = {};
  #latest: GroupReading = { groups: new Map(), completeFor: [] };
  #released: GroupReading["groups"] = new Map();
  /** Whether it is known which of the standby's groups came from the source. */
  #knowsGroups: boolean;

  constructor(io: PositionSyncerIo, start: PositionSyncStart) {
    this.#io = io;
    this.#start = start;
    this.#standby = new StandbyGroups(io.client);
    for (const [id, { place }] of io.lanes) place.unreplicated = start.partitions[id]?.standby.unreplicated ?? [];
    const driverState = memoSchema.safeParse(start.driverState).data;
    this.#knowsGroups = driverState !== undefined;
    for (const [name, digest] of driverState?.groups ?? []) if (this.#isInLink(name)) this.#followed(name, digest);
  }

  async survey(): Promise<boolean> {
    this.#bounds = await surveyLanes(this.#io.client, this.#io.lanes);
    // Every group on a fenced standby is the application's, as after a move. On any other it may be someone's own.
    if (!this.#knowsGroups && this.#start.isStandbyFenced?.())
      for (const name of await this.#groupsOnStandby()) this.#followed(name);
    this.#knowsGroups = true;
    return false;
  }

  groups(): string[] {
    return [...this.#groups.keys()];
  }

  /** Translated only when applied, since by then every record before it has been copied. */
  position(consumed: Consumed | undefined): Position {
    const groups = consumed?.groups;
    if (groups) this.#latest = { groups, completeFor: topicsOf(consumed.bounds) };
    return {
      apply: async (keep, final) => {
        if (!groups) return true;
        this.#released = groups;
        for (const [id, { place }] of this.#io.lanes)
          place.map.pins = unique([...groups.values()].flatMap((commits) => commits[id]?.offset ?? []));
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
    this.#io.lanes.get(partition)?.place.map.learn(inverted(segmentsIn(driverState)));
  }

  behind(): number {
    return 0;
  }

  release(offsets: Offsets): void {
    for (const [id, { place }] of this.#io.lanes) place.unreplicated = spansFrom(place.unreplicated, offsets[id] ?? 0);
  }

  state(partition: PartitionId): StandbyState | undefined {
    const place = this.#io.lanes.get(partition)?.place;
    return place && { checked: place.tail, unreplicated: place.unreplicated, expired: 0 };
  }

  /** Without one, the next pod asks the standby for its groups. */
  driverState(): Memo | undefined {
    const groups = [...this.#groups].map(([name, { group }]): [string, string] => [name, group.driverState()]);
    return this.#knowsGroups && JSON.stringify(groups).length <= MEMO_BYTES ? { groups } : undefined;
  }

  #isInLink(group: string): boolean {
    return coveredBy(this.#start.groups ?? [], group);
  }

  #followed(name: string, digest?: string): Followed {
    return getOrCreate(this.#groups, name, () => ({
      group: new GroupSync(digest),
      translator: new Translator(this.#io.source, this.#fewSearches),
    }));
  }

  #ownTopics(): Set<string> {
    return new Set([...this.#io.lanes.keys()].map((id) => splitPartitionId(id).topic));
  }

  async #groupsOnStandby(): Promise<string[]> {
    const topics = this.#ownTopics();
    const names = (await this.#standby.names()).filter((name) => this.#isInLink(name));
    const { commits } = whole(await this.#standby.read(names, (topic) => topics.has(topic)));
    return [...commits].filter(([, own]) => Object.keys(own).length > 0).map(([name]) => name);
  }

  /** The standby's offsets are read every time, since they can expire or be changed there. */
  async #setPositions(keep: Record<PartitionId, Span[]>, final: boolean): Promise<void> {
    const { lanes } = this.#io;
    const isOwn = (id: PartitionId): boolean => lanes.has(id);
    for (const [name, commits] of this.#latest.groups) if (Object.keys(commits).some(isOwn)) this.#followed(name);
    const [topics, complete] = [this.#ownTopics(), new Set(this.#latest.completeFor)];
    const onStandby = await this.#standby.read(this.groups(), (topic) => topics.has(topic));
    await allOf(pLimit(COMMITS_AT_ONCE), onStandby.commits, async ([name, standby]) => {
      const followed = this.#followed(name);
      const round: GroupRound = {
        released: this.#released.get(name) ?? {},
        latest: this.#latest.groups.get(name) ?? {},
        standby,
        isOwn,
        isComplete: (id) => complete.has(splitPartitionId(id).topic),
        logStart: (id) => this.#bounds[id]?.oldest ?? 0,
        firstUnread: (id, offset) =>
          firstUnread(followed.translator, lanes.get(id) as PartitionWriter, offset, keep[id] ?? []),
        mayAdvance: !final && !this.#start.isStandbyFenced?.(),
      };
      await followed.group.follow(round, (wanted) => this.#commit(name, followed, wanted, standby, final));
      if (followed.group.isGone()) this.#groups.delete(name);
    });
    // Rights that are given group by group go with the group, or with its topics, perhaps while no pod was running.
    for (const [name, error] of onStandby.failures)
      if (hasCode(error, "forbidden") && !this.#latest.groups.has(name)) this.#groups.delete(name);
    whole(onStandby);
  }

  async #commit(name: string, followed: Followed, wanted: Commits, standby: Commits, final: boolean): Promise<void> {
    const renews = final || performance.now() - (followed.committedAtMs ?? -RECOMMIT_MS) >= RECOMMIT_MS;
    const differs = Object.entries(wanted).some(
      ([id, { offset, metadata }]) =>
        standby[id]?.offset !== offset || (standby[id].metadata ?? "") !== (metadata ?? ""),
    );
    if (Object.keys(wanted).length === 0 || !(renews || differs)) return;
    try {
      await this.#standby.commit(name, wanted);
      followed.committedAtMs = performance.now();
    } catch (error) {
      if (!isRefusedAsLive(error)) throw error;
      // A group that runs only on the standby is none of the link's business.
      if (!this.#latest.groups.has(name)) return;
      const cure = "Stop them, or leave the group out of spec.groups.";
      throw new BrokerError(
        "refused",
        `Group ${name} has members on the standby, so its position is left alone. ${cure}`,
      );
    }
  }
}

/** Records that exist only on the standby are unread, wherever the group is on the source. */
async function firstUnread(
  translator: Translator,
  lane: PartitionWriter,
  source: number,
  keep: Span[],
): Promise<number> {
  const onlyHere = [...keep, ...lane.place.unreplicated].map(({ from }) => from);
  return Math.min(await translator.translate(lane, source), ...onlyHere);
}
