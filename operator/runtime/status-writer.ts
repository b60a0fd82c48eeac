import type { Clock } from "../../common/clock.ts";
import { sameJson } from "../../common/json.ts";
import { type CommonStatus, GROUP, type ObjectMeta, type Resource } from "../../crds/schema/common.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { apiVersionOf, pathOf } from "../../kube/paths.ts";
import { buildConditions, stalled } from "../decide/model/conditions.ts";
import type { Decision, Manifest } from "../decide/model/decision.ts";
import type { EventRecorder } from "./events.ts";
import type { MovesUnderWay } from "./moves.ts";

export const FINALIZER = `${GROUP}/cleanup`;
/** How often a status is written whose figures alone have changed. */
const STATUS_EVERY_MS = 10_000;
/**
 * While more than `few` resources of a kind keep changing state, as when a region's plans all move, each one's writes
 * are spaced out by `perOtherMs` for every further one. Its passing states would otherwise keep the API server busy.
 */
const CROWD = { few: 10, perOtherMs: 50 };

/** What was last decided about a resource, and what of that has been written. */
export interface DecidedResource {
  status: CommonStatus;
  decision?: Decision<object>;
  written: { status: CommonStatus; atMs: number };
}

export interface WriterContext {
  client: KubeClient;
  events: EventRecorder;
  moves: MovesUnderWay;
  clock: Clock;
}

/** Writes one kind's decisions to the API server: the finalizer, the status and any Secret. */
export class StatusWriter {
  readonly #kind: string;
  readonly #stateFields: string[];
  readonly #client: KubeClient;
  readonly #events: EventRecorder;
  readonly #moves: MovesUnderWay;
  readonly #clock: Clock;
  /** By uid, oldest first, when a change of state was last written, for those of the last `STATUS_EVERY_MS`. */
  readonly #changedAtMs = new Map<string, number>();

  constructor(kind: string, stateFields: string[], { client, events, moves, clock }: WriterContext) {
    this.#clock = clock;
    this.#kind = kind;
    this.#stateFields = stateFields;
    this.#client = client;
    this.#events = events;
    this.#moves = moves;
  }

