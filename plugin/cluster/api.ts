import { once } from "node:events";
import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { messageOf, printable } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import { ignoreNotFound, KubeError } from "../../kube/errors.ts";
import { pathOf } from "../../kube/paths.ts";
import type { Lease } from "./liveness.ts";

/** Not `kubectl-…`: Flux reverts every field whose manager begins with that. */
const FIELD_MANAGER = "understudy-plugin";

export interface Kinds {
  Cluster: Cluster;
  Remote: Remote;
  ReplicationLink: Link;
  FailoverPlan: Plan;
  Lease: Lease;
  Event: { involvedObject: { uid?: string }; message?: string };
}
export type Kind = keyof Kinds;

export interface Ref {
  namespace: string;
  name: string;
}

export interface Connection {
  server: string;
  /** Asked again when the server refuses what it gave. */
  logIn(): Promise<RequestOptions>;
  groups: string[];
  /** Zero for none. */
  timeoutMs: number;
  stop: AbortSignal;
}

/** Not the operator's client, which takes no proxy and would put its deadline on a person signing in. */
export class Api {
  readonly #connection: Connection;
  #options: Promise<RequestOptions> | undefined;
  #clockOffsetMs = 0;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** By the API server's clock, since a laptop's may be far out. */
  nowMs(): number {
    return Date.now() + this.#clockOffsetMs;
  }

  async list<K extends Kind>(kind: K, namespace: string | undefined, fieldSelector?: string): Promise<Kinds[K][]> {
    const query = fieldSelector ? `?${new URLSearchParams({ fieldSelector })}` : "";
    return (await this.#call<{ items: Kinds[K][] }>("GET", pathOf(kind, namespace) + query)).items;
  }

  get<K extends Kind>(kind: K, { namespace, name }: Ref): Promise<Kinds[K] | undefined> {
    return this.#call<Kinds[K]>("GET", pathOf(kind, namespace, name)).catch(ignoreNotFound);
  }

  merge<K extends Kind>(kind: K, { namespace, name }: Ref, patch: object, dryRun = false): Promise<Kinds[K]> {
    const query = `?fieldManager=${FIELD_MANAGER}&fieldValidation=Strict${dryRun ? "&dryRun=All" : ""}`;
    return this.#call("PATCH", pathOf(kind, namespace, name) + query, patch);
  }

  async delete(kind: Kind, { namespace, name, uid }: Ref & { uid: string }): Promise<void> {
    await this.#call("DELETE", pathOf(kind, namespace, name), { preconditions: { uid } }).catch(ignoreNotFound);
  }

  async #call<T>(method: string, path: string, body?: object, retried = false): Promise<T> {
    this.#options ??= this.#connection.logIn().then(keepingAlive);
    const used = this.#options;
    const { status, reply } = await this.#send(await used, method, path, body);
    if (status === 401 && !retried) {
      if (this.#options === used) this.#options = undefined;
      return this.#call(method, path, body, true);
    }
    if (status >= 300) throw new KubeError(status, reply?.message ?? `HTTP ${status}`);
    if (!reply) throw new Error(`${this.#connection.server} does not answer as a Kubernetes API server.`);
    return reply as T;
  }

  async #send(
    options: RequestOptions,
    method: string,
    path: string,
    body: object | undefined,
  ): Promise<{ status: number; reply: { message?: string } | undefined }> {
    const { server, groups, timeoutMs, stop } = this.#connection;
    const deadline = timeoutMs > 0 ? AbortSignal.timeout(timeoutMs) : undefined;
    const payload = body ? JSON.stringify(body) : "";
    const headers = {
      ...options.headers,
      ...(groups.length > 0 && { "impersonate-group": groups }),
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "content-length": Buffer.byteLength(payload),
      "user-agent": FIELD_MANAGER,
    };
    const signal = deadline ? AbortSignal.any([stop, deadline]) : stop;
    try {
      const send = server.startsWith("http:") ? httpRequest : httpsRequest;
      const request = send(server.replace(/\/+$/, "") + path, { ...options, method, headers, signal });
      request.on("error", () => undefined); // One that comes after the headers fails the body too.
      const [response] = (await once(request.end(payload), "response")) as [IncomingMessage];
      const serverMs = Date.parse(response.headers.date ?? "");
      if (!Number.isNaN(serverMs)) this.#clockOffsetMs = serverMs - Date.now();
      return { status: response.statusCode ?? 0, reply: parsePrintable(await text(response)) };
    } catch (error) {
      const why = deadline?.aborted ? `no answer within ${timeoutMs / 1000}s` : messageOf(error);
      const doubt = method === "GET" ? "" : " The change may have been made; running this again is safe.";
      throw new Error(`The API server at ${server} cannot be reached: ${why}.${doubt}`);
    }
  }
}

/** Waiting is by polling, which should not cost a handshake each time. */
function keepingAlive(options: RequestOptions): RequestOptions {
  if (options.agent instanceof Agent) Object.assign(options.agent, { keepAlive: true });
  return options;
}

/** All text is made printable here, on its way in, so that no renderer can forget to. */
function parsePrintable(json: string): object | undefined {
  try {
    return JSON.parse(json, (_, value: unknown) => (typeof value === "string" ? printable(value, 4096) : value));
  } catch {
    return undefined;
  }
}
