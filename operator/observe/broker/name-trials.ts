import { type Clock, systemClock } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";

const REST_MS = { accepted: 300_000, refused: 60_000, unanswered: 5000 };
/**
 * The least time between two rechecks. Many plans have hundreds of names between them, and a handshake is costly to
 * both ends.
 */
const RETRY_GAP_MS = 5000;
const AT_ONCE = 2;

interface NameTrial {
  accepted?: boolean | undefined;
  dueMs: number;
  /** Whether the name is tried without waiting for `RETRY_GAP_MS`. */
  pressing: boolean;
}

/** Which host names a broker's certificate covers. They are tried in the background, so no observation waits. */
export class NameTrials {
  readonly #answersAs: (name: string) => Promise<boolean | undefined>;
  #trials = new Map<string, NameTrial>();
  #names: string[] = [];
  /** The same map until a name or an answer changes, so that observations need not compare it. */
  #answers: Map<string, boolean> | undefined;
  #trying = 0;
  #retryAtMs = 0;
  readonly #clock: Clock;

  constructor(answersAs: (name: string) => Promise<boolean | undefined>, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#answersAs = answersAs;
  }

  /** Whether the certificate covers each name. Leaves out the names that have had no answer yet. */
  results(names: string[]): Map<string, boolean> {
    const untried = (): NameTrial => ({ dueMs: 0, pressing: true });
    if (!sameJson(names, this.#names)) {
      this.#trials = new Map(names.map((name) => [name, this.#trials.get(name) ?? untried()]));
      [this.#names, this.#answers] = [names, undefined];
    }
    for (let worker = this.#trying; worker < AT_ONCE; worker++) void this.#tryDue();
    this.#answers ??= new Map(
      [...this.#trials].flatMap(([name, { accepted }]) => (accepted === undefined ? [] : [[name, accepted]])),
    );
    return this.#answers;
  }

  /** Stops trying names once the handshakes under way have ended. */
  close(): void {
    this.#trials = new Map();
  }

  async #tryDue(): Promise<void> {
    this.#trying++;
    for (let next = this.#next(); next; next = this.#next()) {
      const [name, trial] = next;
      trial.dueMs = Number.POSITIVE_INFINITY;
      this.#retryAtMs = this.#clock.monotonicMs() + RETRY_GAP_MS;
      const accepted = await this.#answersAs(name).catch(() => undefined);
      // A changed answer means that the certificate was replaced, so every name is tried again.
      const hasChanged = accepted !== undefined && trial.accepted !== undefined && accepted !== trial.accepted;
      if (hasChanged && !trial.pressing)
        for (const other of this.#trials.values()) Object.assign(other, { dueMs: 0, pressing: true });
      if (accepted !== trial.accepted) this.#answers = undefined;
      trial.accepted = accepted ?? trial.accepted;
      trial.pressing = trial.accepted === undefined;
      trial.dueMs =
        this.#clock.monotonicMs() + REST_MS[accepted === undefined ? "unanswered" : accepted ? "accepted" : "refused"];
      if (accepted === undefined) break;
    }
    this.#trying--;
  }

  #next(): [string, NameTrial] | undefined {
    const nowMs = this.#clock.monotonicMs();
    const mayRetry = nowMs >= this.#retryAtMs;
    let next: [string, NameTrial] | undefined;
    this.#trials.forEach((trial, name) => {
      const isDue = nowMs >= trial.dueMs && (trial.pressing || mayRetry);
      if (isDue && (!next || trial.dueMs < next[1].dueMs)) next = [name, trial];
    });
    return next;
  }
}
