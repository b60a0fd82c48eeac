import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { range } from "../../../common/collections.ts";
import { compareIds, type EntryId, type KeyComparison } from "../../api/model/native-log.ts";
import type { CompareKeysOrder } from "../../api/native.ts";
import type { Reply } from "../client.ts";
import { type Keyed, splitBatch } from "./batch.ts";
import { locate } from "./locate.ts";
import { type Log, type LogEntry, OpaqueEntry } from "./log.ts";

/** Other changes to the cluster wait while an order runs, so each order reads only this many entries. */
const ENTRIES_PER_ORDER = 500;
const MOST_KEYS = 200_000;
const MOST_EXAMPLES = 3;

interface LocalWrite {
  id: EntryId;
  /** A digest of the value. */
  value: string;
}

/**
 * Finds the keys on which two clusters disagree after both took writes. Each cluster appends the other's records after
 * its own, so a key that both wrote ends with the stranded value here, and with this cluster's value on the peer.
 *
 * This cluster's log alone shows such a key: a copy arrives for a key that was written here after the two clusters
 * diverged. A later write here settles the key on both clusters.
 */
export class KeyScan {
  readonly parted: EntryId;
  /** No stranded record follows this entry. */
  readonly #strandedUntil: EntryId;
  /** Each key's last write on this cluster, by the key's digest. */
  readonly #written = new Map<string, LocalWrite>();
  readonly #overwritten = new Map<string, EntryId>();
  #readTo: EntryId | undefined;
  #state: KeyComparison["state"] = "reading";
  #atMs = 0;

  /** `log` must already contain every stranded record. */
  constructor(parted: EntryId, log: Log) {
    this.parted = parted;
    this.#strandedUntil = log.end;
  }

  comparison(): KeyComparison {
    return {
      parted: this.parted,
      state: this.#state,
      readTo: this.#readTo ?? [-1, -1],
      atMs: this.#atMs,
      overwritten: this.#overwritten.size,
      examples: [...this.#overwritten.values()].slice(0, MOST_EXAMPLES),
    };
  }

  async readOn(log: Log, order: CompareKeysOrder): Promise<void> {
    try {
      await this.#read(log, order);
    } catch (error) {
      if (!(error instanceof OpaqueEntry)) throw error;
      this.#state = "unknown";
    }
    if (this.#state !== "reading") this.#written.clear();
    this.#atMs = performance.now();
  }

  async #read(log: Log, { parted, logStart }: CompareKeysOrder): Promise<void> {
    const from = this.#readTo ? log.indexAfter(this.#readTo) : (await locate(log, parted, undefined, "uncopied")).index;
    const mayLackWrites = from === 0 && compareIds(log.start, logStart) > 0 && log.compactedLedger !== undefined;
    if (this.#state === "reading" && mayLackWrites) throw new OpaqueEntry();
    const to = Math.min(log.size, from + ENTRIES_PER_ORDER);
    const digested = await allOf(pLimit(8), range(from, to), async (index) => {
      const { entry, reply } = await log.read(index, "GET");
      const records = entry.isRecord ? recordsIn(reply) : [];
      return records.flatMap(({ key, value }) =>
        key === undefined ? [] : { entry, key: hash(key), value: hash(value) },
      );
    });
    for (const { entry, key, value } of digested.flat()) this.#note(entry, key, value, parted.consumed);
    if (this.#written.size > MOST_KEYS) throw new OpaqueEntry();
    this.#readTo = to === log.size ? log.end : log.idAt(to - 1);
    if (compareIds(this.#readTo, this.#strandedUntil) >= 0) this.#state = "read";
  }

  #note({ id, origin }: LogEntry, key: string, value: string, parted: EntryId): void {
    if (!origin) {
      this.#overwritten.delete(key);
      if (this.#state === "reading") this.#written.set(key, { id, value });
      return;
    }
    // The scan may start before the divergence. Writes that precede a copy from before it had reached the peer.
    if (compareIds(origin, parted) <= 0) this.#written.clear();
    const newer = this.#written.get(key);
    if (!newer) return;
    if (newer.value === value) this.#overwritten.delete(key);
    else this.#overwritten.set(key, newer.id);
  }
}

function hash(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("base64").slice(0, 16);
}

function recordsIn({ headers, body }: Reply): Keyed[] {
  const [count, key] = [headers["x-pulsar-num-batch-message"], headers["x-pulsar-partition-key"]];
  if (count === undefined) return [{ key: key?.toString(), value: body }];
  if (headers["x-pulsar-is-encrypted"] === "true") throw new OpaqueEntry();
  try {
    return splitBatch(body, Number(count));
  } catch {
    throw new OpaqueEntry();
  }
}
