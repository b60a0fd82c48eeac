import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { BrokerError } from "../brokers/api/model/errors.ts";
import type { Offsets, PartitionId } from "../brokers/api/model/offsets.ts";
import type { TopicRef } from "../brokers/api/model/topics.ts";
import type { PositionSyncer } from "../brokers/api/pipe/position-sync.ts";
import type { Sink, SinkOptions } from "../brokers/api/pipe/sink.ts";
import type { Source } from "../brokers/api/pipe/source.ts";
import { isLive } from "../brokers/api/pipe/source.ts";
import { connectPipe } from "../brokers/drivers.ts";
import { sum } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import { memoize, memoizePair } from "../common/memoize.ts";
import type { LinkRecord, Stranded } from "../pod-contract/link-record.ts";
import {
  type Cursor,
  checkpointsOf,
  type FlowProgress,
  mergeProgress,
  type PartitionProgress,
  type Snapshot,
  type Trouble,
} from "../pod-contract/progress.ts";
import { topicOfRange } from "../pod-contract/stranded-ranges.ts";
import { Checkpoints } from "./copy/checkpoints.ts";
import { FlowCopies, type FlowCopy } from "./copy/flow-copies.ts";
import { hasUnreadKeyless } from "./copy/keyless.ts";
import { topicChanges } from "./copy/topic-changes.ts";
import { topicRef } from "./copy/writers.ts";
import { LagMemory } from "./measure/lag-memory.ts";
import { Measuring } from "./measure/measuring.ts";
import { Meter } from "./measure/meter.ts";
import type { Orders } from "./orders.ts";
import type { PodProgress } from "./pod-progress.ts";
import { openPositionSyncer } from "./positions/open-syncer.ts";
import { keepSurveying, PositionSync } from "./positions/sync.ts";
import { type PurgeWatch, purgeWatchFor } from "./purges.ts";
import { Repairs } from "./repair/repairs.ts";
import { POSITIONS_OWED, type PositionRestore, positionRestoreFor } from "./restored-positions.ts";
import type { ReplicatorMetrics } from "./run/metrics.ts";
import { Run } from "./run/run.ts";
import { awaitingPickUp, podOf, type Shard, shardOf } from "./sharding.ts";
import { Recovery, unrecovered } from "./stranded/recovery.ts";

const FINISH_WRITES_MS = 3000;

export interface Pod {
  ordinal: number;
  log: Logger;
  metrics: ReplicatorMetrics;
  /** Asks for a snapshot to be journalled without waiting for the next heartbeat. */
  reportNow(): void;
}

/** The jobs that can start only once it is known where each partition begins. */
interface Jobs {
  /** Stopped whenever the pod's topics change, since the jobs' memory is of the old ones. */
  run: Run;
  shard: Shard;
  copies: ReadonlySet<FlowCopy>;
  positionSyncer: PositionSyncer | undefined;
  positionSync: PositionSync | undefined;
  positionRestore: PositionRestore | undefined;
  purges: PurgeWatch | undefined;
  measuring: Measuring;
}

/**
 * All that one pod does for one flow. The pipeline owns the connections to both sides, starts the jobs that share them
 * (copying, recovery, repair, position sync, the watch for purges, and measuring), and gathers the jobs' reports into
 * the pod's snapshot. The jobs themselves are in the folders beside this file.
 */
export class Pipeline {
  readonly #pod: Pod;
  readonly #run: Run;
  readonly #brokers: Record<Trouble["side"], ReturnType<typeof connectPipe>>;
  readonly #pipe: { source: Source; sink: Sink };
  readonly #recovery: Recovery;
  readonly #repairs: Repairs;
  readonly #copies: FlowCopies;
  readonly #checkpoints = new Checkpoints();
  readonly #ended: Promise<void>;
  #orders: Orders;
  #shard: Shard;
  #lagMemory: LagMemory;
  #jobs: Jobs | undefined;
  /** Set from when the pod's topics change until `#work` begins to take the change up. */
  #hasNewTopics = false;
  /** Set from the first such change on. */
  #hasTakenUpTopics = false;
  /** Set when a topic that could not be read at the start now can, and only a new pipeline can take it up. */
  #isOutdated = false;

