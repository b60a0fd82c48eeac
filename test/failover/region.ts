import type { Grant, Rights } from "../../brokers/api/access.ts";
import type { Driver } from "../../brokers/api/driver.ts";
import { type Entry, isJournalTopic } from "../../brokers/api/journal.ts";
import type { ClusterInfo } from "../../brokers/api/model/cluster-info.ts";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { kafka } from "../../brokers/kafka/driver.ts";
import { narad } from "../../brokers/narad/driver.ts";
import type { Known } from "../../common/known.ts";
import { coveredBy } from "../../common/patterns.ts";
import { waiting } from "../../operator/decide/model/conditions.ts";
import type { Action, ReadRequest } from "../../operator/decide/model/decision.ts";
import { describeAction, describeGrant } from "../../operator/decide/model/describe-action.ts";
import { grantsExcept } from "../../operator/decide/model/rights/grants.ts";
import { type BrokerFacts, loginKey, readersKey, type Side } from "../../operator/decide/model/side.ts";
import {
  type Autoscaler,
  type AutoscalerKind,
  EPOCH_ANNOTATION,
  objectKey,
  PAUSED_ANNOTATION,
  PAUSED_BY_ANNOTATION,
  refOf,
  type SiteFacts,
  type SiteObject,
} from "../../operator/decide/model/site-objects.ts";

export const WEEK_MS = 7 * 24 * 3_600_000;

/** Of plain data, and several times quicker than `structuredClone`. */
function copyOf<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  const copy = { ...value };
  for (const key in copy) copy[key] = copyOf(copy[key]);
  return copy;
}

/** A broker and its site, as plain data. */
export class Region {
  readonly name: string;
  up = true;
  /** False for a broker that is silent while its site answers. */
  brokerUp = true;
  driver: Driver = narad;
  endpoints: string[];
  unlistedUsers = false;
  staleNodes: Rights["staleNodes"];
  cannotManage: ClusterInfo["cannotManage"];
  /** The groups reading now. Undefined for a broker that does not tell. */
  readers: string[] | undefined;
  /** Logins that work and are not listed, as with mutual TLS. */
  unlisted = new Map<string, string>();
  control = new Map<string, Entry>();
  progress = new Map<string, Entry>();
  heardAtMs = new Map<string, number>();
  passwords = new Map([["admin", "admin"]]);
  grants: Grant[] = [];
  topics = new Map<string, Topic>();
  objects = new Map<string, SiteObject>();
  unusable = new Map<string, string>();
  autoscalers: Record<AutoscalerKind, Known<Autoscaler[]>> = {
    HorizontalPodAutoscaler: { value: [] },
    ScaledObject: { value: [] },
  };
  /** The names that its certificate covers. Undefined for any. */
  certified: string[] | undefined;
  advertisedHosts: string[] = [];
  /** Its Cluster's `spec.acceptReplaced`. */
  acceptReplaced: string | undefined;
  #made = 0;

  constructor(name: string) {
    this.name = name;
    this.endpoints = [`https://${name}.example.com`];
    this.control.set("identity", { key: "identity", version: 1, value: name });
  }

  /** Takes on a copy of another's state. */
  become(other: Region): void {
    const { driver, ...data } = other;
    Object.assign(this, structuredClone(data), { driver });
    this.#made = other.#made;
  }

  /** The broker loses all its data, and is given a new identity. Returns the old one. */
  rebuild(): string {
    const before = String(this.control.get("identity")?.value);
    for (const map of [this.control, this.progress, this.heardAtMs, this.topics]) map.clear();
    this.control.set("identity", { key: "identity", version: 1, value: `${before}'` });
    this.passwords = new Map([["admin", "admin"]]);
    this.grants = [];
    return before;
  }

  /** Makes it a broker like Kafka. */
  playLog(): void {
    Object.assign(this, { driver: kafka, endpoints: [`${this.name}.example.com:9093`], unlistedUsers: true });
  }

  createTopic(name: string, { partitions = 1, retentionMs = WEEK_MS } = {}): void {
    const bounds = Array.from({ length: partitions }, () => ({ oldest: 0, end: 0 }));
    const id = `${this.name}${++this.#made}`;
    this.topics.set(name, { name, id, partitions, retentionMs, settings: {}, fixedSettings: {}, bounds });
  }

