import type { Clock } from "../../common/clock.ts";
import { getOrCreate } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import type { ObjectMeta } from "../../crds/schema/common.ts";
import { KubeError } from "../../kube/errors.ts";
import type { ManagedFields } from "../../operator/decide/model/site-objects.ts";
import type { Random } from "../virtual-time/random.ts";

/** A stored object is never changed, only replaced. */
export interface Stored {
  metadata: ObjectMeta & { managedFields?: ManagedFields[] | undefined };
  spec?: object;
  status?: object;
  data?: Record<string, string>;
}

export type Draft = Omit<Stored, "metadata"> & { metadata?: Partial<Stored["metadata"]> };

export interface Change {
  plural: string;
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: Stored;
}

/** The objects of one Kubernetes cluster. It has one namespace that holds objects, and keeps every change. */
export class Store {
  readonly namespace: string;
  /** The change that made resource version n is at index n - 1. */
  readonly changes: Change[] = [];
  readonly watchers = new Set<(change: Change) => void>();
  readonly #collections = new Map<string, Map<string, Stored>>();
  readonly #clock: Clock;
  readonly #random: Random;

  constructor(namespace: string, clock: Clock, random: Random) {
    this.namespace = namespace;
    this.#clock = clock;
    this.#random = random;
  }

  get<T = Stored>(plural: string, name: string): T | undefined {
    return this.#collections.get(plural)?.get(name) as T | undefined;
  }

  list<T = Stored>(plural: string): T[] {
    return [...(this.#collections.get(plural)?.values() ?? [])] as T[];
  }

  /** Creates or replaces an object. A resource version in `draft` is a precondition, and no change makes no version. */
  put(plural: string, name: string, draft: Draft): Stored {
    const before = this.get(plural, name);
    const { resourceVersion: expected, labels, annotations, finalizers, managedFields } = draft.metadata ?? {};
    if (expected && expected !== before?.metadata.resourceVersion)
      throw new KubeError(409, `Operation cannot be fulfilled on ${plural} "${name}": the object has been modified`);
    const own = before?.metadata ?? this.#newMetadata(name);
    const generation = (own.generation ?? 0) + (before && sameJson(before.spec, draft.spec) ? 0 : 1);
    const object = { ...draft, metadata: { ...own, generation, labels, annotations, finalizers, managedFields } };
    if (before && sameJson(before, object)) return before;
    const isReleased = own.deletionTimestamp !== undefined && !finalizers?.length;
    return this.#commit(plural, isReleased ? "DELETED" : before ? "MODIFIED" : "ADDED", object);
  }

  /** An object that has finalizers stays until they are removed. */
  delete(plural: string, name: string): void {
    const object = this.get(plural, name);
    if (!object || object.metadata.deletionTimestamp) return;
    const { finalizers, generation = 0 } = object.metadata;
    const metadata = { ...object.metadata, deletionTimestamp: this.#now(), generation: generation + 1 };
    if (finalizers?.length) this.#commit(plural, "MODIFIED", { ...object, metadata });
    else this.#commit(plural, "DELETED", object);
  }

  #newMetadata(name: string): ObjectMeta {
    const { namespace } = this;
    return { name, namespace, uid: this.#random.uuid(), resourceVersion: "", creationTimestamp: this.#now() };
  }

  #now(): string {
    return new Date(this.#clock.wallMs()).toISOString().replace(/\.\d+Z$/, "Z");
  }

  #commit(plural: string, type: Change["type"], given: Stored): Stored {
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: String(this.changes.length + 1) } };
    const collection = getOrCreate(this.#collections, plural, () => new Map<string, Stored>());
    if (type === "DELETED") collection.delete(object.metadata.name);
    else collection.set(object.metadata.name, object);
    const change = { plural, type, object };
    this.changes.push(change);
    for (const watcher of [...this.watchers]) watcher(change);
    return object;
  }
}
