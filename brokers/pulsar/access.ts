import { setTimeout as sleep } from "node:timers/promises";
import { allOf } from "../../common/all-of.ts";
import { groupBy, isDefined, unique } from "../../common/collections.ts";
import type { Access, Grant, Login, Rights } from "../broker.ts";
import { BrokerError, hasCode } from "../errors.ts";
import { parseReply } from "./client.ts";
import type { Admin } from "./configuration.ts";
import { namespaceOf, namespacePath, OWN_TENANT, requireNamespace, segment, tenantOf, topicPath } from "./names.ts";
import { ensureNamespace, listNamespaces, policiesSchema, readPolicies, readTenant } from "./namespaces.ts";
import { adminGrants, changesFor, grantsIn, isPermission, type Permission } from "./permissions.ts";
import { Recent } from "./recent.ts";

export const NO_USERS = "A role is whatever a token names.";

const UNWATCHED_KEEP_MS = 30_000;
const CONFIRM = { attempts: 20, everyMs: 100, timeoutMs: 1000 };

export class PulsarAccess implements Access {
  readonly #admin: Admin;
  /** Each namespace takes a call, so only these are read for every listing. */
  readonly #watched = new Set<string>();
  readonly #namespaces = new Recent<string[]>(UNWATCHED_KEEP_MS);
  /** By tenant or namespace. */
  readonly #grants = new Recent<Grant[]>(UNWATCHED_KEEP_MS);
  /** By endpoint and namespace, grants that have been taken and were last seen to hold there. */
  readonly #lagging = new Map<string, { base: string; namespace: string; grants: Grant[] }>();

  constructor(admin: Admin) {
    this.#admin = admin;
  }

  /** From now on the rights on these topics are never listed from memory. */
  watch(patterns: readonly string[]): void {
    for (const namespace of patterns.map(namespaceOf).filter(isDefined)) this.#watched.add(namespace);
  }

  async list(): Promise<Rights> {
    const { client, configuration } = this.#admin;
    const { superUserRoles } = await configuration();
    for (const namespace of this.#watched) for (const key of [namespace, tenantOf(namespace)]) this.#grants.forget(key);
    const known = await this.#namespaces.get("", () => listNamespaces(client));
    const namespaces = unique([...known, ...this.#watched]).filter((it) => tenantOf(it) !== OWN_TENANT);
    const owners = [...unique(namespaces.map(tenantOf)), ...namespaces].sort();
    const grants = await allOf(client.limit, owners, (name) => this.#grants.get(name, () => this.#grantsOf(name)));
    for (const [key, { base, namespace, grants: taken }] of this.#lagging)
      if (await this.#shows(base, namespace, taken, false)) this.#lagging.delete(key);
    return {
      users: superUserRoles.map((name) => ({ name, superuser: true })),
      // A fence holds only once it holds on every broker.
      grants: [...grants.flat(), ...[...this.#lagging.values()].flatMap((it) => it.grants)],
      unlistedUsers: true,
    };
  }

  async set(grants: readonly Grant[], held: boolean): Promise<void> {
    const { client } = this.#admin;
    const possible = grants.filter(isPermission);
    this.watch(possible.map(({ resource }) => resource));
    for (const [namespace, own] of groupBy(possible, ({ resource }) => requireNamespace(resource))) {
      if (held) await ensureNamespace(this.#admin, namespace);
      const policies = await readPolicies(client, namespace);
      if (!policies) continue;
      for (const change of changesFor(policies, own, held)) await this.#write(namespace, change);
      await Promise.all(client.urls.admin.map((base) => this.#confirm(base, namespace, own, held)));
    }
    const impossible = grants.find((grant) => !isPermission(grant));
    if (!impossible) return;
    const message = `Pulsar has no permission for ${impossible.user} to ${impossible.right} ${impossible.resource}, only to produce and consume on a topic or a namespace. A tenant's adminRoles are changed by hand.`;
    throw new BrokerError("refused", message);
  }

  async putUser(): Promise<void> {
    throw new BrokerError("refused", NO_USERS);
  }

  async deleteUser(): Promise<void> {
    throw new BrokerError("refused", NO_USERS);
  }

  async tryLogin(login: Login): Promise<void> {
    await this.#admin.client.send({ method: "GET", path: "brokers/version", login }).catch((error: unknown) => {
      if (!hasCode(error, "forbidden")) throw error;
    });
  }

  async #grantsOf(name: string): Promise<Grant[]> {
    const { client } = this.#admin;
    if (!name.includes("/")) return adminGrants(name, (await readTenant(client, name))?.adminRoles ?? []);
    const policies = await readPolicies(client, name);
    return policies ? grantsIn(name, policies) : [];
  }

  async #write(namespace: string, { topic, role, actions }: Permission): Promise<void> {
    const rest = `/permissions/${segment(role)}`;
    const path = topic ? topicPath(topic, rest) : namespacePath(namespace, rest);
    await this.#admin.client.send(
      actions.length > 0 ? { method: "POST", path, body: actions } : { method: "DELETE", path },
    );
  }

  /** A broker that is down reads the permissions afresh when it returns, and must not block a failover meanwhile. */
  async #shows(base: string, namespace: string, grants: Grant[], held: boolean): Promise<boolean> {
    const call = { method: "GET", path: namespacePath(namespace), base, timeoutMs: CONFIRM.timeoutMs } as const;
    const reply = await this.#admin.client.send(call).catch(() => undefined);
    return !reply || changesFor(parseReply(reply, policiesSchema), grants, held).length === 0;
  }

  async #confirm(base: string, namespace: string, grants: Grant[], held: boolean): Promise<void> {
    const key = `${base} ${namespace}`;
    for (let attempt = 0; attempt < CONFIRM.attempts; attempt++) {
      if (await this.#shows(base, namespace, grants, held)) return;
      await sleep(CONFIRM.everyMs);
    }
    if (held) this.#lagging.delete(key);
    else this.#lagging.set(key, { base, namespace, grants });
    throw new BrokerError("unavailable", `${base} has not applied the change to the permissions in ${namespace}.`);
  }
}
