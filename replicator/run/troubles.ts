import type { Logger } from "pino";
import { healsItself, retryDelayMs } from "../../brokers/api/model/backoff.ts";
import { asBrokerError, type BrokerError } from "../../brokers/api/model/errors.ts";
import type { Signal } from "../../common/signal.ts";
import type { Trouble } from "../../pod-contract/progress.ts";

/** The run that a task belongs to. */
interface Until {
  bell: Signal;
  stopped(): boolean;
}

/** What is failing right now, by the task that met it. */
export class Troubles {
  readonly #log: Logger;
  readonly #open = new Map<string, { side: Trouble["side"]; error: BrokerError; until: Until | undefined }>();

  constructor(log: Logger) {
    this.#log = log;
  }

  note(task: string, side: Trouble["side"], error: BrokerError | undefined, until?: Until): void {
    if (!error) {
      if (this.#open.delete(task) && this.#open.size === 0) this.#log.info("working again");
      return;
    }
    if (!this.#isKnown(side, error)) this.#log.warn({ task, side, code: error.code }, error.message);
    this.#open.set(task, { side, error, until });
  }

  /** Drops the failures of the tasks whose run has stopped. */
  forgetStopped(): void {
    for (const [task, { until }] of this.#open) if (until?.stopped()) this.#open.delete(task);
  }

  /** Stops at the first match, since in an outage every one of thousands of partitions asks. */
  #isKnown(side: Trouble["side"], { code }: BrokerError): boolean {
    for (const it of this.#open.values()) if (it.side === side && it.error.code === code) return true;
    return false;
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
    until: Until,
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
        this.note(task, side, error, until);
        await until.bell.wait(retryDelayMs(error, failures));
      }
    }
    return undefined;
  }
}
