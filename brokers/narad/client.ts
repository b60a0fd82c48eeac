import { createSecureContext } from "node:tls";
import type { Agent } from "undici";
import type { z } from "zod";
import { getOrCreate } from "../../common/collections.ts";
import { tryParseJson } from "../../common/json.ts";
import { printable } from "../../common/text.ts";
import { AddressRota } from "../address-rota.ts";
import type { Connection, Login } from "../broker.ts";
import { guardedConnector } from "../dial-guard.ts";
import { BrokerError } from "../errors.ts";
import { exchange } from "../exchange.ts";
import { transportError } from "../http.ts";
import { undici } from "../undici.ts";
import { type NaradUrls, naradUrls } from "./endpoints.ts";

const DEFAULT_TIMEOUT_MS = 5000;
/** Before a name's next address is tried. Node's 250 ms is less than a round trip between some regions. */
const ADDRESS_TIMEOUT_MS = 1000;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: Buffer | object;
  headers?: Record<string, string>;
  timeoutMs?: number;
  /** Instead of the endpoint in use. */
  base?: string;
  /** Instead of the client's own; null for none. */
  login?: Login | null;
}

export interface Reply {
  call: Call;
  status: number;
  body: Buffer;
  /** The broker's clock. */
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

/** Narad's HTTP API. It stays with one endpoint, which keeps a lane's order, until that endpoint fails. */
export class NaradClient {
  readonly urls: NaradUrls;
  login: Login;
  readonly #agent: Agent;
  readonly #bases = new Map<string, Base>();
  readonly #rotas = new Map<string, AddressRota>();
  readonly #authorizations = new WeakMap<Login, string>();
  #endpoint = 0;

  constructor(connection: Connection) {
    this.urls = naradUrls(connection);
    this.login = connection.login;
    this.#agent = new (undici().Agent)({
      connect: guardedConnector(
        connection.allowlist,
        {
          secureContext: createSecureContext({ ca: connection.tls.ca }),
          timeout: DEFAULT_TIMEOUT_MS,
          autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS,
        },
        (host, options, done) => this.#rotaOf(host).lookup(host, options, done),
      ),
      // Reads come in bursts over many connections, whose handshakes cost more than the reads. Narad idles for 60 s.
      keepAliveTimeout: 30_000,
      maxResponseSize: MAX_REPLY_BYTES,
      // Every call has a deadline of its own.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** Any reply, whatever its status. */
  async send(call: Call): Promise<Reply> {
    const endpoint = this.#endpoint;
    const base = call.base ?? this.urls.api[endpoint % this.urls.api.length] ?? "";
    const { origin, hostname, prefix } = getOrCreate(this.#bases, base, () => splitBase(base));
    const leaveAddress = this.#rotaOf(hostname).begin();
    const leaveEndpoint = (): void => {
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
      const { status, headers, body } = await exchange(this.#agent, request, call.timeoutMs ?? DEFAULT_TIMEOUT_MS);
      if (status >= 502) leaveEndpoint();
      const [date, retryAfter] = [String(headers.date), headers["retry-after"]];
      return {
        call,
        status,
        body,
        date,
        retryAfterMs: retryAfter ? parseRetryAfter(String(retryAfter), date) : undefined,
      };
    } catch (error) {
      leaveEndpoint();
      throw transportError(new URL(base).host, error);
    }
  }

  /** A reply with one of the `accepted` statuses. */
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
    // Only a topic definition's refusal is quoted: others can hold a payload or a password.
    const quotable = /^\/v1\/topics(\/[^/]+)?$/.test(call.path);
    const detail = quotable ? `: ${printable(reply.body.toString(), 200)}` : ".";
    return new BrokerError("refused", `Narad answered ${status} to ${what}${detail}`);
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  #rotaOf(hostname: string): AddressRota {
    return getOrCreate(this.#rotas, hostname, () => new AddressRota());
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

/** Without the query, which can hold a record's key. */
function describeCall(call: Call): string {
  return `${call.method} ${call.path.split("?")[0] || call.base}`;
}

function parseRetryAfter(header: string, date: string): number | undefined {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.parse(date);
  return Number.isNaN(ms) ? undefined : ms;
}
