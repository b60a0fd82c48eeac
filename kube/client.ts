import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import type { KubeConfig } from "@kubernetes/client-node";
import { Agent, type Dispatcher, request } from "undici";
import { z } from "zod";
import { ANYWHERE } from "../brokers/net/allowlist.ts";
import { guardedConnector } from "../brokers/net/dial-guard.ts";
import { mapValues } from "../common/collections.ts";
import { digest, tryParseJson } from "../common/json.ts";
import { printable } from "../common/text.ts";
import { ignoreNotFound, KubeError } from "./errors.ts";

const TIMEOUT_MS = 10_000;
const CONNECT_TIMEOUT_MS = 5000;
/** Longer than the rest between two polls of a site, or each would open all its connections anew. */
const KEEP_ALIVE_MS = 10_000;
const CREDENTIALS_LAST_MS = 60_000;
export const FIELD_MANAGER = "understudy";

export interface KubeRequest {
  method: Dispatcher.HttpMethod;
  path: string;
  body?: object;
  contentType?: string;
  signal?: AbortSignal;
}

interface Credentials {
  atMs: number;
  headers: Record<string, string>;
  tlsDigest: string;
  agent: Agent;
}

/**
 * client-node reads the kubeconfig and supplies its credentials. The requests are made here because its own have no
 * deadline and open a connection each, and a dead region must cost a failover nothing.
 */
export class KubeClient {
  readonly #config: KubeConfig;
  readonly #timeoutMs: number;
  readonly #guarded: boolean;
  #credentials: Credentials | undefined;
  #closed = false;

  /** `guarded` is for a kubeconfig that a user gave, whose server must not be link-local. */
  constructor(config: KubeConfig, timeoutMs = TIMEOUT_MS, { guarded = false } = {}) {
    this.#guarded = guarded;
    this.#config = config;
    this.#timeoutMs = timeoutMs;
  }

  /** Undefined if there is no such object. */
  async get<T>(path: string): Promise<T | undefined> {
    return this.call<T>({ method: "GET", path }).catch(ignoreNotFound);
  }

  /** Server-side apply. */
  apply(path: string, body: object): Promise<unknown> {
    const query = `?fieldManager=${FIELD_MANAGER}&force=true`;
    return this.call({ method: "PATCH", path: path + query, body, contentType: "application/apply-patch+yaml" });
  }

  /** Unlike an apply, it never creates the object. */
  merge(path: string, body: object): Promise<unknown> {
    const query = `?fieldManager=${FIELD_MANAGER}`;
    return this.call({ method: "PATCH", path: path + query, body, contentType: "application/merge-patch+json" });
  }

  async delete(path: string): Promise<void> {
    await this.call({ method: "DELETE", path }).catch(ignoreNotFound);
  }

  async call<T>(call: KubeRequest): Promise<T> {
    const deadline = new AbortController();
    const expire = (): void => deadline.abort(new Error(`no answer within ${this.#timeoutMs / 1000}s`));
    const timer = setTimeout(expire, this.#timeoutMs);
    try {
      const signal = call.signal ? AbortSignal.any([call.signal, deadline.signal]) : deadline.signal;
      const reply = tryParseJson(await (await this.open({ ...call, signal })).text());
      if (reply === undefined) throw new Error("the reply is not JSON, so this may not be a Kubernetes API server");
      return reply as T;
    } finally {
      clearTimeout(timer);
    }
  }

  /** The body of a successful reply. The caller sets the deadline. */
  open(call: KubeRequest): Promise<Dispatcher.ResponseData["body"]> {
    // undici heeds a signal only once it has connected, and a credential plugin never does.
    return untilAborted(this.#send(call, false), call.signal);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#credentials?.agent.destroy();
  }

  async #send(call: KubeRequest, retried: boolean): Promise<Dispatcher.ResponseData["body"]> {
    const { agent, headers } = await this.#currentCredentials();
    const response = await request(`${this.#config.getCurrentCluster()?.server.replace(/\/+$/, "")}${call.path}`, {
      dispatcher: agent,
      method: call.method,
      signal: call.signal,
      body: call.body && JSON.stringify(call.body),
      headers: { ...headers, "content-type": call.contentType ?? "application/json", "user-agent": FIELD_MANAGER },
    });
    if (response.statusCode < 300) return response.body;
    const failure = z.object({ message: z.string() }).safeParse(tryParseJson(await response.body.text()));
    if (response.statusCode === 401 && !retried && this.#credentials) {
      // The token may have been rotated since it was read.
      this.#credentials.atMs = Number.NEGATIVE_INFINITY;
      return this.#send(call, true);
    }
    throw new KubeError(response.statusCode, printable(failure.data?.message ?? `HTTP ${response.statusCode}`, 400));
  }

  async #currentCredentials(): Promise<Credentials> {
    if (this.#credentials && performance.now() - this.#credentials.atMs < CREDENTIALS_LAST_MS) return this.#credentials;
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    await this.#config.applyToHTTPSOptions(options);
    // client-node keeps a token file's contents for a minute, which would repeat a token that was just refused.
    const tokenFile: string | undefined = this.#config.getCurrentUser()?.authProvider?.config?.tokenFile;
    if (tokenFile) options.headers.Authorization = `Bearer ${await readFile(tokenFile, "utf8")}`;
    if (this.#closed) throw new Error("the client is closed");
    const { ca, cert, key, servername, rejectUnauthorized } = options;
    const tls = { ca, cert, key, servername, rejectUnauthorized: rejectUnauthorized ?? true };
    const connect = { ...tls, timeout: CONNECT_TIMEOUT_MS };
    const before = this.#credentials;
    const agent =
      before?.tlsDigest === digest(tls)
        ? before.agent
        : new Agent({
            connect: this.#guarded ? guardedConnector(ANYWHERE, connect) : connect,
            keepAliveTimeout: KEEP_ALIVE_MS,
          });
    if (agent !== before?.agent) before?.agent.close().catch(() => undefined);
    this.#credentials = {
      atMs: performance.now(),
      // A token often comes with the line ending of the file that it was in.
      headers: mapValues(options.headers, (value) => String(value).trim()),
      tlsDigest: digest(tls),
      agent,
    };
    return this.#credentials;
  }
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
