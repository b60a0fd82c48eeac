import type { Position, StandbyState, Writing } from "../../../brokers/api/copying.ts";
import { type Offsets, type Span, spansFrom } from "../../../brokers/api/offsets.ts";
import { type Gap, lastPassed, type Mark, resolveGap, watchGap } from "../../../brokers/narad/copy/marks.ts";
import type { Cursor } from "../../../pod-contract/progress.ts";
import { type Cluster, PARTITIONS } from "./cluster.ts";
import type { Partition, Stored } from "./partition.ts";
import type { BrokerKind } from "./world.ts";

/** One partition of a flow. `cursor` and `standby` are replaced and never changed, as snapshots share them. */
export interface Lane {
  from: Partition;
  into: Partition;
  cursor: Cursor;
  standby: StandbyState;
  writing: Omit<Writing, "from" | "memo">;
}

/** Keeps the standby's position in step: by Narad's own marks on a queue, and by the records' identities on a log. */
export class Follower {
  readonly #kind: BrokerKind;
  readonly #source: Cluster;
  readonly #target: Cluster;
  readonly #lanes: Lane[];
  #marks: Mark[] = [];
  #copiedBefore: Offsets = {};

  constructor(kind: BrokerKind, source: Cluster, target: Cluster, lanes: Lane[]) {
    this.#kind = kind;
    this.#source = source;
    this.#target = target;
    this.#lanes = lanes;
    if (kind === "queue")
      for (const lane of lanes) lane.standby = { memo: { acked: lane.cursor.next, keepBelow: 0 }, ...lane.standby };
  }

  /** Tells copies from what someone else wrote to the target. */
  survey(copied: Offsets): void {
    if (this.#kind === "queue") {
      const ends = (on: Cluster): number[] => PARTITIONS.map((id) => on.partition(id)?.bounds.end ?? 0);
      const before = PARTITIONS.map((id) => this.#copiedBefore[id] ?? 0);
      this.#marks.push({ copied: before, target: ends(this.#target), source: ends(this.#source) });
      this.#copiedBefore = copied;
    }
    for (const lane of this.#lanes) {
      const { records, bounds } = lane.into;
      const isQueue = this.#kind === "queue";
      let foreign = lane.standby.foreign.filter(({ to }) => isQueue || to > bounds.oldest);
      for (let offset = Math.max(lane.standby.checked, isQueue ? 0 : bounds.oldest); offset < bounds.end; offset++) {
        if (offset >= bounds.oldest && this.#isCopy(lane, records[offset] as Stored)) continue;
        const joined = foreign.at(-1)?.to === offset ? foreign.pop() : undefined;
        foreign = [...foreign, { from: joined?.from ?? offset, to: offset + 1 }];
      }
      lane.standby = { ...lane.standby, checked: bounds.end, foreign };
    }
  }

  position(cut: Offsets, onMoved: (partition: Partition, from: number) => void): Position {
    const limits = this.#kind === "queue" ? this.#ackLimits(cut) : this.#lanes.map(({ from }) => from.position);
    return {
      // Not async, or it would swallow what a checker throws.
      apply: (keep) => {
        for (const [index, lane] of this.#lanes.entries()) {
          const { into, standby } = lane;
          const spared = [...(keep[into.id] ?? []), ...standby.foreign];
          const [from, limit = 0] = [into.position, limits[index]];
          into.position = this.#kind === "queue" ? acked(lane, limit, spared) : translated(lane, limit, spared);
          if (into.position !== from) onMoved(into, from);
        }
        return Promise.resolve(true);
      },
    };
  }

  release(claimed: Offsets): void {
    for (const lane of this.#lanes.filter(({ standby }) => standby.foreign.length > 0))
      lane.standby = { ...lane.standby, foreign: spansFrom(lane.standby.foreign, claimed[lane.into.id] ?? 0) };
  }

  /** A queue has no headers, so only content tells. */
  #isCopy({ from, writing }: Lane, { id, writer, part }: Stored): boolean {
    return this.#kind === "queue" ? from.lastOffsetOf(id) >= 0 : writer === writing.writer && part === undefined;
  }

  #ackLimits(cut: Offsets): number[] {
    const marks = this.#marks;
    const frontier = PARTITIONS.map((id) => this.#source.partition(id)?.head ?? 0);
    const passed = lastPassed(marks, frontier);
    this.#marks = marks.slice(Math.max(0, passed));
    return this.#lanes.map((lane) => {
      const { from, standby } = lane;
      const index = PARTITIONS.indexOf(from.id);
      const { gap, gone } = watchGap(standby.memo as Gap, { ...from.bounds, frontier: from.head, corrupt: 0 });
      lane.standby = { ...standby, memo: resolveGap(gap, marks, index), expired: standby.expired + gone };
      return Math.max(marks[passed]?.target[index] ?? 0, cut[from.id] ?? 0);
    });
  }
}

/** Acking stops at the first record that is kept. */
function acked({ into, standby }: Lane, limit: number, spared: Span[]): number {
  const gap = standby.memo as Gap;
  const { head } = into;
  if (gap.unresolved !== undefined || head < gap.keepBelow) return into.position;
  const stop = Math.min(limit, standby.checked, ...spared.filter(({ to }) => to > head).map(({ from }) => from));
  return stop > head ? stop : into.position;
}

/** The lowest offset on the target of any record that the group has not read on the source. */
function translated({ from, into, standby }: Lane, read: number, spared: Span[]): number {
  const stop = Math.min(standby.checked, ...spared.map((span) => span.from));
  let offset = into.bounds.oldest;
  while (offset < stop && from.lastOffsetOf((into.records[offset] as Stored).id) < read) offset++;
  return offset;
}
