import type { Topic } from "../../../brokers/api/model/topics.ts";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { sameJson } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";

/** From the end of one audit to the start of the next. */
export const REST_MS = { usual: 30_000, changed: 2000, failed: 10_000, moving: 60_000 };
export const TOO_OLD_MS = 120_000;
/** Longer than the poll schedule takes to read every topic once. */
const FORGET_TOPIC_MS = 600_000;
const OUTDATED = "The topics have changed since the last audit.";

interface FinishedAudit {
  result: Known<ZoneAudit>;
  beganMs: number;
  endedMs: number;
  /** The count of topic changes when the audit began. */
  changes: number;
}

/** One broker's zone audits. They run in the background, one at a time, so no observation waits or fails. */
export class ZoneAudits {
  readonly #audit: (patterns: string[]) => Promise<ZoneAudit>;
  /**
   * Each topic's id and size when it was last read. An observation may cover only some topics, so each is compared on
   * its own.
   */
  readonly #shapes = new Map<string, { shape: string; atMs: number }>();
  #patterns: string[] = [];
  #changes = 0;
  #isMoving = false;
  #isRunning = false;
  #last: FinishedAudit | undefined;

  constructor(audit: (patterns: string[]) => Promise<ZoneAudit>) {
    this.#audit = audit;
  }

  /** Takes note of what an observation was asked for, and what it found. */
  note(patterns: string[], topics: ReadonlyMap<string, Known<Topic>>, isMoving: boolean): void {
    if (!sameJson(patterns, this.#patterns)) this.#changes++;
    this.#patterns = patterns;
    this.#isMoving = isMoving;
    const atMs = performance.now();
    for (const [name, { value }] of topics) {
      const shape = value ? `${value.id} ${value.partitions} ${value.replicas}` : "";
      if (shape !== this.#shapes.get(name)?.shape) this.#changes++;
      this.#shapes.set(name, { shape, atMs });
    }
  }

  /** The last audit, as far as it still stands. Starts the next if that is due. */
  latest(): Known<ZoneAudit> | undefined {
    if (this.#patterns.length === 0) return undefined;
    if (this.#isDue()) void this.#run();
    if (!this.#last || performance.now() - this.#last.beganMs > TOO_OLD_MS) return undefined;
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
    return performance.now() - endedMs >= (this.#isMoving ? REST_MS.moving : restMs);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    const [beganMs, changes] = [performance.now(), this.#changes];
    for (const [name, { atMs }] of this.#shapes) if (beganMs - atMs > FORGET_TOPIC_MS) this.#shapes.delete(name);
    let result: Known<ZoneAudit>;
    try {
      result = { value: await this.#audit(this.#patterns) };
    } catch (error) {
      result = { unknown: capitalized(messageOf(error)) };
    }
    this.#last = { result, beganMs, endedMs: performance.now(), changes };
    this.#isRunning = false;
  }
}
