import type { Logger } from "pino";
import { type Clock, sleepOn } from "../../../common/clock.ts";
import { Signal } from "../../../common/signal.ts";
import { messageOf } from "../../../common/text.ts";
import type { Observation } from "../../decide/cluster/health.ts";
import type { Action } from "../../decide/model/decision.ts";
import { ActionQueue } from "./action-queue.ts";
import { anyChange, type Diff, EVERYTHING } from "./changes.ts";
import { type Backlog, pauseMs } from "./pause.ts";
import type { Probe, Submission } from "./probe.ts";
import { type Round, Subscribers } from "./subscribers.ts";
import type { Traffic } from "./traffic.ts";

/** How long actions are performed before the next observation. It grows with a slow one, or little would get done. */
const ACT_FOR_MS = { least: 2000, perMsObserved: 2, most: 6000 };
/** How much older than the usual pause facts may get before their age alone may change a decision. */
const OVERDUE_MS = 3000;

export interface MonitorContext {
  log: Logger;
  clock: Clock;
  leading(): boolean;
  /** Asks for a resource to be decided, because an observation has news for it. */
  wake(resourceKey: string, isUrgent: boolean): void;
}

/**
 * Observes one broker or site, has the resources that this concerns decided, performs their actions, and begins again.
 * Decisions read the last observation and leave their actions here, so none ever waits on a region, and each monitor has
 * its own loop, so a dead region delays no other.
 *
 * An action rests on current facts: it is performed only if it was decided on the last observation, and its resource
 * was active in that one. Only a move's journal writes overlap an observation, and it then does not count for them.
 */
export class Monitor<Facts, Change extends Action> {
  /** The latest observation. Undefined before the first. */
  last: Observation<Facts> | undefined;
  /** When an observation last ended with facts, on the monotonic clock. */
  answeredAtMs: number | undefined;
  /** When an observation last ended with facts after a failure, or after a silence of more than two pauses. */
  returnedAtMs = Number.NEGATIVE_INFINITY;
  readonly #probe: Probe<Facts, Change>;
  readonly #context: MonitorContext;
  readonly #diff: Diff<Facts>;
  readonly #traffic: Traffic<Facts> | undefined;
  readonly #wakeUp: Signal;
  readonly #actions: ActionQueue<Change>;
  readonly #subscribers = new Subscribers();
  readonly #ended: Promise<void>;
  /** When the move under way began, or last had an action here. */
  #steppedAtMs = 0;
  #hasNews = false;
  #isObserving = false;
  #stopped = false;

  constructor(
    probe: Probe<Facts, Change>,
    context: MonitorContext,
    diff: Diff<Facts> = anyChange,
    traffic?: Traffic<Facts>,
  ) {
    this.#probe = probe;
    this.#context = context;
    this.#diff = diff;
    this.#traffic = traffic;
    this.#wakeUp = new Signal(context.clock);
    this.#actions = new ActionQueue(probe, context.log, context.clock);
    probe.watch?.(() => {
      this.#hasNews = true;
      this.#wakeUp.ring();
    });
    this.#ended = this.#run();
  }

  /** Whether the last observation may have facts about this resource that are older than the observation itself. */
  isBehindFor(resourceKey: string): boolean {
    return this.last?.facts !== undefined && !this.#subscribers.wasActive(resourceKey);
  }

  /** Whether the resource would be shown what its last decision was. Facts that are not renewed do not count as such. */
  isUnchangedFor(resourceKey: string): boolean {
    const ageMs = this.last?.facts ? this.#context.clock.monotonicMs() - this.last.atMs : 0;
    return ageMs < this.#probe.intervalMs.resting + OVERDUE_MS && !this.#subscribers.hasTraffic(resourceKey);
  }

