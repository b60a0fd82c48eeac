import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { getOrCreate, unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import type { Address, Bounds } from "../../broker.ts";
import type { Consumed, Follower, FollowerStart, Position, Source, StandbyState } from "../../copying.ts";
import { BrokerError } from "../../errors.ts";
import { type Offsets, type PartitionId, type Span, spansFrom } from "../../offsets.ts";
import { type Commits, commit, findCoordinator } from "../admin/groups.ts";
import type { KafkaClient } from "../wire/client.ts";
import { isKafkaError } from "../wire/errors.ts";
import type { Lane } from "./lane.ts";
import { locate } from "./locate.ts";
import { inverted } from "./offset-map.ts";
import { segmentsIn } from "./place.ts";
import { surveyLanes } from "./survey.ts";

/** A broker forgets the offsets of a group that has neither members nor commits. */
const RECOMMIT_MS = 60_000;
/** Every group is committed once more within the write pause. */
const COMMITS_AT_ONCE = 128;
const GROUP_IS_LIVE = ["UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION", "REBALANCE_IN_PROGRESS", "STALE_MEMBER_EPOCH"];

export interface FollowerIo {
  client: KafkaClient;
  source: Source;
  lanes: ReadonlyMap<PartitionId, Lane>;
}

interface Followed {
  coordinator?: Address | undefined;
  committed?: { commits: Commits; atMs: number };
  /** By partition, what the brokers last told of an offset that the map was unsure of. */
  located: Map<PartitionId, { source: number; target: number }>;
}

/** Commits each group's position on the standby, translated through the offset maps. */
export class KafkaFollower implements Follower {
  readonly #io: FollowerIo;
  readonly #groups = new Map<string, Followed>();
  readonly #fewSearches = pLimit(4);
  #bounds: Record<PartitionId, Bounds> = {};

  constructor(io: FollowerIo, start: FollowerStart) {
    this.#io = io;
    for (const [id, { place }] of io.lanes) place.foreign = start.partitions[id]?.standby.foreign ?? [];
  }

  async survey(): Promise<boolean> {
    this.#bounds = await surveyLanes(this.#io.client, this.#io.lanes);
    return false;
  }

  /** Translated only when applied, since by then every record before it has been copied. */
  position(consumed: Consumed | undefined): Position {
    const groups = consumed?.groups;
    return {
      apply: async (keep, final) => {
        if (!groups) return true;
        for (const name of this.#groups.keys()) if (!groups.has(name)) this.#groups.delete(name);
        for (const [id, { place }] of this.#io.lanes)
          place.map.pins = unique([...groups.values()].flatMap((commits) => commits[id]?.offset ?? []));
        await allOf(pLimit(COMMITS_AT_ONCE), groups, ([name, commits]) => this.#move(name, commits, keep, final));
        return true;
      },
    };
  }

  recovered(partition: PartitionId, memo: unknown): void {
    this.#io.lanes.get(partition)?.place.map.learn(inverted(segmentsIn(memo)));
  }

  behind(): number {
    return 0;
  }

  release(offsets: Offsets): void {
    for (const [id, { place }] of this.#io.lanes) place.foreign = spansFrom(place.foreign, offsets[id] ?? 0);
  }

  state(partition: PartitionId): StandbyState | undefined {
    const place = this.#io.lanes.get(partition)?.place;
    return place && { checked: place.tail, foreign: place.foreign, expired: 0 };
  }

  memo(): undefined {
    return undefined;
  }

  async #move(name: string, commits: Commits, keep: Record<PartitionId, Span[]>, final: boolean): Promise<void> {
    const { client, lanes } = this.#io;
    const group = getOrCreate(this.#groups, name, (): Followed => ({ located: new Map() }));
    const translated: Commits = {};
    for (const [id, { offset, metadata }] of Object.entries(commits)) {
      const lane = lanes.get(id);
      if (!lane) continue;
      // Records that exist only here are unread, wherever the group is on the other side.
      const unread = [...(keep[id] ?? []), ...lane.place.foreign].map(({ from }) => from);
      const target = Math.min(await this.#translate(group, lane, offset), ...unread);
      // Below the oldest record, a consumer would reset, perhaps to the end.
      translated[id] = { offset: Math.max(target, this.#bounds[id]?.oldest ?? 0), metadata };
    }
    const { commits: before, atMs = 0 } = group.committed ?? {};
    const standing = !final && sameJson(translated, before) && performance.now() - atMs < RECOMMIT_MS;
    if (standing || Object.keys(translated).length === 0) return;
    try {
      group.coordinator ??= await findCoordinator(client, name);
      await commit(client.session(group.coordinator), name, translated);
      group.committed = { commits: translated, atMs: performance.now() };
    } catch (error) {
      group.coordinator = undefined;
      if (!isKafkaError(error, ...GROUP_IS_LIVE)) throw error;
      const cure = "Stop them, or leave the group out of spec.groups.";
      throw new BrokerError(
        "refused",
        `Group ${name} has members on the standby, so its position is left alone. ${cure}`,
      );
    }
  }

  /** The lowest offset on the target of any record that the group has not read on the source. */
  async #translate(group: Followed, { place, logs }: Lane, source: number): Promise<number> {
    const { target, unsure } = place.map.lookUp(source);
    const known = Math.min(target, place.earlier?.tail ?? place.tail);
    if (unsure.length === 0) return known;
    let located = group.located.get(logs.into.id);
    if (located?.source !== source) {
      located = { source, target: Number.POSITIVE_INFINITY };
      for (const segment of unsure) {
        const found = await this.#fewSearches(() => locate(this.#io.source, logs.into, segment, source));
        if (found?.exact) place.map.split(segment, source, found.target);
        located.target = Math.min(located.target, found?.target ?? segment.target);
      }
      group.located.set(logs.into.id, located);
    }
    return Math.min(known, located.target);
  }
}
