import pLimit from "p-limit";
import { type Clock, systemClock } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { memoize } from "../../../common/memoize.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { apiVersionOf } from "../../../kube/paths.ts";
import type { ObjectRef, ReadRequest, SiteAction } from "../../decide/model/decision.ts";
import {
  type Autoscaler,
  type AutoscalerKind,
  EPOCH_ANNOTATION,
  objectKey,
  PAUSED_ANNOTATION,
  PAUSED_BY_ANNOTATION,
  REPLICATOR_LABEL,
  refOf,
  SITE_PROBE,
  type SiteFacts,
  type SiteObject,
} from "../../decide/model/site-objects.ts";
import type { Probe } from "../monitor/probe.ts";
import { type Loaded, type Need, SiteCache } from "./cache.ts";
import { DnsLookups } from "./dns-lookups.ts";
import { describeRule } from "./kinds.ts";
import { AUTOSCALERS, SiteReader, unknownFor } from "./reader.ts";
import { TerminatingPods } from "./terminating-pods.ts";

const PROBE_KEY = objectKey(SITE_PROBE);
const REPLICATOR_PODS = "Pod";

/** `forbidden` is the API server's refusal to show the object. */
type ObjectRead = Known<SiteObject | null> & { forbidden?: unknown };

/**
 * Reads and changes the Kubernetes objects of one site. Objects are read by name, and again when a watch says that they
 * have changed. A site that grants no `watch` is polled. Only autoscalers and pods are listed, where that is allowed.
 */
export class SiteProbe implements Probe<SiteFacts, SiteAction> {
  readonly intervalMs = { resting: 3000, urgent: 1000 };
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #reader: SiteReader;
  readonly #cache: SiteCache;
  readonly #pods: TerminatingPods;
  readonly #dns: DnsLookups;
  #objects: SiteFacts["objects"] = new Map();
  #hasFailed = false;

  constructor(client: KubeClient, namespace: string, clock: Clock = systemClock) {
    this.#client = client;
    this.#namespace = namespace;
    this.#reader = new SiteReader(client, namespace, clock);
    this.#cache = new SiteCache(client, clock);
    this.#pods = new TerminatingPods(this.#reader, clock);
    this.#dns = new DnsLookups(clock);
  }

  watch(onChange: () => void): void {
    this.#cache.watch(onChange);
  }

  observe(readRequests: ReadRequest[], active: ReadRequest[] = []): Promise<SiteFacts> {
    return this.#cache.observe(async () => {
      // While the site is down, one request finds that out. All the reads would each dial a connection.
      if (this.#hasFailed) await this.#load(SITE_PROBE);
      this.#hasFailed = true;
      const wanted = wantedBy(readRequests, active);
      const ofAutoscalers = readRequests.filter(({ autoscalers }) => autoscalers);
      const [autoscalers, read] = await Promise.all([
        ofAutoscalers.length > 0 ? this.#autoscalers(ofAutoscalers.some(isUrgent) ? "urgent" : "routine") : undefined,
        this.#readAll(wanted),
      ]);
      // One forbidden object must not make the site unknown to the resources that do not need that object.
      if (read.length > 0 && read.every(({ forbidden }) => forbidden)) throw read[0]?.forbidden;
      const objects: SiteFacts["objects"] = new Map();
      const unusable = new Map<string, string>();
      wanted.forEach(({ key }, index) => {
        const { value, unknown } = read[index] as ObjectRead;
        if (unknown === undefined) objects.set(key, value);
        else unusable.set(key, unknown);
        this.#pods.note(key, value);
      });
      this.#pods.forgetUnread();
      await this.#addTerminatingReplicators(objects);
      this.#objects = objects;
      const terminating = await this.#terminating(readRequests);
      const lookups = this.#dns.results(readRequests.flatMap((readRequest) => readRequest.lookups ?? []));
      this.#hasFailed = false;
      return { namespace: this.#namespace, objects, unusable, terminating, lookups, autoscalers };
    });
  }

  perform(action: SiteAction): Promise<void> {
    return this.#cache.write(changedBy(action), () => this.#perform(action));
  }

  isIndependent(): boolean {
    return true;
  }

  close(): Promise<void> {
    this.#cache.close();
    return this.#client.close();
  }

