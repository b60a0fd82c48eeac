import { randomUUID } from "node:crypto";
import type { Traits } from "../../brokers/api/broker.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import { getOrCreate, unique } from "../../common/collections.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import { keyOf } from "../../kube/paths.ts";
import { type Secret, secretValue } from "../../kube/secrets.ts";
import type { ClusterInput } from "../decide/cluster/decide.ts";
import { type LoginRead, readLogin } from "../decide/cluster/login.ts";
import { shareUser } from "../decide/credentials/claims.ts";
import {
  type Credentials,
  generationIn,
  generationSecretName,
  newGeneration,
  unlessAdministrator,
} from "../decide/credentials/generations.ts";
import type { LinkInput, PodSettings } from "../decide/link/input.ts";
import { conflictingLinkOf, type Route, upstreamOf } from "../decide/link/lifecycle/conflicts.ts";
import { modeOf, normalize } from "../decide/link/modes/modes.ts";
import { holdsTopicOf, shareTopics, yieldingTo } from "../decide/link/topics/shared-topics.ts";
import { waiting } from "../decide/model/conditions.ts";
import type { Action, Now } from "../decide/model/decision.ts";
import { managesRights } from "../decide/model/grants.ts";
import type { OwnershipTerm } from "../decide/model/owner-record.ts";
import type { Install } from "../decide/model/ownership.ts";
import { isArchive, type Pair, pairUp, type Side, sideNamed } from "../decide/model/side.ts";
import type { PlanInput } from "../decide/plan/view.ts";
import type { RemoteInput } from "../decide/remote/view.ts";
import { Connections, type ConnectionsContext } from "../observe/connections.ts";
import type { Submission } from "../observe/monitor.ts";
import { LinkIndex } from "./link-index.ts";

export interface Cache<T> {
  get(namespace: string, name: string): T | undefined;
  list(namespace?: string): T[];
}

export interface Caches {
  clusters: Cache<Cluster>;
  remotes: Cache<Remote>;
  links: Cache<Link>;
  plans: Cache<Plan>;
  secrets: Cache<Secret>;
}

export interface DecisionContext {
  /** The resource that is being decided, as `Kind/namespace/name`. */
  owner: string;
  now: Now;
  deletingForMs: number | undefined;
}

/** A plan's status also names links, and no watch tells of a change in that. */
const INDEX_LASTS_MS = 1000;

/** Gathers what each decision depends on from the caches and the monitors, without waiting on anything. */
export class InputBuilder {
  readonly #caches: Caches;
  readonly #context: ConnectionsContext;
  readonly #pods: PodSettings;
  readonly #install: Install;
  readonly #connections = new Map<string, Connections>();
  readonly #indexes = new Map<string, { atMs: number; index: LinkIndex }>();
  /** By owner, the Clusters that it last asked about. */
  readonly #asked = new Map<string, string[]>();

  constructor(caches: Caches, context: ConnectionsContext, pods: PodSettings, install: Install) {
    this.#caches = caches;
    this.#context = context;
    this.#pods = pods;
    this.#install = install;
  }

