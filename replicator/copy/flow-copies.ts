import { type Offsets, type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { getOrCreate } from "../../common/collections.ts";
import { type Flow, type FlowTopic, partitionsOf, topicIdsOf } from "../../pod-contract/link-record.ts";
import type { PartitionProgress } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";
import type { Shard } from "../sharding.ts";
import { PartitionCopy } from "./copy.ts";
import { restoreStops, type StopReport } from "./restore-stops.ts";
import { startTopics } from "./start.ts";
import { flowWriting } from "./writers.ts";

/** The copying of one partition from the flow's source to its target. */
export interface FlowCopy {
  /** Shared by the topic's partitions, and stopped when the topic leaves the flow. */
  run: Run;
  copy: PartitionCopy;
  /** The checkpoint that `copy` began at. */
  first: PartitionProgress;
  /** Undefined unless the link is a restore. */
  stopReport: StopReport | undefined;
}

export interface FlowCopiesIo {
  source: Source;
  sink: Sink;
  repairs: {
    /** Is shown each copy before it runs. `resumed` is its checkpoint, if it has one. */
    watch(run: Run, topic: FlowTopic, id: PartitionId, copy: PartitionCopy, resumed?: PartitionProgress): void;
    forget(id: PartitionId): void;
  };
  /** Called once a topic that `open` had to leave out can be read. */
  onReadable(): void;
}

/** The copies of one pod's partitions. Topics join and leave while the others go on copying. */
export class FlowCopies {
  /** Lacks the partitions of a new topic that could not be read. */
  readonly partitions = new Map<PartitionId, FlowCopy>();
  /** In a restore, the source offsets past which nothing is copied. */
  readonly stops: Offsets = {};
  readonly #run: Run;
  readonly #io: FlowCopiesIo;
  readonly #topicRuns = new Map<string, Run>();
  readonly #running = new Set<Promise<void>>();
  /** Goes on trying the topics that the last `open` could not read. */
  #opening: Run | undefined;
  /** Undefined once a checkpoint has moved. */
  #checkpoints: Offsets | undefined;

  constructor(run: Run, io: FlowCopiesIo) {
    this.#run = run;
    this.#io = io;
  }

  /** The same object for as long as no checkpoint moves. */
  checkpoints(): Offsets {
    if (this.#checkpoints) return this.#checkpoints;
    this.#checkpoints = {};
    for (const [id, { copy }] of this.partitions) this.#checkpoints[id] = copy.next;
    return this.#checkpoints;
  }

  /** Works out where each partition without a copy begins and ends, and makes its copy. Returns those partitions. */
  async open({ topicIds, resumed }: Shard): Promise<PartitionId[]> {
    const { source, sink, repairs, onReadable } = this.#io;
    const { record } = this.#run;
    this.#opening?.stop();
    this.#opening = this.#run.part();
    this.#run.troubles.forgetStopped();
    const newOf = (topic: FlowTopic): PartitionId[] =>
      partitionsOf(topic).filter((id) => topicIds.get(id) === topicIdsOf(topic) && !this.partitions.has(id));
    const topics = record.flow.topics.filter((topic) => newOf(topic).length > 0);
    // The runs are made first, so that a topic which leaves while the others are read is stopped too.
    const runs = topics.map((topic) => getOrCreate(this.#topicRuns, topic.name, () => this.#run.part()));
    const unstarted = topics.filter((topic) => newOf(topic).some((id) => !resumed[id]));
    const starts = await startTopics(this.#opening, source, unstarted, onReadable);
    const { stops, reports } = await restoreStops(this.#run, source, topics.flatMap(newOf));
    Object.assign(this.stops, stops);

    const opened: PartitionId[] = [];
    for (const [index, topic] of topics.entries()) {
      const run = runs[index] as Run;
      for (const id of run.stopped() ? [] : newOf(topic)) {
        const first = resumed[id] ?? firstCheckpoint(record.flow, topic, id, starts[id]);
        if (!first) continue;
        const to = stops[id] ?? Number.POSITIVE_INFINITY;
        const writing = flowWriting(record, topic, id);
        const route = { source, sink, readSide: "source", partition: id, into: id, to, writing } as const;
        const copy = new PartitionCopy(run, { ...route, onAdvance: this.#noteChange }, first);
        repairs.watch(run, topic, id, copy, resumed[id]);
        this.partitions.set(id, { run, copy, first, stopReport: reports.get(id) });
        opened.push(id);
      }
    }
    this.#noteChange();
    return opened;
  }

  /** Runs each of these copies once `untilSafe` has resolved for it. */
  start(opened: PartitionId[], untilSafe: (id: PartitionId) => Promise<void>): void {
    for (const id of opened) {
      const copy = this.partitions.get(id)?.copy;
      const running: Promise<void> = untilSafe(id).then(async () => {
        await copy?.run();
        this.#running.delete(running);
      });
      this.#running.add(running);
    }
  }

  /** Stops copying these topics, and ends the waiting of every copy whose run has stopped. */
  stop(topics: readonly string[] = []): void {
    for (const topic of topics) {
      this.#topicRuns.get(topic)?.stop();
      this.#topicRuns.delete(topic);
      this.#run.metrics.forget(topic);
    }
    for (const { run, copy } of this.partitions.values()) if (run.stopped()) copy.stopWaiting();
  }

  /** Forgets the copies that were stopped, and returns their partitions. */
  dropStopped(): PartitionId[] {
    const stopped = [...this.partitions].filter(([, { run }]) => run.stopped()).map(([id]) => id);
    for (const id of stopped) {
      this.partitions.delete(id);
      this.#io.repairs.forget(id);
    }
    this.#noteChange();
    return stopped;
  }

  async ended(): Promise<void> {
    await Promise.all(this.#running);
  }

  readonly #noteChange = (): void => {
    this.#checkpoints = undefined;
  };
}

function firstCheckpoint(flow: Flow, topic: FlowTopic, id: PartitionId, next?: number): PartitionProgress | undefined {
  if (next === undefined) return undefined;
  const { index } = splitPartitionId(id);
  // A partition that was added during the flow has no start offset on the target, where it began empty.
  const standby = {
    checked: flow.targetStartOffsets[id] ?? 0,
    ...topic.audited?.[index],
    unreplicated: [],
    expired: 0,
  };
  const logVersion = topic.startVersions?.[index];
  return { topicIds: topicIdsOf(topic), next, logVersion, copied: 0, dropped: 0, skipped: 0, standby };
}
