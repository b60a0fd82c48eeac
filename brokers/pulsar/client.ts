import pLimit from "p-limit";
import { z } from "zod";
import { tryParseJson } from "../../common/json.ts";
import { required } from "../../common/required.ts";
import { printable } from "../../common/text.ts";
import type { Connection, Login } from "../api/model/connection.ts";
import { asBrokerError, BrokerError } from "../api/model/errors.ts";
import { type Answer, exchange } from "../net/exchange.ts";
import { transportError } from "../net/http.ts";
import { HttpPool } from "../net/http-pool.ts";
import { type PulsarUrls, pulsarUrls } from "./endpoints.ts";

const TIMEOUT_MS = 5000;
const MOST_ENDPOINTS_TRIED = 3;
/** A broker redirects a call to the leader, and the leader redirects it to the topic's owner. */
const MOST_REDIRECTS = 5;

export interface Call {
  method: "GET" | "HEAD" | "POST" | "PUT" | "DELETE";
  /** The path below /admin/v2/. */
  path: string;
  body?: unknown;
  /** The statuses, besides 200 and 204, that do not count as failures. */
  tolerated?: number[];
  timeoutMs?: number;
  /** Sends the call to this endpoint only. */
  base?: string | undefined;
  /** A login to use instead of the client's own. */
  login?: Login;
}

export interface Reply extends Answer {
  call: Call;
  /** The address that answered, after any redirects. */
  base: string;
}

const refusalSchema = z.object({ reason: z.string() });

/** A client of Pulsar's admin API. Every call is safe to repeat, so a call that one endpoint fails goes to the next. */
export class PulsarClient {
  readonly urls: PulsarUrls;
  /** Limits work on many topics or namespaces. A task must not use this limiter itself, or it could deadlock. */
  readonly limit = pLimit(8);
  login: Login;
  readonly #pool: HttpPool;
  #endpoint = 0;

  constructor(connection: Connection) {
    this.urls = pulsarUrls(connection);
    this.login = connection.login;
    this.#pool = new HttpPool(connection);
  }

  async send(call: Call): Promise<Reply> {
    const reply = await (call.base ? this.#follow(call.base, call) : this.#anywhere(call));
    if (![200, 204, ...(call.tolerated ?? [])].includes(reply.status)) throw this.#errorOf(reply);
    return reply;
  }

  /** An empty reply is parsed as null. */
  async get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    return parseReply(await this.send({ method: "GET", path }), schema);
  }

