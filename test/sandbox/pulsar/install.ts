import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inRepository } from "../repository.ts";
import { cacheDir, installOnce } from "../tools/cache.ts";
import { ensureJdk } from "../tools/java.ts";
import { copyDependencies, digest } from "../tools/maven.ts";
import type { Progress } from "../tools/progress.ts";

export const PULSAR_VERSION = "4.2.4";

const POM = inRepository("test/sandbox/pulsar/pom.xml");

const QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms128m", "-Xmx512m"];
/** What Pulsar's own start script opens. */
const OPENED = [
  ...["java.io", "java.nio", "java.util.zip", "jdk.internal.misc", "jdk.internal.platform", "sun.net"].map(
    (name) => `java.base/${name}`,
  ),
  "java.management/sun.management",
  "jdk.management/com.sun.management.internal",
];

/** The command that runs a class of Pulsar's or a source file, whose name is to follow. Installs it on first use. */
export async function ensurePulsar(progress: Progress = console.error): Promise<string[]> {
  const jdk = await ensureJdk(progress);
  const root = join(cacheDir(), `pulsar-${PULSAR_VERSION}-${digest([readFileSync(POM)])}`);
  await installOnce(root, (staging) => {
    progress(`Installing Apache Pulsar ${PULSAR_VERSION} from Maven into ${root} (first run only)`);
    return copyDependencies(jdk, { pom: POM, properties: { "pulsar.version": PULSAR_VERSION } }, staging, progress);
  });
  return [
    join(jdk.home, "bin/java"),
    ...QUICK_START,
    "-XX:MaxDirectMemorySize=512m",
    ...OPENED.map((name) => `--add-opens=${name}=ALL-UNNAMED`),
    "-Djava.net.preferIPv4Stack=true",
    `-Dlog4j.configurationFile=${inRepository("test/sandbox/pulsar/log4j2.properties")}`,
    ...["-cp", join(root, "libs/*")],
  ];
}
