import type { Logger } from "pino";
import type { Clock } from "../../common/clock.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf } from "../../kube/paths.ts";
import { buildConditions, type Outcome, stalled } from "../decide/model/conditions.ts";
import type { Decision, Now } from "../decide/model/decision.ts";
import type { Cache, WithFigures } from "../observe/caches.ts";
import type { ConnectionPool } from "../observe/connection-pool.ts";
import { type EventRecorder, newEvents, transitions } from "./events.ts";
import type { DecisionContext } from "./inputs/builder.ts";
import type { Named } from "./inputs/references.ts";
import type { MovesUnderWay } from "./moves.ts";
import { isSettled } from "./pace.ts";
import { type DecidedResource, FINALIZER, hasSameState, lastingStatus, StatusWriter } from "./status-writer.ts";

export interface ControllerOptions<R extends Resource> {
  kind: string;
  store: Cache<R>;
  decide(resource: R, context: DecisionContext): Decision<object>;
  /** The status fields whose changes are written at once. Changes to the others are written every few seconds. */
  stateFields: string[];
  /** The other resources, as `Kind/namespace/name`, whose topics and objects its decision reads. */
  needs?(resource: R): string[];
  /** Whether the spec asks for something that a person waits on, before any decision has said so. */
  isUrgent?(resource: R): boolean;
}

export interface ControllerContext {
  clock: Clock;
  client: KubeClient;
  events: EventRecorder;
  log: Logger;
  moves: MovesUnderWay;
  pool: ConnectionPool;
  leading(): boolean;
}

/** What a decision means for the decisions to come. */
export interface Aftermath {
  isSettled: boolean;
  /** Whether the status has changed in what other resources' decisions read of it. */
  hasNewState: boolean;
  /** Whether actions wait for a finalizer or a Secret to be written. */
  awaitsWrite: boolean;
}

interface ResourceState extends DecidedResource {
  uid: string;
  deletingSinceMs?: number;
}

/**
 * Reconciles one kind of resource: builds the input, decides, hands the actions to the monitors, and writes the status.
 * Deciding is synchronous and apart from writing, so a slow API server delays what people read and never what the
 * operator does.
 *
 * The controller is also its kind's cache for other decisions, which so see a status before it has been written.
 */
export class Controller<R extends Resource> implements Cache<WithFigures<R>> {
  readonly #options: ControllerOptions<R>;
  readonly #context: ControllerContext;
  readonly #latest = new Map<string, ResourceState>();
  readonly #writer: StatusWriter;

  constructor(options: ControllerOptions<R>, context: ControllerContext) {
    this.#options = options;
    this.#context = context;
    this.#writer = new StatusWriter(options.kind, options.stateFields, context);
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

  #withLatest(resource: R): WithFigures<R> {
    const latest = this.#latest.get(keyOf(resource));
    if (latest?.uid !== resource.metadata.uid) return resource;
    return { ...resource, status: latest.status, figures: latest.decision?.figures };
  }

