import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { sameJson } from "../../common/json.ts";
import { memoize } from "../../common/memoize.ts";
import { Signal } from "../../common/signal.ts";
import { messageOf } from "../../common/text.ts";
import type { Action, ReadRequest } from "../decide/model/decision.ts";
import { ActionQueue, type Due } from "./action-queue.ts";
import { type Member, type Pace, PollSchedule, REREAD_AFTER_MS } from "./poll-schedule.ts";

const ACT_FOR_MS = 2000;
const GATHER_MS = 5;

/** The I/O of one broker or one site. */
export interface Probe<Facts, Change> {
  intervalMs: { resting: number; urgent: number };
  pace: Pace;
  /** What an interest adds to an observation, in the pace's unit. */
  loadOf(readRequest: ReadRequest): number;
  observe(interests: ReadRequest[]): Promise<Facts>;
  /** Reads only what must be followed all the time, when it is nobody's turn. */
  pollHeartbeats(last: Facts): Promise<Facts>;
  /** An owner's last observation, with that part taken from the latest. */
  refresh(own: Facts, latest: Facts): Facts;
  perform(action: Change): Promise<void>;
  /** Whether it can be made at the same time as others like it. */
  isIndependent?(action: Change): boolean;
  close(): Promise<void>;
}

export interface Observation<Facts> {
  facts?: Facts;
  error?: unknown;
  /** When it began, on `performance.now()`'s clock. */
  atMs: number;
}

export interface Submission<Change> {
  readRequest: ReadRequest;
  actions: Change[];
  /** Whether it should be in every observation for now. */
  busy?: boolean;
  /** The owners whose topics and objects its decision reads. */
  needs?: string[];
  /** Awaited before each change. Throws if it may no longer be made. */
  confirm?: (() => Promise<void>) | undefined;
}

interface Owner<Facts, Change> extends Submission<Change> {
  /** The last observation that covered it. */
  seen: Observation<Facts> | undefined;
  /** Whether that was of what it now asks for. */
  answered: boolean;
}

export interface MonitorContext {
  log: Logger;
  leading(): boolean;
  /** Called for each owner that an observation was for. Unless `prompt`, nothing waits on its next decision. */
  onObserved(owner: string, prompt: boolean): void;
}

/**
 * Observes and changes one broker or site, in turns. Reconcilers read its last observation and leave their actions
 * with it, so none of them ever waits on a region. Each has its own loop, so a dead one delays no other.
 */
