import { range } from "../../../common/collections.ts";
import { digest } from "../../../common/json.ts";
import { ACCESS_FILE } from "../../../operator/decide/link/copiers/replicator/stateful-set.ts";
import { type AccessFile, accessFileSchema } from "../../../pod-contract/access-file.ts";
import { Replicator } from "../../../replicator/replicator.ts";
import { ReplicatorMetrics } from "../../../replicator/run/metrics.ts";
import type { ApiServer } from "../../memory-kube/api-server.ts";
import type { Stored } from "../../memory-kube/store.ts";
import type { Process } from "../../virtual-time/scheduler.ts";
import type { Machine } from "./machine.ts";
import type { World } from "./world.ts";

const GRACE_MS = 30_000;
/** From a change of a workload until its pods have started or exited. The application's clients are quicker than this. */
const REACTION_MS = [300, 300, 1000, 2500];

type Workload = Stored & { spec: { replicas: number; template: object } };

export interface Pod {
  name: string;
  set: string;
  ordinal: number;
  /** The StatefulSet's uid and template, which the pod was made from. */
  revision: string;
  process: Process;
  /** What the pod's volume shows. */
  access: AccessFile;
  terminate(): void;
  isTerminating?: boolean;
}

/** A site's controllers and its node. They run real replicators for each StatefulSet, and count a Deployment's pods. */
export class Kubelet {
  readonly pods = new Map<string, Pod>();
  /** Pods that Kubernetes has replaced while they still exist. */
  readonly zombies: Pod[] = [];
  readonly #world: World;
  readonly #site: ApiServer;
  readonly #machine: Machine;
  #isDown = false;
  #isDue = false;

  constructor(world: World, site: ApiServer, machine: Machine) {
    this.#world = world;
    this.#site = site;
    this.#machine = machine;
    site.store.watchers.add(({ plural }) => {
      if (plural === "secrets") site.clock.after(world.secretRefreshMs, () => this.#refreshVolumes());
      this.#reconcileSoon();
    });
  }

  get isDown(): boolean {
    return this.#isDown;
  }

  /** The node loses its power. */
  stop(): void {
    this.#isDown = true;
    for (const pod of this.pods.values()) this.kill(pod);
    this.killZombies();
  }

  start(): void {
    this.#isDown = false;
    this.#reconcileSoon();
  }

  kill(pod: Pod): void {
    pod.process.kill();
    if (this.pods.get(pod.name) === pod) this.pods.delete(pod.name);
    this.#reconcileSoon();
  }

  /** Replaces a pod without ending it, as when its node is cut off from the API server. */
  abandon(pod: Pod): void {
    this.pods.delete(pod.name);
    this.zombies.push(pod);
    this.#reconcileSoon();
  }

  killZombies(): void {
    for (const { process } of this.zombies.splice(0)) process.kill();
  }

  #reconcileSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    this.#site.clock.after(this.#world.random.pick(REACTION_MS), () => {
      this.#isDue = false;
      if (!this.#isDown) this.#reconcile();
    });
  }

  #reconcile(): void {
    const { store } = this.#site;
    const report = (plural: string, workload: Workload, replicas: number): unknown =>
      store.put(plural, workload.metadata.name, { ...workload, status: { replicas, readyReplicas: replicas } });
    for (const deployment of store.list<Workload>("deployments"))
      report("deployments", deployment, deployment.spec.replicas);
    for (const pod of this.pods.values()) {
      const set = store.get<Workload>("statefulsets", pod.set);
      if (!set || pod.ordinal >= set.spec.replicas || pod.revision !== revisionOf(set)) this.#terminate(pod);
    }
    for (const set of store.list<Workload>("statefulsets")) {
      for (const ordinal of range(0, set.spec.replicas)) this.#start(set, ordinal);
      report("statefulsets", set, [...this.pods.values()].filter((pod) => pod.set === set.metadata.name).length);
    }
  }

  #start(set: Workload, ordinal: number): void {
    const name = `${set.metadata.name}-${ordinal}`;
    const access = this.pods.has(name) ? undefined : this.#mounted(set.metadata.name);
    if (!access) return;
    let replicator: Replicator | undefined;
    const process = this.#machine.start(`${name} at ${this.#machine.name}`, async (log) => {
      replicator = new Replicator({
        ordinal,
        readAccess: async () => pod.access,
        log,
        metrics: new ReplicatorMetrics(),
      });
      await replicator.run();
      this.kill(pod);
    });
    const terminate = (): unknown => process.after(0, () => replicator?.stop());
    const pod: Pod = { name, set: set.metadata.name, ordinal, revision: revisionOf(set), process, access, terminate };
    this.pods.set(name, pod);
  }

  #terminate(pod: Pod): void {
    if (pod.isTerminating) return;
    pod.isTerminating = true;
    pod.terminate();
    this.#site.clock.after(GRACE_MS, () => this.pods.get(pod.name) === pod && this.kill(pod));
  }

  #refreshVolumes(): void {
    for (const pod of this.pods.values()) pod.access = this.#mounted(pod.set) ?? pod.access;
  }

  #mounted(secret: string): AccessFile | undefined {
    const data = this.#site.store.get("secrets", secret)?.data?.[ACCESS_FILE];
    return data === undefined ? undefined : accessFileSchema.parse(JSON.parse(atob(data)));
  }
}

const revisionOf = ({ metadata, spec }: Workload): string => digest([metadata.uid, spec.template]);
