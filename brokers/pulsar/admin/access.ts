import { setTimeout as sleep } from "node:timers/promises";
import { allOf } from "../../../common/all-of.ts";
import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import type { Access, Grant, Rights } from "../../api/access.ts";
import { BrokerError, hasCode } from "../../api/errors.ts";
import type { Login } from "../../api/model/connection.ts";
import { parseReply } from "../client.ts";
import { Recent } from "../log/recent.ts";
import {
  namespaceOf,
  namespacePath,
  namespacesOf,
  OWN_TENANT,
  requireNamespace,
  segment,
  spansNamespaces,
  tenantOf,
  topicPath,
  withoutPartition,
} from "../names.ts";
import type { Admin } from "./configuration.ts";
import { namesIn } from "./listing.ts";
import { ensureNamespace, listNamespaces, policiesSchema, readPolicies, readTenant } from "./namespaces.ts";
import { adminGrants, changesFor, grantsIn, isPermission, onlyOn, type Permission } from "./permissions.ts";

const UNWATCHED_KEEP_MS = 30_000;
const CONFIRM = { attempts: 20, everyMs: 100, timeoutMs: 1000 };

/** What has been given or taken in one namespace. */
interface Change {
  namespace: string;
  grants: Grant[];
  held: boolean;
  /** As `#changeable` gave it. */
  topics: ReadonlySet<string> | undefined;
}

export class PulsarAccess implements Access {
  readonly #admin: Admin;
  /** Each namespace takes a call, so only these are read for every listing. */
  readonly #watched = new Set<string>();
  /** The watched patterns that reach into namespaces which they do not name. */
  readonly #wide = new Set<string>();
  readonly #namespaces = new Recent<string[]>(UNWATCHED_KEEP_MS);
  /** By tenant or namespace. */
  readonly #grants = new Recent<Grant[]>(UNWATCHED_KEEP_MS);
  /** By endpoint and namespace, grants that have been taken and were last seen to hold there. */
  readonly #lagging = new Map<string, Change & { base: string }>();

  constructor(admin: Admin) {
    this.#admin = admin;
  }

  /** From now on the rights on these topics are never listed from memory. */
  watch(patterns: readonly string[]): void {
    for (const namespace of patterns.map(namespaceOf).filter(isDefined)) this.#watched.add(namespace);
    for (const pattern of patterns.filter(spansNamespaces)) this.#wide.add(pattern);
  }

