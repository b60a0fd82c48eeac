import { randomBytes, randomUUID } from "node:crypto";
import { getOrCreate, unique } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { required } from "../../../common/required.ts";
import type { Cluster } from "../../../crds/schema/cluster.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../../crds/schema/plan.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import type { ClusterInput } from "../../decide/cluster/decide.ts";
import { clientLogin } from "../../decide/cluster/login.ts";
import { type Generation, generationIn, generationSecretName } from "../../decide/credentials/generation.ts";
import {
  type Credentials,
  issuedLogins,
  type LoginRead,
  unlessAdministrator,
} from "../../decide/credentials/logins.ts";
import type { LinkInput, PodSettings } from "../../decide/link/model/input.ts";
import { waiting } from "../../decide/model/conditions.ts";
import type { Now } from "../../decide/model/decision.ts";
import type { Install } from "../../decide/model/ownership.ts";
import { hasAccessControl, type Pair, pairUp, type Side, sideNamed } from "../../decide/model/side.ts";
import { linkGoal } from "../../decide/plan/link-goal.ts";
import type { PlanInput } from "../../decide/plan/view.ts";
import type { RemoteInput } from "../../decide/remote/view.ts";
import type { Caches } from "../../observe/caches.ts";
import type { ConnectionPool } from "../../observe/connection-pool.ts";
import type { Connections } from "../../observe/connections.ts";
import { LinkCatalog } from "./link-catalog.ts";
import type { Named } from "./references.ts";

/** What the controller knows about one run of a `decide` function. */
export interface DecisionContext {
  /** The resource that is being decided, as `Kind/namespace/name`. */
  resourceKey: string;
  now: Now;
  /** How long this process has known the resource to be deleted. Undefined if it is not. */
  deletingForMs: number | undefined;
}

/**
 * Builds the input of each kind's `decide` function, from the caches and from the monitors' last observations. It
 * never waits for I/O. Whatever a pure function cannot get for itself, such as a random value, is supplied here.
 */
export class InputBuilder {
  readonly #caches: Caches;
  readonly #pool: ConnectionPool;
  readonly #pods: PodSettings;
  readonly #install: Install;
  readonly #dnsSuffixes: string[];
  readonly #links: LinkCatalog;
  readonly #linkInputsAt = memoize((_: Now) => new Map<string, LinkInput>());

  constructor(caches: Caches, pool: ConnectionPool, pods: PodSettings, install: Install, dnsSuffixes: string[] = []) {
    this.#dnsSuffixes = dnsSuffixes;
    this.#caches = caches;
    this.#pool = pool;
    this.#pods = pods;
    this.#install = install;
    this.#links = new LinkCatalog(caches);
  }

