import type { Clock } from "../../../common/clock.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { groupOf, rootOf } from "../../../kube/paths.ts";

const REMEMBER_MS = 60_000;

export interface ServedKind {
  plural: string;
  scalable: boolean;
}

/** One verb on one resource, as a Role spells it. */
export interface Permission {
  verb: string;
  resource: string;
  subresource?: "scale";
}

interface Discovery {
  resources?: { name: string; kind: string }[];
}

export function describeRule(apiVersion: string, rights: Permission[]): string {
  const resources = new Set(
    rights.map(({ resource, subresource }) => resource + (subresource ? `/${subresource}` : "")),
  );
  const verbs = new Set(rights.map(({ verb }) => verb));
  const group = groupOf(apiVersion) || '""';
  return `{apiGroups: [${group}], resources: [${[...resources].join(", ")}], verbs: [${[...verbs].join(", ")}]}`;
}

/**
 * Asks a site which kinds it serves and what the operator may do there, which every account may ask. Only a yes is
 * cached, so a missing rule takes effect as soon as it is added.
 */
export class SiteKinds {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #clock: Clock;
  readonly #remembered = new Map<string, { atMs: number; value: unknown }>();

  constructor(client: KubeClient, namespace: string, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
    this.#namespace = namespace;
  }

  /** Undefined if the site has no such kind. */
  find(apiVersion: string, kind: string): Promise<ServedKind | undefined> {
    return this.#remember([apiVersion, kind], async () => {
      const { resources = [] } = (await this.#client.get<Discovery>(rootOf(apiVersion))) ?? {};
      const plural = resources.find((it) => it.kind === kind && !it.name.includes("/"))?.name;
      if (!plural) return undefined;
      return { plural, scalable: resources.some(({ name }) => name === `${plural}/scale`) };
    });
  }

  /**
   * The permissions among `rights` that the operator lacks. Asked ahead of time, so that a gap shows before a move
   * meets it.
   */
  async lacking(apiVersion: string, rights: Permission[], name?: string): Promise<Permission[]> {
    // The whole namespace is asked about first, because that answer serves every workload.
    const may = async (right: Permission): Promise<boolean> =>
      (await this.#may(apiVersion, right)) || (name !== undefined && (await this.#may(apiVersion, right, name)));
    const allowed = await Promise.all(rights.map(may));
    return rights.filter((_, index) => !allowed[index]);
  }

  #may(apiVersion: string, right: Permission, name?: string): Promise<boolean> {
    const resourceAttributes = { namespace: this.#namespace, group: groupOf(apiVersion), name, ...right };
    return this.#remember(resourceAttributes, async () => {
      const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
      const call = { method: "POST", path, body: { spec: { resourceAttributes } } };
      return (await this.#client.call<{ status?: { allowed?: boolean } }>(call)).status?.allowed === true;
    });
  }

  async #remember<T>(question: object, ask: () => Promise<T>): Promise<T> {
    for (const [key, { atMs }] of this.#remembered)
      if (this.#clock.monotonicMs() - atMs > REMEMBER_MS) this.#remembered.delete(key);
    const key = JSON.stringify(question);
    const known = this.#remembered.get(key);
    if (known) return known.value as T;
    const value = await ask();
    if (value) this.#remembered.set(key, { atMs: this.#clock.monotonicMs(), value });
    return value;
  }
}
