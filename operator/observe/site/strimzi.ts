import pLimit from "p-limit";
import { type Clock, systemClock } from "../../../common/clock.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { splitList } from "../../../common/text.ts";
import { FIELD_MANAGER } from "../../../crds/schema/common.ts";
import { ALLOWED_NAMESPACES_ANNOTATION, type StrimziSettings } from "../../../crds/schema/strimzi.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { pathIn, pathOf, withLabels } from "../../../kube/paths.ts";
import type { Secret } from "../../../kube/secrets.ts";
import {
  CLUSTER_LABEL,
  type KafkaManifest,
  PAUSE_ANNOTATION,
  principalOf,
  type SecretsOfUser,
  type StrimziFacts,
  type StrimziReading,
  secretNameOf,
  type TopicManifest,
  type UserManifest,
} from "../../decide/cluster/strimzi/manifests.ts";
import { type Outcome, stalled, waiting } from "../../decide/model/conditions.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";
import { isReplicatorUser } from "../../decide/model/rights/replicator-users.ts";
import type { StrimziAction, StrimziRef } from "../../decide/model/strimzi.ts";
import type { Probe } from "../monitor/probe.ts";
import { SiteCache } from "./cache.ts";
import { describeRule, SiteKinds } from "./kinds.ts";

/** Strimzi serves `v1` from 0.49 on, and `v1beta2` until 1.0. The fields that are used here are the same in both. */
const API_VERSIONS = ["kafka.strimzi.io/v1", "kafka.strimzi.io/v1beta2"];
const VERBS = {
  kafkas: ["get"],
  kafkausers: ["list", "create", "patch", "delete"],
  kafkatopics: ["list", "patch"],
  secrets: ["get"],
};
const SECRETS_LAST_MS = 5000;
const AT_ONCE = 8;

/** Where a Kafka resource is. */
export interface StrimziPlace extends StrimziSettings {
  namespace: string;
  /** The Cluster's namespace, if the Kafka resource must allow it, because the operator's own rights are used. */
  guest: string | undefined;
}

/** Where the KafkaUsers and KafkaTopics are. Each of Strimzi's operators may watch a namespace other than the Kafka's. */
interface Layout {
  apiVersion: string;
  namespaces: Record<StrimziRef["kind"], string>;
}

/** Reads a Kafka resource with its KafkaUsers, KafkaTopics and Secrets, and changes the KafkaUsers and KafkaTopics. */
export class StrimziProbe implements Probe<StrimziFacts, StrimziAction> {
  readonly intervalMs = { resting: 2000, urgent: 1000 };
  readonly #client: KubeClient;
  readonly #place: StrimziPlace;
  readonly #clock: Clock;
  readonly #cache: SiteCache;
  readonly #kinds = new Map<string, SiteKinds>();
  #layout: Layout | undefined;
  /** By the KafkaUser's uid. `version` is the KafkaUser's, whose status changes when Strimzi first writes its Secret. */
  #secrets = new Map<string, { version: string; atMs: number; read: SecretsOfUser }>();

  constructor(client: KubeClient, place: StrimziPlace, clock: Clock = systemClock) {
    this.#client = client;
    this.#place = place;
    this.#clock = clock;
    this.#cache = new SiteCache(client, clock);
  }

  watch(onChange: () => void): void {
    this.#cache.watch(onChange);
  }

  observe(readRequests: ReadRequest[]): Promise<StrimziFacts> {
    return this.#cache.observe(() => this.#observe(readRequests));
  }

  /** The Kafka resource is read in every observation, which also shows that the site answers. */
  async #observe(readRequests: ReadRequest[]): Promise<StrimziFacts> {
    const { kafka: name, namespace } = this.#place;
    const apiVersion = await this.#servedVersion();
    if (!apiVersion) {
      const message = "Its site does not serve kafka.strimzi.io. Install Strimzi there, or correct spec.site.";
      return { problem: stalled("StrimziMissing", message) };
    }
    const refused = await this.#lacking(namespace, apiVersion, "kafkas");
    if (refused) return { problem: refused };
    const kafka = await this.#client.get<KafkaManifest>(pathIn(apiVersion, "kafkas", namespace, name));
    const unwelcome = this.#withoutConsent(kafka);
    if (unwelcome) return { problem: unwelcome };
    if (!kafka) {
      const message = `There is no Kafka ${name} in namespace ${namespace} of its site. Apply it, or correct spec.strimzi.`;
      return { problem: waiting("KafkaMissing", message) };
    }

