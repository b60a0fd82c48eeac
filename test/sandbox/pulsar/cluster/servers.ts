import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import type { Login } from "../../../../brokers/api/model/connection.ts";
import { range } from "../../../../common/collections.ts";
import { freePort, waitFor } from "../../process.ts";
import { run } from "../../run.ts";
import { type PulsarClient, pulsarClient } from "../client.ts";
import { BOOKIE, BROKER_ROLE, brokerSettings, tokenSettings } from "../config.ts";
import { ensurePulsar, ensurePulsarProxy } from "../install.ts";
import type { PulsarOptions } from "../start.ts";
import { issueToken } from "../tokens.ts";
import { Server } from "./server.ts";

const START_TIMEOUT_MS = 240_000;
/** How long a silent broker keeps its topics. It is half of Pulsar's default, and outlasts every freeze. */
const SESSION_MS = 15_000;
const PROXY_ROLE = "proxy";
/** A WebSocket holds an HTTP thread while it opens, so a few slow ones must not keep the admin API waiting. */
const THREADS = { numIOThreads: 2, numHttpServerThreads: 64, httpNumThreads: 24, webSocketNumIoThreads: 1 };

/** A broker and a bookie in one zone. Each node has a loopback address, as it would have a host. */
export interface PulsarNode {
  host: string;
  webPort: number;
  brokerId: string;
  bookieId: string;
  bookieUrl: string;
  zone: string;
  broker: Server;
  bookie: Server;
  /** An administrator's client of this broker alone. It follows no redirect. */
  client: PulsarClient;
}

export interface Servers {
  nodes: PulsarNode[];
  all: Server[];
  /** The ports of Pulsar's proxy. */
  ports: { web: number; broker: number };
  /** Starts the metadata store, and writes the new cluster into it. */
  format(): Promise<void>;
  /** Starts whatever does not run, and resolves once all of it serves. */
  startAll(): Promise<void>;
}

