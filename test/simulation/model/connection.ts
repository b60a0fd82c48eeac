import type { Entries, Entry } from "../../../brokers/api/journal.ts";
import type { Cluster as ClusterResource } from "../../../crds/schema/cluster.ts";
import { brokerProblem, pinnedIdentity, siteFacts } from "../../../operator/decide/cluster/health.ts";
import { type Action, isSiteAction } from "../../../operator/decide/model/decision.ts";
import { type BrokerFacts, ofCluster, type Side } from "../../../operator/decide/model/side.ts";
import { objectKey, type SiteFacts } from "../../../operator/decide/model/site-objects.ts";
import { type Cluster, listedProgress } from "./cluster.ts";
import type { Install } from "./install.ts";
import { Monitor } from "./monitor.ts";
import type { World } from "./world.ts";

/** The real probe takes no change for a heartbeat after a longer gap between two reads. */
export const MAX_GAP_MS = 8000;
/** In the order in which the real probe reads them. */
const READ_AFTER_CONTROL = ["rights", "progress", "topics"] as const;

const stored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

/** One running operator's two monitors of one cluster. A restart loses all of it. */
export class Connection {
  readonly cluster: Cluster;
  readonly broker: Monitor<BrokerFacts>;
  readonly site: Monitor<SiteFacts>;
  readonly #world: World;
  readonly #install: Install;
  readonly #address: Side["broker"];
  #progress: { entries: Entries; atMs: number } | undefined;
  #siteRead: { key: string; facts: SiteFacts } | undefined;
  #heardAtMs = new Map<string, number>();

  constructor(world: World, install: Install, cluster: Cluster) {
    this.#world = world;
    this.#install = install;
    this.cluster = cluster;
    this.#address = cluster.address();
    const probe = (name: string, answers: () => boolean) => ({
      name: `${install.name} to ${name}`,
      reachable: () => answers() && !install.cutOff.has(name),
      confirms: (action: Action) => install.confirms(action),
      send: (action: Action) => this.#send(action),
      crashes: () => world.strikes("crash between two actions", install.name) && install.crash(),
    });
    this.broker = new Monitor(world, {
      ...probe(`broker ${cluster.name}`, () => cluster.answers),
      read: () => this.#hearing(cluster.observeBroker(install.readRequests)),
      tear: (early) => this.#tear(early),
    });
    this.site = new Monitor(world, {
      ...probe(`site ${cluster.name}`, () => cluster.up),
      read: () => this.#readSite(),
    });
  }

  get reachesBroker(): boolean {
    return this.cluster.answers && !this.#install.cutOff.has(`broker ${this.cluster.name}`);
  }

  side(resource: ClusterResource): Side {
    const { name } = this.cluster;
    const { nowMs } = this.#world;
    const problem = brokerProblem(this.broker.last, pinnedIdentity(resource), nowMs);
    const facts = problem ? undefined : this.broker.last?.facts;
    return {
      name,
      facts,
      problem: problem && ofCluster(name, problem),
      acceptReplaced: resource.spec.acceptReplaced,
      site: siteFacts(name, this.site.last, nowMs),
      broker: this.#address,
    };
  }

  submit(actions: Action[]): void {
    const own = actions.filter(({ on }) => on === this.cluster.name);
    this.site.waiting = own.filter(isSiteAction);
    this.broker.waiting = own.filter((action) => !isSiteAction(action));
  }

  /** A site seldom changes, and copying it is costly. */
  #readSite(): SiteFacts {
    const { readRequests } = this.#install;
    const key = `${this.cluster.siteVersion}/${readRequests.map(({ objects }) => objects?.length)}`;
    if (this.#siteRead?.key !== key) this.#siteRead = { key, facts: this.cluster.observeSite(readRequests) };
    return this.#siteRead.facts;
  }

  #tear(early: BrokerFacts): BrokerFacts {
    const late = this.cluster.observeBroker(this.#install.readRequests);
    const parts = READ_AFTER_CONTROL.slice(this.#world.random.below(READ_AFTER_CONTROL.length));
    const torn = { ...early, patterns: late.patterns, ...Object.fromEntries(parts.map((it) => [it, late[it]])) };
    return parts.includes("progress") ? this.#hearing(torn) : torn;
  }

  #hearing(facts: BrokerFacts): BrokerFacts {
    const { nowMs } = this.#world;
    const before = this.#progress;
    facts.progress = listedProgress(facts.progress, facts.control, before?.entries);
    if (before && nowMs - before.atMs < MAX_GAP_MS) {
      for (const [key, { version }] of facts.progress) {
        if (version !== before.entries.get(key)?.version) this.#heardAtMs = new Map(this.#heardAtMs).set(key, nowMs);
      }
    }
    this.#progress = { entries: facts.progress, atMs: nowMs };
    return Object.assign(facts, { heardAtMs: this.#heardAtMs });
  }

  #send(action: Action): () => void {
    const [world, on] = [this.#world, this.cluster];
    const before = action.do === "journal" ? (on.control.get(action.key)?.version ?? 0) : 0;
    if (action.do === "journal" && before !== (action.ifVersion ?? before)) return () => {};
    if (action.do === "scale") {
      // As the real probe: the workload is unknown until it is read again.
      this.site.last?.facts?.objects.delete(objectKey(action.workload));
      this.#siteRead = undefined;
    }
    const version = Math.max(before + 1, world.nowMs);
    return () => {
      if (action.do === "journal") this.#journal({ key: action.key, version, value: stored(action.value) });
      else on.perform(action, version);
      if (isSiteAction(action)) on.siteVersion++;
      world.tell({ is: "acted", install: this.#install, on, action });
    };
  }

  #journal(entry: Entry): void {
    const [world, on] = [this.#world, this.cluster];
    if (world.strikes("journal entry readable late", `${entry.key} on ${on.name}`)) on.unreadable.push(entry);
    else world.publish(on, entry);
  }
}
