import { getOrCreate } from "../../common/collections.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { keyOf } from "../../kube/paths.ts";
import type { SecretLookup } from "../decide/cluster/access.ts";
import type { Action } from "../decide/model/decision.ts";
import type { OwnershipTerm } from "../decide/model/owner-record.ts";
import { Connections, type ConnectionsContext } from "./connections.ts";
import type { Submission } from "./monitor/probe.ts";

/**
 * The connections to every Cluster. A decision's input is read from here, and the decision's actions and read request
 * are handed back here, to be passed to the monitors of the clusters that they concern.
 */
export class ConnectionPool {
  readonly #context: ConnectionsContext;
  /** By the Cluster's `namespace/name`. */
  readonly #connections = new Map<string, Connections>();
  /** By resource key, the names of the Clusters in the resource's last read request. */
  readonly #requested = new Map<string, string[]>();

  constructor(context: ConnectionsContext) {
    this.#context = context;
  }

  /** Starts a Cluster's monitors, or replaces them if its spec or Secrets have changed. */
  connect(cluster: Cluster, secrets: SecretLookup): Connections {
    const connections = getOrCreate(this.#connections, keyOf(cluster), () => new Connections(cluster, this.#context));
    connections.update(cluster, secrets);
    return connections;
  }

  get(namespace: string, cluster: string): Connections | undefined {
    return this.#connections.get(`${namespace}/${cluster}`);
  }

  /** Hands a decision to the monitors. Returns why one of its actions failed when it was last tried. */
  submit(resourceKey: string, namespace: string, submission: Submission<Action>): string | undefined {
    const { clusters, ownershipTerm, presumedLost } = submission.readRequest;
    for (const name of this.#requested.get(resourceKey) ?? [])
      if (!clusters.includes(name)) this.get(namespace, name)?.withdraw(resourceKey);
    if (clusters.length > 0) this.#requested.set(resourceKey, clusters);
    else this.#requested.delete(resourceKey);

    // An action on one side rests on what was read from both, so none is passed on while either reading is stale.
    // A resource that has actions is active, so both sides read it next and it is then decided again.
    const isStale = clusters.some(
      (name) => name !== presumedLost && this.get(namespace, name)?.isBehindFor(resourceKey),
    );
    // A write of the owner record rests only on the control journals, which every observation reads. So a takeover does
    // not wait for a region that is slow to answer.
    const passed = submission.actions.filter(
      (it) => !isStale || (it.do === "journal" && it.key === ownershipTerm?.key),
    );
    const failures = clusters.map((name) => {
      const actions = passed.filter(({ on }) => on === name);
      const confirm = ownershipTerm && (() => this.#confirm(ownershipTerm, namespace, [name, ...clusters]));
      return this.get(namespace, name)?.submit(resourceKey, { ...submission, actions, confirm });
    });
    return failures.findLast(Boolean);
  }

  /** Stops the monitors of a Cluster that has been deleted. */
  forget(cluster: Cluster): void {
    void this.#connections.get(keyOf(cluster))?.stop();
    this.#connections.delete(keyOf(cluster));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#connections.values()].map((connections) => connections.stop()));
  }

  /**
   * Throws unless a journal shows that this install is still in charge. A site can outlive its broker, so the journal
   * that is asked is that of the first of `clusters` whose broker answers.
   */
  async #confirm(ownershipTerm: OwnershipTerm, namespace: string, clusters: string[]): Promise<void> {
    const journalSide = clusters
      .map((name) => this.get(namespace, name))
      .find((it) => it?.hasTrustedJournal && !it.brokerState(this.#context.clock.monotonicMs()).problem);
    if (!journalSide) throw new Error("Neither journal can be read, so another install may have taken over.");
    await journalSide.confirm(ownershipTerm);
  }
}
