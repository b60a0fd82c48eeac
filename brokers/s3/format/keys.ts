import type { JournalName } from "../../api/journal.ts";
import type { Ref } from "./documents.ts";

export const TOPICS = "topics/";
/**
 * The object on which conditional writes are tried. It lies under records/ so that an uploader's key may write it. No
 * topic's folder can have this name.
 */
export const PROBE_KEY = "records/!probe";
const MAX_PART = 255;
const OFFSET_DIGITS = 16;
const LAST_TIME_MS = 999_999_999_999_999;

/**
 * Escapes a name so that it has only characters that every store accepts, and is never the path segment `.` or `..`.
 */
function escaped(name: string): string {
  const hex = (text: string): string => Buffer.from(text).toString("hex").replace(/../g, "!$&");
  return name.replace(/^\.|[^\w.-]/gu, hex);
}

export function topicKey(name: string): string {
  return `${TOPICS}${escaped(name)}.json`;
}

/** Whether a topic of this name can exist. MinIO answers a longer part of a key with an error, and not as missing. */
export function isStorable(name: string): boolean {
  return topicKey(name).length - TOPICS.length <= MAX_PART;
}

/** The topic whose document has this key. Undefined for an object that Understudy did not write. */
export function topicNameOf(key: string): string | undefined {
  const bytesOf = (run: string): string => Buffer.from(run.replaceAll("!", ""), "hex").toString();
  const name = key.slice(TOPICS.length, -".json".length).replace(/(![0-9a-f]{2})+/g, bytesOf);
  return name !== "" && topicKey(name) === key ? name : undefined;
}

export function partitionFolder(topic: { name: string; id: string }, index: number): string {
  return `records/${escaped(topic.name)}/${topic.id}/${index}/`;
}

export function manifestKey(folder: string): string {
  return `${folder}manifest.json`;
}

export function logFolder(folder: string): string {
  return `${folder}log/`;
}

/** A key that sorts before every object that ends at `next`, and after every object that ends earlier. */
export function logPosition(folder: string, next: number): string {
  return logFolder(folder) + String(next).padStart(OFFSET_DIGITS, "0");
}

export function refKey(folder: string, { next, level, id }: Pick<Ref, "next" | "level" | "id">): string {
  return `${logPosition(folder, next)}-${level}-${id}.${level === 0 ? "seg" : "json"}`;
}

/** Where the segment or page with this key ends. Undefined for any other object. */
export function nextOf(folder: string, key: string): number | undefined {
  const digits = /^(\d{16})-\d+-[0-9a-f]{16}\.(seg|json)$/.exec(key.slice(logFolder(folder).length))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function positionsFolder(folder: string): string {
  return `${folder}positions/`;
}

/** The time is counted down, so that a listing from any time's key begins with the positions that were then in force. */
export function positionsKey(folder: string, timeMs: number): string {
  const left = LAST_TIME_MS - Math.max(0, Math.floor(timeMs));
  return `${positionsFolder(folder)}${String(left).padStart(String(LAST_TIME_MS).length, "0")}.json`;
}

export function journalKey(journal: JournalName): string {
  return `journals/${journal}.json`;
}

export function entriesFolder(journal: JournalName): string {
  return `journals/${journal}/`;
}

export function entryKey(journal: JournalName, key: string): string {
  const folders = key.split("/").map((part) => escaped(part) || "!");
  return `${entriesFolder(journal)}${folders.join("/")}.json`;
}

/** What the objects of the entries whose keys begin with `prefix` begin with. */
export function entriesPrefix(journal: JournalName, prefix: string): string {
  return entriesFolder(journal) + prefix.split("/").map(escaped).join("/");
}
