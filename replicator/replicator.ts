import type { Logger } from "pino";
import type { Broker } from "../brokers/api/broker.ts";
import type { Entries, Entry } from "../brokers/api/journal.ts";
import { journalRetryDelayMs } from "../brokers/api/model/backoff.ts";
import { asBrokerError } from "../brokers/api/model/errors.ts";
import { connect } from "../brokers/drivers.ts";
import { isDefined } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import { memoize } from "../common/memoize.ts";
import { Signal } from "../common/signal.ts";
import type { AccessFile } from "../pod-contract/access-file.ts";
import { drainEpochOf, mayCopy } from "../pod-contract/link-phase.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../pod-contract/link-record.ts";
import { newerProgress, progressBaseKey, progressKey, type Snapshot, snapshotsOf } from "../pod-contract/progress.ts";
import { genuineProgress, SigningKey } from "../pod-contract/signing.ts";
import { PodJournals } from "./journals.ts";
import { type Orders, shapeOf } from "./orders.ts";
import { Pipeline } from "./pipeline.ts";
import { ProgressEntries } from "./progress-entries.ts";
import type { ReplicatorMetrics } from "./run/metrics.ts";
import { Troubles } from "./run/troubles.ts";

/**
 * Writes are paused around a drain. A pod then waits for its orders, if its journal cannot be watched, and for the
 * other pods' checkpoints.
 */
const POLL_MS = { usual: 400, draining: 50 };
const HEARTBEAT_MS = 2000;
/** How long a heartbeat waits for the lag of a topic that has just joined. One without it has the link read `starting`. */
const AWAIT_LAG_MS = 1500;

export interface ReplicatorOptions {
  ordinal: number;
  /** Called before every poll, so that a changed Secret takes effect without a restart. */
  readAccess(): Promise<AccessFile>;
  log: Logger;
  metrics: ReplicatorMetrics;
}

/** The link record without the topics that the pods have no grants for yet. */
const recordForPods = memoize((entry: Entry): LinkRecord => {
  const record = linkRecordSchema.parse(entry.value);
  const topics = record.flow.topics.filter(({ awaitsRights }) => !awaitsRights);
  return { ...record, flow: { ...record.flow, topics } };
});

/** One pod: takes its orders from the target's control journal, runs a pipeline for them, and journals its progress. */
export class Replicator {
  readonly #options: ReplicatorOptions;
  readonly #stop = new AbortController();
  readonly #bell = new Signal();
  readonly #entries = new ProgressEntries();
  readonly #troubles: Troubles;
  #journals: { access: AccessFile; broker: Broker; own: PodJournals; key: SigningKey } | undefined;
  #progress: Entries | undefined;
  #running: { shape: unknown; pipeline: Pipeline } | undefined;
  /**
   * The last snapshot that this pod made. It is newer than the journal's if the last write failed or is not visible
   * yet.
   */
  #snapshot: Snapshot | undefined;
  #version = 0;
  /** When the last reading of the orders that got as far as the checkpoints began. */
  #lastReadBegunMs = 0;
  #nextBeatMs = 0;
  /** Set when there is more to do at once, which may be found while the loop is not waiting for the bell. */
  #isWoken = false;
  #isWatching = false;
  #isDraining = false;

  constructor(options: ReplicatorOptions) {
    this.#options = options;
    this.#troubles = new Troubles(options.log);
  }