  /** Replaces the resource's waiting actions, so that only those of its latest decision are ever performed. */
  submit(resourceKey: string, submission: Submission<Change>): void {
    const isBehind = this.isBehindFor(resourceKey);
    this.#actions.set(resourceKey, isBehind ? [] : submission.actions, submission.confirm);
    const nowMs = this.#context.clock.monotonicMs();
    if (this.#subscribers.submit(resourceKey, submission, isBehind, nowMs)) this.#wakeUp.ring();
  }

  withdraw(resourceKey: string): void {
    this.#subscribers.withdraw(resourceKey);
    this.#actions.forget(resourceKey);
    this.#wakeUp.ring();
  }

  /** Why the first of these actions that has been tried did not work. */
  failureOf(actions: Change[]): string | undefined {
    return actions.map((action) => this.#actions.failureOf(action)).find(Boolean);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#actions.close();
    this.#wakeUp.ring();
    await this.#probe.close().catch((error: unknown) => this.#context.log.warn(`not closed: ${messageOf(error)}`));
    await this.#ended;
  }

  async #run(): Promise<void> {
    const { clock } = this.#context;
    for (await sleepOn(clock, 0); !this.#stopped; await sleepOn(clock, 0)) {
      const round = this.#subscribers.beginRound();
      await Promise.all([this.#observe(round), this.#actWhileObserving(round)]);
      const observedMs = clock.monotonicMs();
      const leftMs = (): number => observedMs + this.#pauseMs() - clock.monotonicMs();
      for (let ms = leftMs(); ms > 0 && !this.#stopped; ms = leftMs()) await this.#wakeUp.wait(ms);
      await this.#act(observedMs - (this.last?.atMs ?? observedMs));
    }
  }

  async #observe(round: Round): Promise<void> {
    const { clock, wake } = this.#context;
    const subscribers = this.#subscribers;
    const [atMs, before] = [clock.monotonicMs(), this.last];
    this.#isObserving = true;
    this.#hasNews = false;
    try {
      this.last = { atMs, facts: await this.#probe.observe(round.readRequests, [...round.active.values()]) };
      const nowMs = clock.monotonicMs();
      const silentMs = nowMs - (this.answeredAtMs ?? nowMs);
      if (before?.error || silentMs > 2 * this.#probe.intervalMs.resting) this.returnedAtMs = nowMs;
      this.answeredAtMs = nowMs;
    } catch (error) {
      this.last = { atMs, error };
    }
    this.#isObserving = false;
    this.#wakeUp.ring();
    if (this.#stopped) return;
    this.#actions.clear();
    const { facts } = this.last;
    if (this.#traffic && before?.facts && facts)
      subscribers.noteTraffic(this.#traffic({ facts: before.facts, atMs: before.atMs }, { facts, atMs }));
    const wasMoving = [...subscribers.urgent].some((key) => round.active.has(key));
    if (!wasMoving) this.#steppedAtMs = atMs;
    for (const key of subscribers.endRound(round, this.#changes(before, this.last), clock.monotonicMs()))
      wake(key, subscribers.urgent.has(key));
  }

  /**
   * A step is often decided on one side's observation while the other side's is under way. If its write waited here, the
   * next decision would replace it with a record that differs in its times, and the journals would need repairing.
   */
  async #actWhileObserving(round: Round): Promise<void> {
    const outdate = (resourceKey: string): void => this.#subscribers.outdate(round, resourceKey);
    while (this.#isObserving && !this.#stopped) {
      const { urgent } = this.#subscribers;
      const acting = this.#canPerform(urgent) ? this.#actions.performOverlapping(urgent, outdate) : undefined;
      await (acting ?? this.#wakeUp.wait(this.#probe.intervalMs.resting));
    }
  }

  #changes(before: Observation<Facts> | undefined, after: Observation<Facts>): string[] {
    if (before?.facts && after.facts) return this.#diff(before.facts, after.facts);
    return before && !before.facts && !after.facts ? [] : [EVERYTHING];
  }

  #pauseMs(): number {
    const { urgent } = this.#subscribers;
    const stoodMs = (this.last?.atMs ?? 0) - this.#steppedAtMs;
    return pauseMs({
      intervalMs: this.#probe.intervalMs,
      hasFacts: this.last?.facts !== undefined,
      hasNews: this.#hasNews,
      all: this.#backlog(),
      moving: urgent.size > 0 ? { ...this.#backlog(urgent), count: urgent.size, stoodMs } : undefined,
    });
  }

  #backlog(only?: ReadonlySet<string>): Backlog {
    return { ...this.#subscribers.backlog(only), hasActions: this.#canPerform(only) };
  }

  /** Other actions wait while a move has any, or needs an observation, so that each of its steps follows at once. */
  async #act(observedForMs: number): Promise<void> {
    const { clock } = this.#context;
    const { least, perMsObserved, most } = ACT_FOR_MS;
    const untilMs = clock.monotonicMs() + Math.min(most, Math.max(least, perMsObserved * observedForMs));
    let isMoving = false;
    while (clock.monotonicMs() < untilMs) {
      const { urgent } = this.#subscribers;
      const { awaitsObservation, hasActions } = this.#backlog(urgent);
      isMoving ||= awaitsObservation || hasActions;
      const only = isMoving ? urgent : undefined;
      if (!this.#canPerform(only)) return;
      await this.#actions.performNext(only);
      if (isMoving) this.#steppedAtMs = clock.monotonicMs();
    }
  }

  #canPerform(only?: ReadonlySet<string>): boolean {
    return !this.#stopped && this.last?.facts !== undefined && this.#context.leading() && this.#actions.hasDue(only);
  }
}
