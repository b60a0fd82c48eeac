import { setTimeout as sleep } from "node:timers/promises";
import { allOf } from "../../../common/all-of.ts";
import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import { isPattern } from "../../../common/patterns.ts";
import { listed } from "../../../common/text.ts";
import { type Access, type Grant, grantKey, type Rights } from "../../api/access.ts";
import type { Login } from "../../api/model/connection.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import { parseReply } from "../client.ts";
import { ExpiringCache } from "../expiring-cache.ts";
import {
  namespaceOf,
  namespacePath,
  namespacesOf,
  OWN_TENANT,
  requireNamespace,
  spansNamespaces,
  tenantOf,
} from "../names.ts";
import { askEach, liveBrokers } from "./brokers.ts";
import type { AdminApi } from "./configuration.ts";
import { namesIn } from "./listing.ts";
import { ensureNamespace, listNamespaces, policiesSchema, readPolicies, readTenant } from "./namespaces.ts";
import { writePermission, writeTogether } from "./permission-writes.ts";
import { adminGrants, changesFor, grantsIn, isPermission, onlyOn } from "./permissions.ts";
import { Revocations } from "./revocations.ts";

const UNWATCHED_KEEP_MS = 30_000;
const CONFIRM = { withinMs: 2000, everyMs: 100 };

/** Pulsar's permissions, as grants. Pulsar has no list of users: a role is whatever a token names. */
export class PulsarAccess implements Access {
  readonly #admin: AdminApi;
  /** The namespaces that every listing reads afresh. Each takes a call, so the other namespaces are cached. */
  readonly #watched = new Set<string>();
  /** The watched patterns that have a `*` in their tenant or namespace. */
  readonly #wide = new Set<string>();
  readonly #namespaces = new ExpiringCache<string[]>(UNWATCHED_KEEP_MS);
  /** By tenant or namespace. */
  readonly #grants = new ExpiringCache<Grant[]>(UNWATCHED_KEEP_MS);
  readonly #revocations: Revocations;

  constructor(admin: AdminApi) {
    this.#admin = admin;
    this.#revocations = new Revocations(admin);
  }

  /** From now on, the rights on these topics are never listed from the cache. */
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
    const scopes = [...unique(namespaces.map(tenantOf)), ...namespaces].sort();
    const grants = await allOf(client.limit, scopes, (name) => this.#grants.get(name, () => this.#grantsOf(name)));
    await this.#revocations.check();
    // A revoked grant is listed until every broker has dropped it, because the side is not fenced before then.
    const inForce = new Map([...grants.flat(), ...this.#revocations.grants].map((grant) => [grantKey(grant), grant]));
    return {
      users: superUserRoles.map((name) => ({ name, superuser: true })),
      grants: [...inForce.values()],
      unlistedUsers: true,
    };
  }

  async set(grants: readonly Grant[], granted: boolean): Promise<void> {
    const possible = grants.filter(isPermission);
    this.watch(possible.map(({ resource }) => resource));
    const failures: unknown[] = [];
    for (const [namespace, own] of groupBy(possible, ({ resource }) => requireNamespace(resource)))
      await this.#setIn(namespace, own, granted).catch((error: unknown) => failures.push(error));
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
   * The topics and partitions whose permissions can be changed, or undefined for all. A permission that a deleted topic
   * left behind cannot be revoked, so a fence would wait on it for ever. It counts again as soon as its topic exists.
   */
  async #changeable(namespace: string): Promise<ReadonlySet<string> | undefined> {
    const { client, configuration } = this.#admin;
    if ((await configuration()).allowAclChangesOnNonExistentTopics) return undefined;
    const [partitioned, logs] = await namesIn(client, namespace);
    return partitioned && logs && new Set([...partitioned, ...logs]);
  }

  /** A write that fails does not stop the other writes. */
  async #setIn(namespace: string, wanted: Grant[], granted: boolean): Promise<void> {
    const { client } = this.#admin;
    if (granted) await ensureNamespace(this.#admin, namespace);
    const policies = await readPolicies(client, namespace);
    if (!policies) return;
    const topics = granted ? undefined : await this.#changeable(namespace);
    const failures: unknown[] = [];
    const present = onlyOn(policies, topics);
    const revoked = granted ? [] : wanted.filter((grant) => changesFor(present, [grant], false).length > 0);
    for (const grant of revoked) this.#revocations.add(grant, topics);
    // A permission that a deleted topic left behind is never dropped, so its revocation would stay pending for ever.
    const isGone = ({ resource }: Grant): boolean => !isPattern(resource) && topics?.has(resource) === false;
    for (const grant of granted ? wanted : wanted.filter(isGone)) this.#revocations.delete(grant);
    for (const permission of await writeTogether(client, present, changesFor(present, wanted, granted))) {
      await writePermission(client, namespace, permission).catch((error: unknown) => {
        // The revocation stays pending: a call that failed may have been applied, and by only some brokers so far.
        failures.push(error);
        // This read throws if the cluster has stopped answering, so that the other writes do not each time out too.
        return readPolicies(client, namespace);
      });
    }
    if (failures.length > 0) throw failures[0];
    await this.#confirm(namespace, () =>
      granted ? this.#lacking(namespace, wanted) : this.#revocations.check(wanted),
    );
  }

  /** The brokers that say that they lack these grants. One that is silent must not block a failover. */
  async #lacking(namespace: string, grants: Grant[]): Promise<string[]> {
    const replies = await askEach(this.#admin, await liveBrokers(this.#admin), namespacePath(namespace));
    return [...replies]
      .filter(([, own]) => own.some((it) => changesFor(parseReply(it, policiesSchema), grants, true).length > 0))
      .map(([broker]) => broker);
  }

  async #confirm(namespace: string, brokersBehind: () => Promise<string[]>): Promise<void> {
    let behind = await brokersBehind();
    for (const untilMs = performance.now() + CONFIRM.withinMs; behind.length > 0; behind = await brokersBehind()) {
      const message = `A broker has not applied the change to the permissions in ${namespace}. It is among ${listed(behind, 3)}.`;
      if (performance.now() > untilMs) throw new BrokerError("unavailable", message);
      await sleep(CONFIRM.everyMs);
    }
  }
}

/** A refusal for lack of permission shows that Pulsar accepted the token. */
export async function tryLogin({ client }: AdminApi, login: Login): Promise<void> {
  await client.send({ method: "GET", path: "brokers/version", login }).catch((error: unknown) => {
    if (!hasCode(error, "forbidden")) throw error;
  });
}