  constructor(pod: Pod, orders: Orders) {
    const { access, record, snapshots } = orders;
    const { flow, settings } = record;
    this.#pod = pod;
    this.#orders = orders;
    this.#shard = shardOf(orders, pod.ordinal);
    this.#run = new Run(record, this.#shard.topicIds.size, pod.log, pod.metrics);
    this.#brokers = { source: connectPipe(access.source), target: connectPipe(access.target) };
    this.#pipe = {
      source: this.#brokers.source.source(refsOn("source", record), settings.groups),
      sink: this.#brokers.target.sink(refsOn("target", record), this.#sinkOptions("target")),
    };
    this.#recovery = new Recovery(this.#run, this.#brokers.target, this.#shard.recoveries);
    this.#repairs = new Repairs(this.#run, {
      brokers: this.#brokers,
      undiverted: () => unrecovered(this.#ownRanges(), this.#journalled().recoveries),
      unreplicated: (id) => this.#jobs?.positionSyncer?.state(id)?.unreplicated ?? [],
    });
    this.#copies = new FlowCopies(this.#run, {
      ...this.#pipe,
      repairs: this.#repairs,
      onReadable: () => {
        if (this.#canSetTopics()) this.#takeUpTopics();
        else this.#isOutdated = true;
      },
    });
    const ofThisFlow = snapshots.filter((snapshot) => snapshot.flow === flow.id);
    this.#lagMemory = new LagMemory(ofThisFlow, this.#shard.topicIds);
    this.update(orders);
    this.#ended = this.#work();
  }

  /** False if these orders change the flow's topics in a way that takes a new pipeline. */
  canTake(orders: Orders): boolean {
    const { joined, left, altered } = topicChanges(this.#run.record.flow.topics, orders.record.flow.topics);
    if (this.#isOutdated || altered.length > 0) return false;
    if (joined.length + left.length > 0 && !this.#canSetTopics()) return false;
    // A recovery stops only with its pipeline.
    return !this.#ownRanges().some((range) => left.includes(topicOfRange(range)));
  }

  /** Takes new orders, which must have the same `shapeOf` as the first and pass `canTake`. */
  update(orders: Orders): void {
    const { access, record } = orders;
    const hasChanged = !sameJson(access, this.#orders.access) || !sameJson(record, this.#orders.record);
    const { joined, left } = topicChanges(this.#run.record.flow.topics, record.flow.topics);
    this.#orders = orders;
    this.#run.record = record;
    if (joined.length + left.length > 0) {
      this.#copies.stop(left);
      this.#takeUpTopics();
    }
    this.#brokers.source.useLogin(access.source.login);
    this.#brokers.target.useLogin(access.target.login);
    const serving = access.recovery && { ...access.source, login: access.recovery };
    const begun = this.#ownRanges().filter(({ partition }) => this.#copies.partitions.has(partition));
    this.#recovery.update(begun, serving, this.#sinkOptions("source"));
    if (hasChanged) {
      this.#pipe.sink.retryNow();
      this.#recovery.retryNow();
      this.#run.bell.ring();
    }
  }

  /** Whether the pod's topics have changed, and their lag has yet to be measured. */
  get isTakingUpTopics(): boolean {
    return this.#hasTakenUpTopics && !this.#currentJobs()?.measuring.latest();
  }

  snapshot(): Snapshot {
    const [jobs, { flow }, { ordinal }] = [this.#jobs, this.#run.record, this.#pod];
    const { access, snapshots } = this.#orders;
    const { resumed, former } = this.#shard;
    // First, so that the checkpoints include what the position syncer learns from a finished range.
    const recoveries = this.#recoveries();
    const partitions = jobs ? this.#checkpointsOf(jobs) : resumed;
    const current = this.#currentJobs();
    const handedOver = awaitingPickUp(flow, snapshots, ordinal, former);
    this.#run.troubles.note("quota", "target", this.#pipe.sink.throttled?.());
    return {
      flow: flow.id,
      ordinal,
      user: access.target.login.username,
      sourceUser: access.source.login.username,
      partitions: Object.assign(handedOver.partitions, partitions),
      recoveries: { ...handedOver.recoveries, ...recoveries },
      trouble: this.#run.troubles.worst(),
      measures: current?.measuring.latest(),
      uncopied: this.#lagMemory.report,
      chunkBytes: this.#pipe.sink.chunkBytes?.(),
      ...current?.positionSync?.report,
      // The checkpoints that a restarted pod resumes from may say that the restore has ended.
      ...(jobs ? jobs.positionRestore?.report : this.#run.record.restore && POSITIONS_OWED),
      ...current?.purges?.report,
      driverState: jobs ? jobs.positionSyncer?.driverState() : former?.driverState,
    };
  }

  /** Gives the writes under way a moment to finish, so that they are not sent twice. */
  async stop(): Promise<void> {
    this.#run.stop();
    this.#copies.stop();
    const ended = Promise.all([this.#ended, this.#recovery.ended()]);
    await Promise.race([ended, sleep(FINISH_WRITES_MS, undefined, { ref: false })]);
    this.#pipe.sink.close();
    await Promise.all([this.#brokers.source.close(), this.#brokers.target.close(), this.#recovery.close()]);
    await ended;
  }

  async #work(): Promise<void> {
    const run = this.#run;
    await run.troubles.retrying("test writer ids", "target", run, () => this.#requireWriterIds());
    const repairing = this.#repairs.run();
    while (!run.stopped()) await this.#workOnTopics();
    await Promise.all([this.#copies.ended(), repairing]);
  }

  /** Starts copying the partitions that are not being copied yet, and runs the jobs until the topics change again. */
  async #workOnTopics(): Promise<void> {
    const run = this.#run;
    if (this.#hasNewTopics) this.#reshard();
    const opened = await this.#copies.open(this.#shard);
    if (run.stopped()) return;
    const jobs = this.#makeJobs();
    this.#jobs = jobs;
    // Recovery takes only the ranges of partitions that are being copied.
    this.update(this.#orders);
    this.#copies.start(opened, (id) => this.#recovery.untilSafeToAppend(id));
    const { id: flow, from, to } = run.record.flow;
    run.log.info({ flow, from, to, partitions: this.#shard.topicIds.size }, "copying");
    if (this.#hasNewTopics) return;
    await Promise.all([
      jobs.positionSync?.run() ?? keepSurveying(jobs.run, this.#pipe.sink),
      jobs.positionRestore?.run(),
      jobs.purges?.run(),
      jobs.measuring.run(),
    ]);
  }

  /** What earlier jobs have found says nothing of a topic that has joined since. */
  #currentJobs(): Jobs | undefined {
    return this.#jobs?.shard === this.#shard && !this.#hasNewTopics ? this.#jobs : undefined;
  }

  #canSetTopics(): boolean {
    return this.#pipe.source.setTopics !== undefined && this.#pipe.sink.setTopics !== undefined;
  }

  #takeUpTopics(): void {
    this.#hasNewTopics = true;
    this.#hasTakenUpTopics = true;
    this.#jobs?.run.stop();
  }

  /** Takes the flow's present topics as a new pipeline would, from a snapshot. The copies that stay run on meanwhile. */
  #reshard(): void {
    const snapshots = [...this.#orders.snapshots, this.snapshot()];
    const { record } = this.#run;
    this.#hasNewTopics = false;
    this.#shard = shardOf({ ...this.#orders, snapshots }, this.#pod.ordinal);
    this.#lagMemory = new LagMemory(snapshots.slice(-1), this.#shard.topicIds);
    this.#run.budget.resize(this.#shard.topicIds.size);
    const left = this.#copies.dropStopped();
    this.#pipe.source.setTopics?.(refsOn("source", record));
    this.#pipe.sink.setTopics?.(refsOn("target", record), left);
  }

  /** Without its ids on the target, a link would repeat records at each restart, and copy its own copies back. */
  async #requireWriterIds(): Promise<void> {
    const fault = await this.#brokers.target.tryWriterIds?.();
    const cure = "Nothing is copied to it. Ask its provider for idempotent writes, or use it only as a source.";
    if (fault) throw new BrokerError("refused", `${fault} ${cure}`);
  }

  #makeJobs(): Jobs {
    const [run, shard, copies, { source, sink }] = [this.#run.part(), this.#shard, this.#copies, this.#pipe];
    const checkpoints = (): Offsets => copies.checkpoints();
    const progress: PodProgress = {
      own: [...shard.topicIds.keys()],
      copied: () => withOwn(checkpoints(), this.#journalled()),
      unrecovered: () => unrecovered(this.#ownRanges(), this.#recoveries()),
    };
    const positionSyncer = openPositionSyncer(run, this.#pipe, shard, copies, this.#jobs);
    const onDrainStep = (): void => this.#pod.reportNow();
    const positionSync =
      positionSyncer && isLive(source)
        ? new PositionSync(run, { ...progress, source, positionSyncer, onDrainStep })
        : undefined;
    const measuring = new Measuring(run, {
      meter: new Meter(run, source, sink, copies.stops, this.#lagMemory),
      checkpoints,
      isComplete: copies.partitions.size === progress.own.length,
      consumed: () => positionSync?.consumed,
      isHindered: () =>
        this.#ownRanges().length > 0 || [...copies.partitions.values()].some(({ copy }) => copy.blocked),
    });
    const purges = purgeWatchFor(run, this.#pipe, progress);
    const hasEnded = (id: PartitionId): boolean => copies.partitions.get(id)?.copy.ended === true;
    const positionRestore = positionRestoreFor(run, this.#pipe, [...progress.own], hasEnded, {
      bounds: (name) => this.#brokers.target.source([{ name }]).bounds(name),
      copied: (id) => copies.partitions.get(id)?.copy.cursor().copied ?? 0,
    });
    const opened = new Set(copies.partitions.values());
    return { run, shard, copies: opened, positionSyncer, positionSync, positionRestore, purges, measuring };
  }

  #checkpointsOf({ positionSync, positionSyncer }: Jobs): Record<PartitionId, PartitionProgress> {
    const run = this.#run;
    return this.#checkpoints.of(this.#copies.partitions, {
      standby: (id) => positionSyncer?.state(id),
      repairs: (id) => this.#repairs.report(id),
      isKeylessUnread: (id, { keyless }) => !!positionSync && hasUnreadKeyless(id, keyless, positionSync.consumed),
      isExact: run.stopped() || run.record.stranded.length > 0,
    });
  }

  /** The progress of every pod, as last read from the journal. */
  #journalled(): FlowProgress {
    return mergeProgress(this.#run.record.flow, this.#orders.snapshots);
  }

  /**
   * The cursors of the pod's stranded ranges. The position syncer learns where a range was delivered in the same step
   * in which the range first shows as finished, so no position is translated without that knowledge.
   */
  #recoveries(): Record<string, Cursor> {
    const ranges = this.#ownRanges();
    const cursors = this.#recovery.cursors(ranges);
    for (const { id, partition, to } of ranges) {
      if (cursors[id]?.next === to) this.#jobs?.positionSyncer?.recovered?.(partition, cursors[id].driverState);
    }
    return cursors;
  }

  #ownRanges(): Stranded[] {
    const { stranded, settings, flow } = this.#run.record;
    return stranded.filter(({ partition }) => podOf(partition, settings.replicas, flow) === this.#pod.ordinal);
  }

  #sinkOptions(side: Trouble["side"]): SinkOptions {
    const run = this.#run;
    const { lanes, maxInFlight, compression } = run.record.settings;
    return {
      get partitions(): number {
        return partitionsIn(run.record);
      },
      lanes,
      maxInFlight,
      compression,
      writerExpiryMs: () => this.#run.record.settings.writerExpiryMs,
      onTrouble: (topic, error) => {
        if (!this.#run.stopped()) this.#run.troubles.note(`write ${side} ${topic}`, side, error);
      },
    };
  }
}

function refsOn(side: Trouble["side"], record: LinkRecord): TopicRef[] {
  return record.flow.topics.map((topic) => topicRef(record, topic, side));
}

const partitionsIn = memoize(({ flow }: LinkRecord) => sum(flow.topics.map(({ partitions }) => partitions)));

/** The flow's journalled checkpoints, with the pod's own as they are now. */
const withOwn = memoizePair((own: Offsets, flow: FlowProgress): Offsets => ({ ...checkpointsOf(flow), ...own }));
