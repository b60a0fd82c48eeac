import type { Logger } from "pino";
import type { Clock } from "../../../common/clock.ts";
import { getOrCreate, groupBy } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { Action } from "../../decide/model/decision.ts";
import { describeAction } from "../../decide/model/describe-action.ts";
import type { Probe, Submission } from "./probe.ts";

const REPEATS = { most: 5, withinMs: 10_000 };
const MOST_TOGETHER = { concurrent: 32, topics: 16, merged: 200 };
const MAX_BACKOFF_MS = 15_000;
const REST_PER_MS_WASTED = 3;

/** An action's description identifies it across decisions. */
const descriptionOf = memoize((action: Action) => describeAction(action));

/** The one topic that an action touches, if the action can go beside the same resource's actions on other topics. */
function topicOf(action: Action): string | undefined {
  return action.do === "upkeep" ? action.order.topic : undefined;
}

type Performer<Change> = Pick<Probe<unknown, Change>, "perform" | "isIndependent" | "mayOverlapObservation" | "merge">;

interface Waiting<Change> extends Pick<Submission<Change>, "confirm"> {
  resourceKey: string;
  action: Change;
}

/** What is remembered of an action that has been tried lately. */
interface Attempts {
  lastMs: number;
  doneAtMs: number[];
  failure?: { message: string; count: number; retryAtMs: number } | undefined;
  /** Set once the action has failed, by itself or merged with others. Only by itself can it be blamed. */
  goesAlone?: boolean;
}

interface ResourceHistory {
  lastTurn: number;
  /** For each kind of action whose last attempt failed, when that kind may be tried again. */
  restsUntilMs: Map<string, number>;
}

/**
 * The actions that wait for one broker or site. Resources take turns, so one with many actions, or with actions that
 * hang, delays no other. Different resources' actions go together where the probe allows it.
 */
export class ActionQueue<Change extends Action> {
  readonly #probe: Performer<Change>;
  readonly #log: Pick<Logger, "debug" | "info" | "warn">;
  readonly #clock: Clock;
  readonly #waiting = new Map<string, Waiting<Change>[]>();
  /** The descriptions of the actions that were tried since the last observation. */
  readonly #tried = new Set<string>();
  readonly #attempts = new Map<string, Attempts>();
  readonly #resources = new Map<string, ResourceHistory>();
  #turns = 0;
  #isClosed = false;

  constructor(probe: Performer<Change>, log: Logger, clock: Clock) {
    this.#probe = probe;
    this.#log = log;
    this.#clock = clock;
  }

  /** Replaces the resource's waiting actions. */
  set(resourceKey: string, actions: Change[], confirm: Waiting<Change>["confirm"]): void {
    const waiting = actions.map((action) => ({ resourceKey, action, confirm }));
    if (waiting.length > 0) this.#waiting.set(resourceKey, waiting);
    else this.#waiting.delete(resourceKey);
  }

  forget(resourceKey: string): void {
    this.#waiting.delete(resourceKey);
    this.#resources.delete(resourceKey);
  }

