import { isUtf8 } from "node:buffer";
import type { QueueRecord } from "../../api/model/chunk.ts";
import { packZstd } from "../../records/codecs/zstd.ts";
import { type NaradClient, topicPath } from "../client.ts";

const CHUNK_BYTES = { most: 960 * 1024, least: 64 * 1024 };
const SUCCESSES_TO_GROW = 20;
const WORTHWHILE_RATIO = 0.9;
const WHITESPACE = new Set(Buffer.from(" \t\r\n"));
const [OPEN, NULL, CLOSE] = ['{"messages":[', "null", "]}"];

/** Records per produce request: 1 before Narad 3.1, 100 in 3.1, and 1,000 from 3.2, which also takes zstd. */
export type BatchLimit = 1 | 100 | 1000;

/**
 * Finds the batch limit by trial, because Narad has no version endpoint. Both requests are invalid in every release, so
 * they store nothing.
 */
export async function probeBatchLimit(client: NaradClient, topic: string): Promise<BatchLimit> {
  const path = topicPath(topic, "/produce/batch");
  const empty = await client.expect({ method: "POST", path, body: { messages: [] } }, 400, 404);
  if (empty.status === 404) return 1;
  const messages = Array.from({ length: 101 }, () => ({}));
  const overHundred = await client.expect({ method: "POST", path, body: { messages } }, 400);
  return overHundred.body.includes("too many messages") ? 100 : 1000;
}

/** The limit on a request's size. It is halved when an upload fails, and doubled after a run of successes. */
export class ChunkSize {
  bytes = CHUNK_BYTES.most;
  #successes = 0;

  /** `limit` is the limit under which the failed request was built, so that lanes that fail together halve it once. */
  failed(limit: number): void {
    this.bytes = Math.max(CHUNK_BYTES.least, Math.min(this.bytes, Math.floor(limit / 2)));
    this.#successes = 0;
  }

  succeeded(): void {
    if (++this.#successes < SUCCESSES_TO_GROW) return;
    this.bytes = Math.min(CHUNK_BYTES.most, this.bytes * 2);
    this.#successes = 0;
  }
}

/** Encodes as many of `records` as fit in `maxBytes`, and always the first. */
export function encodeBatch(
  records: QueueRecord[],
  partition: number,
  maxBytes: number,
): { body: Buffer; count: number } {
  const messages: Encoded[] = [];
  let bytes = OPEN.length + CLOSE.length;
  for (const record of records) {
    const message = encodeMessage(record, partition, messages.length === 0 ? "" : ",");
    if (bytes + message.bytes > maxBytes && messages.length > 0) break;
    bytes += message.bytes;
    messages.push(message);
  }
  // Each payload is copied only once, because the lane has no request in flight during encoding.
  const body = Buffer.allocUnsafe(bytes);
  let at = body.write(OPEN);
  for (const { head, payload, raw } of messages) {
    at += body.write(head, at);
    at += raw ? payload.copy(body, at) : body.write(`"${payload.toString("base64")}"`, at, "latin1");
    at += body.write("}", at);
  }
  body.write(CLOSE, at);
  return { body, count: messages.length };
}

interface Encoded {
  /** The message's JSON up to its payload. */
  head: string;
  payload: Buffer;
  /** Whether the payload is embedded as JSON. Otherwise it is sent as base64. */
  raw: boolean;
  bytes: number;
}

function encodeMessage({ key, payload, json }: QueueRecord, partition: number, separator: string): Encoded {
  // Narad drops whitespace around an embedded value, so a payload that has any is sent as base64.
  const padded = WHITESPACE.has(payload[0] ?? 0) || WHITESPACE.has(payload[payload.length - 1] ?? 0);
  // Narad reads an embedded `null` as a missing payload.
  const isNull = payload.length === NULL.length && payload.toString() === NULL;
  const raw = json && !padded && !isNull && isUtf8(payload);
  const encoding = raw ? "" : ',"payload_encoding":"base64"';
  const head = `${separator}{"partition":${partition}${keyFields(key)}${encoding},"payload":`;
  const payloadBytes = raw ? payload.length : 4 * Math.ceil(payload.length / 3) + '""'.length;
  return { head, payload, raw, bytes: Buffer.byteLength(head) + payloadBytes + "}".length };
}

function keyFields(key: Buffer | undefined): string {
  if (!key) return "";
  if (isUtf8(key)) return `,"key":${JSON.stringify(key.toString())}`;
  return `,"key":"${key.toString("base64")}","key_encoding":"base64"`;
}

/** The body compressed with zstd, or undefined if that saves less than a tenth. */
export async function compressed(body: Buffer): Promise<Buffer | undefined> {
  const smaller = await packZstd(body);
  return smaller.length <= body.length * WORTHWHILE_RATIO ? smaller : undefined;
}
