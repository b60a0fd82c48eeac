import { once } from "node:events";
import { WebSocket } from "undici";
import type { Login } from "../../brokers/broker.ts";
import { waitFor } from "../sandbox/process.ts";

export interface Delivery {
  messageId: string;
  /** In base64. */
  payload: string;
  key?: string;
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

  /** Takes and acknowledges the next `count` records. */
  async function take(path: string, count: number): Promise<Delivery[]> {
    const socket = await waitFor(`${path} to open`, () => open<Delivery>(path, admin));
    const taken: Delivery[] = [];
    try {
      while (taken.length < count) {
        const delivery = await waitFor(`a record from ${path}`, () => socket.frames.shift());
        socket.send({ messageId: delivery.messageId });
        taken.push(delivery);
      }
      return taken;
    } finally {
      await socket.close();
    }
  }

  return {
    /** False if the login has no right to. */
    async produce(topic: string, payloads: (Buffer | string)[], login = admin): Promise<boolean> {
      const socket = await open<{ result: string }>(`producer/persistent/${topic}`, login);
      if (!socket) return false;
      for (const payload of payloads) socket.send({ payload: Buffer.from(payload).toString("base64") });
      await waitFor(`${topic} to answer`, () => socket.frames.length === payloads.length).finally(socket.close);
      return socket.frames.every(({ result }) => result === "ok");
    },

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
