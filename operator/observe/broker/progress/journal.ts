import type { Broker } from "../../../../brokers/api/broker.ts";
import type { Entries, Entry, Journal, JournalScope } from "../../../../brokers/api/journal.ts";
import { hasCode } from "../../../../brokers/api/model/errors.ts";
import { type Clock, sleepOn } from "../../../../common/clock.ts";
import { messageOf } from "../../../../common/text.ts";
import type { Behind } from "../../../decide/model/side.ts";
import { ProgressScreen } from "./screen.ts";

/** How fast all the journals of a cluster that are over their budgets are read, together. */
const SLOW_LANE_BYTES_PER_MS = 8 * 1024;
/** A journal's budget holds this many of its allowances, which is enough for what a new reader finds in it. */
const BURST = 16;
/** The budget gains one allowance in the time between two heartbeats. */
const REFILL_MS = 2000;
/** What a refused entry costs beyond its bytes, since it leads to a read of the control journal. */
const REFUSAL_BYTES = 64 * 1024;
/** That of about a thousand partitions, which is well before an entry can outgrow a record of the usual size. */
const LARGE_ALLOWANCE = 8 * 1024 * 1024;
const MAX_GAP_MS = 8000;
const NONE: Entries = new Map();

/** What the progress journals of one cluster share. */
export interface Surroundings {
  broker: Pick<Broker, "journal">;
  clock: Clock;
  /** The control journal as last read. */
  control: Entries;
  readControl(): Promise<Entries>;
  /** When the slow lane is next free, on the monotonic clock. */
  slowLaneFreeAtMs: number;
  warn(message: string): void;
}

/** One progress journal as the operator reads it: in the background, screened, and within a budget of bytes. */
export class ProgressJournal {
  readonly journal: Journal;
  /** From the last read that reached the end. */
  entries = NONE;
  isMissing = false;
  /** When that read ended, on the monotonic clock. */
  readAtMs = Number.NEGATIVE_INFINITY;
  /** For each key, when its entry was last seen to change. */
  readonly heardAtMs = new Map<string, number>();
  /** Set while `entries` cannot be taken for current. */
  behind: Behind | undefined = {};
  allowance = 0;
  readonly #around: Surroundings;
  readonly #screen = new ProgressScreen();
  #budget = { spent: 0, atMs: 0 };
  #reading: Promise<void> | undefined;
  #release = (): void => {};
  #failure: string | undefined;
  #isMaintaining = false;

  constructor(around: Surroundings, scope: JournalScope) {
    this.#around = around;
    this.journal = around.broker.journal("progress", {
      ...scope,
      open: (key, stored) => this.#open(key, stored),
      isLarge: () => this.allowance >= LARGE_ALLOWANCE,
      pace: (bytes) => this.#pace(bytes),
    });
  }

  /**
   * Starts a read, unless one is under way. Resolves when the read has ended or has gone over the budget, and at once
   * if the journal is already known to be slow. Never throws.
   */
  refresh(maintain: boolean): Promise<void> {
    if (!this.#reading) {
      this.#reading = new Promise((resolve) => {
        this.#release = resolve;
      });
      void this.#read(maintain).finally(() => {
        this.#release();
        this.#reading = undefined;
      });
    }
    return this.#failure === undefined ? this.#reading : Promise.resolve();
  }

  /** Nobody waits any longer for the read that is under way, if there is one. */
  giveUpWaiting(): void {
    if (!this.#reading) return;
    this.behind ??= {};
    this.#release();
  }

  async #read(maintain: boolean): Promise<void> {
    try {
      const entries = await this.journal.read().catch((error: unknown) => {
        if (!hasCode(error, "topicMissing")) throw error;
      });
      this.#take(entries ?? NONE);
      [this.isMissing, this.behind, this.#failure] = [!entries, undefined, undefined];
      if (maintain && entries) void this.#maintain();
    } catch (error) {
      const cause = messageOf(error);
      if (cause === this.#failure) return;
      this.#around.warn(cause);
      this.#failure = cause;
      this.behind = { throttle: hasCode(error, "throttled") ? cause : undefined };
    }
  }

  /** An entry found at start-up, or after an outage, may be of any age. Only a change seen happening is a heartbeat. */
  #take(entries: Entries): void {
    const atMs = this.#around.clock.monotonicMs();
    if (entries !== this.entries && atMs - this.readAtMs < MAX_GAP_MS)
      for (const [key, { version }] of entries)
        if (version !== this.entries.get(key)?.version) this.heardAtMs.set(key, atMs);
    [this.entries, this.readAtMs] = [entries, atMs];
  }

  /** A failure to maintain the journal is retried after the next read. */
  async #maintain(): Promise<void> {
    if (this.#isMaintaining) return;
    this.#isMaintaining = true;
    await this.journal.maintain?.().catch(() => undefined);
    this.#isMaintaining = false;
  }

  async #open(key: string, stored: Buffer): Promise<Entry | undefined> {
    const known = this.#around.control;
    const first = this.#screen.open(key, stored, known);
    await this.#pace(first.bytes + (first.entry ? 0 : REFUSAL_BYTES));
    if (first.entry) return first.entry;
    // The pod may have acted on a link record, with a new signer or more topics, that the operator has yet to read.
    const control = await this.#around.readControl();
    return control === known ? undefined : this.#screen.open(key, stored, control).entry;
  }

  async #pace(bytes: number): Promise<void> {
    const around = this.#around;
    const atMs = around.clock.monotonicMs();
    const spent = Math.max(0, this.#budget.spent - (this.allowance * (atMs - this.#budget.atMs)) / REFILL_MS);
    const isWithin = spent + bytes <= BURST * this.allowance;
    this.#budget = { spent: isWithin ? spent + bytes : BURST * this.allowance, atMs };
    if (isWithin) return;
    this.giveUpWaiting();
    around.slowLaneFreeAtMs = Math.max(around.slowLaneFreeAtMs, atMs) + bytes / SLOW_LANE_BYTES_PER_MS;
    await sleepOn(around.clock, around.slowLaneFreeAtMs - atMs);
  }
}
