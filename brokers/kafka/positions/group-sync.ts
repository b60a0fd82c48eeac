import { mapValues, unique } from "../../../common/collections.ts";
import { digest } from "../../../common/json.ts";
import type { Committed } from "../../api/copying.ts";
import type { PartitionId } from "../../api/offsets.ts";
import type { Commits } from "../admin/groups/commits.ts";

/** What one round knows of a group. */
export interface GroupRound {
  /** On the source: the last positions that were released, and the newest that were read. */
  released: Commits;
  latest: Commits;
  standby: Commits;
  /** Whether this pod copies the partition. */
  isOwn(id: PartitionId): boolean;
  /** Whether a partition that `latest` lacks has no position on the source, as opposed to an unknown one. */
  isComplete(id: PartitionId): boolean;
  logStart(id: PartitionId): number;
  /** The first record on the standby that a group at this source offset has not read. */
  firstUnread(id: PartitionId, offset: number): Promise<number>;
  /** False where no application can have read the standby, so that an advance there is a mistake. */
  mayAdvance: boolean;
}

/** By partition, a source offset, or null where the group has none. */
type Basis = Record<PartitionId, number | null>;

function digestOf(basis: Basis): string {
  const positions = Object.entries(basis).filter(([, offset]) => offset !== null);
  return digest(positions.map(String).sort(), 8);
}

/** Works out one group's positions on the standby, and remembers which source positions they came from. */
export class GroupSync {
  /** Undefined until this pod has set the group's positions. */
  #basis: Basis | undefined;
  /** The digest of an earlier pod's basis. */
  readonly #inherited: string | undefined;
  #lastSet: Commits = {};

  constructor(inherited?: string) {
    this.#inherited = inherited;
  }

  /** For the next pod. */
  driverState(): string {
    return this.#basis ? digestOf(this.#basis) : (this.#inherited ?? "");
  }

  /** Whether it has no position left on the source, and the standby's have been taken back. */
  isGone(): boolean {
    return this.#basis !== undefined && Object.values(this.#basis).every((offset) => offset === null);
  }

  /** Hands `commit` the positions that the standby should have, leaving out those that someone has advanced there. */
  async sync(round: GroupRound, commit: (wanted: Commits) => Promise<void>): Promise<void> {
    const { latest, standby } = round;
    const ids = unique([latest, standby, this.#lastSet].flatMap(Object.keys)).filter(round.isOwn);
    const known = ids.filter((id) => latest[id] !== undefined || round.isComplete(id));
    const sources = Object.fromEntries(known.map((id) => [id, sourcePosition(round, id)]));
    const basis = mapValues(sources, (position) => position?.offset ?? null);
    const before = this.#basis ?? (digestOf(basis) === this.#inherited ? basis : {});

    const wanted: Commits = {};
    for (const id of ids) {
      // The source never had this position, as far as any pod has seen, so it is the standby's own.
      const isStandbysOwn = basis[id] === null && !(id in before) && this.#inherited === undefined;
      const keepsAdvance = round.mayAdvance && (before[id] === basis[id] || isStandbysOwn);
      const position = id in basis ? await fromSource(round, id, sources[id], keepsAdvance) : this.#restored(round, id);
      if (position) wanted[id] = position;
    }
    await commit(wanted);
    this.#lastSet = { ...this.#lastSet, ...wanted };
    if (known.length > 0 || ids.length === 0) this.#basis = { ...before, ...basis };
  }

  /** While the source's position is unknown, the standby's is only put back if it has expired. */
  #restored({ standby, logStart }: GroupRound, id: PartitionId): Committed | undefined {
    const last = standby[id] ?? this.#lastSet[id];
    if (!last || (standby[id] && last.offset >= logStart(id))) return undefined;
    return { ...last, offset: Math.max(last.offset, logStart(id)) };
  }
}

/** Going back is safe at once. Going forward waits to be released. */
function sourcePosition({ released, latest }: GroupRound, id: PartitionId): Committed | undefined {
  const [earlier, newest] = [released[id], latest[id]];
  return earlier && newest && earlier.offset <= newest.offset ? earlier : newest;
}

/** Undefined for a position that stays as someone has advanced it. */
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
  // Until a position is released, the standby's may be the last that an earlier pod released. It can only go back.
  const safe = isReleased ? firstUnread : Math.min(firstUnread, current?.offset ?? logStart);
  // Below the oldest record, a consumer would reset, perhaps to the end.
  const offset = Math.max(safe, logStart);
  if (keepsAdvance && current && current.offset > offset) return undefined;
  if (source && isReleased) return { offset, metadata: source.metadata };
  return offset === current?.offset ? current : { offset, metadata: null };
}
