import type { Connection } from "../../../../brokers/api/model/connection.ts";
import { aclOf } from "../../../../brokers/kafka/admin/access/acls.ts";
import { MemoryClient } from "../../../memory-kafka/client.ts";
import type { MemoryKafka } from "../../../memory-kafka/cluster.ts";
import type { Path } from "../../../memory-kafka/network/path.ts";
import { type App, grantsOf, isCompacted } from "../apps.ts";
import type { Broker, Client, Producer, StoredRecord, StoredTopic } from "../broker.ts";
import type { Machine } from "../machine.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";
import { KafkaConsumer } from "./consumer.ts";
import { KafkaProducer } from "./producer.ts";

export class KafkaBroker implements Broker {
  readonly kafka: MemoryKafka;

  constructor(kafka: MemoryKafka) {
    this.kafka = kafka;
  }

  get connection(): Connection {
    return this.kafka.connection;
  }

  get isUp(): boolean {
    return this.kafka.brokers.some(({ isUp }) => isUp);
  }

  reportTo(region: Region): void {
    this.kafka.state.audit = (change) => region.audit(change);
  }

  pathFrom({ network }: Machine): Path {
    return network.pathTo(this.kafka);
  }

  stop(): void {
    this.kafka.stop();
  }

  heal(): void {
    this.kafka.start();
    for (const { log } of this.kafka.state.topics.partitions) log.stallFollowers(false);
  }

  wipe(): void {
    this.kafka.wipe();
  }

  /** Every compacted log is rolled first, so that the cleaner can reach all of it. */
  clean(): void {
    const { state } = this.kafka;
    for (const { log } of state.topics.partitions) if (log.settings.hasPolicy("compact")) log.roll();
    state.runBackgroundTasks();
  }

  admit(app: App): void {
    this.kafka.state.users.add(app.name, app.password);
    this.grant(app);
    const client = new MemoryClient(this.kafka);
    for (const [topic, partitions] of Object.entries(app.topics)) this.createTopic(topic, partitions);
    for (const group of app.groups)
      for (const [topic, partitions] of Object.entries(app.topics))
        for (let index = 0; index < partitions; index++) client.commit(group, { topic, index, offset: 0 });
  }

  grant(app: App): void {
    for (const grant of grantsOf(app)) this.kafka.state.acls.create(aclOf(grant));
  }

  allows(user: string, operation: "READ" | "WRITE", topic: string): boolean {
    return this.kafka.state.acls.allows(user, operation, "TOPIC", topic);
  }

  removeUsers(prefix: string): void {
    const { credentials } = this.kafka.state.users;
    for (const user of credentials.keys()) if (user.startsWith(prefix)) credentials.delete(user);
  }

  topicNames(): string[] {
    return [...this.kafka.state.topics.byName.keys()];
  }

  topic(name: string): StoredTopic | undefined {
    const found = this.kafka.state.topics.byName.get(name);
    return found && { id: found.id, starts: found.partitions.map(({ log }) => log.start) };
  }

  createTopic(name: string, partitions: number): void {
    const settings = { "cleanup.policy": isCompacted(name) ? "compact" : "delete" };
    this.kafka.state.topics.create(name, { partitions, settings });
  }

  addPartition(topic: string): void {
    const { topics } = this.kafka.state;
    topics.grow(topic, topics.named(topic).partitions.length + 1);
  }

  deleteTopic(name: string): void {
    this.kafka.state.deleteTopic(name);
  }

  read(topic: string): StoredRecord[] {
    return this.kafka.state.topics.byName.get(topic)?.partitions.flatMap(({ log }) => log.committedRecords()) ?? [];
  }

  readUncommitted(topic: string): StoredRecord[] {
    const logs = this.kafka.state.topics.byName.get(topic)?.partitions.map(({ log }) => log) ?? [];
    return logs.flatMap((log) => log.committedRecords(0, log.end));
  }

  undispatched(): StoredRecord[] {
    return [];
  }

  newProducer(world: World, app: App, on: Region): Producer {
    return new KafkaProducer(world, app, on);
  }

  newConsumer(world: World, app: App, group: string, on: Region): Client {
    return new KafkaConsumer(world, app, group, on);
  }
}
