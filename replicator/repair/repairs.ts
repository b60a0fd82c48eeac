import pLimit from "p-limit";
import type { PartitionId, Span } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { Pipe } from "../../brokers/api/pipe/pipe.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { HOUR_MS } from "../../common/duration.ts";
import type { FlowTopic } from "../../pod-contract/link-record.ts";
import type { PartitionProgress, Trouble } from "../../pod-contract/progress.ts";
import type { PartitionCopy } from "../copy/copy.ts";
import { topicRef } from "../copy/writers.ts";
import type { Run } from "../run/run.ts";
import { PartitionRepair } from "./partition.ts";

const POLL_MS = 250;
/** Each comparison keeps a table of keys in memory. */
const COMPARISONS_AT_ONCE = 2;
/** How far the clocks of the two regions' pods may differ. */
const CLOCK_SLACK_MS = 60_000;
/** After a drain longer ago than this, someone may have lowered `delete.retention.ms` and raised it again meanwhile. */
const RECENT_DRAIN_MS = 600_000;

export interface RepairsIo {
  brokers: Record<Trouble["side"], Pipe>;
  /** The stranded ranges that the journal does not yet show as diverted. */
  undiverted(): Record<PartitionId, Span[]>;
  /** The unreplicated writes on the target that are not listed as stranded yet. */
  unreplicated(partition: PartitionId): Span[];
}

type Sides = Record<Trouble["side"], Source>;
type BothBounds = Record<Trouble["side"], Record<PartitionId, Bounds>>;

interface WatchedTopic {
  sides: Sides;
  startedMs: number;
  atStart?: Promise<BothBounds | undefined>;
}

/** Repairs one pod's compacted partitions on the flow's target, whenever they may differ from the source's. */
export class Repairs {
  readonly #run: Run;
  readonly #io: RepairsIo;
  readonly #partitions = new Map<PartitionId, { run: Run; repair: PartitionRepair }>();
  readonly #topics = new WeakMap<FlowTopic, WatchedTopic>();

  constructor(run: Run, io: RepairsIo) {
    this.#run = run;
    this.#io = io;
  }

  /** Call before the copy runs. `run` is the copy's, and `resumed` is its checkpoint, if it has one. */
  watch(run: Run, topic: FlowTopic, id: PartitionId, copy: PartitionCopy, resumed?: PartitionProgress): void {
    const { repairer } = copy;
    if (topic.deleteRetentionMs === undefined) return;
    const watched = this.#topics.get(topic) ?? { sides: this.#sidesOf(topic), startedMs: performance.now() };
    this.#topics.set(topic, watched);
    const mayTrustGaps = !resumed && (!topic.earlier || topic.drainedAtMs !== undefined);
    if (mayTrustGaps) watched.atStart ??= boundsOf(watched.sides, topic);
    const repair = new PartitionRepair(
      {
        run,
        id,
        topic,
        copy,
        repairer,
        sides: watched.sides,
        onlyOnTarget: () => [...this.#io.unreplicated(id), ...(this.#io.undiverted()[id] ?? [])],
        areHarmless: async (to) =>
          mayTrustGaps && this.#areHarmless(topic, id, to, await watched.atStart, watched.startedMs),
      },
      resumed,
    );
    this.#partitions.set(id, { run, repair });
    if (this.#partitions.size === 1) run.bell.ring();
    copy.watch(async (chunk) => {
      await watched.atStart;
      await repair.see(chunk);
    });
  }

  forget(id: PartitionId): void {
    this.#partitions.delete(id);
  }

  report(id: PartitionId): Pick<PartitionProgress, "repair" | "repaired"> | undefined {
    return this.#partitions.get(id)?.repair.report();
  }

  async run(): Promise<void> {
    const fewAtOnce = pLimit(COMPARISONS_AT_ONCE);
    const underWay = new Map<PartitionId, Promise<unknown>>();
    while (!this.#run.stopped()) {
      const pending = [...this.#partitions].filter(([id, { repair }]) => !underWay.has(id) && repair.isPending());
      for (const [id, { run, repair }] of this.#mayBegin(pending)) {
        const step = (): Promise<unknown> => fewAtOnce(async () => run.stopped() || repair.step());
        const ended = run.troubles.retrying(`repair ${id}`, "target", run, step).then(() => underWay.delete(id));
        underWay.set(id, ended);
      }
      await this.#run.wait(this.#partitions.size > 0 ? POLL_MS : HOUR_MS);
    }
    await Promise.all(underWay.values());
  }

  /** A repair lets the cleaner remove its key's stranded value, so a partition waits until that value is diverted. */
  #mayBegin<T>(pending: [PartitionId, T][]): [PartitionId, T][] {
    // Asking what is undiverted merges every pod's progress, which is too costly to do at each poll.
    if (pending.length === 0 || this.#run.paused()) return [];
    const undiverted = this.#io.undiverted();
    return pending.filter(([id]) => !undiverted[id]);
  }

  /**
   * Whether the source's gaps below `to` hide no deletion that the target needs. A tombstone stays for
   * `delete.retention.ms` after the values before it have gone. So no tombstone is missing from what was written since
   * a recent drain, and a copy into an empty partition that takes less than that time cannot take a value and miss its
   * tombstone.
   */
  #areHarmless(
    topic: FlowTopic,
    id: PartitionId,
    to: number,
    atStart: BothBounds | undefined,
    startedMs: number,
  ): boolean {
    const [source, target] = [atStart?.source[id], atStart?.target[id]];
    if (!source || !target || to > source.end) return false;
    const { deleteRetentionMs = 0, drainedAtMs } = topic;
    if (drainedAtMs !== undefined)
      return Math.abs(Date.now() - drainedAtMs) < Math.min(deleteRetentionMs - CLOCK_SLACK_MS, RECENT_DRAIN_MS);
    const wasEmpty = target.end <= (this.#run.record.flow.targetStartOffsets[id] ?? 0);
    return wasEmpty && performance.now() - startedMs < deleteRetentionMs;
  }

  #sidesOf(topic: FlowTopic): Sides {
    const sourceOn = (side: Trouble["side"]): Source =>
      this.#io.brokers[side].source([topicRef(this.#run.record, topic, side)]);
    return { source: sourceOn("source"), target: sourceOn("target") };
  }
}

/** A topic's bounds on both sides. Undefined if a side cannot be read, which the flow reports. */
async function boundsOf(sides: Sides, { name }: FlowTopic): Promise<BothBounds | undefined> {
  return Promise.all([sides.source.bounds(name), sides.target.bounds(name)]).then(
    ([source, target]) => ({ source, target }),
    () => undefined,
  );
}
