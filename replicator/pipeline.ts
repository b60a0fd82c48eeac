import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Broker } from "../brokers/api/broker.ts";
import type { Pipe, PositionSyncer, Sink, SinkOptions, Source, TopicRef } from "../brokers/api/copying.ts";
import { asBrokerError } from "../brokers/api/errors.ts";
import type { Offsets, PartitionId } from "../brokers/api/offsets.ts";
import { standbyStateOf } from "../brokers/api/pipe/position-sync.ts";
import { isLive } from "../brokers/api/pipe/source.ts";
import { connectPipe } from "../brokers/drivers.ts";
import { mapValues, sum } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import type { AccessFile } from "../pod-contract/access-file.ts";
import {
  type FlowTopic,
  type LinkRecord,
  partitionsOf,
  type Stranded,
  topicIdsOf,
} from "../pod-contract/link-record.ts";
import {
  type Cursor,
  checkpointsOf,
  type Measures,
  mergeProgress,
  type PartitionProgress,
  type Snapshot,
  type Trouble,
} from "../pod-contract/progress.ts";
import { Copy } from "./copy/copy.ts";
import { hasUnreadKeyless } from "./copy/keyless.ts";
import { restoreStops } from "./copy/restore-stops.ts";
import { startTopics } from "./copy/start.ts";
import { flowWriting, topicRef } from "./copy/writers.ts";
import { Meter } from "./measure/meter.ts";
import type { ReplicatorMetrics } from "./measure/metrics.ts";
import { keepSurveying, PositionSync } from "./positions/sync.ts";
import { PurgeWatch } from "./purges.ts";
import { Repairs } from "./repair/repairs.ts";
import { Run } from "./run.ts";
import { awaitingPickUp, podOf } from "./sharding.ts";
import { Recovery, unrecovered } from "./stranded/recovery.ts";

const MEASURE_EVERY_MS = 2000;
const MEASURES_LAST_MS = 10_000;
const FINISH_WRITES_MS = 3000;

export interface Orders {
  access: AccessFile;
  record: LinkRecord;
  /** Of every pod of the link. */
  snapshots: Snapshot[];
}

export interface Pod {
  ordinal: number;
  log: Logger;
  metrics: ReplicatorMetrics;
  /** Asks for a snapshot to be journalled without waiting for the next beat. */
  reportNow(): void;
}

/** What a pipeline cannot change while it runs. */
export function shapeOf({ access, record }: Orders): unknown {
  const { groups, replicas, lanes, maxInFlight, compression } = record.settings;
  const [source, target] = [access.source, access.target].map((connection) => ({ ...connection, login: undefined }));
  return {
    flow: record.flow.id,
    topics: record.flow.topics.map((topic) => ({ ...topic, deferredSettings: undefined })),
    groups,
    replicas,
    lanes,
    maxInFlight,
    compression,
    source,
    target,
  };
}

/** All that one pod does for one flow. */
export class Pipeline {
  /** Set when a topic that could not be read at the start now can. A new pipeline takes it up. */
  outdated = false;
  readonly #pod: Pod;
  readonly #run: Run;
  readonly #brokers: Record<Trouble["side"], Broker & Pipe>;
  readonly #source: Source;
  readonly #sink: Sink;
  readonly #recovery: Recovery;
  readonly #repairs: Repairs;
  /** This pod's partitions, each with its pair of topics. */
  readonly #own: Map<PartitionId, string>;
  readonly #resumed: Record<PartitionId, PartitionProgress>;
  /** What this pod had journalled before, perhaps under another number of replicas. */
  readonly #former: Snapshot | undefined;
  readonly #ended: Promise<void>;
  #orders: Orders;
  #cutByTimestamps = new Set<PartitionId>();
  #working:
    | { copies: Record<PartitionId, Copy>; positionSyncer?: PositionSyncer; positionSync?: PositionSync }
    | undefined;
  #purges: PurgeWatch | undefined;
  #measured: { atMs: number; measures: Measures } | undefined;

