import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { sameJson } from "../../../common/json.ts";
import { memoize } from "../../../common/memoize.ts";
import { Signal } from "../../../common/signal.ts";
import { messageOf } from "../../../common/text.ts";
import type { Observation } from "../../decide/cluster/health.ts";
import type { Action, ReadRequest } from "../../decide/model/decision.ts";
import { ActionQueue, type DueAction } from "./action-queue.ts";
import { type PollEntry, PollSchedule, REREAD_AFTER_MS } from "./poll-schedule.ts";
import type { Probe, Submission } from "./probe.ts";

/** How long actions are performed before the next observation. */
const ACT_FOR_MS = 2000;
/** A short wait, so that the decisions on one observation can all hand in their actions. */
const GATHER_MS = 5;

/** A resource that uses this monitor, with its latest submission. */
interface Subscriber<Facts, Change> extends Submission<Change> {
  /** The last observation that read for this resource. */
  observation: Observation<Facts> | undefined;
  /** Whether that observation answered the resource's current read request. */
  answered: boolean;
}

export interface MonitorContext {
  log: Logger;
  leading(): boolean;
  /** Called for each resource that an observation read for. `prompt` asks for the resource to be decided at once. */
  onObserved(resourceKey: string, prompt: boolean): void;
}

/**
 * Alternately observes and changes one broker or site. Decisions read the monitor's last observation and leave their
 * actions with it, so no decision ever waits on a region. Each monitor has its own loop, so a dead region delays no
 * other. Actions never overlap an observation, and each observation discards the actions that are still waiting.
 */
