import { unescape as decode } from "node:querystring";
import { z } from "zod";
import { getOrCreate, sum } from "../../../common/collections.ts";
import { tryParseJson } from "../../../common/json.ts";
import { compareIds, type EntryId } from "../../api/model/native-log.ts";
import type { PulsarClient, Reply } from "../client.ts";
import { partitionNames, topicPath } from "../names.ts";

const idSchema = z
  .string()
  .regex(/^-?\d+:-?\d+$/)
  .transform((text) => text.split(":").map(Number) as EntryId);

/** Pulsar's replicator adds this property to every entry that it sends. */
const originSchema = z.object({ __MSG_PROP_REPL_SOURCE_POSITION: idSchema });

const cursorSchema = z.object({
  markDeletePosition: idSchema,
  totalNonContiguousDeletedMessagesRange: z.int().default(0),
});

const logSchema = z.object({
  lastConfirmedEntry: idSchema,
  ledgers: z.array(z.object({ ledgerId: z.int(), entries: z.int() })),
  cursors: z.record(z.string(), cursorSchema),
  compactedLedger: z.object({ ledgerId: z.int(), entries: z.int() }).nullish(),
});
export type LogStats = z.infer<typeof logSchema>;

export interface LogEntry {
  id: EntryId;
  publishedMs: number;
  /** False for Pulsar's own markers and for aborted records, which no consumer gets. */
  isRecord: boolean;
  /** Set on a copy, to the id of its original on the peer. */
  origin: EntryId | undefined;
}

/** Thrown for an entry that the broker cannot show, or a copy that does not name its original, as in older releases. */
export class OpaqueEntry extends Error {}

/** Turns an `OpaqueEntry` failure into undefined. */
export function unlessOpaque<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof OpaqueEntry) return undefined;
    throw error;
  });
}

/** One partition's entries as they stood at one moment, numbered from zero across its ledgers. */
export class Log {
  readonly name: string;
  readonly size: number;
  readonly start: EntryId;
  readonly end: EntryId;
  /** The ledger in which compaction keeps each key's last record. Undefined if compaction has not run, or kept none. */
  readonly compactedLedger: number | undefined;
  readonly wasCompacted: boolean;
  /** By name. */
  readonly cursors: Map<string, { consumed: EntryId; hasHoles: boolean }>;
  readonly #client: PulsarClient;
  readonly #ledgers: LogStats["ledgers"];
  readonly #entries = new Map<number, Promise<LogEntry>>();

