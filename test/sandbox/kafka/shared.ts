// Vitest's global setup: lends one pair of clusters to every test file.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { lendPair, type PairSockets, socketsIn } from "./lend.ts";

declare module "vitest" {
  interface ProvidedContext {
    sharedKafka: PairSockets;
  }
}

export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  const kept = process.env.UNDERSTUDY_SHARED_KAFKA;
  if (kept) {
    if (!existsSync(socketsIn(kept).a))
      throw new Error(`UNDERSTUDY_SHARED_KAFKA names ${kept}, where no pair runs. Unset it, or use: npm run kafka`);
    project.provide("sharedKafka", socketsIn(kept));
    return undefined;
  }
  const dir = mkdtempSync(join(tmpdir(), "understudy-kafka-"));
  const stop = await lendPair(dir);
  project.provide("sharedKafka", socketsIn(dir));
  return async () => {
    await stop();
    rmSync(dir, { recursive: true, force: true });
  };
}
