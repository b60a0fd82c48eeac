import type { Logger } from "pino";
import { messageOf } from "../../common/text.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { keyOf } from "../../kube/paths.ts";
import { buildConditions, type Outcome, stalled, waiting } from "../decide/model/conditions.ts";
import type { Decision, Priority } from "../decide/model/decision.ts";
import type { Cache, WithFigures } from "../observe/caches.ts";
import type { ConnectionPool } from "../observe/connection-pool.ts";
import type { ConcurrencyLimiter } from "./concurrency-limiter.ts";
import { type EventRecorder, newEvents, transitions } from "./events.ts";
import type { DecisionContext } from "./inputs/builder.ts";
import { type DecidedResource, FINALIZER, StatusWriter } from "./status-writer.ts";
import { WorkQueue } from "./work-queue.ts";

/**
 * Every resource is decided at least this often, for what changes only with time: timeouts, rotation, the end of a
 * pause.
 */
const RESYNC_MS = 2000;
/** The more resources a kind has, the less often an idle one is decided, so that the total cost stays flat. */
const REST_MS = { perResource: 50, least: 1000, most: 10_000 };
/**
 * How long a resource stays busy after an edit, or after it last had an action. A busy resource is in every
 * observation.
 */
const BUSY_MS = 8000;
const QUEUED = waiting("Queued", "A change is due, and waits while other resources are worked on.");

export interface ControllerOptions<R extends Resource> {
  kind: string;
  store: Cache<R>;
  decide(resource: R, context: DecisionContext): Decision<object>;
  /** The status fields whose changes are written at once. Changes to the others are written every few seconds. */
  stateFields: string[];
  /** The other resources, as `Kind/namespace/name`, whose topics and objects its decision reads. */
  needs?(resource: R): string[];
  /** How many resources the decisions of this kind go through, if that is more than the kind's own count. */
  workload?(): number;
  /**
   * The priority with which a resource waits in the `ConcurrencyLimiter`. Kinds that others depend on have none, and
   * never wait.
   */
  priorityOf?(resource: R): Priority;
}

export interface ControllerContext {
  limiter: ConcurrencyLimiter;
  client: KubeClient;
  events: EventRecorder;
  log: Logger;
  pool: ConnectionPool;
  leading(): boolean;
}

interface ResourceState extends DecidedResource {
  uid: string;
  deletingSinceMs?: number;
  busyUntilMs?: number;
  /** Whether the resource is being worked on, which means that it wants to be and the limiter allows it. */
  busy?: boolean;
  /** Why one of the resource's actions failed when it was last tried. */
  failure?: string | undefined;
}

/**
 * The reconcile loop of one kind of resource: build the input, decide, hand the actions to the monitors, and write the
 * status. Deciding is synchronous, and writes to the API server have a queue of their own, so a slow API server delays
 * what people read and never what the operator does.
 *
 * The controller is also its kind's cache for other decisions, which so see a status before it has been written.
 */
export class Controller<R extends Resource> implements Cache<WithFigures<R>> {
  readonly #options: ControllerOptions<R>;
  readonly #context: ControllerContext;
  readonly #latest = new Map<string, ResourceState>();
  readonly #decisions: WorkQueue;
  readonly #writes: WorkQueue;
  readonly #writer: StatusWriter;

  constructor(options: ControllerOptions<R>, context: ControllerContext) {
    this.#options = options;
    this.#context = context;
    this.#writer = new StatusWriter(options.kind, options.stateFields, context.client, context.events);
    const onError = (key: string, error: unknown): void => {
      context.log[hasStatus(error, 409) ? "debug" : "error"]({ kind: options.kind, key }, messageOf(error));
    };
    // One decision at a time, so that the event loop can serve I/O between them.
    this.#decisions = new WorkQueue((key) => this.#decide(key), onError, 1);
    this.#writes = new WorkQueue((key) => this.#write(key), onError);
  }

  /** The resource with its status as last decided, which may not have been written yet. */
  get(namespace: string, name: string): WithFigures<R> | undefined {
    const resource = this.#options.store.get(namespace, name);
    return resource && this.#withLatest(resource);
  }

  list(namespace?: string): WithFigures<R>[] {
    return this.#options.store.list(namespace).map((resource) => this.#withLatest(resource));
  }

  get size(): number {
    return this.#latest.size;
  }

  /** Has the resource with this `namespace/name` decided as soon as possible. */
  enqueue(key: string): void {
    this.#decisions.add(key);
  }

