import type { Logger } from "pino";
import { messageOf } from "../../common/text.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { keyOf } from "../../kube/paths.ts";
import { buildConditions, type Outcome, stalled, waiting } from "../decide/model/conditions.ts";
import type { Decision } from "../decide/model/decision.ts";
import type { ConcurrencyLimiter, Priority } from "./concurrency-limiter.ts";
import { type EventRecorder, newEvents, transitions } from "./events.ts";
import type { Cache, DecisionContext, InputBuilder } from "./inputs.ts";
import { type Decided, FINALIZER, StatusWriter } from "./status-writer.ts";
import { WorkQueue } from "./work-queue.ts";

/** For what only time changes: timeouts, rotation, the end of a pause. */
const RESYNC_MS = 2000;
/** With many resources of a kind, one at rest is decided less often, so that the cost stays flat. */
const REST_MS = { perResource: 50, least: 1000, most: 10_000 };
/** How long a resource is watched closely after an edit, or after it last had something to do. */
const BUSY_MS = 8000;
const QUEUED = waiting("Queued", "A change is due, and waits while other resources are worked on.");

export interface ControllerOptions<R extends Resource> {
  kind: string;
  store: Cache<R>;
  decide(resource: R, moment: DecisionContext): Decision<object>;
  /** The status fields whose change is written at once. */
  stateFields: string[];
  /** The other resources, as `Kind/namespace/name`, whose topics and objects its decision reads. */
  needs?(resource: R): string[];
  /** How many resources its decisions go through, if more than its own kind. */
  workload?(): number;
  /** Where it waits for its turn. A kind that others depend on has none, and never waits. */
  priorityOf?(resource: R): Priority;
}

export interface ControllerContext {
  admission: ConcurrencyLimiter;
  client: KubeClient;
  events: EventRecorder;
  log: Logger;
  world(): InputBuilder;
  leading(): boolean;
}

interface Latest extends Decided {
  uid: string;
  deletingSinceMs?: number;
  busyUntilMs?: number;
  /** Whether it is being worked on. */
  busy?: boolean;
  /** Why one of its actions failed when last tried. */
  failure?: string | undefined;
}

/**
 * Runs one kind. Deciding is synchronous, and writing to the API server has a queue of its own, so a slow API server
 * delays what people read and never what the operator does.
 */
