import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { tryParseJson } from "../../common/json.ts";
import { BrokerError } from "./model/errors.ts";
import { MAX_STORED_BYTES, MAX_VALUE_BYTES, PACK_FROM_BYTES, pack, unpack } from "./packing.ts";

export type JournalName = "control" | "progress";

const FORMAT = 1;
/** Far deeper than any value needs. Comparing or rewriting a much deeper value would overflow the stack. */
const MAX_DEPTH = 64;

/** The name has no leading underscore, because Event Hubs refuses such names. */
export function journalTopic(name: JournalName): string {
  return `understudy.${name}`;
}

/** The topic of a progress journal that belongs to one link. */
export function linkJournalTopic(suffix: string): string {
  return `${journalTopic("progress")}.${suffix}`;
}

export function isJournalTopic(topic: string): boolean {
  return topic === journalTopic("control") || topic === journalTopic("progress") || isLinkJournalTopic(topic);
}

export function isLinkJournalTopic(topic: string): boolean {
  return topic.startsWith(linkJournalTopic(""));
}

/** Narrows a journal to what one reader needs, and lets the reader bound what a hostile writer can cost it. */
export interface JournalScope {
  /** The topic of a link's own journal, in place of the shared one. In a bucket, `prefix` is a place of its own. */
  topic?: string | undefined;
  /** What every key that `keeps` accepts begins with. */
  prefix: string;
  /** The entries of other keys are passed over without being unpacked. */
  keeps(key: string): boolean;
  /** Takes the place of `decodeEntry`. An entry for which it returns undefined is passed over. */
  open?(key: string, stored: Buffer): Promise<Entry | undefined>;
  /** Whether the journal should take records beyond the usual size, where a broker can be set to. */
  isLarge?(): boolean;
  /** Is told what each piece of reading cost, in bytes. The reading goes on when it resolves. */
  pace?(bytes: number): Promise<void>;
}

/** What handling a record costs beyond its length, in the bytes that `pace` counts. */
export const RECORD_COST_BYTES = 1024;

/** One version of a key's whole value. Of a key's entries the highest version counts, in whatever order they arrive. */
export interface Entry {
  key: string;
  version: number;
  value: unknown;
  /** Set, in place of a value, on a progress entry that a newer release wrote. `stored` is the entry's stored text. */
  newer?: { format: number; stored: string };
}
export type Entries = ReadonlyMap<string, Entry>;

/** Returns `before` if `now` has the very same entries, because readers detect a change by object identity. */
export function keptIfSame(before: Entries, now: Entries): Entries {
  return now.size === before.size && [...now].every(([key, entry]) => before.get(key) === entry) ? before : now;
}

/**
 * A small key-value store on the cluster itself, usually in a topic. The operator writes its decisions to the control
 * journal, and replicators write their checkpoints to the progress journal.
 */
export interface Journal {
  create(): Promise<void>;
  /** The entry is durable on return, though perhaps not yet readable. */
  put(entry: Entry): Promise<void>;
  /** Catches up and returns every key's entry. Throws `topicMissing` before `create`. */
  read(): Promise<Entries>;
  /**
   * Rewrites or prunes the entries when that is due, so that retention never deletes one and a new reader starts
   * quickly. Absent if the journal needs no maintenance.
   */
  maintain?(): Promise<void>;
  /** Why the loss of one node would destroy the journal, and the cure, if `maintain` could not correct that. */
  weakness?(): string | undefined;
  /** Resolves once there may be an entry that `read` has not returned. */
  untilChanged?(stop: AbortSignal): Promise<void>;
  /** Removes these keys' entries, though a new reader may find them for a while. Absent where entries must stay. */
  forget?(keys: readonly string[]): Promise<void>;
  /** Deletes the journal, if it exists. Absent where entries must stay. */
  destroy?(): Promise<void>;
}

const formatSchema = z.object({ format: z.number() });
/** Every format, including future ones, has these two fields. */
const headSchema = z.object({ key: z.string(), version: z.int() });
const bodySchema = z.union([z.object({ packed: z.string() }), z.object({ value: z.unknown() })]);