  /** Decides the resource with this `namespace/name`. Returns undefined if it no longer exists. */
  decide(key: string, now: Now): Aftermath | undefined {
    const { kind } = this.#options;
    const { clock } = this.#context;
    const { namespace, name } = splitKey(key);
    const resource = this.get(namespace, name);
    const resourceKey = `${kind}/${key}`;
    if (!resource) {
      this.#context.pool.submit(resourceKey, namespace, { readRequest: { clusters: [] }, actions: [] });
      this.#context.moves.note(resourceKey, false);
      this.#latest.delete(key);
      return undefined;
    }
    const { metadata, status: before = {} } = resource;
    const known = this.#latest.get(key);
    const latest: ResourceState =
      known?.uid === metadata.uid
        ? known
        : { uid: metadata.uid, status: before, written: { status: before, atMs: Number.NEGATIVE_INFINITY } };
    if (metadata.deletionTimestamp) latest.deletingSinceMs ??= now.monotonicMs;
    const deletingForMs = latest.deletingSinceMs === undefined ? undefined : now.monotonicMs - latest.deletingSinceMs;

    const decision = this.#decideSafely(resource, { resourceKey, now, deletingForMs });
    // A link that is decided after its plan counts the plan's time too, since by itself it would take about as long.
    const outcome = this.#submit(resourceKey, resource, decision, clock.monotonicMs() - now.monotonicMs);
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
    return {
      isSettled: isSettled(before, latest.status, decision, deletingForMs !== undefined),
      hasNewState: !hasSameState(before, latest.status, [...this.#options.stateFields, "enforced"]),
      awaitsWrite: !metadata.finalizers?.includes(FINALIZER) || decision.secret !== undefined,
    };
  }

  /** The other resources, as `Kind/namespace/name`, whose topics and objects the resource's decision reads. */
  needs(key: string): string[] {
    const { namespace, name } = splitKey(key);
    const resource = this.get(namespace, name);
    return (resource && this.#options.needs?.(resource)) ?? [];
  }

  /** Whether the brokers and sites that the resource's last decision read would show it the same again. */
  hasSameFacts(key: string): boolean {
    const { namespace } = splitKey(key);
    const clusters = this.#latest.get(key)?.decision?.readRequest.clusters ?? [];
    const resourceKey = `${this.#options.kind}/${key}`;
    const isUnchanged = (name: string): boolean =>
      this.#context.pool.get(namespace, name)?.isUnchangedFor(resourceKey) === true;
    return clusters.length > 0 && clusters.every(isUnchanged);
  }

  /** Writes what was last decided about the resource. If part of that has to wait, returns how long. */
  async write(key: string): Promise<number | undefined> {
    const { namespace, name } = splitKey(key);
    const resource = this.#options.store.get(namespace, name);
    const latest = this.#latest.get(key);
    if (!resource || latest?.uid !== resource.metadata.uid || !this.#context.leading()) return undefined;
    return this.#writer.write(resource, latest);
  }

  /** Hands a decision to the monitors. Returns the decision's outcome, amended if an action has failed. */
  #submit(
    resourceKey: string,
    resource: R,
    { outcome, readRequest, actions }: Decision<object>,
    tookMs: number,
  ): Outcome {
    const { generation = 0, deletionTimestamp, finalizers, namespace } = resource.metadata;
    const isEdited = resource.status?.observedGeneration !== generation || deletionTimestamp !== undefined;
    const isUrgent = actions.length > 0 && this.#options.isUrgent?.(resource);
    this.#context.moves.note(resourceKey, Boolean(isUrgent || readRequest.urgent));
    const failure = this.#context.pool.submit(resourceKey, namespace, {
      readRequest: isUrgent ? { ...readRequest, urgent: true } : readRequest,
      // No action is performed before the finalizer is set, so nothing is made that a deletion could not clean up.
      actions: finalizers?.includes(FINALIZER) ? actions : [],
      active: isEdited || actions.length > 0,
      needs: this.#options.needs?.(resource) ?? [],
      tookMs,
    });
    return failure ? withFailure(outcome, failure) : outcome;
  }

  /** Turns an exception into a Stalled outcome. A bug must not leave the last healthy status standing. */
  #decideSafely(resource: R, context: DecisionContext): Decision<object> {
    try {
      return this.#options.decide(resource, context);
    } catch (error) {
      this.#context.log.error({ kind: this.#options.kind, key: keyOf(resource), err: error }, "could not decide");
      return {
        outcome: stalled("InternalError", "The operator failed on this resource. See its log."),
        status: lastingStatus(resource.status ?? {}, this.#options.stateFields),
        readRequest: { clusters: [] },
        actions: [],
        deletionMessage:
          context.deletingForMs === undefined ? undefined : "The operator failed, and cleaned nothing up.",
      };
    }
  }
}

export function splitKey(key: string): Named {
  const slash = key.indexOf("/");
  return { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

function withFailure(outcome: Outcome, failure: string): Outcome {
  if (outcome.state === "ready") return { state: "waiting", reason: "ChangeFailed", message: failure };
  return { ...outcome, message: `${outcome.message} ${failure}` };
}
