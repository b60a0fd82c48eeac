import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Login } from "../../../brokers/api/model/connection.ts";
import type { Broker, BrokerOptions } from "../driver.ts";
import { freePort, type RunningProcess, startProcess, waitFor } from "../process.ts";
import { startProxy } from "../proxy.ts";
import { pulsarClient } from "./client.ts";
import { BROKER_ROLE, type Settings, standaloneConfig } from "./config.ts";
import { ensurePulsar, PULSAR_VERSION } from "./install.ts";
import { issueToken, signingKey } from "./tokens.ts";

const START_TIMEOUT_MS = 180_000;
const WARM_UP = "public/default/warm-up";

export interface PulsarOptions extends BrokerOptions {
  /** Added to the broker's configuration. */
  config?: Settings;
}

export interface RunningPulsar extends Broker {
  /** Pulsar's own protocol, without TLS and never cut. */
  directBrokerUrl: string;
  issueLogin(role: string, lifetimeSeconds?: number): Login;
}

/** Starts a real standalone Pulsar on loopback, with tokens and authorization on. Installs it on first use. */
export async function startPulsar({ name, authority, progress, ...options }: PulsarOptions): Promise<RunningPulsar> {
  const java = await ensurePulsar(progress);
  const dir = join(options.dir, `pulsar-${name}`);
  const [configFile, trustCertsFile, logFile] = [join(dir, "pulsar.conf"), join(dir, "ca.crt"), `${dir}.log`];
  const key = signingKey(authority);
  const admin = issueToken(key, "admin");
  const [webPort, brokerPort, bookiePort] = [await freePort(), await freePort(), await freePort()];
  const tls = await authority.issue(["localhost", "127.0.0.1"]);
  const web = await startProxy({ upstreamPort: webPort, tls });
  const inbound = await startProxy({ upstreamPort: brokerPort, tls });
  const [url, directUrl] = [`https://localhost:${web.port}`, `http://127.0.0.1:${webPort}`];
  const directBrokerUrl = `pulsar://127.0.0.1:${brokerPort}`;

  const brokerToken = issueToken(key, BROKER_ROLE).password;
  const facts = { name, key, adminRole: admin.username, brokerToken, webPort, brokerPort, brokerTlsPort: inbound.port };
  mkdirSync(dir, { recursive: true });
  writeFileSync(configFile, standaloneConfig(facts, options.config), { mode: 0o600 });
  writeFileSync(trustCertsFile, authority.caPem);

  const flags = ["--config", configFile, "--bookkeeper-port", String(bookiePort), "-nfw", "-nss"];
  // Native libraries are unpacked to the temporary folder, and a killed broker leaves them there.
  const command = [...java, `-Djava.io.tmpdir=${dir}`, "org.apache.pulsar.PulsarStandaloneStarter", ...flags];
  const client = pulsarClient(directUrl, admin);
  let child: RunningProcess | undefined;

  async function kill(): Promise<void> {
    child?.signal("SIGKILL");
    await child?.exited;
  }

  async function restart(): Promise<void> {
    await kill();
    let hasExited = false;
    child = startProcess(command, { cwd: dir, logFile });
    void child.exited.then(() => {
      hasExited = true;
    });
    // The last thing that it makes as it starts.
    const isUp = async () => hasExited || (await client.call("GET", "namespaces/pulsar/system"));
    await waitFor(`Pulsar (see ${logFile})`, isUp, START_TIMEOUT_MS);
    if (hasExited)
      throw new Error(`Pulsar exited. The end of ${logFile}:\n${readFileSync(logFile, "utf8").slice(-2000)}`);
  }

  async function stop(): Promise<void> {
    await Promise.all([kill(), web.close(), inbound.close()]);
  }

  try {
    await restart();
    await client.call("POST", `clusters/${name}`, {
      serviceUrl: directUrl,
      serviceUrlTls: url,
      brokerServiceUrl: directBrokerUrl,
      brokerServiceUrlTls: `pulsar+ssl://localhost:${inbound.port}`,
    });
    // A cold broker can take longer over its first topic than the driver waits.
    await client.createTopic(WARM_UP, 1);
    await client.call("POST", `persistent/${WARM_UP}/messageTTL?messageTTL=60`);
    await client.call("DELETE", `persistent/${WARM_UP}/partitions`);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    description: `real Apache Pulsar ${PULSAR_VERSION}, standalone`,
    url,
    directUrl,
    directBrokerUrl,
    admin,
    settings: { trustCertsFile },
    proxies: [web, inbound],
    inbound,
    process: { signal: (signal) => child?.signal(signal), restart },
    issueLogin: (role, lifetimeSeconds) => issueToken(key, role, lifetimeSeconds),
    stop,
  };
}
