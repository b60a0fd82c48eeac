import type { Admin } from "../../../brokers/api/broker.ts";
import { type Entries, type Entry, type Journal, type JournalScope, openEntry } from "../../../brokers/api/journal.ts";
import { type Clock, sleepOn } from "../../../common/clock.ts";
import { getOrCreate } from "../../../common/collections.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";

/** Several times what a report can need. */
const MOST_REPORT_BYTES = 2 * 1024 * 1024;
/** How fast a cluster's journals are read for reports, together. A stolen login can flood them. */
const BYTES_PER_MS = 8 * 1024;
/** A shorter wait is carried over, since a timer for each small batch would take far longer than it asks for. */
const LEAST_SLEEP_MS = 50;

interface Reader {
  journal: Journal;
  entry?: Entry | undefined;
  isReading?: boolean;
}

/**
 * The last reports of the verifiers that are running. They are read in the background and only while a link asks, so
 * they never delay or fail an observation. A report that cannot be read shows as the verifier's silence.
 */
export class VerifierReports {
  readonly #name: string;
  readonly #broker: Pick<Admin, "journal">;
  readonly #clock: Clock;
  readonly #readers = new Map<string, Reader>();
  #freeAtMs = 0;

  constructor(name: string, broker: Pick<Admin, "journal">, clock: Clock) {
    this.#clock = clock;
    this.#name = name;
    this.#broker = broker;
  }

  /** Starts the next readings, and returns what the last ones found. */
  poll(readRequests: readonly ReadRequest[]): Entries | undefined {
    const asked = readRequests.filter(({ verifierReport }) => verifierReport?.on === this.#name);
    const wanted = asked.flatMap(({ verifierReport }) => verifierReport ?? []);
    for (const key of this.#readers.keys()) if (!wanted.some((it) => it.key === key)) this.#readers.delete(key);
    if (wanted.length === 0) return undefined;
    const entries = new Map<string, Entry>();
    for (const { topic, key } of wanted) {
      const reader = getOrCreate(this.#readers, key, () => this.#open(topic, key));
      if (!reader.isReading) void read(reader, key);
      if (reader.entry) entries.set(key, reader.entry);
    }
    return entries;
  }

  #open(topic: string, key: string): Reader {
    const pace = async (bytes: number): Promise<void> => {
      if (this.#readers.get(key) !== reader) throw new Error("The report is no longer wanted.");
      const nowMs = this.#clock.monotonicMs();
      this.#freeAtMs = Math.max(this.#freeAtMs, nowMs) + bytes / BYTES_PER_MS;
      if (this.#freeAtMs - nowMs >= LEAST_SLEEP_MS) await sleepOn(this.#clock, this.#freeAtMs - nowMs);
    };
    const open: JournalScope["open"] = async (_, stored) => {
      const { entry, bytes } = openEntry(stored, "progress", MOST_REPORT_BYTES);
      await pace(bytes);
      return entry;
    };
    const scope: JournalScope = { topic, prefix: key, keeps: (it) => it === key, open, pace };
    const reader: Reader = { journal: this.#broker.journal("progress", scope) };
    return reader;
  }
}

async function read(reader: Reader, key: string): Promise<void> {
  reader.isReading = true;
  reader.entry = (await reader.journal.read().catch(() => undefined))?.get(key) ?? reader.entry;
  reader.isReading = false;
}
