import type { Logger } from "pino";
import { type Clock, sleepOn } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";
import { Signal } from "../../../common/signal.ts";
import { messageOf } from "../../../common/text.ts";
import type { Observation } from "../../decide/cluster/health.ts";
import type { Action } from "../../decide/model/decision.ts";
import { ActionQueue } from "./action-queue.ts";
import { anyChange, ChangeIndex, type Diff, EVERYTHING } from "./changes.ts";
import type { Probe, Submission } from "./probe.ts";

/** How long actions are performed before the next observation. It grows with a slow one, or little would get done. */
const ACT_FOR_MS = { least: 2000, perMsObserved: 2, most: 6000 };
/** How long the decisions on one observation are waited for. The next observation would discard their actions. */
const DECIDE_WITHIN_MS = 2000;
/** The least pause before an observation that a watch asks for, so that a burst of events shares one. */
const GATHER_MS = 20;
/** The least pause after an observation that failed. */
const RETRY_MS = 250;
/** While a move waits, the pause between observations grows to the wait divided by this, so a stuck move costs little. */
const LOOKS_PER_WAIT = 40;
/** For how many observations a resource stays active, so that it is still read between two of its steps. */
const STAYS_ACTIVE = 2;

interface Subscriber extends Pick<Submission<unknown>, "readRequest" | "needs"> {
  /** How many more observations count the resource as active. */
  activeFor: number;
}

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
 * was active in that one. Actions never overlap an observation.
 */
export class Monitor<Facts, Change extends Action> {
  /** The latest observation. Undefined before the first. */
  last: Observation<Facts> | undefined;
  readonly #probe: Probe<Facts, Change>;
  readonly #context: MonitorContext;
  readonly #diff: Diff<Facts>;
  readonly #wakeUp: Signal;
  readonly #actions: ActionQueue<Change>;
  readonly #subscribers = new Map<string, Subscriber>();
  readonly #index = new ChangeIndex();
  readonly #ended: Promise<void>;
  /** The resources that were active in the last observation, with those that they need. */
  #active = new Set<string>();
  /** The resources that a person waits on, with those that they need. */
  #urgent = new Set<string>();
  /** The active resources that have yet to be decided on the last observation. */
  #deciding = new Set<string>();
  /** The resources that wait for an observation. */
  readonly #unread = new Set<string>();
  /** When the move under way began, or last had an action here. */
  #steppedAtMs = 0;
  #hasNews = false;
  #stopped = false;

  constructor(probe: Probe<Facts, Change>, context: MonitorContext, diff: Diff<Facts> = anyChange) {
    this.#probe = probe;
    this.#context = context;
    this.#diff = diff;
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
    return this.last?.facts !== undefined && !this.#active.has(resourceKey);
  }

  /** Replaces the resource's waiting actions, so that only those of its latest decision are ever performed. */
  submit(resourceKey: string, submission: Submission<Change>): void {
    const { readRequest, needs = [], actions, confirm } = submission;
    const before = this.#subscribers.get(resourceKey);
    const isNew = !sameJson([readRequest, needs], [before?.readRequest, before?.needs]);
    const isActive = isNew || submission.active || readRequest.urgent || actions.length > 0;
    const activeFor = isActive ? STAYS_ACTIVE : (before?.activeFor ?? 0);
    this.#subscribers.set(resourceKey, { readRequest, needs, activeFor });
    if (isNew) this.#index.set(resourceKey, submission);
    if (readRequest.urgent) for (const key of [resourceKey, ...needs]) this.#urgent.add(key);

    const isBehind = this.isBehindFor(resourceKey);
    if (isNew || (isActive && isBehind)) this.#unread.add(resourceKey);
    this.#actions.set(resourceKey, isBehind ? [] : actions, confirm);
    const wasAwaited = this.#deciding.delete(resourceKey);
    const mayGoOn = this.#deciding.size === 0 || this.#urgent.has(resourceKey);
    if ((isActive || wasAwaited) && mayGoOn) this.#wakeUp.ring();
  }