  cluster(cluster: Cluster, { owner, now, deletingForMs }: DecisionContext): ClusterInput {
    const { namespace, name } = cluster.metadata;
    const connections = this.#connect(cluster);
    const remotes = this.#caches.remotes.list(namespace).filter(({ spec }) => spec.clusters.includes(name));
    const links = this.#caches.links
      .list(namespace)
      .filter(({ spec }) => remotes.some(({ metadata }) => metadata.name === spec.remote))
      .map((link) => this.#asMeant(link));
    const { site, siteRefusal } = connections.side(now.monotonicMs, owner);
    return {
      cluster,
      ...connections.brokerState(now.monotonicMs),
      site,
      siteRefusal,
      remotes,
      linkedTopics: unique(links.flatMap(({ spec }) => spec.topics)).sort(),
      newIdentity: randomUUID(),
      deletingForMs,
    };
  }

  remote(remote: Remote, moment: DecisionContext): RemoteInput {
    const { namespace, name } = remote.metadata;
    const pair = this.#pair(namespace, remote.spec.clusters, moment);
    return {
      remote,
      pair,
      given: this.#given(remote, pair),
      secret: this.#caches.secrets.get(namespace, generationSecretName(name)),
      links: this.#caches.links
        .list(namespace)
        .filter(({ spec }) => spec.remote === name)
        .map((link) => this.#asMeant(link)),
      newGeneration: newGeneration(moment.now.ms),
      install: this.#install,
      ...moment,
    };
  }

  link(written: Link, moment: DecisionContext): LinkInput {
    const link = this.#asMeant(written);
    const { namespace, name } = link.metadata;
    const { remotes, plans, secrets } = this.#caches;
    const clusters = this.#clustersOf(link);
    const index = this.#index(namespace, moment.now);
    const pair = clusters && this.#pair(namespace, clusters, moment);
    const remote = remotes.get(namespace, link.spec.remote);
    return {
      link,
      pair,
      remote,
      credentials: {
        remote: `${namespace}/${link.spec.remote}`,
        generation: generationIn(secrets.get(namespace, generationSecretName(link.spec.remote))),
        given: remote && pair ? this.#given(remote, pair) : new Map(),
      },
      plan: byAge(
        (modeOf(link).canFailOver ? index.plansOf(link) : [])
          .flatMap((it) => plans.get(namespace, it) ?? [])
          .filter((plan) => linkNamesOf(plan).includes(name) && !plan.metadata.deletionTimestamp),
      )[0],
      conflictingLink: undefined,
      ...(pair && this.#neighboursOf(link, pair, index)),
      pods: this.#pods,
      install: this.#install,
      ...moment,
    };
  }

  plan(plan: Plan, moment: DecisionContext): PlanInput {
    const { namespace } = plan.metadata;
    const seeLink = (name: string): LinkInput | undefined => {
      const link = this.#caches.links.get(namespace, name);
      return link && !link.metadata.deletionTimestamp
        ? this.link(link, { ...moment, deletingForMs: undefined })
        : undefined;
    };
    const links = new Map(linkNamesOf(plan).map((name) => [name, seeLink(name)]));
    const clusters = plan.status?.clusters;
    const pair = clusters
      ? this.#pair(namespace, clusters, moment)
      : [...links.values()].find((link) => link?.pair)?.pair;
    const clients = (plan.spec.clients ?? []).map(({ user, passwordSecretRef: { name, key } }) => {
      const password = secretValue(this.#caches.secrets.get(namespace, name), name, key);
      return {
        user,
        login: password.value === undefined ? password : { value: { username: user, password: password.value } },
      };
    });
    return { plan, pair, links, clients, install: this.#install, ...moment };
  }

  /** Hands a decision to the monitors. Returns why one of its actions failed when last tried. */
  submit(owner: string, namespace: string, submission: Submission<Action>): string | undefined {
    const { clusters, tenure, presumedLost } = submission.readRequest;
    const connectionsOf = (name: string): Connections | undefined => this.#connections.get(`${namespace}/${name}`);
    for (const name of this.#asked.get(owner) ?? []) if (!clusters.includes(name)) connectionsOf(name)?.withdraw(owner);
    if (clusters.length > 0) this.#asked.set(owner, clusters);
    else this.#asked.delete(owner);
    // A change to one side rests on what was seen of both. An owner that has one to make is busy, so it is read next.
    const held = clusters.some((name) => name !== presumedLost && connectionsOf(name)?.isBehindFor(owner));
    const failures = clusters.map((name) => {
      const actions = held ? [] : submission.actions.filter(({ on }) => on === name);
      const confirm = tenure && (() => this.#confirm(tenure, namespace, [name, ...clusters]));
      return connectionsOf(name)?.submit(owner, { ...submission, actions, confirm });
    });
    return failures.findLast(Boolean);
  }

  /** Called when a resource there has been made, edited or removed. */
  noteEdit(namespace: string): void {
    this.#indexes.delete(namespace);
  }

  forget(cluster: Cluster): void {
    void this.#connections.get(keyOf(cluster))?.stop();
    this.#connections.delete(keyOf(cluster));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#connections.values()].map((connections) => connections.stop()));
  }

  /** A site can outlive its broker, so the first of these that answers is asked. */
  async #confirm(tenure: OwnershipTerm, namespace: string, clusters: string[]): Promise<void> {
    const witness = clusters
      .map((name) => this.#connections.get(`${namespace}/${name}`))
      .find((it) => it && !it.isArchive && !it.brokerState(performance.now()).problem);
    if (!witness) throw new Error("Neither journal can be read, so another install may have taken over.");
    await witness.confirm(tenure);
  }

  #clustersOf({ metadata, spec, status }: Link): string[] | undefined {
    return this.#caches.remotes.get(metadata.namespace, spec.remote)?.spec.clusters ?? status?.clusters;
  }

  #asMeant(link: Link): Link {
    return normalize(link, this.#driversOf(link));
  }

  #driversOf(link: Link): Traits[] {
    const clusters = this.#clustersOf(link)?.flatMap(
      (name) => this.#caches.clusters.get(link.metadata.namespace, name) ?? [],
    );
    return clusters?.map(({ spec }) => driverNamed(spec.driver).traits) ?? [];
  }

  #neighboursOf(
    link: Link,
    pair: Pair,
    index: LinkIndex,
  ): Pick<LinkInput, "link" | "conflictingLink" | "upstream"> | undefined {
    const { namespace, name } = link.metadata;
    const others = index.overlapping(link).filter((it) => it !== name);
    const sharing = byAge(others.flatMap((it) => this.#caches.links.get(namespace, it) ?? []))
      .map((other) => this.#asMeant(other))
      .filter((other) => shareTopics(pair, link, other));
    const neighbours = sharing.flatMap((other) => {
      const route = this.#routeOf(other);
      const holder = { other: holdsTopicOf(pair, other, link), self: holdsTopicOf(pair, link, other) };
      const remotes = [link, other].map(({ spec }) => `${namespace}/${spec.remote}`);
      const sharesUser = pair.some(({ facts }) => facts && managesRights(facts) && shareUser(facts, remotes));
      return route ? [{ ...route, isOlder: ageOf(other) < ageOf(link), holder, sharesUser }] : [];
    });
    const route = this.#routeOf(link);
    if (!route) return undefined;
    const conflictingLink = conflictingLinkOf(route, neighbours);
    const winner = sharing.find(({ metadata }) => metadata.name === conflictingLink);
    return {
      link: winner ? yieldingTo(pair, link, winner) : link,
      conflictingLink,
      upstream: upstreamOf(route, neighbours),
    };
  }

  /** By identity, since one cluster may have two names. */
  #routeOf(link: Link): Route | undefined {
    const clusters = this.#clustersOf(link) ?? [];
    const source = (modeOf(link).canFailOver && link.status?.direction?.split(" ")[0]) || link.spec.source;
    const [from, to] = (clusters[1] === source ? clusters.toReversed() : clusters).map(
      (name) => this.#caches.clusters.get(link.metadata.namespace, name)?.status?.identity ?? name,
    );
    const isNative = this.#driversOf(link).some(({ copying }) => copying === "native");
    return from && to ? { link, from, to, isNative } : undefined;
  }

  #index(namespace: string, { monotonicMs: atMs }: Now): LinkIndex {
    const known = this.#indexes.get(namespace);
    if (known && atMs - known.atMs < INDEX_LASTS_MS) return known.index;
    const index = new LinkIndex(
      this.#caches.links.list(namespace).map((link) => this.#asMeant(link)),
      this.#caches.plans.list(namespace),
    );
    this.#indexes.set(namespace, { atMs, index });
    return index;
  }

  #connect(cluster: Cluster): Connections {
    const connections = getOrCreate(this.#connections, keyOf(cluster), () => new Connections(cluster, this.#context));
    connections.update(cluster, (name) => this.#caches.secrets.get(cluster.metadata.namespace, name));
    return connections;
  }

  #given({ metadata, spec }: Remote, pair: Pair): Credentials["given"] {
    // A bucket has no users, so its replicators have the Cluster's own access unless they are given another.
    const own = pair.filter(isArchive).flatMap(({ name }): [string, LoginRead][] => {
      const login = this.#connections.get(`${metadata.namespace}/${name}`)?.login;
      return login ? [[name, { login }]] : [];
    });
    const named = (spec.credentials ?? []).map(({ cluster, secretRef: { name } }): [string, LoginRead] => {
      const side = sideNamed(pair, cluster);
      const { broker, problem = waiting("ClusterMissing", `Cluster ${cluster} cannot be used.`) } = side;
      if (!broker) return [cluster, { problem }];
      const read = readLogin(name, this.#caches.secrets.get(metadata.namespace, name), broker, this.#context.allowlist);
      const isAdmin =
        read.login && this.#connections.get(`${metadata.namespace}/${cluster}`)?.isAdministrator(read.login);
      return [cluster, unlessAdministrator(read, side, name, isAdmin)];
    });
    return new Map([...own, ...named]);
  }

  #pair(namespace: string, [first = "", second = ""]: string[], { owner, now }: DecisionContext): Pair {
    const side = (name: string): Side => {
      const cluster = this.#caches.clusters.get(namespace, name);
      if (cluster) return this.#connect(cluster).side(now.monotonicMs, owner);
      const message = `Cluster ${name} does not exist. Apply it.`;
      return { name, problem: waiting("ClusterMissing", message), site: { unknown: message } };
    };
    return pairUp(namespace, side(first), side(second));
  }
}

function ageOf({ metadata }: Resource): string {
  return `${metadata.creationTimestamp}/${metadata.name}`;
}

/** Oldest first. */
function byAge<T extends Resource>(resources: T[]): T[] {
  return resources.toSorted((left, right) => (ageOf(left) < ageOf(right) ? -1 : 1));
}
