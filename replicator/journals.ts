import type { Broker } from "../brokers/api/broker.ts";
import { type Entries, type Entry, type Journal, keptIfSame } from "../brokers/api/journal.ts";
import { hasCode } from "../brokers/api/model/errors.ts";
import { type LinkRecord, linkRecordKey } from "../pod-contract/link-record.ts";
import { ownScope, sharedScope, usesSharedJournal } from "../pod-contract/own-journal.ts";

const TRY_AGAIN_MS = 10_000;

/**
 * The part of its target's journals that concerns one pod: its link's record, and its link's progress.
 *
 * A link that began in the shared progress journal reads both that and its own, until the operator has seen every pod
 * write to its own. Until then a pod that may not use the link's own journal, as where people manage the rights,
 * writes to the shared one.
 */
export class PodJournals {
  readonly control: Journal;
  readonly #broker: Broker;
  readonly #link: string;
  /** What this pod last wrote under each of its keys. */
  readonly #written = new Map<string, Entry>();
  #shared: Journal | undefined;
  #own: { topic: string; journal: Journal; entries?: Entries } | undefined;
  #ownFailedAtMs = Number.NEGATIVE_INFINITY;
  #progress: Entries = new Map();

  constructor(broker: Broker, link: string) {
    const key = linkRecordKey(link);
    this.#broker = broker;
    this.#link = link;
    this.control = broker.journal("control", { prefix: key, keeps: (it) => it === key });
  }

  /** The link's entries, with their signatures unchecked. `record` says where they are, for `put` too. */
  async readProgress(record: LinkRecord): Promise<Entries> {
    this.#follow(record);
    const [shared, own] = await Promise.all([this.#shared?.read(), this.#onOwn((journal) => journal.read())]);
    if (this.#own) this.#own.entries = own;
    const entries = new Map(shared);
    for (const [key, entry] of own ?? [])
      if (entry.version >= (entries.get(key)?.version ?? 0)) entries.set(key, entry);
    this.#progress = keptIfSame(this.#progress, entries);
    return this.#progress;
  }

  /** A journal that is new to this pod, or was made again, first gets the entries that the pod seldom rewrites. */
  async put(entry: Entry): Promise<void> {
    const present = this.#own?.entries;
    const lacking = [...this.#written.values()].filter(({ key }) => key !== entry.key && present?.has(key) === false);
    const isWritten = await this.#onOwn(async (journal) => {
      for (const it of [...lacking, entry]) await journal.put(it);
      return true;
    });
    if (!isWritten) await (this.#shared ?? this.#broker.journal("progress")).put(entry);
    this.#written.set(entry.key, entry);
  }

  #follow(record: LinkRecord): void {
    const topic = record.ownJournal?.topic;
    if (topic === undefined) this.#own = undefined;
    else if (topic !== this.#own?.topic)
      this.#own = { topic, journal: this.#broker.journal("progress", ownScope(this.#link, record)) };
    if (!usesSharedJournal(record, record.flow.to)) this.#shared = undefined;
    else this.#shared ??= this.#broker.journal("progress", sharedScope(this.#link));
  }

  /** Undefined if the shared journal has to stand in for the link's own. */
  async #onOwn<T>(use: (journal: Journal) => Promise<T>): Promise<T | undefined> {
    if (!this.#own || (this.#shared && performance.now() < this.#ownFailedAtMs + TRY_AGAIN_MS)) return undefined;
    try {
      return await use(this.#own.journal);
    } catch (error) {
      if (!this.#shared || !(hasCode(error, "forbidden") || hasCode(error, "topicMissing"))) throw error;
      this.#ownFailedAtMs = performance.now();
      return undefined;
    }
  }
}
