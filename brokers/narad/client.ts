import type { z } from "zod";
import { getOrCreate } from "../../common/collections.ts";
import { tryParseJson } from "../../common/json.ts";
import { required } from "../../common/required.ts";
import { printable } from "../../common/text.ts";
import type { Connection, Login } from "../api/model/connection.ts";
import { BrokerError } from "../api/model/errors.ts";
import { exchange } from "../net/exchange.ts";
import { parseRetryAfter, transportError } from "../net/http.ts";
import { HttpPool } from "../net/http-pool.ts";
import { type NaradUrls, naradUrls } from "./endpoints.ts";

const DEFAULT_TIMEOUT_MS = 5000;

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: Buffer | object;
  headers?: Record<string, string>;
  timeoutMs?: number;
  /** A base URL to use instead of the current endpoint. */
  base?: string;
  /** Set if the call asks whether a partition's owner is up, so that a failure is not the endpoint's. */
  isProbe?: boolean;
  /** A login to use instead of the client's own. Null sends no login. */
  login?: Login | null;
}

export interface Reply {
  call: Call;
  status: number;
  body: Buffer;
  /** The reply's Date header, which shows the broker's clock. */
  date: string;
  retryAfterMs: number | undefined;
}

interface Base {
  origin: string;
  hostname: string;
  prefix: string;
}

export function topicPath(topic: string, rest = ""): string {
  return `/v1/topics/${encodeURIComponent(topic)}${rest}`;
}

/**
 * A client of Narad's HTTP API. The client uses one endpoint until that endpoint fails, because records keep their
 * order only if they go through the same node.
 */
export class NaradClient {
  readonly urls: NaradUrls;
  login: Login;
  readonly #pool: HttpPool;
  readonly #bases = new Map<string, Base>();
  readonly #authorizations = new WeakMap<Login, string>();
  #endpoint = 0;
  /** The value of `#endpoint` whose node is known to be ready. */
  #ready: number | undefined;

  constructor(connection: Connection) {
    this.urls = naradUrls(connection);
    this.login = connection.login;
    // Reads come in bursts over many connections, whose handshakes cost more than the reads, so connections are kept
    // open from one round to the next. Those that only a catch-up needed are let go soon after it.
    this.#pool = new HttpPool(connection, { keepAliveTimeout: 10_000 });
  }

  /** Returns the reply whatever its status, and throws only if there is no reply. */
  async send(call: Call): Promise<Reply> {
    if (!call.base && this.urls.api.length > 1) await this.#findReadyNode();
    return this.#exchange(call);
  }

  /**
   * A node that has just restarted shows old grants and owners until it has caught up, and says so only at `/readyz`.
   * One that is down or not ready is passed over at once, but one that is silent costs the call.
   */
  async #findReadyNode(): Promise<void> {
    const begunMs = performance.now();
    for (let tries = 1; this.#ready !== this.#endpoint; tries++) {
      const endpoint = this.#endpoint;
      try {
        const reply = await this.#exchange({ method: "GET", path: "/readyz", login: null });
        if (reply.status >= 502) throw this.errorOf(reply);
        this.#ready = endpoint;
        return;
      } catch (error) {
        if (tries === this.urls.api.length || performance.now() - begunMs > DEFAULT_TIMEOUT_MS / 2) throw error;
      }
    }
  }

  async #exchange(call: Call): Promise<Reply> {
    const endpoint = this.#endpoint;
    const base = call.base ?? required(this.urls.api[endpoint % this.urls.api.length], "an endpoint");
    const { origin, hostname, prefix } = getOrCreate(this.#bases, base, () => splitBase(base));
    const leaveAddress = this.#pool.rotationOf(hostname).begin();
    const leaveEndpoint = (): void => {
      if (call.isProbe) return;
      leaveAddress();
      if (!call.base && this.#endpoint === endpoint) this.#endpoint++;
    };
    try {
      const sent = call.body && !Buffer.isBuffer(call.body) ? JSON.stringify(call.body) : call.body;
      const request = {
        origin,
        path: prefix + call.path,
        method: call.method,
        headers: this.#headers(call),
        body: sent,
      };
      const { status, headers, body } = await exchange(this.#pool.agent, request, call.timeoutMs ?? DEFAULT_TIMEOUT_MS);
      if (status >= 502) leaveEndpoint();
      return { call, status, body, date: String(headers.date), retryAfterMs: parseRetryAfter(headers) };
    } catch (error) {
      leaveEndpoint();
      throw transportError(new URL(base).host, error);
    }
  }

  /** Throws unless the reply has one of the `accepted` statuses. */
  async expect(call: Call, ...accepted: number[]): Promise<Reply> {
    const reply = await this.send(call);
    if (!accepted.includes(reply.status)) throw this.errorOf(reply);
    return reply;
  }

  async get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    return parseReply(await this.expect({ method: "GET", path }, 200), schema);
  }

  errorOf(reply: Reply): BrokerError {
    const { call, status, retryAfterMs } = reply;
    const user = (call.login ?? this.login).username;
    const what = describeCall(call);
    if (status === 401) return new BrokerError("authFailed", `Narad does not accept the login of ${user}.`);
    if (status === 403) return new BrokerError("forbidden", `Narad does not allow ${user} to ${what}.`);
    if (status === 404) return new BrokerError("topicMissing", `Narad answered 404 to ${what}.`);
    if (status === 429) return new BrokerError("throttled", `Narad answered 429 to ${what}.`, retryAfterMs);
    if (status >= 300 && status < 400) {
      return new BrokerError("redirectRefused", `${what} was redirected. Name the cluster's own address instead.`);
    }
    if (status >= 500 || status === 421 || status === 408) {
      return new BrokerError("unavailable", `Narad answered ${status} to ${what}.`, retryAfterMs);
    }
    // The body is quoted only for calls about a topic's definition. Other bodies can contain a payload or a password.
    const quotable = /^\/v1\/topics(\/[^/]+(\/children)?)?$/.test(call.path);
    const detail = quotable ? `: ${printable(reply.body.toString(), 200)}` : ".";
    return new BrokerError("refused", `Narad answered ${status} to ${what}${detail}`);
  }

  close(): Promise<void> {
    return this.#pool.agent.destroy();
  }

  #headers({ login = this.login, headers }: Call): Record<string, string> {
    const all: Record<string, string> = { "content-type": "application/json", "x-narad-client": "understudy" };
    if (login) {
      all.authorization =
        this.#authorizations.get(login) ??
        `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`;
      this.#authorizations.set(login, all.authorization);
    }
    return Object.assign(all, headers);
  }
}

function splitBase(base: string): Base {
  const { origin, hostname, pathname } = new URL(base);
  return { origin, hostname, prefix: pathname === "/" ? "" : pathname };
}

export function parseReply<T>(reply: Reply, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(tryParseJson(reply.body.toString()));
  if (parsed.success) return parsed.data;
  throw new BrokerError("unavailable", `The reply to ${describeCall(reply.call)} is not Narad's. Check the endpoint.`);
}

/** Describes a call for an error message. The query is left out, because it can contain a record's key. */
function describeCall(call: Call): string {
  return `${call.method} ${call.path.split("?")[0] || call.base}`;
}
