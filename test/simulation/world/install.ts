import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { KubeConfig } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { ANYWHERE } from "../../../brokers/net/allowlist.ts";
import { range } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import type { Cluster } from "../../../crds/schema/cluster.ts";
import type { Condition, Resource } from "../../../crds/schema/common.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { KubeClient } from "../../../kube/client.ts";
import { Election } from "../../../operator/runtime/lease.ts";
import { Operator } from "../../../operator/runtime/operator.ts";
import { ApiServer } from "../../memory-kube/api-server.ts";
import type { Process } from "../../virtual-time/scheduler.ts";
import { type App, NAMESPACE } from "./apps.ts";
import { Machine } from "./machine.ts";
import type { Region } from "./region.ts";
import type { World } from "./world.ts";

export const REMOTE = "a-b";
const RESTART_MS = [200, 1000, 10_000];

export function conditionOf(resource: Resource | undefined, type = "Ready"): Condition | undefined {
  return resource?.status?.conditions?.find((it) => it.type === type);
}

/** One install of the operator, in a Kubernetes cluster and a region of its own. */
export class Install {
  readonly name: string;
  readonly home: ApiServer;
  readonly machine: Machine;
  /** The process of each replica. */
  readonly replicas: Process[] = [];
  readonly #world: World;

  constructor(world: World, name: string) {
    this.#world = world;
    this.name = name;
    this.home = new ApiServer(name, NAMESPACE, world.scheduler.spawn(`${name}'s API server`), world.random);
    this.machine = new Machine(
      world,
      name,
      world.regions.map(({ broker }) => broker),
    );
    this.machine.pathTo(this.home).latencyMs = 1;
    this.home.store.watchers.add((change) => world.tell({ is: "resourceChanged", install: this, change }));
  }

  get remote(): Remote {
    return this.#get("remotes", REMOTE);
  }

  /** Whether it is in charge by its own account, and has a leader that runs and reaches its API server. */
  get isAtWork(): boolean {
    const isInCharge = this.remote.status?.owner?.install === this.name;
    return isInCharge && this.leader?.isRunning === true && !this.machine.pathTo(this.home).isBlackHole;
  }

  get leader(): Process | undefined {
    const lease = this.home.store.get<{ spec: { holderIdentity: string } }>("leases", "understudy");
    return this.replicas.find(({ name }) => name === lease?.spec.holderIdentity);
  }

  cluster({ name }: Region): Cluster {
    return this.#get("clusters", name);
  }

  plan({ name }: App): Plan {
    return this.#get("failoverplans", name);
  }

  /** By this install's own account. */
  serving(app: App): Region {
    return this.#world.named(this.plan(app).status?.active);
  }

  link(name: string): Link {
    return this.#get("replicationlinks", name);
  }

  links(app: App): Link[] {
    return Object.keys(app.links).map((name) => this.link(name));
  }

  reaches({ broker, site }: Region): boolean {
    return !broker.pathFrom(this.machine).isBlackHole && !this.machine.pathTo(site).isBlackHole;
  }

  start(replicas: number): void {
    for (const index of range(0, replicas)) this.#startReplica(index);
  }

  /** Ends a replica's process, which Kubernetes then starts again. */
  kill(process: Process): void {
    const { main, random } = this.#world;
    const index = this.replicas.indexOf(process);
    process.kill();
    main.after(random.pick(RESTART_MS), () => this.replicas[index] === process && this.#startReplica(index));
  }

  #get<T>(plural: string, name: string): T {
    return required(this.home.store.get<T>(plural, name), `${plural}/${name} at ${this.name}`);
  }

  #startReplica(index: number): void {
    const identity = `${this.name}-${index}`;
    this.replicas[index] = this.machine.start(identity, async (log, process) => {
      await this.#lead(identity, log);
      this.kill(process);
    });
  }

  /** What `runOperator` does, without its listener and its metrics. Returns when the lease is lost. */
  async #lead(identity: string, log: Logger): Promise<void> {
    const home = new KubeConfig();
    home.loadFromClusterAndUser({ name: this.name, server: this.home.url, skipTLSVerify: false }, { name: "operator" });
    const election = new Election(new KubeClient(home, 4000), log, { namespace: NAMESPACE, identity });
    const operator = new Operator({
      home,
      client: new KubeClient(home),
      log,
      namespaces: [],
      allowlist: ANYWHERE,
      podIdentityNamespaces: [],
      pods: { image: "understudy", imagePullSecrets: [] },
      install: { id: this.name },
      leading: () => election.leading(),
    });
    const { signal: never } = new AbortController();
    setMaxListeners(0, never);
    void operator.watch(never);
    while (!operator.synced()) await sleep(50);
    await election.acquire(never);
    operator.start();
    await election.hold(never).catch((error: Error) => log.warn(error.message));
  }
}
