import pLimit from "p-limit";
import type { Broker } from "../../../../brokers/api/broker.ts";
import { type Entries, type Entry, keptIfSame } from "../../../../brokers/api/journal.ts";
import { type Clock, endsWithin, systemClock } from "../../../../common/clock.ts";
import { groupBy, sum } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { sharingNext } from "../../../../common/sharing-next.ts";
import { messageOf } from "../../../../common/text.ts";
import { isRestored } from "../../../../pod-contract/link-phase.ts";
import { type LinkRecord, linkRecordKey } from "../../../../pod-contract/link-record.ts";
import { hasExpired, ordinalOfKey, ownScope, usesSharedJournal } from "../../../../pod-contract/own-journal.ts";
import { linkOfProgressKey } from "../../../../pod-contract/progress.ts";
import { genuineProgress } from "../../../../pod-contract/signing.ts";
import { identityOf } from "../../../decide/model/identity.ts";
import type { Behind, BrokerFacts, OwnJournalFacts } from "../../../decide/model/side.ts";
import { ProgressJournal, type Surroundings } from "./journal.ts";
import { allowanceOf, recordIn } from "./screen.ts";

const PATIENCE_MS = 3000;
/** How often a journal that no pod writes to is read, and a failed creation or removal is tried again. */
const SELDOM_MS = 10_000;
/**
 * While one link moves, observations come many times a second, and need not read every other link's journal. Many links
 * at rest are read less often still, which leaves fewer signatures to check. `most` and one more observation are within
 * `USUAL_SILENCE_MS`.
 */
const RUNNING_EVERY_MS = { least: 400, perLink: 25, most: 2500 };
/** Only a read leads to upkeep, without which Narad expires the checkpoints that a deleted link must keep. */
const UNUSED_EVERY_MS = 3_600_000;
/** For this long after a link's deletion, its pods may be writing their last checkpoints. */
const STOPPING_MS = 60_000;
const LEAST_SHARED_ALLOWANCE = 1024 * 1024;

type ProgressRead = Pick<
  BrokerFacts,
  "progress" | "isProgressBehind" | "progressThrottle" | "heardAtMs" | "ownJournals"
> & { exists: boolean };

/** A link that this cluster's control journal has a record of. */
interface Recorded {
  record: LinkRecord;
  /** Whether pods may be writing the link's progress on this cluster now. */
  isLive: boolean;
  isShared: boolean;
}

interface OwnJournal {
  topic: string;
  reader: ProgressJournal;
  /** The link record with which the last read began. */
  readFor?: LinkRecord;
  /** Why the journal could not be created. */
  refusal?: Behind | undefined;
  facts?: OwnJournalFacts;
}

const recordedLinks = memoize((control: Entries): Map<string, Recorded> => {
  const [prefix, identity] = [linkRecordKey(""), identityOf({ control })];
  const links = new Map<string, Recorded>();
  for (const key of control.keys()) {
    const link = key.slice(prefix.length);
    const record = key.startsWith(prefix) ? recordIn(control, link) : undefined;
    if (!record) continue;
    const { identities, flow, deletedAtMs } = record;
    const isSource = identity !== undefined && identities[flow.from] === identity;
    const isShared = usesSharedJournal(record, isSource ? flow.from : flow.to);
    links.set(link, { record, isLive: !isSource && deletedAtMs === undefined && !isRestored(record), isShared });
  }
  return links;
});

const keysByLink = memoize((entries: Entries) => groupBy([...entries.keys()], linkOfProgressKey));

/** How long a link's own journal is left unread, while the link record stays the same. */
function restMsOf({ record, isLive }: Recorded, linksAtRest: number, wallMs: number): number {
  const { least, perLink, most } = RUNNING_EVERY_MS;
  if (isLive) return record.phase.name === "running" ? Math.min(most, Math.max(least, perLink * linksAtRest)) : 0;
  return record.deletedAtMs !== undefined && wallMs < record.deletedAtMs + STOPPING_MS ? SELDOM_MS : UNUSED_EVERY_MS;
}

/**
 * Reads one cluster's progress: each link's own journal, and the shared one. The reads start together, so that a driver
 * can make one request of them. A journal that is flooded, slow or failing does not hold up the observation, which gets
 * the entries of its last good read. The install in charge also creates and removes the links' journals here.
 */