/** Sets up ZooKeeper, the bookies, the brokers and the proxy of one cluster. Starts none. */
export async function layOut(options: PulsarOptions, key: Buffer, admin: Login): Promise<Servers> {
  const { name, progress, nodes: count = 1 } = options;
  const [java, proxyJava] = await Promise.all([ensurePulsar(progress), ensurePulsarProxy(progress)]);
  const dirOf = (part: string): string => join(options.dir, `pulsar-${name}-${part}`);
  const [storePort, ports] = [await freePort(), { web: await freePort(), broker: await freePort() }];
  const storeUrl = `zk:127.0.0.1:${storePort}`;
  const shared = {
    metadataStoreUrl: storeUrl,
    configurationMetadataStoreUrl: storeUrl,
    metadataStoreSessionTimeoutMillis: SESSION_MS,
    ...THREADS,
  };

  const store = new Server(dirOf("zookeeper"), java, ["org.apache.zookeeper.server.ZooKeeperServerMain"], {
    dataDir: dirOf("zookeeper"),
    clientPortAddress: "127.0.0.1",
    clientPort: storePort,
    tickTime: 1000,
    forceSync: "no",
    preAllocSize: 1024,
    "admin.enableServer": false,
  });

  const proxy = new Server(dirOf("proxy"), proxyJava, ["org.apache.pulsar.proxy.server.ProxyServiceStarter", "-c"], {
    ...shared,
    ...tokenSettings(key, issueToken(key, PROXY_ROLE).password),
    clusterName: name,
    bindAddress: "127.0.0.1",
    advertisedAddress: "127.0.0.1",
    webServicePort: ports.web,
    servicePort: ports.broker,
    forwardAuthorizationCredentials: true,
    brokerProxyAllowedTargetPorts: "*",
  });

  async function nodeAt(index: number): Promise<PulsarNode> {
    const host = `127.0.0.${11 + index}`;
    const [webPort, bookiePort, httpServerPort] = [await freePort(), await freePort(), await freePort()];
    const bookie = new Server(dirOf(`bookie-${index}`), java, ["org.apache.bookkeeper.server.Main", "--conf"], {
      ...BOOKIE,
      metadataServiceUri: `zk+null://127.0.0.1:${storePort}/ledgers`,
      zkTimeout: SESSION_MS,
      advertisedAddress: host,
      bookiePort,
      journalDirectories: "journal",
      ledgerDirectories: "ledgers",
      entryLogFilePreallocationEnabled: false,
      httpServerEnabled: true,
      httpServerClass: "org.apache.bookkeeper.http.vertx.VertxHttpServer",
      httpServerHost: host,
      httpServerPort,
    });
    const identity = { name, key, adminRole: admin.username, brokerToken: issueToken(key, BROKER_ROLE).password };
    const broker = new Server(dirOf(`broker-${index}`), java, ["org.apache.pulsar.PulsarBrokerStarter", "-c"], {
      ...shared,
      ...brokerSettings(identity),
      bindAddress: host,
      advertisedAddress: host,
      webServicePort: webPort,
      brokerServicePort: await freePort(),
      superUserRoles: `${admin.username},${BROKER_ROLE},${PROXY_ROLE}`,
      proxyRoles: PROXY_ROLE,
      authenticateOriginalAuthData: true,
      managedLedgerDefaultEnsembleSize: 2,
      managedLedgerDefaultWriteQuorum: 2,
      managedLedgerDefaultAckQuorum: 2,
      ...options.config,
    });
    return {
      host,
      webPort,
      brokerId: `${host}:${webPort}`,
      bookieId: `${host}:${bookiePort}`,
      bookieUrl: `http://${host}:${httpServerPort}`,
      zone: `zone-${index + 1}`,
      broker,
      bookie,
      client: pulsarClient(`http://${host}:${webPort}`, admin),
    };
  }
  const nodes = await Promise.all(range(0, count).map(nodeAt));

  /** A server exits as it starts while the store still has its last session, so it is started until it serves. */
  async function untilServing(server: Server, serves: () => Promise<unknown>): Promise<void> {
    async function isUp(): Promise<boolean> {
      server.start();
      return serves().then(
        () => true,
        (error) => sleep(500).then(() => Promise.reject(error)),
      );
    }
    await waitFor(`Pulsar (see ${server.logFile})`, isUp, START_TIMEOUT_MS);
  }

  return {
    nodes,
    ports,
    all: [store, proxy, ...nodes.flatMap(({ broker, bookie }) => [broker, bookie])],
    async format() {
      store.start();
      const urls = ["-uw", `http://127.0.0.1:${ports.web}`, "-ub", `pulsar://127.0.0.1:${ports.broker}`];
      const flags = ["-c", name, "-md", storeUrl, "-cms", storeUrl, "--initial-num-stream-storage-containers", "0"];
      const command = [...java, "org.apache.pulsar.PulsarClusterMetadataSetup", ...flags, ...urls];
      await run(command, { timeoutMs: START_TIMEOUT_MS });
    },
    async startAll() {
      const throughProxy = pulsarClient(`http://127.0.0.1:${ports.web}`, admin);
      await Promise.all([
        untilServing(proxy, () => throughProxy.call("GET", "clusters")),
        ...nodes.flatMap(({ broker, bookie, bookieUrl, client }) => [
          untilServing(bookie, () => requireOk(`${bookieUrl}/api/v1/bookie/is_ready`)),
          untilServing(broker, () => client.call("GET", "brokers/leaderBroker")),
        ]),
      ]);
    },
  };
}

/** Waits until a server that has been killed just now may start again. Starting takes longer than the rest. */
export function untilSessionEnds(): Promise<void> {
  return sleep(SESSION_MS - 5000);
}

async function requireOk(url: string): Promise<void> {
  const { statusCode, body } = await request(url, { reset: true });
  await body.dump();
  if (statusCode !== 200) throw new Error(`${url} answered ${statusCode}.`);
}
