import type { Entry } from "../../../brokers/api/journal.ts";
import type { Event, Listener, Mishap } from "../events.ts";
import type { Random } from "../random.ts";
import { Application } from "./application.ts";
import type { Cluster } from "./cluster.ts";
import { Fleet } from "./fleet.ts";
import type { Install } from "./install.ts";

export const BROKER_KINDS = ["queue", "log", "native"] as const;
export type BrokerKind = (typeof BROKER_KINDS)[number];

export const START_MS = Date.parse("2030-01-01T00:00:00Z");
const ROUND_MS = { busy: 400, idle: 2000 };

/** Two regions, the application, the copiers and the installs, on a fake clock. */
export class World {
  readonly kind: BrokerKind;
  readonly random: Random;
  readonly clusters: readonly [Cluster, Cluster];
  readonly installs: Install[] = [];
  readonly application = new Application(this);
  readonly fleet = new Fleet(this);
  readonly listeners: Listener[] = [];
  rates: Partial<Record<Mishap, number>> = {};
  nowMs = START_MS;

  constructor(kind: BrokerKind, clusters: readonly [Cluster, Cluster], random: Random) {
    this.kind = kind;
    this.clusters = clusters;
    this.random = random;
  }

  named(name: string): Cluster {
    return this.clusters[this.clusters[0].name === name ? 0 : 1];
  }

  otherThan(name: string): Cluster {
    return this.clusters[this.clusters[0].name === name ? 1 : 0];
  }

  tell(event: Event): void {
    for (const listener of this.listeners) listener(event);
  }

  strikes(name: Mishap, detail: string): boolean {
    const struck = this.random.chance(this.rates[name] ?? 0);
    if (struck) this.tell({ is: "fault", name, detail });
    return struck;
  }

  /** Makes a control entry readable. Of those with one key, the highest version counts. */
  publish(on: Cluster, entry: Entry): void {
    const before = on.control.get(entry.key);
    if (entry.version <= (before?.version ?? 0)) return;
    on.control.set(entry.key, entry);
    this.tell({ is: "journalled", on, entry, before });
  }

  /** Every actor acts once, in any order. */
  round(): void {
    const { installs, random } = this;
    for (const install of installs) install.decide();
    const busy = installs.some((install) => install.busy);
    const actors = [
      ...installs.flatMap((install) => install.actors),
      ...this.fleet.actors(),
      () => this.application.act(),
    ];
    for (const act of random.shuffled(actors)) act();
    for (const cluster of this.clusters)
      if (cluster.unreadable.length > 0 && random.chance(0.4)) this.#surface(cluster);
    for (const install of installs) install.finishReading();
    this.nowMs += busy ? ROUND_MS.busy : ROUND_MS.idle;
  }

  /** Nobody gets anywhere for a while. Calls under way end first, as each has a deadline. */
  pass(ms: number): void {
    for (const install of this.installs) install.finishCalls();
    for (const cluster of this.clusters) while (cluster.unreadable.length > 0) this.#surface(cluster);
    this.nowMs += ms;
    for (const on of this.clusters) {
      for (const partition of on.partitions()) {
        const retentionMs = on.topics.get(partition.id.split("/")[0] ?? "")?.retentionMs ?? this.nowMs;
        const records = partition.expire(this.nowMs - retentionMs);
        if (records.length > 0) this.tell({ is: "expired", on, partition, records });
      }
    }
  }

  #surface(cluster: Cluster): void {
    const entry = cluster.unreadable.shift();
    if (entry) this.publish(cluster, entry);
  }
}