  append(topic: string, records: number, partition = 0): void {
    const bounds = this.topics.get(topic)?.bounds[partition];
    if (!bounds) throw new Error(`${this.name} has no ${topic}/${partition}.`);
    bounds.end += records;
  }

  end(topic: string, partition = 0): number {
    return this.topics.get(topic)?.bounds[partition]?.end ?? 0;
  }

  may(user: string, right: Grant["right"], topic: string): boolean {
    return this.grants.some(
      (it) => it.user === user && it.right === right && !it.kind && coveredBy([it.resource], topic),
    );
  }

  /** A user's grants, in words and sorted, leaving out those on the journals. */
  rightsOf(user: string | RegExp): string[] {
    return this.grants
      .filter(
        (it) => (typeof user === "string" ? it.user === user : user.test(it.user)) && !isJournalTopic(it.resource),
      )
      .map((it) => describeGrant({ ...it, user: "" }))
      .sort();
  }

  /** Whether a replicator gets through: where no rights are managed, someone else has let it in. */
  admits(user: string, right: Grant["right"], topic: string): boolean {
    return user === "admin" || this.cannotManage?.rights !== undefined || this.may(user, right, topic);
  }

  deploy(name: string, replicas: number): void {
    this.objects.set(`Deployment/${name}`, {
      metadata: { uid: `${this.name}/${name}` },
      spec: { replicas, template: {} },
    });
  }

  scaleOf(name: string): number | undefined {
    return this.objects.get(`Deployment/${name}`)?.spec?.replicas;
  }

  address(): Side["broker"] {
    const connection = {
      driver: this.driver === kafka ? "kafka" : "narad",
      endpoints: this.endpoints,
      tls: { disabled: false },
    };
    return { traits: this.driver.traits, addresses: this.driver.addresses(connection), connection };
  }

  /** What the monitors would report, copied so that later changes do not show in it. */
  observe(interests: ReadRequest[], reachable = true): Side {
    const { name } = this;
    const broker = this.address();
    const problem = waiting("Unavailable", `Cluster ${name}: no answer.`);
    if (!this.up || !reachable)
      return { name, broker, problem, site: { unknown: `The site of ${name} cannot be read.` } };
    return {
      name,
      broker,
      acceptReplaced: this.acceptReplaced,
      ...(this.brokerUp ? { facts: this.observeBroker(interests) } : { problem }),
      site: { value: this.observeSite(interests) },
    };
  }

  observeBroker(interests: ReadRequest[]): BrokerFacts {
    const { name } = this;
    const patterns = interests.flatMap(({ topics = [] }) => topics);
    const logins = interests.flatMap(({ logins = [] }) => logins).filter(({ on }) => on === name);
    const asked = interests.flatMap(({ readers }) => (readers?.on === name ? [readersKey(readers.topics)] : []));
    const passwords = new Map([...this.passwords, ...this.unlisted]);
    const listed = this.cannotManage?.users ? ["admin"] : [...this.passwords.keys()];
    return {
      info: {
        release: "model",
        nodes: 1,
        capabilities: [],
        hiddenSettings: [],
        advertisedHosts: this.advertisedHosts,
        cannotManage: copyOf(this.cannotManage),
      },
      hasJournals: true,
      // Entries and grants are never changed in place.
      control: new Map(this.control),
      progress: new Map(this.progress),
      heardAtMs: new Map(this.heardAtMs),
      rights: {
        users: listed.map((it) => ({ name: it, superuser: it === "admin" })),
        grants: this.cannotManage?.rights ? [] : [...this.grants],
        unlistedUsers: this.unlistedUsers,
        staleNodes: this.staleNodes,
      },
      readers: this.readers && new Map(asked.map((key) => [key, [...(this.readers ?? [])]])),
      hostNames: new Map(
        interests.flatMap(({ hostNames = [] }) => hostNames).map((it) => [it, this.certified?.includes(it) ?? true]),
      ),
      patterns,
      topics: new Map(
        [...this.topics].filter(([it]) => coveredBy(patterns, it)).map(([it, value]) => [it, { value: copyOf(value) }]),
      ),
      logins: new Map(
        logins
          .filter(({ login }) => this.unlistedUsers || passwords.has(login.username))
          .map(({ login }) => [loginKey(login), passwords.get(login.username) === login.password]),
      ),
    };
  }

