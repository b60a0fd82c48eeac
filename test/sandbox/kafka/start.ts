import { rmSync } from "node:fs";
import { join } from "node:path";
import { installOnce } from "../tools/cache.ts";
import type { Progress } from "../tools/progress.ts";
import { kafkaClient } from "./client.ts";
import { type ClusterOptions, type RunningKafka, startCluster } from "./cluster.ts";
import { ensureKafka, FULL_SPEED } from "./install.ts";

export type { KafkaBroker, KafkaFacts, RunningKafka } from "./cluster.ts";

export interface KafkaOptions extends ClusterOptions {
  /** Told of installs. Omitted: standard error. */
  progress?: Progress;
  /** For benchmarks: slower to start, and much faster once warm. */
  fullSpeed?: boolean;
  /** For a broker with thousands of partitions. */
  heapMiB?: number;
}

/** Starts real Kafka in KRaft mode on loopback, with authentication and ACLs on. Installs it on first use. */
export async function startKafka({ progress = console.error, ...options }: KafkaOptions): Promise<RunningKafka> {
  const { java, dir } = await ensureKafka(progress, options.version);
  const archiveDir = join(dir, "kafka-class-data");
  await installOnce(archiveDir, (staging) => {
    progress("Recording the classes that Kafka loads, for quicker starts (first run only)");
    return recordClasses(java, staging);
  });
  // A JVM that cannot use the archive starts without it.
  const archive = `-XX:SharedArchiveFile=${join(archiveDir, "classes.jsa")}`;
  const heap = options.heapMiB ? [`-Xms${options.heapMiB}m`, `-Xmx${options.heapMiB}m`] : [];
  return startCluster([...java, archive, ...(options.fullSpeed ? FULL_SPEED : []), ...heap], options);
}

async function recordClasses(java: string[], dir: string): Promise<void> {
  const recording = [...java, `-XX:ArchiveClassesAtExit=${join(dir, "classes.jsa")}`];
  const kafka = await startCluster(recording, { dir, name: "recording" });
  const client = kafkaClient(kafka.endpoints.tls, kafka.admin, kafka.caPem);
  try {
    await client.createTopic("sample");
    await client.produce("sample", [{ value: "sample" }]);
    await client.read("sample");
    await client.commitOffsets("sample", "sample", { 0: 1 });
    await kafka.brokers[0]?.shutDown();
  } finally {
    await Promise.all([client.close(), kafka.stop()]);
  }
  rmSync(join(dir, "kafka-recording"), { recursive: true });
}
