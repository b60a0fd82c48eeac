import { randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { range } from "../../../common/collections.ts";
import { freePort, type RunningProcess, type ServerProcess, startProcess, waitFor } from "../process.ts";
import type { TcpProxy } from "../proxy.ts";
import { type Login, type NaradClient, naradClient } from "./client.ts";
import { waitUntilUsable } from "./ready.ts";

export interface NaradNode {
  id: string;
  /** Plain HTTP on 127.0.0.1. */
  port: number;
  dataDir: string;
  /** An administrator's client of this node alone. */
  client: NaradClient;
  signal(signal: NodeJS.Signals): void;
  /** What clients reach it through. Like a Kubernetes Service, that lets nobody in until the node has caught up. */
  front?: Pick<TcpProxy, "refuse" | "heal"> | undefined;
  /** Kills it if it runs, starts it again on the same data and ports, and resolves once it is ready. */
  respawn(): Promise<void>;
  stop(): Promise<void>;
}

export interface NaradNodes extends ServerProcess {
  nodes: NaradNode[];
  /** Resolves once every node counts every other as alive, and can read every topic. */
  untilWhole(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts one cluster of the real binary. */
export async function startNodes(dir: string, name: string, admin: Login, count: number): Promise<NaradNodes> {
  const addresses = await Promise.all(
    range(0, count).map(async (index) => ({ id: `${name}-${index}`, port: await freePort(), raft: await freePort() })),
  );
  const shared = {
    PATH: process.env.PATH,
    NARAD_ADMIN_PASSWORD: admin.password,
    NARAD_SECURITY_ENABLED: "true",
    NARAD_SECURITY_ALLOW_PLAINTEXT_RAFT: "true",
    NARAD_CLUSTER_SECRET: randomBytes(32).toString("hex"),
    NARAD_CLUSTER_PEERS: addresses.map(({ id, raft }) => `${id}@127.0.0.1:${raft}`).join(","),
  };
  await mkdir(dir, { recursive: true });
  const nodes = addresses.map(({ id, port, raft }): NaradNode => {
    const dataDir = join(dir, `narad-${id}`);
    const spawn = (): RunningProcess =>
      startProcess(["narad", "serve", "--addr", `127.0.0.1:${port}`, "--data-dir", dataDir, "--node-id", id], {
        env: { ...shared, NARAD_CLUSTER_ADDR: `127.0.0.1:${raft}` },
        logFile: `${dataDir}.log`,
      });
    let running = spawn();
    const client = naradClient(`http://127.0.0.1:${port}`, admin);
    return {
      id,
      port,
      dataDir,
      client,
      signal: (signal) => running.signal(signal),
      async respawn() {
        running.signal("SIGKILL");
        await running.exited;
        this.front?.refuse();
        running = spawn();
        await waitFor(`${id} to be ready`, () => isReady(client), 90_000);
        await untilCaughtUp(id, client);
        this.front?.heal();
      },
      stop: () => client.close().finally(() => running.stop()),
    };
  });

  const untilWhole = async (): Promise<void> => {
    const isWhole = async () => (await Promise.all(nodes.map(({ client }) => seesAll(client, count)))).every(Boolean);
    await waitFor(`every node of Narad ${name} to reach the others`, isWhole, 90_000);
  };
  const stop = async (): Promise<void> => void (await Promise.all(nodes.map((node) => node.stop())));
  try {
    await untilWhole();
    await waitUntilUsable(name, nodes[0]?.port ?? 0, admin);
  } catch (cause) {
    await stop();
    throw new Error(`Narad ${name} did not start; its logs are in ${dir}`, { cause });
  }
  return {
    nodes,
    untilWhole,
    stop,
    signal(signal) {
      for (const node of nodes) node.signal(signal);
    },
    async restart() {
      await Promise.all(nodes.map((node) => node.respawn()));
      await untilWhole();
    },
  };
}

async function isReady(client: NaradClient): Promise<boolean> {
  return (await client.request("GET", "/readyz")).status === 200;
}

/**
 * Narad 2.0 passes `/readyz` at its first word from the leader, which may send it the changes only 10 s later. The
 * manual has the readiness probe wait that out. This sees a new change arrive instead, which is usually sooner.
 */
async function untilCaughtUp(id: string, client: NaradClient): Promise<void> {
  const username = `sandbox-${randomBytes(4).toString("hex")}`;
  const answers = (method: string, path: string, body: object | undefined, statuses: number[]) =>
    waitFor(
      `${id} to catch up`,
      async () => statuses.includes((await client.request(method, path, body)).status),
      90_000,
    );
  await answers("POST", "/v1/users", { username, password: randomBytes(18).toString("hex") }, [201, 409]);
  await answers("GET", `/v1/users/${username}`, undefined, [200]);
  await answers("DELETE", `/v1/users/${username}`, undefined, [204, 404]);
}

async function seesAll(client: NaradClient, count: number): Promise<boolean> {
  if (!(await isReady(client))) return false;
  if ((await client.members()).filter(({ status }) => status === "alive").length < count) return false;
  await Promise.all((await client.topicNames()).map(client.topic));
  return true;
}
