import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { waitFor } from "../../process.ts";
import { startProxy } from "../../proxy.ts";
import { pulsarClient } from "../client.ts";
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
    // A cold broker can take longer over its first topic than the driver waits.
    await client.createTopic(WARM_UP, 2 * nodes.length);
    await waitFor("a first topic", () => client.call("GET", `persistent/${WARM_UP}/partitioned-stats`));
    await client.call("POST", `persistent/${WARM_UP}/messageTTL?messageTTL=60`);
    await client.call("DELETE", `persistent/${WARM_UP}/partitions`);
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
