import { createHash } from "node:crypto";
import type { QueueRecord } from "../../api/model/chunk.ts";
import type { PartitionId } from "../../api/offsets.ts";
import { compactJson } from "../message.ts";

const MAX_REMEMBERED = 100_000;
const FORGOTTEN_AT_ONCE = 1000;
const INVENTED_KEY = /^key-[0-9a-z]+$/;

/** Identifies a record by its content, since Narad has no headers and returns no offset. */
export function fingerprint(topic: string, { key, payload, json }: QueueRecord): string {
  return createHash("sha256")
    .update(`${topic}/${key?.toString("base64") ?? ""}/`)
    .update(json ? compactJson(payload) : payload)
    .digest("binary")
    .slice(0, 12);
}

/** What the original of a record may look like. Before 3.1, Narad gives a keyless copy a key of its own making. */
export function possibleOriginals(topic: string, record: QueueRecord): string[] {
  const print = fingerprint(topic, record);
  const invented = INVENTED_KEY.test(record.key?.toString("latin1") ?? "");
  return invented ? [print, fingerprint(topic, { ...record, key: undefined })] : [print];
}

interface Origin {
  partition: PartitionId;
  offset: number;
}

/** What this process has sent and not yet seen on the target. It spares the audit from reading the source again. */
export class SentRecords {
  readonly #waiting = new Map<string, Origin & { copies: number }>();

  add(print: string, partition: PartitionId, offset: number): void {
    const copies = (this.#waiting.get(print)?.copies ?? 0) + 1;
    this.#waiting.set(print, { partition, offset, copies });
    if (this.#waiting.size <= MAX_REMEMBERED) return;
    // Many at once, because a Map is slow to find its first entry after many deletions.
    for (const oldest of this.#waiting.keys()) {
      if (this.#waiting.size <= MAX_REMEMBERED - FORGOTTEN_AT_ONCE) break;
      this.#waiting.delete(oldest);
    }
  }

  take(prints: readonly string[]): Origin | undefined {
    const print = prints.find((it) => this.#waiting.has(it)) ?? "";
    const sent = this.#waiting.get(print);
    if (sent && --sent.copies === 0) this.#waiting.delete(print);
    return sent;
  }
}
