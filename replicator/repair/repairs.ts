import pLimit from "p-limit";
import type { PartitionId, Span } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { Pipe } from "../../brokers/api/pipe/pipe.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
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

/** Repairs one pod's compacted partitions on the flow's target, whenever they may differ from the source's. */
export class Repairs {
  readonly #run: Run;
  readonly #io: RepairsIo;
  readonly #partitions = new Map<PartitionId, PartitionRepair>();
  readonly #topics = new Map<string, { sides: Sides; atStart?: Promise<BothBounds | undefined> }>();
  readonly #startedMs = performance.now();

  constructor(run: Run, io: RepairsIo) {
    this.#run = run;
    this.#io = io;
  }

  /** Call before the copy runs. `resumed` is its checkpoint, if it has one. */
  watch(topic: FlowTopic, id: PartitionId, copy: PartitionCopy, resumed: PartitionProgress | undefined): void {
    const { repairer } = copy;
    if (topic.deleteRetentionMs === undefined) return;
    const watched = this.#topics.get(topic.name) ?? { sides: this.#sidesOf(topic) };
    this.#topics.set(topic.name, watched);
    const mayTrustGaps = !resumed && (!topic.earlier || topic.drainedAtMs !== undefined);
    if (mayTrustGaps) watched.atStart ??= boundsOf(watched.sides, topic);
    const repair = new PartitionRepair(
      {
        run: this.#run,
        id,
        topic,
        copy,
        repairer,
        sides: watched.sides,
        onlyOnTarget: () => [...this.#io.unreplicated(id), ...(this.#io.undiverted()[id] ?? [])],
        areHarmless: async (to) => mayTrustGaps && this.#areHarmless(topic, id, to, await watched.atStart),
      },
      resumed,
    );
    this.#partitions.set(id, repair);
    copy.watch(async (chunk) => {
      await watched.atStart;
      await repair.see(chunk);
    });
  }

  report(id: PartitionId): Pick<PartitionProgress, "repair" | "repaired"> | undefined {
    return this.#partitions.get(id)?.report();
  }

  async run(): Promise<void> {
    const run = this.#run;
    const fewAtOnce = pLimit(COMPARISONS_AT_ONCE);
    const underWay = new Map<PartitionId, Promise<unknown>>();
    while (this.#partitions.size > 0 && !run.stopped()) {
      const pending = [...this.#partitions].filter(([id, repair]) => !underWay.has(id) && repair.isPending());
      for (const [id, repair] of this.#mayBegin(pending)) {
        const step = (): Promise<unknown> => fewAtOnce(async () => run.stopped() || repair.step());
        const ended = run.troubles.retrying(`repair ${id}`, "target", run, step).then(() => underWay.delete(id));
        underWay.set(id, ended);
      }
      await run.wait(POLL_MS);
    }
    await Promise.all(underWay.values());
  }

  /** A repair lets the cleaner remove its key's stranded value, so a partition waits until that value is diverted. */
  #mayBegin(pending: [PartitionId, PartitionRepair][]): [PartitionId, PartitionRepair][] {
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
  #areHarmless(topic: FlowTopic, id: PartitionId, to: number, atStart: BothBounds | undefined): boolean {
    const [source, target] = [atStart?.source[id], atStart?.target[id]];
    if (!source || !target || to > source.end) return false;
    const { deleteRetentionMs = 0, drainedAtMs } = topic;
    if (drainedAtMs !== undefined)
      return Math.abs(Date.now() - drainedAtMs) < Math.min(deleteRetentionMs - CLOCK_SLACK_MS, RECENT_DRAIN_MS);
    const wasEmpty = target.end <= (this.#run.record.flow.targetStartOffsets[id] ?? 0);
    return wasEmpty && performance.now() - this.#startedMs < deleteRetentionMs;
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
