import { mapValues, unique } from "../../../common/collections.ts";
import { digest } from "../../../common/json.ts";
import { memoize } from "../../../common/memoize.ts";
import type { PartitionId } from "../../api/model/offsets.ts";
import type { Committed } from "../../api/pipe/source.ts";
import type { Commits } from "../admin/groups/commits.ts";

/** What one round of position syncing knows of a group. */
export interface GroupRound {
  /**
   * The group's source positions: `released` are the last whose records have all been copied, and `latest` are the
   * newest that were read.
   */
  released: Commits;
  latest: Commits;
  /** The group's positions on the standby, as read in this round. */
  standby: Commits;
  /** Whether this pod copies the partition. */
  isOwn(id: PartitionId): boolean;
  /** Whether the partition was read in full, so that a position which `latest` lacks is absent and not just unknown. */
  isComplete(id: PartitionId): boolean;
  /** The partition's oldest offset on the standby. */
  logStart(id: PartitionId): number;
  /** The offset of the first record on the standby that a group at this source offset has not read. */
  firstUnread(id: PartitionId, offset: number): Promise<number>;
  /**
   * Whether a standby position that someone has moved forward may stay. False if no application can have read the
   * standby, since such a position would then skip records.
   */
  mayAdvance: boolean;
  /** Set while the standby's logs may have lost copies. The offset maps would then put a position past their ends. */
  isStandbyInDoubt: boolean;
}

/** The source positions that the standby's were derived from, by partition. Null means that the group had none. */
type Basis = Record<PartitionId, number | null>;

const digestOf = memoize((basis: Basis): string => {
  const positions = Object.entries(basis).filter(([, offset]) => offset !== null);
  return digest(positions.map(String).sort(), 8);
});

/**
 * Works out one group's positions on the standby, and remembers which source positions they came from.
 *
 * Invariants:
 * - A position that this class sets is never past a record that the group has not read, nor below the log's start.
 * - A position moves back as soon as the source's does, and moves forward only to a released one.
 * - A position that someone moved forward on the standby stays only while the round allows that (`mayAdvance`), and
 *   the source's position has not changed.
 */
export class GroupSync {
  /** Undefined until this pod has set the group's positions. */
  #basis: Basis | undefined;
  /** The digest of the basis that the previous pod journalled. It shows whether the group has moved since. */
  readonly #inherited: string | undefined;
  #lastSet: Commits = {};

  constructor(inherited?: string) {
    this.#inherited = inherited;
  }

  /** The digest to journal for the next pod. Empty if the group's positions have never been set. */
  driverState(): string {
    return this.#basis ? digestOf(this.#basis) : (this.#inherited ?? "");
  }

  /** Whether the group has no position left on the source, and its positions on the standby have been rewound. */
  isGone(): boolean {
    return this.#basis !== undefined && Object.values(this.#basis).every((offset) => offset === null);
  }

  /** Calls `commit` with the positions that the standby should have, leaving out those that may stay advanced there. */
  async sync(round: GroupRound, commit: (wanted: Commits) => Promise<void>): Promise<void> {
    const { latest, standby } = round;
    const ids = unique([latest, standby, this.#lastSet].flatMap(Object.keys)).filter(round.isOwn);
    const known = ids.filter((id) => latest[id] !== undefined || round.isComplete(id));
    const sources = Object.fromEntries(known.map((id) => [id, sourcePosition(round, id)]));
    const basis = mapValues(sources, (position) => position?.offset ?? null);
    const before = this.#basis ?? this.#inheritedBasis(basis);

    const wanted: Commits = {};
    for (const id of ids) {
      // No pod has seen the group with a position here on the source, so the standby's position is its own.
      const isStandbysOwn = basis[id] === null && !(id in before) && this.#inherited === undefined;
      const keepsAdvance = round.mayAdvance && (before[id] === basis[id] || isStandbysOwn);
      const position = id in basis ? await fromSource(round, id, sources[id], keepsAdvance) : this.#restored(round, id);
      if (position) wanted[id] = round.isStandbyInDoubt ? noFurther(round, id, position) : position;
    }
    await commit(wanted);
    this.#lastSet = { ...this.#lastSet, ...wanted };
    if (known.length > 0 || ids.length === 0) this.#basis = { ...before, ...basis };
  }

  /** The previous pod's basis is known only if the group has not moved since, which its digest shows. */
  #inheritedBasis(current: Basis): Basis {
    return digestOf(current) === this.#inherited ? current : {};
  }

  /**
   * While the source's position is unknown, the standby's changes only if it has expired or is below the log's start.
   * It is still wanted as it is, so that it is committed again now and then, and outlasts a long outage.
   */
  #restored({ standby, logStart }: GroupRound, id: PartitionId): Committed | undefined {
    const last = standby[id] ?? this.#lastSet[id];
    return last && { ...last, offset: Math.max(last.offset, logStart(id)) };
  }
}

/** An unclean election takes the standby's positions back along with its logs, and they must stay there. */
function noFurther({ standby, logStart }: GroupRound, id: PartitionId, position: Committed): Committed {
  const most = Math.max(standby[id]?.offset ?? 0, logStart(id));
  return position.offset <= most ? position : { offset: most, metadata: standby[id]?.metadata ?? null };
}

/** The source position to translate. Moving back is safe at once, while moving forward waits to be released. */
function sourcePosition({ released, latest }: GroupRound, id: PartitionId): Committed | undefined {
  const [earlier, newest] = [released[id], latest[id]];
  return earlier && newest && earlier.offset <= newest.offset ? earlier : newest;
}

/** The position that the standby should have, or undefined to leave the standby's as it is. */
async function fromSource(
  round: GroupRound,
  id: PartitionId,
  source: Committed | undefined,
  keepsAdvance: boolean,
): Promise<Committed | undefined> {
  const current = round.standby[id];
  if (!source && !current) return undefined;
  const isReleased = round.released[id] !== undefined;
  const logStart = round.logStart(id);
  const firstUnread = source ? await round.firstUnread(id, source.offset) : logStart;
  // Until this pod has released a position, the standby's may be the last that an earlier pod released. It may only
  // move back.
  const safe = isReleased ? firstUnread : Math.min(firstUnread, current?.offset ?? logStart);
  // A consumer whose position is below the oldest record would reset it, perhaps to the end.
  const offset = Math.max(safe, logStart);
  if (keepsAdvance && current && current.offset > offset) return undefined;
  if (source && isReleased) return { offset, metadata: source.metadata };
  return offset === current?.offset ? current : { offset, metadata: null };
}