export class Controller<R extends Resource> implements Cache<R> {
  readonly #options: ControllerOptions<R>;
  readonly #context: ControllerContext;
  readonly #latest = new Map<string, Latest>();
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
    // One at a time, so that I/O has a turn after each.
    this.#decisions = new WorkQueue((key) => this.#decide(key), onError, 1);
    this.#writes = new WorkQueue((key) => this.#write(key), onError);
  }

  /** With the status as last decided, which may not be written yet. */
  get(namespace: string, name: string): R | undefined {
    const resource = this.#options.store.get(namespace, name);
    return resource && this.#withLatest(resource);
  }

  list(namespace?: string): R[] {
    return this.#options.store.list(namespace).map((resource) => this.#withLatest(resource));
  }

  get size(): number {
    return this.#latest.size;
  }

  enqueue(key: string): void {
    this.#decisions.add(key);
  }

  /** For a change that may not concern it. In a fleet, one at rest waits for its turn. */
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

  #withLatest(resource: R): R {
    const latest = this.#latest.get(keyOf(resource));
    return latest?.uid === resource.metadata.uid ? { ...resource, status: latest.status } : resource;
  }

  #decide(key: string): number | undefined {
    const { kind } = this.#options;
    const [namespace = "", name = ""] = key.split("/");
    const resource = this.get(namespace, name);
    const world = this.#context.world();
    if (!resource) {
      world.submit(`${kind}/${key}`, namespace, { readRequest: { clusters: [] }, actions: [] });
      this.#context.admission.forget(`${kind}/${key}`, performance.now());
      this.#latest.delete(key);
      return undefined;
    }
    const { metadata, status: before = {} } = resource;
    const now = { ms: Date.now(), monotonicMs: performance.now() };
    const known = this.#latest.get(key);
    const latest: Latest =
      known?.uid === metadata.uid
        ? known
        : { uid: metadata.uid, status: before, written: { status: before, atMs: Number.NEGATIVE_INFINITY } };
    if (metadata.deletionTimestamp) latest.deletingSinceMs ??= now.monotonicMs;
    const deletingForMs = latest.deletingSinceMs === undefined ? undefined : now.monotonicMs - latest.deletingSinceMs;

    const owner = `${kind}/${key}`;
    const decision = this.#decideSafely(resource, { owner, now, deletingForMs });
    const outcome = this.#submit(owner, resource, decision, latest);
    const generation = metadata.generation ?? 0;
    const previous = before.conditions ?? [];
    const conditions = buildConditions(outcome, decision.findings ?? [], {
      previous,
      generation,
      now: new Date(now.ms),
    });
    const events = [...transitions(previous, conditions), ...newEvents(latest.decision?.events, decision.events)];
    if (!decision.deletionMessage) for (const event of events) this.#context.events.record(kind, metadata, event);
    this.#latest.set(
      key,
      Object.assign(latest, { decision, status: { ...decision.status, observedGeneration: generation, conditions } }),
    );
    this.#writes.add(key);
    // Spread out, or a move would have to wait behind all of them at once.
    return latest.busy ? RESYNC_MS : Math.max(RESYNC_MS, this.#restMs() * (1 - Math.random() / 4));
  }

  /** Returns the outcome, as it stands with changes that have failed or must wait. */
  #submit(owner: string, resource: R, { outcome, readRequest, actions }: Decision<object>, latest: Latest): Outcome {
    const { generation = 0, deletionTimestamp, finalizers, namespace } = resource.metadata;
    const nowMs = performance.now();
    const edited = resource.status?.observedGeneration !== generation || deletionTimestamp !== undefined;
    if (edited || actions.length > 0) latest.busyUntilMs = nowMs + BUSY_MS;
    const [priority, needs] = [this.#options.priorityOf?.(resource), this.#options.needs?.(resource) ?? []];
    const wanted = readRequest.urgent === true || nowMs < (latest.busyUntilMs ?? 0);
    // A deletion gives up after a time, which must not pass in a queue.
    const urgent = readRequest.urgent === true || deletionTimestamp !== undefined;
    const claim = { busy: wanted, acting: actions.length > 0 && !latest.failure, urgent, needs };
    const busy = priority ? this.#context.admission.ask(owner, { ...claim, priority }, nowMs) : wanted;
    // Nothing is made that a deletion could not clean up.
    const allowed = busy && finalizers?.includes(FINALIZER) ? actions : [];
    const failure = this.#context.world().submit(owner, namespace, { readRequest, actions: allowed, busy, needs });
    Object.assign(latest, { busy, failure });
    if (failure) return withFailure(outcome, failure);
    return !busy && actions.length > 0 && outcome.state === "ready" ? QUEUED : outcome;
  }

  /** A fault in deciding must not leave the last, healthy, status standing. */
  #decideSafely(resource: R, moment: DecisionContext): Decision<object> {
    try {
      return this.#options.decide(resource, moment);
    } catch (error) {
      this.#context.log.error({ kind: this.#options.kind, key: keyOf(resource), err: error }, "could not decide");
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
          moment.deletingForMs === undefined ? undefined : "The operator failed, and cleaned nothing up.",
      };
    }
  }

  async #write(key: string): Promise<number | undefined> {
    const [namespace = "", name = ""] = key.split("/");
    const [resource, latest] = [this.#options.store.get(namespace, name), this.#latest.get(key)];
    if (!resource || latest?.uid !== resource.metadata.uid || !this.#context.leading()) return undefined;
    return this.#writer.write(resource, latest);
  }
}

function withFailure(outcome: Outcome, failure: string): Outcome {
  if (outcome.state === "ready") return { state: "waiting", reason: "ChangeFailed", message: failure };
  return { ...outcome, message: `${outcome.message} ${failure}` };
}