  /** Like `get`, but returns undefined for a 404. */
  async find<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const reply = await this.send({ method: "GET", path, tolerated: [404] });
    return reply.status === 404 ? undefined : parseReply(reply, schema);
  }

  /** Returns false if the resource already existed. */
  async create(path: string, body?: unknown): Promise<boolean> {
    return (await this.send({ method: "PUT", path, body, tolerated: [409] })).status !== 409;
  }

  /** Reads from a server that is not a broker, such as a bookie, and so sends no token. */
  async getElsewhere(url: string): Promise<Answer> {
    const { origin, pathname, host } = new URL(url);
    return exchange(this.#pool.agent, { origin, path: pathname, method: "GET" }, TIMEOUT_MS).catch((error: unknown) => {
      throw transportError(host, error);
    });
  }

  close(): Promise<void> {
    return this.#pool.agent.destroy();
  }

  async #anywhere(call: Call): Promise<Reply> {
    const { admin } = this.urls;
    for (let left = Math.min(admin.length, MOST_ENDPOINTS_TRIED) - 1; ; left--) {
      const endpoint = this.#endpoint;
      const base = required(admin[endpoint % admin.length], "an endpoint");
      const outcome = await this.#follow(base, call).catch(asBrokerError);
      if (!(outcome instanceof BrokerError) && outcome.status < 502) return outcome;
      if (this.#endpoint === endpoint) this.#endpoint++;
      if (left === 0) throw outcome instanceof BrokerError ? outcome : this.#errorOf(outcome);
    }
  }

  async #follow(base: string, call: Call): Promise<Reply> {
    const { method, login = this.login, timeoutMs = TIMEOUT_MS } = call;
    // An application's token is passed as its Secret has it, which is often with a line end.
    const headers = { authorization: `Bearer ${login.password.trim()}`, "content-type": "application/json" };
    const body = call.body === undefined ? undefined : JSON.stringify(call.body);
    let url = new URL(`${base}/admin/v2/${call.path}`);
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const request = { origin: url.origin, path: url.pathname + url.search, method, headers, body };
      const leaveAddress = this.#pool.rotationOf(url.hostname).begin();
      const answer = await exchange(this.#pool.agent, request, timeoutMs).catch((error: unknown) => {
        leaveAddress();
        throw transportError(url.host, error);
      });
      if (answer.status !== 307) return { ...answer, call, base: url.href.slice(0, url.href.indexOf("/admin/v2/")) };
      url = redirectTarget(url, String(answer.headers.location), call);
    }
    throw new BrokerError("unavailable", `The brokers keep passing ${describeCall(call)} on. Its topic may be moving.`);
  }

  #errorOf(reply: Reply): BrokerError {
    const { call, status } = reply;
    const [role, what] = [(call.login ?? this.login).username, describeCall(call)];
    const reason = refusalSchema.safeParse(tryParseJson(reply.body.toString())).data?.reason;
    // Pulsar also answers 401 for a missing right, but only that answer has a reason.
    if (status === 401 && reason === undefined)
      return new BrokerError("authFailed", `Pulsar does not accept the token of ${role}. It may have expired.`);
    if (status === 401)
      return new BrokerError("forbidden", `Pulsar does not allow ${role} to ${what}. Add it to superUserRoles.`);
    if (status >= 300 && status < 400)
      return new BrokerError("redirectRefused", `${what} was redirected. Name the cluster's own address instead.`);
    // The reason is not quoted for a cluster entry, which contains a token, or for properties, which are journal
    // entries.
    const detail = reason && !/^clusters\/|\/properties$/.test(call.path) ? `: ${printable(reason, 200)}` : ".";
    const code = ({ 403: "forbidden", 404: "topicMissing", 429: "throttled" } as const)[status];
    return new BrokerError(
      code ?? (status >= 500 ? "unavailable" : "refused"),
      `Pulsar answered ${status} to ${what}${detail}`,
    );
  }
}

/**
 * Checks a redirect. The token is sent along, so the target must have the same path and must not downgrade from TLS to
 * plain text. The pool's dial guard checks the target's host.
 */
function redirectTarget(from: URL, location: string, call: Call): URL {
  const refuse = (why: string) => new BrokerError("redirectRefused", `${describeCall(call)} was redirected ${why}`);
  const to = URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  const path = `/admin/v2/${call.path.split("?")[0]}`;
  const plain = (text: string): string =>
    text.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  if (!to || !plain(to.pathname).endsWith(plain(path)))
    throw refuse("to something else. Check that the endpoint is Pulsar's admin API.");
  if (to.protocol !== "https:" && to.protocol !== from.protocol)
    throw refuse(
      "from TLS to plain text. Give the brokers a webServicePortTls, or name a Pulsar proxy as the endpoint.",
    );
  return to;
}

export function parseReply<T>({ body, call }: Reply, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(body.length === 0 ? null : tryParseJson(body.toString()));
  if (parsed.success) return parsed.data;
  throw new BrokerError("unavailable", `The reply to ${describeCall(call)} is not Pulsar's. Check the endpoint.`);
}

/** When the reply was sent, by the server's clock, to the second. Pulsar's proxy adds its own date to the broker's. */
export function sentAtMs({ headers }: Reply): number {
  return Date.parse(String([headers.date].flat().at(-1)));
}

function describeCall({ method, path }: Call): string {
  return `${method} ${printable(path.split("?")[0] ?? "", 200)}`;
}
