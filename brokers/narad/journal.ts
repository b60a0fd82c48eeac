import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { z } from "zod";
import { getOrCreate, isDefined, range, sum, unique } from "../../common/collections.ts";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  entryWithin,
  headOf,
  type Journal,
  type JournalName,
  type JournalScope,
  journalTopic,
  keptIfSame,
  openEntry,
  RECORD_COST_BYTES,
} from "../api/journal.ts";
import { BrokerError, hasCode } from "../api/model/errors.ts";
import type { Bounds } from "../api/model/topics.ts";
import { type NaradClient, topicPath } from "./client.ts";
import { probeBounds, REPLAY_WINDOW, replayEach } from "./replay.ts";
import { deleteTopic, ensureTopic, OwnerDown, readTopic } from "./topics.ts";

const RETENTION_MS: Record<JournalName, number> = { control: 365 * DAY_MS, progress: 7 * DAY_MS };
const REWRITE_EVERY_MS = 6 * HOUR_MS;
const REWRITE_AFTER_RECORDS = 500;
/** The operator reads every link's own journal at once, so each has a short history and few requests in flight. */
const OWN_JOURNAL = { rewriteAfterRecords: 24, window: 4 };
/** An entry that a partition lacks for this long is taken not to be on its way there. */
const REPAIR_AFTER_MS = 5000;

/**
 * The key of the rewrite marker. Narad does not compact, so `maintain` writes every entry again and then writes this
 * marker. Its value is the offsets, by partition, after which every key appears, and so where a new reader can start.
 */
const REWRITTEN = "rewritten";
const rewrittenSchema = z.array(z.int().nonnegative());

const MAX_MARKER_BYTES = 4096;
/** Narad serves one record a request, which costs about as much as handling this many bytes. */
const REQUEST_COST_BYTES = 4 * RECORD_COST_BYTES;

const PARTITIONS = 3;

/** The offsets of one partition that a new reader has yet to read, backwards. A rewrite marker supplies `from`. */
interface History {
  index: number;
  from?: number;
  to: number;
}

/** A journal's topic as far as it can be read now. `id` is known only while all of it can. */
interface Located {
  id: string | undefined;
  /** By partition index. Undefined for a partition whose owner is down. */
  bounds: (Bounds | undefined)[];
  owners: number;
}

/**
 * A journal in a Narad topic. A new reader reads backwards to the last rewrite, and then forwards.
 *
 * A partition has one copy, and a forced move needs the survivor's control journal even while a node is down there. So on
 * a cluster of several nodes, each entry of that journal is written to every partition. Narad may put two partitions on
 * one node, so any one is enough to go on with, and `maintain` gives a partition what it has missed.
 */
