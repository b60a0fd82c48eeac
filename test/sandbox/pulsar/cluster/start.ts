import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "../../../../common/collections.ts";
import { waitFor } from "../../process.ts";
import { startProxy } from "../../proxy.ts";
import { type PulsarClient, pulsarClient } from "../client.ts";
import { PROXY_VERSION, PULSAR_VERSION } from "../install.ts";
import type { PulsarOptions, RunningPulsar } from "../start.ts";
import { issueToken, signingKey } from "../tokens.ts";
import { startIngress } from "./ingress.ts";
import { pulsarNodeFaults } from "./node-faults.ts";
import { layOut, type PulsarNode, untilSessionEnds } from "./servers.ts";

const WARM_UP = "public/default/warm-up";

export interface RunningCluster extends RunningPulsar {
  nodes: PulsarNode[];
}

/** A cold broker can take longer over its first call of each kind than the driver waits. The proxy takes them in turn. */
async function warmUp(client: PulsarClient, brokers: number): Promise<void> {
  const topic = `persistent/${WARM_UP}`;
  await client.createTopic(WARM_UP, 2 * brokers);
  await waitFor("a first topic", () => client.call("GET", `${topic}/partitioned-stats`));
  await client.subscribe(WARM_UP, "warm-up");
  await client.call("POST", `${topic}/messageTTL?messageTTL=60`);
  const reads = [
    "partitioned-stats",
    "partitioned-internalStats",
    "retention?applied=true",
    "replication?applied=true",
  ];
  const paths = [...reads.map((it) => `${topic}/${it}`), `schemas/${WARM_UP}/schemas`, "namespaces/public/default"];
  for (const path of paths) await Promise.all(range(0, brokers).map(() => client.send("GET", `/admin/v2/${path}`)));
  await client.call("DELETE", `${topic}/partitions?force=true`);
}

/** Starts a real Pulsar of several brokers and bookies, a pair in each zone, behind Pulsar's proxy. */
export async function startPulsarCluster(options: PulsarOptions): Promise<RunningCluster> {
  const { name, authority } = options;
  const key = signingKey(authority);
  const admin = issueToken(key, "admin");
  const servers = await layOut(options, key, admin);
  const { nodes, ports, all } = servers;
  const brokers = nodes.map(({ host, webPort }) => ({ host, port: webPort }));
  const ingress = await startIngress({ host: "127.0.0.1", port: ports.web }, brokers);
  const tls = await authority.issue(["localhost", "127.0.0.1"]);
  const web = await startProxy({ upstreamPort: ingress.port, tls });
  const inbound = await startProxy({ upstreamPort: ports.broker, tls });
  const [url, directUrl] = [`https://localhost:${web.port}`, `http://127.0.0.1:${ingress.port}`];
  const directBrokerUrl = `pulsar://127.0.0.1:${ports.broker}`;
  const client = pulsarClient(directUrl, admin);
  const trustCertsFile = join(options.dir, `pulsar-${name}-ca.crt`);
  writeFileSync(trustCertsFile, authority.caPem);

  // The store and the proxy are not killed with the rest, so that the old sessions end while the brokers are down.
  const killable = nodes.flatMap(({ broker, bookie }) => [broker, bookie]);

  async function stop(): Promise<void> {
    ingress.close();
    await Promise.all([...all.map((server) => server.kill()), web.close(), inbound.close()]);
  }

  try {
    await servers.format();
    await servers.startAll();
    await client.call("POST", `clusters/${name}`, {
      serviceUrl: directUrl,
      serviceUrlTls: url,
      brokerServiceUrl: directBrokerUrl,
      brokerServiceUrlTls: `pulsar+ssl://localhost:${inbound.port}`,
    });
    for (const { bookieId, zone } of nodes)
      await client.call("POST", `bookies/racks-info/${bookieId}?group=default`, { rack: zone });
    await warmUp(client, nodes.length);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    description: `real Apache Pulsar ${PULSAR_VERSION}, ${nodes.length} brokers and bookies behind its proxy ${PROXY_VERSION}`,
    url,
    directUrl,
    directBrokerUrl,
    admin,
    nodes,
    settings: { trustCertsFile, bookieEndpoints: nodes.map(({ bookieUrl }) => bookieUrl) },
    proxies: [web, inbound],
    inbound,
    process: {
      signal(signal) {
        for (const server of signal === "SIGKILL" ? killable : all) server.signal(signal);
      },
      async restart() {
        await Promise.all(killable.map((server) => server.kill()));
        await untilSessionEnds();
        await servers.startAll();
      },
    },
    nodeFaults: pulsarNodeFaults(name, servers, client),
    issueLogin: (role, lifetimeSeconds) => issueToken(key, role, lifetimeSeconds),
    stop,
  };
}
