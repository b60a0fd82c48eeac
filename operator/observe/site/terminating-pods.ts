import type { Clock } from "../../../common/clock.ts";
import { listed } from "../../../common/text.ts";
import type { ObjectRef } from "../../decide/model/decision.ts";
import { customApiVersion, type LabelSelector, objectKey, type SiteObject } from "../../decide/model/site-objects.ts";
import type { SiteReader } from "./reader.ts";

/** Kubernetes' default, for a kind whose pod template cannot be found. */
const DEFAULT_GRACE_SECONDS = 30;
const FORGET_AFTER_MS = 600_000;
const OPERATORS: Record<string, (key: string, values: string) => string> = {
  In: (key, values) => `${key} in (${values})`,
  NotIn: (key, values) => `${key} notin (${values})`,
  Exists: (key) => key,
  DoesNotExist: (key) => `!${key}`,
};

interface AtZero {
  /** The workload's uid and generation, which tell this time at zero from an earlier one. */
  version: string;
  sinceMs: number;
  seenAtMs: number;
}

/**
 * Finds the workloads that count no replica and whose pods may still be running. A Deployment's `status.replicas` leaves
 * out terminating pods, which can go on writing until their grace period ends.
 */
export class TerminatingPods {
  readonly #reader: Pick<SiteReader, "terminatingPods">;
  readonly #atZero = new Map<string, AtZero>();
  readonly #clock: Clock;

  constructor(reader: Pick<SiteReader, "terminatingPods">, clock: Clock) {
    this.#clock = clock;
    this.#reader = reader;
  }

  /** Call with each object that is observed, so that a workload which has long been at zero is not waited for. */
  note(key: string, object: SiteObject | null | undefined): void {
    if (object?.spec?.replicas !== 0 || object.status?.replicas) {
      this.#atZero.delete(key);
      return;
    }
    const [version, nowMs] = [`${object.metadata.uid}/${object.metadata.generation}`, this.#clock.monotonicMs()];
    const known = this.#atZero.get(key);
    this.#atZero.set(key, { version, sinceMs: known?.version === version ? known.sinceMs : nowMs, seenAtMs: nowMs });
  }

  forgetUnread(): void {
    for (const [key, { seenAtMs }] of this.#atZero)
      if (this.#clock.monotonicMs() - seenAtMs > FORGET_AFTER_MS) this.#atZero.delete(key);
  }

  /** What may still be running of a workload that was last noted at zero. Undefined if nothing is. */
  async of(ref: ObjectRef, object: SiteObject): Promise<string | undefined> {
    const atZero = this.#atZero.get(objectKey(ref));
    // A StatefulSet counts a pod until it is gone.
    if (!atZero || (ref.kind === "StatefulSet" && !customApiVersion(ref))) return undefined;
    const { spec, status } = object;
    if (status?.terminatingReplicas === 0) return undefined;
    const selector = status?.selector ?? selectorText(spec?.selector);
    const pods = selector ? await this.#reader.terminatingPods(selector) : undefined;
    if (pods) return pods.length > 0 ? `pod ${listed(pods.map(({ name }) => name))} is terminating` : undefined;
    if (status?.terminatingReplicas) return `${ref.name} has terminating pods`;
    const graceSeconds =
      spec?.graceSeconds ?? spec?.template?.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
    if (atZero.seenAtMs - atZero.sinceMs >= graceSeconds * 1000) return undefined;
    return `the pods of ${ref.name} cannot be listed, so their grace period of ${graceSeconds}s is waited out`;
  }
}

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const labels = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  const expressions = matchExpressions.flatMap(
    ({ key, operator, values = [] }) => OPERATORS[operator]?.(key, values.join()) ?? [],
  );
  return [...labels, ...expressions].join();
}
