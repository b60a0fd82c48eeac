import pLimit from "p-limit";
import { Agent, request as send } from "undici";
import { range } from "../../../common/collections.ts";

export interface Login {
  username: string;
  password: string;
}

export interface Grant {
  action: "produce" | "consume" | "create" | "admin";
  patterns?: string[];
}

export interface NaradUser {
  username: string;
  grants?: Grant[];
  root?: boolean;
}

export interface PartitionStats {
  index: number;
  oldest_offset: number;
  next_offset: number;
  high_watermark: number;
  size_bytes: number;
  owner_node?: string;
}

export interface NaradTopic {
  name: string;
  partitions: number;
  retention_ms: number;
  visibility_timeout_ms: number;
  partition_stats: PartitionStats[];
  [field: string]: unknown;
}

export interface NaradChild {
  name: string;
  delay_ms: number;
  lag_messages: number;
  /** False until the child is fed from every partition of its parent. */
  lag_complete: boolean;
}

export interface NaradMember {
  id: string;
  status: string;
  owned_partitions: number;
  outbound_moves: number;
}

export interface NaradMessage {
  topic: string;
  partition: number;
  offset: number;
  key?: string;
  key_encoding?: "base64";
  payload: unknown;
  payload_encoding?: "base64";
  timestamp: number;
  receipt_handle?: string;
  /** The payload as the broker wrote it in its answer, which parsing would alter (large integers, whitespace). */
  payloadText: string;
}

export interface NaradResponse {
  status: number;
  body: Buffer;
  json<T = unknown>(): T;
}

export type NaradClient = ReturnType<typeof naradClient>;

/** A plain Narad client that shares nothing with the product's driver, so that tests can check one with the other. */
export function naradClient(url: string, login: Login, caPem?: string) {
  // Longer than the broker's longest long-poll.
  const dispatcher = new Agent({ connect: { ca: caPem }, headersTimeout: 15_000, bodyTimeout: 15_000 });
  const headers = {
    authorization: `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`,
    "content-type": "application/json",
    "x-narad-client": "sandbox",
  };

  /** Strings and bytes are sent as they are, anything else as JSON. */
  async function request(method: string, path: string, body?: unknown): Promise<NaradResponse> {
    const sent = typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
    const response = await send(new URL(path, url), { method, headers, body: sent, dispatcher });
    const bytes = Buffer.from(await response.body.arrayBuffer());
    return { status: response.statusCode, body: bytes, json: () => JSON.parse(bytes.toString()) };
  }

  async function expecting(statuses: number[], method: string, path: string, body?: unknown) {
    const response = await request(method, path, body);
    if (statuses.includes(response.status)) return response;
    throw new Error(`${method} ${path} answered ${response.status}: ${response.body.toString().trim()}`);
  }

  async function find<T>(path: string): Promise<T | undefined> {
    const response = await expecting([200, 404], "GET", path);
    return response.status === 200 ? response.json<T>() : undefined;
  }

  const topic = (name: string) => find<NaradTopic>(`/v1/topics/${name}`);

  /** Leases one record, if there is one. `wait` is a duration such as "2s". */
  async function consume(name: string, options: { partition?: number; wait?: string } = {}) {
    const response = await expecting([200, 204], "GET", `/v1/topics/${name}/consume?${query(options)}`);
    return response.status === 200 ? toMessage(response) : undefined;
  }

  async function ack(name: string, handle: string | undefined): Promise<void> {
    await expecting([204], "POST", `/v1/topics/${name}/ack?${query({ receipt_handle: handle })}`);
  }

  return {
    request,
    topic,
    consume,
    ack,

    async createTopic(name: string, fields: Record<string, unknown> = {}): Promise<void> {
      await expecting([201], "POST", "/v1/topics", { name, ...fields });
    },

    async deleteTopic(name: string): Promise<void> {
      await expecting([204, 404], "DELETE", `/v1/topics/${name}`);
    },

    async topicNames(): Promise<string[]> {
      const page = await expecting([200], "GET", "/v1/topics?limit=1000");
      return (page.json<{ topics: NaradTopic[] | null }>().topics ?? []).map(({ name }) => name);
    },

    async attach(parent: string, child: string, delayMs = 0): Promise<void> {
      await expecting([200], "POST", `/v1/topics/${parent}/children`, { child, delay_ms: delayMs });
    },

    async detach(parent: string, child: string): Promise<void> {
      await expecting([204], "DELETE", `/v1/topics/${parent}/children/${child}`);
    },

    async children(parent: string): Promise<NaradChild[]> {
      return (await expecting([200], "GET", `/v1/topics/${parent}/children`)).json<{ children: NaradChild[] }>()
        .children;
    },

    async members(): Promise<NaradMember[]> {
      return (await expecting([200], "GET", "/v1/cluster/members")).json<{ members: NaradMember[] }>().members;
    },

    /** Narad moves every partition off a draining node, and spreads them again once it no longer is. */
    async setDraining(node: string, draining: boolean): Promise<void> {
      await expecting([204], draining ? "POST" : "DELETE", `/v1/cluster/members/${node}/decommission`);
    },

    async createUser(username: string, password: string, grants: Grant[]): Promise<void> {
      await expecting([201], "POST", "/v1/users", { username, password, grants });
    },

    user: (name: string) => find<NaradUser>(`/v1/users/${name}`),

    users: async () => (await expecting([200], "GET", "/v1/users")).json<NaradUser[]>(),

    /** Gives the HTTP status, because a refusal is often what a test is after. */
    async produce(name: string, payload: unknown, options: { key?: string; partition?: number } = {}) {
      return (await request("POST", `/v1/topics/${name}/produce?${query(options)}`, payload)).status;
    },

    /** Every readable record, by partition and offset, without moving the consumers' position. */
    async readAll(name: string): Promise<NaradMessage[]> {
      const messages: NaradMessage[] = [];
      const found = (await expecting([200], "GET", `/v1/topics/${name}`)).json<NaradTopic>();
      for (const { index: partition, oldest_offset, high_watermark } of found.partition_stats) {
        const read = (offset: number) =>
          expecting([200, 410], "GET", `/v1/topics/${name}/consume?${query({ partition, offset })}`);
        for (const response of await pLimit(16).map(range(oldest_offset, high_watermark), read))
          if (response.status === 200) messages.push(toMessage(response));
      }
      return messages;
    },

    /** Consumes and acks until the queue is empty. The short wait lets records just accepted reach a partition. */
    async takeAll(name: string): Promise<NaradMessage[]> {
      const messages: NaradMessage[] = [];
      for (;;) {
        const message = await consume(name, { wait: "300ms" });
        if (!message) return messages;
        messages.push(message);
        await ack(name, message.receipt_handle);
      }
    },

    close: () => dispatcher.destroy(),
  };
}

function query(parameters: Record<string, string | number | undefined>): URLSearchParams {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
}

function toMessage(response: NaradResponse): NaradMessage {
  const payloadText = /,"payload":(.*),"timestamp":/s.exec(response.body.toString())?.[1] ?? "";
  return { ...response.json<NaradMessage>(), payloadText: payloadText.replace(/,"payload_encoding":"base64"$/, "") };
}
