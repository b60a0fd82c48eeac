import { isDefined, range } from "../../common/collections.ts";
import { BrokerError } from "../api/model/errors.ts";
import type { Bounds } from "../api/model/topics.ts";
import { type NaradClient, topicPath } from "./client.ts";
import { type Message, parseMessage } from "./message.ts";

/**
 * How many replay requests are in flight together. Narad replays one record a request, so this hides the round trip.
 */
export const REPLAY_WINDOW = 32;
const TIMEOUT_MS = 30_000;
/** A request for a partition whose owner has just died hangs. */
const PROBE_TIMEOUT_MS = 2000;

export interface Replayed extends Message {
  /** The broker's clock when it answered. */
  date: string;
}

export function ageSecondsOf({ date, timestampMs }: Replayed): number {
  return Math.max(0, (Date.parse(date) - timestampMs) / 1000);
}

/** Reads a record without leasing it. Undefined if the record has expired or is unreadable. */
export async function replay(
  client: NaradClient,
  topic: string,
  partition: number,
  offset: number,
): Promise<Replayed | undefined> {
  const path = topicPath(topic, `/consume?partition=${partition}&offset=${offset}`);
  const reply = await client.expect({ method: "GET", path, timeoutMs: TIMEOUT_MS }, 200, 204, 410);
  if (reply.status === 410) return undefined;
  const message = reply.status === 200 ? parseMessage(reply.body) : undefined;
  if (message?.offset !== offset) {
    throw new BrokerError(
      "unavailable",
      `Narad lists offset ${offset} of ${topic}/${partition} and does not serve it.`,
    );
  }
  return Object.assign(message, { date: reply.date });
}

/** The lowest offset from `from` up to `to` that passes a test which every later offset passes too, or else `to`. */
export async function firstOffset(
  from: number,
  to: number,
  passes: (offset: number) => Promise<boolean>,
): Promise<number> {
  let [low, high] = [from, to];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** 200 if the record is there, 204 if it is not yet, and 410 if it is no longer. Throws if the owner is down. */
export async function probe(client: NaradClient, topic: string, index: number, offset: number): Promise<number> {
  const path = topicPath(topic, `/consume?partition=${index}&offset=${offset}`);
  const reply = await client.expect({ method: "GET", path, timeoutMs: PROBE_TIMEOUT_MS, isProbe: true }, 200, 204, 410);
  return reply.status;
}

/**
 * Finds one partition's bounds by replay, which needs only that partition's owner. A topic's description needs every
 * owner. The partition is known to reach `reached`, and `oldest` is never below that.
 */
export async function probeBounds(client: NaradClient, topic: string, index: number, reached: number): Promise<Bounds> {
  const statusAt = (offset: number): Promise<number> => probe(client, topic, index, offset);
  let [below, past] = [reached, reached];
  while ((await statusAt(past)) !== 204) [below, past] = [past + 1, 2 * past - reached + 1];
  const end = await firstOffset(below, past, async (offset) => (await statusAt(offset)) === 204);
  // The first offset is tried by itself, so that a damaged record further on is not taken for the end of what expired.
  if (end === reached || (await statusAt(reached)) === 200) return { oldest: reached, end };
  return { oldest: await firstOffset(reached, end, async (offset) => (await statusAt(offset)) !== 410), end };
}

/**
 * Reads a range of offsets and applies `reduce` to each record as it arrives, so that at most one window of payloads is
 * in memory. Records that have expired or are unreadable are left out.
 */
export async function replayEach<T>(
  client: NaradClient,
  at: { topic: string; index: number; from: number; to: number },
  reduce: (message: Message) => T,
): Promise<T[]> {
  const found: (T | undefined)[] = range(at.from, at.to).map(() => undefined);
  let next = at.from;
  const read = async (): Promise<void> => {
    for (let offset = next++; offset < at.to; offset = next++) {
      const message = await replay(client, at.topic, at.index, offset);
      if (message) found[offset - at.from] = reduce(message);
    }
  };
  try {
    await Promise.all(range(0, Math.min(REPLAY_WINDOW, found.length)).map(read));
    return found.filter(isDefined);
  } finally {
    // After a failure, this stops the other readers.
    next = at.to;
  }
}