  constructor(pod: Pod, orders: Orders) {
    const { access, record, snapshots } = orders;
    const { flow, settings } = record;
    const all = flow.topics.flatMap((topic) => partitionsOf(topic).map((id) => [id, topicIdsOf(topic)] as const));
    const saved = mergeProgress(flow, snapshots);
    this.#pod = pod;
    this.#orders = orders;
    this.#own = new Map(all.filter(([id]) => podOf(id, settings.replicas) === pod.ordinal));
    this.#resumed = Object.fromEntries(Object.entries(saved.partitions).filter(([id]) => this.#own.has(id)));
    this.#former = snapshots.findLast((it) => it.flow === flow.id && it.ordinal === pod.ordinal);
    this.#run = new Run(record, this.#own.size, pod.log, pod.metrics);
    this.#brokers = { source: connectPipe(access.source), target: connectPipe(access.target) };
    const refs = (side: Trouble["side"]): TopicRef[] => flow.topics.map((topic) => topicRef(record, topic, side));
    this.#source = this.#brokers.source.source(refs("source"), settings.groups);
    this.#sink = this.#brokers.target.sink(refs("target"), this.#sinkOptions("target"));
    this.#recovery = new Recovery(this.#run, this.#brokers.target, saved.recoveries);
    this.#repairs = new Repairs(this.#run, {
      brokers: this.#brokers,
      undiverted: () => unrecovered(this.#ownRanges(), mergeProgress(flow, this.#orders.snapshots).recoveries),
      unreplicated: (id) => this.#working?.positionSyncer?.state(id)?.unreplicated ?? [],
    });
    this.update(orders);
    this.#ended = this.#work();
  }

  /** Takes the orders that can change live. Their shape must be the same. */
  update(orders: Orders): void {
    const { access, record } = orders;
    const newAccess = !sameJson(access, this.#orders.access);
    const newRecord = !sameJson(record, this.#orders.record);
    this.#orders = orders;
    this.#run.record = record;
    this.#brokers.source.useLogin(access.source.login);
    this.#brokers.target.useLogin(access.target.login);
    const serving = access.recovery && { ...access.source, login: access.recovery };
    const begun = this.#ownRanges().filter(({ partition }) => this.#working?.copies[partition]);
    this.#recovery.update(begun, serving, this.#sinkOptions("source"));
    if (newAccess || newRecord) {
      this.#sink.retryNow();
      this.#recovery.retryNow();
      this.#run.bell.ring();
    }
  }

  snapshot(): Snapshot {
    const working = this.#working;
    const recoveries = this.#recoveries();
    const current = (copy: Copy, id: PartitionId): PartitionProgress => ({
      ...copy.cursor(),
      ...(this.#repairs.report(id) ?? { repaired: this.#resumed[id]?.repaired }),
      keylessUnread:
        (working?.positionSync && hasUnreadKeyless(id, copy.keyless, working.positionSync.consumed)) || undefined,
      topicIds: this.#own.get(id) ?? "",
      standby: standbyStateOf(working?.positionSyncer?.state(id)),
      ended: copy.ended || undefined,
      cutByTimestamps: this.#cutByTimestamps.has(id) || undefined,
    });
    const fresh = this.#measured && performance.now() - this.#measured.atMs < MEASURES_LAST_MS;
    const passing = awaitingPickUp(this.#run.record.flow, this.#orders.snapshots, this.#pod.ordinal, this.#former);
    return {
      flow: this.#run.record.flow.id,
      ordinal: this.#pod.ordinal,
      user: this.#orders.access.target.login.username,
      sourceUser: this.#orders.access.source.login.username,
      partitions: { ...passing.partitions, ...(working ? mapValues(working.copies, current) : this.#resumed) },
      recoveries: { ...passing.recoveries, ...recoveries },
      trouble: this.#run.troubles.worst(),
      measures: fresh ? this.#measured?.measures : undefined,
      chunkBytes: this.#sink.chunkBytes?.(),
      ...working?.positionSync?.report,
      ...this.#purges?.report,
      driverState: working ? working.positionSyncer?.driverState() : this.#former?.driverState,
    };
  }

  /** Gives the writes under way a moment to finish, so that they are not sent twice. */
  async stop(): Promise<void> {
    this.#run.stop();
    for (const id of Object.keys(this.#working?.copies ?? {})) this.#sink.gathering?.flush(id);
    const ended = Promise.all([this.#ended, this.#recovery.ended()]);
    await Promise.race([ended, sleep(FINISH_WRITES_MS, undefined, { ref: false })]);
    this.#sink.close();
    await Promise.all([this.#brokers.source.close(), this.#brokers.target.close(), this.#recovery.close()]);
    await ended;
  }

  async #work(): Promise<void> {
    const run = this.#run;
    const { record } = run;
    const { flow } = record;
    const own = [...this.#own.keys()];
    const ownOf = (topic: FlowTopic): PartitionId[] => partitionsOf(topic).filter((id) => this.#own.has(id));
    const unstarted = flow.topics.filter((topic) => ownOf(topic).some((id) => !this.#resumed[id]));
    const start = await startTopics(run, this.#source, unstarted, () => {
      this.outdated = true;
    });
    const { stops, cutByTimestamps } = await restoreStops(run, this.#source, own);
    this.#cutByTimestamps = cutByTimestamps;
    if (run.stopped()) return;

    const route = { source: this.#source, sink: this.#sink, readSide: "source" } as const;
    const partitions: Record<PartitionId, PartitionProgress> = {};
    const copies: Record<PartitionId, Copy> = {};
    for (const topic of flow.topics) {
      for (const id of ownOf(topic).filter((it) => this.#resumed[it] || it in start)) {
        const standby = { checked: flow.targetStartOffsets[id] ?? 0, unreplicated: [], expired: 0 };
        const fresh = { topicIds: topicIdsOf(topic), next: start[id] ?? 0, copied: 0, dropped: 0, skipped: 0, standby };
        partitions[id] = this.#resumed[id] ?? fresh;
        const [to, writing] = [stops[id] ?? Number.POSITIVE_INFINITY, flowWriting(record, topic, id)];
        copies[id] = new Copy(run, { ...route, partition: id, into: id, to, writing }, partitions[id]);
        this.#repairs.watch(topic, id, copies[id], this.#resumed[id]);
      }
    }
    const checkpoints = (): Offsets => mapValues(copies, (copy) => copy.next);
    this.#working = { copies, ...(record.mode === undefined && this.#follow(partitions, checkpoints)) };
    const { positionSync } = this.#working;
    this.update(this.#orders);
    run.log.info({ flow: flow.id, from: flow.from, to: flow.to, partitions: own.length }, "copying");
    await Promise.all([
      ...Object.entries(copies).map(([id, copy]) => this.#recovery.untilSafeToAppend(id).then(() => copy.run())),
      this.#repairs.run(),
      positionSync?.run() ?? keepSurveying(run, this.#sink),
      this.#watchPurges(checkpoints),
      this.#keepMeasuring(new Meter(run, this.#source, this.#sink, stops), checkpoints),
    ]);
  }

  async #watchPurges(checkpoints: () => Offsets): Promise<void> {
    const { flow, mode, restore } = this.#run.record;
    const translator = this.#sink.purgeTranslator?.(this.#source);
    if (!translator || restore || mode === "activeActive") return;
    this.#purges = new PurgeWatch(this.#run, {
      source: this.#source,
      translator,
      own: [...this.#own.keys()],
      copied: () => ({ ...checkpointsOf(mergeProgress(flow, this.#orders.snapshots)), ...checkpoints() }),
      unrecovered: () => unrecovered(this.#ownRanges(), this.#recoveries()),
    });
    await this.#purges.run();
  }

  /** Only a standby's consumers take over from the source's. */
  #follow(
    partitions: Record<PartitionId, PartitionProgress>,
    checkpoints: () => Offsets,
  ): { positionSyncer: PositionSyncer; positionSync: PositionSync } | undefined {
    const { flow } = this.#run.record;
    const start = {
      partitions,
      sourceStartOffsets: flow.sourceStartOffsets,
      targetStartOffsets: flow.targetStartOffsets,
      driverState: this.#former?.driverState,
      groups: this.#run.record.settings.groups,
      isStandbyFenced: (): boolean => this.#run.record.settings.standbyFenced === true,
    };
    const positionSyncer = this.#sink.positionSyncer?.(this.#source, start);
    if (!positionSyncer || !isLive(this.#source)) return undefined;
    const positionSync = new PositionSync(this.#run, {
      source: this.#source,
      positionSyncer,
      own: [...this.#own.keys()],
      copied: () => ({ ...checkpointsOf(mergeProgress(flow, this.#orders.snapshots)), ...checkpoints() }),
      unrecovered: () => unrecovered(this.#ownRanges(), this.#recoveries()),
      onDrainStep: () => this.#pod.reportNow(),
    });
    return { positionSyncer, positionSync };
  }

  async #keepMeasuring(meter: Meter, checkpoints: () => Offsets): Promise<void> {
    const run = this.#run;
    const whole = Object.keys(checkpoints()).length === this.#own.size;
    while (!run.stopped()) {
      const blocked = Object.values(this.#working?.copies ?? {}).some((copy) => copy.blocked);
      // Recovery takes the pod's time and holds some partitions back, so the flow's rate then says nothing of its capacity.
      const recovering = this.#ownRanges().length > 0;
      const hindered = blocked || recovering || run.paused() || run.troubles.worst() !== undefined;
      const atMs = performance.now();
      try {
        const measures = await meter.measure(checkpoints, this.#working?.positionSync?.consumed, hindered);
        this.#measured = whole ? { atMs, measures } : undefined;
        run.troubles.note("measure", "source", undefined);
      } catch (error) {
        if (run.stopped()) return;
        this.#measured = undefined;
        run.troubles.note("measure", "source", asBrokerError(error));
      }
      await run.wait(MEASURE_EVERY_MS);
    }
  }

  /** The follower learns where a range went in the same step in which it is first seen to be delivered. */
  #recoveries(): Record<string, Cursor> {
    const ranges = this.#ownRanges();
    const cursors = this.#recovery.cursors(ranges);
    for (const { id, partition, to } of ranges) {
      if (cursors[id]?.next === to) this.#working?.positionSyncer?.recovered?.(partition, cursors[id].driverState);
    }
    return cursors;
  }

  #ownRanges(): Stranded[] {
    const { stranded, settings } = this.#run.record;
    return stranded.filter(({ partition }) => podOf(partition, settings.replicas) === this.#pod.ordinal);
  }

  #sinkOptions(side: Trouble["side"]): SinkOptions {
    const { flow, settings } = this.#run.record;
    const { lanes, maxInFlight, compression } = settings;
    return {
      partitions: sum(flow.topics.map(({ partitions }) => partitions)),
      lanes,
      maxInFlight,
      compression,
      onTrouble: (topic, error) => {
        if (!this.#run.stopped()) this.#run.troubles.note(`write ${side} ${topic}`, side, error);
      },
    };
  }
}
