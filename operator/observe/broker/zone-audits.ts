import type { Topic } from "../../../brokers/api/model/topics.ts";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { type Clock, systemClock } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";

/** From the end of one audit to the start of the next. */
export const REST_MS = { usual: 30_000, changed: 2000, failed: 10_000, moving: 60_000 };
export const TOO_OLD_MS = 120_000;
const OUTDATED = "The topics have changed since the last audit.";

interface FinishedAudit {
  result: Known<ZoneAudit>;
  beganMs: number;
  endedMs: number;
  /** The count of topic changes when the audit began. */
  changes: number;
}

function hasSameShape(left: Topic | undefined, right: Topic | undefined): boolean {
  return left?.id === right?.id && left?.partitions === right?.partitions && left?.replicas === right?.replicas;
}

/** One broker's zone audits. They run in the background, one at a time, so no observation waits or fails. */
export class ZoneAudits {
  readonly #audit: (patterns: string[]) => Promise<ZoneAudit>;
  /** The topics as they were last noted. */
  #topics: ReadonlyMap<string, Known<Topic>> | undefined;
  #patterns: string[] = [];
  #changes = 0;
  #isMoving = false;
  #isRunning = false;
  #last: FinishedAudit | undefined;
  readonly #clock: Clock;

  constructor(audit: (patterns: string[]) => Promise<ZoneAudit>, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#audit = audit;
  }

  /** Takes note of what an observation was asked for, and what it found. */
  note(patterns: string[], topics: ReadonlyMap<string, Known<Topic>>, isMoving: boolean): void {
    if (!sameJson(patterns, this.#patterns)) this.#changes++;
    this.#patterns = patterns;
    this.#isMoving = isMoving;
    if (topics === this.#topics) return;
    for (const [name, topic] of topics) {
      const before = this.#topics?.get(name);
      if (before !== topic && !(before && hasSameShape(before.value, topic.value))) this.#changes++;
    }
    this.#topics = topics;
  }

  /** The last audit, as far as it still stands. Starts the next if that is due. */
  latest(): Known<ZoneAudit> | undefined {
    if (this.#patterns.length === 0) return undefined;
    if (this.#isDue()) void this.#run();
    if (!this.#last || this.#clock.monotonicMs() - this.#last.beganMs > TOO_OLD_MS) return undefined;
    const { result, changes } = this.#last;
    if (!result.value || changes === this.#changes) return result;
    return { value: { ...result.value, unknown: [...result.value.unknown, OUTDATED] } };
  }

  #isDue(): boolean {
    if (this.#isRunning) return false;
    if (!this.#last) return true;
    const { result, changes, endedMs } = this.#last;
    let restMs = changes === this.#changes ? REST_MS.usual : REST_MS.changed;
    if (!result.value) restMs = REST_MS.failed;
    return this.#clock.monotonicMs() - endedMs >= (this.#isMoving ? REST_MS.moving : restMs);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    const [beganMs, changes] = [this.#clock.monotonicMs(), this.#changes];
    let result: Known<ZoneAudit>;
    try {
      result = { value: await this.#audit(this.#patterns) };
    } catch (error) {
      result = { unknown: capitalized(messageOf(error)) };
    }
    this.#last = { result, beganMs, endedMs: this.#clock.monotonicMs(), changes };
    this.#isRunning = false;
  }
}