  withdraw(resourceKey: string): void {
    for (const it of [this.#subscribers, this.#index, this.#active, this.#unread]) it.delete(resourceKey);
    this.#actions.forget(resourceKey);
    if (this.#deciding.delete(resourceKey)) this.#wakeUp.ring();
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
      await this.#observe();
      const observedMs = clock.monotonicMs();
      const leftMs = (): number => observedMs + this.#pauseMs() - clock.monotonicMs();
      for (let ms = leftMs(); ms > 0 && !this.#stopped; ms = leftMs()) await this.#wakeUp.wait(ms);
      await this.#act(observedMs - (this.last?.atMs ?? observedMs));
    }
  }

  async #observe(): Promise<void> {
    const atMs = this.#context.clock.monotonicMs();
    const active = this.#withNeeds(({ activeFor }) => activeFor > 0);
    const all = [...this.#subscribers.values()];
    for (const subscriber of all) subscriber.activeFor = Math.max(0, subscriber.activeFor - 1);
    this.#unread.clear();
    this.#hasNews = false;
    const before = this.last;
    try {
      const readRequests = all.map(({ readRequest }) => readRequest);
      const ofActive = [...active].flatMap((key) => this.#subscribers.get(key)?.readRequest ?? []);
      this.last = { atMs, facts: await this.#probe.observe(readRequests, ofActive) };
    } catch (error) {
      this.last = { atMs, error };
    }
    if (this.#stopped) return;
    this.#actions.clear();
    this.#active = active;
    if (!this.#hasUrgent(this.#active)) this.#steppedAtMs = atMs;
    this.#urgent = this.#withNeeds(({ readRequest }) => readRequest.urgent === true);
    this.#deciding = new Set([...active].filter((key) => this.#subscribers.has(key)));
    const concerned = this.#index.concernedBy(this.#changes(before, this.last));
    for (const key of new Set([...this.#deciding, ...concerned])) this.#context.wake(key, this.#urgent.has(key));
  }

  #withNeeds(isWanted: (subscriber: Subscriber) => boolean): Set<string> {
    const keys = new Set<string>();
    for (const [resourceKey, subscriber] of this.#subscribers)
      if (isWanted(subscriber)) for (const key of [resourceKey, ...(subscriber.needs ?? [])]) keys.add(key);
    return keys;
  }

  #changes(before: Observation<Facts> | undefined, after: Observation<Facts>): string[] {
    if (before?.facts && after.facts) return this.#diff(before.facts, after.facts);
    return before && !before.facts && !after.facts ? [] : [EVERYTHING];
  }

  /** How long after the last observation the loop goes on, as things stand. A move waits only for its own decisions. */
  #pauseMs(): number {
    const { resting, urgent } = this.#probe.intervalMs;
    const stoodMs = (this.last?.atMs ?? 0) - this.#steppedAtMs;
    const intervalMs = this.#urgent.size > 0 ? Math.min(resting, Math.max(urgent, stoodMs / LOOKS_PER_WAIT)) : resting;
    if (!this.last?.facts) return this.#unread.size > 0 ? RETRY_MS : Math.max(RETRY_MS, intervalMs);
    if (this.#hasUrgent(this.#deciding)) return DECIDE_WITHIN_MS;
    if (this.#hasUrgent(this.#unread) || this.#canPerform(this.#urgent)) return 0;
    if (this.#deciding.size > 0) return DECIDE_WITHIN_MS;
    if (this.#unread.size > 0 || this.#canPerform()) return 0;
    return this.#hasNews ? GATHER_MS : intervalMs;
  }

  /** Other actions wait while a move has any, or needs an observation, so that each of its steps follows at once. */
  async #act(observedForMs: number): Promise<void> {
    const { clock } = this.#context;
    const { least, perMsObserved, most } = ACT_FOR_MS;
    const untilMs = clock.monotonicMs() + Math.min(most, Math.max(least, perMsObserved * observedForMs));
    let isMoving = false;
    while (clock.monotonicMs() < untilMs) {
      isMoving ||= this.#hasUrgent(this.#unread) || this.#canPerform(this.#urgent);
      const only = isMoving ? this.#urgent : undefined;
      if (!this.#canPerform(only)) return;
      await this.#actions.performNext(only);
      if (isMoving) this.#steppedAtMs = clock.monotonicMs();
    }
  }

  #canPerform(only?: ReadonlySet<string>): boolean {
    return !this.#stopped && this.last?.facts !== undefined && this.#context.leading() && this.#actions.hasDue(only);
  }

  #hasUrgent(keys: ReadonlySet<string>): boolean {
    for (const key of keys) if (this.#urgent.has(key)) return true;
    return false;
  }
}