  cluster(cluster: Cluster, { now, deletingForMs }: DecisionContext): ClusterInput {
    const { namespace, name } = cluster.metadata;
    const connections = this.#connect(cluster);
    const remotes = this.#caches.remotes.list(namespace).filter(({ spec }) => spec.clusters.includes(name));
    const links = this.#linksOf(namespace, remotes);
    const { site, siteRefusal } = connections.side(now.monotonicMs);
    const { siteLogin } = connections;
    return {
      cluster,
      ...connections.brokerState(now.monotonicMs),
      site,
      siteRefusal,
      siteLogin: siteLogin && { ...siteLogin, leftMs: siteLogin.expiryMs - now.ms },
      strimzi: connections.strimziInput(now.monotonicMs, (secret) => this.#caches.secrets.get(namespace, secret)),
      remotes,
      linkedTopics: unique(links.flatMap(({ spec }) => spec.topics)).sort(),
      newIdentity: randomUUID(),
      deletingForMs,
    };
  }

  remote(remote: Remote, context: DecisionContext): RemoteInput {
    const { namespace, name } = remote.metadata;
    const pair = this.#pair(namespace, remote.spec.clusters, context);
    return {
      remote,
      pair,
      given: this.#givenLogins(remote, pair),
      secret: this.#caches.secrets.get(namespace, generationSecretName(name)),
      links: this.#linksOf(namespace, [remote]),
      linksInNamespace: this.#caches.links.list(namespace),
      newGeneration: randomGeneration(context.now.ms),
      install: this.#install,
      ...context,
    };
  }

  /** Decisions of one instant get the same object, so that whatever is memoized on it serves a link and its plan. */
  link(written: Link, context: DecisionContext): LinkInput {
    // The input is built each time, since that is how each decision's look-ups are recorded.
    const input = this.#link(written, context);
    return getOrCreate(this.#linkInputsAt(context.now), keyOf(written), () => input);
  }

  #link(written: Link, context: DecisionContext): LinkInput {
    const link = this.#links.normalized(written);
    const { namespace } = link.metadata;
    const clusters = this.#links.clustersOf(link);
    const pair = clusters && this.#pair(namespace, clusters, context);
    const remote = this.#caches.remotes.get(namespace, link.spec.remote);
    const plan = this.#links.planOf(link);
    return {
      ...this.#links.relationsOf(link, pair),
      pair,
      remote,
      credentials: {
        remote: `${namespace}/${link.spec.remote}`,
        generation: generationIn(this.#caches.secrets.get(namespace, generationSecretName(link.spec.remote))),
        given: remote && pair ? this.#givenLogins(remote, pair) : new Map(),
        issued: issuedLogins(pair),
      },
      goal: plan && pair && linkGoal(pair, plan),
      pods: this.#pods,
      install: this.#install,
      ...context,
    };
  }

  plan(plan: Plan, context: DecisionContext): PlanInput {
    const { namespace } = plan.metadata;
    const inputOfLink = (name: string): LinkInput | undefined => {
      const link = this.#caches.links.get(namespace, name);
      if (!link || link.metadata.deletionTimestamp) return undefined;
      return this.link(link, { ...context, deletingForMs: undefined });
    };
    const links = new Map(linkNamesOf(plan).map((name) => [name, inputOfLink(name)]));
    // A plan keeps the pair that it began with, even if its links are deleted or changed.
    const clusters = plan.status?.clusters;
    const pair = clusters
      ? this.#pair(namespace, clusters, context)
      : [...links.values()].find((link) => link?.pair)?.pair;
    const clients = (plan.spec.clients ?? []).map(({ user, passwordSecretRef: ref }) =>
      clientLogin(user, ref, this.#caches.secrets.get(namespace, ref.name)),
    );
    const dns = plan.spec.alias?.dnsName
      ? { suffixes: this.#dnsSuffixes, plans: this.#caches.plans.list() }
      : undefined;
    return { plan, pair, links, clients, dns, install: this.#install, ...context };
  }

  /** Call when a resource has been created, edited or deleted, and when a plan's status lists other links. */
  noteChange(kind: string, resource: Named): void {
    this.#links.noteChange(kind, resource);
  }

  #linksOf(namespace: string, remotes: Remote[]): Link[] {
    return this.#caches.links
      .list(namespace)
      .filter(({ spec }) => remotes.some(({ metadata }) => metadata.name === spec.remote))
      .map((link) => this.#links.normalized(link));
  }

  #connect(cluster: Cluster): Connections {
    return this.#pool.connect(cluster, (name) => this.#caches.secrets.get(cluster.metadata.namespace, name));
  }

  #pair(namespace: string, [first, second]: string[], { now }: DecisionContext): Pair {
    const side = (name: string): Side => {
      const cluster = this.#caches.clusters.get(namespace, name);
      if (cluster) return this.#connect(cluster).side(now.monotonicMs);
      const message = `Cluster ${name} does not exist. Apply it.`;
      return { name, problem: waiting("ClusterMissing", message), site: { unknown: message } };
    };
    const what = "one of a pair's two Cluster names";
    return pairUp(namespace, side(required(first, what)), side(required(second, what)));
  }

  #givenLogins({ metadata: { namespace }, spec }: Remote, pair: Pair): Credentials["given"] {
    const given = new Map<string, LoginRead>();
    // A bucket has no users, so its replicators use the Cluster's own login unless the Remote gives another.
    for (const { name } of pair.filter((side) => !hasAccessControl(side))) {
      const login = this.#pool.get(namespace, name)?.login;
      if (login) given.set(name, { login });
    }
    for (const { cluster, secretRef } of spec.credentials ?? [])
      given.set(cluster, this.#readGivenLogin(namespace, sideNamed(pair, cluster), secretRef.name));
    return given;
  }

  #readGivenLogin(namespace: string, side: Side, secretName: string): LoginRead {
    const connections = this.#pool.get(namespace, side.name);
    const read = side.broker && connections?.readLogin(secretName, this.#caches.secrets.get(namespace, secretName));
    if (!read) return { problem: side.problem ?? waiting("ClusterMissing", `Cluster ${side.name} cannot be used.`) };
    return unlessAdministrator(read, side, secretName, read.login && connections?.isAdministrator(read.login));
  }
}

function randomGeneration(nowMs: number): Generation {
  return { format: 1, id: randomBytes(3).toString("hex"), seed: randomBytes(32).toString("base64"), createdMs: nowMs };
}
