import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { Codec } from "../../sandbox/kafka/batches.ts";
import { downloadJars } from "../../sandbox/kafka/install.ts";
import type { Properties } from "../../sandbox/kafka/listeners.ts";
import { type RunningProcess, startProcess } from "../../sandbox/process.ts";
import { inRepository } from "../../sandbox/repository.ts";
import { cacheDir, installOnce } from "../../sandbox/tools/cache.ts";
import { ensureJdk } from "../../sandbox/tools/java.ts";
import { digest } from "../../sandbox/tools/maven.ts";
import type { Progress } from "../../sandbox/tools/progress.ts";
import type { BenchKafka, Rig } from "./rig.ts";

const POM = inRepository("test/bench/kafka-rig/pom.xml");
const MAIN = "org.apache.kafka.connect.mirror.MirrorMaker";
/** A process that runs out of heap ends, where it would otherwise lose a thread and copy no more. */
const JVM = ["-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true"];
const INTERNAL_TOPICS = ["checkpoints.topic", "heartbeats.topic", "offset-syncs.topic"];
const STORES = ["offset.storage", "status.storage", "config.storage"];

/** `fastest` is the heap for comparing speed. `lean` is for comparing memory, and must keep that speed on lz4. */
export const PEER_HEAP_MIB = { fastest: 1024, lean: 256 };

export interface PeerTuning {
  codec: Codec;
  lingerMs: number;
  heapMiB: number;
}

/** The command that runs MirrorMaker 2, which is installed on first use. */
export async function ensureMirrorMaker(progress: Progress, heapMiB: number): Promise<string[]> {
  const jdk = await ensureJdk(progress);
  const root = join(cacheDir(), `kafka-mirror-${digest([readFileSync(POM)])}`);
  await installOnce(root, (staging) => {
    progress(`Installing MirrorMaker 2 from Maven into ${root} (first run only)`);
    return downloadJars(jdk, POM, staging, progress);
  });
  const heap = [`-Xms${heapMiB}m`, `-Xmx${heapMiB}m`];
  return [join(jdk.home, "bin/java"), ...JVM, ...heap, "-cp", join(root, "libs/*"), MAIN];
}

/** Copies one topic from a to b, over TLS, with every in-sync replica's acknowledgement. */
export async function startMirrorMaker(rig: Rig, topic: string, tuning: PeerTuning): Promise<RunningProcess> {
  const file = join(rig.dir, `${topic}.properties`);
  const lines = Object.entries(propertiesOf(rig, topic, tuning)).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(file, lines.join(""));
  const command = [...(await ensureMirrorMaker(rig.narrate, tuning.heapMiB)), file];
  return rig.own(startProcess(command, { logFile: join(rig.dir, `${topic}.log`) }));
}

function propertiesOf({ a, b, dir }: Rig, topic: string, { codec, lingerMs }: PeerTuning): Properties {
  // Its internal topics are named after these, so a later process inherits nothing.
  const [from, to] = [`${topic}-a`, `${topic}-b`];
  const under = (prefix: string, properties: Properties): Properties =>
    Object.fromEntries(Object.entries(properties).map(([name, value]) => [`${prefix}.${name}`, value]));
  return {
    clusters: `${from},${to}`,
    ...under(from, accessTo(a, join(dir, "ca-a.pem"))),
    ...under(to, accessTo(b, join(dir, "ca-b.pem"))),
    ...Object.fromEntries([...INTERNAL_TOPICS, ...STORES].map((name) => [`${name}.replication.factor`, 1])),
    "replication.factor": 1,
    "replication.policy.class": "org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
    "tasks.max": availableParallelism(),
    // These spare it a second worker for the way back, and a slow start.
    "emit.heartbeats.enabled": false,
    ...under(to, {
      "offset.storage.partitions": 1,
      "status.storage.partitions": 1,
      "plugin.discovery": "service_load",
    }),
    ...under(`${from}->${to}`, {
      enabled: true,
      topics: topic,
      "sync.group.offsets.enabled": true,
      // By default it writes an offset sync for every 100 records. Fewer make its positions coarser, and it faster.
      "offset.lag.max": 10_000,
      "sync.topic.acls.enabled": false,
      "sync.topic.configs.enabled": false,
    }),
    ...under(`${from}.consumer`, {
      "isolation.level": "read_committed",
      "max.poll.records": 2000,
      "receive.buffer.bytes": -1,
    }),
    ...under(`${to}.producer`, {
      acks: "all",
      "enable.idempotence": true,
      "max.in.flight.requests.per.connection": 5,
      "compression.type": codec,
      "batch.size": 256 * 1024,
      "linger.ms": lingerMs,
      "max.request.size": 8 * 1024 * 1024,
      "send.buffer.bytes": -1,
    }),
  };
}

function accessTo({ endpoints, admin, caPem }: BenchKafka, caFile: string): Properties {
  writeFileSync(caFile, caPem);
  const module = "org.apache.kafka.common.security.scram.ScramLoginModule";
  return {
    "bootstrap.servers": endpoints.tls.join(),
    "security.protocol": "SASL_SSL",
    "sasl.mechanism": "SCRAM-SHA-512",
    "sasl.jaas.config": `${module} required username="${admin.username}" password="${admin.password}";`,
    "ssl.truststore.type": "PEM",
    "ssl.truststore.location": caFile,
  };
}
