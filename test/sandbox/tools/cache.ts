import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

export function cacheDir(): string {
  const { UNDERSTUDY_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(UNDERSTUDY_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "understudy"));
}

const underWay = new Map<string, Promise<void>>();

type Install = (staging: string) => Promise<void>;

/** Fills a staging directory and renames it, so `target` exists only when complete, whoever else is installing. */
export async function installOnce(target: string, install: Install): Promise<void> {
  if (existsSync(target)) return;
  if (!underWay.has(target))
    underWay.set(
      target,
      stageAndRename(target, install).finally(() => underWay.delete(target)),
    );
  await underWay.get(target);
}

async function stageAndRename(target: string, install: Install): Promise<void> {
  mkdirSync(dirname(target), { recursive: true });
  removeAbandonedInstalls(dirname(target));
  const staging = `${target}.partial-${process.pid}`;
  rmSync(staging, { recursive: true, force: true });
  mkdirSync(staging);
  try {
    await install(staging);
    renameSync(staging, target);
  } catch (error) {
    if (!existsSync(target)) throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

function removeAbandonedInstalls(directory: string): void {
  for (const name of readdirSync(directory)) {
    const pid = /^(?:kubernetes|kafka|pulsar|prometheus|understudy)-.*\.partial-(\d+)$/.exec(name)?.[1];
    if (pid && !existsSync(`/proc/${pid}`)) {
      rmSync(join(directory, name), { recursive: true, force: true });
    }
  }
}
