import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { freePort, startProcess, waitFor } from "../process.ts";
import { type BucketClient, bucketClient, type Key } from "./client.ts";
import { findMinio, MINIO_VERSION } from "./install.ts";

export const BUCKET = "archive";

export interface RunningStore {
  /** Plain HTTP on 127.0.0.1. */
  port: number;
  url: string;
  admin: Key;
  description: string;
  client: BucketClient;
  stop(): Promise<void>;
}

/** Starts MinIO on loopback, with one empty bucket. `dir` holds its data and log. */
export async function startStore(dir: string): Promise<RunningStore> {
  const { command, missing } = await findMinio();
  if (!command) throw new Error(missing);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const admin = { username: "admin", password: randomBytes(18).toString("hex") };
  const server = startProcess([...command, "server", "--quiet", "--address", `127.0.0.1:${port}`, join(dir, "data")], {
    env: {
      PATH: process.env.PATH,
      HOME: dir,
      MINIO_ROOT_USER: admin.username,
      MINIO_ROOT_PASSWORD: admin.password,
      // MinIO must contact nobody, and listen on no other port.
      MINIO_UPDATE: "off",
      MINIO_CALLHOME_ENABLE: "off",
      MINIO_BROWSER: "off",
    },
    logFile: join(dir, "minio.log"),
  });
  const client = bucketClient(url, admin, BUCKET);
  const stop = async (): Promise<void> => {
    client.close();
    await server.stop(0);
  };
  await waitFor(`MinIO, which logs to ${dir}`, client.create, 120_000).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { port, url, admin, description: `MinIO ${MINIO_VERSION}`, client, stop };
}
