import type { KubeConfig } from "@kubernetes/client-node";
import type { Allowlist, Login } from "../../brokers/api/model/connection.ts";
import { hasCode } from "../../brokers/api/model/errors.ts";
import { connect } from "../../brokers/drivers.ts";
import { answersAs } from "../../brokers/net/certificate.ts";
import { digest } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { messageOf } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { KubeClient } from "../../kube/client.ts";
import { siteKubeconfig } from "../../kube/kubeconfig.ts";
import { type LoginLifetime, loginLifetime } from "../../kube/login-lifetime.ts";
import type { Secret } from "../../kube/secrets.ts";
import { type BrokerAccess, brokerAccess, type SecretLookup, siteAccess } from "../decide/cluster/access.ts";
import { brokerProblem, pinnedIdentity, siteFacts, strimziFacts } from "../decide/cluster/health.ts";
import { readLogin } from "../decide/cluster/login.ts";
import { adaptAction, adaptFacts, loginsToTry, strimziSide } from "../decide/cluster/strimzi/adapter.ts";
import type { StrimziInput } from "../decide/cluster/strimzi/discover.ts";
import { foundSecretName } from "../decide/cluster/strimzi/found.ts";
import type { StrimziFacts } from "../decide/cluster/strimzi/manifests.ts";
import type { LoginRead } from "../decide/credentials/logins.ts";
import { type Outcome, waiting } from "../decide/model/conditions.ts";
import { type Action, type BrokerAction, isSiteAction, type SiteAction } from "../decide/model/decision.ts";
import type { OwnershipTerm } from "../decide/model/owner-record.ts";
import { type BrokerFacts, hasTrustedJournal, loginKey, ofCluster, type Side } from "../decide/model/side.ts";
import type { SiteFacts } from "../decide/model/site-objects.ts";
import { isStrimziAction, type StrimziAction } from "../decide/model/strimzi.ts";
import { NameTrials } from "./broker/name-trials.ts";
import { BrokerProbe } from "./broker/probe.ts";
import { brokerChanges, siteChanges } from "./monitor/changes.ts";
import { Monitor, type MonitorContext } from "./monitor/monitor.ts";
import type { Submission } from "./monitor/probe.ts";
import { brokerTraffic, bucketTraffic } from "./monitor/traffic.ts";
import { SiteProbe } from "./site/probe.ts";
import { StrimziProbe } from "./site/strimzi.ts";

/** Longer than a call that was lost in an outage takes to time out and be made again. */
const AWAIT_JOURNAL_MS = 15_000;
const SITE_TIMEOUT_MS = 5000;

export interface ConnectionsContext extends MonitorContext {
  allowlist: Allowlist;
  /** The namespaces whose Clusters may be reached with the operator's own cloud identity. */
  podIdentityNamespaces: string[];
  home: KubeConfig;
}

type BrokerMonitor = Monitor<BrokerFacts, BrokerAction & Action>;
type SiteMonitor = Monitor<SiteFacts, SiteAction & Action>;
type StrimziMonitor = Monitor<StrimziFacts, StrimziAction & Action>;

/** The monitors of one Cluster's broker and site, replaced when its spec or Secrets change. */
export class Connections {
  readonly #context: ConnectionsContext;
  #cluster: Cluster;
  #access: BrokerAccess = {};
  /**
   * The Secrets that the monitors were made from. Every decision calls `update`, and parsing them again would be slow.
   */
  #secrets: [string, Secret | undefined][] | undefined;
  #broker: { inputs: string; probe: BrokerProbe; monitor: BrokerMonitor } | undefined;
  #site: { inputs: string; monitor: Known<SiteMonitor>; login?: LoginLifetime; error?: unknown } | undefined;
  /** Apart from the site's monitor, so that a long list of KafkaTopics never delays the scaling of a workload. */
  #strimzi: StrimziMonitor | undefined;
  #awaitsJournalUntilMs: number | undefined;

