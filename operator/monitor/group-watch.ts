import { setTimeout as sleep } from "node:timers/promises";
import type { Group, GroupAdmin, Reader } from "../../brokers/groups.ts";
import type { Entries } from "../../brokers/journal.ts";
import { sameJson } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { capitalized, messageOf } from "../../common/text.ts";
import type { GroupFacts } from "../side.ts";

/** From the end of one listing to the start of the next: at least this long, and this many times as long as it took. */
const REST = { usual: { ms: 1500, times: 10 }, moving: { ms: 0, times: 1 } };
/** A coordinator that is moving fails a listing or two, and the groups are not unknown for that. */
export const OUTLASTS_FAILURES_MS = 30_000;
/** The broker's other changes wait in line behind this one, a forced move's among them. */
const FILL_DEADLINE_MS = 1500;
const NOT_YET = { unknown: "They are being listed." };

/** One broker's groups, listed once for all its links. That runs in the background, so no observation waits or fails. */
export class GroupWatch {
  readonly #admin: GroupAdmin;
  #control: Entries = new Map();
  #listed: { groups: Group[]; after: Entries; atMs: number } | undefined;
  #attempt: { failure: string | undefined; tookMs: number; endedMs: number } | undefined;
  #listing: Promise<void> | undefined;
  #filling: Promise<void> | undefined;
  #fillFailure: string | undefined;

  constructor(admin: GroupAdmin) {
    this.#admin = admin;
  }

  /** Starts the next listing if that is due. `control` is the journal as it has just been read. */
  poll(control: Entries, isMoving: boolean): void {
    this.#control = control;
    const rest = isMoving ? REST.moving : REST.usual;
    const { tookMs = 0, endedMs = Number.NEGATIVE_INFINITY } = this.#attempt ?? {};
    const restMs = Math.min(Math.max(rest.ms, rest.times * tookMs), OUTLASTS_FAILURES_MS / 3);
    if (performance.now() - endedMs >= restMs) void this.#list();
  }

  latest(): Known<GroupFacts> {
    const failure = this.#attempt?.failure;
    if (!this.#listed || performance.now() - this.#listed.atMs > OUTLASTS_FAILURES_MS)
      return failure === undefined ? NOT_YET : { unknown: failure };
    const { groups, after } = this.#listed;
    return { value: { groups, after, fillFailure: this.#fillFailure } };
  }

  /** Lists again afterwards, or the next decision would ask for the same. Past its deadline it goes on in the background. */
  async fill(readers: readonly Reader[]): Promise<void> {
    this.#filling ??= this.#fillAndList(readers).finally(() => {
      this.#filling = undefined;
    });
    const isLate = await Promise.race([this.#filling, sleep(FILL_DEADLINE_MS, true, { ref: false })]);
    if (isLate) throw new Error("That is still under way.");
  }

  async #fillAndList(readers: readonly Reader[]): Promise<void> {
    try {
      await this.#admin.fillPositions(readers);
      this.#fillFailure = undefined;
    } catch (error) {
      this.#fillFailure = capitalized(messageOf(error));
      throw error;
    } finally {
      await this.#listing;
      await this.#list();
    }
  }

  #list(): Promise<void> {
    this.#listing ??= this.#listOnce().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #listOnce(): Promise<void> {
    const [beganMs, after] = [performance.now(), this.#control];
    let failure: string | undefined;
    try {
      const found = (await this.#admin.list()).toSorted((left, right) => (left.name < right.name ? -1 : 1));
      // The same array while nothing changes, so that what is derived from it is too.
      const groups = this.#listed && sameJson(found, this.#listed.groups) ? this.#listed.groups : found;
      this.#listed = { groups, after, atMs: performance.now() };
    } catch (error) {
      failure = capitalized(messageOf(error));
    }
    const endedMs = performance.now();
    this.#attempt = { failure, tookMs: endedMs - beganMs, endedMs };
  }
}