  /**
   * Like `enqueue`, for a change that may not concern the resource. Among many resources, an idle one waits for its
   * next resync.
   */
  nudge(key: string): void {
    const latest = this.#latest.get(key);
    if (!latest || latest.busy || this.#restMs() <= REST_MS.least) this.enqueue(key);
  }

  nudgeAll(namespace?: string): void {
    for (const resource of this.#options.store.list(namespace)) this.nudge(keyOf(resource));
  }

  async stop(): Promise<void> {
    await Promise.all([this.#decisions.stop(), this.#writes.stop()]);
  }

  #restMs(): number {
    return Math.min(REST_MS.most, (this.#options.workload?.() ?? this.size) * REST_MS.perResource);
  }

  #withLatest(resource: R): WithFigures<R> {
    const latest = this.#latest.get(keyOf(resource));
    if (latest?.uid !== resource.metadata.uid) return resource;
    return { ...resource, status: latest.status, figures: latest.decision?.figures };
  }

  #decide(key: string): number | undefined {
    const { kind } = this.#options;
    const { namespace, name } = splitKey(key);
    const resource = this.get(namespace, name);
    const resourceKey = `${kind}/${key}`;
    if (!resource) {
      this.#context.pool.submit(resourceKey, namespace, { readRequest: { clusters: [] }, actions: [] });
      this.#context.limiter.forget(resourceKey, performance.now());
      this.#latest.delete(key);
      return undefined;
    }
    const { metadata, status: before = {} } = resource;
    const now = { ms: Date.now(), monotonicMs: performance.now() };
    const known = this.#latest.get(key);
    const latest: ResourceState =
      known?.uid === metadata.uid
        ? known
        : { uid: metadata.uid, status: before, written: { status: before, atMs: Number.NEGATIVE_INFINITY } };
    if (metadata.deletionTimestamp) latest.deletingSinceMs ??= now.monotonicMs;
    const deletingForMs = latest.deletingSinceMs === undefined ? undefined : now.monotonicMs - latest.deletingSinceMs;

    const decision = this.#decideSafely(resource, { resourceKey, now, deletingForMs });
    const outcome = this.#submit(resourceKey, resource, decision, latest);
    const generation = metadata.generation ?? 0;
    const previous = before.conditions ?? [];
    const conditions = buildConditions(outcome, decision.conditions ?? [], {
      previous,
      generation,
      now: new Date(now.ms),
    });
    const events = [...transitions(previous, conditions), ...newEvents(latest.decision?.events, decision.events)];
    if (!decision.deletionMessage) for (const event of events) this.#context.events.record(kind, metadata, event);
    latest.decision = decision;
    latest.status = { ...decision.status, observedGeneration: generation, conditions };
    this.#latest.set(key, latest);
    this.#writes.add(key);
    // The jitter spreads idle resources out, or a move would have to wait behind all of them at once.
    return latest.busy ? RESYNC_MS : Math.max(RESYNC_MS, this.#restMs() * (1 - Math.random() / 4));
  }

  /**
   * Hands a decision to the monitors. Returns the decision's outcome, amended if an action has failed or has to wait.
   */
  #submit(
    resourceKey: string,
    resource: R,
    { outcome, readRequest, actions }: Decision<object>,
    latest: ResourceState,
  ): Outcome {
    const { generation = 0, deletionTimestamp, finalizers, namespace } = resource.metadata;
    const nowMs = performance.now();
    const edited = resource.status?.observedGeneration !== generation || deletionTimestamp !== undefined;
    if (edited || actions.length > 0) latest.busyUntilMs = nowMs + BUSY_MS;
    const priority = this.#options.priorityOf?.(resource);
    const needs = this.#options.needs?.(resource) ?? [];
    const wanted = readRequest.urgent === true || nowMs < (latest.busyUntilMs ?? 0);
    // A deletion gives up cleaning after a time, and that time must not be spent in a queue.
    const urgent = readRequest.urgent === true || deletionTimestamp !== undefined;
    const request = { busy: wanted, acting: actions.length > 0 && !latest.failure, urgent, needs };
    const busy = priority ? this.#context.limiter.ask(resourceKey, { ...request, priority }, nowMs) : wanted;
    // No action is performed before the finalizer is set, so nothing is made that a deletion could not clean up.
    const allowed = busy && finalizers?.includes(FINALIZER) ? actions : [];
    const failure = this.#context.pool.submit(resourceKey, namespace, { readRequest, actions: allowed, busy, needs });
    Object.assign(latest, { busy, failure });
    if (failure) return withFailure(outcome, failure);
    return !busy && actions.length > 0 && outcome.state === "ready" ? QUEUED : outcome;
  }

  /** Turns an exception into a Stalled outcome. A bug must not leave the last healthy status standing. */
  #decideSafely(resource: R, context: DecisionContext): Decision<object> {
    try {
      return this.#options.decide(resource, context);
    } catch (error) {
      this.#context.log.error({ kind: this.#options.kind, key: keyOf(resource), err: error }, "could not decide");
      // What the resource has to remember is kept. Its state and its figures would go stale, so they are dropped.
      const lasting = this.#options.stateFields.filter((field) => field !== "state");
      const status = Object.fromEntries(
        Object.entries(resource.status ?? {}).filter(([field]) => lasting.includes(field)),
      );
      return {
        outcome: stalled("InternalError", "The operator failed on this resource. See its log."),
        status,
        readRequest: { clusters: [] },
        actions: [],
        deletionMessage:
          context.deletingForMs === undefined ? undefined : "The operator failed, and cleaned nothing up.",
      };
    }
  }

  async #write(key: string): Promise<number | undefined> {
    const { namespace, name } = splitKey(key);
    const resource = this.#options.store.get(namespace, name);
    const latest = this.#latest.get(key);
    if (!resource || latest?.uid !== resource.metadata.uid || !this.#context.leading()) return undefined;
    return this.#writer.write(resource, latest);
  }
}

function splitKey(key: string): { namespace: string; name: string } {
  const slash = key.indexOf("/");
  return { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

function withFailure(outcome: Outcome, failure: string): Outcome {
  if (outcome.state === "ready") return { state: "waiting", reason: "ChangeFailed", message: failure };
  return { ...outcome, message: `${outcome.message} ${failure}` };
}