export function encodeEntry({ key, version, value, newer }: Entry, mostBytes = MAX_STORED_BYTES): Buffer {
  if (newer) return Buffer.from(newer.stored);
  const json = JSON.stringify(value ?? null);
  const valueBytes = Buffer.byteLength(json);
  const body = valueBytes < PACK_FROM_BYTES ? { value } : { packed: pack(json) };
  const bytes = Buffer.from(JSON.stringify({ format: FORMAT, key, version, ...body }));
  if (valueBytes <= MAX_VALUE_BYTES && bytes.length <= mostBytes) return bytes;
  throw new BrokerError("refused", `The entry ${key} is too large for a journal. Split the link or the plan.`);
}

export function newerFormatError(format: number, what = "A journal entry"): BrokerError {
  return new BrokerError(
    "newerFormat",
    `${what} has format ${format} and this release reads format ${FORMAT}. Upgrade Understudy.`,
  );
}

/**
 * Undefined for a record that is not a valid entry. Every replicator can write to the progress journal, so nothing in
 * that journal may stop a reader of other keys. In the control journal, an entry of a newer format throws.
 */
export function decodeEntry(bytes: Buffer, journal: JournalName = "control"): Entry | undefined {
  return openEntry(bytes, journal, MAX_VALUE_BYTES).entry;
}

/** As `decodeEntry`, for a value of at most `mostBytes`. Also tells how many bytes of JSON had to be handled. */
export function openEntry(stored: Buffer, journal: JournalName, mostBytes: number): { entry?: Entry; bytes: number } {
  let bytes = stored.length;
  const unpackCounted = (packed: string): string | undefined => {
    const json = unpack(packed, mostBytes);
    bytes = json?.length ?? mostBytes;
    return json;
  };
  const entry = stored.length <= mostBytes ? parseEntry(stored, journal, unpackCounted) : undefined;
  return { entry, bytes };
}

/** How `encodeEntry` begins. */
const STORED_HEAD = /^\{"format":1,"key":"([^"\\]*)","version":(\d{1,16}),/;
const STORED_HEAD_BYTES = 512;

/** A stored entry's key and version, which usually takes no parsing. The rest of the entry may prove invalid. */
export function headOf(stored: Buffer): Pick<Entry, "key" | "version"> | undefined {
  const [, key, version] = STORED_HEAD.exec(stored.toString("utf8", 0, STORED_HEAD_BYTES)) ?? [];
  if (key !== undefined) return { key, version: Number(version) };
  return headSchema.safeParse(tryParseJson(stored.toString())).data;
}

/** A stored record's entry, if `scope` wants it. */
export async function entryWithin(scope: JournalScope, stored: Buffer, name: JournalName): Promise<Entry | undefined> {
  const key = headOf(stored)?.key;
  if (key === undefined || !scope.keeps(key)) return undefined;
  const entry = scope.open ? await scope.open(key, stored) : decodeEntry(stored, name);
  return entry?.key === key ? entry : undefined;
}

function parseEntry(bytes: Buffer, journal: JournalName, unpacked: typeof unpack): Entry | undefined {
  const text = isUtf8(bytes) ? bytes.toString() : "";
  const json = tryParseJson(text);
  const format = formatSchema.safeParse(json).data?.format ?? 0;
  if (format > FORMAT && journal === "control") throw newerFormatError(format);
  const head = headSchema.safeParse(json).data;
  if (!head || (journal === "progress" && head.version > highestVersion())) return undefined;
  if (format > FORMAT) return { ...head, value: undefined, newer: { format, stored: text } };

  const body = format === FORMAT ? bodySchema.safeParse(json).data : undefined;
  const value = body && ("packed" in body ? tryParseJson(unpacked(body.packed) ?? "") : body.value);
  return value !== undefined && isWithinDepth(value, MAX_DEPTH) ? { ...head, value } : undefined;
}

/**
 * Far above any real version. The limit rises faster than a pod counts, so a pod can always outbid a version it finds.
 */
function highestVersion(): number {
  return 2 ** 52 + Date.now();
}

function isWithinDepth(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => isWithinDepth(inner, depth - 1));
}

const parsedValues = new WeakMap<Entry, { schema: unknown; value: unknown }>();

/**
 * The entry's value, or undefined if it does not fit the schema. The result is cached, because every decision reads an
 * entry until the next one replaces it.
 */
export function entryValue<T>(entry: Entry | undefined, schema: z.ZodType<T>): T | undefined {
  if (!entry) return undefined;
  if (parsedValues.get(entry)?.schema !== schema)
    parsedValues.set(entry, { schema, value: schema.safeParse(entry.value).data });
  return parsedValues.get(entry)?.value as T | undefined;
}
