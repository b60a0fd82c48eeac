import type { KubeConfig } from "@kubernetes/client-node";
import type { Logger } from "pino";
import type { Allowlist } from "../../brokers/api/model/connection.ts";
import { type Clock, systemClock } from "../../common/clock.ts";
import { isDefined, sum } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import { required } from "../../common/required.ts";
import { messageOf } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { ObjectMeta, Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { keyOf } from "../../kube/paths.ts";
import type { Secret } from "../../kube/secrets.ts";
import { decideCluster } from "../decide/cluster/decide.ts";
import { decideLink } from "../decide/link/decide.ts";
import type { PodSettings } from "../decide/link/model/input.ts";
import type { Now } from "../decide/model/decision.ts";
import type { Install } from "../decide/model/ownership.ts";
import { decidePlan } from "../decide/plan/decide.ts";
import { asksToForce } from "../decide/plan/forcing.ts";
import { decideRemote } from "../decide/remote/decide.ts";
import type { Caches } from "../observe/caches.ts";
import { ConnectionPool } from "../observe/connection-pool.ts";
import { Controller, type ControllerContext, type ControllerOptions, splitKey } from "./controller.ts";
import { EventRecorder } from "./events.ts";
import { Informer } from "./informer.ts";
import { InputBuilder } from "./inputs/builder.ts";
import { type Named, References } from "./inputs/references.ts";
import { MovesUnderWay } from "./moves.ts";
import { restMs } from "./pace.ts";
import { type Priority, WorkQueue } from "./work-queue.ts";

const WRITES_AT_ONCE = 8;

export interface OperatorOptions {
  home: KubeConfig;
  client: KubeClient;
  log: Logger;
  namespaces: string[];
  allowlist: Allowlist;
  podIdentityNamespaces: string[];
  /** The domains below which a plan may publish a DNS name. */
  dnsSuffixes?: string[];
  pods: PodSettings;
  install: Install;
  leading(): boolean;
  clock?: Clock;
}

interface WatchOptions<T> {
  /** The part of an object's metadata whose change counts as an edit. */
  relevant(metadata: ObjectMeta): unknown;
  fieldSelector?: string;
  onEdit?(before: T | undefined, after: T | undefined): void;
  onGone?: ((object: T) => void) | undefined;
}

type AnyController = Pick<Controller<Resource>, "decide" | "hasSameFacts" | "needs" | "write" | "list" | "size">;

/** The kinds of which there can be hundreds. The others read every link, and are few enough to be decided regardless. */
const SETTLING_KINDS = ["ReplicationLink", "FailoverPlan"];

/**
 * Wires the operator together: an informer for each kind, a controller for each of the four custom kinds, the pool of
 * connections to brokers and sites, and the queue in which resources wait to be decided. A resource enters the queue
 * when an object that it refers to is edited, or an observation has news for it. Any replica watches, and only the
 * leader is started.
 */
export class Operator {
  readonly caches: Caches;
  readonly #options: OperatorOptions;
  readonly #pool: ConnectionPool;
  readonly #inputs: InputBuilder;
  readonly #informers: Pick<Informer<Resource>, "run" | "synced">[] = [];
  readonly #controllers = new Map<string, AnyController>();
  readonly #references = new References();
  readonly #clock: Clock;
  /** Both hold resource keys, as `Kind/namespace/name`. */
  readonly #decisions: WorkQueue;
  readonly #writes: WorkQueue;
  /** By resource key, until when a settled resource's periodic decisions are passed over, if its facts stay the same. */
  readonly #settledUntilMs = new Map<string, number>();
  /** When a decision last changed a status. The other decisions of that instant may not have seen the change. */
  #newStateAt: Now | undefined;
  #started = false;

  constructor(options: OperatorOptions) {
    const { client, log, clock = systemClock } = options;
    this.#options = options;
    this.#clock = clock;
    const onError = (key: string, error: unknown): void =>
      log[hasStatus(error, 409) ? "debug" : "error"]({ key }, messageOf(error));
    // One decision at a time, so that the event loop can serve I/O between them.
    this.#decisions = new WorkQueue({ handler: (key) => this.#decideTogether(key), workers: 1, onError, clock });
    this.#writes = new WorkQueue({ handler: (key) => this.#write(key), workers: WRITES_AT_ONCE, onError, clock });
    const wake = (key: string, isUrgent: boolean): void => this.#wake(key, isUrgent ? "urgent" : "changed");
    this.#pool = new ConnectionPool({ ...options, clock, wake });
    const moves = new MovesUnderWay(clock);
    const events = new EventRecorder(client, log, clock, moves);
    const context: ControllerContext = { ...options, clock, pool: this.#pool, events, moves };
    this.caches = {
      clusters: this.#control<Cluster>(context, {
        kind: "Cluster",
        stateFields: ["identity"],
        decide: (cluster, at) => decideCluster(this.#inputs.cluster(cluster, at)),
        onGone: (cluster) => this.#pool.forget(cluster),
      }),
      remotes: this.#control<Remote>(context, {
        kind: "Remote",
        stateFields: ["directions", "owner"],
        decide: (remote, at) => decideRemote(this.#inputs.remote(remote, at)),
      }),
      links: this.#control<Link>(context, {
        kind: "ReplicationLink",
        stateFields: ["direction", "clusters", "state", "blocked", "drills", "rebuilds", "verification", "topicReport"],
        decide: (link, at) => decideLink(this.#inputs.link(link, at)),
      }),
      plans: this.#control<Plan>(context, {
        kind: "FailoverPlan",
        stateFields: [
          "active",
          "epoch",
          "clusters",
          "links",
          "move",
          "owed",
          "request",
          "history",
          "risks",
          "wouldChange",
        ],
        decide: (plan, at) => decidePlan(this.#inputs.plan(plan, at)),
        needs: (plan) => linkNamesOf(plan).map((name) => `ReplicationLink/${plan.metadata.namespace}/${name}`),
        isUrgent: asksToForce,
      }),
      secrets: this.#watch<Secret>("Secret", {
        relevant: ({ resourceVersion }) => resourceVersion,
        fieldSelector: "type!=helm.sh/release.v1",
      }),
    };
    const { clusters, remotes, links, plans, secrets } = this.caches;
    const recorded: Caches = {
      clusters: this.#references.recording("Cluster", clusters),
      remotes: this.#references.recording("Remote", remotes),
      links: this.#references.recording("ReplicationLink", links),
      plans: this.#references.recording("FailoverPlan", plans),
      secrets: this.#references.recording("Secret", secrets),
    };
    this.#inputs = new InputBuilder(recorded, this.#pool, options.pods, options.install, options.dnsSuffixes);
  }

  /** Fills the caches. A replica that does not lead does no more than this. */
  async watch(stop: AbortSignal): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.run(stop)));
  }

  synced(): boolean {
    return this.#informers.every((informer) => informer.synced());
  }

  start(): void {
    this.#started = true;
    for (const [kind, controller] of this.#controllers)
      for (const resource of controller.list()) this.#decisions.add(`${kind}/${keyOf(resource)}`);
  }

  async stop(): Promise<void> {
    this.#started = false;
    await Promise.all([this.#decisions.stop(), this.#writes.stop()]);
    await this.#pool.stop();
  }

  #wake(resourceKey: string, priority: Priority): void {
    this.#settledUntilMs.delete(resourceKey);
    this.#decisions.add(resourceKey, priority);
  }

  /**
   * Decides a resource, with its plan before it or its links after it, if those are due too. They are decided at one
   * instant, so a link is assessed once for both, which is most of what either decision costs.
   */
  #decideTogether(resourceKey: string): number | undefined {
    const { kind, controller, key } = this.#parse(resourceKey);
    const now = { ms: this.#clock.wallMs(), monotonicMs: this.#clock.monotonicMs() };
    const decideIfDue = (other: string): void => this.#decisions.handleIfDue(other, () => this.#decide(other, now));
    const readers = kind === "ReplicationLink" ? this.#references.readersOf(kind, splitKey(key)) : [];
    readers.filter((reader) => reader.startsWith("FailoverPlan/")).forEach(decideIfDue);
    const restForMs = this.#decide(resourceKey, now);
    controller.needs(key).forEach(decideIfDue);
    return restForMs;
  }

  /** Returns how long until the resource's next periodic decision. */
  #decide(resourceKey: string, now: Now): number | undefined {
    const { kind, controller, key } = this.#parse(resourceKey);
    const begunMs = this.#clock.monotonicMs();
    const resources = sum([...this.#controllers.values()].map(({ size }) => size));
    const settledForMs = (this.#settledUntilMs.get(resourceKey) ?? begunMs) - begunMs;
    if (settledForMs > 0 && controller.hasSameFacts(key)) return Math.min(settledForMs, restMs("usual", resources));

    this.#settledUntilMs.delete(resourceKey);
    const aftermath = this.#references.during(resourceKey, () => controller.decide(key, now));
    if (!aftermath) return undefined;
    this.#writes.add(resourceKey, aftermath.awaitsWrite ? "urgent" : "changed");
    if (aftermath.hasNewState) this.#noteNewState(kind, splitKey(key), now);
    const tookMs = this.#clock.monotonicMs() - begunMs;
    if (aftermath.isSettled && this.#newStateAt !== now && SETTLING_KINDS.includes(kind))
      this.#settledUntilMs.set(resourceKey, begunMs + restMs("settled", resources, tookMs));
    return restMs("usual", resources, tookMs);
  }

  #noteNewState(kind: string, resource: Named, now: Now): void {
    this.#newStateAt = now;
    // A plan's status may list links that its spec does not.
    if (kind === "FailoverPlan") this.#inputs.noteChange(kind, resource);
    for (const reader of this.#references.readersOf(kind, resource)) this.#settledUntilMs.delete(reader);
  }

  #write(resourceKey: string): Promise<number | undefined> {
    const { controller, key } = this.#parse(resourceKey);
    return controller.write(key);
  }

  #parse(resourceKey: string): { kind: string; controller: AnyController; key: string } {
    const slash = resourceKey.indexOf("/");
    const [kind, key] = [resourceKey.slice(0, slash), resourceKey.slice(slash + 1)];
    return { kind, controller: required(this.#controllers.get(kind), "a controller for each kind"), key };
  }

  #control<R extends Resource>(
    context: ControllerContext,
    { onGone, ...options }: Omit<ControllerOptions<R>, "store"> & { onGone?: (resource: R) => void },
  ): Controller<R> {
    const { kind } = options;
    // A write of the status changes none of these, so the operator does not wake itself.
    const intent = ({ uid, generation, annotations, finalizers, deletionTimestamp }: ObjectMeta): unknown => [
      annotations,
      uid,
      generation,
      finalizers,
      deletionTimestamp,
    ];
    const onEdit = (before: R | undefined, after: R | undefined): void => {
      const isUrgent = after && options.isUrgent?.(after);
      // An edit can concern resources that have never looked this one up, such as a link with the same topics. A plan
      // concerns only its links, which are woken below, so a move does not have the whole fleet decided.
      if (kind !== "FailoverPlan") this.#settledUntilMs.clear();
      for (const resource of [before, after].filter(isDefined)) {
        this.#inputs.noteChange(kind, resource.metadata);
        this.#wake(`${kind}/${keyOf(resource)}`, isUrgent ? "urgent" : "changed");
        for (const key of options.needs?.(resource) ?? []) this.#wake(key, "changed");
      }
    };
    const store = this.#watch<R>(kind, { relevant: intent, onEdit, onGone });
    const controller = new Controller<R>({ ...options, store }, context);
    this.#controllers.set(kind, controller);
    return controller;
  }

  /** Watches one kind, and has an edited object's readers decided again. */
  #watch<T extends { metadata: ObjectMeta }>(
    kind: string,
    { relevant, fieldSelector, onEdit, onGone }: WatchOptions<T>,
  ): Informer<T> {
    const { client, log, namespaces } = this.#options;
    const onChange = (before: T | undefined, after: T | undefined): void => {
      if (before && !after) onGone?.(before);
      const changed = after ?? before;
      if (!this.#started || !changed) return;
      if (sameJson(before && relevant(before.metadata), after && relevant(after.metadata))) return;
      onEdit?.(before, after);
      for (const key of this.#references.readersOf(kind, changed.metadata)) this.#wake(key, "changed");
    };
    const informer = new Informer<T>(client, log, { kind, namespaces, fieldSelector, onChange, clock: this.#clock });
    this.#informers.push(informer);
    return informer;
  }
}