  /** Returns after `stop`, once the last checkpoint is written. */
  async run(): Promise<void> {
    let failures = 0;
    let retryAtMs = 0;
    while (!this.#stop.signal.aborted) {
      this.#isWoken = false;
      try {
        if (await this.#reloadAccess()) retryAtMs = 0;
        if (performance.now() >= retryAtMs) {
          await this.#obey(await this.#readOrders());
          const pipeline = this.#running?.pipeline;
          const dueMs = this.#nextBeatMs + (pipeline?.isTakingUpTopics ? AWAIT_LAG_MS : 0);
          if (performance.now() >= dueMs) await this.#report(pipeline);
          this.#troubles.note("journal", "target", undefined);
          failures = 0;
        }
      } catch (thrown) {
        const error = asBrokerError(thrown);
        this.#troubles.note("journal", "target", error);
        this.#options.metrics.show({ partitions: this.#snapshot?.partitions ?? {}, trouble: this.#troubles.worst() });
        retryAtMs = performance.now() + journalRetryDelayMs(error, ++failures);
      }
      if (!this.#isWoken) await this.#bell.wait(this.#isDraining ? POLL_MS.draining : POLL_MS.usual);
    }
    await this.#stopPipeline().catch((error) => this.#troubles.note("journal", "target", asBrokerError(error)));
    await this.#journals?.broker.close();
  }

  stop(): void {
    this.#stop.abort();
    this.#wake();
  }

  async #reloadAccess(): Promise<boolean> {
    const access = await this.#options.readAccess();
    const before = this.#journals;
    if (before && sameJson(before.access, access)) return false;
    const key = new SigningKey(access.signingKey);
    if (before && sameJson({ ...before.access.target, login: access.target.login }, access.target)) {
      before.broker.useLogin(access.target.login);
      Object.assign(before, { access, key });
    } else {
      const broker = connect(access.target);
      this.#journals = { access, broker, own: new PodJournals(broker, access.link), key };
      await before?.broker.close();
    }
    this.#options.log.info({ user: access.target.login.username }, "access loaded");
    return true;
  }

  /** Undefined when there is nothing for this pod to do. */
  async #readOrders(): Promise<Orders | undefined> {
    if (!this.#journals) return undefined;
    const { access, own, key } = this.#journals;
    const { ordinal } = this.#options;
    const begunMs = performance.now();
    const control = await own.control.read();
    this.#watchOrders(own);
    const entry = control.get(linkRecordKey(access.link));
    const record = entry && recordForPods(entry);
    if (record?.flow.from !== access.from || !mayCopy(record)) return undefined;
    if (ordinal >= record.settings.replicas) return undefined;
    // Other pods have taken this pod's place, perhaps under another install.
    if (!record.signers.includes(key.signer)) return undefined;
    const progress = await own.readProgress(record);
    this.#progress = genuineProgress(progress, control, this.#progress);
    const unreadable = newerProgress(this.#progress, access.link);
    if (unreadable) {
      await this.#halt();
      throw unreadable;
    }
    const snapshots = snapshotsOf(this.#progress, access.link);
    // This pod must not outbid an entry of a later flow, whose existence means that this pod's orders are out of date.
    if (!snapshots.some((snapshot) => snapshot.ordinal === ordinal && snapshot.flow > record.flow.id)) {
      // The base is the newer entry if the last process ended between writing it and its heartbeat.
      const keys = [progressKey(access.link, ordinal), progressBaseKey(access.link, ordinal)];
      const journalled = Math.max(...keys.map((it) => progress.get(it)?.version ?? 0));
      // A zombie that wakes must begin again from its replacement's checkpoints, or it would overwrite them with older.
      if (journalled > this.#version && performance.now() - this.#lastReadBegunMs > HEARTBEAT_MS) await this.#halt();
      this.#version = Math.max(this.#version, journalled);
    }
    this.#lastReadBegunMs = begunMs;
    return { access, record, snapshots };
  }

  /** Has the loop read the orders again as soon as they may have changed. The poll stands in if the watch fails. */
  #watchOrders({ control }: PodJournals): void {
    if (this.#isWatching || !control.untilChanged) return;
    this.#isWatching = true;
    const ended = (hasChanged: boolean): void => {
      this.#isWatching = false;
      if (hasChanged) this.#wake();
    };
    control.untilChanged(this.#stop.signal).then(
      () => ended(true),
      () => ended(false),
    );
  }

  #wake(): void {
    this.#isWoken = true;
    this.#bell.ring();
  }

  async #obey(orders: Orders | undefined): Promise<void> {
    this.#isDraining = orders !== undefined && (orders.record.drainIsNear ?? drainEpochOf(orders.record) !== undefined);
    const shape = orders && shapeOf(orders);
    const canGoOn = orders && sameJson(shape, this.#running?.shape) && this.#running?.pipeline.canTake(orders);
    if (!canGoOn) await this.#stopPipeline();
    if (!orders) return;
    if (this.#running) return this.#running.pipeline.update(orders);
    const reportNow = (): void => {
      this.#nextBeatMs = 0;
      this.#wake();
    };
    this.#options.log.info({ flow: orders.record.flow.id }, "pipeline started");
    const snapshots = [...orders.snapshots, this.#snapshot].filter(isDefined);
    this.#running = { shape, pipeline: new Pipeline({ ...this.#options, reportNow }, { ...orders, snapshots }) };
  }

  async #stopPipeline(): Promise<void> {
    await this.#report(await this.#halt());
  }

  /** Stops the pipeline without writing a last checkpoint. */
  async #halt(): Promise<Pipeline | undefined> {
    const pipeline = this.#running?.pipeline;
    this.#running = undefined;
    await pipeline?.stop();
    return pipeline;
  }

  async #report(pipeline: Pipeline | undefined): Promise<void> {
    if (!pipeline || !this.#journals) return;
    this.#nextBeatMs = performance.now() + HEARTBEAT_MS;
    this.#snapshot = pipeline.snapshot();
    this.#options.metrics.show(this.#snapshot);
    const { access, own, key } = this.#journals;
    const journalledBase = this.#progress?.get(progressBaseKey(access.link, this.#options.ordinal))?.version;
    for (const entry of this.#entries.of(access.link, this.#snapshot, this.#version, journalledBase)) {
      this.#version = entry.version;
      await own.put(key.sign(entry));
    }
  }
}
