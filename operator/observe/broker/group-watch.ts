import type { Group, GroupAdmin, Reader } from "../../../brokers/api/groups.ts";
import type { Entries } from "../../../brokers/api/journal.ts";
import { hasCode } from "../../../brokers/api/model/errors.ts";
import { type Clock, endsWithin, systemClock } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { GroupFacts } from "../../decide/model/side.ts";

/** From the end of one listing to the start of the next: at least this long, and this many times as long as it took. */
const REST = { usual: { ms: 1500, times: 10 }, moving: { ms: 0, times: 3 } };
/**
 * How long the last listing stands. A group coordinator that is moving fails a listing or two, which should not make
 * the groups unknown.
 */
export const OUTLASTS_FAILURES_MS = 30_000;
/** How long `fill` is waited for. The broker's other actions queue behind it, a forced move's among them. */
const FILL_DEADLINE_MS = 1500;
/**
 * How long `fill` may fail before that counts as a refusal. A cluster creates its coordinators' topics at their first
 * use, and fails that use.
 */
export const FILL_PATIENCE_MS = 10_000;
const NOT_YET = { unknown: "They are being listed." };

interface FillFailure {
  message: string;
  /** When the failure begins to count as a refusal. */
  countsFromMs: number;
  lastMs: number;
}

/**
 * One broker's consumer groups, listed once for all its links. Listing runs in the background, so it never delays or
 * fails an observation.
 */
export class GroupWatch {
  readonly #admin: GroupAdmin;
  #control: Entries = new Map();
  #listed: { groups: Group[]; after: Entries; atMs: number } | undefined;
  #attempt: { failure: string | undefined; tookMs: number; endedMs: number } | undefined;
  #listing: Promise<void> | undefined;
  #filling: Promise<void> | undefined;
  /** By group, so that one plan's success does not hide another's failure. */
  readonly #fillFailures = new Map<string, FillFailure>();
  readonly #clock: Clock;

  constructor(admin: GroupAdmin, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#admin = admin;
  }

  /** Starts the next listing if that is due. `control` is the journal as it has just been read. */
  poll(control: Entries, isMoving: boolean): void {
    this.#control = control;
    // Forgets old failures. If the positions were still wanted, they would have been tried again by now.
    for (const [group, { lastMs }] of this.#fillFailures)
      if (this.#clock.monotonicMs() - lastMs > OUTLASTS_FAILURES_MS) this.#fillFailures.delete(group);
    const rest = isMoving ? REST.moving : REST.usual;
    const { tookMs = 0, endedMs = Number.NEGATIVE_INFINITY } = this.#attempt ?? {};
    const restMs = Math.min(Math.max(rest.ms, rest.times * tookMs), OUTLASTS_FAILURES_MS / 3);
    if (this.#clock.monotonicMs() - endedMs >= restMs) void this.#list();
  }

  latest(): Known<GroupFacts> {
    const failure = this.#attempt?.failure;
    if (!this.#listed || this.#clock.monotonicMs() - this.#listed.atMs > OUTLASTS_FAILURES_MS)
      return failure === undefined ? NOT_YET : { unknown: failure };
    const { groups, after } = this.#listed;
    const refusal = [...this.#fillFailures.values()].find(({ countsFromMs, lastMs }) => lastMs >= countsFromMs);
    return { value: { groups, after, fillFailure: refusal?.message } };
  }

  /**
   * Gives each group a position wherever it has none, and then lists again, or the next decision would ask for the
   * same. Past the deadline this throws, and the work goes on in the background.
   */
  async fill(readers: readonly Reader[]): Promise<void> {
    this.#filling ??= this.#fillAndList(readers).finally(() => {
      this.#filling = undefined;
    });
    if (!(await endsWithin(this.#clock, FILL_DEADLINE_MS, this.#filling))) throw new Error("That is still under way.");
  }

  async #fillAndList(readers: readonly Reader[]): Promise<void> {
    try {
      await this.#admin.fillPositions(readers);
      for (const { group } of readers) this.#fillFailures.delete(group);
    } catch (error) {
      for (const { group } of readers) this.#noteFailure(group, error);
      throw error;
    } finally {
      await this.#listing;
      await this.#list();
    }
  }

  #noteFailure(group: string, error: unknown): void {
    const lastMs = this.#clock.monotonicMs();
    const isFinal = hasCode(error, "forbidden") || hasCode(error, "refused");
    const countsFromMs = isFinal ? lastMs : (this.#fillFailures.get(group)?.countsFromMs ?? lastMs + FILL_PATIENCE_MS);
    this.#fillFailures.set(group, { message: capitalized(messageOf(error)), countsFromMs, lastMs });
  }

  #list(): Promise<void> {
    this.#listing ??= this.#listOnce().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #listOnce(): Promise<void> {
    const [beganMs, after] = [this.#clock.monotonicMs(), this.#control];
    let failure: string | undefined;
    try {
      const found = (await this.#admin.list()).toSorted((left, right) => (left.name < right.name ? -1 : 1));
      // Keeps the same array while nothing changes, so that whatever is memoized on it stays valid.
      const groups = this.#listed && sameJson(found, this.#listed.groups) ? this.#listed.groups : found;
      this.#listed = { groups, after, atMs: this.#clock.monotonicMs() };
    } catch (error) {
      const cure = hasCode(error, "forbidden") ? " The administrator needs Describe on every group." : "";
      failure = capitalized(messageOf(error)) + cure;
    }
    const endedMs = this.#clock.monotonicMs();
    this.#attempt = { failure, tookMs: endedMs - beganMs, endedMs };
  }
}
