import { range } from "../../../common/collections.ts";
import type { Random } from "../../virtual-time/random.ts";
import { Refusal } from "../refusal.ts";
import { Log } from "../storage/log.ts";
import { type SettingChanges, TopicSettings } from "../storage/settings.ts";
import type { BrokerNode } from "./brokers.ts";

export class Partition {
  readonly log: Log;
  replicas: BrokerNode[];
  /** Undefined while every replica is down, and once the topic is deleted. */
  leader: BrokerNode | undefined;

  constructor(settings: TopicSettings, replicas: BrokerNode[]) {
    this.log = new Log(settings);
    this.replicas = replicas;
    this.elect();
  }

  /** A broker is in sync from the moment that it is up. */
  get inSync(): BrokerNode[] {
    return this.replicas.filter(({ isUp }) => isUp);
  }

  /** Begins a leader epoch, under the next replica that is up. */
  elect(): void {
    const next = this.leader ? this.replicas.indexOf(this.leader) + 1 : 0;
    this.leader = [...this.replicas.slice(next), ...this.replicas].find(({ isUp }) => isUp);
    this.log.beginLeaderEpoch();
  }
}

export interface Topic {
  name: string;
  id: string;
  settings: TopicSettings;
  partitions: Partition[];
}

export interface TopicDefinition {
  partitions: number;
  /** Omitted: up to three. */
  replicas?: number | undefined;
  settings?: SettingChanges;
}

/** The cluster's topics, as its controller keeps them. Every broker knows of a change at once. */
export class Topics {
  readonly byName = new Map<string, Topic>();
  readonly #brokers: readonly BrokerNode[];
  readonly #random: Random;

  constructor(brokers: readonly BrokerNode[], random: Random) {
    this.#brokers = brokers;
    this.#random = random;
  }

  get partitions(): Partition[] {
    return [...this.byName.values()].flatMap(({ partitions }) => partitions);
  }

  named(name: string): Topic {
    const topic = this.byName.get(name);
    if (!topic) throw new Refusal("UNKNOWN_TOPIC_OR_PARTITION");
    return topic;
  }

  partition(name: string, index: number): Partition {
    const partition = this.named(name).partitions[index];
    if (!partition) throw new Refusal("UNKNOWN_TOPIC_OR_PARTITION");
    return partition;
  }

  create(name: string, definition: TopicDefinition): Topic {
    const { partitions, replicas = Math.min(3, this.#brokers.length), settings = {} } = definition;
    if (!isLegalName(name)) throw new Refusal("INVALID_TOPIC_EXCEPTION");
    if (this.byName.has(name)) throw new Refusal("TOPIC_ALREADY_EXISTS");
    // The two would have the same name in a metric.
    if ([...this.byName.keys()].some((other) => other.replaceAll(".", "_") === name.replaceAll(".", "_")))
      throw new Refusal("INVALID_TOPIC_EXCEPTION");
    if (partitions < 1) throw new Refusal("INVALID_PARTITIONS");
    if (replicas < 1 || replicas > this.#brokers.length) throw new Refusal("INVALID_REPLICATION_FACTOR");
    const topic: Topic = { name, id: this.#random.uuid(), settings: new TopicSettings(), partitions: [] };
    topic.settings.change(settings);
    this.#add(topic, partitions, replicas);
    this.byName.set(name, topic);
    return topic;
  }

  grow(name: string, partitions: number): void {
    const topic = this.named(name);
    if (partitions <= topic.partitions.length) throw new Refusal("INVALID_PARTITIONS");
    this.#add(topic, partitions, this.partition(name, 0).replicas.length);
  }

  delete(name: string): void {
    const { partitions } = this.named(name);
    this.byName.delete(name);
    for (const partition of partitions) {
      partition.leader = undefined;
      partition.log.notify();
    }
  }

  #add({ partitions, settings }: Topic, count: number, replicas: number): void {
    const brokers = this.#brokers;
    const shift = this.#random.below(brokers.length);
    for (const index of range(partitions.length, count)) {
      const first = (shift + index) % brokers.length;
      partitions.push(new Partition(settings, [...brokers, ...brokers].slice(first, first + replicas)));
    }
  }
}

export function isLegalName(name: string): boolean {
  return /^[\w.-]{1,249}$/.test(name) && name !== "." && name !== "..";
}
