import type { KubeConfig } from "@kubernetes/client-node";
import type { Allowlist, Login } from "../../brokers/api/broker.ts";
import { hasCode } from "../../brokers/api/errors.ts";
import { connect } from "../../brokers/drivers.ts";
import { answersAs } from "../../brokers/net/certificate.ts";
import { digest } from "../../common/json.ts";
import type { Known } from "../../common/known.ts";
import { messageOf } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { KubeClient } from "../../kube/client.ts";
import { siteKubeconfig } from "../../kube/kubeconfig.ts";
import type { Secret } from "../../kube/secrets.ts";
import { type BrokerAccess, brokerAccess, type SecretLookup, siteAccess } from "../decide/cluster/access.ts";
import { brokerProblem, pinnedIdentity, siteFacts } from "../decide/cluster/health.ts";
import type { Outcome } from "../decide/model/conditions.ts";
import { type Action, type BrokerAction, isSiteAction, type SiteAction } from "../decide/model/decision.ts";
import type { OwnershipTerm } from "../decide/model/owner-record.ts";
import { type BrokerFacts, isArchive, loginKey, ofCluster, type Side } from "../decide/model/side.ts";
import type { SiteFacts } from "../decide/model/site-objects.ts";
import { NameTrials } from "./broker/name-trials.ts";
import { BrokerProbe } from "./broker/probe.ts";
import { Monitor, type MonitorContext, type Submission } from "./monitor.ts";
import { SiteProbe } from "./site/probe.ts";

const SITE_TIMEOUT_MS = 5000;

export interface ConnectionsContext extends MonitorContext {
  allowlist: Allowlist;
  /** Those whose Clusters may be reached with the operator's own cloud identity. */
  podIdentityNamespaces: string[];
  home: KubeConfig;
}

type BrokerMonitor = Monitor<BrokerFacts, BrokerAction & Action>;
type SiteMonitor = Monitor<SiteFacts, SiteAction & Action>;

