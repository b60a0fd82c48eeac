import { setMaxListeners } from "node:events";
import { createSecureContext } from "node:tls";
import type { KubeConfig } from "@kubernetes/client-node";
import { Agent, buildConnector, type Dispatcher, request } from "undici";
import { z } from "zod";
import { ANYWHERE } from "../brokers/net/allowlist.ts";
import { guardedConnector } from "../brokers/net/dial-guard.ts";
import { digest, tryParseJson } from "../common/json.ts";
import { memoize } from "../common/memoize.ts";
import { sleepUnlessStopped } from "../common/sleep.ts";
import { messageOf, printable } from "../common/text.ts";
import { timeOf } from "../common/time.ts";
import { FIELD_MANAGER } from "../crds/schema/common.ts";
import { Deadline, untilAborted } from "./deadline.ts";
import { dialsUntil } from "./dialling.ts";
import { ignoreNotFound, KubeError, LoginError, NotKubernetesError, TooManyRequestsError } from "./errors.ts";
import { type Credentials, type Login, unattendedLogin } from "./login.ts";
import { loginLifetime } from "./login-lifetime.ts";
import { proxyDispatcher } from "./proxy.ts";

const TIMEOUT_MS = 10_000;
/** Longer than the interval between two polls of a site, or each poll would open all its connections anew. */
const KEEP_ALIVE_MS = 10_000;
const REREAD_LOGIN_AFTER_MS = 60_000;
/** How often a request is sent while the server answers 429. It is what ends a request that has no deadline. */
const MOST_ATTEMPTS = 10;
const PAGE_SIZE = 500;

const digestOfTls = memoize((tls: Credentials["tls"]) => digest(tls));

export interface KubeRequest {
  method: Dispatcher.HttpMethod;
  path: string;
  body?: object;
  contentType?: string;
  accept?: string | undefined;
  signal?: AbortSignal;
}

/** The defaults are the operator's. */
export interface ClientOptions {
  /** Set for a kubeconfig from a user's Secret: its server must not be link-local, and no proxy is used. */
  guarded?: boolean;
  login?: Login;
  /** Also sent as the user agent. */
  fieldManager?: string;
  /** Zero for no limit. */
  connectTimeoutMs?: number;
  /** How many characters of the server's error message are kept. The operator's must fit in a status. */
  maxErrorLength?: number;
}

/** The objects of a collection, all as they were at `resourceVersion`. */
export interface Listing<T> {
  items: T[];
  resourceVersion: string;
}

interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

type Body = Dispatcher.ResponseData["body"];

/** One reading of the login, shared by all requests until it is too old or the server refuses it. */
interface LoginReading {
  startMs: number;
  credentials: Promise<Credentials>;
}

/**
 * The Kubernetes client of both the operator and the kubectl plugin. client-node only reads the kubeconfig and supplies
 * its credentials. The requests are made here because client-node's have no deadline and open a connection each, and
 * a dead region must not delay a failover.
 */
export class KubeClient {
  readonly #config: KubeConfig;
  readonly #timeoutMs: number;
  readonly #options: Required<ClientOptions>;
  readonly #closing = new AbortController();
  #loginReading: LoginReading | undefined;
  #pool: { tlsDigest: string; dispatcher: Dispatcher } | undefined;
  #clockOffsetMs = 0;

