import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { WebSocket } from "undici";
import type { Login } from "../../brokers/api/model/connection.ts";
import { waitFor } from "../sandbox/process.ts";

export interface Delivery {
  messageId: string;
  /** In base64. */
  payload: string;
  key?: string;
}

/** A record with more than a payload. */
export interface Sent {
  text: string;
  key?: string;
  deliverAfterMs?: number;
}

function frameOf(record: Buffer | string | Sent): object {
  if (typeof record === "string" || Buffer.isBuffer(record)) return { payload: Buffer.from(record).toString("base64") };
  const { text, ...rest } = record;
  return { ...frameOf(text), ...rest };
}

/** Records over Pulsar's WebSocket API. `url` is a broker's plain HTTP address, and a topic may be one partition. */
export function pulsarSockets(url: string, admin: Login) {
  /** Undefined if it is refused. */
  async function open<Frame>(path: string, { password }: Login) {
    const headers = { authorization: `Bearer ${password}` };
    const socket = new WebSocket(`${url.replace("http", "ws")}/ws/v2/${path}`, { headers });
    const frames: Frame[] = [];
    socket.addEventListener("message", ({ data }) => frames.push(JSON.parse(data)));
    const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
    await Promise.race([once(socket, "open").catch(() => undefined), closed]);
    if (socket.readyState !== WebSocket.OPEN) return undefined;
    return {
      frames,
      send: (frame: object) => socket.send(JSON.stringify(frame)),
      async close() {
        socket.close();
        await closed;
      },
    };
  }

  /** Takes and acknowledges the next `count` records, or those up to the one with the text `last`. */
  async function take(path: string, count: number, last?: string): Promise<Delivery[]> {
    const socket = await waitFor(`${path} to open`, () => open<Delivery>(path, admin));
    const taken: Delivery[] = [];
    try {
      while (taken.length < count && (last === undefined || textsOf(taken.slice(-1))[0] !== last)) {
        const delivery = await waitFor(`a record from ${path}`, () => socket.frames.shift());
        socket.send({ messageId: delivery.messageId });
        taken.push(delivery);
      }
      return taken;
    } finally {
      await socket.close();
    }
  }

  /** False if the login has no right to. */
  async function produce(topic: string, records: (Buffer | string | Sent)[], login = admin): Promise<boolean> {
    const socket = await open<{ result: string }>(`producer/persistent/${topic}`, login);
    if (!socket) return false;
    for (const record of records) socket.send(frameOf(record));
    await waitFor(`${topic} to answer`, () => socket.frames.length === records.length).finally(socket.close);
    return socket.frames.every(({ result }) => result === "ok");
  }

  return {
    produce,

    produceInBatches: (topic: string, records: Sent[]) =>
      produce(`${topic}?batchingEnabled=true&batchingMaxPublishDelay=200&compressionType=LZ4`, records),

    /** All that a consumer with Pulsar's defaults gets. A record is written after it, to mark the end. */
    async consumeAll(topic: string, group: string, query = ""): Promise<string[]> {
      const last = randomUUID();
      await produce(topic, [last]);
      const path = `consumer/persistent/${topic}/${group}${query}`;
      return textsOf(await take(path, Number.POSITIVE_INFINITY, last)).slice(0, -1);
    },

    /** Only a shared subscription holds back a delayed record. */
    consumeShared: (topic: string, group: string, count: number) =>
      take(`consumer/persistent/${topic}/${group}?subscriptionType=Shared`, count),

    /** A new group starts at the oldest record. */
    consume: (topic: string, group: string, count: number) =>
      take(`consumer/persistent/${topic}/${group}?subscriptionInitialPosition=Earliest`, count),

    /** A consumer that stays until it is closed, and acknowledges nothing. */
    attach: (topic: string, group: string) =>
      waitFor(`${group} to attach`, () => open(`consumer/persistent/${topic}/${group}`, admin)),

    /** The first `count` that it holds. Moves no group. */
    read: (topic: string, count: number) => take(`reader/persistent/${topic}?messageId=earliest`, count),
  };
}

export function textsOf(deliveries: Delivery[]): string[] {
  return deliveries.map(({ payload }) => Buffer.from(payload, "base64").toString());
}
