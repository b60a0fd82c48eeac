import pLimit from "p-limit";
import type { Clock } from "../../../common/clock.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { CollectionWatch } from "./collection-watch.ts";

const AT_ONCE = 16;
/** How many reads that could wait one observation makes. The site's actions wait for the observation. */
const MOST_ROUTINE_READS = 32;
/**
 * For what a move waits on, where no watch is believed, since it may have gone silent a moment ago. Also for what is
 * polled while its resource acts.
 */
const URGENT_MS = { due: 250, limit: 3000 };
/**
 * When many plans move at once, what a watch also covers is read less often, or the reads would crowd out the moves. That
 * does not go for a fence.
 */
const MANY_URGENT_MS = { perEntry: 25, most: 30_000 };
/** For what no watch vouches for. The limit keeps well within the 30 s after which facts count as unknown. */
const POLLED_MS = { perEntry: 25, least: 1500, most: 16_000, limit: 22_000 };
/** What is watched is still read now and then, because a right that is taken away causes no event. */
const WATCHED_MS = { perEntry: 1000, least: 30_000 };

/** Who reads a value: a move that fences by scaling, any other move, a resource about to act, or one at rest. */
export type Need = "fence" | "urgent" | "active" | "routine";

function isOfMove(need: Need): boolean {
  return need === "fence" || need === "urgent";
}

export interface Loaded<T> {
  value: T;
  /** Where a change to the value would show: in one object of a collection or, without `name`, in any. */
  source?: { collection: string; name?: string; version?: string | undefined } | undefined;
}

interface Entry {
  last?: Loaded<unknown> & { atMs: number; changes: number; wasUrgent: boolean };
  /** Counts the changes that are known of. `last` is out of date if it began at a lower count. */
  changes: number;
  /**
   * Has the entry polled once more. Set after its first read, if an event may have missed it meanwhile; after a failed
   * observation; and when a list has changed, since a busy collection would otherwise be listed without pause.
   */
  isInDoubt?: boolean;
  observation: number;
}

/** The watch of one collection, and what it concerns. */
interface Watched {
  watch: CollectionWatch;
  /** By object name, with the empty name for the collection's list. */
  entries: Map<string, Entry>;
  /** The names of this observation's events that had no entry. A first read of such an object may have been under way. */
  strays: Set<string>;
}

/**
 * What was last read at a site. Every value comes from a request of its own: a watch only says when to read again, so
 * the cache holds nothing that was not asked for, and is never behind the operator's own writes. Whatever no watch
 * vouches for is polled.
 */
export class SiteCache {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #limit = pLimit(AT_ONCE);
  readonly #entries = new Map<string, Entry>();
  /** By collection. */
  readonly #watches = new Map<string, Watched>();
  #onChange: (() => void) | undefined;
  #observation = { number: 0, routineReads: 0, urgent: 0, polled: 0 };
  /** How many entries the last observation had of each sort. */
  #before = { urgent: 0, polled: 0 };

  constructor(client: KubeClient, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
  }

  /** Starts watching. `onChange` is called whenever an observation would have something to read. */
  watch(onChange: () => void): void {
    this.#onChange = onChange;
  }

