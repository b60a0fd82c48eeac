// Keeps the tests' shared pair of clusters running, so that one test run after another can use it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { lendPair } from "./lend.ts";

const dir = mkdtempSync(join(tmpdir(), "understudy-kafka-"));
const stop = await lendPair(dir);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.once(signal, async () => {
    await stop();
    rmSync(dir, { recursive: true, force: true });
    process.exit(0);
  });
}
console.log(`Until you press Ctrl-C, tests use this pair after:\n\n  export UNDERSTUDY_SHARED_KAFKA=${dir}`);
