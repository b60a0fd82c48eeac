import { request } from "undici";
import type { Login } from "../../../brokers/api/model/connection.ts";

export type PulsarClient = ReturnType<typeof pulsarClient>;

type Method = "GET" | "PUT" | "POST" | "DELETE";

/** The admin API over plain HTTP. It shares no code with the driver. Topics are `tenant/namespace/name`. */
export function pulsarClient(url: string, { password }: Login) {
  async function send(method: Method, path: string, body?: unknown): Promise<{ status: number; text: string }> {
    const headers = { authorization: `Bearer ${password}`, "content-type": "application/json" };
    const reply = await request(url + path, { method, headers, body: JSON.stringify(body), reset: true });
    return { status: reply.statusCode, text: await reply.body.text() };
  }

  /** `path` is below /admin/v2. */
  async function call<T = unknown>(method: Method, path: string, body?: unknown): Promise<T> {
    const { status, text } = await send(method, `/admin/v2/${path}`, body);
    if (status >= 300) throw new Error(`${method} ${path} answered ${status}: ${text.slice(0, 500)}`);
    return text === "" ? (undefined as T) : JSON.parse(text);
  }

  return {
    send,
    call,
    /** With no partitions, a non-partitioned topic. */
    createTopic: (topic: string, partitions = 0) =>
      partitions > 0 ? call("PUT", `persistent/${topic}/partitions`, partitions) : call("PUT", `persistent/${topic}`),
    subscribe: (topic: string, group: string) =>
      call("PUT", `persistent/${topic}/subscription/${group}`, { ledgerId: -1, entryId: -1 }),
    grant: (topic: string, role: string, actions: string[]) =>
      call("POST", `persistent/${topic}/permissions/${role}`, actions),
    topics: (namespace: string) => call<string[]>("GET", `persistent/${namespace}`),
    close: async () => {},
  };
}
