import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inRepository } from "../repository.ts";
import { cacheDir, installOnce } from "../tools/cache.ts";
import { ensureJdk } from "../tools/java.ts";
import { copyDependencies, digest } from "../tools/maven.ts";
import type { Progress } from "../tools/progress.ts";

export const PULSAR_VERSION = "4.2.4";

/** The proxy is of an older release, which needs other versions of the libraries, so it is installed apart. */
export const PROXY_VERSION = "3.0.0";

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
export function ensurePulsar(progress: Progress = console.error): Promise<string[]> {
  return ensure("pom.xml", PULSAR_VERSION, progress);
}

/** Like `ensurePulsar`, for the proxy's classes. */
export function ensurePulsarProxy(progress: Progress = console.error): Promise<string[]> {
  return ensure("proxy.pom.xml", PROXY_VERSION, progress);
}

async function ensure(pomName: string, version: string, progress: Progress): Promise<string[]> {
  const jdk = await ensureJdk(progress);
  const pom = inRepository(`test/sandbox/pulsar/${pomName}`);
  const root = join(cacheDir(), `pulsar-${version}-${digest([readFileSync(pom)])}`);
  await installOnce(root, (staging) => {
    progress(`Installing Apache Pulsar ${version} from Maven into ${root} (first run only)`);
    return copyDependencies(jdk, { pom, properties: { "pulsar.version": version } }, staging, progress);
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