export class ProgressReader {
  readonly #around: Surroundings;
  readonly #shared: ProgressJournal;
  readonly #own = new Map<string, OwnJournal>();
  /** By link, when a creation or a removal may next be tried. Never, while one is under way. */
  readonly #choreAtMs = new Map<string, number>();
  readonly #chores = pLimit(4);
  #deleted: readonly string[] = [];
  #sharedBeganAtMs: number | undefined;
  #merged: { sources: Entries[]; entries: Entries } = { sources: [], entries: new Map() };
  #heardAtMs = new Map<string, number>();
  #ownJournals = new Map<string, OwnJournalFacts>();

  constructor(broker: Pick<Broker, "journal">, warn: (message: string) => void, clock: Clock = systemClock) {
    const readControl = sharingNext(() => broker.journal("control").read());
    this.#around = { broker, warn, clock, readControl, control: new Map(), slowLaneFreeAtMs: 0 };
    this.#shared = new ProgressJournal(this.#around, { prefix: "", keeps: (key) => ordinalOfKey(key) !== undefined });
  }

  /** Only the progress of the links in `deleted` is ever removed. */
  async read(
    control: Entries,
    maintain: boolean,
    deleted: readonly string[] = [],
    isMoving = false,
  ): Promise<ProgressRead> {
    const { clock } = this.#around;
    this.#around.control = control;
    this.#deleted = deleted;
    const links = recordedLinks(control);
    const due = [...this.#ownDue(links, isMoving), ...this.#sharedDue(links, maintain)];
    const reading = Promise.all(due.map((it) => it.refresh(maintain)));
    if (!(await endsWithin(clock, PATIENCE_MS, reading))) for (const it of due) it.giveUpWaiting();
    if (maintain) this.#startChores(links);
    this.#merge(links, control);
    return {
      exists: !this.#shared.isMissing,
      progress: this.#merged.entries,
      isProgressBehind: this.#shared.behind !== undefined,
      progressThrottle: this.#shared.behind?.throttle,
      heardAtMs: this.#heardAtMs,
      ownJournals: this.#ownJournals,
    };
  }

  /** Why the loss of one node would destroy the shared journal. */
  weakness(): string | undefined {
    return this.#shared.journal.weakness?.();
  }

  /** Opens and closes the links' journals as their records say, and returns those that may have changed. */
  #ownDue(links: Map<string, Recorded>, isMoving: boolean): ProgressJournal[] {
    const { clock } = this.#around;
    const due: ProgressJournal[] = [];
    for (const link of this.#own.keys()) if (!links.get(link)?.record.ownJournal) this.#own.delete(link);
    for (const [link, recorded] of links) {
      const { record } = recorded;
      const topic = record.ownJournal?.topic;
      if (topic === undefined) continue;
      let own = this.#own.get(link);
      if (own?.topic !== topic) {
        own = { topic, reader: new ProgressJournal(this.#around, ownScope(link, record)) };
        this.#own.set(link, own);
      }
      own.reader.allowance = allowanceOf(record);
      const restMs = restMsOf(recorded, isMoving ? 0 : links.size, clock.wallMs());
      const isDue = clock.monotonicMs() - own.reader.readAtMs >= restMs;
      if (isDue || own.readFor !== record || own.reader.behind) due.push(own.reader);
      own.readFor = record;
    }
    return due;
  }

  /** While no link writes to the shared journal, it is only kept up to date in the background. */
  #sharedDue(links: Map<string, Recorded>, maintain: boolean): ProgressJournal[] {
    const [shared, nowMs] = [this.#shared, this.#around.clock.monotonicMs()];
    const users = [...links.values()].filter(({ isLive, isShared }) => isLive && isShared);
    shared.allowance = LEAST_SHARED_ALLOWANCE + sum(users.map(({ record }) => allowanceOf(record)));
    if (users.length > 0 || shared.isMissing || this.#sharedBeganAtMs === undefined) {
      this.#sharedBeganAtMs = nowMs;
      return [shared];
    }
    // A journal that needs no upkeep is in a bucket, where each read is a listing that has to be paid for.
    const restMs = shared.journal.maintain ? SELDOM_MS : UNUSED_EVERY_MS;
    if (nowMs - this.#sharedBeganAtMs < (shared.behind ? RUNNING_EVERY_MS.least : restMs)) return [];
    this.#sharedBeganAtMs = nowMs;
    void shared.refresh(maintain);
    return [];
  }

  #startChores(links: Map<string, Recorded>): void {
    for (const [link, { isLive }] of links) {
      const own = this.#own.get(link);
      if (isLive && own?.reader.isMissing) this.#start(link, () => this.#create(own));
    }
    for (const link of this.#deleted) {
      const own = this.#own.get(link);
      if (this.#isRemovable(link, own) && this.#hasExpired(link)) this.#start(link, () => this.#remove(link, own));
    }
  }

  #hasExpired(link: string): boolean {
    const record = recordIn(this.#around.control, link);
    return record !== undefined && hasExpired(record, this.#around.clock.wallMs());
  }

  /** Whether anything is left of the link's progress that the driver can remove. In a bucket it all stays. */
  #isRemovable(link: string, own: OwnJournal | undefined): boolean {
    const hasJournal = own?.reader.journal.destroy !== undefined && !own.reader.isMissing;
    return hasJournal || (this.#shared.journal.forget !== undefined && keysByLink(this.#shared.entries).has(link));
  }

  #start(link: string, chore: () => Promise<void>): void {
    const { clock, warn } = this.#around;
    if (clock.monotonicMs() < (this.#choreAtMs.get(link) ?? 0)) return;
    this.#choreAtMs.set(link, Number.POSITIVE_INFINITY);
    void this.#chores(chore).then(
      () => this.#choreAtMs.delete(link),
      (error: unknown) => {
        warn(`${link}: ${messageOf(error)}`);
        this.#choreAtMs.set(link, clock.monotonicMs() + SELDOM_MS);
      },
    );
  }

  async #create(own: OwnJournal): Promise<void> {
    try {
      await own.reader.journal.create();
      own.refusal = undefined;
    } catch (error) {
      own.refusal = { refusal: messageOf(error) };
      throw error;
    }
  }

  async #remove(link: string, own: OwnJournal | undefined): Promise<void> {
    // The link may have been applied again while this waited for its turn.
    if (!this.#deleted.includes(link) || !this.#hasExpired(link)) return;
    const keys = keysByLink(this.#shared.entries).get(link);
    if (keys) {
      await this.#shared.journal.forget?.(keys);
      await this.#shared.refresh(false);
    }
    if (!own || own.reader.isMissing) return;
    await own.reader.journal.destroy?.();
    await own.reader.refresh(false);
  }

  /** Joins the journals' entries. Whatever has not changed stays the same object, so that callers' caches stay valid. */
  #merge(links: Map<string, Recorded>, control: Entries): void {
    const ownJournals = new Map<string, OwnJournalFacts>();
    for (const [link, own] of this.#own) {
      const { entries, isMissing } = own.reader;
      // A link that can use the shared journal does not miss its own.
      const behind = own.reader.behind ?? (isMissing && !links.get(link)?.isShared ? own.refusal : undefined);
      const weakness = own.reader.journal.weakness?.();
      if (own.facts?.entries !== entries || own.facts.behind !== behind || own.facts.weakness !== weakness)
        own.facts = { entries, behind, weakness };
      ownJournals.set(link, own.facts);
    }
    const isSame = [...ownJournals].every(([link, facts]) => this.#ownJournals.get(link) === facts);
    if (!isSame || ownJournals.size !== this.#ownJournals.size) this.#ownJournals = ownJournals;

    const readers = [this.#shared, ...[...this.#own.values()].map(({ reader }) => reader)];
    const sources = [control, ...readers.map(({ entries }) => entries)];
    const before = this.#merged;
    if (sources.length === before.sources.length && sources.every((it, index) => it === before.sources[index])) return;
    const latest = new Map<string, Entry>();
    const heardAtMs = new Map<string, number>();
    for (const reader of readers) {
      for (const [key, entry] of reader.entries) {
        if (reader === this.#shared && links.get(linkOfProgressKey(key))?.isShared === false) continue;
        if (entry.version < (latest.get(key)?.version ?? 0)) continue;
        latest.set(key, entry);
        const heard = reader.heardAtMs.get(key);
        if (heard !== undefined) heardAtMs.set(key, heard);
      }
    }
    const entries = keptIfSame(before.entries, genuineProgress(latest, control, before.entries));
    if (entries !== before.entries) this.#heardAtMs = new Map([...heardAtMs].filter(([key]) => entries.has(key)));
    this.#merged = { sources, entries };
  }
}