  constructor(cluster: Cluster, context: ConnectionsContext) {
    this.#cluster = cluster;
    this.#context = context;
  }

  update(cluster: Cluster, lookUp: SecretLookup): void {
    const { spec, metadata } = this.#cluster;
    this.#cluster = cluster;
    const sameCluster = cluster.spec === spec && cluster.metadata === metadata;
    if (sameCluster && this.#secrets?.every(([name, secret]) => lookUp(name) === secret)) return;
    const used: [string, Secret | undefined][] = [];
    const secrets: SecretLookup = (name) => {
      used.push([name, lookUp(name)]);
      return lookUp(name);
    };
    this.#secrets = used;
    const access = brokerAccess(cluster, secrets, this.#context.allowlist, this.#context.podIdentityNamespaces);
    const kubeconfig = siteAccess(cluster, secrets);
    // When a whole manifest is deleted its Secrets may go first, so a deleted Cluster keeps its connections for
    // cleaning up.
    const deleting = cluster.metadata.deletionTimestamp !== undefined;
    if (!(deleting && access.problem && this.#broker)) this.#updateBroker(access);
    if (!(deleting && kubeconfig.unknown && this.#site)) this.#updateSite(kubeconfig);
  }

  /** The broker's last observation, with the reason if it may not be acted on. */
  brokerState(nowMs: number): { facts: BrokerFacts | undefined; problem: Outcome | undefined } {
    const last = this.#broker?.monitor.last;
    const { found, problem } = this.#access;
    const strimzi = this.#strimziSide(nowMs);
    const adminUser = this.#cluster.spec.strimzi?.adminUser;
    return {
      facts: last?.facts && found && strimzi ? adaptFacts(last.facts, found, strimzi) : last?.facts,
      problem: problem ?? brokerProblem(last, pinnedIdentity(this.#cluster), nowMs, adminUser),
    };
  }

  /** This Cluster as decisions see it. */
  side(nowMs: number): Side {
    const { name } = this.#cluster.metadata;
    const { facts, problem } = this.brokerState(nowMs);
    const { unknown, value } = this.#site?.monitor ?? {};
    const site: Side["site"] = unknown === undefined ? siteFacts(name, value?.last, nowMs) : { unknown };
    const refused = hasCode(this.#site?.error ?? value?.last?.error, "destinationRefused");
    const answeredAtMs = this.#broker?.monitor.answeredAtMs ?? nowMs;
    return {
      name,
      facts: problem ? undefined : facts,
      problem: problem && ofCluster(name, problem),
      silentMs: nowMs - answeredAtMs,
      acceptReplaced: this.#cluster.spec.acceptReplaced?.trim(),
      site,
      siteRefusal: refused ? site.unknown : undefined,
      strimzi: this.#strimziSide(nowMs),
      broker: this.#access.broker,
    };
  }

  /** Undefined unless the Cluster has `spec.strimzi`. */
  strimziInput(nowMs: number, secrets: SecretLookup): StrimziInput | undefined {
    const { strimzi, adminSecretRef } = this.#cluster.spec;
    if (!strimzi) return undefined;
    const saved = secrets(foundSecretName(this.#cluster));
    return { facts: this.#strimziFacts(nowMs), saved, adminSecret: adminSecretRef && secrets(adminSecretRef.name) };
  }

  get hasTrustedJournal(): boolean {
    return hasTrustedJournal(this.#access);
  }

  get siteLogin(): LoginLifetime | undefined {
    return this.#site?.login;
  }

  get login(): Login | undefined {
    return this.#access.login;
  }

  /** Reads another login for this broker from a Secret. Undefined if the Cluster's spec is unusable. */
  readLogin(name: string, secret: Secret | undefined): LoginRead | undefined {
    const { broker } = this.#access;
    const { allowlist, podIdentityNamespaces } = this.#context;
    const mayUsePodIdentity = podIdentityNamespaces.includes(this.#cluster.metadata.namespace);
    return broker && readLogin(name, secret, broker, allowlist, mayUsePodIdentity);
  }

  isAdministrator(login: Login): boolean {
    return this.#access.login !== undefined && loginKey(this.#access.login) === loginKey(login);
  }

  /** Reads the journal afresh, and throws if another install has taken over. */
  async confirm(ownershipTerm: OwnershipTerm): Promise<void> {
    await this.#broker?.probe.confirm(ownershipTerm);
  }

  /**
   * Splits a submission between the broker's monitor and the site's. Returns why an action failed when it was last
   * tried.
   */
  submit(resourceKey: string, submission: Submission<Action>): string | undefined {
    const side = this.side(this.#context.clock.monotonicMs());
    const actions = submission.actions.flatMap((action) => adaptAction(side, action));
    const logins = loginsToTry(side, submission.readRequest.logins);
    // `presumedLost` is dropped because it changes nothing that is read, and any change of a read request causes a new
    // read.
    const { kafkaUsers, ...readRequest } = { ...submission.readRequest, logins, presumedLost: undefined };
    const mayActAtSite = !this.#awaitsJournal(side);
    const atSite = mayActAtSite ? actions.filter(isSiteAction) : [];
    const atStrimzi = mayActAtSite ? actions.filter(isStrimziAction) : [];
    const atBroker = actions.filter((it): it is BrokerAction & Action => !isSiteAction(it) && !isStrimziAction(it));
    const broker = this.#broker?.monitor;
    const site = this.#site?.monitor.value;
    const ofBroker = { ...readRequest, objects: undefined, lookups: undefined };
    broker?.submit(resourceKey, { ...submission, readRequest: ofBroker, actions: atBroker });
    const ofSite = {
      ...readRequest,
      topics: undefined,
      logins: undefined,
      peers: undefined,
      readers: undefined,
      audited: undefined,
      hostNames: undefined,
      deletedLinks: undefined,
    };
    site?.submit(resourceKey, { ...submission, readRequest: ofSite, actions: atSite });
    const ofStrimzi = { clusters: readRequest.clusters, urgent: readRequest.urgent, kafkaUsers };
    this.#strimzi?.submit(resourceKey, { ...submission, readRequest: ofStrimzi, actions: atStrimzi });
    return broker?.failureOf(atBroker) ?? site?.failureOf(atSite) ?? this.#strimzi?.failureOf(atStrimzi);
  }

  /**
   * Whether the site has just returned, and its broker has not. Another install may have taken over there meanwhile, and
   * only the broker's journal would say so. A site can also outlive its broker, so the wait is short, and is made once
   * in each outage of the broker.
   */
  #awaitsJournal({ facts }: Side): boolean {
    const nowMs = this.#context.clock.monotonicMs();
    const returnedAtMs = this.#site?.monitor.value?.returnedAtMs ?? Number.NEGATIVE_INFINITY;
    if (facts || !this.hasTrustedJournal) this.#awaitsJournalUntilMs = undefined;
    else if (nowMs - returnedAtMs < AWAIT_JOURNAL_MS) this.#awaitsJournalUntilMs ??= returnedAtMs + AWAIT_JOURNAL_MS;
    return nowMs < (this.#awaitsJournalUntilMs ?? nowMs);
  }

  /**
   * Only the broker counts, because a site that is slow to answer must not delay a fence or a promotion. Nor does a
   * broker whose facts no decision is shown, such as one that answers too slowly: a takeover must not wait for it.
   */
  isBehindFor(resourceKey: string): boolean {
    if (!this.#broker?.monitor.isBehindFor(resourceKey)) return false;
    return !this.brokerState(this.#context.clock.monotonicMs()).problem;
  }

  isUnchangedFor(resourceKey: string): boolean {
    const monitors = [this.#broker?.monitor, this.#site?.monitor.value, this.#strimzi];
    return monitors.every((monitor) => monitor?.isUnchangedFor(resourceKey) ?? true);
  }

  withdraw(resourceKey: string): void {
    this.#broker?.monitor.withdraw(resourceKey);
    this.#site?.monitor.value?.withdraw(resourceKey);
    this.#strimzi?.withdraw(resourceKey);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#broker?.monitor.stop(), this.#site?.monitor.value?.stop(), this.#strimzi?.stop()]);
  }

  #strimziFacts(nowMs: number): StrimziFacts {
    const unusable = this.#site?.monitor.unknown;
    if (unusable !== undefined) return { problem: waiting("SiteUnreachable", unusable) };
    return strimziFacts(this.#cluster.metadata.name, this.#strimzi?.last, nowMs);
  }

  #strimziSide(nowMs: number): Side["strimzi"] {
    const { found } = this.#access;
    return found && strimziSide(found, this.#strimziFacts(nowMs));
  }

  #updateBroker(access: BrokerAccess): void {
    this.#access = access;
    const { broker, login } = access;
    const connection = broker && login && { ...broker.connection, login };
    const inputs = digest(connection ?? null);
    if (inputs === this.#broker?.inputs) return;
    void this.#broker?.monitor.stop();
    this.#broker = undefined;
    if (!connection) return;
    // An alias's Service points at the first endpoint, so that is where its host names are tried.
    const [first] = broker.addresses.endpoints;
    const hasCertificate = first && !connection.tls.disabled;
    const { log, clock } = this.#context;
    const names = hasCertificate ? new NameTrials((name) => answersAs(connection, first, name), clock) : undefined;
    const probe = new BrokerProbe(this.#cluster.metadata.name, connect(connection), names, log, clock);
    const traffic = broker.traits.isRestorable ? bucketTraffic : brokerTraffic;
    this.#broker = {
      inputs,
      probe,
      monitor: new Monitor<BrokerFacts, BrokerAction & Action>(probe, this.#context, brokerChanges, traffic),
    };
  }

  #updateSite(kubeconfig: Known<string | undefined>): void {
    const { spec, metadata } = this.#cluster;
    const inputs = digest([kubeconfig, spec.site?.namespace, spec.strimzi]);
    if (inputs === this.#site?.inputs) return;
    void this.#strimzi?.stop();
    this.#strimzi = undefined;
    void this.#site?.monitor.value?.stop();
    try {
      if (kubeconfig.unknown !== undefined) throw new Error(kubeconfig.unknown);
      const site =
        kubeconfig.value === undefined ? undefined : siteKubeconfig(kubeconfig.value, this.#context.allowlist);
      const newClient = (): KubeClient =>
        new KubeClient(site?.config ?? this.#context.home, SITE_TIMEOUT_MS, { guarded: site !== undefined });
      // In its own Kubernetes cluster the operator acts only in the resource's namespace, whatever the spec says.
      // Otherwise a tenant could use the operator's rights in another tenant's namespace.
      const elsewhere = site && (spec.site?.namespace ?? site.namespace);
      const probe = new SiteProbe(newClient(), elsewhere ?? metadata.namespace, this.#context.clock);
      if (spec.strimzi) {
        const namespace = spec.strimzi.namespace ?? elsewhere ?? metadata.namespace;
        const place = { ...spec.strimzi, namespace, guest: site ? undefined : metadata.namespace };
        this.#strimzi = new Monitor<StrimziFacts, StrimziAction & Action>(
          new StrimziProbe(newClient(), place, this.#context.clock),
          this.#context,
        );
      }
      const monitor = { value: new Monitor<SiteFacts, SiteAction & Action>(probe, this.#context, siteChanges) };
      this.#site = { inputs, monitor, login: site && loginLifetime(site.config.getCurrentUser()) };
    } catch (error) {
      this.#site = {
        inputs,
        error,
        monitor: { unknown: `The site of ${metadata.name} cannot be used. ${messageOf(error)}` },
      };
    }
  }
}
