import type { Logger } from "pino";
import type { Broker } from "../brokers/api/broker.ts";
import type { Entries } from "../brokers/api/journal.ts";
import { retryDelayMs } from "../brokers/api/model/backoff.ts";
import { asBrokerError } from "../brokers/api/model/errors.ts";
import { connect } from "../brokers/drivers.ts";
import { isDefined } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import { Signal } from "../common/signal.ts";
import type { AccessFile } from "../pod-contract/access-file.ts";
import { mayCopy } from "../pod-contract/link-phase.ts";
import { linkRecordKey, linkRecordSchema } from "../pod-contract/link-record.ts";
import { newerProgress, progressEntry, progressKey, type Snapshot, snapshotsOf } from "../pod-contract/progress.ts";
import { genuineProgress, SigningKey } from "../pod-contract/signing.ts";
import { type Orders, shapeOf } from "./orders.ts";
import { Pipeline } from "./pipeline.ts";
import type { ReplicatorMetrics } from "./run/metrics.ts";
import { Troubles } from "./run/troubles.ts";

const POLL_MS = 400;
const HEARTBEAT_MS = 2000;

export interface ReplicatorOptions {
  ordinal: number;
  /** Called before every poll, so that a changed Secret takes effect without a restart. */
  readAccess(): Promise<AccessFile>;
  log: Logger;
  metrics: ReplicatorMetrics;
}

/** One pod: takes its orders from the target's control journal, runs a pipeline for them, and journals its progress. */
export class Replicator {
  readonly #options: ReplicatorOptions;
  readonly #bell = new Signal();
  readonly #troubles: Troubles;
  #journals: { access: AccessFile; broker: Broker; key: SigningKey } | undefined;
  #progress: Entries | undefined;
  #running: { shape: unknown; pipeline: Pipeline } | undefined;
  /**
   * The last snapshot that this pod made. It is newer than the journal's if the last write failed or is not visible
   * yet.
   */
  #snapshot: Snapshot | undefined;
  #version = 0;
  #nextBeatMs = 0;
  #stopped = false;

  constructor(options: ReplicatorOptions) {
    this.#options = options;
    this.#troubles = new Troubles(options.log);
  }

  /** Returns after `stop`, once the last checkpoint is written. */
  async run(): Promise<void> {
    let failures = 0;
    let retryAtMs = 0;
    while (!this.#stopped) {
      try {
        if (await this.#reloadAccess()) retryAtMs = 0;
        if (performance.now() >= retryAtMs) {
          await this.#obey(await this.#readOrders());
          if (performance.now() >= this.#nextBeatMs) await this.#report(this.#running?.pipeline);
          this.#troubles.note("journal", "target", undefined);
          failures = 0;
        }
      } catch (thrown) {
        const error = asBrokerError(thrown);
        this.#troubles.note("journal", "target", error);
        this.#options.metrics.show({ partitions: this.#snapshot?.partitions ?? {}, trouble: this.#troubles.worst() });
        retryAtMs = performance.now() + retryDelayMs(error, ++failures);
      }
      if (!this.#stopped) await this.#bell.wait(POLL_MS);
    }
    await this.#stopPipeline().catch((error) => this.#troubles.note("journal", "target", asBrokerError(error)));
    await this.#journals?.broker.close();
  }

  stop(): void {
    this.#stopped = true;
    this.#bell.ring();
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
      this.#journals = { access, broker: connect(access.target), key };
      await before?.broker.close();
    }
    this.#options.log.info({ user: access.target.login.username }, "access loaded");
    return true;
  }

  /** Undefined when there is nothing for this pod to do. */
  async #readOrders(): Promise<Orders | undefined> {
    if (!this.#journals) return undefined;
    const { access, broker, key } = this.#journals;
    const { ordinal } = this.#options;
    const [control, progress] = await Promise.all([
      broker.journal("control").read(),
      broker.journal("progress").read(),
    ]);
    const entry = control.get(linkRecordKey(access.link));
    const record = entry && linkRecordSchema.parse(entry.value);
    if (record?.flow.from !== access.from || !mayCopy(record)) return undefined;
    if (ordinal >= record.settings.replicas) return undefined;
    // Other pods have taken this pod's place, perhaps under another install.
    if (!record.signers.includes(key.signer)) return undefined;
    const own = new Map([...progress].filter(([it]) => it.startsWith(progressKey(access.link, ""))));
    this.#progress = genuineProgress(own, control, this.#progress);
    const unreadable = newerProgress(this.#progress, access.link);
    if (unreadable) {
      await this.#halt();
      throw unreadable;
    }
    const snapshots = snapshotsOf(this.#progress, access.link);
    // This pod must not outbid an entry of a later flow, whose existence means that this pod's orders are out of date.
    if (!snapshots.some((snapshot) => snapshot.ordinal === ordinal && snapshot.flow > record.flow.id)) {
      this.#version = Math.max(this.#version, progress.get(progressKey(access.link, ordinal))?.version ?? 0);
    }
    const topics = record.flow.topics.filter(({ awaitsRights }) => !awaitsRights);
    return { access, record: { ...record, flow: { ...record.flow, topics } }, snapshots };
  }

  async #obey(orders: Orders | undefined): Promise<void> {
    const shape = orders && shapeOf(orders);
    if (!sameJson(shape, this.#running?.shape) || this.#running?.pipeline.outdated) await this.#stopPipeline();
    if (!orders) return;
    if (this.#running) return this.#running.pipeline.update(orders);
    const reportNow = (): void => {
      this.#nextBeatMs = 0;
      this.#bell.ring();
    };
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
    const entry = progressEntry(this.#journals.access.link, this.#snapshot, this.#version);
    this.#version = entry.version;
    await this.#journals.broker.journal("progress").put(this.#journals.key.sign(entry));
  }
}
