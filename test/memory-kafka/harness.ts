import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { inVirtualTime } from "../virtual-time/ambient.ts";
import type { Process } from "../virtual-time/scheduler.ts";
import { MemoryClient } from "./client.ts";
import { MemoryKafka } from "./cluster.ts";
import { MemoryNetwork } from "./network/network.ts";

export interface Subject {
  kafka: MemoryKafka;
  network: MemoryNetwork;
  /** The driver's client, and an application's. Both are the superuser's. */
  client: KafkaClient;
  app: MemoryClient;
  main: Process;
}

/** Plays `script` in virtual time, on a cluster that has the topic `t` with two partitions. */
export function onMemoryKafka<T>(script: (subject: Subject) => Promise<T>, { seed = 1, brokers = 1 } = {}): Promise<T> {
  return inVirtualTime(seed, ({ scheduler, main }) => {
    const clock = scheduler.spawn("kafka");
    const kafka = new MemoryKafka({ name: "a", clock, random: clock.random, brokers });
    const network = new MemoryNetwork([kafka], main, main.random);
    network.pathTo(kafka).latencyMs = 1;
    kafka.state.topics.create("t", { partitions: 2 });
    const client = new KafkaClient(kafka.connection, network);
    return script({ kafka, network, client, app: new MemoryClient(kafka), main });
  });
}
