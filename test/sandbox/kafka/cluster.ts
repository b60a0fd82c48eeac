import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Authority, createAuthority } from "../pki.ts";
import { freePort, type ServerProcess } from "../process.ts";
import { startProxy, type TcpProxy } from "../proxy.ts";
import type { Login } from "./client/connect.ts";
import { kafkaClient } from "./client.ts";
import { type NodeLayout, serverProperties } from "./config.ts";
import { KAFKA_VERSION } from "./install.ts";
import { type ExtraListeners, type ListenerName, listenersFor, type Properties } from "./listeners.ts";
import { nodeProcess } from "./node.ts";

export interface ClusterOptions {
  /** Gets a directory `kafka-<name>`, with each broker's data and log. */
  dir: string;
  name: string;
  brokers?: number;
  /** Kafka's release. Omitted: the pinned one. */
  version?: string;
  /** What the proxies are advertised as, which must resolve to loopback here. Omitted: localhost. */
  host?: string;
  /** Each broker's `broker.rack`. */
  racks?: string[];
  /** Added to every broker's server.properties. */
  properties?: Properties;
  authority?: Authority;
  listeners?: ExtraListeners;
  /** Has the brokers advertise their own TLS ports, so that no client goes through `proxies`. */
  unproxied?: boolean;
}

/** What it takes to use a cluster, as plain data. */
export interface KafkaFacts {
  description: string;
  /** A superuser, with SCRAM-SHA-512 and SCRAM-SHA-256. */
  admin: Login;
  caPem: string;
  /** Every broker's host:port. `tls` goes through the proxies; `direct` has no TLS and is never cut. */
  endpoints: Record<"direct" | "tls" | keyof ExtraListeners, string[]>;
  dataDirs: string[];
}

export interface KafkaBroker extends ServerProcess {
  /** Kafka's node id, which is also the index in `brokers` and `proxies`. */
  id: number;
  logFile: string;
  /** Changes with each restart. */
  pid(): number;
  kill(): Promise<void>;
  /** SIGTERM: hands its partitions over first. */
  shutDown(): Promise<void>;
  /** Restarts it without its broker, so that it serves no partition and still votes. `restart` undoes that. */
  restartAsController(): Promise<void>;
  /** Restarts it on its data in another rack, with another port for `direct`. */
  moveTo(rack: string): Promise<void>;
}

export interface RunningKafka extends KafkaFacts {
  authority: Authority;
  proxies: TcpProxy[];
  brokers: KafkaBroker[];
  /** Starts one more, which is no controller and is not in `endpoints`. */
  addBroker(rack: string): Promise<KafkaBroker>;
  stop(): Promise<void>;
}

export async function startCluster(java: string[], options: ClusterOptions): Promise<RunningKafka> {
  const { name, brokers: count = 1, properties = {}, authority = await createAuthority() } = options;
  const dir = resolve(options.dir, `kafka-${name}`);
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  function save(file: string, content: string): string {
    writeFileSync(join(dir, file), content);
    return join(dir, file);
  }

  const admin = { username: "admin", password: randomBytes(18).toString("hex") };
  const listeners = listenersFor(admin, options.listeners ?? {});
  const placed = await Promise.all(
    Array.from({ length: count }, (_, id) =>
      placeNode(
        dir,
        id,
        listeners.map(({ name }) => name),
        options,
      ),
    ),
  );
  const nodes = placed.map(({ node }): NodeLayout => ({ ...node, rack: options.racks?.[node.id] }));
  const proxies = placed.map(({ proxy }) => proxy);
  const { key, cert } = await authority.issue(["localhost", "127.0.0.1", ...(options.host ? [options.host] : [])]);
  const keyFile = save("server.pem", `${key}\n${cert}\n`);
  const layout = { nodes, listeners, keyFile, caFile: save("ca.pem", authority.caPem) };
  const clusterId = randomBytes(16).toString("base64url");

  function brokerOf(node: NodeLayout): KafkaBroker {
    const configure = (): string => save(`${node.id}.properties`, serverProperties(layout, node, properties));
    const configFile = configure();
    const logFile = join(dir, `${node.id}.log`);
    const { start, pid, kill, signal, shutDown } = nodeProcess({
      java,
      configFile,
      logFile,
      clusterId,
      adminPassword: admin.password,
    });
    async function restart(isControllerOnly = false): Promise<void> {
      await kill();
      node.isControllerOnly = isControllerOnly;
      configure();
      await start();
    }
    async function moveTo(rack: string): Promise<void> {
      node.rack = rack;
      node.ports.direct = await freePort();
      node.addresses.direct = `127.0.0.1:${node.ports.direct}`;
      await restart();
    }
    return {
      id: node.id,
      logFile,
      pid,
      kill,
      signal,
      shutDown,
      restart: () => restart(),
      restartAsController: () => restart(true),
      moveTo,
    };
  }
  const brokers = nodes.map(brokerOf);

  async function addBroker(rack: string): Promise<KafkaBroker> {
    const { node, proxy } = await placeNode(
      dir,
      brokers.length,
      listeners.map(({ name }) => name),
      options,
    );
    const broker = brokerOf({ ...node, rack });
    proxies.push(proxy);
    brokers.push(broker);
    await broker.restart();
    return broker;
  }

  async function stop(): Promise<void> {
    await Promise.all([...brokers.map((broker) => broker.kill()), ...proxies.map((proxy) => proxy.close())]);
  }

  const at = (listener: ListenerName) => nodes.flatMap(({ addresses }) => addresses[listener] ?? []);
  const facts: KafkaFacts = {
    description: `Apache Kafka ${options.version ?? KAFKA_VERSION}${count > 1 ? ` on ${count} nodes` : ""}`,
    admin,
    caPem: authority.caPem,
    endpoints: {
      direct: at("direct"),
      tls: at("tls"),
      plain: at("plain"),
      mutualTls: at("mutualTls"),
      oauth: at("oauth"),
    },
    dataDirs: nodes.map(({ dataDir }) => dataDir),
  };
  const client = kafkaClient(facts.endpoints.direct, admin);
  try {
    await Promise.all(brokers.map((broker) => broker.restart()));
    await client.untilReady(count);
  } catch (error) {
    await stop();
    throw error;
  } finally {
    await client.close();
  }
  return { ...facts, authority, proxies, brokers, addBroker, stop };
}

async function placeNode(
  dir: string,
  id: number,
  listeners: ListenerName[],
  { unproxied, host = "localhost" }: ClusterOptions,
) {
  const node = { id, dataDir: join(dir, `data-${id}`), ports: {}, addresses: {} } as NodeLayout;
  for (const listener of listeners) {
    node.ports[listener] = await freePort();
    const hasTls = !["controller", "internal", "direct"].includes(listener);
    node.addresses[listener] = `${hasTls ? "localhost" : "127.0.0.1"}:${node.ports[listener]}`;
  }
  // Clients dial what the broker advertises, so only this keeps them behind the proxy.
  const proxy = await startProxy({ upstreamPort: node.ports.tls });
  if (!unproxied) node.addresses.tls = `${host}:${proxy.port}`;
  return { node, proxy };
}
