import type { Logger } from "pino";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { Action } from "../../decide/model/decision.ts";
import { describeAction } from "../../decide/model/describe-action.ts";
import { FairQueue } from "./fair-queue.ts";
import type { Probe, Submission } from "./probe.ts";

const REPEATS = { most: 5, withinMs: 10_000 };
const MOST_TOGETHER = 12;
const MAX_BACKOFF_MS = 15_000;

type Submissions<Change> = ReadonlyMap<string, Submission<Change>>;
type Performer<Change> = Pick<Probe<unknown, Change>, "perform" | "isIndependent">;

export interface DueAction<Change> extends Pick<Submission<Change>, "confirm"> {
  resourceKey: string;
  action: Change;
  description: string;
  /** 0 if the resource's read request is urgent, and otherwise 1. The lower goes first. */
  rank: number;
}

/** Chooses which of a monitor's waiting actions come next, performs them, and backs off those that fail. */
export class ActionQueue<Change extends Action> {
  readonly #probe: Performer<Change>;
  readonly #log: Logger;
  /** By the action's description, which identifies an action across decisions. */
  readonly #failures = new Map<string, { message: string; count: number; retryAtMs: number }>();
  readonly #fairness = new FairQueue();
  #recent: { description: string; atMs: number }[] = [];

  constructor(probe: Performer<Change>, log: Logger) {
    this.#probe = probe;
    this.#log = log;
  }

  /** The actions to perform now, concurrently. `tried` has the descriptions of actions to leave out. */
  next(submissions: Submissions<Change>, tried: Set<string>): DueAction<Change>[] {
    const due = [...this.#due(submissions, tried)];
    // Among one resource's actions, those that have failed go last, because one that times out uses up the whole slot.
    return this.#together(due.sort((a, b) => a.rank - b.rank || a.lastServed - b.lastServed || a.count - b.count));
  }

  /** Stops at the first due action, because this is asked after every decision. */
  hasDue(submissions: Submissions<Change>): boolean {
    return !this.#due(submissions, new Set()).next().done;
  }

  async perform(
    { resourceKey, action, description, confirm }: DueAction<Change>,
    isStopped: () => boolean,
  ): Promise<void> {
    const finish = this.#fairness.begin(resourceKey, action.do);
    try {
      await confirm?.();
      await this.#probe.perform(action);
      if (action.do !== "journal") this.#brake(description);
      this.#failures.delete(description);
      finish(true);
      this.#log[action.do === "journal" ? "debug" : "info"](`did ${description}`);
    } catch (error) {
      finish(false);
      const count = (this.#failures.get(description)?.count ?? 0) + 1;
      const message = `Could not ${description}. ${capitalized(messageOf(error))}`;
      const retryAtMs = performance.now() + Math.min(MAX_BACKOFF_MS, 125 * 2 ** count);
      this.#failures.set(description, { message, count, retryAtMs });
      if (!isStopped()) this.#log.warn(message);
    }
  }

  failureOf(action: Change): string | undefined {
    return this.#failures.get(describeAction(action))?.message;
  }

  forget(resourceKey: string): void {
    this.#fairness.forget(resourceKey);
  }

  forgetOldFailures(nowMs: number): void {
    for (const [description, { retryAtMs }] of this.#failures) {
      if (nowMs > retryAtMs + 4 * MAX_BACKOFF_MS) this.#failures.delete(description);
    }
  }

  *#due(
    submissions: Submissions<Change>,
    tried: Set<string>,
  ): Generator<DueAction<Change> & { lastServed: number; count: number }> {
    for (const [resourceKey, { readRequest, actions, confirm }] of submissions) {
      for (const action of actions) {
        const description = describeAction(action);
        const { count = 0, retryAtMs = 0 } = this.#failures.get(description) ?? {};
        if (tried.has(description) || performance.now() < retryAtMs) continue;
        if (!readRequest.urgent && this.#fairness.mustWait(resourceKey, action.do)) continue;
        const [rank, lastServed] = [Number(!readRequest.urgent), this.#fairness.lastOf(resourceKey)];
        yield { resourceKey, action, description, confirm, rank, lastServed, count };
      }
    }
  }

  /** The first action, and with it one action each of other resources, provided that all of them are independent. */
  #together([first, ...rest]: DueAction<Change>[]): DueAction<Change>[] {
    // The whole batch is awaited, so an urgent action is batched only with other urgent ones.
    const isIndependent = ({ action, rank }: DueAction<Change>): boolean =>
      rank === first?.rank && this.#probe.isIndependent?.(action) === true;
    const together = first ? [first] : [];
    for (const due of first && isIndependent(first) ? rest.filter(isIndependent) : []) {
      if (
        together.every(
          ({ resourceKey, description }) => resourceKey !== due.resourceKey && description !== due.description,
        )
      )
        together.push(due);
    }
    return together.slice(0, MOST_TOGETHER);
  }

  /**
   * Throws if the same action keeps having to be repeated, so that a fight with another controller backs off like a
   * failure.
   */
  #brake(description: string): void {
    const nowMs = performance.now();
    this.#recent = [
      ...this.#recent.filter(({ atMs }) => nowMs - atMs < REPEATS.withinMs),
      { description, atMs: nowMs },
    ];
    if (this.#recent.filter((done) => done.description === description).length > REPEATS.most) {
      throw new Error("It does not last; something else may be undoing it.");
    }
  }
}
