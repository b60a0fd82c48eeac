import { readFileSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inRepository } from "../repository.ts";
import { run } from "../run.ts";
import { cacheDir, installOnce } from "../tools/cache.ts";
import { ensureJdk, type Jdk } from "../tools/java.ts";
import { copyDependencies, digest } from "../tools/maven.ts";
import type { Progress } from "../tools/progress.ts";

export const KAFKA_VERSION = "4.4.0";

const POM = inRepository("test/sandbox/kafka/java/pom.xml");
const PROGRAMS = ["Broker", "Client"].map((name) => inRepository(`test/sandbox/kafka/java/${name}.java`));

const QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms128m", "-Xmx512m"];

/** Undoes that. Without the optimising compiler, Java has no hardware AES-GCM. */
export const FULL_SPEED = ["-XX:TieredStopAtLevel=4", "-Xms768m", "-Xmx768m"];

export interface Installation {
  /** Runs a class of Kafka's or of ./java, whose name is to follow, after any more options. */
  java: string[];
  /** Where to keep what holds only for this JDK and these classes. */
  dir: string;
}

let installation: Promise<Installation> | undefined;

export function ensureKafka(progress: Progress = console.error): Promise<Installation> {
  installation ??= install(progress);
  return installation;
}

async function install(progress: Progress): Promise<Installation> {
  const jdk = await ensureJdk(progress);
  const root = join(cacheDir(), `kafka-${KAFKA_VERSION}-${digest([readFileSync(POM)])}`);
  await installOnce(root, (staging) => {
    progress(`Installing Apache Kafka ${KAFKA_VERSION} from Maven into ${root} (first run only)`);
    return downloadJars(jdk, POM, staging, progress);
  });

  const jars = join(root, "libs/*");
  const dir = join(
    root,
    `kafka-programs-${digest([jdk.home, jdk.build, ...PROGRAMS.map((file) => readFileSync(file))])}`,
  );
  await installOnce(dir, async (staging) => {
    const classes = join(staging, "classes");
    await run([join(jdk.home, "bin/javac"), "-proc:none", "-cp", jars, "-d", classes, ...PROGRAMS]);
    // A class-data archive takes classes only from jars.
    await run([join(jdk.home, "bin/jar"), "cf", join(staging, "programs.jar"), "-C", classes, "."]);
    rmSync(classes, { recursive: true });
  });
  const classPath = [join(dir, "programs.jar"), jars].join(delimiter);
  return {
    java: [join(jdk.home, "bin/java"), ...QUICK_START, "-Djava.net.preferIPv4Stack=true", "-cp", classPath],
    dir,
  };
}

/** Into `libs` under `staging`. */
export function downloadJars(jdk: Jdk, pom: string, staging: string, progress: Progress): Promise<void> {
  return copyDependencies(jdk, { pom, properties: { "kafka.version": KAFKA_VERSION } }, staging, progress);
}