  async list(): Promise<Rights> {
    const { client, configuration } = this.#admin;
    const { superUserRoles } = await configuration();
    if (this.#wide.size > 0) this.#namespaces.forget("");
    const known = await this.#namespaces.get("", () => listNamespaces(client));
    for (const namespace of namespacesOf([...this.#wide], known)) this.#watched.add(namespace);
    for (const namespace of this.#watched) for (const key of [namespace, tenantOf(namespace)]) this.#grants.forget(key);
    const namespaces = unique([...known, ...this.#watched]).filter((it) => tenantOf(it) !== OWN_TENANT);
    const owners = [...unique(namespaces.map(tenantOf)), ...namespaces].sort();
    const grants = await allOf(client.limit, owners, (name) => this.#grants.get(name, () => this.#grantsOf(name)));
    for (const [key, change] of this.#lagging) if (await this.#shows(change.base, change)) this.#lagging.delete(key);
    return {
      users: superUserRoles.map((name) => ({ name, superuser: true })),
      // A fence holds only once it holds on every broker.
      grants: [...grants.flat(), ...[...this.#lagging.values()].flatMap((it) => it.grants)],
      unlistedUsers: true,
    };
  }

  async set(grants: readonly Grant[], held: boolean): Promise<void> {
    const possible = grants.filter(isPermission);
    this.watch(possible.map(({ resource }) => resource));
    const failures: unknown[] = [];
    for (const [namespace, own] of groupBy(possible, ({ resource }) => requireNamespace(resource)))
      await this.#setIn(namespace, own, held).catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
    const impossible = grants.find((grant) => !isPermission(grant));
    if (!impossible) return;
    const message = `Pulsar has no permission for ${impossible.user} to ${impossible.right} ${impossible.resource}, only to produce and consume on a topic or a namespace. A tenant's adminRoles are changed by hand.`;
    throw new BrokerError("refused", message);
  }

  async #grantsOf(name: string): Promise<Grant[]> {
    const { client } = this.#admin;
    if (!name.includes("/")) return adminGrants(name, (await readTenant(client, name))?.adminRoles ?? []);
    const policies = await readPolicies(client, name);
    if (!policies) return [];
    return grantsIn(name, onlyOn(policies, this.#watched.has(name) ? await this.#changeable(name) : undefined));
  }

  /**
   * The topics and partitions whose permissions can be changed, or undefined for all. One that is left on a topic that is
   * gone cannot be taken, so a fence would wait for ever. It counts again as soon as its topic exists.
   */
  async #changeable(namespace: string): Promise<ReadonlySet<string> | undefined> {
    const { client, configuration } = this.#admin;
    if ((await configuration()).allowAclChangesOnNonExistentTopics) return undefined;
    const [partitioned, logs] = await namesIn(client, namespace);
    return partitioned && logs && new Set([...partitioned, ...logs]);
  }

  /** A write that fails does not hold back the others. */
  async #setIn(namespace: string, wanted: Grant[], held: boolean): Promise<void> {
    const { client } = this.#admin;
    if (held) await ensureNamespace(this.#admin, namespace);
    const policies = await readPolicies(client, namespace);
    if (!policies) return;
    const topics = held ? undefined : await this.#changeable(namespace);
    const failures: unknown[] = [];
    let grants = wanted;
    for (const permission of changesFor(onlyOn(policies, topics), wanted, held)) {
      await this.#write(namespace, permission).catch((error: unknown) => {
        const resource = withoutPartition(permission.topic ?? `${namespace}/*`);
        grants = grants.filter((it) => it.user !== permission.role || it.resource !== resource);
        failures.push(error);
        // Fails if the cluster has gone silent, or each of the rest would wait out its deadline too.
        return readPolicies(client, namespace);
      });
    }
    await Promise.all(client.urls.admin.map((base) => this.#confirm(base, { namespace, grants, held, topics })));
    if (failures.length > 0) throw failures[0];
  }

  async #write(namespace: string, { topic, role, actions }: Permission): Promise<void> {
    const rest = `/permissions/${segment(role)}`;
    const path = topic ? topicPath(topic, rest) : namespacePath(namespace, rest);
    await this.#admin.client.send(
      actions.length > 0 ? { method: "POST", path, body: actions } : { method: "DELETE", path },
    );
  }

  /** A broker that is down reads the permissions afresh when it returns, and must not block a failover meanwhile. */
  async #shows(base: string, { namespace, grants, held, topics }: Change): Promise<boolean> {
    const call = { method: "GET", path: namespacePath(namespace), base, timeoutMs: CONFIRM.timeoutMs } as const;
    const reply = await this.#admin.client.send(call).catch(() => undefined);
    return !reply || changesFor(onlyOn(parseReply(reply, policiesSchema), topics), grants, held).length === 0;
  }

  async #confirm(base: string, change: Change): Promise<void> {
    const { namespace, held } = change;
    const key = `${base} ${namespace}`;
    for (let attempt = 0; attempt < CONFIRM.attempts; attempt++) {
      if (await this.#shows(base, change)) return;
      await sleep(CONFIRM.everyMs);
    }
    if (held) this.#lagging.delete(key);
    else this.#lagging.set(key, { ...change, base });
    throw new BrokerError("unavailable", `${base} has not applied the change to the permissions in ${namespace}.`);
  }
}

/** A refusal for lack of permission shows that Pulsar accepted the token. */
export async function tryLogin({ client }: Admin, login: Login): Promise<void> {
  await client.send({ method: "GET", path: "brokers/version", login }).catch((error: unknown) => {
    if (!hasCode(error, "forbidden")) throw error;
  });
}