  /** Drops every waiting action. Call when a new observation has outdated the one that they were decided on. */
  clear(): void {
    this.#waiting.clear();
    this.#tried.clear();
    const oldMs = this.#clock.monotonicMs() - 5 * MAX_BACKOFF_MS;
    for (const [description, { lastMs }] of this.#attempts) if (lastMs < oldMs) this.#attempts.delete(description);
  }

  /** From now on failures are not logged, since closing a probe fails whatever it has under way. */
  close(): void {
    this.#isClosed = true;
  }

  /** Whether `performNext` has anything to do. */
  hasDue(only?: ReadonlySet<string>): boolean {
    return !this.#due(only).next().done;
  }

  /**
   * Performs those of these resources' next actions that need not wait for the end of an observation, and first tells
   * `onBegin` whose they are. Undefined if there are none.
   */
  performOverlapping(only: ReadonlySet<string>, onBegin: (resourceKey: string) => void): Promise<void> | undefined {
    const due = [...this.#due(only)]
      .filter(({ action }) => this.#probe.mayOverlapObservation?.(action))
      .slice(0, MOST_TOGETHER.concurrent);
    for (const { resourceKey } of due) onBegin(resourceKey);
    return due.length > 0 ? this.#performAll(due) : undefined;
  }

  /** Performs the next action and those that can go with it. `only` names urgent resources, and leaves out the rest. */
  async performNext(only?: ReadonlySet<string>): Promise<void> {
    const lastTurnOf = ({ resourceKey }: Waiting<Change>): number => this.#resources.get(resourceKey)?.lastTurn ?? 0;
    const due = [...this.#due(only)].sort((left, right) => lastTurnOf(left) - lastTurnOf(right));
    const byIndependence = groupBy(due, ({ action }) => this.#probe.isIndependent?.(action) === true);
    // The two kinds take turns, so that an action that hangs delays no journal write. A move waits for both anyway.
    const going = [...byIndependence].slice(0, only ? undefined : 1);
    await Promise.all(
      going.map(([areIndependent, same]) =>
        areIndependent ? this.#performAll(same.slice(0, MOST_TOGETHER.concurrent)) : this.#performFirst(same),
      ),
    );
  }

  failureOf(action: Change): string | undefined {
    return this.#attempts.get(descriptionOf(action))?.failure?.message;
  }

  /** Each resource's next action. One that has failed goes last, because it may time out again. */
  *#due(only: ReadonlySet<string> | undefined): Generator<Waiting<Change>> {
    const nowMs = this.#clock.monotonicMs();
    const taken = new Set<string>();
    for (const [resourceKey, waiting] of this.#waiting) {
      if (only && !only.has(resourceKey)) continue;
      const rests = only ? undefined : this.#resources.get(resourceKey)?.restsUntilMs;
      let next: { due: Waiting<Change>; count: number } | undefined;
      for (const due of waiting) {
        const description = descriptionOf(due.action);
        const { count = 0, retryAtMs = 0 } = this.#attempts.get(description)?.failure ?? {};
        if (this.#tried.has(description) || taken.has(description)) continue;
        if (nowMs < Math.max(retryAtMs, rests?.get(due.action.do) ?? 0)) continue;
        if (!next || count < next.count) next = { due, count };
        if (count === 0) break;
      }
      if (!next) continue;
      taken.add(descriptionOf(next.due.action));
      yield next.due;
    }
  }

  async #performFirst([first, ...others]: Waiting<Change>[]): Promise<void> {
    if (!first) return;
    if (topicOf(first.action) === undefined) return this.#performMerged(first, others);
    return this.#performAll(this.#besideOnOtherTopics(first));
  }

  /** `first`, and the actions on other topics that follow it. One that has failed, or is for no topic, ends the run. */
  #besideOnOtherTopics(first: Waiting<Change>): Waiting<Change>[] {
    const waiting = this.#waiting.get(first.resourceKey) ?? [];
    const byTopic = new Map([[topicOf(first.action), first]]);
    for (const next of waiting.slice(waiting.indexOf(first) + 1)) {
      if (this.#tried.has(descriptionOf(next.action))) continue;
      const topic = topicOf(next.action);
      if (topic === undefined || this.failureOf(next.action) || byTopic.size === MOST_TOGETHER.topics) break;
      if (!byTopic.has(topic)) byTopic.set(topic, next);
    }
    return [...byTopic.values()];
  }

  async #performAll(together: Waiting<Change>[]): Promise<void> {
    await Promise.all(together.map((due) => this.#perform(due.action, [due])));
  }

  #performMerged(first: Waiting<Change>, others: Waiting<Change>[]): Promise<void> {
    const mayMerge = ({ action }: Waiting<Change>): boolean => !this.#attempts.get(descriptionOf(action))?.goesAlone;
    const parts = [first];
    let whole = first.action;
    for (const other of mayMerge(first) ? others.filter(mayMerge) : []) {
      const merged = parts.length < MOST_TOGETHER.merged && this.#probe.merge?.(whole, other.action);
      if (!merged) continue;
      whole = merged;
      parts.push(other);
    }
    return this.#perform(whole, parts);
  }

  async #perform(whole: Change, parts: Waiting<Change>[]): Promise<void> {
    const begunMs = this.#clock.monotonicMs();
    for (const { resourceKey, action } of parts) {
      this.#tried.add(descriptionOf(action));
      this.#historyOf(resourceKey).lastTurn = ++this.#turns;
    }
    try {
      await Promise.all(parts.map(({ confirm }) => confirm?.()));
      await this.#probe.perform(whole);
      for (const part of parts) this.#noteDone(part, begunMs);
    } catch (error) {
      for (const part of parts) {
        this.#attemptsOf(part.action).goesAlone = true;
        if (parts.length === 1) this.#noteFailure(part, messageOf(error), begunMs);
      }
    }
  }

  /** An action that keeps having to be repeated counts as failed, so that a fight with another controller backs off. */
  #noteDone(done: Waiting<Change>, begunMs: number): void {
    const { resourceKey, action } = done;
    const attempts = this.#attemptsOf(action);
    attempts.doneAtMs = [...attempts.doneAtMs.filter((atMs) => begunMs - atMs < REPEATS.withinMs), attempts.lastMs];
    if (action.do !== "journal" && attempts.doneAtMs.length > REPEATS.most) {
      this.#noteFailure(done, "It does not last; something else may be undoing it.", begunMs);
      return;
    }
    attempts.failure = undefined;
    attempts.goesAlone = false;
    this.#resources.get(resourceKey)?.restsUntilMs.delete(action.do);
    this.#log[action.do === "journal" ? "debug" : "info"](`did ${descriptionOf(action)}`);
  }

  /** After a second failure in a row, the resource's actions of that kind rest for a multiple of the time wasted. */
  #noteFailure({ resourceKey, action }: Waiting<Change>, cause: string, begunMs: number): void {
    const attempts = this.#attemptsOf(action);
    const nowMs = attempts.lastMs;
    const count = (attempts.failure?.count ?? 0) + 1;
    const message = `Could not ${descriptionOf(action)}. ${capitalized(cause)}`;
    attempts.failure = { message, count, retryAtMs: nowMs + Math.min(MAX_BACKOFF_MS, 125 * 2 ** count) };
    const rests = this.#resources.get(resourceKey)?.restsUntilMs;
    const restMs = rests?.has(action.do) ? Math.min(MAX_BACKOFF_MS, REST_PER_MS_WASTED * (nowMs - begunMs)) : 0;
    rests?.set(action.do, nowMs + restMs);
    if (!this.#isClosed) this.#log.warn(message);
  }

  /** The record of an action whose attempt has just ended. */
  #attemptsOf(action: Change): Attempts {
    const attempts = getOrCreate(this.#attempts, descriptionOf(action), (): Attempts => ({ lastMs: 0, doneAtMs: [] }));
    attempts.lastMs = this.#clock.monotonicMs();
    return attempts;
  }

  #historyOf(resourceKey: string): ResourceHistory {
    return getOrCreate(this.#resources, resourceKey, () => ({ lastTurn: 0, restsUntilMs: new Map() }));
  }
}
