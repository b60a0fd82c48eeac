import { mapValues } from "../../common/collections.ts";
import { messageOf, printable } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { KubeClient } from "../../kube/client.ts";
import { KubeError, LoginError, NotKubernetesError } from "../../kube/errors.ts";
import { pathOf } from "../../kube/paths.ts";
import { Failure } from "../cli/exit.ts";
import type { Lease } from "../model/liveness.ts";

/** The most characters that are shown of any one text from the cluster. */
export const MAX_TEXT_LENGTH = 4096;

export interface Kinds {
  Cluster: Cluster;
  Remote: Remote;
  ReplicationLink: Link;
  FailoverPlan: Plan;
  Lease: Lease;
  Event: { involvedObject: { uid?: string }; message?: string };
}
export type Kind = keyof Kinds;
export type UnderstudyKind = Exclude<Kind, "Lease" | "Event">;

export interface Ref {
  namespace: string;
  name: string;
}

/**
 * The plugin's typed view of a KubeClient. It words failures for a person, and makes every text in a reply printable on
 * its way in, so that no renderer can forget to and let a resource's author write escape codes to a terminal.
 */
export class Api {
  readonly #client: KubeClient;
  readonly #server: string;

  constructor(client: KubeClient, server: string) {
    this.#client = client;
    this.#server = server;
  }

  /** The time by the API server's clock, since a laptop's clock may be far out. */
  nowMs(): number {
    return this.#client.serverNowMs();
  }

  async list<K extends Kind>(kind: K, namespace: string | undefined, fieldSelector?: string): Promise<Kinds[K][]> {
    const query = fieldSelector ? `?${new URLSearchParams({ fieldSelector })}` : "";
    const path = pathOf(kind, namespace) + query;
    return (await this.#shown("read", this.#client.call<{ items: Kinds[K][] }>({ method: "GET", path }))).items;
  }

  get<K extends Kind>(kind: K, { namespace, name }: Ref): Promise<Kinds[K] | undefined> {
    return this.#shown("read", this.#client.get<Kinds[K]>(pathOf(kind, namespace, name)));
  }

  merge<K extends Kind>(kind: K, { namespace, name }: Ref, patch: object, dryRun = false): Promise<Kinds[K]> {
    const parameters = { fieldValidation: "Strict", ...(dryRun && { dryRun: "All" }) };
    return this.#shown("write", this.#client.merge<Kinds[K]>(pathOf(kind, namespace, name), patch, parameters));
  }

  /** Deletes only the object with this uid, and not a newer one of the same name. */
  delete(kind: Kind, { namespace, name, uid }: Ref & { uid: string }): Promise<void> {
    return this.#shown("write", this.#client.delete(pathOf(kind, namespace, name), { preconditions: { uid } }));
  }

  async #shown<T>(access: "read" | "write", request: Promise<T>): Promise<T> {
    try {
      return withPrintableText(await request) as T;
    } catch (error) {
      if (error instanceof KubeError) throw error;
      if (error instanceof LoginError) throw new Failure("error", error.message);
      if (error instanceof NotKubernetesError)
        throw new Error(`${this.#server} does not answer as a Kubernetes API server.`);
      const doubt = access === "write" ? " The change may have been made; running this again is safe." : "";
      throw new Error(`The API server at ${this.#server} cannot be reached: ${messageOf(error)}.${doubt}`);
    }
  }
}

function withPrintableText(value: unknown): unknown {
  if (typeof value === "string") return printable(value, MAX_TEXT_LENGTH);
  if (Array.isArray(value)) return value.map(withPrintableText);
  if (typeof value !== "object" || value === null) return value;
  return mapValues(value as Record<string, unknown>, withPrintableText);
}
