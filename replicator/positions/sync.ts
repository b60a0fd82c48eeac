import type { Offsets, PartitionId, Span } from "../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../brokers/api/model/topics.ts";
import type { PositionSyncer } from "../../brokers/api/pipe/position-sync.ts";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Consumed, LiveSource, Source } from "../../brokers/api/pipe/source.ts";
import { mapValues } from "../../common/collections.ts";
import { memoize } from "../../common/memoize.ts";
import { messageOf } from "../../common/text.ts";
import { drainEpochOf } from "../../pod-contract/link-phase.ts";
import type { Snapshot } from "../../pod-contract/progress.ts";
import { sourceBounds } from "../measure/meter.ts";
import type { PodProgress } from "../pod-progress.ts";
import type { Run } from "../run/run.ts";
import { DispatchWait } from "./dispatch-wait.ts";
import { hasReached, type PendingCommit, PendingCommits } from "./pending-commits.ts";

const INTERVAL_MS = { resting: 1000, draining: 10, lateInDrain: 100 };
const CATCH_UP_MS = 200;

const endsOf = memoize((bounds: Record<PartitionId, Bounds>): Offsets => mapValues(bounds, ({ end }) => end));

export interface PositionSyncIo extends PodProgress {
  source: Source & LiveSource;
  positionSyncer: PositionSyncer;
  /** Called when the pod has drained, and when it has set the final positions. The write pause waits for both reports. */
  onDrainStep(): void;
}

/**
 * Scans the target for other writers' records where no positions are synced. A failure is only logged, because whatever
 * also stops writes is reported by the writes.
 */
export async function keepSurveying(run: Run, sink: Sink): Promise<void> {
  while (sink.survey && !run.stopped()) {
    await sink.survey().catch((error: unknown) => run.log.debug(`the target was not surveyed: ${messageOf(error)}`));
    await run.wait(INTERVAL_MS.resting);
  }
}

/**
 * Keeps the standby's consumer positions in step with the source's, and sees a drain through. Each round reads what is
 * consumed on the source, and applies the newest position that copying has caught up with.
 */
export class PositionSync {
  report: Pick<Snapshot, "positionSync" | "drained" | "positioned"> = {};
  consumed: Consumed | undefined;
  readonly #run: Run;
  readonly #io: PositionSyncIo;
  readonly #positions = new PendingCommits();
  readonly #dispatchWait: DispatchWait;
  #due: PendingCommit | undefined;
  /** The groups' positions that were last offered, and the source's ends that were read after them. */
  #offered: { groups: Consumed["groups"]; endsAfter: Offsets } | undefined;
  /**
   * The drain under way. `sinceMs` is when this pod saw the order, which was written after the fence, so no other clock
   * is involved.
   */
  #drain: { epoch: number; sinceMs: number } | undefined;

  constructor(run: Run, io: PositionSyncIo) {
    this.#run = run;
    this.#io = io;
    this.#dispatchWait = new DispatchWait(io.own);
  }

