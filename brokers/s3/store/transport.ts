import { Readable } from "node:stream";
import { createSecureContext } from "node:tls";
import type { Agent, Dispatcher } from "undici";
import type { Allowlist } from "../../broker.ts";
import { guardedConnector } from "../../dial-guard.ts";
import { type Answer, exchange } from "../../exchange.ts";
import { transportError } from "../../http.ts";
import { undici } from "../../undici.ts";

export const DEADLINE_MS = 5000;
/** A transfer gets more time for its size, as if the path were this slow. */
const LEAST_BYTES_PER_MS = 128;
/** Above the largest block, which is one Kafka batch. */
const MAX_REPLY_BYTES = 128 * 1024 * 1024;

/** The part of the SDK's request that is sent. */
interface SignedRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: Buffer | string;
}

interface SdkResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: Readable;
}

/** Carries the SDK's requests, so that every dial is guarded and every call has a deadline. It follows no redirect. */
export class Transport {
  readonly #agent: Agent;
  #clockAheadMs = 0;

  constructor(allowlist: Allowlist | undefined, ca: string | undefined) {
    this.#agent = new (undici().Agent)({
      connect: guardedConnector(allowlist, { secureContext: createSecureContext({ ca }), timeout: DEADLINE_MS }),
      maxResponseSize: MAX_REPLY_BYTES,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** By the store's clock, to the second, so that a pod with a wrong clock expires nothing early. */
  nowMs(): number {
    return Date.now() + this.#clockAheadMs;
  }

  async handle(request: SignedRequest): Promise<{ response: SdkResponse }> {
    const { method, protocol, hostname, port, path, query = {}, headers, body } = request;
    const pairs = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value ?? ""))}`);
    const origin = `${protocol}//${hostname}${port ? `:${port}` : ""}`;
    const [, first = 0, last = 0] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? "") ?? [];
    const answer = await send(
      this.#agent,
      { origin, path: pairs.length > 0 ? `${path}?${pairs.join("&")}` : path, method, headers, body: body ?? null },
      (body?.length ?? 0) + Number(last) - Number(first),
    );
    const aheadMs = Date.parse(String(answer.headers.date)) - Date.now();
    if (!Number.isNaN(aheadMs)) this.#clockAheadMs = Math.abs(aheadMs) > DEADLINE_MS ? aheadMs : 0;
    const received = Object.fromEntries(Object.entries(answer.headers).map(([name, value]) => [name, String(value)]));
    return { response: { statusCode: answer.status, headers: received, body: Readable.from([answer.body]) } };
  }

  get agent(): Dispatcher {
    return this.#agent;
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }
}

export async function send(agent: Dispatcher, request: Dispatcher.DispatchOptions, bytes = 0): Promise<Answer> {
  try {
    return await exchange(agent, request, DEADLINE_MS + 1000 * Math.floor(bytes / LEAST_BYTES_PER_MS / 1000));
  } catch (error) {
    throw transportError(new URL(String(request.origin)).host, error);
  }
}