  /** `timeoutMs` limits each request but `open`; zero is no limit. */
  constructor(config: KubeConfig, timeoutMs = TIMEOUT_MS, options: ClientOptions = {}) {
    const { guarded = false, login = unattendedLogin(config), fieldManager = FIELD_MANAGER } = options;
    const { connectTimeoutMs = 5000, maxErrorLength = 400 } = options;
    this.#config = config;
    this.#timeoutMs = timeoutMs;
    this.#options = { guarded, login, fieldManager, connectTimeoutMs, maxErrorLength };
    setMaxListeners(0, this.#closing.signal); // Every dial listens to it.
  }

  /** The time by the API server's clock, to within a second. Before the first reply, it is this machine's. */
  serverNowMs(): number {
    return Date.now() + this.#clockOffsetMs;
  }

  /** Undefined if there is no such object. */
  async get<T>(path: string): Promise<T | undefined> {
    return this.call<T>({ method: "GET", path }).catch(ignoreNotFound);
  }

  /** Reads a collection in pages, each with the whole timeout. Fails with 410 if the server drops the listing midway. */
  async list<T>(path: string, signal?: AbortSignal): Promise<Listing<T>> {
    const first = `${path}${path.includes("?") ? "&" : "?"}limit=${PAGE_SIZE}`;
    const pages: T[][] = [];
    for (let next = first; ; ) {
      const { metadata, items } = await this.call<Page<T>>({ method: "GET", path: next, signal });
      pages.push(items);
      if (!metadata.continue) return { items: pages.flat(), resourceVersion: metadata.resourceVersion };
      next = `${first}&continue=${encodeURIComponent(metadata.continue)}`;
    }
  }

  /** Server-side apply. */
  apply(path: string, body: object): Promise<unknown> {
    const query = `?fieldManager=${this.#options.fieldManager}&force=true`;
    return this.call({ method: "PATCH", path: path + query, body, contentType: "application/apply-patch+yaml" });
  }

  /** A JSON merge patch. Unlike an apply, it never creates the object. */
  merge<T = unknown>(path: string, body: object, parameters: Record<string, string> = {}): Promise<T> {
    const query = new URLSearchParams({ fieldManager: this.#options.fieldManager, ...parameters });
    return this.call({ method: "PATCH", path: `${path}?${query}`, body, contentType: "application/merge-patch+json" });
  }

  /** Succeeds if the object is gone already. `options` are Kubernetes' DeleteOptions. */
  async delete(path: string, options?: object): Promise<void> {
    await this.call({ method: "DELETE", path, body: options }).catch(ignoreNotFound);
  }

  /** Makes a request and parses its reply, all within the client's timeout. */
  async call<T>(call: KubeRequest): Promise<T> {
    const deadline = new Deadline(this.#timeoutMs);
    try {
      const signal = call.signal ? AbortSignal.any([call.signal, deadline.signal]) : deadline.signal;
      const body = await this.#open({ ...call, signal }, deadline);
      const reply = tryParseJson(await body.text());
      if (reply === undefined) throw new NotKubernetesError();
      return reply as T;
    } finally {
      deadline.cancel();
    }
  }

  /** The unread body of a successful reply, for a watch. The caller sets the deadline, through `call.signal`. */
  open(call: KubeRequest): Promise<Body> {
    return this.#open(call, undefined);
  }

  /** Fails every request that is under way, and every later one. */
  async close(): Promise<void> {
    const destroyed = this.#pool?.dispatcher.destroy();
    // A dispatcher leaves alone the sockets that are still connecting, and those would keep the process alive.
    this.#closing.abort();
    await destroyed;
  }

  /** After a 429, waits as long as the server asks and sends the request again, unless the deadline would pass first. */
  async #open(call: KubeRequest, deadline: Deadline | undefined): Promise<Body> {
    for (let attempt = 1; ; attempt++) {
      try {
        // undici heeds a signal only once it has connected, and client-node never does while it reads a login.
        return await untilAborted(this.#send(call, deadline, false), call.signal);
      } catch (error) {
        if (!(error instanceof TooManyRequestsError) || attempt === MOST_ATTEMPTS) throw error;
        if (deadline && error.retryAfterMs >= deadline.leftMs) throw error;
        const stop = AbortSignal.any([this.#closing.signal, ...(call.signal ? [call.signal] : [])]);
        await sleepUnlessStopped(error.retryAfterMs, stop);
        if (stop.aborted) throw error;
      }
    }
  }

  async #send(call: KubeRequest, deadline: Deadline | undefined, isRetry: boolean): Promise<Body> {
    const { login, fieldManager, maxErrorLength } = this.#options;
    const reading = this.#currentLoginReading();
    const { credentials } = reading;
    const { headers, tls } = await (login.interactive && deadline ? deadline.restartAfter(credentials) : credentials);
    if (this.#closing.signal.aborted) throw new Error("the client is closed");

    const server = this.#config.getCurrentCluster()?.server.replace(/\/+$/, "");
    const response = await request(`${server}${call.path}`, {
      dispatcher: this.#dispatcherFor(tls),
      method: call.method,
      signal: call.signal,
      body: call.body && JSON.stringify(call.body),
      headers: {
        ...headers,
        accept: call.accept,
        "content-type": call.contentType ?? "application/json",
        "user-agent": fieldManager,
      },
    });
    const serverMs = Date.parse(String(response.headers.date));
    if (!Number.isNaN(serverMs)) this.#clockOffsetMs = serverMs - Date.now();
    if (response.statusCode < 300) return response.body;

    const failure = z.object({ message: z.string() }).safeParse(tryParseJson(await response.body.text()));
    if (response.statusCode === 401 && !isRetry) {
      // The token may have been rotated, or have expired, since it was read.
      this.#forget(reading);
      return this.#send(call, deadline, true);
    }
    const message = printable(failure.data?.message ?? `HTTP ${response.statusCode}`, maxErrorLength);
    if (response.statusCode === 429) throw new TooManyRequestsError(message, retryAfterMs(response.headers));
    throw new KubeError(response.statusCode, (response.statusCode === 401 && this.#expiredLogin()) || message);
  }

  /** The API server says only "Unauthorized" of a login that has expired. */
  #expiredLogin(): string | undefined {
    const lifetime = loginLifetime(this.#config.getCurrentUser());
    if (!lifetime || lifetime.expiryMs > this.serverNowMs()) return undefined;
    return `the kubeconfig's ${lifetime.kind} expired at ${timeOf(lifetime.expiryMs)}`;
  }

  #currentLoginReading(): LoginReading {
    const { login } = this.#options;
    const last = this.#loginReading;
    if (last && (login.interactive || performance.now() - last.startMs < REREAD_LOGIN_AFTER_MS)) return last;
    const reading: LoginReading = {
      startMs: performance.now(),
      credentials: login.read().catch((error: unknown) => {
        // A failed sign-in is remembered, or a person who declined would be prompted again by the next request.
        if (!login.interactive) this.#forget(reading);
        throw new LoginError(messageOf(error), { cause: error });
      }),
    };
    this.#loginReading = reading;
    return reading;
  }

  /** Does nothing if another request has started a newer reading, so that parallel refusals cause one sign-in. */
  #forget(reading: LoginReading): void {
    if (this.#loginReading === reading) this.#loginReading = undefined;
  }

  /** Keeps the open connections for as long as the certificates stay the same. */
  #dispatcherFor(tls: Credentials["tls"]): Dispatcher {
    const tlsDigest = digestOfTls(tls);
    if (this.#pool?.tlsDigest !== tlsDigest) {
      this.#pool?.dispatcher.close().catch(() => undefined);
      this.#pool = { tlsDigest, dispatcher: this.#newDispatcher(tls) };
    }
    return this.#pool.dispatcher;
  }

  #newDispatcher(tls: Credentials["tls"]): Dispatcher {
    const [{ guarded, connectTimeoutMs: timeout }, closing] = [this.#options, this.#closing.signal];
    // Without a shared context, each connection would parse the certificates anew.
    const options = { ...tls, timeout, secureContext: createSecureContext(tls) };
    const keepAliveTimeout = KEEP_ALIVE_MS;
    const proxyUrl = guarded ? undefined : this.#config.getCurrentCluster()?.proxyUrl;
    if (proxyUrl) return proxyDispatcher(proxyUrl, { ...options, signal: closing }, keepAliveTimeout);
    const connect = dialsUntil(closing, (signal) =>
      guarded ? guardedConnector(ANYWHERE, { ...options, signal }) : buildConnector({ ...options, signal }),
    );
    return new Agent({ connect, keepAliveTimeout });
  }
}

/** The API server gives Retry-After in seconds. Anything else, or none, counts as one second. */
function retryAfterMs(headers: Dispatcher.ResponseData["headers"]): number {
  const seconds = String(headers["retry-after"]);
  return /^\d{1,6}$/.test(seconds) ? Number(seconds) * 1000 : 1000;
}