export class Monitor<Facts, Change extends Action> {
  /** The latest observation. Undefined before the first. */
  last: Observation<Facts> | undefined;
  readonly #probe: Probe<Facts, Change>;
  readonly #context: MonitorContext;
  readonly #wakeUp = new Signal();
  readonly #subscribers = new Map<string, Subscriber<Facts, Change>>();
  readonly #actions: ActionQueue<Change>;
  readonly #schedule: PollSchedule;
  readonly #refreshed = memoize((latest: Observation<Facts>) =>
    memoize(({ facts, atMs }: Observation<Facts>) => ({
      atMs,
      facts: facts && latest.facts && this.#probe.refresh(facts, latest.facts),
    })),
  );
  readonly #ended: Promise<void>;
  /**
   * Whether the last observation read for every subscriber. Such an observation also counts for one that subscribes
   * later.
   */
  #wasWhole = false;
  /** The resources that are being decided on the last observation. A new observation would discard their actions. */
  readonly #deciding = new Set<string>();
  /** Set when a resource needs an observation that it has not had, so the usual pause is skipped. */
  #lookAgain = false;
  #stopped = false;

  constructor(probe: Probe<Facts, Change>, context: MonitorContext) {
    this.#probe = probe;
    this.#context = context;
    this.#actions = new ActionQueue(probe, context.log);
    this.#schedule = new PollSchedule(probe.pace);
    this.#ended = this.#run();
  }

  /**
   * The last observation that read for this resource, with its own time and the latest heartbeats. Failing that, the
   * latest.
   */
  seenBy(resourceKey: string | undefined): Observation<Facts> | undefined {
    const { last } = this;
    const observation = resourceKey === undefined ? undefined : this.#subscribers.get(resourceKey)?.observation;
    return last?.facts && observation && observation !== last ? this.#refreshed(last)(observation) : last;
  }

  /** Whether the last observation succeeded and left this resource out, so that the resource's facts are older. */
  isBehindFor(resourceKey: string): boolean {
    return (
      this.last?.facts !== undefined && !this.#wasWhole && this.#subscribers.get(resourceKey)?.observation !== this.last
    );
  }

  /** Replaces the resource's waiting actions, so that only those of its latest decision are ever performed. */
  submit(resourceKey: string, submission: Submission<Change>): void {
    const before = this.#subscribers.get(resourceKey);
    const same = sameJson([submission.readRequest, submission.needs], [before?.readRequest, before?.needs]);
    // Actions that were decided on older facts are dropped. The resource is read next, and then decided again.
    const outdated = (submission.busy || submission.actions.length > 0) && this.isBehindFor(resourceKey);
    const actions = outdated ? [] : submission.actions;
    const answered = same && !outdated && before?.answered === true;
    this.#subscribers.set(resourceKey, { ...submission, actions, observation: before?.observation, answered });
    if (!same || outdated) this.#lookAgain = true;
    this.#deciding.delete(resourceKey);
    if ((this.#lookAgain && this.#deciding.size === 0) || (actions.length > 0 && this.#hasWork())) this.#wakeUp.ring();
  }

  withdraw(resourceKey: string): void {
    this.#subscribers.delete(resourceKey);
    this.#deciding.delete(resourceKey);
    this.#actions.forget(resourceKey);
  }

  /** Why the first of these actions that has been tried did not work. */
  failureOf(actions: Change[]): string | undefined {
    return actions.map((action) => this.#actions.failureOf(action)).find(Boolean);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#wakeUp.ring();
    await this.#probe.close().catch((error: unknown) => this.#context.log.warn(`not closed: ${messageOf(error)}`));
    await this.#ended;
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      await sleep(GATHER_MS);
      if (this.last?.facts) await this.#act();
      if (this.#stopped) return;
      await this.#observe();
      const { resting, urgent } = this.#probe.intervalMs;
      if (!this.#hasWork() && !this.#stopped) await this.#wakeUp.wait(this.#isUrgent() ? urgent : resting);
    }
  }

  #isUrgent(): boolean {
    return [...this.#subscribers.values()].some(({ readRequest }) => readRequest.urgent);
  }

  #hasWork(): boolean {
    if (this.#lookAgain && this.#deciding.size === 0) return true;
    return this.#context.leading() && this.last?.facts !== undefined && this.#actions.hasDue(this.#subscribers);
  }

  async #observe(): Promise<void> {
    const atMs = performance.now();
    this.#lookAgain = false;
    const asking = [...this.#subscribers];
    const { covered, prompt } = this.#schedule.next(
      new Map(asking.map(([name, it]) => [name, this.#entryOf(it)])),
      atMs,
    );
    const readRequests = asking.map(([name, { readRequest }]) =>
      covered.has(name) ? readRequest : withoutLoad(readRequest),
    );
    const whole = asking.every(([name]) => covered.has(name));
    const previous = covered.size === 0 && !whole ? this.last?.facts : undefined;
    try {
      this.last = {
        atMs,
        facts: await (previous ? this.#probe.pollHeartbeats(previous) : this.#probe.observe(readRequests)),
      };
    } catch (error) {
      this.last = { atMs, error };
    }
    this.#wasWhole = whole;
    this.#actions.forgetOldFailures(atMs);
    if (this.#stopped) return;
    const asked = new Map(asking);
    this.#deciding.clear();
    for (const name of this.last.facts ? prompt : []) if (this.#subscribers.has(name)) this.#deciding.add(name);
    for (const [name, subscriber] of this.#subscribers) {
      // The waiting actions were decided on an observation that is now out of date.
      subscriber.actions = [];
      if (!this.last.facts) {
        subscriber.observation = undefined;
        subscriber.answered = false;
        this.#context.onObserved(name, this.#entryOf(subscriber).busy);
        continue;
      }
      if (covered.has(name)) {
        subscriber.observation = this.last;
        subscriber.answered = sameJson(subscriber.readRequest, asked.get(name)?.readRequest);
      }
      const isOverdue = subscriber.observation !== undefined && atMs - subscriber.observation.atMs >= REREAD_AFTER_MS;
      if (!subscriber.answered || isOverdue) this.#lookAgain = true;
      if (covered.has(name)) this.#context.onObserved(name, prompt.has(name));
    }
  }

  #entryOf({ readRequest, busy = false, needs = [], observation, answered }: Subscriber<Facts, Change>): PollEntry {
    const urgent = readRequest.urgent === true;
    const coveredAtMs = answered ? observation?.atMs : undefined;
    return { load: this.#probe.loadOf(readRequest), busy: busy || urgent, urgent, needs, coveredAtMs };
  }

  async #act(): Promise<void> {
    const untilMs = performance.now() + ACT_FOR_MS;
    const tried = new Set<string>();
    while (performance.now() < untilMs && !this.#stopped && this.#context.leading()) {
      const together = this.#next(tried);
      // More actions may be about to arrive from resources that are still deciding. A move does not wait for those.
      const expectsMore = tried.size > 0 && this.#deciding.size > 0 && !this.#isUrgent();
      if (together.length === 0 && !expectsMore) return;
      if (together.length === 0) await sleep(GATHER_MS);
      for (const { description } of together) tried.add(description);
      await Promise.all(together.map((due) => this.#actions.perform(due, () => this.#stopped)));
    }
  }

  #next(tried: Set<string>): DueAction<Change>[] {
    return this.last?.facts ? this.#actions.next(this.#subscribers, tried) : [];
  }
}

/** The part of a read request that is in every observation, even one that does not read for its resource. */
function withoutLoad(readRequest: ReadRequest): ReadRequest {
  return { ...readRequest, topics: undefined, objects: undefined, autoscalers: undefined, readers: undefined };
}
