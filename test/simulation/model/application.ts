import { type Cluster, PARTITIONS, TOPIC, USER } from "./cluster.ts";
import type { Stored } from "./partition.ts";
import type { World } from "./world.ts";

/** What the clients know of one acknowledged record. */
export interface Acknowledged {
  id: number;
  partition: string;
  /** The cluster that acknowledged it. */
  home: string;
  /** One that was diverted has reached the application too. */
  consumed: boolean;
  /** It surfaced on a side that was already fenced. */
  late: boolean;
}

/** Producers and consumers, and the ledger that they keep. Only rights stop a producer: it heeds no alias. */
export class Application {
  /** By id. */
  ledger: Acknowledged[] = [];
  /** The chance of each in a round, on each side. */
  pace = { produce: 0, consume: 0 };
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  act(): void {
    const { clusters, random, kind } = this.#world;
    for (const cluster of clusters.filter(({ answers }) => answers)) {
      if (cluster.open && random.chance(this.pace.produce)) this.produce(cluster);
      const reading = Boolean(cluster.scaleOf("worker")) && cluster.may(USER, "read", TOPIC);
      if (kind !== "queue") cluster.readers = reading ? [USER] : [];
      if (reading && random.chance(this.pace.consume)) this.#consume(cluster);
    }
  }

  /** The application reads its diverted records itself. */
  takeDiverted(records: Stored[]): void {
    for (const { id } of records) (this.ledger[id] as Acknowledged).consumed = true;
  }

  produce(on: Cluster): void {
    const world = this.#world;
    const partition = on.partition(world.random.pick(PARTITIONS));
    if (!partition) return;
    const record = { id: this.ledger.length, atMs: world.nowMs };
    this.ledger.push({ id: record.id, partition: partition.id, home: on.name, consumed: false, late: !on.open });
    partition.append(record);
    world.tell({ is: "produced", on, partition, records: [record] });
  }

  #consume(on: Cluster): void {
    const world = this.#world;
    for (const partition of PARTITIONS.flatMap((id) => on.partition(id) ?? [])) {
      const { head } = partition;
      const records = partition.records.slice(head, this.pace.consume < 1 ? head + world.random.below(4) : undefined);
      if (records.length === 0) continue;
      partition.position = head + records.length;
      for (const { id } of records) (this.ledger[id] as Acknowledged).consumed = true;
      world.tell({ is: "consumed", on, partition, records });
    }
  }
}
