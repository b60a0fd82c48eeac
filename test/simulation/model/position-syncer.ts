import { type Offsets, type Span, spansFrom } from "../../../brokers/api/model/offsets.ts";
import type { StandbyPosition, StandbyState } from "../../../brokers/api/pipe/position-sync.ts";
import type { Writing } from "../../../brokers/api/pipe/sink.ts";
import { type Gap, resolveGap, watchGap } from "../../../brokers/narad/positions/gaps.ts";
import { lastPassed, type OffsetSample } from "../../../brokers/narad/positions/offset-samples.ts";
import type { Cursor } from "../../../pod-contract/progress.ts";
import { type Cluster, PARTITIONS } from "./cluster.ts";
import type { Partition, Stored } from "./partition.ts";
import type { BrokerKind } from "./world.ts";

/** One partition of a flow. `cursor` and `standby` are replaced and never changed, as snapshots share them. */
export interface LinkedPartition {
  from: Partition;
  into: Partition;
  cursor: Cursor;
  standby: StandbyState;
  writing: Omit<Writing, "from" | "driverState">;
}

/** Keeps the standby's position in step: by Narad's own offset samples on a queue, and by the records' identities on a log. */
export class PositionSyncer {
  readonly #kind: BrokerKind;
  readonly #source: Cluster;
  readonly #target: Cluster;
  readonly #linked: LinkedPartition[];
  #samples: OffsetSample[] = [];
  #copiedBefore: Offsets = {};

  constructor(kind: BrokerKind, source: Cluster, target: Cluster, linked: LinkedPartition[]) {
    this.#kind = kind;
    this.#source = source;
    this.#target = target;
    this.#linked = linked;
    if (kind === "queue")
      for (const copy of linked)
        copy.standby = { driverState: { acked: copy.cursor.next, keepBelow: 0 }, ...copy.standby };
  }

  /** Tells copies from what someone else wrote to the target. */
  survey(copied: Offsets): void {
    if (this.#kind === "queue") {
      const ends = (on: Cluster): number[] => PARTITIONS.map((id) => on.partition(id)?.bounds.end ?? 0);
      const before = PARTITIONS.map((id) => this.#copiedBefore[id] ?? 0);
      this.#samples.push({ copied: before, target: ends(this.#target), source: ends(this.#source) });
      this.#copiedBefore = copied;
    }
    for (const copy of this.#linked) {
      const { records, bounds } = copy.into;
      const isQueue = this.#kind === "queue";
      let unreplicated = copy.standby.unreplicated.filter(({ to }) => isQueue || to > bounds.oldest);
      for (let offset = Math.max(copy.standby.checked, isQueue ? 0 : bounds.oldest); offset < bounds.end; offset++) {
        if (offset >= bounds.oldest && this.#isCopy(copy, records[offset] as Stored)) continue;
        const joined = unreplicated.at(-1)?.to === offset ? unreplicated.pop() : undefined;
        unreplicated = [...unreplicated, { from: joined?.from ?? offset, to: offset + 1 }];
      }
      copy.standby = { ...copy.standby, checked: bounds.end, unreplicated };
    }
  }

  position(targetStartOffsets: Offsets, onMoved: (partition: Partition, from: number) => void): StandbyPosition {
    const limits =
      this.#kind === "queue" ? this.#ackLimits(targetStartOffsets) : this.#linked.map(({ from }) => from.position);
    return {
      // Not async, or it would swallow what a checker throws.
      apply: (keep) => {
        for (const [index, copy] of this.#linked.entries()) {
          const { into, standby } = copy;
          const spared = [...(keep[into.id] ?? []), ...standby.unreplicated];
          const [from, limit = 0] = [into.position, limits[index]];
          into.position = this.#kind === "queue" ? acked(copy, limit, spared) : translated(copy, limit, spared);
          if (into.position !== from) onMoved(into, from);
        }
        return Promise.resolve(true);
      },
    };
  }

  release(strandedListedUpTo: Offsets): void {
    for (const copy of this.#linked.filter(({ standby }) => standby.unreplicated.length > 0))
      copy.standby = {
        ...copy.standby,
        unreplicated: spansFrom(copy.standby.unreplicated, strandedListedUpTo[copy.into.id] ?? 0),
      };
  }

  /** A queue has no headers, so only content tells. */
  #isCopy({ from, writing }: LinkedPartition, { id, writer, part }: Stored): boolean {
    return this.#kind === "queue" ? from.lastOffsetOf(id) >= 0 : writer === writing.writer && part === undefined;
  }

  #ackLimits(targetStartOffsets: Offsets): number[] {
    const samples = this.#samples;
    const frontier = PARTITIONS.map((id) => this.#source.partition(id)?.head ?? 0);
    const passed = lastPassed(samples, frontier);
    this.#samples = samples.slice(Math.max(0, passed));
    return this.#linked.map((copy) => {
      const { from, standby } = copy;
      const index = PARTITIONS.indexOf(from.id);
      const { gap, gone } = watchGap(standby.driverState as Gap, { ...from.bounds, frontier: from.head, corrupt: 0 });
      copy.standby = { ...standby, driverState: resolveGap(gap, samples, index), expired: standby.expired + gone };
      return Math.max(samples[passed]?.target[index] ?? 0, targetStartOffsets[from.id] ?? 0);
    });
  }
}

/** Acking stops at the first record that is kept. */
function acked({ into, standby }: LinkedPartition, limit: number, spared: Span[]): number {
  const gap = standby.driverState as Gap;
  const { head } = into;
  if (gap.unresolved !== undefined || head < gap.keepBelow) return into.position;
  const stop = Math.min(limit, standby.checked, ...spared.filter(({ to }) => to > head).map(({ from }) => from));
  return stop > head ? stop : into.position;
}

/** The lowest offset on the target of any record that the group has not read on the source. */
function translated({ from, into, standby }: LinkedPartition, read: number, spared: Span[]): number {
  const stop = Math.min(standby.checked, ...spared.map((span) => span.from));
  let offset = into.bounds.oldest;
  while (offset < stop && from.lastOffsetOf((into.records[offset] as Stored).id) < read) offset++;
  return offset;
}
