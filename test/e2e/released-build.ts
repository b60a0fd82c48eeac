import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import { cacheDir, installOnce } from "../sandbox/tools/cache.ts";

/** The last release. Whatever it has stored, in Kubernetes and on the brokers, a newer build must take over. */
const COMMIT = "f6965e5";
const DIR = join(cacheDir(), `understudy-${COMMIT}-${process.arch}`);

/** Where `buildRelease` puts the release's chart, and the command that stands for its image. */
export const RELEASE = {
  chart: join(DIR, "charts/understudy"),
  entrypoint: [process.execPath, join(DIR, "dist/operator/cli/understudy.js")],
};

export function whyNoRelease(): string | undefined {
  const { status } = spawnSync("git", ["cat-file", "-e", `${COMMIT}^{commit}`], { cwd: inRepository(".") });
  return status === 0
    ? undefined
    : `This clone lacks commit ${COMMIT}, the release to upgrade from. Fetch its history.`;
}

/** Builds the release from this clone's history, with the dependencies of its own lock file, once for each machine. */
export function buildRelease(): Promise<void> {
  return installOnce(DIR, async (cwd) => {
    const archive = join(cwd, "source.tar");
    await run(["git", "archive", `--output=${archive}`, COMMIT], { cwd: inRepository(".") });
    await run(["tar", "-xf", archive], { cwd });
    rmSync(archive);
    await run(["npm", "ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"], {
      cwd,
    });
    await run(["npm", "run", "build"], { cwd });
  });
}
