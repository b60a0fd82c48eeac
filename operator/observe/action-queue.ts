import type { Logger } from "pino";
import { capitalized, messageOf } from "../../common/text.ts";
import { type Action, describeAction } from "../decide/model/decision.ts";
import { FairQueue } from "./fair-queue.ts";
import type { Probe, Submission } from "./monitor.ts";

const REPEATS = { most: 5, withinMs: 10_000 };
const MOST_TOGETHER = 12;
const MAX_BACKOFF_MS = 15_000;

type Owners<Change> = ReadonlyMap<string, Submission<Change>>;
type Performer<Change> = Pick<Probe<unknown, Change>, "perform" | "isIndependent">;

export interface Due<Change> extends Pick<Submission<Change>, "confirm"> {
  owner: string;
  action: Change;
  description: string;
  /** 0 while someone waits on its owner, else 1. */
  resting: number;
}

/** Chooses which of a monitor's waiting changes come next, makes them, and backs off those that fail. */
export class ActionQueue<Change extends Action> {
  readonly #probe: Performer<Change>;
  readonly #log: Logger;
  /** By description. */
  readonly #failures = new Map<string, { message: string; count: number; retryAtMs: number }>();
  readonly #turns = new FairQueue();
  #recent: { description: string; atMs: number }[] = [];

  constructor(probe: Performer<Change>, log: Logger) {
    this.#probe = probe;
    this.#log = log;
  }

  /** Those to make now, side by side. `tried` holds the descriptions of those to leave out. */
  next(owners: Owners<Change>, tried: Set<string>): Due<Change>[] {
    const due = [...this.#due(owners, tried)];
    // An action that fails by timing out uses up a whole turn, so an owner's others go before it.
    return this.#together(due.sort((a, b) => a.resting - b.resting || a.last - b.last || a.count - b.count));
  }

  /** Stops at the first, as it is asked after every decision. */
  hasDue(owners: Owners<Change>): boolean {
    return !this.#due(owners, new Set()).next().done;
  }

  async make({ owner, action, description, confirm }: Due<Change>, isStopped: () => boolean): Promise<void> {
    const endTurn = this.#turns.begin(owner, action.do);
    try {
      await confirm?.();
      await this.#probe.perform(action);
      if (action.do !== "journal") this.#brake(description);
      this.#failures.delete(description);
      endTurn(true);
      this.#log[action.do === "journal" ? "debug" : "info"](`did ${description}`);
    } catch (error) {
      endTurn(false);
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

  forget(owner: string): void {
    this.#turns.forget(owner);
  }

  forgetOldFailures(nowMs: number): void {
    for (const [description, { retryAtMs }] of this.#failures) {
      if (nowMs > retryAtMs + 4 * MAX_BACKOFF_MS) this.#failures.delete(description);
    }
  }

  *#due(owners: Owners<Change>, tried: Set<string>): Generator<Due<Change> & { last: number; count: number }> {
    for (const [owner, { readRequest, actions, confirm }] of owners) {
      for (const action of actions) {
        const description = describeAction(action);
        const { count = 0, retryAtMs = 0 } = this.#failures.get(description) ?? {};
        if (tried.has(description) || performance.now() < retryAtMs) continue;
        if (!readRequest.urgent && this.#turns.mustWait(owner, action.do)) continue;
        const [resting, last] = [Number(!readRequest.urgent), this.#turns.lastOf(owner)];
        yield { owner, action, description, confirm, resting, last, count };
      }
    }
  }

  /** The first, and with it other owners' changes where none can disturb another. */
  #together([first, ...rest]: Due<Change>[]): Due<Change>[] {
    // All are waited for, so a move's changes go only with other moves'.
    const isIndependent = ({ action, resting }: Due<Change>): boolean =>
      resting === first?.resting && this.#probe.isIndependent?.(action) === true;
    const together = first ? [first] : [];
    for (const due of first && isIndependent(first) ? rest.filter(isIndependent) : []) {
      if (together.every(({ owner, description }) => owner !== due.owner && description !== due.description))
        together.push(due);
    }
    return together.slice(0, MOST_TOGETHER);
  }

  /** A change that has to be made again and again is a failure, and backs off like one. */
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
