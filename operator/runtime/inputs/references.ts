import { Interests } from "../../../common/interests.ts";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import type { Cache } from "../../observe/caches.ts";

export type Named = Pick<ObjectMeta, "namespace" | "name">;

/** Records which Kubernetes objects each decision looks up, so that an edit leads to the resources that it concerns. */
export class References {
  readonly #readers = new Interests();
  #lookedUp: Set<string> | undefined;

  /** The same cache, with its look-ups recorded. One that finds nothing counts too, since the object may yet come. */
  recording<T>(kind: string, cache: Cache<T>): Cache<T> {
    return {
      get: (namespace, name) => {
        this.#lookedUp?.add(`${kind}/${namespace}/${name}`);
        return cache.get(namespace, name);
      },
      list: (namespace) => {
        this.#lookedUp?.add(namespace ? `${kind}/${namespace}` : kind);
        return cache.list(namespace);
      },
    };
  }

  /** Runs a decision, whose look-ups replace those of the resource's last. */
  during<T>(resourceKey: string, decide: () => T): T {
    const lookedUp = new Set<string>();
    this.#lookedUp = lookedUp;
    try {
      return decide();
    } finally {
      this.#lookedUp = undefined;
      this.#readers.set(resourceKey, lookedUp);
    }
  }

  /** The keys of the resources whose last decision looked this object up, or listed its kind. */
  readersOf(kind: string, { namespace, name }: Named): string[] {
    return [`${kind}/${namespace}/${name}`, `${kind}/${namespace}`, kind].flatMap((it) => this.#readers.keysOf(it));
  }
}
