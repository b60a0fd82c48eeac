import type { KubeConfig } from "@kubernetes/client-node";
import type { Logger } from "pino";
import type { Allowlist } from "../../brokers/api/broker.ts";
import { sameJson } from "../../common/json.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { ObjectMeta, Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf } from "../../kube/paths.ts";
import type { Secret } from "../../kube/secrets.ts";
import { decideCluster } from "../decide/cluster/decide.ts";
import { decideLink } from "../decide/link/decide.ts";
import type { PodSettings } from "../decide/link/input.ts";
import type { Install } from "../decide/model/ownership.ts";
import { decidePlan } from "../decide/plan/decide.ts";
import { priorityOf } from "../decide/plan/priority.ts";
import { decideRemote } from "../decide/remote/decide.ts";
import { ConcurrencyLimiter } from "./concurrency-limiter.ts";
import { Controller, type ControllerContext, type ControllerOptions } from "./controller.ts";
import { EventRecorder } from "./events.ts";
import { Informer } from "./informer.ts";
import { type Caches, InputBuilder } from "./inputs.ts";

export interface OperatorOptions {
  home: KubeConfig;
  client: KubeClient;
  log: Logger;
  namespaces: string[];
  allowlist: Allowlist;
  podIdentityNamespaces: string[];
  pods: PodSettings;
  install: Install;
  leading(): boolean;
}

/** Wires the watches, the four controllers and the monitors together. */
export class Operator {
  readonly caches: Caches;
  readonly #options: OperatorOptions;
  readonly #world: InputBuilder;
  readonly #stores: Pick<Informer<Resource>, "run" | "synced">[] = [];
  readonly #controllers = new Map<
    string,
    Pick<Controller<Resource>, "enqueue" | "nudge" | "nudgeAll" | "size" | "stop">
  >();
  #started = false;

  constructor(options: OperatorOptions) {
    this.#options = options;
    const world = (): InputBuilder => this.#world;
    const onObserved = (owner: string, prompt: boolean): void => {
      const [kind = "", ...key] = owner.split("/");
      this.#controllers.get(kind)?.[prompt ? "enqueue" : "nudge"](key.join("/"));
    };
    const admission = new ConcurrencyLimiter((owner) => onObserved(owner, true));
    const context = { ...options, admission, world, events: new EventRecorder(options.client, options.log) };
    this.caches = {
      clusters: this.#control<Cluster>(
        context,
        "Cluster",
        ["identity"],
        (it, at) => decideCluster(world().cluster(it, at)),
        { onGone: (gone) => world().forget(gone) },
      ),
      remotes: this.#control<Remote>(
        context,
        "Remote",
        ["directions", "owner"],
        (it, at) => decideRemote(world().remote(it, at)),
        { workload: () => this.#controllers.get("ReplicationLink")?.size ?? 0 },
      ),
      links: this.#control<Link>(
        context,
        "ReplicationLink",
        ["direction", "clusters", "state", "blocked", "drills", "rebuilds"],
        (it, at) => decideLink(world().link(it, at)),
        { priorityOf: () => "upkeep" },
      ),
      plans: this.#control<Plan>(
        context,
        "FailoverPlan",
        ["active", "epoch", "clusters", "links", "move", "owed", "request", "history", "risks", "wouldChange"],
        (it, at) => decidePlan(world().plan(it, at)),
        {
          needs: (it) => linkNamesOf(it).map((name) => `ReplicationLink/${it.metadata.namespace}/${name}`),
          priorityOf,
        },
      ),
      secrets: this.#watch<Secret>("Secret", ({ resourceVersion }) => resourceVersion, "type!=helm.sh/release.v1"),
    };
    this.#world = new InputBuilder(this.caches, { ...options, onObserved }, options.pods, options.install);
  }

  /** Fills the caches. A replica that does not lead does no more than this. */
  async watch(stop: AbortSignal): Promise<void> {
    await Promise.all(this.#stores.map((store) => store.run(stop)));
  }

  synced(): boolean {
    return this.#stores.every((store) => store.synced());
  }

  start(): void {
    this.#started = true;
    for (const controller of this.#controllers.values()) controller.nudgeAll();
  }

  async stop(): Promise<void> {
    this.#started = false;
    await Promise.all([...this.#controllers.values()].map((controller) => controller.stop()));
    await this.#world.stop();
  }

  #control<R extends Resource>(
    context: ControllerContext,
    kind: string,
    stateFields: string[],
    decide: ControllerOptions<R>["decide"],
    {
      onGone,
      ...more
    }: Pick<ControllerOptions<R>, "needs" | "priorityOf" | "workload"> & { onGone?: (resource: R) => void },
  ): Controller<R> {
    const intent = ({ uid, generation, annotations, finalizers, deletionTimestamp }: ObjectMeta): unknown => [
      annotations,
      uid,
      generation,
      finalizers,
      deletionTimestamp,
    ];
    const store = this.#watch<R>(kind, intent, undefined, onGone);
    const controller = new Controller<R>({ kind, store, decide, stateFields, ...more }, context);
    this.#controllers.set(kind, controller);
    return controller;
  }

  /** References stay in the namespace, so any change in `relevant` has its namespace looked at again. */
  #watch<T extends { metadata: ObjectMeta }>(
    kind: string,
    relevant: (metadata: ObjectMeta) => unknown,
    fieldSelector: string | undefined,
    onGone?: (object: T) => void,
  ): Informer<T> {
    const { client, log, namespaces } = this.#options;
    const onChange = (before: T | undefined, after: T | undefined): void => {
      if (before && !after) onGone?.(before);
      if (!this.#started || sameJson(before && relevant(before.metadata), after && relevant(after.metadata))) return;
      const changed = after ?? before;
      if (!changed) return;
      this.#world.noteEdit(changed.metadata.namespace);
      this.#controllers.get(kind)?.enqueue(keyOf(changed));
      for (const controller of this.#controllers.values()) controller.nudgeAll(changed.metadata.namespace);
    };
    const store = new Informer<T>(client, log, { kind, namespaces, fieldSelector, onChange });
    this.#stores.push(store);
    return store;
  }
}
