import type { Clock } from "../../../common/clock.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { Refusal } from "../refusal.ts";
import type { Ending } from "../storage/markers.ts";

const OFFSETS_RETENTION_MS = 7 * 86_400_000;
const MAX_METADATA_LENGTH = 4096;

export interface Position {
  topic: string;
  index: number;
  offset: number;
  metadata: string;
}

interface Commit extends Position {
  atMs: number;
  /** Stands for the commit's offset in `__consumer_offsets`, by which the later of two commits wins. */
  order: number;
}

export const positionKey = ({ topic, index }: Pick<Position, "topic" | "index">): string => `${topic}/${index}`;

/** A classic consumer group. Members join and leave at once, so it is never seen to rebalance. */
export class Group {
  /** By member id, the topics that the member subscribes to. */
  readonly members = new Map<string, string[]>();
  readonly commits = new Map<string, Commit>();
  /** By producer id, the commits of its open transaction. */
  readonly pending = new Map<bigint, Map<string, Commit>>();
  generation = 0;
  /** Undefined for a group that has only ever had commits. */
  membersChangedAtMs: number | undefined;

  isPending(position: Position): boolean {
    return [...this.pending.values()].some((commits) => commits.has(positionKey(position)));
  }
}

/** The member that commits. A tool that is no member has generation -1 and an empty id. */
export interface Committer {
  generation: number;
  memberId: string;
}

export const NO_MEMBER: Committer = { generation: -1, memberId: "" };

/** The state of the group coordinators. */
export class Groups {
  readonly byName = new Map<string, Group>();
  readonly #clock: Clock;
  #commits = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Returns the group's new generation. */
  join(name: string, memberId: string, topics: string[]): number {
    return this.#rebalance(name, (members) => members.set(memberId, topics));
  }

  leave(name: string, memberId: string): void {
    if (this.byName.get(name)?.members.has(memberId)) this.#rebalance(name, (members) => members.delete(memberId));
  }

  delete(name: string): void {
    if (this.byName.get(name)?.members.size) throw new Refusal("NON_EMPTY_GROUP");
    if (!this.byName.delete(name)) throw new Refusal("GROUP_ID_NOT_FOUND");
  }

  commit(name: string, { generation, memberId }: Committer, position: Position): void {
    const group = this.byName.get(name);
    if (generation >= 0 || group?.members.size) {
      if (!group?.members.has(memberId)) throw new Refusal("UNKNOWN_MEMBER_ID");
      if (generation !== group.generation) throw new Refusal("ILLEGAL_GENERATION");
    }
    const commit = this.#stamped(position);
    this.#named(name).commits.set(positionKey(position), commit);
  }

  /** A transaction may commit for a group that has members, without being one. */
  commitInTransaction(name: string, producerId: bigint, position: Position): void {
    const commit = this.#stamped(position);
    getOrCreate(this.#named(name).pending, producerId, () => new Map()).set(positionKey(position), commit);
  }

  endTransaction(producerId: bigint, ending: Ending): void {
    for (const { pending, commits } of this.byName.values()) {
      for (const [key, commit] of pending.get(producerId) ?? [])
        if (ending === "commit" && commit.order > (commits.get(key)?.order ?? 0)) commits.set(key, commit);
      pending.delete(producerId);
    }
  }

  forgetTopic(topic: string): void {
    for (const group of this.byName.values())
      for (const commits of [group.commits, ...group.pending.values()])
        for (const [key, commit] of commits) if (commit.topic === topic) commits.delete(key);
  }

  /** An empty group's offsets age from when it lost its members, and any other offset from its commit. */
  expire(): void {
    const nowMs = this.#clock.wallMs();
    for (const [name, group] of this.byName) {
      const { members, commits, pending } = group;
      const subscribed = [...members.values()].flat();
      for (const [key, commit] of commits) {
        const sinceMs = (members.size === 0 ? group.membersChangedAtMs : undefined) ?? commit.atMs;
        const isInUse = subscribed.includes(commit.topic) || group.isPending(commit);
        if (!isInUse && nowMs - sinceMs >= OFFSETS_RETENTION_MS) commits.delete(key);
      }
      if (members.size + commits.size + pending.size === 0) this.byName.delete(name);
    }
  }

  #named(name: string): Group {
    return getOrCreate(this.byName, name, () => new Group());
  }

  #rebalance(name: string, change: (members: Group["members"]) => void): number {
    const group = this.#named(name);
    change(group.members);
    group.membersChangedAtMs = this.#clock.wallMs();
    return ++group.generation;
  }

  #stamped(position: Position): Commit {
    if (position.metadata.length > MAX_METADATA_LENGTH) throw new Refusal("OFFSET_METADATA_TOO_LARGE");
    return { ...position, atMs: this.#clock.wallMs(), order: ++this.#commits };
  }
}
