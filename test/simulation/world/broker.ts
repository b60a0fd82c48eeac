import type { Connection } from "../../../brokers/api/model/connection.ts";
import type { Path } from "../../memory-kafka/network/path.ts";
import type { App } from "./apps.ts";
import type { Machine } from "./machine.ts";
import type { Region } from "./region.ts";
import type { World } from "./world.ts";

export const DRIVERS = ["kafka", "narad"] as const;
export type Driver = (typeof DRIVERS)[number];

export interface StoredRecord {
  offset: number;
  key: Buffer | null;
  value: Buffer | null;
}

export interface StoredTopic {
  id: string;
  /** Where each partition begins. */
  starts: number[];
}

export interface Client {
  /** Is called four times a second. */
  step(): void;
}

export interface Producer extends Client {
  /** Tries to write one batch. */
  write(): void;
}

/** One side's cluster, as far as the world, its faults and the checkers treat every driver's alike. */
export interface Broker {
  /** As the superuser. */
  readonly connection: Connection;
  readonly isUp: boolean;
  /** Has every change that a client makes be told to `region`. */
  reportTo(region: Region): void;
  pathFrom(machine: Machine): Path;

  stop(): void;
  /** Starts it, and ends every fault within it. */
  heal(): void;
  /** It is built again at the same addresses, with nothing but its superuser. */
  wipe(): void;
  /** Runs retention, and whatever else it does in the background. */
  clean(): void;

  /** Gives it the application's user, rights and topics, and the positions that its consumers begin with. */
  admit(app: App): void;
  grant(app: App): void;
  allows(user: string, operation: "READ" | "WRITE", topic: string): boolean;
  removeUsers(prefix: string): void;

  topicNames(): string[];
  topic(name: string): StoredTopic | undefined;
  createTopic(name: string, partitions: number): void;
  addPartition(topic: string): void;
  deleteTopic(name: string): void;
  /** What a consumer could read, partition by partition. Empty if there is no such topic. */
  read(topic: string): StoredRecord[];
  /** Also what a consumer cannot read yet. Absent if the broker has no transactions. */
  readUncommitted?(topic: string): StoredRecord[];
  /** The values that it has acknowledged, and has not yet put in a partition. */
  undispatched(topic: string): Pick<StoredRecord, "value">[];

  newProducer(world: World, app: App, on: Region): Producer;
  newConsumer(world: World, app: App, group: string, on: Region): Client;
}