/** The monitors of one Cluster's broker and site, replaced when its spec or Secrets change. */
export class Connections {
  readonly #context: ConnectionsContext;
  #cluster: Cluster;
  #access: BrokerAccess = {};
  /** Those that the monitors were made from. Every decision asks for an update, and parsing them is slow. */
  #secrets: [string, Secret | undefined][] | undefined;
  #broker: { inputs: string; probe: BrokerProbe; monitor: BrokerMonitor } | undefined;
  #site: { inputs: string; monitor: Known<SiteMonitor>; error?: unknown } | undefined;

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
    // The Secrets of a manifest that is being deleted may go first. Cleaning up needs what they held.
    const deleting = cluster.metadata.deletionTimestamp !== undefined;
    if (!(deleting && access.problem && this.#broker)) this.#updateBroker(access);
    if (!(deleting && kubeconfig.unknown && this.#site)) this.#updateSite(kubeconfig);
  }

  /** The last observation, whether or not it may be acted on. */
  brokerState(nowMs: number, owner?: string): { facts: BrokerFacts | undefined; problem: Outcome | undefined } {
    const last = this.#broker?.monitor.seenBy(owner);
    return {
      facts: last?.facts,
      problem: this.#access.problem ?? brokerProblem(last, pinnedIdentity(this.#cluster), nowMs),
    };
  }

  side(nowMs: number, owner: string): Side {
    const { name } = this.#cluster.metadata;
    const { facts, problem } = this.brokerState(nowMs, owner);
    const { unknown, value } = this.#site?.monitor ?? {};
    const site: Side["site"] = unknown === undefined ? siteFacts(name, value?.seenBy(owner), nowMs) : { unknown };
    const refused = hasCode(this.#site?.error ?? value?.last?.error, "destinationRefused");
    return {
      name,
      ...(problem ? { problem: ofCluster(name, problem) } : { facts }),
      acceptReplaced: this.#cluster.spec.acceptReplaced?.trim(),
      site,
      siteRefusal: refused ? site.unknown : undefined,
      broker: this.#access.broker,
    };
  }

  get isArchive(): boolean {
    return isArchive(this.#access);
  }

  get login(): Login | undefined {
    return this.#access.login;
  }

  isAdministrator(login: Login): boolean {
    return this.#access.login !== undefined && loginKey(this.#access.login) === loginKey(login);
  }

  /** Reads the journal afresh, and throws if another install has taken over. */
  async confirm(tenure: OwnershipTerm): Promise<void> {
    await this.#broker?.probe.confirm(tenure);
  }

  /** Returns why one of the actions failed when it was last tried. */
  submit(owner: string, submission: Submission<Action>): string | undefined {
    const { actions } = submission;
    // It changes nothing that is read, and a change of interest has everything read again.
    const readRequest = { ...submission.readRequest, presumedLost: undefined };
    const atSite = actions.filter(isSiteAction);
    const atBroker = actions.filter((action): action is BrokerAction & Action => !isSiteAction(action));
    const [broker, site] = [this.#broker?.monitor, this.#site?.monitor.value];
    broker?.submit(owner, { ...submission, readRequest, actions: atBroker });
    const ofSite = {
      ...readRequest,
      topics: undefined,
      logins: undefined,
      peers: undefined,
      readers: undefined,
      audited: undefined,
    };
    site?.submit(owner, { ...submission, readRequest: ofSite, actions: atSite });
    return broker?.failureOf(atBroker) ?? site?.failureOf(atSite);
  }

  isBehindFor(owner: string): boolean {
    return [this.#broker?.monitor, this.#site?.monitor.value].some((monitor) => monitor?.isBehindFor(owner));
  }

  withdraw(owner: string): void {
    this.#broker?.monitor.withdraw(owner);
    this.#site?.monitor.value?.withdraw(owner);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#broker?.monitor.stop(), this.#site?.monitor.value?.stop()]);
  }

  #updateBroker(access: BrokerAccess): void {
    this.#access = access;
    const connection = access.broker && access.login && { ...access.broker.connection, login: access.login };
    const inputs = digest(connection ?? null);
    if (inputs === this.#broker?.inputs) return;
    void this.#broker?.monitor.stop();
    // The alias's Service points at the first endpoint.
    const first = access.broker?.addresses.endpoints[0];
    const names =
      connection && first && !connection.tls.disabled
        ? new NameTrials((name) => answersAs(connection, first, name))
        : undefined;
    const probe =
      connection && new BrokerProbe(this.#cluster.metadata.name, connect(connection), names, this.#context.log);
    this.#broker = probe && {
      inputs,
      probe,
      monitor: new Monitor<BrokerFacts, BrokerAction & Action>(probe, this.#context),
    };
  }

  #updateSite(kubeconfig: Known<string | undefined>): void {
    const { spec, metadata } = this.#cluster;
    const inputs = digest([kubeconfig, spec.site?.namespace]);
    if (inputs === this.#site?.inputs) return;
    void this.#site?.monitor.value?.stop();
    try {
      if (kubeconfig.unknown !== undefined) throw new Error(kubeconfig.unknown);
      const site =
        kubeconfig.value === undefined ? undefined : siteKubeconfig(kubeconfig.value, this.#context.allowlist);
      const client = new KubeClient(site?.config ?? this.#context.home, SITE_TIMEOUT_MS, {
        guarded: site !== undefined,
      });
      // The operator's own rights serve a resource in its own namespace only, whatever the CRD let through.
      const elsewhere = site && (spec.site?.namespace ?? site.namespace);
      const probe = new SiteProbe(client, elsewhere ?? metadata.namespace);
      this.#site = { inputs, monitor: { value: new Monitor<SiteFacts, SiteAction & Action>(probe, this.#context) } };
    } catch (error) {
      this.#site = {
        inputs,
        error,
        monitor: { unknown: `The site of ${metadata.name} cannot be used. ${messageOf(error)}` },
      };
    }
  }
}
