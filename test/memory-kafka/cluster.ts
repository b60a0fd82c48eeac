import type { Connection, Login } from "../../brokers/api/model/connection.ts";
import type { Clock } from "../../common/clock.ts";
import { range } from "../../common/collections.ts";
import type { Random } from "../virtual-time/random.ts";
import { BrokerNode } from "./state/brokers.ts";
import { ClusterState } from "./state/cluster-state.ts";
import type { Log } from "./storage/log.ts";

const ADMIN: Login = { username: "admin", password: "the-admin-password" };

export interface MemoryKafkaOptions {
  name: string;
  clock: Clock;
  random: Random;
  /** Omitted: one. Several are spread over three racks. */
  brokers?: number;
}

/**
 * A Kafka cluster in memory, and the faults that befall it. The driver reaches it through a `MemoryNetwork`, and an
 * application through a `MemoryClient`. A test may also read and change `state` directly, as an administrator would.
 */
export class MemoryKafka {
  readonly name: string;
  readonly clock: Clock;
  readonly brokers: readonly BrokerNode[];
  /** As the superuser. */
  readonly connection: Connection;
  state: ClusterState;
  readonly #random: Random;

  constructor({ name, clock, random, brokers = 1 }: MemoryKafkaOptions) {
    this.name = name;
    this.clock = clock;
    this.#random = random;
    this.brokers = range(0, brokers).map(
      (id) => new BrokerNode(id, { host: `${name}-${id}.invalid`, port: 9092 }, brokers > 1 ? `zone-${id % 3}` : null),
    );
    const endpoints = this.brokers.map(({ address }) => `${address.host}:${address.port}`);
    this.connection = { driver: "kafka", endpoints, tls: { disabled: true }, login: ADMIN };
    this.state = new ClusterState(this.brokers, ADMIN, clock, random);
  }

  log(topic: string, index = 0): Log {
    return this.state.topics.partition(topic, index).log;
  }

  /** The brokers hang up and refuse connections. Their partitions get other leaders, if a replica is up. */
  stop(brokers = this.brokers): void {
    for (const broker of brokers) broker.stop();
    for (const partition of this.state.topics.partitions) if (partition.leader?.isUp === false) partition.elect();
  }

  start(brokers = this.brokers): void {
    for (const broker of brokers) broker.isUp = true;
    for (const partition of this.state.topics.partitions)
      if (!partition.leader && partition.inSync.length > 0) partition.elect();
  }

  /** Elects a leader that lacks the records from this offset on. Groups keep their offsets. */
  electUnclean(topic: string, index: number, end: number): void {
    const partition = this.state.topics.partition(topic, index);
    partition.log.truncate(end);
    partition.elect();
  }

  /** The cluster is built again at the same addresses, with a new id and nothing but its superuser. */
  wipe(): void {
    this.stop();
    this.state.transactions.cancelTimeouts();
    const { audit } = this.state;
    this.state = new ClusterState(this.brokers, ADMIN, this.clock, this.#random);
    this.state.audit = audit;
    this.start();
  }
}
