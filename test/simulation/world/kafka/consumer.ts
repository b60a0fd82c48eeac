import { MemoryClient } from "../../../memory-kafka/client.ts";
import { outcomeOf } from "../../../memory-kafka/refusal.ts";
import type { Committer } from "../../../memory-kafka/state/groups.ts";
import type { Log } from "../../../memory-kafka/storage/log.ts";
import type { App } from "../apps.ts";
import type { Client } from "../broker.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";

const MEMBER = "the-member";

interface Assigned {
  topic: string;
  index: number;
  log: Log;
  offset: number;
  isCommitted: boolean;
}

/**
 * A group's consumer at one site. It runs while its Deployment has replicas, and reads all of the application's topics
 * on that side. Any error makes it start again from the group's positions.
 */
export class KafkaConsumer implements Client {
  readonly group: string;
  readonly #world: World;
  readonly #app: App;
  readonly #on: Region;
  readonly #client: MemoryClient;
  #session: { committer: Committer; assigned: Assigned[] } | undefined;

  constructor(world: World, app: App, group: string, on: Region) {
    this.#world = world;
    this.#app = app;
    this.group = group;
    this.#on = on;
    this.#client = new MemoryClient(on.kafka, app.name);
  }

  step(): void {
    const [{ random, pace }, app, on] = [this.#world, this.#app, this.#on];
    if (on.kubelet.isDown || !on.isUp) this.#leave();
    else if (on.scaleOf(app) === 0 || !this.#world.groupsOf(app).includes(this.group)) this.#stop();
    else if (on.kafka.state.users.accepts(app.name, app.password) && random.chance(pace.consume)) {
      if (outcomeOf(() => this.#poll()).errorCode !== 0) this.#leave();
    }
  }

  #stop(): void {
    if (this.#session) outcomeOf(() => this.#commit());
    this.#leave();
  }

  #leave(): void {
    if (this.#session) this.#client.leave(this.group, MEMBER);
    this.#session = undefined;
  }

  #poll(): void {
    const [world, on, { group }] = [this.#world, this.#on, this];
    for (const it of this.#assigned()) {
      // A consumer stays in its group when a purge or retention overtakes it.
      it.offset = Math.max(it.offset, it.log.start);
      if (it.offset === it.log.lastStableOffset) continue;
      const records = this.#client.read(it.topic, it.index, it.offset);
      const taken = records.slice(0, world.pace.batch);
      for (const read of taken) {
        const record = world.ledger.of(read);
        if (record) world.tell({ is: "delivered", on, group, record, offset: read.offset });
        record?.deliveredTo.add(group);
      }
      it.offset = records[taken.length]?.offset ?? Math.max(it.offset, it.log.lastStableOffset);
      it.isCommitted = false;
    }
    if (world.random.chance(world.pace.commit)) this.#commit();
  }

  /** The group rebalances when its partitions change. */
  #assigned(): Assigned[] {
    const { topics } = this.#on.kafka.state;
    const names = this.#on.topicsOf(this.#app);
    const partitions = names.flatMap((topic) =>
      topics.named(topic).partitions.map(({ log }, index) => ({ topic, index, log })),
    );
    const before = this.#session?.assigned;
    if (before?.length === partitions.length && before.every(({ log }, at) => log === partitions[at]?.log))
      return before;
    const committer = this.#client.join(this.group, MEMBER, names);
    this.#session = { committer, assigned: [] };
    this.#session.assigned = partitions.map((it) => ({ ...it, offset: this.#startOf(it), isCommitted: false }));
    return this.#session.assigned;
  }

  /**
   * The groups that the application began with reset to the end, as Kafka's clients do by default, on the partitions
   * that it began with. Anything newer starts at the beginning, or it would skip records with no move at all.
   */
  #startOf({ topic, index, log }: Pick<Assigned, "topic" | "index" | "log">): number {
    const committed = this.#client.committed(this.group, topic, index);
    const isOriginal = this.#app.groups.includes(this.group) && index < (this.#app.topics[topic] ?? 0);
    if (committed === undefined || committed > log.end) return isOriginal ? log.lastStableOffset : log.start;
    return Math.max(committed, log.start);
  }

  #commit(): void {
    for (const it of this.#session?.assigned ?? []) {
      const { topic, index, offset, isCommitted } = it;
      if (!isCommitted) this.#client.commit(this.group, { topic, index, offset }, this.#session?.committer);
      it.isCommitted = true;
    }
  }
}