  /** Runs one observation, which calls `read` for all that it needs. Whatever it does not ask for is forgotten. */
  async observe<Facts>(work: () => Promise<Facts>): Promise<Facts> {
    const observation = { number: this.#observation.number + 1, routineReads: 0, urgent: 0, polled: 0 };
    this.#observation = observation;
    for (const { strays } of this.#watches.values()) strays.clear();
    const facts = await work().catch((error: unknown) => {
      this.#limit.clearQueue();
      // What failed this observation may have silenced the watches too.
      for (const entry of this.#entries.values()) entry.isInDoubt = true;
      throw error;
    });
    this.#before = observation;
    this.#forgetUnasked();
    if (observation.routineReads > MOST_ROUTINE_READS && observation.urgent === 0) this.#onChange?.();
    return facts;
  }

  /**
   * The value under `key`, loaded anew if that is due. An unchanged value keeps its identity. One that is not due comes
   * without a promise, since a fleet's site has thousands.
   */
  read<T>(key: string, need: Need, load: () => Promise<Loaded<T>>): T | Promise<T> {
    const isUrgent = isOfMove(need);
    const entry = getOrCreate(this.#entries, key, (): Entry => ({ changes: 0, observation: 0 }));
    entry.observation = this.#observation.number;
    if (isUrgent) this.#observation.urgent++;
    if (entry.last) entry.last.wasUrgent &&= isUrgent;
    if (!this.#isDue(entry, need)) return entry.last?.value as T;
    const observation = this.#observation;
    return this.#limit(async () => {
      const begun = { atMs: this.#clock.monotonicMs(), changes: entry.changes, wasUrgent: isUrgent };
      entry.isInDoubt = false;
      const { value, source } = await load();
      const kept = entry.last && sameJson(entry.last.value, value) ? (entry.last.value as T) : value;
      entry.last = { ...begun, value: kept, source };
      const watched = source && this.#onChange && this.#watchOf(source.collection);
      if (watched && !watched.entries.has(source.name ?? "")) {
        watched.entries.set(source.name ?? "", entry);
        const isOfEarlierObservation = observation !== this.#observation;
        entry.isInDoubt ||= source.name === undefined || isOfEarlierObservation || watched.strays.has(source.name);
      }
      return kept;
    });
  }

  /** Makes a change, after which `key` is read anew. Even a write that fails may have taken effect. */
  async write(key: string, change: () => Promise<unknown>): Promise<void> {
    await change().finally(() => {
      const entry = this.#entries.get(key);
      if (entry) entry.changes++;
    });
  }

  expireAll(): void {
    for (const entry of this.#entries.values()) entry.changes++;
  }

  close(): void {
    this.#onChange = undefined;
    for (const { watch } of this.#watches.values()) watch.close();
  }

  #isDue({ last, changes, isInDoubt }: Entry, need: Need): boolean {
    if (last?.changes !== changes || (isOfMove(need) && !last.wasUrgent)) return true;
    const watch = last.source && this.#watches.get(last.source.collection)?.watch;
    const isWatched = !isInDoubt && watch?.vouchesFor(last.atMs) === true;
    if (!isWatched) this.#observation.polled++;
    const isPressing = isOfMove(need) || (need === "active" && !isWatched);
    const { due, limit } = isPressing ? this.#urgentMs(isWatched && need !== "fence") : this.#restMs(isWatched);
    const ageMs = this.#clock.monotonicMs() - last.atMs;
    return ageMs >= limit || (ageMs >= due && ++this.#observation.routineReads <= MOST_ROUTINE_READS);
  }

  #urgentMs(mayRest: boolean): { due: number; limit: number } {
    const restMs = mayRest ? Math.min(MANY_URGENT_MS.most, this.#before.urgent * MANY_URGENT_MS.perEntry) : 0;
    return { due: Math.max(URGENT_MS.due, restMs), limit: URGENT_MS.limit + restMs };
  }

  /** The more entries there are, the longer each rests, so that the rate of requests stays flat. */
  #restMs(isWatched: boolean): { due: number; limit: number } {
    if (isWatched)
      return { due: Math.max(WATCHED_MS.least, this.#entries.size * WATCHED_MS.perEntry), limit: Infinity };
    const { perEntry, least, most, limit } = POLLED_MS;
    return { due: Math.min(most, Math.max(least, this.#before.polled * perEntry)), limit };
  }

  /** Starts the watch if there is none. */
  #watchOf(collection: string): Watched {
    return getOrCreate(this.#watches, collection, () => {
      const [entries, strays] = [new Map<string, Entry>(), new Set<string>()];
      const onEvent = ({ name, resourceVersion }: ObjectMeta, exists: boolean): void => {
        const [object, list] = [entries.get(name), entries.get("")];
        if (!object) strays.add(name);
        else if (!exists || object.last?.source?.version !== resourceVersion) this.#noteChange(object);
        if (list?.last?.wasUrgent) this.#noteChange(list);
        else if (list) list.isInDoubt = true;
      };
      return { watch: new CollectionWatch(this.#client, collection, onEvent, this.#clock), entries, strays };
    });
  }

  #noteChange(entry: Entry): void {
    entry.changes++;
    this.#onChange?.();
  }

  #forgetUnasked(): void {
    const isUnasked = ({ observation }: Entry): boolean => observation !== this.#observation.number;
    const { size } = this.#entries;
    for (const [key, entry] of this.#entries) if (isUnasked(entry)) this.#entries.delete(key);
    if (this.#entries.size === size) return;
    for (const [collection, { watch, entries }] of this.#watches) {
      for (const [name, entry] of entries) if (isUnasked(entry)) entries.delete(name);
      if (entries.size > 0) continue;
      watch.close();
      this.#watches.delete(collection);
    }
  }
}
