import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { run } from "../run.ts";
import { ensureMaven, type Jdk } from "./java.ts";
import { type Progress, whileDownloading } from "./progress.ts";

const COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

interface Project {
  pom: string;
  /** Those that the pom leaves open. */
  properties: Record<string, string>;
}

/** Into `libs` under `staging`. */
export async function copyDependencies(jdk: Jdk, project: Project, staging: string, progress: Progress): Promise<void> {
  const maven = [await ensureMaven(jdk, progress), "--batch-mode", "--quiet", "--file", project.pom];
  const settings = Object.entries({
    ...project.properties,
    outputDirectory: join(staging, "libs"),
    // Maven's local repository is not safe for two installs at once.
    "maven.repo.local": join(staging, "repository"),
  }).map(([name, value]) => `-D${name}=${value}`);
  const copying = run([...maven, ...settings, COPY_JARS], { env: { JAVA_HOME: jdk.home }, timeoutMs: 30 * 60_000 });
  await whileDownloading(copying, progress);
  rmSync(join(staging, "repository"), { recursive: true });
}

export function digest(parts: (string | Buffer)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash("sha256"))
    .digest("hex")
    .slice(0, 8);
}
