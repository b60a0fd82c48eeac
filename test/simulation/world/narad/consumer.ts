import type { Lease } from "../../../sandbox/narad/stand-in/partition.ts";
import type { Topic } from "../../../sandbox/narad/stand-in/topic.ts";
import type { App } from "../apps.ts";
import type { Client } from "../broker.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";

/**
 * The application's consumers at one site. They run while their Deployment has replicas, and finish their records in any
 * order. A record is consumed only once its acknowledgement has been taken.
 */
export class NaradConsumer implements Client {
  readonly #world: World;
  readonly #app: App;
  readonly #group: string;
  readonly #on: Region;
  #held: { topic: Topic; lease: Lease }[] = [];

  constructor(world: World, app: App, group: string, on: Region) {
    this.#world = world;
    this.#app = app;
    this.#group = group;
    this.#on = on;
  }

  step(): void {
    const [{ random, pace }, app, on] = [this.#world, this.#app, this.#on];
    if (on.kubelet.isDown || !on.isUp) this.#held = [];
    else if (on.scaleOf(app) === 0) this.#finish(1);
    else if (random.chance(pace.consume)) {
      for (const name of on.topicsOf(app))
        if (on.narad.serves(app, "READ", name)) this.#take(on.narad.state.topic(name));
      this.#finish(pace.commit);
    }
  }

  #take(topic: Topic): void {
    for (let left = this.#world.pace.batch * topic.partitions.length; left > 0; left--) {
      const lease = topic.leaseAny();
      if (!lease) return;
      this.#held.push({ topic, lease });
    }
  }

  /** Acknowledges each record with this chance. One whose acknowledgement is refused is delivered again later. */
  #finish(chance: number): void {
    const [world, on, group] = [this.#world, this.#on, this.#group];
    for (const { topic, lease } of this.#held.splice(0)) {
      if (!world.random.chance(chance)) {
        this.#held.push({ topic, lease });
        continue;
      }
      const { partition: index, offset, payload } = lease.record;
      const [partition, record] = [topic.partition(index), world.ledger.of({ value: payload })];
      const isHeld = on.narad.state.topics.get(topic.name) === topic && partition.leaseOf(offset, lease.handle);
      if (!record || !isHeld || !on.narad.serves(this.#app, "READ", topic.name)) continue;
      partition.ack(lease, false);
      world.tell({ is: "delivered", on, group, record, offset });
      record.deliveredTo.add(group);
    }
  }
}
