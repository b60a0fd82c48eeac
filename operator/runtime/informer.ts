import type { Logger } from "pino";
import { type Clock, sleepOn, systemClock } from "../../common/clock.ts";
import { getOrCreate } from "../../common/collections.ts";
import { messageOf } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { pathOf } from "../../kube/paths.ts";
import { type KubeObject, watchOnce } from "../../kube/watch.ts";

/** Watches that end sooner than this are spaced out, so that a proxy which closes them is not hammered. */
const SHORT_WATCH_MS = 1000;

export interface InformerOptions<T> {
  kind: string;
  /** Empty for all namespaces. */
  namespaces: string[];
  fieldSelector?: string;
  /** The server ends each watch after this long, so one that lasts much longer has gone silent. */
  watchSeconds?: number;
  clock?: Clock;
  onChange(before: T | undefined, after: T | undefined): void;
}

/** A cache of the objects of one kind, kept current by listing and then watching them. */
export class Informer<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #options: InformerOptions<T>;
  readonly #byNamespace = new Map<string, Map<string, T>>();
  readonly #unlisted: Set<string | undefined>;

  constructor(client: KubeClient, log: Logger, options: InformerOptions<T>) {
    this.#client = client;
    this.#log = log.child({ watch: options.kind });
    this.#options = options;
    this.#unlisted = new Set(options.namespaces.length > 0 ? options.namespaces : [undefined]);
  }

  get(namespace: string, name: string): T | undefined {
    return this.#byNamespace.get(namespace)?.get(name);
  }

  list(namespace?: string): T[] {
    const maps = namespace ? [this.#byNamespace.get(namespace)] : [...this.#byNamespace.values()];
    return maps.flatMap((objects) => [...(objects?.values() ?? [])]);
  }

  synced(): boolean {
    return this.#unlisted.size === 0;
  }

  async run(stop: AbortSignal): Promise<void> {
    await Promise.all([...this.#unlisted].map((namespace) => this.#keepCurrent(namespace, stop)));
  }

  async #keepCurrent(namespace: string | undefined, stop: AbortSignal): Promise<void> {
    const { clock = systemClock, watchSeconds: seconds = 30 } = this.#options;
    const onEvent = (object: T, exists: boolean): void => this.#change(object, exists);
    const selector = `fieldSelector=${encodeURIComponent(this.#options.fieldSelector ?? "")}`;
    const path = `${pathOf(this.#options.kind, namespace)}?${selector}`;
    for (let failures = 0; !stop.aborted; ) {
      let watchBegunMs = Number.POSITIVE_INFINITY;
      try {
        let version = await this.#list(path, namespace, stop);
        while (!stop.aborted) {
          watchBegunMs = clock.monotonicMs();
          version = await watchOnce(this.#client, clock, { path, from: version, seconds, stop, onEvent });
          failures = 0;
          const earlyMs = watchBegunMs + SHORT_WATCH_MS - clock.monotonicMs();
          if (earlyMs > 0) await sleepOn(clock, earlyMs, stop);
        }
      } catch (error) {
        if (stop.aborted) return;
        if (!hasStatus(error, 410)) this.#log.warn(`listing again: ${messageOf(error)}`);
        // A watch that ran for a while resets the backoff. Behind a load balancer that drops every watch, none ends
        // cleanly although nothing is wrong.
        if (clock.monotonicMs() - watchBegunMs > SHORT_WATCH_MS) failures = 0;
        await sleepOn(clock, Math.min(10_000, 100 * 2 ** failures++), stop);
      }
    }
  }

  async #list(path: string, namespace: string | undefined, signal: AbortSignal): Promise<string> {
    const list = await this.#client.list<T>(path, signal);
    const present = new Set(list.items.map(({ metadata }) => metadata.uid));
    for (const object of this.list(namespace)) if (!present.has(object.metadata.uid)) this.#change(object, false);
    for (const object of list.items) this.#change(object, true);
    this.#unlisted.delete(namespace);
    return list.resourceVersion;
  }

  #change(object: T, exists: boolean): void {
    const { namespace, name } = object.metadata;
    const objects = getOrCreate(this.#byNamespace, namespace, () => new Map<string, T>());
    const before = objects.get(name);
    // Nothing reads `managedFields` from this cache, and it is often larger than the rest of the object.
    delete (object.metadata as { managedFields?: unknown }).managedFields;
    if (exists) objects.set(name, object);
    else objects.delete(name);
    this.#options.onChange(before, exists ? object : undefined);
  }
}