  async run(): Promise<void> {
    const run = this.#run;
    while (!run.stopped()) {
      const epoch = drainEpochOf(run.record);
      if (epoch !== this.#drain?.epoch) {
        this.#drain = epoch === undefined ? undefined : { epoch, sinceMs: performance.now() };
        // A pod that reports a drain writes no new base, so after a cancelled move its heartbeats would only grow.
        this.report = { positionSync: this.report.positionSync };
      }
      const begunMs = performance.now();
      const more = await this.#round().catch(async (error: unknown) => {
        if (this.report.positionSync?.ok !== false && !run.stopped())
          run.log.warn(`not keeping positions in step: ${messageOf(error)}`);
        this.report.positionSync = { ok: false, failed: true, problem: messageOf(error) };
        await this.#keepSafe().catch((it: unknown) => run.log.debug(`positions not kept safe: ${messageOf(it)}`));
        return false;
      });
      // A drain that lasts, as while it waits for an open transaction, must not keep the brokers busy.
      const isHurried = this.#drain && this.report.positioned !== epoch;
      const waitedMs = begunMs - (this.#drain?.sinceMs ?? begunMs);
      const hurriedMs = Math.min(INTERVAL_MS.lateInDrain, Math.max(INTERVAL_MS.draining, waitedMs / 50));
      if (!more && drainEpochOf(run.record) === epoch) await run.wait(isHurried ? hurriedMs : INTERVAL_MS.resting);
    }
  }

  /** One round of reading and applying positions. True if there is more to do at once. */
  async #round(): Promise<boolean> {
    const { source, positionSyncer, copied } = this.#io;
    const drain = this.#drain;
    const drained = await this.#drained();

    const unchecked = await positionSyncer.survey(copied());
    const consumed = await source.consumed(drained, positionSyncer.groups?.());
    const known = consumed === "soon" ? undefined : consumed.value;
    if (consumed !== "soon") this.consumed = known;
    const final = consumed !== "soon" && drained && !unchecked && (!known || known.asOfMs >= (drain?.sinceMs ?? 0));
    const reading = {
      position: positionSyncer.position(known),
      keep: this.#withUndispatched(this.#onlyOnTarget(), drained),
      finalFor: final ? drain?.epoch : undefined,
    };
    const endsAfter = await this.#endsAfter(known);
    this.#positions.offer({ ...reading, endsAfter, atMs: performance.now() });
    // A link that keeps up is there in a moment, and the position need not wait for the next round.
    if (!drain && !hasReached(copied(), endsAfter)) await this.#run.wait(CATCH_UP_MS);

    const due = this.#positions.due(copied());
    // This happens in one step with reading the ranges, so that an unreplicated write is always in the syncer's list or
    // in a range.
    positionSyncer.release(this.#run.record.flow.strandedListedUpTo);
    this.#due = due;
    const keep = this.#toKeep();
    const applied = !due || (await due.position.apply(keep, due.finalFor !== undefined));
    if (!due) await positionSyncer.keepSafe?.(keep);
    if (applied && due?.finalFor !== undefined) this.#reached("positioned", due.finalFor);
    if (consumed !== "soon")
      this.report.positionSync = {
        ok: known !== undefined,
        problem: consumed.unknown,
        behind: positionSyncer.behind?.(),
        waiting: this.#positions.longestWait(copied()),
        groups: known?.groups?.size,
      };
    return unchecked || !applied;
  }

  /** The source's ends at some time after these positions were first read. */
  async #endsAfter(consumed: Consumed | undefined): Promise<Offsets> {
    const groups = consumed?.groups;
    if (groups && groups === this.#offered?.groups && !this.#drain) return this.#offered.endsAfter;
    const endsAfter = endsOf(await sourceBounds(this.#io.source, this.#run.record.flow, true));
    this.#offered = { groups, endsAfter };
    return endsAfter;
  }

  /**
   * Runs after a round has failed, because a topic or a group that cannot be read must leave no other group without a
   * position.
   */
  async #keepSafe(): Promise<void> {
    const { source, positionSyncer } = this.#io;
    if (!positionSyncer.keepSafe || this.#run.stopped()) return;
    const reading = await source.availablePositions?.(positionSyncer.groups?.() ?? []).catch(() => undefined);
    await positionSyncer.keepSafe(this.#toKeep(), reading ?? { groups: new Map(), completeFor: [] });
  }

  /** The target's records that no position may pass. */
  #toKeep(): Record<PartitionId, Span[]> {
    const keep = { ...this.#due?.keep };
    for (const [id, spans] of Object.entries(this.#io.unrecovered())) keep[id] = [...(keep[id] ?? []), ...spans];
    return keep;
  }

  /**
   * The records that only the target has now. They are saved with a position, because an unreplicated write may be
   * listed and delivered while that older position is still the one that is due.
   */
  #onlyOnTarget(): Record<PartitionId, Span[]> {
    const { own, positionSyncer, unrecovered } = this.#io;
    const spans = { ...unrecovered() };
    for (const id of own) {
      const unreplicated = positionSyncer.state(id)?.unreplicated;
      if (unreplicated?.length) spans[id] = [...(spans[id] ?? []), ...unreplicated];
    }
    return spans;
  }

  /** A drain has waited for the source's dispatch backlog itself. */
  #withUndispatched(spans: Record<PartitionId, Span[]>, isDrained: boolean): Record<PartitionId, Span[]> {
    const { source } = this.#io;
    if (!source.hasDispatched) return spans;
    const hasDispatched = (sinceMs: number): boolean => isDrained || source.hasDispatched?.(sinceMs) === true;
    return this.#dispatchWait.including(spans, performance.now(), hasDispatched);
  }

  async #drained(): Promise<boolean> {
    const drain = this.#drain;
    if (!drain) return false;
    if (this.report.drained === drain.epoch) return true;
    const ends = await this.#io.source.finalEnds(drain.sinceMs, this.#run.record.quietMs);
    const copied = this.#io.copied();
    if (!ends || this.#io.own.some((id) => (copied[id] ?? 0) < (ends[id] ?? 0))) return false;
    this.#reached("drained", drain.epoch);
    return true;
  }

  #reached(step: "drained" | "positioned", epoch: number): void {
    if (this.report[step] === epoch) return;
    this.report[step] = epoch;
    this.#run.log.info({ epoch }, step);
    this.#io.onDrainStep();
  }
}