  constructor(client: PulsarClient, name: string, { lastConfirmedEntry, ledgers, cursors, compactedLedger }: LogStats) {
    const [lastLedger, lastEntry] = lastConfirmedEntry;
    this.#client = client;
    this.name = name;
    // Pulsar reports a ledger's entry count only once it has closed the ledger.
    this.#ledgers = ledgers.map((it) => (it.ledgerId === lastLedger ? { ...it, entries: lastEntry + 1 } : it));
    this.size = sum(this.#ledgers.map(({ entries }) => entries));
    this.end = lastConfirmedEntry;
    this.start = this.idAt(0);
    this.compactedLedger = compactedLedger && compactedLedger.entries > 0 ? compactedLedger.ledgerId : undefined;
    this.wasCompacted = (compactedLedger?.ledgerId ?? -1) >= 0;
    this.cursors = new Map(
      Object.entries(cursors).map(([key, cursor]) => [
        // Pulsar form-encodes a cursor's name, with + for a space.
        decode(key.replaceAll("+", " ")),
        { consumed: cursor.markDeletePosition, hasHoles: cursor.totalNonContiguousDeletedMessagesRange > 0 },
      ]),
    );
  }

  /** The id of the entry at `index`. For `size`, the id just past the end. */
  idAt(index: number): EntryId {
    let rest = index;
    for (const { ledgerId, entries } of this.#ledgers) {
      if (rest < entries) return [ledgerId, rest];
      rest -= entries;
    }
    return [this.end[0], this.end[1] + 1];
  }

  /** The index of the first entry that follows `id`, or `size`. */
  indexAfter([ledger, entry]: EntryId): number {
    const before = this.#ledgers.map(({ ledgerId, entries }) => {
      if (ledgerId === ledger) return Math.min(entries, entry + 1);
      return ledgerId < ledger ? entries : 0;
    });
    return sum(before);
  }

  /**
   * The last entry that a cursor has passed. A cursor at the log's start may name a ledger that has since been dropped.
   */
  lastPassed(consumed: EntryId): EntryId {
    const beforeStart: EntryId = [this.start[0], this.start[1] - 1];
    return compareIds(consumed, beforeStart) < 0 ? beforeStart : consumed;
  }

  /** Undefined if the log does not contain the entry. */
  indexOf(id: EntryId): number | undefined {
    const index = this.indexAfter(id) - 1;
    return index >= 0 && compareIds(this.idAt(index), id) === 0 ? index : undefined;
  }

  entryAt(index: number): Promise<LogEntry> {
    return getOrCreate(this.#entries, index, async () => (await this.read(index, "HEAD")).entry);
  }

  /** With GET, the reply's body is the entry's payload, uncompressed. */
  async read(index: number, method: "GET" | "HEAD"): Promise<{ entry: LogEntry; reply: Reply }> {
    const id = this.idAt(index);
    const path = topicPath(this.name, `/ledger/${id[0]}/entry/${id[1]}`);
    // A record's properties travel as a header, and the broker answers 500 if they do not fit in one.
    const reply = await this.#client.send({ method, path, tolerated: [500] });
    const { headers } = reply;
    const publishedMs = Date.parse(String(headers["x-pulsar-publish-time"]));
    const isCopy = headers["x-pulsar-replicated-from"] !== undefined;
    const properties = originSchema.safeParse(tryParseJson(String(headers["x-pulsar-property"]))).data;
    const origin = isCopy ? properties?.__MSG_PROP_REPL_SOURCE_POSITION : undefined;
    if (Number.isNaN(publishedMs) || (isCopy && !origin)) throw new OpaqueEntry();
    const isRecord = headers["x-pulsar-marker-type"] === undefined && headers["x-pulsar-txn-aborted"] !== "true";
    return { entry: { id, publishedMs, isRecord, origin }, reply };
  }

  /**
   * The first match among `most` entries from `from` on. "none" if the log ends first, and undefined if `most` runs
   * out.
   */
  async find(
    from: number,
    most: number,
    matches: (entry: LogEntry) => boolean,
  ): Promise<LogEntry | "none" | undefined> {
    for (let index = from; index < from + most; index++) {
      if (index >= this.size) return "none";
      const entry = await this.entryAt(index);
      if (matches(entry)) return entry;
    }
    return undefined;
  }

  /** The last match among at most `most` entries before `end`. */
  async findLast(end: number, most: number, matches: (entry: LogEntry) => boolean): Promise<LogEntry | undefined> {
    for (let index = end - 1; index >= Math.max(0, end - most); index--) {
      const entry = await this.entryAt(index);
      if (matches(entry)) return entry;
    }
    return undefined;
  }
}

export async function readLog(client: PulsarClient, partition: string): Promise<Log> {
  return new Log(client, partition, await client.get(topicPath(partition, "/internalStats"), logSchema));
}

/** The logs of all of a topic's partitions, in one call. `partitions` is zero for a topic that is not partitioned. */
export async function readLogs(client: PulsarClient, topic: string, partitions: number): Promise<Log[]> {
  if (partitions === 0) return [await readLog(client, topic)];
  const schema = z.object({ partitions: z.record(z.string(), logSchema) });
  const all = await client.get(topicPath(topic, "/partitioned-internalStats"), schema);
  return Promise.all(
    partitionNames(topic, partitions).map((name) => {
      const stats = all.partitions[`persistent://${name}`];
      return stats ? new Log(client, name, stats) : readLog(client, name);
    }),
  );
}
