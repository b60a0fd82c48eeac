import type { Clock } from "../../../common/clock.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { hasStatus, KubeError } from "../../../kube/errors.ts";
import { pathIn, pathOf, withLabels } from "../../../kube/paths.ts";
import type { ObjectRef } from "../../decide/model/decision.ts";
import {
  type Autoscaler,
  type AutoscalerKind,
  customApiVersion,
  REPLICATOR_LABEL,
  type SiteObject,
  type TerminatingPod,
} from "../../decide/model/site-objects.ts";
import type { Loaded } from "./cache.ts";
import { describeRule, type Permission, SiteKinds } from "./kinds.ts";

/** What the operator needs on each kind of autoscaler. ScaledObjects are patched in order to pause them. */
export const AUTOSCALERS: Record<AutoscalerKind, { apiVersion: string; verbs: string[] }> = {
  HorizontalPodAutoscaler: { apiVersion: "autoscaling/v2", verbs: ["list"] },
  ScaledObject: { apiVersion: "keda.sh/v1alpha1", verbs: ["list", "patch"] },
};

/** Kinds that have a pod template but restart no pod when it changes. */
const NOT_ROLLING = ["ReplicaSet", "ReplicationController"];
const EXITED = ["Succeeded", "Failed"];
const MANAGED_BY = "app.kubernetes.io/managed-by";

interface Pod {
  metadata: { name: string; uid: string; labels?: Record<string, string>; deletionTimestamp?: string };
  status?: { phase?: string };
}

type Replicas = Pick<SiteObject, "spec" | "status">;

export function unknownFor(error: unknown): { unknown: string } {
  return { unknown: `${capitalized(messageOf(error)).replace(/\.$/, "")}.` };
}

/**
 * Makes one object unknown if the API server refused it, which says nothing of the rest of the site. Rethrows other
 * errors.
 */
function refusal(error: unknown): Loaded<{ unknown: string }> {
  if (error instanceof KubeError) return { value: unknownFor(error) };
  throw error;
}

/** Reads one namespace's objects, whatever their kind. */
export class SiteReader {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #kinds: SiteKinds;

  constructor(client: KubeClient, namespace: string, clock: Clock) {
    this.#client = client;
    this.#namespace = namespace;
    this.#kinds = new SiteKinds(client, namespace, clock);
  }

