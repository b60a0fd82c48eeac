import type { Logger } from "pino";
import { healsItself, retryDelayMs } from "../../brokers/api/model/backoff.ts";
import { asBrokerError, type BrokerError } from "../../brokers/api/model/errors.ts";
import type { Signal } from "../../common/signal.ts";
import type { Trouble } from "../../pod-contract/progress.ts";

/** What is failing right now, by the task that met it. */
export class Troubles {
  readonly #log: Logger;
  readonly #open = new Map<string, { side: Trouble["side"]; error: BrokerError }>();

  constructor(log: Logger) {
    this.#log = log;
  }

  note(task: string, side: Trouble["side"], error: BrokerError | undefined): void {
    if (!error) {
      if (this.#open.delete(task) && this.#open.size === 0) this.#log.info("working again");
      return;
    }
    const known = [...this.#open.values()].some((it) => it.side === side && it.error.code === error.code);
    if (!known) this.#log.warn({ task, side, code: error.code }, error.message);
    this.#open.set(task, { side, error });
  }

  /** The failure to report. A failure that needs a person comes before one that heals itself. */
  worst(): Trouble | undefined {
    const all = [...this.#open.values()];
    const worst = all.find(({ error }) => !healsItself(error)) ?? all[0];
    return (
      worst && { side: worst.side, code: worst.error.code, message: worst.error.message, topic: worst.error.topic }
    );
  }

  /** Repeats `attempt` until it succeeds, noting each failure. Undefined if the run stops first. */
  async retrying<T>(
    task: string,
    side: Trouble["side"],
    until: { bell: Signal; stopped(): boolean },
    attempt: () => Promise<T>,
  ): Promise<T | undefined> {
    for (let failures = 1; !until.stopped(); failures++) {
      try {
        const result = await attempt();
        this.note(task, side, undefined);
        return result;
      } catch (thrown) {
        if (until.stopped()) break;
        const error = asBrokerError(thrown);
        this.note(task, side, error);
        await until.bell.wait(retryDelayMs(error, failures));
      }
    }
    return undefined;
  }
}
