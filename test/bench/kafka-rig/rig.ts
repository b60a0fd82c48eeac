import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../../../brokers/api/model/connection.ts";
import { partitionId } from "../../../brokers/api/model/offsets.ts";
import { KafkaClient as WireClient } from "../../../brokers/kafka/client/client.ts";
import { listOffsets, orThrow } from "../../../brokers/kafka/client/offsets.ts";
import { range, sum } from "../../../common/collections.ts";
import { type KafkaClient, kafkaClient } from "../../sandbox/kafka/client.ts";
import { type RunningKafka, startKafka } from "../../sandbox/kafka/start.ts";
import type { BenchContext } from "../benchmark.ts";
import { type BenchLink, orderLink } from "../link.ts";
import { type BenchTopic, type Load, startLoad } from "./load.ts";

const STALLED_MS = 120_000;
const POLL_MS = 20;

/** Kafka's defaults where the sandbox's are quicker to react, and sockets that Linux sizes. */
const PROPERTIES = {
  "num.network.threads": 3,
  "log.retention.check.interval.ms": 300_000,
  "log.cleaner.backoff.ms": 15_000,
  "broker.session.timeout.ms": 30_000,
  "socket.send.buffer.bytes": -1,
  "socket.receive.buffer.bytes": -1,
  "log.segment.delete.delay.ms": 0,
  // Or a quota lets ten seconds' worth through at once.
  "quota.window.num": 2,
};

export interface BenchKafka extends RunningKafka {
  client: KafkaClient;
  /** Over TLS, as a copier reaches it. */
  connection: Connection;
  /** Without TLS, and past any proxy. */
  wire: WireClient;
  /** By partition. */
  ends(topic: BenchTopic): Promise<number[]>;
}

/** Two one-broker clusters, and the means to fill one and check the other. */
export interface Rig extends BenchContext {
  a: BenchKafka;
  b: BenchKafka;
  load: Load;
  /** On both sides. */
  createTopic(name: string, partitions: number): Promise<BenchTopic>;
  deleteTopic(topic: BenchTopic): Promise<void>;
  /** From a to b, with a link's defaults. It stops with the rig. */
  orderLink(topic: BenchTopic): Promise<BenchLink>;
  /** Until the target's ends add up to this. */
  untilCopied(topic: BenchTopic, records: number): Promise<void>;
  /** Has it stopped with the rig. */
  own<T extends { stop(): Promise<unknown> }>(thing: T): T;
}

/** With `proxied`, a side's TLS listener is behind its `proxies`, which can delay it and cost this process CPU. */
export async function withRig<T>(
  context: BenchContext,
  use: (rig: Rig) => Promise<T>,
  { proxied = [] }: { proxied?: ("a" | "b")[] } = {},
): Promise<T> {
  const owned: { stop(): Promise<unknown> }[] = [];
  const own: Rig["own"] = (thing) => {
    owned.push(thing);
    return thing;
  };
  const start = async (name: "a" | "b"): Promise<BenchKafka> => {
    const options = { name, properties: PROPERTIES, fullSpeed: true, unproxied: !proxied.includes(name) };
    return own(attach(await startKafka({ ...options, dir: context.dir, progress: context.narrate })));
  };
  try {
    const [a, b] = await Promise.all([start("a"), start("b")]);
    return await use({
      ...context,
      a,
      b,
      load: own(await startLoad(a, b)),
      own,
      async createTopic(name, partitions) {
        await Promise.all([a, b].map(({ client }) => client.createTopic(name, { partitions })));
        return { name, partitions };
      },
      async deleteTopic({ name }) {
        await Promise.all([a, b].map(({ client }) => client.deleteTopic(name)));
      },
      orderLink: async ({ name }) =>
        own(await orderLink(context.dir, { source: a.connection, target: b.connection }, name)),
      untilCopied: (topic, records) => untilHolds(b, topic, records),
    });
  } finally {
    for (const thing of owned.toReversed()) await thing.stop();
  }
}

function attach(running: RunningKafka): BenchKafka {
  const { endpoints, admin: login, caPem: ca } = running;
  const client = kafkaClient(endpoints.direct, login);
  const wire = new WireClient({ driver: "kafka", endpoints: endpoints.direct, tls: { disabled: true }, login });
  return {
    ...running,
    client,
    wire,
    connection: { driver: "kafka", endpoints: endpoints.tls, tls: { disabled: false, ca }, login },
    async ends({ name, partitions }) {
      const { offsets } = orThrow(await listOffsets(wire, [await wire.topic({ name })], "end"));
      return range(0, partitions).map((index) => offsets[partitionId(name, index)] ?? 0);
    },
    async stop() {
      wire.close();
      await client.close();
      await running.stop();
    },
  };
}

async function untilHolds(kafka: BenchKafka, topic: BenchTopic, records: number): Promise<void> {
  for (let last = { held: -1, atMs: 0 }; ; await sleep(POLL_MS)) {
    const held = sum(await kafka.ends(topic));
    if (held >= records) return;
    if (held > last.held) last = { held, atMs: performance.now() };
    if (performance.now() - last.atMs > STALLED_MS)
      throw new Error(`The copy of ${topic.name} has stalled at ${held} of ${records} records.`);
  }
}