  /** In the order of `wanted`. Only what has to be loaded is awaited. */
  async #readAll(wanted: Wanted[]): Promise<ObjectRead[]> {
    const read = wanted.map(({ key, ref, need }) =>
      key === PROBE_KEY ? this.#readProbe(ref) : this.#cache.read(key, need, () => this.#load(ref)),
    );
    const loading = read.filter((it) => it instanceof Promise);
    const loaded = (await Promise.all(loading)).values();
    return read.map((it) => (it instanceof Promise ? (loaded.next().value as ObjectRead) : it));
  }

  /** `SITE_PROBE` never comes from the cache, so that no observation succeeds unless the site has just answered. */
  async #readProbe(ref: ObjectRef): Promise<ObjectRead> {
    const [{ value }, before] = [await this.#load(ref), this.#objects.get(PROBE_KEY)];
    return before && sameJson(before, value.value) ? { value: before } : value;
  }

  #load(ref: ObjectRef): Promise<Loaded<ObjectRead>> {
    return this.#reader.read(ref).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return { value: { ...unknownFor(error), forbidden: error } };
    });
  }

  /** A pod on a dead node is not ready, so no pods are listed while all replicators are ready. */
  async #addTerminatingReplicators(objects: SiteFacts["objects"]): Promise<void> {
    const unready: { key: string; name: string; object: SiteObject }[] = [];
    objects.forEach((object, key) => {
      const name = object?.metadata.labels?.[REPLICATOR_LABEL];
      if (object && name && object.status?.readyReplicas !== object.spec?.replicas) unready.push({ key, name, object });
    });
    if (unready.length === 0) return;
    const pods = await this.#cache.read(REPLICATOR_PODS, "routine", () => this.#reader.terminatingReplicators());
    for (const { key, name, object } of pods ? unready : []) {
      const [withPods, before] = [{ ...object, terminatingPods: pods?.[name] ?? [] }, this.#objects.get(key)];
      objects.set(key, before && sameJson(before, withPods) ? before : withPods);
    }
  }

  async #perform(action: SiteAction): Promise<void> {
    const [client, reader] = [this.#client, this.#reader];
    switch (action.do) {
      case "apply": {
        const { manifest } = action;
        await client.apply(await reader.path(refOf(manifest)), {
          apiVersion: apiVersionOf(manifest.kind),
          ...manifest,
        });
        return;
      }
      case "adopt":
        await client.merge(await reader.path(refOf(action.patch)), action.patch);
        return;
      case "delete":
        return client.delete(await reader.path(action.object));
      case "forceDelete":
        return this.#forceDelete(action.pod, action.uid);
      case "scale":
        // The workload is unknown until it is read again, or undoing a move could mistake the old scale for the
        // restored one.
        this.#objects.delete(objectKey(action.workload));
        await client.merge(`${await reader.path(action.workload)}/scale`, { spec: { replicas: action.replicas } });
        return;
      case "restart": {
        const annotations = { [EPOCH_ANNOTATION]: String(action.epoch) };
        await client.merge(await reader.path(action.workload), { spec: { template: { metadata: { annotations } } } });
        return;
      }
      case "pause":
      case "unpause": {
        const { apiVersion } = AUTOSCALERS.ScaledObject;
        const [replicas, by] = action.do === "pause" ? ["0", action.by] : [null, null];
        const annotations = { [PAUSED_ANNOTATION]: replicas, [PAUSED_BY_ANNOTATION]: by };
        const path = await reader.path({ apiVersion, kind: "ScaledObject", name: action.scaledObject });
        await client.merge(path, { metadata: { annotations } });
        return;
      }
    }
  }

  async #forceDelete(name: string, uid: string): Promise<void> {
    const path = await this.#reader.path({ kind: "Pod", name });
    await this.#client.delete(path, { gracePeriodSeconds: 0, preconditions: { uid } }).catch((error: unknown) => {
      // A conflict means that the name already belongs to the pod's replacement.
      if (hasStatus(error, 409)) return;
      if (!hasStatus(error, 403)) throw error;
      const rule = describeRule("v1", [{ verb: "delete", resource: "pods" }]);
      throw new Error(`Give the operator the rule ${rule} there, or run kubectl delete pod ${name} --force.`);
    });
  }

  /** Only a move that fences by scaling workloads waits for pods, so no other read request has pods listed. */
  async #terminating(readRequests: ReadRequest[]): Promise<Map<string, string>> {
    const awaited = readRequests.flatMap(({ awaitsPods, objects = [] }) => (awaitsPods ? objects : []));
    const found = await pLimit(8).map(awaited, async (ref): Promise<[string, string][]> => {
      const object = this.#objects.get(objectKey(ref));
      const what = object && (await this.#pods.of(ref, object));
      return what ? [[objectKey(ref), what]] : [];
    });
    return new Map(found.flat());
  }

  async #autoscalers(need: Need): Promise<SiteFacts["autoscalers"]> {
    const list = async (kind: AutoscalerKind): Promise<Known<Autoscaler[]>> =>
      this.#cache.read(kind, need, () => this.#reader.autoscalers(kind));
    const [HorizontalPodAutoscaler, ScaledObject] = await Promise.all([
      list("HorizontalPodAutoscaler"),
      list("ScaledObject"),
    ]);
    return { HorizontalPodAutoscaler, ScaledObject };
  }
}

interface Wanted {
  key: string;
  ref: ObjectRef;
  need: Need;
}

function isUrgent({ urgent, awaitsPods }: ReadRequest): boolean {
  return urgent === true || awaitsPods === true;
}

const keyedObjects = memoize(({ objects = [] }: ReadRequest) => objects.map((ref) => ({ key: objectKey(ref), ref })));

/** Each object once, with the urgent ones first, since only so many are read in one observation. */
function wantedBy(readRequests: ReadRequest[], active: ReadRequest[]): Wanted[] {
  const wanted = new Map<string, Wanted>();
  const add = (need: Need, asking: ReadRequest[]): void => {
    for (const readRequest of asking)
      for (const { key, ref } of keyedObjects(readRequest)) if (!wanted.has(key)) wanted.set(key, { key, ref, need });
  };
  add(
    "fence",
    readRequests.filter(({ awaitsPods }) => awaitsPods),
  );
  add("urgent", readRequests.filter(isUrgent));
  add("active", active);
  add("routine", readRequests);
  return [...wanted.values()];
}

/** The key under which the cache has what an action changes. */
function changedBy(action: SiteAction): string {
  switch (action.do) {
    case "apply":
      return objectKey(refOf(action.manifest));
    case "adopt":
      return objectKey(refOf(action.patch));
    case "delete":
      return objectKey(action.object);
    case "forceDelete":
      return REPLICATOR_PODS;
    case "scale":
    case "restart":
      return objectKey(action.workload);
    case "pause":
    case "unpause":
      return "ScaledObject" satisfies AutoscalerKind;
  }
}
