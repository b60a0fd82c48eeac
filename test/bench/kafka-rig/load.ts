import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { sum } from "../../../common/collections.ts";
import type { Codec } from "../../sandbox/kafka/batches.ts";
import { ensureKafka, FULL_SPEED } from "../../sandbox/kafka/install.ts";
import { javaAccess } from "../../sandbox/kafka/java-client.ts";
import type { KafkaFacts } from "../../sandbox/kafka/start.ts";
import { inRepository } from "../../sandbox/repository.ts";

export interface BenchTopic {
  name: string;
  partitions: number;
}

/** JSON records of 1 KiB, spread evenly over the partitions. */
export interface Filling {
  records: number;
  codec: Codec;
  /** The producer's `batch.size`. Kafka's default is 16 KiB; 0 gives every record a batch of its own. */
  batchBytes?: number;
  /** Every tenth transaction is aborted. */
  perTransaction?: number;
}

export interface Load {
  /** Gives the number of records committed. */
  fill(topic: BenchTopic, filling: Filling): Promise<number>;
  /** Hides what is written from now on, until `release`, so that a running copier meets a whole backlog at once. */
  hold(topic: BenchTopic): Promise<void>;
  release(): Promise<void>;
  /** Throws unless both sides have gained the same records in the same order since the last call. Gives how many. */
  verify(topic: BenchTopic): Promise<number>;
  stop(): Promise<void>;
}

interface Digest {
  records: number[];
  hashes: number[];
  next: number[];
}

const READING = {
  "isolation.level": "read_committed",
  "fetch.max.wait.ms": 10,
  "max.poll.records": 10_000,
  "receive.buffer.bytes": -1,
};

function configFor({ endpoints, admin }: KafkaFacts, settings: object): object {
  return { ...javaAccess(endpoints.direct, admin), ...settings };
}

/** Kafka's own client, which shares nothing with the product. It writes to `a`. */
export async function startLoad(a: KafkaFacts, b: KafkaFacts): Promise<Load> {
  const [program = "", ...args] = (await ensureKafka()).java;
  const source = inRepository("test/bench/kafka-rig/Load.java");
  const options = [...args, ...FULL_SPEED, "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", source];
  // It ends with its standard input, and so with this process.
  const child = spawn(program, options, { stdio: ["pipe", "pipe", "inherit"] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const oneAtATime = pLimit(1);
  const verified = new Map<string, number[][]>();

  function call<T>(request: object): Promise<T> {
    return oneAtATime(async () => {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const { value, error } = JSON.parse((await answers.next()).value ?? '{"error":"The load has ended."}');
      if (error) throw new Error(error);
      return value;
    });
  }

  return {
    fill({ name: topic, partitions }, { records, codec, batchBytes = 16_384, perTransaction }) {
      const batching = { "compression.type": codec, "batch.size": batchBytes, "linger.ms": 1000 };
      const config = { ...batching, "transactional.id": perTransaction && "fill", "retry.backoff.ms": 5 };
      return call({ call: "fill", config: configFor(a, config), topic, partitions, records, perTransaction });
    },
    hold({ name: topic, partitions }) {
      const config = configFor(a, { "transactional.id": "hold", "transaction.timeout.ms": 900_000 });
      return call({ call: "hold", config, topic, partitions });
    },
    release: () => call({ call: "release" }),
    async verify({ name: topic, partitions }) {
      const sides = [a, b].map((on, side) => ({
        config: configFor(on, READING),
        from: verified.get(topic)?.[side] ?? Array(partitions).fill(0),
      }));
      const [original, copy] = await call<[Digest, Digest]>({ call: "digest", topic, sides });
      if (`${original.records} ${original.hashes}` !== `${copy.records} ${copy.hashes}`)
        throw new Error(`The copy of ${topic} differs: it has ${copy.records} records for ${original.records}.`);
      verified.set(topic, [original.next, copy.next]);
      return sum(copy.records);
    },
    async stop() {
      child.kill("SIGKILL");
    },
  };
}