    const { userOperator, topicOperator } = kafka.spec?.entityOperator ?? {};
    const [ofUsers, ofTopics] = [
      userOperator?.watchedNamespace ?? namespace,
      topicOperator?.watchedNamespace ?? namespace,
    ];
    const gaps = await Promise.all([
      this.#lacking(ofUsers, apiVersion, "kafkausers"),
      this.#lacking(ofTopics, apiVersion, "kafkatopics"),
      this.#lacking(namespace, "v1", "secrets"),
      this.#lacking(ofUsers, "v1", "secrets"),
    ]);
    const gap = gaps.find(Boolean) ?? this.#strays([ofUsers, ofTopics]);
    if (gap) return { problem: gap };
    const layout = { apiVersion, namespaces: { KafkaUser: ofUsers, KafkaTopic: ofTopics } };
    if (!sameJson(layout, this.#layout)) this.#cache.expireAll();
    this.#layout = layout;
    return { reading: await this.#read(kafka, readRequests) };
  }

  async perform(action: StrimziAction): Promise<void> {
    switch (action.do) {
      case "pauseStrimzi":
      case "resumeStrimzi": {
        const annotations = action.do === "pauseStrimzi" ? { [PAUSE_ANNOTATION]: "true" } : undefined;
        await pLimit(AT_ONCE).map(action.resources, ({ kind, name, uid }) =>
          this.#apply(action.by, { kind, metadata: { name, uid, annotations } }),
        );
        return;
      }
      case "putKafkaUser": {
        const { name, authentication: type } = action;
        const labels = { [CLUSTER_LABEL]: this.#place.kafka, "app.kubernetes.io/managed-by": "understudy" };
        // Strimzi is needed only to issue a certificate.
        const annotations = type === "tls" ? undefined : { [PAUSE_ANNOTATION]: "true" };
        const metadata = { name, labels, annotations };
        return this.#apply(FIELD_MANAGER, { kind: "KafkaUser", metadata, spec: { authentication: { type } } });
      }
      case "deleteKafkaUser":
        return this.#cache.write("KafkaUser", () => this.#client.delete(this.#path("KafkaUser", action.name)));
    }
  }

  isIndependent(): boolean {
    return true;
  }

  close(): Promise<void> {
    this.#cache.close();
    return this.#client.close();
  }

  async #read(kafka: KafkaManifest, readRequests: ReadRequest[]): Promise<StrimziReading> {
    const { kafka: name, namespace, adminUser } = this.#place;
    const principals = new Set(readRequests.flatMap(({ kafkaUsers = [] }) => kafkaUsers));
    const need = readRequests.some(({ urgent }) => urgent) ? "urgent" : "routine";
    const list = async <T>(kind: StrimziRef["kind"]): Promise<T[]> =>
      this.#cache.read(kind, need, async () => {
        const collection = withLabels(this.#path(kind), `${CLUSTER_LABEL}=${name}`);
        const { items } = await this.#client.call<{ items: T[] }>({ method: "GET", path: collection });
        return { value: items, source: { collection } };
      });
    const [users, topics, clusterCa, clientsCa] = await Promise.all([
      list<UserManifest>("KafkaUser"),
      list<TopicManifest>("KafkaTopic"),
      this.#secret(namespace, `${name}-cluster-ca-cert`),
      this.#secret(namespace, `${name}-clients-ca-cert`),
    ]);
    const isWanted = (user: UserManifest): boolean =>
      user.metadata.name === adminUser ||
      principals.has(principalOf(user)) ||
      (isReplicatorUser(user.metadata.name) && user.spec?.authentication?.type === "tls");
    const wanted = users.filter(isWanted);
    const read = await pLimit(AT_ONCE).map(wanted, (user) => this.#secretsOf(kafka, user));
    const uids = new Set(wanted.map(({ metadata }) => metadata.uid));
    this.#secrets = new Map([...this.#secrets].filter(([uid]) => uids.has(uid)));
    return { kafka, users, topics, clusterCa, clientsCa, secrets: new Map(read) };
  }

  async #secretsOf(kafka: KafkaManifest, user: UserManifest): Promise<[string, SecretsOfUser]> {
    const { name, namespace, uid, resourceVersion: version } = user.metadata;
    const last = this.#secrets.get(uid);
    if (last?.version === version && this.#clock.monotonicMs() - last.atMs < SECRETS_LAST_MS) return [name, last.read];
    const wantedName = user.spec?.authentication?.password?.valueFrom?.secretKeyRef?.name;
    const [own, wanted] = await Promise.all([
      this.#secret(namespace, secretNameOf(kafka, user)),
      wantedName ? this.#secret(namespace, wantedName) : undefined,
    ]);
    this.#secrets.set(uid, { version, atMs: this.#clock.monotonicMs(), read: { own, wanted } });
    return [name, { own, wanted }];
  }

  #secret(namespace: string, name: string): Promise<Secret | undefined> {
    return this.#client.get<Secret>(pathOf("Secret", namespace, name));
  }

  /** A server-side apply. With a uid in it, it fails where it would otherwise create the object. */
  async #apply(
    manager: string,
    object: { kind: StrimziRef["kind"]; metadata: { name: string } & Record<string, unknown>; spec?: object },
  ): Promise<void> {
    const query = new URLSearchParams({ fieldManager: manager, force: "true" });
    await this.#cache.write(object.kind, () =>
      this.#client.call({
        method: "PATCH",
        path: `${this.#path(object.kind, object.metadata.name)}?${query}`,
        body: { apiVersion: this.#layout?.apiVersion, ...object },
        contentType: "application/apply-patch+yaml",
      }),
    );
  }

  #path(kind: StrimziRef["kind"], name?: string): string {
    if (!this.#layout) throw new Error("The Kafka resource has not been read.");
    return pathIn(this.#layout.apiVersion, `${kind.toLowerCase()}s`, this.#layout.namespaces[kind], name);
  }

  #kindsIn(namespace: string): SiteKinds {
    return getOrCreate(this.#kinds, namespace, () => new SiteKinds(this.#client, namespace, this.#clock));
  }

  async #servedVersion(): Promise<string | undefined> {
    for (const apiVersion of API_VERSIONS)
      if (await this.#kindsIn(this.#place.namespace).find(apiVersion, "Kafka")) return apiVersion;
    return undefined;
  }

  /** Asked ahead of time, so that a missing rule shows before a move meets it. */
  async #lacking(namespace: string, apiVersion: string, resource: keyof typeof VERBS): Promise<Outcome | undefined> {
    const needed = VERBS[resource].map((verb) => ({ verb, resource }));
    const lacking = await this.#kindsIn(namespace).lacking(apiVersion, needed);
    if (lacking.length === 0) return undefined;
    const message = `Give the operator the rule ${describeRule(apiVersion, lacking)} in namespace ${namespace} of its site.`;
    return stalled("StrimziForbidden", message);
  }

  /** Says the same whether or not the Kafka exists, so that a tenant learns nothing of another's namespace. */
  #withoutConsent(kafka: KafkaManifest | undefined): Outcome | undefined {
    const { kafka: name, namespace, guest } = this.#place;
    const allowed = splitList(kafka?.metadata.annotations?.[ALLOWED_NAMESPACES_ANNOTATION] ?? "");
    if (guest === undefined || guest === namespace || allowed.includes(guest)) return undefined;
    const message = `Namespace ${namespace} has no Kafka ${name} that allows namespace ${guest}. Check the name, and add ${guest} to the Kafka's annotation ${ALLOWED_NAMESPACES_ANNOTATION}.`;
    return stalled("StrimziForbidden", message);
  }

  /**
   * Whoever writes a Kafka resource can name any namespace as watched. The operator's own rights must not follow that
   * into a namespace which has agreed to nothing.
   */
  #strays(watched: string[]): Outcome | undefined {
    const { kafka, namespace, guest } = this.#place;
    const stray = watched.find((it) => it !== namespace && it !== guest);
    if (guest === undefined || stray === undefined) return undefined;
    const message = `Kafka ${kafka} keeps its KafkaUsers or KafkaTopics in namespace ${stray}, where the operator does not use its own rights for namespace ${guest}. Set spec.site, with a kubeconfig that has rights there.`;
    return stalled("StrimziForbidden", message);
  }
}
