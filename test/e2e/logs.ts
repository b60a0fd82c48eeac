// Vitest's global setup for test/e2e/kafka. The shared sandbox outlives every test file, so none can remove its directory.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    /** A test that fails creates `failedMark`, and then `dir` is kept. */
    sharedSandbox: { dir: string; failedMark: string };
  }
}

export default function setup(project: TestProject): () => void {
  const dir = mkdtempSync(join(tmpdir(), "understudy-e2e-"));
  const failedMark = join(dir, "failed");
  project.provide("sharedSandbox", { dir, failedMark });
  return () => {
    if (existsSync(failedMark)) console.error(`The logs are kept in ${dir}.`);
    else rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
}
