import type { Connection } from "../../../../brokers/api/model/connection.ts";
import { DAY_MS } from "../../../../common/duration.ts";
import type { Path } from "../../../memory-kafka/network/path.ts";
import type { MemoryNarad } from "../../../memory-narad/cluster.ts";
import { Account } from "../../../sandbox/narad/stand-in/accounts.ts";
import type { Audited } from "../../../sandbox/narad/stand-in/audit.ts";
import type { Broker as Node } from "../../../sandbox/narad/stand-in/broker.ts";
import type { StoredRecord as NaradRecord, Partition } from "../../../sandbox/narad/stand-in/partition.ts";
import { Topic } from "../../../sandbox/narad/stand-in/topic.ts";
import type { Random } from "../../../virtual-time/random.ts";
import type { Process } from "../../../virtual-time/scheduler.ts";
import type { Change } from "../../events.ts";
import { type App, QUEUE_PARTITIONS } from "../apps.ts";
import type { Broker, Client, Producer, StoredRecord, StoredTopic } from "../broker.ts";
import type { Machine } from "../machine.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";
import { NaradConsumer } from "./consumer.ts";
import { NaradProducer } from "./producer.ts";

const DEFAULTS = {
  retention_ms: 7 * DAY_MS,
  visibility_timeout_ms: 30_000,
  max_in_flight_per_partition: 1024,
  max_acked_ahead_per_partition: 1024,
};

const asStored = ({ offset, key, payload }: NaradRecord): StoredRecord => ({ offset, key, value: payload });

const readable = (partition: Partition): NaradRecord[] =>
  partition.retained.filter(({ offset }) => !partition.corrupt.has(offset));

export class NaradBroker implements Broker {
  readonly cluster: MemoryNarad;
  /** The process whose request is being served. Undefined for an application's client. */
  sender: Process | undefined;
  readonly #random: Random;

  constructor(cluster: MemoryNarad, random: Random) {
    this.cluster = cluster;
    this.#random = random;
  }

  get state(): Node {
    return this.cluster.state;
  }

  get connection(): Connection {
    return this.cluster.connection;
  }

  get isUp(): boolean {
    return this.cluster.isUp;
  }

  reportTo(region: Region): void {
    this.state.audit = (audited) => region.audit(this.#changeOf(audited));
  }

  pathFrom(machine: Machine): Path {
    return machine.pathTo(this.cluster);
  }

  stop(): void {
    this.cluster.stop();
  }

  heal(): void {
    this.cluster.start();
  }

  wipe(): void {
    this.cluster.wipe();
  }

  /** Retention takes whole segments, so any of the records that are due may stay for now, if those after them do. */
  clean(): void {
    const nowMs = this.cluster.clock.wallMs();
    for (const { partitions, settings } of this.state.topics.values()) {
      for (const partition of partitions) {
        const isDue = ({ timestamp }: NaradRecord): boolean => 1000 * timestamp + settings.retention_ms < nowMs;
        const due = settings.retention_ms > 0 ? partition.retained.filter(isDue).length : 0;
        if (due > 0) partition.expireBelow(partition.oldest + this.#random.pick([due, due, this.#random.below(due)]));
      }
    }
  }

  admit(app: App): void {
    this.grant(app);
    for (const [topic, partitions] of Object.entries(app.topics)) this.createTopic(topic, partitions);
  }

  /** Narad keeps grants with their user, so this makes the user if there is none. */
  grant({ name: username, password, links }: App): void {
    const account = this.state.accounts.get(username) ?? new Account({ username, password }, []);
    const patterns = Object.values(links).flat();
    account.grants = (["produce", "consume"] as const).map((action) => ({ action, patterns }));
    this.state.accounts.set(username, account);
  }

  allows(user: string, operation: "READ" | "WRITE", topic: string): boolean {
    return this.state.accounts.get(user)?.may(operation === "READ" ? "consume" : "produce", topic) ?? false;
  }

  /** Whether a client of the application can do this now. */
  serves({ name, password }: App, operation: "READ" | "WRITE", topic: string): boolean {
    return (
      this.isUp && this.allows(name, operation, topic) && this.state.accounts.get(name)?.hasPassword(password) === true
    );
  }

  removeUsers(prefix: string): void {
    for (const user of this.state.accounts.keys()) if (user.startsWith(prefix)) this.state.accounts.delete(user);
  }

  topicNames(): string[] {
    return [...this.state.topics.keys()];
  }

  topic(name: string): StoredTopic | undefined {
    const found = this.state.topics.get(name);
    return found && { id: found.id, starts: found.partitions.map(({ oldest }) => oldest) };
  }

  createTopic(name: string, partitions: number): void {
    const topic = new Topic(name, this.connection.login.username, { ...DEFAULTS });
    topic.growTo(Math.max(partitions, QUEUE_PARTITIONS));
    this.state.topics.set(name, topic);
  }

  addPartition(name: string): void {
    const topic = this.state.topic(name);
    topic.growTo(topic.partitions.length + 1);
  }

  deleteTopic(name: string): void {
    this.state.topics.delete(name);
  }

  read(topic: string): StoredRecord[] {
    return this.#partitions(topic).flatMap(readable).map(asStored);
  }

  undispatched(name: string): Pick<StoredRecord, "value">[] {
    const topic = this.state.topics.get(name);
    return this.state.ingress.waiting.filter((it) => it.topic === topic).map(({ payload }) => ({ value: payload }));
  }

  /** What a consumer here would still get. */
  unconsumed(topic: string): Pick<StoredRecord, "value">[] {
    const unacked = (partition: Partition): NaradRecord[] =>
      readable(partition).filter(({ offset }) => offset >= partition.frontier && !partition.ackedAhead.has(offset));
    return [...this.#partitions(topic).flatMap(unacked).map(asStored), ...this.undispatched(topic)];
  }

  newProducer(world: World, app: App, on: Region): Producer {
    return new NaradProducer(world, app, on);
  }

  newConsumer(world: World, app: App, group: string, on: Region): Client {
    return new NaradConsumer(world, app, group, on);
  }

  #partitions(topic: string): Partition[] {
    return this.state.topics.get(topic)?.partitions ?? [];
  }

  #changeOf(audited: Audited): Change {
    const { user } = audited;
    switch (audited.is) {
      case "accepted":
        return { ...audited, value: audited.payload, sender: this.sender };
      case "dispatched": {
        const { topic, record } = audited;
        const batch = { offset: record.offset, records: [asStored(record)], isTransactional: false };
        return { is: "appended", user, topic, index: record.partition, batch };
      }
      case "acked":
        return { ...audited, index: audited.record.partition, record: asStored(audited.record) };
      case "grantsChanged":
        return { is: "aclsChanged", user };
      case "topicDeleted":
        return audited;
    }
  }
}