  async path(ref: ObjectRef): Promise<string> {
    const apiVersion = customApiVersion(ref);
    if (!apiVersion) return pathOf(ref.kind, this.#namespace, ref.name);
    const kind = await this.#kinds.find(apiVersion, ref.kind);
    if (!kind) throw new Error(`The site has no ${ref.kind} in ${apiVersion}.`);
    return pathIn(apiVersion, kind.plural, this.#namespace, ref.name);
  }

  /** The value is null if the object does not exist. */
  async read(ref: ObjectRef): Promise<Loaded<Known<SiteObject | null>>> {
    const apiVersion = customApiVersion(ref);
    if (apiVersion) return this.#workload(apiVersion, ref).catch(refusal);
    const object = (await this.#client.get<SiteObject>(await this.path(ref))) ?? null;
    const collection = pathOf(ref.kind, this.#namespace);
    if (ref.kind !== "Secret") return found(collection, ref.name, object);
    // Only Understudy's own Secrets are watched. Even the metadata of another's may have a copy of its content.
    if (object && object.metadata.labels?.[MANAGED_BY] !== "understudy") return { value: { value: object } };
    return found(withLabels(collection, `${MANAGED_BY}=understudy`), ref.name, object);
  }

  /** Never throws, since a move can do without knowing the autoscalers. */
  autoscalers(kind: AutoscalerKind): Promise<Loaded<Known<Autoscaler[]>>> {
    return this.#autoscalers(kind).catch((error: unknown) => ({ value: unknownFor(error) }));
  }

  /** The terminating pods that match. Undefined where the site's Role does not allow listing pods. */
  async terminatingPods(selector: string): Promise<TerminatingPod[] | undefined> {
    return (await this.#terminating(selector))?.map(asTerminating);
  }

  /** The terminating pods of all replicators, by StatefulSet. Undefined where pods may not be listed. */
  async terminatingReplicators(): Promise<Loaded<Record<string, TerminatingPod[]> | undefined>> {
    const pods = await this.#terminating(REPLICATOR_LABEL);
    if (!pods) return { value: undefined };
    const value: Record<string, TerminatingPod[]> = Object.create(null);
    for (const pod of pods) {
      const name = pod.metadata.labels?.[REPLICATOR_LABEL] ?? "";
      value[name] = [...(value[name] ?? []), asTerminating(pod)];
    }
    return { value, source: { collection: withLabels(pathOf("Pod", this.#namespace), REPLICATOR_LABEL) } };
  }

  async #terminating(selector: string): Promise<Pod[] | undefined> {
    const path = withLabels(pathOf("Pod", this.#namespace), selector);
    const list = await this.#client.get<{ items: Pod[] }>(path).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
    });
    return list?.items.filter(
      ({ metadata, status }) => metadata.deletionTimestamp && !EXITED.includes(status?.phase ?? ""),
    );
  }

  async #autoscalers(kind: AutoscalerKind): Promise<Loaded<Known<Autoscaler[]>>> {
    const { apiVersion, verbs } = AUTOSCALERS[kind];
    const served = await this.#kinds.find(apiVersion, kind);
    if (!served) return { value: { value: [] } };
    const rights = verbs.map((verb) => ({ verb, resource: served.plural }));
    const lacking = await this.#kinds.lacking(apiVersion, rights);
    if (lacking.length > 0)
      return { value: { unknown: `Give the operator the rule ${describeRule(apiVersion, lacking)} there.` } };
    const collection = pathIn(apiVersion, served.plural, this.#namespace);
    const { items = [] } = (await this.#client.get<{ items: Autoscaler[] }>(collection)) ?? {};
    // An autoscaler's status changes all the time, and concerns no decision.
    const value = items.map(({ metadata: { name, annotations }, spec }) => ({ metadata: { name, annotations }, spec }));
    return { value: { value }, source: { collection } };
  }

  /**
   * Reads a custom workload into the shape of a Deployment. Its replicas come from its scale subresource, and it has a
   * template only if changing that restarts its pods.
   */
  async #workload(apiVersion: string, { kind, name }: ObjectRef): Promise<Loaded<Known<SiteObject | null>>> {
    const served = await this.#kinds.find(apiVersion, kind);
    if (!served) return { value: { value: null } };
    if (!served.scalable)
      return { value: { unknown: "Its kind has no scale subresource. List the workload that runs its pods." } };
    const resource = served.plural;
    const rights = ["get", "patch"].flatMap((verb): Permission[] => [
      { verb, resource },
      { verb, resource, subresource: "scale" },
    ]);
    const lacking = await this.#kinds.lacking(apiVersion, rights, name);
    if (lacking.length > 0) {
      const where = "in the site's Role, or through the chart's workloadRules";
      return { value: { unknown: `Give the operator the rule ${describeRule(apiVersion, lacking)}, ${where}.` } };
    }
    const collection = pathIn(apiVersion, resource, this.#namespace);
    const path = pathIn(apiVersion, resource, this.#namespace, name);
    const object = await this.#client.get<SiteObject>(path);
    const scale = object && (await this.#client.get<Replicas>(`${path}/scale`));
    if (!object || !scale) return found(collection, name, null);
    const template = object.spec?.template;
    const rolls = template?.spec?.containers !== undefined && !NOT_ROLLING.includes(kind);
    const graceSeconds = template?.spec?.terminationGracePeriodSeconds;
    // A Scale omits `replicas` when it is zero.
    const spec = { replicas: scale.spec?.replicas ?? 0, template: rolls ? template : undefined, graceSeconds };
    const status = { replicas: scale.status?.replicas, selector: scale.status?.selector };
    return found(collection, name, { metadata: object.metadata, spec, status });
  }
}

function found(collection: string, name: string, object: SiteObject | null): Loaded<Known<SiteObject | null>> {
  return { value: { value: object }, source: { collection, name, version: object?.metadata.resourceVersion } };
}

function asTerminating({ metadata: { name, uid, deletionTimestamp = "" } }: Pod): TerminatingPod {
  return { name, uid, graceEndsMs: Date.parse(deletionTimestamp) };
}
