import { isDefined, range } from "../../common/collections.ts";
import { BrokerError } from "../api/model/errors.ts";
import { type NaradClient, topicPath } from "./client.ts";
import { type Message, parseMessage } from "./message.ts";

/**
 * How many replay requests are in flight together. Narad replays one record a request, so this hides the round trip.
 */
export const REPLAY_WINDOW = 32;
const TIMEOUT_MS = 30_000;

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