export class NaradJournal implements Journal {
  readonly #client: NaradClient;
  readonly #name: JournalName;
  readonly #scope: JournalScope | undefined;
  readonly #topic: string;
  readonly #oneAtATime = pLimit(1);
  #topicId: string | undefined;
  #next: number[] = [];
  #history: History | undefined;
  /** The partitions in which a rewrite marker has been read. From there on, each of them has had every entry. */
  #marked = new Set<number>();
  /** The partitions that an entry is written to. */
  #writtenTo = [0];
  #entries = new Map<string, Entry>();
  #shown: Entries = new Map();
  /** By key, the partitions in which its entry has been read. */
  #holders = new Map<string, Set<number>>();
  /** Whether every partition could be read last time. */
  #isWhole = true;
  /** When no partition last lacked an entry, or was last repaired. */
  #repairedAtMs = Number.NEGATIVE_INFINITY;
  #rewrittenAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: NaradClient, name: JournalName, scope?: JournalScope) {
    this.#client = client;
    this.#name = name;
    this.#scope = scope;
    this.#topic = scope?.topic ?? journalTopic(name);
  }

  create(): Promise<void> {
    const spec = { name: this.#topic, partitions: PARTITIONS, retentionMs: RETENTION_MS[this.#name] };
    return ensureTopic(this.#client, { ...spec, settings: {}, fixedSettings: {} });
  }

  async put(entry: Entry): Promise<void> {
    if (this.#name === "control" && !this.#history) await this.read();
    await this.#write(entry, this.#writtenTo);
  }

  async #write(entry: Entry, partitions: readonly number[]): Promise<void> {
    const body = encodeEntry(entry);
    const paths = partitions.map((index) => topicPath(this.#topic, `/produce?partition=${index}`));
    await Promise.all(paths.map((path) => this.#client.expect({ method: "POST", path, body }, 202)));
  }

  /** The next rewrite leaves these keys out. */
  async forget(keys: readonly string[]): Promise<void> {
    for (const key of keys) {
      this.#entries.delete(key);
      this.#holders.delete(key);
    }
  }

  async destroy(): Promise<void> {
    const topic = await readTopic(this.#client, { name: this.#topic }).catch((error: unknown) => {
      if (!hasCode(error, "topicMissing")) throw error;
    });
    if (topic) await deleteTopic(this.#client, this.#topic, topic.id);
  }

  read(): Promise<Entries> {
    return this.#oneAtATime(async () => {
      const { id = this.#topicId, bounds, owners } = await this.#locate();
      const readable = [...bounds.keys()].filter((index) => bounds[index]);
      const truncated = bounds.some((found, index) => found && found.end < (this.#next[index] ?? 0));
      if (!this.#history || id !== this.#topicId || truncated) {
        const [first = 0] = readable;
        this.#history = { index: first, to: bounds[first]?.end ?? 0 };
        this.#next = bounds.map((found, index) => (index === first ? (found?.end ?? 0) : 0));
        this.#entries = new Map();
        this.#holders = new Map();
        this.#marked = new Set();
        this.#topicId = id;
      }
      await this.#readHistory(this.#history, bounds[this.#history.index]?.oldest ?? 0);
      // Narad sends a write to a sibling of the partition that it names while that one's owner is failing.
      for (const [index, found] of bounds.entries()) {
        if (!found) continue;
        const { oldest, end } = found;
        for (let from = Math.max(oldest, this.#next[index] ?? 0); from < end; from += REPLAY_WINDOW) {
          const to = Math.min(end, from + REPLAY_WINDOW);
          for (const { entry } of await this.#fetch(index, from, to)) this.#merge(entry, index);
          this.#next[index] = to;
        }
        this.#next[index] = end;
      }
      this.#isWhole = readable.length === bounds.length;
      if (!this.#isWhole && !readable.some((index) => this.#marked.has(index))) throw new OwnerDown(this.#topic);
      const isSpread = this.#name === "control" && (owners > 1 || this.#marked.size > 1);
      this.#writtenTo = isSpread ? readable : [0];
      this.#shown = keptIfSame(this.#shown, new Map([...this.#entries].filter(([key]) => key !== REWRITTEN)));
      return this.#shown;
    });
  }

  async #locate(): Promise<Located> {
    try {
      const { id, bounds } = await readTopic(this.#client, { name: this.#topic });
      return { id, bounds, owners: new Set(bounds.map(({ owner }) => owner)).size };
    } catch (error) {
      if (!(error instanceof OwnerDown) || this.#name !== "control") throw error;
      // The partition whose history was being read may be the one that is down, so that reading starts again.
      if (this.#history?.to) [this.#history, this.#next] = [undefined, []];
      const bounds = await Promise.all(
        range(0, PARTITIONS).map((index) =>
          probeBounds(this.#client, this.#topic, index, this.#next[index] ?? 0).catch(() => undefined),
        ),
      );
      if (!bounds.some(isDefined)) throw error;
      return { id: undefined, bounds, owners: bounds.length };
    }
  }

  async maintain(): Promise<void> {
    const written = sum(this.#next) - sum(rewrittenSchema.safeParse(this.#entries.get(REWRITTEN)?.value).data ?? []);
    const mostRecords = this.#scope?.topic ? OWN_JOURNAL.rewriteAfterRecords : REWRITE_AFTER_RECORDS;
    const isLong = written / this.#writtenTo.length > mostRecords + 2 * this.#entries.size;
    const isDue = isLong || performance.now() - this.#rewrittenAtMs >= REWRITE_EVERY_MS;
    // A partition that is down would miss the marker, and a reader would then have to go further back in it.
    if (isDue && this.#isWhole) await this.#rewrite();
    else if (this.#writtenTo.length > 1) await this.#repair();
  }

  async #rewrite(): Promise<void> {
    const entries = await this.read();
    if (!this.#isWhole) return;
    const from = [...this.#next];
    this.#holders = new Map();
    await pLimit(8).map(entries.values(), (entry) => this.put(entry));
    // The marker is written only once every entry is visible, or a reader that trusted it would miss keys.
    const isVisible = (index: number): boolean => this.#lackedBy(index).every(({ key }) => key === REWRITTEN);
    for (let attempt = 0; !this.#writtenTo.every(isVisible); attempt++) {
      if (attempt === 40) throw new BrokerError("unavailable", `Entries written to ${this.#topic} are not visible.`);
      await sleep(25);
      await this.read();
    }
    if (!this.#isWhole) return;
    const marker = { key: REWRITTEN, version: (this.#entries.get(REWRITTEN)?.version ?? 0) + 1, value: from };
    // Narad 2.0 never finishes moving an empty partition, so one would hold up a node's decommission for ever.
    const empty = this.#name === "progress" ? [...from.keys()].filter((index) => from[index] === 0) : [];
    await this.#write(marker, unique([...this.#writtenTo, ...empty]));
    this.#merge(marker, undefined);
    this.#rewrittenAtMs = performance.now();
  }

  /** Gives each partition what it missed while its owner was down, or while the cluster had one node. */
  async #repair(): Promise<void> {
    const writes = this.#writtenTo.flatMap((index) => {
      const lacked = this.#lackedBy(index);
      // The marker vouches for the other entries, so it goes last.
      return lacked.filter(({ key }) => key !== REWRITTEN || lacked.length === 1).map((entry) => ({ entry, index }));
    });
    if (writes.length > 0 && performance.now() - this.#repairedAtMs < REPAIR_AFTER_MS) return;
    this.#repairedAtMs = performance.now();
    await pLimit(8).map(writes, ({ entry, index }) => this.#write(entry, [index]));
  }

  #lackedBy(index: number): Entry[] {
    return [...this.#entries.values()].filter(({ key }) => !this.#holders.get(key)?.has(index));
  }

  /**
   * Takes in an entry that was read from the partition `index`. Of two entries with the same version, the one written
   * earlier counts, in whichever direction they are read.
   */
  #merge(entry: Entry, index: number | undefined, direction: "forwards" | "backwards" = "forwards"): void {
    const version = this.#entries.get(entry.key)?.version ?? Number.NEGATIVE_INFINITY;
    if (entry.version < version) return;
    if (entry.version > version) this.#holders.delete(entry.key);
    if (index !== undefined) getOrCreate(this.#holders, entry.key, () => new Set()).add(index);
    if (entry.version > version || direction === "backwards") this.#entries.set(entry.key, entry);
  }

  /** Reads backwards to where the last rewrite began. After a failure, the next call continues from the same offset. */
  async #readHistory(history: History, oldest: number): Promise<void> {
    const first = (): number => Math.max(oldest, history.from ?? 0);
    while (history.to > first()) {
      const from = Math.max(first(), history.to - REPLAY_WINDOW);
      for (const { offset, entry } of (await this.#fetch(history.index, from, history.to)).reverse()) {
        if (offset < first()) break;
        this.#merge(entry, history.index, "backwards");
        if (entry.key !== REWRITTEN || history.from !== undefined) continue;
        const starts = rewrittenSchema.safeParse(entry.value).data ?? [];
        history.from = starts[history.index];
        this.#next = this.#next.map((next, index) => (index === history.index ? next : (starts[index] ?? 0)));
      }
      history.to = from;
    }
    history.to = 0;
  }

  async #fetch(index: number, from: number, to: number): Promise<{ offset: number; entry: Entry }[]> {
    const found: { offset: number; entry: Entry }[] = [];
    const window = this.#scope?.topic ? OWN_JOURNAL.window : REPLAY_WINDOW;
    for (let at = from; at < to; at += window) {
      const span = { topic: this.#topic, index, from: at, to: Math.min(to, at + window) };
      for (const { offset, payload } of await replayEach(this.#client, span, (message) => message)) {
        const entry = await this.#open(payload);
        if (entry) found.push({ offset, entry });
        await this.#scope?.pace?.(REQUEST_COST_BYTES + payload.length);
      }
    }
    if (found.some(({ entry }) => entry.key === REWRITTEN)) this.#marked.add(index);
    return found;
  }

  async #open(stored: Buffer): Promise<Entry | undefined> {
    if (!this.#scope) return decodeEntry(stored, this.#name);
    const head = headOf(stored);
    const known = head && this.#entries.get(head.key);
    // A rewritten entry must be recognised, even if the scope would no longer accept it as a new one.
    if (this.#scope.open && known && head.key !== REWRITTEN && known.version === head.version) return known;
    if (head?.key !== REWRITTEN) return entryWithin(this.#scope, stored, this.#name);
    const { entry } = openEntry(stored, this.#name, MAX_MARKER_BYTES);
    return entry?.key === REWRITTEN ? entry : undefined;
  }
}