  observeSite(interests: ReadRequest[]): SiteFacts {
    const refs = interests.flatMap(({ objects = [] }) => objects).map(objectKey);
    const objects = new Map(
      refs.filter((key) => !this.unusable.has(key)).map((key) => [key, copyOf(this.objects.get(key) ?? null)]),
    );
    return { namespace: "shop", objects, unusable: new Map(this.unusable), autoscalers: copyOf(this.autoscalers) };
  }

  perform(action: Action, version: number): void {
    const { users, rights } = this.cannotManage ?? {};
    if ((users && ["putUser", "deleteUser"].includes(action.do)) || (rights && ["grant", "revoke"].includes(action.do)))
      throw new Error(`${this.name} cannot ${describeAction(action)}.`);
    switch (action.do) {
      case "journal":
        if (action.ifVersion !== undefined && action.ifVersion !== (this.control.get(action.key)?.version ?? 0)) break;
        this.control.set(action.key, { key: action.key, version, value: JSON.parse(JSON.stringify(action.value)) });
        break;
      case "deleteTopic":
        if (this.topics.get(action.name)?.id === action.id) this.topics.delete(action.name);
        break;
      case "ensureTopic": {
        const { name, partitions } = action.topic;
        if (!this.topics.has(name)) this.createTopic(name, action.topic);
        const topic = Object.assign(this.topics.get(name) as Topic, action.topic);
        while (topic.bounds.length < partitions) topic.bounds.push({ oldest: 0, end: 0 });
        break;
      }
      case "deleteRecords":
        for (const [index, bounds] of this.topics.get(action.topic)?.bounds.entries() ?? [])
          bounds.oldest = Math.max(bounds.oldest, action.below[index] ?? 0);
        break;
      case "putUser":
        this.passwords.set(action.login.username, action.login.password);
        break;
      case "deleteUser":
        this.passwords.delete(action.username);
        this.grants = this.grants.filter(({ user }) => user !== action.username);
        break;
      case "grant":
        this.grants = grantsExcept([...this.grants, ...action.grants], []);
        break;
      case "revoke":
        this.grants = grantsExcept(this.grants, action.grants);
        break;
      case "apply":
      case "adopt": {
        const manifest = action.do === "apply" ? action.manifest : action.patch;
        const key = objectKey(refOf(manifest));
        const annotations = { ...this.objects.get(key)?.metadata.annotations, ...manifest.metadata.annotations };
        this.objects.set(key, {
          ...manifest,
          metadata: { ...manifest.metadata, annotations, uid: `${this.name}/${key}` },
        });
        break;
      }
      case "pause":
      case "unpause": {
        const found = this.autoscalers.ScaledObject.value?.find(
          ({ metadata }) => metadata.name === action.scaledObject,
        );
        const pause = action.do === "pause" && { [PAUSED_ANNOTATION]: "0", [PAUSED_BY_ANNOTATION]: action.by };
        if (found) found.metadata.annotations = pause || {};
        break;
      }
      case "delete":
        this.objects.delete(objectKey(action.object));
        break;
      case "forceDelete":
        for (const object of this.objects.values())
          object.terminatingPods &&= object.terminatingPods.filter(({ uid }) => uid !== action.uid);
        break;
      case "scale":
      case "restart": {
        const annotations = action.do === "restart" && { [EPOCH_ANNOTATION]: String(action.epoch) };
        const change =
          action.do === "scale" ? { replicas: action.replicas } : { template: { metadata: { annotations } } };
        const object = this.objects.get(objectKey(action.workload));
        Object.assign(object?.spec ?? {}, change);
        if (object && action.do === "scale")
          object.metadata.managedFields = [{ manager: "understudy", subresource: "scale" }];
        break;
      }
      case "createJournals":
        throw new Error("A modelled broker starts with its journals.");
    }
  }
}
