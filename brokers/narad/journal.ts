import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { z } from "zod";
import { sum } from "../../common/collections.ts";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  type Journal,
  type JournalName,
  journalTopic,
} from "../api/journal.ts";
import { BrokerError } from "../api/model/errors.ts";
import { type NaradClient, topicPath } from "./client.ts";
import { REPLAY_WINDOW, replayEach } from "./replay.ts";
import { ensureTopic, readTopic } from "./topics.ts";

const RETENTION_MS: Record<JournalName, number> = { control: 365 * DAY_MS, progress: 7 * DAY_MS };
const REWRITE_EVERY_MS = 6 * HOUR_MS;
const REWRITE_AFTER_RECORDS = 500;

/**
 * The key of the rewrite marker. Narad does not compact, so `maintain` writes every entry again and then writes this
 * marker. Its value is the offsets, by partition, after which every key appears, and so where a new reader can start.
 */
const REWRITTEN = "rewritten";
const rewrittenSchema = z.array(z.int().nonnegative());

/** A journal in a Narad topic. A new reader reads backwards to the last rewrite, and then forwards. */
export class NaradJournal implements Journal {
  readonly #client: NaradClient;
  readonly #name: JournalName;
  readonly #topic: string;
  readonly #oneAtATime = pLimit(1);
  #topicId: string | undefined;
  #next: number[] = [];
  /** The offsets of partition 0 that a new reader has yet to read, backwards. A rewrite marker supplies `from`. */
  #history: { from?: number; to: number } = { to: 0 };
  #entries = new Map<string, Entry>();
  #awaitingRewrite = new Set<string>();
  #rewrittenAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: NaradClient, name: JournalName) {
    this.#client = client;
    this.#name = name;
    this.#topic = journalTopic(name);
  }

  create(): Promise<void> {
    const spec = { name: this.#topic, partitions: 3, retentionMs: RETENTION_MS[this.#name] };
    return ensureTopic(this.#client, { ...spec, settings: {}, fixedSettings: {} });
  }

  async put(entry: Entry): Promise<void> {
    const path = topicPath(this.#topic, "/produce?partition=0");
    await this.#client.expect({ method: "POST", path, body: encodeEntry(entry) }, 202);
  }

  read(): Promise<Entries> {
    return this.#oneAtATime(async () => {
      const topic = await readTopic(this.#client, { name: this.#topic });
      const truncated = topic.bounds.some(({ end }, index) => end < (this.#next[index] ?? 0));
      if (topic.id !== this.#topicId || truncated) {
        const end = topic.bounds[0]?.end ?? 0;
        this.#next = [end];
        this.#history = { to: end };
        this.#entries = new Map();
        this.#topicId = topic.id;
      }
      await this.#readHistory(topic.bounds[0]?.oldest ?? 0);
      // Writes name partition 0, but Narad sends them to a sibling while its owner is failing.
      for (const [index, { oldest, end }] of topic.bounds.entries()) {
        for (let from = Math.max(oldest, this.#next[index] ?? 0); from < end; from += REPLAY_WINDOW) {
          const to = Math.min(end, from + REPLAY_WINDOW);
          for (const { entry } of await this.#fetch(index, from, to)) this.#merge(entry);
          this.#next[index] = to;
        }
        this.#next[index] = end;
      }
      return new Map([...this.#entries].filter(([key]) => key !== REWRITTEN));
    });
  }

  async maintain(): Promise<void> {
    const marker = (): Entry | undefined => this.#entries.get(REWRITTEN);
    const written = sum(this.#next) - sum(rewrittenSchema.safeParse(marker()?.value).data ?? []);
    const long = written > REWRITE_AFTER_RECORDS + 2 * this.#entries.size;
    if (!long && performance.now() - this.#rewrittenAtMs < REWRITE_EVERY_MS) return;

    const entries = await this.read();
    const from = [...this.#next];
    this.#awaitingRewrite = new Set(entries.keys());
    await pLimit(8).map(entries.values(), (entry) => this.put(entry));
    // The marker is written only once every entry is visible, or a reader that trusted it would miss keys.
    for (let attempt = 0; this.#awaitingRewrite.size > 0; attempt++) {
      if (attempt === 20) throw new BrokerError("unavailable", `Entries written to ${this.#topic} are not visible.`);
      await sleep(25);
      await this.read();
    }
    const next = { key: REWRITTEN, version: (marker()?.version ?? 0) + 1, value: from };
    await this.put(next);
    this.#merge(next);
    this.#rewrittenAtMs = performance.now();
  }

  /** Of two entries with the same version, the one written earlier counts, in whichever direction they are read. */
  #merge(entry: Entry, direction: "forwards" | "backwards" = "forwards"): void {
    const version = this.#entries.get(entry.key)?.version ?? Number.NEGATIVE_INFINITY;
    if (entry.version < version) return;
    this.#awaitingRewrite.delete(entry.key);
    if (entry.version > version || direction === "backwards") this.#entries.set(entry.key, entry);
  }

  /** Reads backwards to where the last rewrite began. After a failure, the next call continues from the same offset. */
  async #readHistory(oldest: number): Promise<void> {
    const history = this.#history;
    const first = (): number => Math.max(oldest, history.from ?? 0);
    while (history.to > first()) {
      const from = Math.max(first(), history.to - REPLAY_WINDOW);
      for (const { offset, entry } of (await this.#fetch(0, from, history.to)).reverse()) {
        if (offset < first()) break;
        this.#merge(entry, "backwards");
        if (entry.key !== REWRITTEN || history.from !== undefined) continue;
        const [own, ...siblings] = rewrittenSchema.safeParse(entry.value).data ?? [];
        history.from = own;
        this.#next = [this.#next[0] ?? 0, ...siblings];
      }
      history.to = from;
    }
  }

  async #fetch(index: number, from: number, to: number): Promise<{ offset: number; entry: Entry }[]> {
    const found = await replayEach(this.#client, { topic: this.#topic, index, from, to }, ({ offset, payload }) => {
      const entry = decodeEntry(payload, this.#name);
      return entry ? [{ offset, entry }] : [];
    });
    return found.flat();
  }
}