  /** `resource` is as the API server has it. If a change to the status has to wait, returns how long. */
  async write(resource: Resource, latest: DecidedResource): Promise<number | undefined> {
    const { metadata } = resource;
    const { namespace, name, finalizers = [], resourceVersion } = metadata;
    const setFinalizers = (to: string[]): Promise<unknown> =>
      this.#client.merge(pathOf(this.#kind, namespace, name), { metadata: { finalizers: to, resourceVersion } });

    const { deletionMessage, secret } = latest.decision ?? {};
    if (deletionMessage) {
      if (!finalizers.includes(FINALIZER)) return undefined;
      await setFinalizers(finalizers.filter((finalizer) => finalizer !== FINALIZER));
      this.#events.record(this.#kind, metadata, { reason: "Deleted", message: deletionMessage, warning: false });
      return undefined;
    }
    if (!finalizers.includes(FINALIZER) && !metadata.deletionTimestamp) {
      // That edit has the resource decided and written again.
      await setFinalizers([...finalizers, FINALIZER]);
      return undefined;
    }

    const writes = [this.#writeStatus(resource, latest), secret && this.#writeSecret(namespace, secret)] as const;
    // Neither write waits for the other, and both must have ended before this resource is written again.
    await Promise.allSettled(writes);
    return (await Promise.all(writes))[0];
  }

  async #writeStatus(
    { metadata, status: stored = {} }: Resource,
    latest: DecidedResource,
  ): Promise<number | undefined> {
    const kind = this.#kind;
    const { namespace, name } = metadata;
    const { written } = latest;
    const sinceMs = this.#clock.monotonicMs() - written.atMs;
    // Soon after a write the cache may still be behind it. Later the cache is trusted, since someone else may have
    // overwritten the status.
    const before = sinceMs < STATUS_EVERY_MS ? written.status : stored;
    const delayMs = writeDelayMs(before, sinceMs, latest.status, this.#stateFields);
    if (delayMs !== 0) return delayMs;
    const spacingMs = this.#spacingMs(metadata.uid);
    if (spacingMs > 0) return spacingMs;
    await this.#moves.giveWay();
    const { status } = latest;
    if (!hasSameState(before, status, this.#stateFields)) {
      this.#changedAtMs.delete(metadata.uid);
      this.#changedAtMs.set(metadata.uid, this.#clock.monotonicMs());
    }
    const apply = (it: object): Promise<unknown> =>
      this.#client.apply(`${pathOf(kind, namespace, name)}/status`, {
        apiVersion: apiVersionOf(kind),
        kind,
        metadata: { name },
        status: it,
      });
    await apply(status).catch(async (error: unknown) => {
      // The last status that was taken must not stand for as long as this one is refused.
      if (hasStatus(error, 422))
        await apply(refusedStatus(stored, metadata, this.#stateFields, new Date(this.#clock.wallMs())));
      throw error;
    });
    latest.written = { status, atMs: this.#clock.monotonicMs() };
    return undefined;
  }

  /** How long the resource's next write waits because of the crowd. Its first change after a quiet time never does. */
  #spacingMs(uid: string): number {
    const nowMs = this.#clock.monotonicMs();
    for (const [other, atMs] of this.#changedAtMs) {
      if (nowMs - atMs < STATUS_EVERY_MS) break;
      this.#changedAtMs.delete(other);
    }
    const gapMs = Math.min(STATUS_EVERY_MS, (this.#changedAtMs.size - CROWD.few) * CROWD.perOtherMs);
    return (this.#changedAtMs.get(uid) ?? Number.NEGATIVE_INFINITY) + gapMs - nowMs;
  }

  async #writeSecret(namespace: string, secret: Manifest): Promise<void> {
    const body = { apiVersion: "v1", ...secret };
    const { name, resourceVersion } = secret.metadata;
    if (resourceVersion) await this.#client.apply(pathOf("Secret", namespace, name), body);
    else await this.#client.call({ method: "POST", path: pathOf("Secret", namespace), body });
  }
}

/** What a resource has to remember of its stored status, without its state and figures, which would go stale. */
export function lastingStatus(status: object, stateFields: string[]): object {
  return Object.fromEntries(
    Object.entries(status).filter(([field]) => field !== "state" && stateFields.includes(field)),
  );
}

function refusedStatus(stored: CommonStatus, { generation = 0 }: ObjectMeta, stateFields: string[], now: Date): object {
  const outcome = stalled("InternalError", "The API server refuses this resource's status. See the operator's log.");
  const conditions = buildConditions(outcome, [], { previous: stored.conditions ?? [], generation, now });
  return { ...lastingStatus(stored, stateFields), observedGeneration: generation, conditions };
}

export function hasSameState(left: CommonStatus, right: CommonStatus, stateFields: string[]): boolean {
  return sameJson(stateOf(left, stateFields), stateOf(right, stateFields));
}

/** The part of a status whose change is a change of state. The rest is figures. */
function stateOf(
  { observedGeneration, conditions = [], ...rest }: CommonStatus & LinkStatus,
  stateFields: string[],
): unknown {
  const fields = Object.entries(rest).filter(([name]) => stateFields.includes(name));
  return [
    observedGeneration,
    conditions.map(({ type, status, reason }) => [type, status, reason]),
    Object.fromEntries(fields),
    recoveryStateOf(rest),
  ];
}

/**
 * The figures of a link that are also a state. A plan becomes ready as soon as no stranded record is waiting, so the
 * link must say the same at once, and must name the diverted records by an id that a person can act on.
 */
function recoveryStateOf({ records, diverted = [] }: Pick<LinkStatus, "records" | "diverted">): unknown {
  return [Boolean(records?.waiting), diverted.map(({ topic, state, id }) => [topic, state, id])];
}

/** How long until `status` should be written: never if unchanged, at once if a state changed, else every 10 s. */
export function writeDelayMs(
  written: CommonStatus,
  sinceMs: number,
  status: CommonStatus,
  stateFields: string[],
): number | undefined {
  if (sameJson(written, status)) return undefined;
  return hasSameState(written, status, stateFields) ? Math.max(0, STATUS_EVERY_MS - sinceMs) : 0;
}