export class Monitor<Facts, Change extends Action> {
  /** Undefined before the first. */
  last: Observation<Facts> | undefined;
  readonly #probe: Probe<Facts, Change>;
  readonly #context: MonitorContext;
  readonly #bell = new Signal();
  readonly #owners = new Map<string, Owner<Facts, Change>>();
  readonly #changes: ActionQueue<Change>;
  readonly #rota: PollSchedule;
  readonly #refreshed = memoize((latest: Observation<Facts>) =>
    memoize(({ facts, atMs }: Observation<Facts>) => ({
      atMs,
      facts: facts && latest.facts && this.#probe.refresh(facts, latest.facts),
    })),
  );
  readonly #ended: Promise<void>;
  /** Whether the last observation was for every owner, those to come included. */
  #wasWhole = false;
  /** The owners that are deciding on the last observation. Another would make what they decide out of date. */
  readonly #deciding = new Set<string>();
  #lookAgain = false;
  #stopped = false;

  constructor(probe: Probe<Facts, Change>, context: MonitorContext) {
    this.#probe = probe;
    this.#context = context;
    this.#changes = new ActionQueue(probe, context.log);
    this.#rota = new PollSchedule(probe.pace);
    this.#ended = this.#run();
  }

  /** The last observation that holds all that this owner asked for, with its own time, or else the latest. */
  seenBy(owner: string | undefined): Observation<Facts> | undefined {
    const { last } = this;
    const seen = owner === undefined ? undefined : this.#owners.get(owner)?.seen;
    return last?.facts && seen && seen !== last ? this.#refreshed(last)(seen) : last;
  }

  /** Whether the last observation worked and was not for this owner. */
  isBehindFor(owner: string): boolean {
    return this.last?.facts !== undefined && !this.#wasWhole && this.#owners.get(owner)?.seen !== this.last;
  }

  /** Replaces the owner's waiting actions, so that a change is always made on the latest decision. */
  submit(owner: string, submission: Submission<Change>): void {
    const before = this.#owners.get(owner);
    const same = sameJson([submission.readRequest, submission.needs], [before?.readRequest, before?.needs]);
    // It waits for an observation of its own, and is decided again.
    const outdated = (submission.busy || submission.actions.length > 0) && this.isBehindFor(owner);
    const actions = outdated ? [] : submission.actions;
    const answered = same && !outdated && before?.answered === true;
    this.#owners.set(owner, { ...submission, actions, seen: before?.seen, answered });
    if (!same || outdated) this.#lookAgain = true;
    this.#deciding.delete(owner);
    if ((this.#lookAgain && this.#deciding.size === 0) || (actions.length > 0 && this.#hasWork())) this.#bell.ring();
  }

  withdraw(owner: string): void {
    this.#owners.delete(owner);
    this.#deciding.delete(owner);
    this.#changes.forget(owner);
  }

  /** Why the first of these actions that has been tried did not work. */
  failureOf(actions: Change[]): string | undefined {
    return actions.map((action) => this.#changes.failureOf(action)).find(Boolean);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#bell.ring();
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
      if (!this.#hasWork() && !this.#stopped) await this.#bell.wait(this.#isUrgent() ? urgent : resting);
    }
  }

  #isUrgent(): boolean {
    return [...this.#owners.values()].some(({ readRequest }) => readRequest.urgent);
  }

  #hasWork(): boolean {
    if (this.#lookAgain && this.#deciding.size === 0) return true;
    return this.#context.leading() && this.last?.facts !== undefined && this.#changes.hasDue(this.#owners);
  }

  async #observe(): Promise<void> {
    const atMs = performance.now();
    this.#lookAgain = false;
    const asking = [...this.#owners];
    const { covered, prompt } = this.#rota.next(new Map(asking.map(([name, it]) => [name, this.#memberOf(it)])), atMs);
    const interests = asking.map(([name, { readRequest }]) =>
      covered.has(name) ? readRequest : withoutLoad(readRequest),
    );
    const whole = asking.every(([name]) => covered.has(name));
    const previous = covered.size === 0 && !whole ? this.last?.facts : undefined;
    try {
      this.last = {
        atMs,
        facts: await (previous ? this.#probe.pollHeartbeats(previous) : this.#probe.observe(interests)),
      };
    } catch (error) {
      this.last = { atMs, error };
    }
    this.#wasWhole = whole;
    this.#changes.forgetOldFailures(atMs);
    if (this.#stopped) return;
    const asked = new Map(asking);
    this.#deciding.clear();
    for (const name of this.last.facts ? prompt : []) if (this.#owners.has(name)) this.#deciding.add(name);
    for (const [name, owner] of this.#owners) {
      // They were decided on what is now out of date.
      owner.actions = [];
      if (!this.last.facts) Object.assign(owner, { seen: undefined, answered: false });
      else if (covered.has(name))
        Object.assign(owner, { seen: this.last, answered: sameJson(owner.readRequest, asked.get(name)?.readRequest) });
      const isOverdue = owner.seen !== undefined && atMs - owner.seen.atMs >= REREAD_AFTER_MS;
      if (this.last.facts && (!owner.answered || isOverdue)) this.#lookAgain = true;
      if (!this.last.facts) this.#context.onObserved(name, this.#memberOf(owner).busy);
      else if (covered.has(name)) this.#context.onObserved(name, prompt.has(name));
    }
  }

  #memberOf({ readRequest, busy = false, needs = [], seen, answered }: Owner<Facts, Change>): Member {
    const urgent = readRequest.urgent === true;
    const coveredAtMs = answered ? seen?.atMs : undefined;
    return { load: this.#probe.loadOf(readRequest), busy: busy || urgent, urgent, needs, coveredAtMs };
  }

  async #act(): Promise<void> {
    const untilMs = performance.now() + ACT_FOR_MS;
    const tried = new Set<string>();
    while (performance.now() < untilMs && !this.#stopped && this.#context.leading()) {
      const together = this.#next(tried);
      if (together.length === 0 && (tried.size === 0 || this.#deciding.size === 0 || this.#isUrgent())) return;
      if (together.length === 0) await sleep(GATHER_MS);
      for (const { description } of together) tried.add(description);
      await Promise.all(together.map((due) => this.#changes.make(due, () => this.#stopped)));
    }
  }

  #next(tried: Set<string>): Due<Change>[] {
    return this.last?.facts ? this.#changes.next(this.#owners, tried) : [];
  }
}

/** What every observation takes in, whoever's turn it is. */
function withoutLoad(readRequest: ReadRequest): ReadRequest {
  return { ...readRequest, topics: undefined, objects: undefined, autoscalers: undefined, readers: undefined };
}
