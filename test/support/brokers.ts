import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { naradClient } from "../sandbox/narad/client.ts";
import { type Release, startNarad } from "../sandbox/narad/start.ts";

export type TestNarad = Awaited<ReturnType<typeof startTestNarad>>;

/** One broker over plain HTTP, with an independent admin client. Without a release, the most real one to be had. */
export async function startTestNarad(name: string, release?: Release) {
  const dir = mkdtempSync(join(tmpdir(), "understudy-narad-"));
  const running = await startNarad({ dir, name, release });
  const url = `http://127.0.0.1:${running.port}`;
  const client = naradClient(url, running.admin);
  const connection: Connection = { driver: "narad", endpoints: [url], tls: { disabled: true }, login: running.admin };
  return {
    url,
    client,
    connection,
    get standIn() {
      if (!running.standIn) throw new Error("Only the stand-in has fault hooks.");
      return running.standIn;
    },
    async stop() {
      await client.close();
      await running.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

const FILE_TAG = randomBytes(3).toString("hex");
let names = 0;

/** Lets tests share a broker, even with other files. */
export function uniqueName(prefix: string): string {
  return `${prefix}-${FILE_TAG}-${++names}`;
}
